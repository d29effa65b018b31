"""Grows subtrees from sorted rows: a small one in one call, a large one a step at a time."""

from __future__ import annotations

from collections.abc import Callable

from polars_dtree.kernels.arrays import Ints, Record, Rows
from polars_dtree.kernels.jit import inline, kernel
from polars_dtree.kernels.members import Members, leave_missing, members_between
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.scan import NO_GAIN
from polars_dtree.kernels.sorted_nodes import (
    Table,
    Tools,
    Workspace,
    divide_feature,
    fill_node,
    order_feature,
    search_feature,
    split_node,
    start_subtree,
    take_node,
)
from polars_dtree.kernels.sorted_surrogates import cast_votes, mimic_feature, place_by_surrogates
from polars_dtree.kernels.tasks import Tasks, is_cancelled, next_task

# The steps for a node. All but SPLIT and PLACE are followed by one for each of its features.
START, TAKE, SPLIT, VOTE, PLACE, FILL = range(6)


@inline
def _grow(
    table: Table, tree: Nodes, rules: Record, roots: Ints, spans: Ints, outcomes: Ints,
    space: Workspace, tools: Tools, tasks: Tasks, place_missing: Callable[..., bool],
) -> None:  # fmt: skip
    state, width = space.state, len(table.features)
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        own = members_between(table.members, spans[task, 0], spans[task, 1])
        start_subtree(tree, roots[task], own, space)
        for feature in range(width):
            if is_cancelled(tasks):
                return
            order_feature(table, tree.nodes[state.index], own.rows, feature, space, tools)
        while state.pending and not is_cancelled(tasks):
            take_node(tree, rules, table.steer, space, tools)
            node, floor = tree.nodes[state.index], NO_GAIN
            for feature in range(width):
                floor = search_feature(table, rules, node, feature, floor, space, tools)
            if not split_node(table, tree, rules, space, tools):
                continue
            if not place_missing(table, tree, own.rows, space, tools):
                continue
            if fill_node(table, tree, rules, own.rows, space, tools):
                for feature in range(width):
                    divide_feature(tree, node, feature, space, tools)
        outcomes[task] = state.outcome


@inline
def _use_surrogates(table: Table, tree: Nodes, rows: Rows, space: Workspace, tools: Tools) -> bool:
    cast_votes(table.voting, tree.nodes[space.state.index], space, tools.scanner)
    for feature in range(len(table.features)):
        mimic_feature(table, tree, feature, space, tools)
    return place_by_surrogates(table, tree, rows, space, tools)


@kernel
def grow_subtrees(
    table: Table, tree: Nodes, rules: Record, roots: Ints, spans: Ints, outcomes: Ints,
    space: Workspace, tools: Tools, tasks: Tasks,
) -> None:  # fmt: skip
    """Grow from each root, whose members are a span of the table's. Depth first."""
    _grow(table, tree, rules, roots, spans, outcomes, space, tools, tasks, leave_missing)


@kernel
def grow_subtrees_with_surrogates(
    table: Table, tree: Nodes, rules: Record, roots: Ints, spans: Ints, outcomes: Ints,
    space: Workspace, tools: Tools, tasks: Tasks,
) -> None:  # fmt: skip
    """It stands apart so that other fits need not compile it."""
    _grow(table, tree, rules, roots, spans, outcomes, space, tools, tasks, _use_surrogates)


@kernel
def step_node(
    step: int, table: Table, tree: Nodes, rules: Record, own: Members, space: Workspace,
    tools: Tools,
) -> bool:  # fmt: skip
    """Take a step for the node of the workspace's state. False if that node is finished."""
    if step == START:
        start_subtree(tree, space.state.index, own, space)
    elif step == TAKE:
        take_node(tree, rules, table.steer, space, tools)
    elif step == SPLIT:
        return split_node(table, tree, rules, space, tools)
    elif step == VOTE:
        cast_votes(table.voting, tree.nodes[space.state.index], space, tools.scanner)
    elif step == PLACE:
        return place_by_surrogates(table, tree, own.rows, space, tools)
    else:
        return fill_node(table, tree, rules, own.rows, space, tools)
    return True


@kernel
def step_features(
    step: int, table: Table, tree: Nodes, rules: Record, own: Members, space: Workspace,
    tools: Tools, tasks: Tasks,
) -> None:  # fmt: skip
    """Do for each feature what follows that step."""
    node = tree.nodes[space.state.index]
    while True:
        feature = next_task(tasks)
        if feature < 0:
            return
        if step == START:
            order_feature(table, node, own.rows, feature, space, tools)
        elif step == TAKE:
            search_feature(table, rules, node, feature, NO_GAIN, space, tools)
        elif step == FILL:
            divide_feature(tree, node, feature, space, tools)
        else:
            mimic_feature(table, tree, feature, space, tools)

"""Grows subtrees from sorted rows: a small one in one call, a large one a step at a time."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Ints, Record
from polars_dtree.kernels.jit import kernel
from polars_dtree.kernels.members import Members, members_between
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.rules import BY_SURROGATE
from polars_dtree.kernels.scan import NO_GAIN
from polars_dtree.kernels.sorted_nodes import (
    Table,
    Tools,
    Workspace,
    divide_feature,
    fill_node,
    mimic_feature,
    order_feature,
    search_feature,
    split_node,
    start_subtree,
    take_node,
)
from polars_dtree.kernels.tasks import Tasks, is_cancelled, next_task

# The steps for a node, each followed by one for all its features.
START, TAKE, SPLIT, FILL = range(4)


@kernel
def grow_subtrees(
    table: Table, tree: Nodes, rules: Record, roots: Ints, spans: Ints, outcomes: Ints,
    space: Workspace, tools: Tools, tasks: Tasks,
) -> None:  # fmt: skip
    """Grow from each root, whose members are a span of the table's. Depth first."""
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
            for feature in range(width if rules.missing == BY_SURROGATE else 0):
                mimic_feature(table, tree, feature, space, tools)
            if fill_node(table, tree, rules, own.rows, space, tools):
                for feature in range(width):
                    divide_feature(tree, node, feature, space, tools)
        outcomes[task] = state.outcome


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
        elif rules.missing == BY_SURROGATE:
            mimic_feature(table, tree, feature, space, tools)

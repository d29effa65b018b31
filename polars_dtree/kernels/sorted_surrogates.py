"""The steps that find a sorted node's surrogates, after its split and before it is filled."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Record, Rows, whole
from polars_dtree.kernels.choice import set_level_sets
from polars_dtree.kernels.jit import inline
from polars_dtree.kernels.members import Members, members_between, weight_at
from polars_dtree.kernels.nodes import UNROUTED, Nodes, branch_of, surrogates_of
from polars_dtree.kernels.orders import key_of, row_of
from polars_dtree.kernels.scan import NO_GAIN, STEER, TOTAL, Scanner, focus_on_node
from polars_dtree.kernels.sorted_nodes import (
    TREE_FULL,
    UNKNOWN,
    Table,
    Tools,
    Workspace,
    entries_of,
    list_sides,
    name_keys_beside,
    search_feature,
    search_level_order,
)
from polars_dtree.kernels.surrogates import (
    add_surrogate,
    count_votes,
    heavier_side,
    reserve_surrogates,
    summarise_votes,
    votes_of,
)


@inline
def cast_votes(voting: Record, node: Record, space: Workspace, scanner: Scanner) -> None:
    """Make the sides of the split the two lanes of the shares."""
    own = members_between(space.members, node.start, node.end)
    sides = space.sides[1][: len(own.rows)]
    for i in range(len(sides)):
        share, weight = space.shares[own.rows[i]], weight_at(own.weights, i)
        share[0], share[1] = votes_of(sides[i], weight)
    left, right = count_votes(sides, own.weights)
    summarise_votes(space.vote, left, right, own.weights)
    space.vote.start, space.vote.end = node.start, node.end
    focus_on_node(scanner, voting, space.vote, 2)
    scanner.sums[TOTAL, 0], scanner.sums[TOTAL, 1] = left, right
    scanner.sums[STEER, 0] = scanner.sums[STEER, 1] = 1.0
    scanner.focus.absent_weight = UNKNOWN


@inline
def mimic_feature(table: Table, tree: Nodes, feature: int, space: Workspace, tools: Tools) -> None:
    """Make the feature's candidate its best surrogate."""
    if feature == tree.tests[space.state.index].feature:
        space.candidates[feature].gain = NO_GAIN
    else:
        search_feature(table, table.voting, space.vote, feature, 0.0, space, tools)


@inline
def _keep_surrogates(
    table: Table, tree: Nodes, node: Record, space: Workspace, tools: Tools
) -> bool:
    """False if the tree is full."""
    has_room = reserve_surrogates(tree, node)
    while has_room:
        feature = add_surrogate(tree, node, table.voting, space.vote, space.candidates)
        if feature < 0:
            break
        if table.features[feature].levels:
            best, entries = space.candidates[feature], entries_of(space, node, feature)
            present = search_level_order(table.voting, space, tools, entries, best)
            test, best.gain = surrogates_of(tree, node)[node.surrogates - 1], NO_GAIN
            has_room = set_level_sets(tree, test, tools.levels, present, 0)
    return has_room


@inline
def _route_by_surrogates(tree: Nodes, node: Record, own: Members, space: Workspace) -> None:
    """Place each UNROUTED row by the first surrogate that can, or else on the heavier side."""
    by_row, by_place, is_any_unrouted = space.sides[0], space.sides[1][: len(own.rows)], False
    for i in range(len(by_place)):
        is_any_unrouted |= by_place[i] == UNROUTED
    if not is_any_unrouted:
        return
    for test in surrogates_of(tree, node):
        for entry in entries_of(space, node, whole(test.feature)):
            if by_row[row_of(entry)] == UNROUTED:
                by_row[row_of(entry)] = branch_of(test, tree.levels, key_of(entry))
    list_sides(node, space)
    heavier = heavier_side(by_place, own.weights)
    for i in range(len(by_place)):
        if by_place[i] == UNROUTED:
            by_place[i] = by_row[own.rows[i]] = heavier


@inline
def place_by_surrogates(
    table: Table, tree: Nodes, rows: Rows, space: Workspace, tools: Tools
) -> bool:
    """Record the best candidates, and give every member a side. False if the tree is full."""
    node = tree.nodes[space.state.index]
    if not _keep_surrogates(table, tree, node, space, tools):
        space.state.outcome, space.state.pending = TREE_FULL, 0
        return False
    _route_by_surrogates(tree, node, members_between(space.members, node.start, node.end), space)
    for test in surrogates_of(tree, node):
        name_keys_beside(test, node, table.columns, rows, space, tools)
    return True

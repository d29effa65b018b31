"""The steps that split a node whose rows are sorted by each feature.

A node's members, and its entries for every feature, lie in one half of the workspace. Its
children are written to the other half, each order kept by a stable partition. Nodes are
taken last in, first out, so each half is a stack and a finished node's space is reused.

Steps named for a feature can run on several threads at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    SmallInts,
    at,
    copy,
    record_type,
    whole,
)
from polars_dtree.kernels.choice import (
    add_two_or_three,
    choose_feature,
    may_split,
    record_level_split,
    set_cut,
)
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import LAST_KEY, Columns, read_keys
from polars_dtree.kernels.levels import LEVEL, LevelSpace, new_level_space, search_levels
from polars_dtree.kernels.members import (
    Members,
    children_of,
    fill_children,
    new_members,
    next_place,
    place_children,
    weight_at,
)
from polars_dtree.kernels.nodes import CUT, NODE, UNROUTED, Nodes, branch_of
from polars_dtree.kernels.orders import (
    key_of,
    known_part,
    order_rows,
    rank_of,
    row_of,
    search_order,
    sum_by_level,
)
from polars_dtree.kernels.rules import SUM, WEIGHT
from polars_dtree.kernels.scan import (
    CANDIDATE,
    KEPT,
    NO_GAIN,
    STEER,
    TOTAL,
    Scanner,
    centre_of,
    focus_on_node,
    lanes_of,
    reset,
)
from polars_dtree.kernels.sorting import KEYS

GROWN, TREE_FULL, WORKSPACE_FULL = range(3)

UNKNOWN = -1.0  # As the missing rows' weight, makes the next feature work out its sums.

_STATE = record_type(
    outcome=np.int64,
    pending=np.int64,  # The height of the stack of nodes.
    index=np.int64,  # The node at work.
    free_low=np.int64,  # Where the unused part of each half starts.
    free_high=np.int64,
    unrouted=np.int64,  # How many of the node's members go to every child.
)


class Table(NamedTuple):
    columns: Columns
    features: Records
    members: Members
    steer: Floats
    voting: Record  # The rules for surrogates.


class Workspace(NamedTuple):
    """The scratch space of one subtree, within which its rows are numbered."""

    state: Record
    vote: Record
    members: Members
    entries: Ints  # A node's start from `node.start * features`, one feature after another.
    shares: Floats  # [row, 2]: what each row adds to a bucket of the current node.
    sides: SmallInts  # Each row's branch: [0] by row, [1] by place in the node.
    pending: Ints
    candidates: Records


class Tools(NamedTuple):
    """One thread's scratch space."""

    scanner: Scanner
    levels: LevelSpace
    buckets: Floats
    cursors: Ints  # One for each branch or class.


def new_workspace(rows: int, capacity: int, features: int, weighted: bool) -> Workspace:
    return Workspace(
        np.zeros(1, _STATE)[0],
        np.zeros(1, NODE)[0],
        new_members(capacity, weighted),
        np.empty(2 * capacity * features, np.int64),
        np.empty((rows, 2)),
        np.empty((2, rows), np.int32),
        np.empty(2 * capacity, np.int64),
        np.empty(features, CANDIDATE),
    )


def new_tools(scanner: Scanner, rows: int, levels: int) -> Tools:
    lanes = len(scanner.run)
    buckets = np.empty((min(levels, rows) + 1) * lanes)
    return Tools(
        scanner, new_level_space(rows), buckets, np.empty(max(levels, lanes) + 3, np.int64)
    )


@inline
def entries_of(space: Workspace, node: Record, feature: int) -> Ints:
    size = node.end - node.start
    start = node.start * len(space.candidates) + feature * size
    return space.entries[start : start + size]


@inline
def start_subtree(tree: Nodes, root: int, own: Members, space: Workspace) -> None:
    state, members = space.state, space.members
    tree.nodes[root].start, tree.nodes[root].end = 0, len(own.rows)
    for i in range(len(own.rows)):
        members.rows[i], members.targets[i] = i, own.targets[i]
        if len(members.weights):
            members.weights[i] = weight_at(own.weights, i)
    space.pending[0], state.pending, state.index, state.outcome = root, 1, root, GROWN
    state.free_low, state.free_high = 0, len(members.rows) // 2


@inline
def order_feature(
    table: Table, root: Record, rows: Rows, feature: int, space: Workspace, tools: Tools
) -> None:
    has_levels, entries = table.features[feature].levels > 0, entries_of(space, root, feature)
    order_rows(table.columns, feature, has_levels, rows, tools.levels.sorter, entries)
    if len(known_part(entries)) < len(entries):
        table.features[feature].has_missing = True


@helper
def take_node(tree: Nodes, rules: Record, steer: Floats, space: Workspace, tools: Tools) -> None:
    """Set the next node's shares, and their TOTAL. Only the classes present get a lane."""
    state, scanner = space.state, tools.scanner
    state.pending -= 1
    state.index = space.pending[state.pending]
    node, counts = tree.nodes[state.index], tree.counts[state.index]
    if _is_low(space, node):
        state.free_low = node.start
    else:
        state.free_high = node.start
    lanes, lane_of_class, total = 0, tools.cursors, scanner.sums[TOTAL]
    for k in range(len(counts)):
        if counts[k] > 0:
            lane_of_class[k], total[lanes], scanner.sums[STEER, lanes] = lanes, counts[k], steer[k]
            lanes += 1
    numeric, centre = is_numeric(rules.criterion), centre_of(rules.criterion, node)
    focus_on_node(scanner, rules, node, 2 if numeric else lanes)
    scanner.focus.absent_weight = UNKNOWN
    rows, targets, weights = space.members
    residuals = 0.0
    for i in range(node.start, node.end):
        weight, target = weight_at(weights, i), targets[at(i)]
        if numeric:
            first, second = weight, weight * (target - centre)
            residuals += second
        else:
            first, second = float(lane_of_class[at(whole(target))]), weight
            if lanes == 2:
                first, second = weight * (1 - first), weight * first
        space.shares[rows[at(i)], 0], space.shares[rows[at(i)], 1] = first, second
    if numeric:
        total[WEIGHT], total[SUM] = node.weight, residuals


@inline
def _is_low(space: Workspace, node: Record) -> bool:
    return node.start < len(space.members.rows) // 2


@helper
def search_level_order(
    rules: Record, space: Workspace, tools: Tools, entries: Ints, best: Record
) -> Ints:
    scanner, levels, buckets, _ = tools
    size = sum_by_level(scanner, space.shares, entries, buckets, levels.table[LEVEL])
    copy(lanes_of(scanner, TOTAL), lanes_of(scanner, KEPT))
    present = search_levels(scanner, rules, buckets[:size], levels, best)
    # That summed the total afresh. Its rounding must not reach this thread's next feature.
    copy(lanes_of(scanner, KEPT), lanes_of(scanner, TOTAL))
    scanner.focus.absent_weight = UNKNOWN
    return present


@inline
def search_feature(
    table: Table, rules: Record, node: Record, feature: int, floor: float, space: Workspace,
    tools: Tools,
) -> float:  # fmt: skip
    """Find the feature's best split that beats `floor`. Returns the floor for later features."""
    best, entries = space.candidates[feature], entries_of(space, node, feature)
    reset(best, floor)
    if floor >= node.loss - tools.scanner.focus.tolerance:
        return floor  # Nothing beats removing all the impurity.
    if not table.features[feature].levels:
        search_order(tools.scanner, rules, space.shares, entries, best)
    elif rank_of(entries[0]) != rank_of(entries[len(entries) - 1]):
        search_level_order(rules, space, tools, entries, best)
    return NO_GAIN if rules.by_gain_ratio else best.gain


@inline
def _record_split(
    tree: Nodes, feature: int, levels: int, rules: Record, space: Workspace, tools: Tools
) -> bool:
    index, best = space.state.index, space.candidates[feature]
    if not levels:
        set_cut(tree.tests[index], feature, best.cut, best.missing, best.gain)
        return add_two_or_three(tree, index)
    reset(best, NO_GAIN)
    present = search_level_order(
        rules, space, tools, entries_of(space, tree.nodes[index], feature), best
    )
    set_cut(tree.tests[index], feature, best.cut, best.missing, best.gain)
    return record_level_split(tree, index, levels, rules, tools.levels, present)


@inline
def split_node(table: Table, tree: Nodes, rules: Record, space: Workspace, tools: Tools) -> bool:
    """Record the best candidate, and give each member its side. False if there is no split."""
    state, sides = space.state, space.sides[0]
    node, test = tree.nodes[state.index], tree.tests[state.index]
    feature = choose_feature(rules, node, table.features, space.candidates)
    if feature < 0:
        return False
    if not _record_split(tree, feature, table.features[feature].levels, rules, space, tools):
        state.outcome, state.pending = TREE_FULL, 0
        return False
    for entry in entries_of(space, node, feature):
        sides[row_of(entry)] = branch_of(test, tree.levels, key_of(entry))
    list_sides(node, space)
    return True


@inline
def list_sides(node: Record, space: Workspace) -> None:
    rows, by_row, by_place = (
        space.members.rows[node.start : node.end],
        space.sides[0],
        space.sides[1],
    )
    for i in range(len(rows)):
        by_place[i] = by_row[rows[i]]


@inline
def name_keys_beside(
    test: Record, node: Record, columns: Columns, table_rows: Rows, space: Workspace, tools: Tools
) -> None:
    """Turn a cut between ranks into the keys on either side of it."""
    entries, keys = entries_of(space, node, whole(test.feature)), tools.levels.sorter.pairs[KEYS]
    if test.shape == CUT and test.cut != LAST_KEY:
        above = 0
        while rank_of(entries[at(above)]) <= test.cut:
            above += 1
        for side in range(2):
            row = whole(row_of(entries[above - 1 + side]))
            read_keys(columns, whole(test.feature), table_rows[row : row + 1], keys[side:])
        test.cut, test.above = keys[0], keys[1]


@inline
def fill_node(
    table: Table, tree: Nodes, rules: Record, rows: Rows, space: Workspace, tools: Tools
) -> bool:
    """Finish the node's test, and fill its children. True if any of those is to be searched."""
    state, half = space.state, len(space.members.rows) // 2
    node = tree.nodes[state.index]
    name_keys_beside(tree.tests[state.index], node, table.columns, rows, space, tools)
    children, is_low = children_of(tree, node), _is_low(space, node)
    own_sides = space.sides[1][: node.end - node.start]
    state.unrouted = place_children(
        children, own_sides, state.free_high if is_low else state.free_low
    )
    end, waiting = children[len(children) - 1].end, state.pending
    if end > (2 * half if is_low else half):
        state.outcome, state.pending = WORKSPACE_FULL, 0
        return False
    fill_children(tree, node, space.members, own_sides, rules.criterion, table.steer)
    for branch in range(len(children)):
        if may_split(rules, children[branch]):
            space.pending[state.pending] = node.first_child + branch
            state.pending += 1
    if state.pending > waiting:
        state.free_low, state.free_high = (
            (state.free_low, end) if is_low else (end, state.free_high)
        )
    return state.pending > waiting


@inline
def _divide_two_ways(entries: Ints, sides: SmallInts, left: int, right: int, out: Ints) -> None:
    for i in range(len(entries)):
        place, left, right = next_place(whole(sides[row_of(entries[i])]), left, right)
        out[at(place)] = entries[i]


@inline
def divide_feature(tree: Nodes, node: Record, feature: int, space: Workspace, tools: Tools) -> None:
    children, entries = children_of(tree, node), entries_of(space, node, feature)
    sides, cursors, out = space.sides[0], tools.cursors, space.entries
    for branch in range(len(children)):
        child = children[branch]
        cursors[branch] = child.start * len(space.candidates) + feature * (child.end - child.start)
    if len(children) == 2 and not space.state.unrouted:
        _divide_two_ways(entries, sides, cursors[0], cursors[1], out)
        return
    for entry in entries:
        side = sides[row_of(entry)]
        if side != UNROUTED:
            out[at(cursors[at(side)])] = entry
            cursors[at(side)] += 1
            continue
        for branch in range(len(children)):
            if children[branch].end > children[branch].start:
                out[at(cursors[branch])] = entry
                cursors[branch] += 1

"""Grows a whole subtree in one call, from rows sorted once by each feature.

A node's members, and its entries for every feature, lie in one half of the workspace. Its
children are written to the other half, each order kept by a stable partition. Nodes are
taken last in, first out, so each half is a stack and a finished node's space is reused.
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
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import LAST_KEY, Columns, read_keys
from polars_dtree.kernels.levels import LEVEL, LevelSpace, search_levels
from polars_dtree.kernels.members import (
    Members,
    children_of,
    fill_children,
    members_between,
    new_members,
    next_place,
    place_children,
    weight_at,
)
from polars_dtree.kernels.nodes import CUT, UNROUTED, Nodes, branch_of
from polars_dtree.kernels.orders import (
    key_of,
    known_part,
    order_rows,
    rank_of,
    row_of,
    search_order,
    sum_by_level,
)
from polars_dtree.kernels.rules import BY_SURROGATE, SUM, WEIGHT
from polars_dtree.kernels.scan import (
    CANDIDATE,
    NO_GAIN,
    STEER,
    TOTAL,
    Scanner,
    centre_of,
    focus_on_node,
    reset,
)
from polars_dtree.kernels.sorting import KEYS
from polars_dtree.kernels.surrogates import find_surrogates, route_by_surrogates
from polars_dtree.kernels.tasks import Tasks, is_cancelled, next_task

GROWN, TREE_FULL, WORKSPACE_FULL = range(3)


class Table(NamedTuple):
    columns: Columns
    features: Records
    members: Members
    steer: Floats


class Workspace(NamedTuple):
    """One thread's scratch space. Rows are numbered within the subtree."""

    members: Members
    entries: Ints  # A node's start from `node.start * features`, one feature after another.
    shares: Floats  # [row, 2]: what each row adds to a bucket of the current node.
    sides: SmallInts  # Each row's branch: [0] by row, [1] by place in the node.
    pending: Ints  # A stack of nodes.
    candidates: Records
    buckets: Floats
    cursors: Ints  # One for each branch or class.


def new_workspace(
    rows: int, capacity: int, features: int, lanes: int, levels: int, weighted: bool
) -> Workspace:
    return Workspace(
        new_members(capacity, weighted),
        np.empty(2 * capacity * features, np.int64),
        np.empty((rows, 2)),
        np.empty((2, rows), np.int32),
        np.empty(2 * capacity, np.int64),
        np.empty(features, CANDIDATE),
        np.empty((min(levels, rows) + 1) * lanes),
        np.empty(max(levels, lanes) + 3, np.int64),
    )


@inline
def _entries_of(space: Workspace, node: Record, feature: int) -> Ints:
    size = node.end - node.start
    start = node.start * len(space.candidates) + feature * size
    return space.entries[start : start + size]


@helper
def _focus_on_members(
    scanner: Scanner, rules: Record, node: Record, counts: Floats, steer: Floats, space: Workspace
) -> None:
    """Set each member's share, and their TOTAL. Only the classes present get a lane."""
    lanes, lane_of_class, total = 0, space.cursors, scanner.sums[TOTAL]
    for k in range(len(counts)):
        if counts[k] > 0:
            lane_of_class[k], total[lanes], scanner.sums[STEER, lanes] = lanes, counts[k], steer[k]
            lanes += 1
    numeric, centre = is_numeric(rules.criterion), centre_of(rules.criterion, node)
    focus_on_node(scanner, rules, node, 2 if numeric else lanes)
    scanner.focus.absent_weight = -1.0  # The first feature must work out its sums.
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
def _search_level_order(
    scanner: Scanner, rules: Record, space: Workspace, levels: LevelSpace, entries: Ints,
    best: Record,
) -> Ints:  # fmt: skip
    size = sum_by_level(scanner, space.shares, entries, space.buckets, levels.table[LEVEL])
    return search_levels(scanner, rules, space.buckets[:size], levels, best)


@inline
def _search_features(
    scanner: Scanner, rules: Record, node: Record, features: Records, space: Workspace,
    levels: LevelSpace,
) -> None:  # fmt: skip
    floor = NO_GAIN
    for feature in range(len(features)):
        best, entries = space.candidates[feature], _entries_of(space, node, feature)
        reset(best, floor)
        if floor >= node.loss - scanner.focus.tolerance:
            continue  # Nothing beats removing all the impurity.
        if not features[feature].levels:
            search_order(scanner, rules, space.shares, entries, best)
        elif rank_of(entries[0]) != rank_of(entries[len(entries) - 1]):
            _search_level_order(scanner, rules, space, levels, entries, best)
        if not rules.by_gain_ratio:
            floor = best.gain


@helper
def _name_keys_beside(
    test: Record, entries: Ints, columns: Columns, table_rows: Rows, keys: Ints
) -> None:
    """Turn a cut between ranks into the keys on either side of it."""
    if test.shape == CUT and test.cut != LAST_KEY:
        above = 0
        while rank_of(entries[at(above)]) <= test.cut:
            above += 1
        for side in range(2):
            row = whole(row_of(entries[above - 1 + side]))
            read_keys(columns, whole(test.feature), table_rows[row : row + 1], keys[side:])
        test.cut, test.above = keys[0], keys[1]


@inline
def _divide_two_ways(entries: Ints, sides: SmallInts, left: int, right: int, out: Ints) -> None:
    for i in range(len(entries)):
        place, left, right = next_place(whole(sides[row_of(entries[i])]), left, right)
        out[at(place)] = entries[i]


@helper
def _divide_entries(space: Workspace, node: Record, children: Records, unrouted: int) -> None:
    sides, cursors, out, width = space.sides[0], space.cursors, space.entries, len(space.candidates)
    for feature in range(width):
        entries = _entries_of(space, node, feature)
        for branch in range(len(children)):
            child = children[branch]
            cursors[branch] = child.start * width + feature * (child.end - child.start)
        if len(children) == 2 and not unrouted:
            _divide_two_ways(entries, sides, cursors[0], cursors[1], out)
            continue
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


@inline
def _record_split(
    tree: Nodes, index: int, feature: int, level_count: int, rules: Record, scanner: Scanner,
    space: Workspace, levels: LevelSpace,
) -> bool:  # fmt: skip
    best = space.candidates[feature]
    set_cut(tree.tests[index], feature, best.cut, best.missing, best.gain)
    if not level_count:
        return add_two_or_three(tree, index)
    reset(best, NO_GAIN)
    entries = _entries_of(space, tree.nodes[index], feature)
    present = _search_level_order(scanner, rules, space, levels, entries, best)
    set_cut(tree.tests[index], feature, best.cut, best.missing, best.gain)
    return record_level_split(tree, index, level_count, rules, levels, present)


@inline
def _find_sides(
    tree: Nodes, index: int, table: Table, table_rows: Rows, rules: Record, space: Workspace,
    levels: LevelSpace,
) -> bool:  # fmt: skip
    """Give each member its branch, and the node's tests their keys. False if the tree is full."""
    node, test, sides = tree.nodes[index], tree.tests[index], space.sides[0]
    for entry in _entries_of(space, node, whole(test.feature)):
        sides[row_of(entry)] = branch_of(test, tree.levels, key_of(entry))
    if rules.missing == BY_SURROGATE:
        width = len(table.features)
        entries = space.entries[node.start * width : node.end * width]
        own = members_between(space.members, node.start, node.end)
        shares = space.shares
        if not find_surrogates(tree, index, table.features, own, entries, sides, shares, levels):
            return False
        route_by_surrogates(tree, node, own, entries, sides)
    for i in range(-1, node.surrogates):
        cut = test if i < 0 else tree.surrogates[node.first_surrogate + i]
        entries = _entries_of(space, node, whole(cut.feature))
        _name_keys_beside(cut, entries, table.columns, table_rows, levels.sorter.pairs[KEYS])
    for i in range(node.end - node.start):
        space.sides[1, i] = sides[space.members.rows[at(node.start + i)]]
    return True


@inline
def _start(table: Table, own: Members, root: Record, space: Workspace, levels: LevelSpace) -> None:
    root.start, root.end = 0, len(own.rows)
    for i in range(len(own.rows)):
        space.members.rows[i], space.members.targets[i] = i, own.targets[i]
        if len(space.members.weights):
            space.members.weights[i] = weight_at(own.weights, i)
    for feature in range(len(table.features)):
        has_levels, entries = table.features[feature].levels > 0, _entries_of(space, root, feature)
        order_rows(table.columns, feature, has_levels, own.rows, levels.sorter, entries)
        if len(known_part(entries)) < len(entries):
            table.features[feature].has_missing = True


@kernel
def grow_subtrees(
    table: Table, tree: Nodes, rules: Record, roots: Ints, spans: Ints, outcomes: Ints,
    scanner: Scanner, space: Workspace, levels: LevelSpace, tasks: Tasks,
) -> None:  # fmt: skip
    """Grow from each root, whose members are a span of the table's. Depth first."""
    half = len(space.members.rows) // 2
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        own = members_between(table.members, spans[task, 0], spans[task, 1])
        _start(table, own, tree.nodes[roots[task]], space, levels)
        space.pending[0], pending, outcomes[task] = roots[task], 1, GROWN
        free_low, free_high = 0, half
        while pending:
            if is_cancelled(tasks):
                return
            pending -= 1
            index = space.pending[pending]
            node = tree.nodes[index]
            is_low = node.start < half
            free_low, free_high = (node.start, free_high) if is_low else (free_low, node.start)
            _focus_on_members(scanner, rules, node, tree.counts[index], table.steer, space)
            _search_features(scanner, rules, node, table.features, space, levels)
            feature = choose_feature(rules, node, table.features, space.candidates)
            if feature < 0:
                continue
            level_count = table.features[feature].levels
            if not (
                _record_split(tree, index, feature, level_count, rules, scanner, space, levels)
                and _find_sides(tree, index, table, own.rows, rules, space, levels)
            ):
                outcomes[task] = TREE_FULL
                break
            children, sides = children_of(tree, node), space.sides[1][: node.end - node.start]
            unrouted = place_children(children, sides, free_high if is_low else free_low)
            end = children[len(children) - 1].end
            if end > (2 * half if is_low else half):
                outcomes[task] = WORKSPACE_FULL
                break
            fill_children(tree, node, space.members, sides, rules.criterion, table.steer)
            finished = pending
            for branch in range(len(children)):
                if may_split(rules, children[branch]):
                    space.pending[pending], pending = node.first_child + branch, pending + 1
            if pending > finished:
                _divide_entries(space, node, children, unrouted)
                free_low, free_high = (free_low, end) if is_low else (end, free_high)

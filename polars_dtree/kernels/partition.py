"""Applies splits to a binned table's members."""

from __future__ import annotations

from collections.abc import Callable

from polars_dtree.kernels.arrays import (
    WORD,
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    SmallInts,
    at,
    fill,
    list_bits,
    whole,
)
from polars_dtree.kernels.bins import holds_one_value, is_wide
from polars_dtree.kernels.gather import Picks, read_picked_keys
from polars_dtree.kernels.histograms import TILE, Binned
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import (
    LAST_KEY,
    MISSING,
    Columns,
    read_ascending_keys,
    read_keys,
    tighten,
)
from polars_dtree.kernels.members import (
    Members,
    children_of,
    fill_children,
    leave_missing,
    members_between,
    place_children,
)
from polars_dtree.kernels.nodes import CUT, Nodes, branch_of
from polars_dtree.kernels.tasks import Tasks, next_task

_ASK_KEY = -2


@helper
def _find_coded_sides(
    table: Binned, tree: Nodes, test: Record, beside: Ints, rows: Rows, sides: SmallInts,
    side_of_code: SmallInts, picks: Picks,
) -> None:  # fmt: skip
    """Each row's branch. Most follow from the code; those beside a cut need their key."""
    index = whole(test.feature)
    feature, edges = table.features[index], table.edges[index]
    below, above = -MISSING - 1, LAST_KEY
    for code in range(feature.bins):
        key = MISSING if code == feature.bins - 1 else code if feature.levels else edges[code]
        side_of_code[code] = branch_of(test, tree.levels, key)
    for code in beside if test.shape == CUT else beside[:0]:
        if holds_one_value(edges, code):
            below, above = tighten(edges[code], test.cut, below, above)
        else:
            side_of_code[code] = _ASK_KEY
    codes, positions = table.codes.by_feature[index], picks.positions
    for start in range(0, len(rows), TILE):
        count = 0
        for first in range(start, min(start + TILE, len(rows)), WORD):
            word = 0
            for bit in range(min(WORD, len(rows) - first)):
                sides[at(first + bit)] = side = side_of_code[codes[rows[at(first + bit)]]]
                word |= whole(side == _ASK_KEY) << bit
            count = list_bits(word, first, positions, count)
        read_picked_keys(table, index, rows, picks, count)
        for j in range(count):
            sides[at(positions[j])] = branch_of(test, tree.levels, picks.keys[j])
            below, above = tighten(picks.keys[j], test.cut, below, above)
    if test.shape == CUT and test.cut != LAST_KEY:
        test.cut, test.above = below, above


@inline
def _find_wide_sides(
    table: Binned, tree: Nodes, test: Record, rows: Rows, sides: SmallInts,
    side_of_level: SmallInts, keys: Ints,
) -> None:  # fmt: skip
    """A level's branch is looked up when it is first met."""
    levels = table.features[test.feature].levels
    fill(side_of_level[: levels + 1], _ASK_KEY)
    for start in range(0, len(rows), TILE):
        tile = rows[start : start + TILE]
        read_keys(table.columns, whole(test.feature), tile, keys)
        for i in range(len(tile)):
            level = at(min(keys[i], levels))
            if side_of_level[level] == _ASK_KEY:
                side_of_level[level] = branch_of(test, tree.levels, keys[i])
            sides[at(start + i)] = side_of_level[level]


@inline
def find_sides(
    table: Binned, tree: Nodes, test: Record, beside: Ints, rows: Rows, scratch: SmallInts,
    picks: Picks,
) -> SmallInts:  # fmt: skip
    """Each row's branch, as a prefix of `scratch`, which also has room for a feature's bins."""
    sides, by_code = scratch[: len(rows)], scratch[len(rows) :]
    if is_wide(table.features[test.feature]):
        _find_wide_sides(table, tree, test, rows, sides, by_code, picks.keys)
    else:
        _find_coded_sides(table, tree, test, beside, rows, sides, by_code, picks)
    return sides


@inline
def other_half(members: Members, node: Record) -> int:
    """Where the node's children start."""
    half = len(members.rows) // 2
    return node.start + half if node.start < half else node.start - half


@inline
def divide(
    tree: Nodes, node: Record, members: Members, sides: SmallInts, rules: Record, steer: Floats
) -> None:
    place_children(children_of(tree, node), sides, other_half(members, node))
    fill_children(tree, node, members, sides, rules.criterion, steer)


@inline
def divide_each(
    table: Binned, members: Members, tree: Nodes, indices: Ints, beside: Ints, rules: Record,
    steer: Floats, scratch: SmallInts, picks: Picks, tasks: Tasks,
    place_missing: Callable[..., object],
) -> None:  # fmt: skip
    """Divide each node's members among its children."""
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        node, test = tree.nodes[indices[task]], tree.tests[indices[task]]
        own = members_between(members, node.start, node.end)
        sides = find_sides(table, tree, test, beside[task], own.rows, scratch, picks)
        place_missing(table, tree, node, own, sides, picks)
        divide(tree, node, members, sides, rules, steer)


@kernel
def apply_splits(
    table: Binned, members: Members, tree: Nodes, indices: Ints, beside: Ints, rules: Record,
    steer: Floats, scratch: SmallInts, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    divide_each(
        table, members, tree, indices, beside, rules, steer, scratch, picks, tasks, leave_missing
    )


@kernel
def find_keys_beside(
    columns: Columns, rows: Rows, tests: Records, keys: Ints, tasks: Tasks
) -> None:
    """Move each test's cut down to the nearest key at the ascending `rows`; name the next."""
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        test = tests[task]
        cut, below, above = test.cut, -MISSING - 1, LAST_KEY
        for start in range(0, len(rows), len(keys)):
            tile = rows[start : start + len(keys)]
            for key in read_ascending_keys(columns, whole(test.feature), tile, keys):
                below, above = tighten(key, cut, below, above)
        test.cut, test.above = below, above

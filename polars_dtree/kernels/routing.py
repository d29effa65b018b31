"""Sends rows down a finished tree."""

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
    record_type,
    whole,
)
from polars_dtree.kernels.intrinsics import load
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import MISSING, Columns, read_key_range, read_keys
from polars_dtree.kernels.nodes import CUT, EACH_LEVEL, UNROUTED, Nodes, branch_of, surrogates_of
from polars_dtree.kernels.tasks import Tasks, next_task

BLOCK = 256
BLOCKS_IN_TASK = 32
# Longer than a block, so that the columns' keys do not compete for the same lines of the cache.
KEY_ROW = BLOCK + 8
_STEPS_BETWEEN_CHECKS = 4
_MAX_HOPS = 1 << 21

_STEP = record_type(
    cut=np.int64,
    keys=np.uint32,  # Where the tested column's keys start.
    child=np.uint32,  # Where a key leads that is not above the cut and has no hop.
    missing=np.uint32,  # Where MISSING leads.
    first_hop=np.uint32,
    last_level=np.uint64,  # Higher keys take this one's hop.
)


class Steps(NamedTuple):
    """The answers of `branch_of`, tabulated so that a row moves on without a branch.

    A leaf leads to itself, and so does a node wherever the table cannot say.
    """

    steps: Records
    hops: SmallInts  # For each level of each test, what to add to the step's `child`.


def steps_of(tree: Nodes, reached: Ints, blends: bool) -> Steps:
    """`reached` lists the nodes that the root reaches."""
    steps = Steps(np.empty(len(tree.nodes), _STEP), np.empty(_MAX_HOPS, np.int32))
    used = _tabulate(tree, reached, blends, steps)
    return steps._replace(hops=steps.hops[:used].copy())


@helper
def _next_node(tree: Nodes, index: int, key: int, blends: bool) -> int:
    node, branch = tree.nodes[index], branch_of(tree.tests[index], tree.levels, key)
    if branch == UNROUTED:
        return index if blends or node.surrogates else whole(node.first_child + node.heaviest)
    return node.first_child + branch


@kernel
def _tabulate(tree: Nodes, reached: Ints, blends: bool, table: Steps) -> int:
    table.hops[0], used = 0, 1
    for index in reached:
        node, test, step = tree.nodes[index], tree.tests[index], table.steps[index]
        step.cut, step.child, step.missing = MISSING, index, index
        step.keys = step.first_hop = step.last_level = 0
        if not node.branches:
            continue
        step.keys, step.missing = test.feature * KEY_ROW, _next_node(tree, index, MISSING, blends)
        if test.shape == CUT:
            step.cut, step.child = test.cut, node.first_child
            continue
        last = (
            node.branches - 1
            if test.shape == EACH_LEVEL
            else tree.levels[test.first_level + test.levels - 1, 0] + 1
        )
        # A few levels with high codes are quicker to search than to tabulate.
        if used + last < len(table.hops) and (
            test.shape == EACH_LEVEL or last <= 256 + 16 * test.levels
        ):
            step.first_hop, step.last_level = used, last
            for level in range(last + 1):
                table.hops[used], used = _next_node(tree, index, level, blends) - index, used + 1
    return used


@inline
def _step(table: Steps, has_hops: bool, index: int, keys: Ints, row: int) -> int:
    step = table.steps[at(index)]
    key = load(whole(keys.ctypes.data), step.keys + row, np.int64)
    child, missing = whole(step.child) + whole(key > step.cut), whole(step.missing)
    if has_hops:
        child += table.hops[at(step.first_hop) + min(at(key), step.last_level)]
    return missing if key == MISSING else child


@inline
def branch_for(tree: Nodes, index: int, keys: Ints, row: int) -> int:
    test = tree.tests[at(index)]
    return branch_of(test, tree.levels, keys[at(test.feature), at(row)])


@inline
def branch_by_surrogates(tree: Nodes, node: Record, keys: Ints, row: int) -> int:
    for test in surrogates_of(tree, node):
        branch = branch_of(test, tree.levels, keys[at(test.feature), at(row)])
        if branch != UNROUTED:
            return branch
    return UNROUTED


@inline
def _step_slowly(tree: Nodes, index: int, keys: Ints, row: int, blends: bool) -> int:
    node, branch = tree.nodes[index], branch_for(tree, index, keys, row)
    if branch == UNROUTED:
        if blends:
            return index
        branch = branch_by_surrogates(tree, node, keys, row)
    return node.first_child + (whole(node.heaviest) if branch == UNROUTED else branch)


@inline
def _route_block(
    tree: Nodes, table: Steps, has_hops: bool, keys: Ints, blends: bool, places: SmallInts
) -> None:
    """All rows take a step before any takes the next, so that the steps overlap in the CPU."""
    moving, at_node, count = keys[len(keys) - 1], keys[len(keys) - 2], len(places)
    for row in range(count):
        moving[row], at_node[row] = row, 0
    while count:
        for _ in range(_STEPS_BETWEEN_CHECKS - 1):
            for i in range(count):
                at_node[i] = _step(table, has_hops, at_node[i], keys, moving[i])
        still = 0
        for i in range(count):
            row, index = moving[i], at_node[i]
            child = _step(table, has_hops, index, keys, row)
            is_moving = tree.nodes[at(child)].branches > 0
            if is_moving & (child == index):
                child = _step_slowly(tree, index, keys, row, blends)
                is_moving = child != index and tree.nodes[child].branches > 0
            places[at(row)], moving[at(still)], at_node[at(still)] = child, row, child
            still += is_moving
        count = still


@kernel
def route(
    tree: Nodes, table: Steps, columns: Columns, used: Ints, rows: Rows, blends: bool,
    numbers: SmallInts, places: SmallInts, keys: Ints, tasks: Tasks,
) -> None:  # fmt: skip
    """The leaf of each of `rows`, or of every row if that is empty, from the `used` columns.

    Where the tree `blends`, a row stops at the first node that cannot place it. `keys` is
    scratch space: a KEY_ROW for each column, and two more. Any `numbers` rename the nodes.
    """
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        first = task * BLOCKS_IN_TASK * BLOCK
        for start in range(first, min(first + BLOCKS_IN_TASK * BLOCK, len(places)), BLOCK):
            block = places[start : start + BLOCK]
            for column in used:
                if len(rows):
                    read_keys(columns, column, rows[start : start + BLOCK], keys[column])
                else:
                    read_key_range(columns, column, start, keys[column][: len(block)])
            if len(table.hops) > 1:
                _route_block(tree, table, True, keys, blends, block)
            else:
                _route_block(tree, table, False, keys, blends, block)
            for i in range(len(block) if len(numbers) else 0):
                block[i] = numbers[at(block[i])]


@kernel
def blend(
    tree: Nodes, columns: Columns, rows: Rows, values: Floats, places: SmallInts, blended: Floats,
    keys: Ints, pending: Floats, tasks: Tasks,
) -> None:  # fmt: skip
    """Mix the `values` of all the leaves below each stopped row, by training weight.

    `places` moves on to the leaf with the largest share. A task is BLOCK of `rows`.
    """
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        block = rows[task * BLOCK : (task + 1) * BLOCK]
        for column in range(len(keys)):
            read_keys(columns, column, block, keys[column])
        for i in range(len(block)):
            mix, largest = blended[task * BLOCK + i], -1.0
            pending[0, 0], pending[0, 1], top = places[block[i]], 1.0, 1
            while top:
                top -= 1
                index, share = whole(pending[top, 0]), pending[top, 1]
                node = tree.nodes[index]
                if not node.branches:
                    for k in range(len(mix)):
                        mix[k] += share * values[index, k]
                    if share > largest * (1 + 1e-9):
                        places[block[i]], largest = index, share
                    continue
                branch = branch_for(tree, index, keys, i)
                if branch != UNROUTED:
                    pending[top, 0], top = node.first_child + branch, top + 1
                    continue
                for child in range(node.first_child + node.branches - 1, node.first_child - 1, -1):
                    if tree.nodes[child].weight > 0:
                        pending[top, 0] = child
                        pending[top, 1] = share * tree.nodes[child].weight / node.weight
                        top += 1

"""Sends rows down a finished tree."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Floats, Ints, Record, Rows, SmallInts, at, whole
from polars_dtree.kernels.jit import inline, kernel
from polars_dtree.kernels.keys import Columns, read_key_range, read_keys
from polars_dtree.kernels.nodes import UNROUTED, Nodes, branch_of
from polars_dtree.kernels.tasks import Tasks, next_task

BLOCK = 256
BLOCKS_IN_TASK = 32


@inline
def branch_for(tree: Nodes, index: int, keys: Ints, row: int) -> int:
    test = tree.tests[at(index)]
    return branch_of(test, tree.levels, keys[at(test.feature), at(row)])


@inline
def branch_by_surrogates(tree: Nodes, node: Record, keys: Ints, row: int) -> int:
    for i in range(node.first_surrogate, node.first_surrogate + node.surrogates):
        test = tree.surrogates[i]
        branch = branch_of(test, tree.levels, keys[at(test.feature), at(row)])
        if branch != UNROUTED:
            return branch
    return UNROUTED


@inline
def _route_block(tree: Nodes, keys: Ints, blends: bool, moving: Ints, places: SmallInts) -> None:
    """All rows take a step before any takes the next, so that the steps overlap in the CPU."""
    count = len(places) if tree.nodes[0].branches else 0
    for row in range(len(places)):
        moving[row], places[row] = row, 0
    while count:
        still = 0
        for i in range(count):
            row = moving[i]
            index = places[at(row)]
            node = tree.nodes[at(index)]
            branch = branch_for(tree, whole(index), keys, row)
            if branch == UNROUTED:
                if blends:
                    continue
                branch = branch_by_surrogates(tree, node, keys, row)
                branch = whole(node.heaviest) if branch == UNROUTED else branch
            places[at(row)] = child = node.first_child + branch
            moving[at(still)] = row
            still += tree.nodes[at(child)].branches > 0
        count = still


@kernel
def route(
    tree: Nodes, columns: Columns, used: Ints, rows: Rows, blends: bool, places: SmallInts,
    keys: Ints, tasks: Tasks,
) -> None:  # fmt: skip
    """The leaf of each of `rows`, or of every row if that is empty, from the `used` columns.

    Where the tree `blends`, a row stops at the first node that cannot place it. `keys` is
    scratch space: a row for each column, and one more.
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
            _route_block(tree, keys, blends, keys[len(keys) - 1], block)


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

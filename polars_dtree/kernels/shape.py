"""Walks over the shape of a tree."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Ints, Records
from polars_dtree.kernels.jit import kernel


@kernel
def walk_preorder(nodes: Records, order: Ints, parents: Ints, pending: Ints) -> int:
    """List the nodes that the root reaches, and their parents' places in that list."""
    pending[0, 0], pending[0, 1], top, count = 0, -1, 1, 0
    while top:
        top -= 1
        order[count], parents[count] = pending[top, 0], pending[top, 1]
        node = nodes[order[count]]
        for child in range(node.first_child + node.branches - 1, node.first_child - 1, -1):
            pending[top, 0], pending[top, 1], top = child, count, top + 1
        count += 1
    return count

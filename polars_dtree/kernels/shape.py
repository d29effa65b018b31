"""Walks over the shape of a tree. Where there is a `parents` array, nodes are in preorder."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Records, SmallInts, record_type, whole
from polars_dtree.kernels.jit import inline, kernel
from polars_dtree.kernels.members import weight_at

# A group of splits that are pruned together, as a node of a skew heap.
LINK = record_type(gain=np.float64, leaves=np.float64, left=np.int64, right=np.int64)


@kernel
def walk_preorder(nodes: Records, order: Ints, parents: Ints, pending: Ints) -> int:
    """List the nodes that the root reaches, and their parents' places in that list."""
    pending[0, 0], pending[0, 1], top, count = 0, -1, 1, 0
    while top:
        top -= 1
        order[count], parents[count] = pending[top, 0], pending[top, 1]
        node = nodes[order[count]]
        for child in range(node.first_child + node.branches - 1, node.first_child - 1, -1):
            nodes[child].depth = node.depth + 1
            pending[top, 0], pending[top, 1], top = child, count, top + 1
        count += 1
    return count


@kernel
def add_up(parents: Ints, values: Floats, caps: Floats) -> None:
    """Add each node's value to its parent's, bottom up, passing on no more than its cap."""
    for node in range(len(parents) - 1, 0, -1):
        values[parents[node]] += min(values[node], caps[node])


@inline
def _strength(links: Records, link: int) -> float:
    return links[link].gain / links[link].leaves


@inline
def _merge(links: Records, first: int, second: int) -> int:
    """Merge two heaps, whose tops are their strongest links. -1 is the empty heap."""
    top = tail = -1
    while first >= 0 and second >= 0:
        if _strength(links, first) < _strength(links, second):
            first, second = second, first
        if tail < 0:
            top = first
        else:
            links[tail].left = first
        tail, first = first, links[first].right
        links[tail].right = links[tail].left
    if tail < 0:
        return max(first, second)
    links[tail].left = max(first, second)
    return top


@kernel
def find_weakest_links(
    parents: Ints, losses: Floats, links: Records, heaps: Ints, alphas: Floats
) -> None:
    """The price of a leaf at which each node's split is pruned; 0 for a leaf. O(n log n).

    A split's strength is the loss that it saves for each leaf that it adds. A stronger split
    below cannot outlast it, so the two are pooled, and each node keeps a heap of such pools.
    """
    for node in range(len(parents)):
        links[node].gain, links[node].leaves, heaps[node], alphas[node] = losses[node], -1, -1, 0
    for node in range(len(parents) - 1, -1, -1):
        link, heap = links[node], heaps[node]
        if link.leaves > 0:
            while heap >= 0 and _strength(links, heap) >= _strength(links, node):
                link.gain += links[heap].gain
                link.leaves += links[heap].leaves
                heap = _merge(links, links[heap].left, links[heap].right)
            link.left, link.right, heap = heap, -1, node
            alphas[node] = max(_strength(links, node), 0.0)
        if node:
            parent = parents[node]
            links[parent].gain -= losses[node]
            links[parent].leaves += 1
            heaps[parent] = _merge(links, heaps[parent], heap)
    for node in range(1, len(parents)):
        alphas[node] = min(alphas[node], alphas[parents[node]])


@kernel
def add_losses(
    parents: Ints,
    values: Floats,
    is_numeric: bool,
    leaves: SmallInts,
    targets: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """Charge each row to every node on its path, as if that were its leaf.

    `values` has each node's mean, or else its loss for each class. A node's `sums` are of its
    rows' losses and squared losses.
    """
    for i in range(len(leaves)):
        node, weight = whole(leaves[i]), weight_at(weights, i)
        while node >= 0:
            if is_numeric:
                loss = (targets[i] - values[node, 0]) ** 2
            else:
                loss = values[node, whole(targets[i])]
            sums[node, 0] += weight * loss
            sums[node, 1] += weight * loss * loss
            node = parents[node]

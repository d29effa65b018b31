"""Makes trees from other trees, by cutting and joining them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polars_dtree.kernels.arrays import Flags
from polars_dtree.model.conditions import Split
from polars_dtree.model.description import Description
from polars_dtree.model.tree import Tree

_FIGURES = ("n", "counts", "mean", "impurity", "gain")


def collapsed(tree: Tree, as_leaves: Flags) -> Tree:
    """The tree in which these nodes are leaves."""
    cut = np.flatnonzero(as_leaves)
    size = len(tree) + 1
    covers = np.bincount(cut + 1, minlength=size) - np.bincount(tree.end[cut], minlength=size)
    is_kept = np.cumsum(covers)[:-1] == 0
    kept, renumbered = np.flatnonzero(is_kept), np.cumsum(is_kept) - 1
    return Tree(
        tree.description,
        np.where(kept == 0, -1, renumbered[tree.parent[kept]]),
        tree.depth[kept],
        tree.n[kept],
        tree.counts[kept],
        tree.mean[kept],
        tree.impurity[kept],
        np.where(as_leaves, np.nan, tree.gain)[kept],
        [None if as_leaves[node] else tree.splits[node] for node in kept.tolist()],
    )


def grafted(tree: Tree, subtrees: Mapping[int, Tree], description: Description) -> Tree:
    """The tree in which some leaves have given way to subtrees."""
    sizes = np.ones(len(tree), np.int64)
    sizes[list(subtrees)] = [len(subtree) for subtree in subtrees.values()]
    starts, old = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(tree)), sizes)
    parent, depth = np.where(old == 0, -1, starts[tree.parent[old]]), tree.depth[old]
    figures = {name: getattr(tree, name)[old] for name in _FIGURES}
    splits = [tree.splits[node] for node in old.tolist()]
    for leaf, subtree in subtrees.items():
        start, stop = starts[leaf], starts[leaf] + len(subtree)
        parent[start + 1 : stop] = subtree.parent[1:] + start
        depth[start:stop] += subtree.depth
        splits[start:stop] = subtree.splits
        for name, values in figures.items():
            values[start:stop] = getattr(subtree, name)
    return Tree(description, parent, depth, splits=splits, **figures)


def joined(root: Tree, split: Split, gain: float, leaves: Sequence[Tree]) -> Tree:
    """The tree of one split, from trees of one node each."""
    nodes = [replace(root, gain=np.array([gain])), *leaves]
    depth = np.minimum(np.arange(len(nodes)), 1)
    figures = {name: np.concatenate([getattr(node, name) for node in nodes]) for name in _FIGURES}
    splits = [split, *[None] * len(leaves)]
    return Tree(root.description, depth - 1, depth, splits=splits, **figures)

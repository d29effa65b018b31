"""Makes a smaller tree from a larger one."""

from __future__ import annotations

import numpy as np

from polars_dtree.model.tree import Flags, Tree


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

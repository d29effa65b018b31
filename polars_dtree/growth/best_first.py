"""The tree that best-first growth would give, from growth in any order.

Best-first growth takes a split when it is the best on offer, and a split is on offer once its
ancestors are taken. So splits are taken in order of their priority: the least gain on the path
to them. Once enough splits are known, no lower priority can matter, and growth stops there.
"""

from __future__ import annotations

import heapq
from itertools import count

import numpy as np

from polars_dtree.kernels.arrays import Flags, Ints
from polars_dtree.sources.source import Growth


class LeafBudget:
    def __init__(self, growth: Growth, max_leaves: int | None) -> None:
        self._growth, self._max_leaves = growth, max_leaves
        self._ceilings = np.array([np.inf])  # The priority of each node's parent.
        self._priorities = np.empty(0)
        if max_leaves is not None:
            growth.rules["max_depth"] = min(growth.rules["max_depth"], max_leaves - 1)

    def may_grow(self, indices: Ints) -> Flags:
        if self._max_leaves is None:
            return np.ones(len(indices), bool)
        return self._ceilings[indices] >= self._growth.rules["min_total_gain"] - self._slack

    @property
    def _slack(self) -> float:
        return 1e-9 * self._growth.tree.nodes[0]["loss"]

    def note_splits(self, indices: Ints, children: Ints) -> None:
        """Take note of new splits, and of the children of each in turn."""
        if self._max_leaves is None:
            return
        tree, rules, splits = self._growth.tree, self._growth.rules, self._max_leaves - 1
        priorities = np.minimum(tree.tests["gain"][indices], self._ceilings[indices])
        self._ceilings = np.resize(self._ceilings, tree.used[0])
        self._ceilings[children] = np.repeat(priorities, tree.nodes["branches"][indices])
        self._priorities = np.sort(np.concatenate([self._priorities, priorities]))[-splits:]
        if len(self._priorities) == splits:
            rules["min_total_gain"] = max(
                rules["min_total_gain"], self._priorities[0] - self._slack
            )

    def trim(self) -> None:
        """Keep the splits that best-first growth takes before the next would overspend."""
        if self._max_leaves is None:
            return
        nodes, gains = self._growth.tree.nodes, self._growth.tree.tests["gain"]
        branches, first_child, turn = nodes["branches"], nodes["first_child"], count()
        offered, leaves = [(0.0, next(turn), 0)] if branches[0] else [], 1
        while offered and leaves + branches[offered[0][2]] - 1 <= self._max_leaves:
            node = heapq.heappop(offered)[2]
            leaves += branches[node] - 1
            for child in range(first_child[node], first_child[node] + branches[node]):
                if branches[child]:
                    # Rounded, so that equal gains go in turn however they were summed.
                    heapq.heappush(offered, (-float(f"{gains[child]:.10g}"), next(turn), child))
        branches[[node for _, _, node in offered]] = 0

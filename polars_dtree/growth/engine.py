"""Grows a tree: large nodes in batches by histogram, then small ones whole."""

from __future__ import annotations

import numpy as np

from polars_dtree.growth.best_first import LeafBudget
from polars_dtree.kernels.arrays import Floats, Ints, ranges
from polars_dtree.kernels.batches import DERIVATION, Request, count_bins, direct_request, new_batch
from polars_dtree.kernels.choice import may_split
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.sources.source import Growth, Source, sizes_of
from polars_dtree.workers import Workers

# Subtraction keeps an ancestor's rounding error. That must stay small beside a node's own error.
_LEAST_SHARE_OF_ERROR = 1e-3


def grow(source: Source, growth: Growth, workers: Workers, max_leaves: int | None = None) -> None:
    """Grow `growth.tree` from its root, in which the source has put its rows."""
    budget, root = LeafBudget(growth, max_leaves), np.zeros(1, np.int64)
    _Engine(source, growth, workers, budget).run(root, "growing")
    budget.trim()


class _Engine:
    def __init__(
        self, source: Source, growth: Growth, workers: Workers, budget: LeafBudget
    ) -> None:
        self.source, self.growth, self.workers, self.budget = source, growth, workers, budget
        self._small: list[Ints] = []
        # Each request, with the error of the ancestor whose histogram was last built from rows.
        self._pending: list[tuple[Request, Floats]] = []

    def run(self, roots: Ints, stage: str) -> None:
        progress, searched = self.workers.progress, roots[self._sort_out(roots)]
        for part in self._parts(searched) if len(searched) else ():
            errors = self.growth.tree.nodes["error"][searched[part]]
            self._pending.append((direct_request(searched[part]), errors))
        total = self._work_left() if progress.is_wanted else 0
        while self._pending:
            if total:
                progress.report(stage, total - self._work_left(), total)
            self._split(*self._pending.pop())
        small = np.concatenate(self._small)
        if len(small := small[self.budget.may_grow(small)]):
            self.source.grow_whole(self.growth, small, self._grow_from)

    def _grow_from(self, source: Source, roots: Ints) -> None:
        _Engine(source, self.growth, self.workers, self.budget).run(roots, "growing subtrees")

    def _work_left(self) -> float:
        """The rows still to be searched, times the levels that they are likely to go down."""
        waiting = [request.indices[: request.searched] for request, _ in self._pending]
        nodes = self.growth.tree.nodes[np.concatenate([np.empty(0, np.int64), *waiting])]
        rows = sizes_of(nodes)
        return rows @ np.minimum(self.growth.rules["max_depth"] - nodes["depth"], np.log2(rows))

    def _sort_out(self, indices: Ints) -> np.ndarray:
        """Put the small nodes aside, and say which of the rest are to be searched."""
        nodes = self.growth.tree.nodes.take(indices)
        is_open = uncompiled(may_split)(self.growth.rules, nodes)
        is_open &= self.budget.may_grow(indices)
        is_small = self.source.is_small(self.growth, nodes)
        self._small.append(indices[is_open & is_small])
        return is_open & ~is_small

    def _split(self, request: Request, inherited: Floats) -> None:
        growth, (features, edges, *_) = self.growth, self.source.bins
        levels = int(features["levels"].max())
        most_branches = max(3, levels + 1) if growth.rules["multiway"] else 3
        growth.make_room(most_branches * request.searched, levels * request.searched)
        batch = new_batch(request, growth.tree.nodes, features, edges, growth.rules["lanes"])
        self.source.split(growth, request, batch)
        if not len(slots := growth.split_among(request)):
            return
        indices = request.indices
        parents = growth.tree.nodes.take(indices[slots])
        children = ranges(parents["first_child"], parents["branches"])
        parent_slots = np.repeat(slots, parents["branches"])
        self.budget.note_splits(indices[slots], children)
        is_searched = self._sort_out(children)
        searched, parent_slots = children[is_searched], parent_slots[is_searched]
        for part in self._parts(parent_slots):
            own = parent_slots[part]
            self._request(searched[part], indices[own], own, batch.histograms, inherited[own])

    def _parts(self, parent_slots: Ints) -> list[slice]:
        """Batches of the nodes with these parents, keeping pairs of siblings together."""
        length = count_bins(self.source.bins.features) * self.growth.rules["lanes"]
        size = max(2 * self.workers.threads, self.source.batch_floats // length)
        parts, start = [], 0
        while start < len(parent_slots):
            stop = start + size
            stop += stop < len(parent_slots) and parent_slots[stop] == parent_slots[stop - 1]
            parts.append(slice(start, stop))
            start = stop
        return parts

    def _request(
        self,
        indices: Ints,
        parents: Ints,
        parent_slots: Ints,
        histograms: Floats,
        inherited: Floats,
    ) -> None:
        """Queue a batch. The larger of two siblings is its parent less the smaller."""
        nodes = self.growth.tree.nodes
        own, parent = nodes.take(indices), nodes.take(parents)
        siblings = 2 * parent["first_child"].astype(np.int64) + 1 - indices
        is_derived = (parent["branches"] == 2) & (
            indices == parent["first_child"] + parent["heaviest"]
        )
        is_derived &= self.source.has_whole_weights
        if uncompiled(is_numeric)(self.growth.rules["criterion"]):
            is_derived &= own["error"] >= _LEAST_SHARE_OF_ERROR * inherited
        derived, siblings = np.flatnonzero(is_derived), siblings[is_derived]
        slots = derived + siblings - indices[derived]  # Siblings are neighbours in a batch too.
        is_extra = indices.take(slots, mode="clip") != siblings
        slots[is_extra] = len(indices) + np.arange(is_extra.sum())
        derivations = np.zeros(len(indices) + is_extra.sum(), DERIVATION)
        derivations["parent"] = -1
        derivations["parent"][derived], derivations["sibling"][derived] = (
            parent_slots[derived],
            slots,
        )
        derivations["parent_mean"][derived] = parent["mean"][derived]
        derivations["sibling_mean"][derived] = nodes["mean"][siblings]
        wanted = np.concatenate([indices, siblings[is_extra]])
        request = Request(wanted, len(indices), derivations, histograms)
        self._pending.append((request, np.where(is_derived, inherited, own["error"])))

"""Answers the engine by adding up what the shards answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from polars_dtree.columns.training import TrainingTable
from polars_dtree.growth.cuts import is_cut
from polars_dtree.kernels.arrays import Flags, Ints, Records, ranges
from polars_dtree.kernels.batches import Batch, Request, direct_request, new_batch
from polars_dtree.kernels.bins import Bins
from polars_dtree.kernels.edges import set_floors
from polars_dtree.kernels.members import join_summaries, note_heaviest
from polars_dtree.kernels.nodes import LEVELS_USED, NODE, Nodes
from polars_dtree.kernels.survey import Survey
from polars_dtree.sharded import shard
from polars_dtree.sharded.budget import Budget
from polars_dtree.sharded.refining import Refining
from polars_dtree.sharded.searching import record, search_histograms
from polars_dtree.sharded.shards import Shards, ask
from polars_dtree.sources import binning
from polars_dtree.sources.memory import MemorySource
from polars_dtree.sources.source import GrowFrom, Growth, new_survey, sizes_of
from polars_dtree.workers import Workers


class Facts(NamedTuple):
    sizes: Ints  # The rows of each shard.
    is_weighted: bool
    has_whole_weights: bool


@dataclass
class ShardedSource:
    table: TrainingTable  # With no rows.
    shards: Shards
    facts: Facts
    budget: Budget
    workers: Workers

    @property
    def has_whole_weights(self) -> bool:
        return self.facts.has_whole_weights

    @property
    def batch_floats(self) -> int:
        return self.budget.batch_floats

    @cached_property
    def bins(self) -> Bins:
        quantiles = binning.quantiles_for(self.table.size)
        sample = self.take(binning.sample_places(self.table.size, quantiles))
        bins = binning.new_bins(self.table.features, sample.located, sample.used_rows, quantiles)
        self.shards.update(partial(shard.encode, bins=bins, threads=self.shards.threads))
        return bins

    def take(self, places: Ints) -> TrainingTable:
        ends = np.cumsum(self.facts.sizes)
        parts = np.split(places, np.searchsorted(places, ends[:-1]))
        questions = [
            partial(shard.take, rows=(part - start).astype(np.uint32))
            for part, start in zip(parts, ends - self.facts.sizes, strict=True)
        ]
        return self._table_of(self.shards.ask_each(questions), len(places))

    def with_table(self, table: TrainingTable) -> ShardedSource:
        names = {column.name: place for place, column in enumerate(self.table.columns)}
        self.shards.update(partial(shard.select, places=[names[own.name] for own in table.columns]))
        return replace(self, table=table)

    def start(self, growth: Growth) -> None:
        self.shards.update(partial(shard.start, growth=growth))
        self._join_reports(growth, np.zeros(1, np.int64), 0)

    def is_small(self, growth: Growth, nodes: Records) -> Flags:
        """Those that fit in memory, and whose rows are less to move than all their histograms."""
        rows, width = sizes_of(nodes), len(self.table.columns)
        floats = len(self.shards) * self.bins.features["bins"].sum() * growth.rules["lanes"]
        searches = 2.0 ** np.minimum(growth.rules["max_depth"] - nodes["depth"] - 1, 40)
        return (rows <= self.budget.node_rows(width)) & (rows * width <= floats * searches)

    def split(self, growth: Growth, request: Request, batch: Batch) -> None:
        self._search_bins(growth, request, batch)
        set_floors(batch, growth.rules)
        self._refine(growth, request, batch)
        record(growth, request, batch)
        if len(slots := growth.split_among(request)):
            self._apply_splits(growth, request.indices[slots], batch.beside[slots])

    def _search_bins(self, growth: Growth, request: Request, batch: Batch) -> None:
        built, length = np.flatnonzero(request.derivations["parent"] < 0), batch.histograms.shape[1]
        asked, total = self._asked(growth, request.indices[built]), np.zeros((len(built), length))
        for own in ask(self.shards, partial(shard.histograms, asked=asked, length=length)):
            total += own
        batch.histograms[built] = total
        search_histograms(growth, request, batch, self.workers)

    def _refine(self, growth: Growth, request: Request, batch: Batch) -> None:
        asked = self._asked(growth, request.indices[: request.searched])
        is_weighted, most_rows = self.facts.is_weighted, self.budget.gathered_rows
        Refining(self.shards, asked, growth, batch, is_weighted, most_rows, self.workers).run()

    def _apply_splits(self, growth: Growth, indices: Ints, beside: Ints) -> None:
        tree, branches = growth.tree, growth.tree.nodes["branches"][indices]
        family = np.concatenate([indices, ranges(tree.nodes["first_child"][indices], branches)])
        nodes = np.zeros(len(family), NODE)
        nodes["branches"][: len(indices)] = branches
        nodes["first_child"][: len(indices)] = len(indices) + np.cumsum(branches) - branches
        levels = tree.levels[: tree.used[LEVELS_USED]]
        part = Nodes(
            nodes,
            tree.tests[family],
            np.zeros_like(tree.counts[family]),
            levels,
            tree.surrogates,
            tree.used,
        )
        asked, part_growth = self._asked(growth, family), replace(growth, tree=part)
        self.shards.update(
            partial(shard.apply_splits, asked=asked, growth=part_growth, beside=beside)
        )
        self._join_reports(growth, family, len(indices))
        note_heaviest(tree, indices)

    def survey(self, growths: Sequence[Growth]) -> Survey:
        found, root = [], direct_request(np.zeros(1, np.int64))
        for growth in growths:
            self.start(growth)
            features, edges, *_ = self.bins
            batch = new_batch(root, growth.tree.nodes, features, edges, growth.rules["lanes"])
            self._search_bins(growth, root, batch)
            # In a pure node every cut ties, and none is worth finding.
            batch.floors[:] = -np.inf if batch.nodes[0]["error"] > 0 else np.inf
            self._refine(growth, root, batch)
            found.append(batch.candidates[0])
        survey = new_survey(growths, len(self.table.columns))
        tests, candidates = survey.tests, survey.candidates
        candidates[:], tests["feature"] = found, np.arange(tests.shape[1])
        tests["cut"], tests["missing"] = candidates["cut"], candidates["missing"]
        is_loose = is_cut(tests) & (self.table.features["levels"] == 0)
        question = partial(shard.keys_beside, tests=tests[is_loose], threads=self.shards.threads)
        tests[is_loose] = _tightest([*ask(self.shards, question)])
        return survey

    def grow_whole(self, growth: Growth, indices: Ints, grow_from: GrowFrom) -> None:
        """Rows are first lined up by node, so that no group has to read another's."""
        self.shards.update(partial(shard.line_up, indices=indices))
        ends = np.cumsum(sizes_of(growth.tree.nodes[indices]))
        first, most_rows = 0, self.budget.node_rows(len(self.table.columns))
        while first < len(indices):
            before = ends[first - 1] if first else 0
            stop = max(int(np.searchsorted(ends, before + most_rows, "right")), first + 1)
            self._grow_in_memory(growth, indices, first, stop, grow_from)
            first = stop

    def _grow_in_memory(
        self, growth: Growth, indices: Ints, first: int, stop: int, grow_from: GrowFrom
    ) -> None:
        group, sizes = indices[first:stop], []

        def taken() -> Iterator[shard.Taken]:
            for lined in ask(self.shards, partial(shard.take_nodes, first=first, stop=stop)):
                sizes.append(lined.sizes)
                yield lined.rows

        table = self._table_of(taken(), sizes_of(growth.tree.nodes[group]).sum())
        counts = np.array(sizes)  # [shard, node], which is the order of the table's rows.
        starts = np.cumsum(counts).reshape(counts.shape) - counts
        source = MemorySource(table, self.workers)
        source.resume(growth, group, ranges(starts.T.ravel(), counts.T.ravel()).astype(np.uint32))
        grow_from(source, group)
        self.table.features["has_missing"] |= table.features["has_missing"]

    def _asked(self, growth: Growth, indices: Ints) -> shard.Asked:
        bins = self.bins._replace(cell_bins=self.bins.cell_bins[:0])  # Only encoding reads them.
        return shard.Asked(
            indices, growth.tree.nodes[indices], growth.rules, bins, self.shards.threads
        )

    def _table_of(self, pieces: Iterable[shard.Taken], size: int) -> TrainingTable:
        keys, start = np.empty((len(self.table.columns), size), np.int64), 0
        targets = np.empty(size, np.int16 if self.table.target.classes else np.float64)
        weights = np.empty(size) if self.facts.is_weighted else None
        for piece in pieces:
            rows = slice(start, start := start + len(piece.targets))
            keys[:, rows], targets[rows] = piece.keys, piece.targets
            if weights is not None:
                weights[rows] = piece.weights
        return self.table.with_rows(keys, targets, weights)

    def _join_reports(self, growth: Growth, family: Ints, splits: int) -> None:
        """Take in the shards' reports on some nodes that split, and then on the new nodes."""
        tree, new, tests = growth.tree, family[splits:], []
        nodes, counts = np.zeros(len(new), NODE), np.zeros_like(tree.counts[new])
        for report in ask(self.shards, attrgetter("report")):
            parts = report.tree.nodes[splits:].copy(), report.tree.counts[splits:].copy()
            join_summaries(nodes, counts, *parts, growth.rules, growth.steer)
            tests.append(report.tree.tests[:splits])
        for name in ("start", "end", "weight", "steered", "mean", "loss", "error"):
            tree.nodes[name][new] = nodes[name]
        tree.counts[new], tree.tests[family[:splits]] = counts, _tightest(tests)


def _tightest(versions: list[Records]) -> Records:
    """Tests whose keys beside each cut are the closest that any shard has."""
    tests = versions[0].copy()
    tests["cut"] = np.max([own["cut"] for own in versions], 0)
    tests["above"] = np.min([own["above"] for own in versions], 0)
    return tests

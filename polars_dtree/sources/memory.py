"""Rows that are in memory."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from copy import copy

import numpy as np

from polars_dtree.columns.training import TrainingTable
from polars_dtree.kernels.arrays import Flags, Floats, Ints, Records, Rows
from polars_dtree.kernels.batches import Batch, Request
from polars_dtree.kernels.bins import Bins
from polars_dtree.kernels.histograms import Binned
from polars_dtree.kernels.members import members_of, summarise_root
from polars_dtree.kernels.sorted_nodes import Table
from polars_dtree.kernels.splitting import DIVIDE
from polars_dtree.kernels.surrogates import voting_rules
from polars_dtree.kernels.survey import Survey
from polars_dtree.sources import binning, subtrees
from polars_dtree.sources.binned_rows import BinnedRows
from polars_dtree.sources.mimicking import split_with_surrogates
from polars_dtree.sources.source import GrowFrom, Growth, line_up, new_survey
from polars_dtree.sources.splitting import UP_TO_RECORD, Splitter
from polars_dtree.sources.surveying import fill_survey
from polars_dtree.workers import Workers


class _Encoding:
    """A table's bins and codes, made when first wanted: a small table is only ever sorted."""

    def __init__(self, table: TrainingTable) -> None:
        self._table, self._lock = table, threading.Lock()
        self._made: tuple[Bins, Binned] | None = None

    def get(self, workers: Workers) -> tuple[Bins, Binned]:
        with self._lock:
            if self._made is None:
                table, quantiles = self._table, binning.quantiles_for(self._table.size)
                places = binning.sample_places(table.size, quantiles)
                rows = places.astype(np.uint32) if table.rows is None else table.rows[places]
                bins = binning.new_bins(table.features, table.located, rows, quantiles)
                self._made = bins, binning.binned(bins, table.located, table.height, workers)
            return self._made


class MemorySource:
    """A table's rows, or some of them, weighted as the table has it or otherwise."""

    # A batch's histograms should stay in the cache from being built to being searched.
    batch_floats = 1_000_000

    def __init__(self, table: TrainingTable, workers: Workers) -> None:
        self.table, self.workers = table, workers
        self.rows, self.weights = table.rows, table.weights
        self._encoding = _Encoding(table)

    def subset(self, rows: Rows, weights: Floats | None, workers: Workers) -> MemorySource:
        """A source of some of the rows, which shares this one's encoding."""
        subset = copy(self)
        subset.rows, subset.weights, subset.workers = rows, weights, workers
        return subset

    def with_table(self, table: TrainingTable) -> MemorySource:
        return MemorySource(table, self.workers)

    def take(self, places: Ints) -> TrainingTable:
        rows = self.table.rows
        return self.table.take(places.astype(np.uint32) if rows is None else rows[places])

    @property
    def bins(self) -> Bins:
        return self._encoding.get(self.workers)[0]

    @property
    def binned(self) -> Binned:
        return self._encoding.get(self.workers)[1]

    @property
    def has_whole_weights(self) -> bool:
        return self.table.has_whole_weights

    def start(self, growth: Growth) -> None:
        self._take_members(self.rows)
        self._summarise_root(growth)

    def _summarise_root(self, growth: Growth) -> None:
        growth.tree.nodes[0]["end"] = len(self._members.rows) // 2
        summarise_root(growth.tree, self._members, growth.rules, growth.steer)

    def resume(self, growth: Growth, indices: Ints, rows: Rows) -> None:
        """Take over some open nodes. `rows` has the members of each in turn."""
        self._take_members(rows)
        line_up(growth.tree.nodes, indices)

    def _take_members(self, rows: Rows | None) -> None:
        self._members = members_of(self.table.target.values, self.weights, rows)
        self._splitter: Splitter | None = None

    def is_small(self, growth: Growth, nodes: Records) -> Flags:
        return subtrees.is_quicker_sorted(growth.rules, nodes, self.table.features, self.table.size)

    def split(self, growth: Growth, request: Request, batch: Batch) -> None:
        if self._splitter is None:
            self._splitter = Splitter(BinnedRows(self.binned, self._members, self.workers))
        if growth.has_surrogates:
            split_with_surrogates(self._splitter, growth, request, batch, self.has_whole_weights)
        else:
            self._splitter.take_steps(UP_TO_RECORD | DIVIDE, growth, request, batch)

    def grow_whole(self, growth: Growth, indices: Ints, grow_from: GrowFrom) -> None:
        self._splitter = None  # Frees its scratch space.
        subtrees.grow_sorted(self._unbinned(growth), growth, indices, self.workers)

    def survey(self, growths: Sequence[Growth]) -> Survey:
        self.start(growths[0])
        for growth in growths[1:]:
            self._summarise_root(growth)
        survey = new_survey(growths, len(self.table.columns))
        fill_survey(survey, self._unbinned(growths[0]), growths[0], self.workers)
        return survey

    def _unbinned(self, growth: Growth) -> Table:
        table = self.table
        return Table(table.located, table.features, self._members, growth.steer, voting_rules())

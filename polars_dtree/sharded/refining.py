"""Refines a batch from rows that lie in shards, holding only so many of them at once."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Flags, ranges
from polars_dtree.kernels.batches import Batch, is_in_doubt
from polars_dtree.kernels.bins import MAX_BINS
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.kernels.refine import ITEM_WEIGHT, new_refiner
from polars_dtree.kernels.segments import (
    SEGMENT,
    SLICES,
    Segments,
    list_segments,
    new_slices,
    search_items,
    search_slices,
)
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sharded import shard
from polars_dtree.sharded.shards import Shards, ask
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.workers import Workers


class Refining(NamedTuple):
    shards: Shards
    asked: shard.Asked
    growth: Growth
    batch: Batch
    is_weighted: bool
    most_rows: int
    workers: Workers

    def run(self) -> None:
        """Usually one round, as few rows survive. Noise takes a round of slices first."""
        rules, scanner = self.growth.rules, self.growth.new_scanner()
        wanted = np.flatnonzero(
            uncompiled(is_in_doubt)(self.batch.candidates, self.batch.floors[:, None])
        )
        found = self._room_for(len(wanted) * MAX_BINS)
        count = list_segments(self.batch, rules, wanted, scanner, _new_order(), found)
        pending = [_chosen(found, slice(count))]
        slice_rows = SLICES * (rules["lanes"] + 3) // ITEM_WEIGHT  # As large as a segment's sums.
        while pending:
            segments = pending.pop()
            rows = segments.segments["rows"]
            is_large = rows > min(slice_rows * len(self.shards), self.most_rows)
            if rows.sum() <= self.most_rows:
                self._gather(segments)
            elif is_large.all() and len(rows) <= max(self.most_rows // slice_rows, 1):
                pending.append(self._slice(segments))
            else:
                first = (
                    ~is_large
                    if is_large.any() != is_large.all()
                    else np.arange(len(rows)) < len(rows) // 2
                )
                pending += [_chosen(segments, ~first), _chosen(segments, first)]

    def _room_for(self, count: int) -> Segments:
        before = np.empty((count, self.growth.rules["lanes"]))
        return Segments(np.empty(count, SEGMENT), before, np.empty(0, np.int64))

    def _slice(self, segments: Segments) -> Segments:
        """The slices of these segments that survive."""
        rules, count = self.growth.rules, len(segments.segments)
        total = new_slices(count, rules["lanes"])
        for slices in ask(
            self.shards, partial(shard.sum_slices, asked=self.asked, wanted=_sent(segments))
        ):
            for join, own, other in zip(
                (np.add, np.add, np.minimum, np.maximum), total, slices, strict=True
            ):
                join(own, other, out=own)
        found, scanner = self._room_for(count * SLICES), self.growth.new_scanner()
        count = search_slices(self.batch, rules, segments, total, scanner, _new_order(), found)
        return _chosen(found, slice(count))

    def _gather(self, gathered: Segments) -> None:
        segments, rules = gathered.segments, self.growth.rules
        if not len(segments):
            return
        room = segments["rows"]
        segments["start"] = segments["end"] = np.cumsum(room) - room
        items = np.empty((room.sum(), ITEM_WEIGHT + self.is_weighted), np.int64)
        whole_item = np.dtype((np.void, items.strides[0]))  # Moves faster than a row of numbers.
        for own, counts in ask(
            self.shards, partial(shard.gather_items, asked=self.asked, wanted=_sent(gathered))
        ):
            items.view(whole_item)[ranges(segments["end"], counts), 0] = own.view(whole_item)[:, 0]
            segments["end"] += counts

        def work(tasks: Tasks) -> None:
            refiner = new_refiner(sizes_of(segments).max(), rules["lanes"], self.is_weighted)
            scanner, refiner = self.growth.new_scanner(), refiner._replace(items=items)
            search_items(self.batch, rules, gathered, scanner, refiner, tasks)

        self.workers.run(work, len(gathered.groups) - 1, 4 * len(items))


def _new_order() -> np.ndarray:
    return np.empty(MAX_BINS + 1, np.int64)


def _chosen(among: Segments, which: Flags | slice) -> Segments:
    segments = among.segments[which].copy()
    is_first = np.diff(segments["node"], prepend=-1) | np.diff(segments["feature"], prepend=-1)
    groups = np.append(np.flatnonzero(is_first), len(segments))
    return Segments(segments, among.before[which].copy(), groups)


def _sent(segments: Segments) -> Segments:
    """Shards have no use for the sums."""
    return segments._replace(before=np.empty((0, 0)))

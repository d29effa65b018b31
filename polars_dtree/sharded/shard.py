"""One shard, and the work that is done where it lies. Nothing here changes a shard in place."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polars_dtree.columns.keyed import Keyed, locate, read_key_table
from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    aligned_floats,
    ranges,
)
from polars_dtree.kernels.bins import MAX_BINS, Bins, Codes, new_codes
from polars_dtree.kernels.gather import new_picks
from polars_dtree.kernels.histograms import TILE, Binned
from polars_dtree.kernels.keys import Columns
from polars_dtree.kernels.members import Members, members_of, new_members, summarise_root
from polars_dtree.kernels.partition import find_keys_beside
from polars_dtree.kernels.refine import ITEM_WEIGHT
from polars_dtree.kernels.segments import Segments, Slices, new_slices, visit_segments
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources import binning
from polars_dtree.sources.binned_rows import BinnedRows
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.workers import Workers


class Asked(NamedTuple):
    """Some nodes of the tree, and how to work on them."""

    indices: Ints
    nodes: Records
    rules: Record
    bins: Bins
    threads: int


class Taken(NamedTuple):
    """Rows on their way into memory."""

    keys: Ints  # [feature, row]
    targets: np.ndarray
    weights: Floats | None


@dataclass(frozen=True)
class Shard:
    chunks: list[list[pa.Array]]
    targets: np.ndarray
    weights: Floats | None
    codes: Codes = field(default_factory=lambda: new_codes(0, 0))
    members: Members = field(default_factory=lambda: new_members(0, False))  # With no spare half.
    spans: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))  # Each node's members.
    report: Growth | None = None  # The nodes last made, summarised over this shard's rows.
    lined: Lined | None = None  # A copy of the small nodes' rows.

    def __sizeof__(self) -> int:
        """Dask moves work to another worker only if that is worth moving the shard."""
        return bytes_of(self.chunks) + sum(
            a.nbytes for a in (self.targets, *self.codes, *self.members)
        )

    @property
    def located(self) -> Columns:
        return locate([Keyed(chunks) for chunks in self.chunks])

    def binned(self, bins: Bins) -> Binned:
        return Binned(self.located, bins.features, bins.edges, self.codes)

    def own(self, indices: Ints, nodes: Records) -> Records:
        """The nodes, with the ranges of this shard's members."""
        nodes = nodes.copy()
        nodes["start"], nodes["end"] = self.spans[indices].T
        return nodes


def bytes_of(chunks: list[list[pa.Array]]) -> int:
    return sum(chunk.nbytes for own in chunks for chunk in own)


def select(shard: Shard, places: list[int]) -> Shard:
    return Shard([shard.chunks[place] for place in places], shard.targets, shard.weights)


def take(shard: Shard, rows: Rows) -> Taken:
    weights = None if shard.weights is None else shard.weights[rows]
    return Taken(read_key_table(shard.located, rows), shard.targets[rows], weights)


def encode(shard: Shard, bins: Bins, threads: int) -> Shard:
    with Workers(threads) as workers:
        codes = binning.binned(bins, shard.located, len(shard.targets), workers).codes
    return replace(shard, codes=codes)


def start(shard: Shard, growth: Growth) -> Shard:
    size, growth = len(shard.targets), deepcopy(growth)
    members = members_of(shard.targets, shard.weights, None)
    growth.tree.nodes[0]["end"] = size
    summarise_root(growth.tree, members, growth.rules, growth.steer)
    members = Members._make(array[:size] for array in members)
    return replace(shard, members=members, spans=np.array([[0, size]]), report=growth)


def histograms(shard: Shard, asked: Asked, length: int) -> Floats:
    found, nodes = aligned_floats(len(asked.nodes), length), shard.own(asked.indices, asked.nodes)
    with Workers(asked.threads) as workers:
        rows = BinnedRows(shard.binned(asked.bins), shard.members, workers)
        rows.build_histograms(asked.rules, nodes, found, np.arange(len(nodes)))
    return found


def sum_slices(shard: Shard, asked: Asked, wanted: Segments) -> Slices:
    slices = new_slices(len(wanted.segments), asked.rules["lanes"])
    _visit(shard, asked, wanted, slices, 0)
    return slices


def gather_items(shard: Shard, asked: Asked, wanted: Segments) -> tuple[Ints, Ints]:
    """The items of each segment in turn, and how many each has."""
    segments = wanted.segments.copy()
    sizes = sizes_of(shard.own(asked.indices, asked.nodes))
    room = np.minimum(segments["rows"], sizes[segments["node"]])
    segments["start"] = segments["end"] = np.cumsum(room) - room
    items = _visit(shard, asked, wanted._replace(segments=segments), new_slices(0, 0), room.sum())
    return items.take(ranges(segments["start"], sizes_of(segments)), 0), sizes_of(segments)


def _visit(shard: Shard, asked: Asked, wanted: Segments, slices: Slices, room: int) -> Ints:
    table, nodes = shard.binned(asked.bins), shard.own(asked.indices, asked.nodes)
    items = np.empty((room, ITEM_WEIGHT + (shard.weights is not None)), np.int64)

    def work(tasks: Tasks) -> None:
        first_in_bin = np.empty(MAX_BINS, np.int64)
        visit_segments(
            table, shard.members, nodes, asked.rules, wanted, slices, items, first_in_bin,
            new_picks(), tasks,
        )  # fmt: skip

    with Workers(asked.threads) as workers:
        workers.run(
            work,
            len(wanted.groups) - 1,
            sizes_of(nodes)[wanted.segments["node"][wanted.groups[:-1]]].sum(),
        )
    return items


def apply_splits(shard: Shard, asked: Asked, growth: Growth, beside: Ints) -> Shard:
    """The tree of `growth` has only the asked nodes: those that split, and then their children."""
    growth, size, splits = deepcopy(growth), len(shard.targets), len(beside)
    nodes = growth.tree.nodes
    nodes[:splits] = shard.own(asked.indices[:splits], nodes[:splits])
    # Children go to the second half, where the members of other nodes then already are.
    doubled = Members._make(np.concatenate([array, array]) for array in shard.members)
    with Workers(asked.threads) as workers:
        rows = BinnedRows(shard.binned(asked.bins), doubled, workers)
        rows.apply_splits(growth, np.arange(splits), beside)
    spans = np.resize(shard.spans, (max(asked.indices.max() + 1, len(shard.spans)), 2))
    spans[asked.indices[splits:]] = np.stack([nodes["start"], nodes["end"]], 1)[splits:] - size
    members = Members._make(array[size:] for array in doubled)
    return replace(shard, members=members, spans=spans, report=growth)


def keys_beside(shard: Shard, tests: Records, threads: int) -> Records:
    tests, rows = tests.copy(), np.arange(len(shard.targets), dtype=np.uint32)

    def work(tasks: Tasks) -> None:
        find_keys_beside(shard.located, rows, tests, np.empty(TILE, np.int64), tasks)

    with Workers(threads) as workers:
        workers.run(work, len(tests), len(tests) * len(rows))
    return tests


class Lined(NamedTuple):
    """The rows of some nodes, one node after another."""

    rows: Taken
    sizes: Ints


def line_up(shard: Shard, indices: Ints) -> Shard:
    starts, ends = shard.spans[indices].T
    rows = take(shard, shard.members.rows[ranges(starts, ends - starts)])
    return replace(shard, lined=Lined(rows, ends - starts))


def take_nodes(shard: Shard, first: int, stop: int) -> Lined:
    assert shard.lined is not None
    (keys, targets, weights), sizes = shard.lined
    rows = slice(sizes[:first].sum(), sizes[:stop].sum())
    return Lined(
        Taken(keys[:, rows], targets[rows], None if weights is None else weights[rows]),
        sizes[first:stop],
    )

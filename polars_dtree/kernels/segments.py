"""Refinement in steps, for rows that lie in shards.

The bins that survive are listed as segments. Each shard hands over its rows of those segments,
or, where they would be too many, only their sums by slice. Surviving slices are segments in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    copy,
    fill,
    record_type,
    whole,
)
from polars_dtree.kernels.batches import Batch
from polars_dtree.kernels.bins import MAX_BINS, lowest_key
from polars_dtree.kernels.bounds import bound_buckets
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.edges import bound_bins, load_bins
from polars_dtree.kernels.gather import Picks, pick_open, picked_code
from polars_dtree.kernels.histograms import TILE, Binned, histogram_of
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import MISSING
from polars_dtree.kernels.members import Members, add_row, members_between, weight_at
from polars_dtree.kernels.refine import (
    CLOSED,
    MAX_BITS,
    ORDER,
    Refiner,
    scan_slices,
    search_segments,
    set_item,
    start_segment,
    survives,
)
from polars_dtree.kernels.scan import (
    Scanner,
    bucket_weight,
    centre_of,
    focus_on_node,
    note_split_info,
)
from polars_dtree.kernels.sorting import shift_for, slot_of
from polars_dtree.kernels.tasks import Tasks, next_task

SLICES = 1 << MAX_BITS

SEGMENT = record_type(
    node=np.int64,  # Its place in the batch.
    feature=np.int64,
    code=np.int64,  # The bin that it lies in.
    low=np.int64,  # Its keys, both included.
    high=np.int64,
    rows=np.int64,  # It has no more than this many.
    bound=np.float64,
    start=np.int64,  # A range of items.
    end=np.int64,
)


class Segments(NamedTuple):
    """In order of node, feature and key. A group is the segments of one node and feature."""

    segments: Records
    before: Floats  # [segment, lane]: the sums left of each.
    groups: Ints  # The first segment of each, and then their end.


class Slices(NamedTuple):
    """Each array is [segment, slice]; `sums` has a slice's lanes side by side."""

    sums: Floats
    rows: Ints
    lows: Ints
    highs: Ints


def new_slices(segments: int, lanes: int) -> Slices:
    rows = np.zeros((segments, SLICES), np.int64)
    return Slices(np.zeros((segments, SLICES * lanes)), rows, rows + MISSING, rows - MISSING - 1)


@helper
def _focus(
    scanner: Scanner, batch: Batch, rules: Record, i: int, feature: int, order: Ints
) -> Ints:
    focus_on_node(scanner, rules, batch.nodes[i], rules.lanes)
    buckets = histogram_of(batch.histograms[i], batch.features[feature], rules.lanes)
    return load_bins(scanner, buckets, batch.edges[feature], order)


@kernel
def list_segments(
    batch: Batch, rules: Record, wanted: Ints, scanner: Scanner, order: Ints,
    found: Segments,
) -> int:  # fmt: skip
    """List the bins of the `wanted` candidates that survive, and return their number."""
    count = 0
    for candidate in wanted:
        i, feature = divmod(candidate, len(batch.features))
        node, edges = batch.nodes[i], batch.edges[feature]
        floor = max(batch.floors[i], batch.candidates[i, feature].gain)
        present = _focus(scanner, batch, rules, i, feature, order)
        bounds = bound_bins(scanner, edges, present)
        for j, code in enumerate(present):
            if survives(scanner, bounds[j], floor):
                segment = start_segment(scanner, j, bounds[j], found.segments, found.before, count)
                count += 1
                segment.node, segment.feature, segment.code = i, feature, code
                segment.low, segment.high = lowest_key(edges, code), edges[code]
                weight = bucket_weight(scanner, j) + 1e-12 * node.weight  # Allows for rounding.
                segment.rows = whole(min(weight / rules.lightest_row + 0.5, node.end - node.start))
    return count


@inline
def _add_to_slice(
    slices: Slices, index: int, segment: Record, rules: Record, key: int, target: float,
    weight: float,
) -> None:  # fmt: skip
    slot = slot_of(key, segment.low, shift_for(segment.low, segment.high, MAX_BITS))
    add_row(is_numeric(rules.criterion), slices.sums[index], slot * rules.lanes, target, weight)
    slices.rows[index, slot] += 1
    slices.lows[index, slot] = min(slices.lows[index, slot], key)
    slices.highs[index, slot] = max(slices.highs[index, slot], key)


@kernel
def visit_segments(
    table: Binned, members: Members, nodes: Records, rules: Record, wanted: Segments,
    slices: Slices, items: Ints, first_in_bin: Ints, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    """Add a shard's rows to their `slices`, or else write each at its segment's end in `items`."""
    segments = wanted.segments
    while True:
        group = next_task(tasks)
        if group < 0:
            return
        first, stop = wanted.groups[group], wanted.groups[group + 1]
        node, feature = nodes[segments[first].node], segments[first].feature
        own, centre = (
            members_between(members, node.start, node.end),
            centre_of(rules.criterion, node),
        )
        fill(first_in_bin[:MAX_BINS], CLOSED)
        for index in range(stop - 1, first - 1, -1):
            first_in_bin[segments[index].code] = index
        for start in range(0, len(own.rows), TILE):
            for j in range(pick_open(table, own.rows, start, feature, first_in_bin, picks)):
                key, index = picks.keys[j], first_in_bin[picked_code(table, feature, picks, j)]
                while key > segments[index].high and index + 1 < stop:
                    index += 1
                segment, i = segments[index], picks.positions[j]
                if not segment.low <= key <= segment.high:
                    continue
                target, weight = own.targets[i] - centre, weight_at(own.weights, i)
                if len(slices.sums):
                    _add_to_slice(slices, index, segment, rules, key, target, weight)
                else:
                    set_item(items, segment.end, key, target, weight)
                    segment.end += 1


@kernel
def search_slices(
    batch: Batch, rules: Record, sliced: Segments, slices: Slices,
    scanner: Scanner, order: Ints, found: Segments,
) -> int:  # fmt: skip
    """Try the cuts between slices. List the slices that survive, and return their number."""
    count = 0
    for group in range(len(sliced.groups) - 1):
        i, feature = (
            sliced.segments[sliced.groups[group]].node,
            sliced.segments[sliced.groups[group]].feature,
        )
        best = batch.candidates[i, feature]
        _focus(scanner, batch, rules, i, feature, order)
        for index in range(sliced.groups[group], sliced.groups[group + 1]):
            parent, before = sliced.segments[index], sliced.before[index]
            shift = shift_for(parent.low, parent.high, MAX_BITS)
            present = scan_slices(
                scanner, before, slices.sums[index], parent.low, shift, order, best
            )
            bounds = bound_buckets(scanner, len(present))
            for j, slot in enumerate(present):
                low, high = slices.lows[index, slot], slices.highs[index, slot]
                if low < high and survives(scanner, bounds[j], max(batch.floors[i], best.gain)):
                    segment = start_segment(
                        scanner, j, bounds[j], found.segments, found.before, count
                    )
                    count += 1
                    segment.node, segment.feature, segment.code = i, feature, parent.code
                    segment.low, segment.high, segment.rows = low, high, slices.rows[index, slot]
        note_split_info(scanner, best)
    return count


@kernel
def search_items(
    batch: Batch, rules: Record, gathered: Segments, scanner: Scanner,
    refiner: Refiner, tasks: Tasks,
) -> None:  # fmt: skip
    """Try every cut that matters inside segments whose rows are the refiner's items."""
    while True:
        group = next_task(tasks)
        if group < 0:
            return
        first, stacked = gathered.segments[gathered.groups[group]], refiner.segments[0]
        best = batch.candidates[first.node, first.feature]
        _focus(scanner, batch, rules, first.node, first.feature, refiner.slices[ORDER])
        for index in range(gathered.groups[group], gathered.groups[group + 1]):
            segment = gathered.segments[index]
            stacked.start, stacked.end, stacked.bound = segment.start, segment.end, segment.bound
            copy(gathered.before[index], refiner.before[0])
            search_segments(
                scanner,
                refiner,
                whole(segment.end - segment.start > 1),
                batch.floors[first.node],
                best,
            )
        note_split_info(scanner, best)

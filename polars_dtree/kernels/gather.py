"""Fetches the rows of surviving bins from a table in memory, and refines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    at,
    fill,
    record_type,
    whole,
)
from polars_dtree.kernels.bins import MAX_BINS, lowest_key
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.edges import Batch, bound_bins, load_bins
from polars_dtree.kernels.histograms import TILE, Binned, histogram_of
from polars_dtree.kernels.intrinsics import bit_length
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import read_keys
from polars_dtree.kernels.members import Members, add_row, members_between, weight_at
from polars_dtree.kernels.refine import (
    CLOSED,
    KEY,
    MAX_BITS,
    ORDER,
    PLACES,
    SIZES,
    Refiner,
    open_segments,
    scan_slices,
    search_segments,
    set_item,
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

_SLICED_BIN = record_type(low=np.int64, shift=np.int64, slices=np.int64)
# Beside its key, all that is listed of a member before its slice is known to survive.
_SLICE_AND_MEMBER = KEY + 1


class Picks(NamedTuple):
    """The members of one tile whose keys are wanted."""

    positions: Ints
    rows: Rows
    keys: Ints


def new_picks() -> Picks:
    return Picks(np.empty(TILE, np.int64), np.empty(TILE, np.uint32), np.empty(TILE, np.int64))


class Slicer(NamedTuple):
    """How one feature's surviving bins are cut into slices. Each array is by bin."""

    firsts: Ints  # Its first slice, or CLOSED.
    bins: Records
    before: Floats  # The sums left of it.
    picks: Picks


def new_slicer(lanes: int) -> Slicer:
    firsts, bins = np.empty(MAX_BINS, np.int64), np.empty(MAX_BINS, _SLICED_BIN)
    return Slicer(firsts, bins, np.empty((MAX_BINS, lanes)), new_picks())


@inline
def read_picked_keys(table: Binned, feature: int, rows: Rows, picks: Picks, count: int) -> None:
    for j in range(count):
        picks.rows[j] = rows[at(picks.positions[j])]
    read_keys(table.columns, feature, picks.rows[:count], picks.keys)


@inline
def pick_open(
    table: Binned, rows: Rows, start: int, feature: int, places: Ints, picks: Picks
) -> int:
    """Pick the members of the tile from `start` whose bin is not CLOSED; returns their number."""
    codes, positions, count = table.codes.by_feature[feature], picks.positions, 0
    for i in range(start, min(start + TILE, len(rows))):
        positions[at(count)] = i
        count += places[codes[rows[at(i)]]] != CLOSED
    read_picked_keys(table, feature, rows, picks, count)
    return count


@inline
def picked_code(table: Binned, feature: int, picks: Picks, j: int) -> int:
    return table.codes.by_feature[at(feature), picks.rows[j]]


@inline
def _open_bins(
    scanner: Scanner, node: Record, edges: Ints, present: Ints, floor: float, slicer: Slicer
) -> int:
    """Give each surviving bin of the run its slices, and return how many there are in all."""
    bounds, lanes, slices = bound_bins(scanner, edges, present), scanner.focus.lanes, 0
    fill(slicer.firsts, CLOSED)
    for i, code in enumerate(present):
        if survives(scanner, bounds[i], floor):
            rows = whole(bucket_weight(scanner, i) / node.weight * (node.end - node.start))
            # More slices leave fewer rows to look at again, but each one has to be scored.
            bits = min(max(2 * bit_length(4 * rows // lanes) // 3, 1), MAX_BITS)
            opened = slicer.bins[code]
            opened.low = lowest_key(edges, code)
            opened.shift = shift_for(opened.low, edges[code], bits)
            opened.slices = slot_of(edges[code], opened.low, opened.shift) + 1
            for k in range(lanes):
                slicer.before[code, k] = scanner.run[k, i]
            slicer.firsts[code], slices = slices, slices + opened.slices
    return slices


@helper
def _sum_slices(
    table: Binned, own: Members, feature: int, rules: Record, centre: float, slicer: Slicer,
    refiner: Refiner,
) -> int:  # fmt: skip
    """Add each member of an open bin to its slice. They are also listed; returns their number."""
    picks, listed, sizes, count = slicer.picks, refiner.spare, refiner.slices[SIZES], 0
    numeric, lanes = is_numeric(rules.criterion), rules.lanes
    for start in range(0, len(own.rows), TILE):
        for j in range(pick_open(table, own.rows, start, feature, slicer.firsts, picks)):
            i, code, key = picks.positions[j], picked_code(table, feature, picks, j), picks.keys[j]
            opened, target = slicer.bins[code], own.targets[at(i)] - centre
            slot = slicer.firsts[code] + slot_of(key, opened.low, opened.shift)
            add_row(numeric, refiner.buckets, slot * lanes, target, weight_at(own.weights, i))
            sizes[at(slot)] += 1
            listed[at(count), KEY], listed[at(count), _SLICE_AND_MEMBER] = key, slot << 32 | i
            count += 1
    return count


@inline
def _search_slices(
    scanner: Scanner, slicer: Slicer, refiner: Refiner, floor: float, best: Record
) -> int:
    """Try the cuts between slices, and stack the slices that survive. Returns the stack's top."""
    lanes, order, top = scanner.focus.lanes, refiner.slices[ORDER], 0
    for code, first in enumerate(slicer.firsts):
        if first != CLOSED:
            opened, before = slicer.bins[code], slicer.before[code]
            buckets = refiner.buckets[first * lanes : (first + opened.slices) * lanes]
            present = scan_slices(scanner, before, buckets, opened.low, opened.shift, order, best)
            if opened.shift:
                start, floor = refiner.segments[top - 1].end if top else 0, max(floor, best.gain)
                top = open_segments(scanner, refiner, first, present, floor, top, start)
    return top


@inline
def _make_items(own: Members, centre: float, listed: Ints, places: Ints, items: Ints) -> None:
    for j in range(len(listed)):
        slot = at(listed[j, _SLICE_AND_MEMBER] >> 32)
        if places[slot] != CLOSED:
            i = listed[j, _SLICE_AND_MEMBER] & 0xFFFFFFFF
            target, weight = own.targets[at(i)] - centre, weight_at(own.weights, i)
            set_item(items, places[slot], listed[j, KEY], target, weight)
            places[slot] += 1


@kernel
def refine_in_memory(
    table: Binned, members: Members, batch: Batch, rules: Record, floors: Floats, wanted: Ints,
    scanner: Scanner, slicer: Slicer, refiner: Refiner, tasks: Tasks,
) -> None:  # fmt: skip
    """Make exact each `wanted` candidate, as far as it could reach its node's floor."""
    places = refiner.slices[PLACES]
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        i, feature = divmod(wanted[task], len(batch.features))
        node, best, edges = batch.nodes[i], batch.candidates[i, feature], batch.edges[feature]
        own, floor = members_between(members, node.start, node.end), max(floors[i], best.gain)
        focus_on_node(scanner, rules, node, rules.lanes)
        buckets = histogram_of(batch.histograms[i], batch.features[feature], rules.lanes)
        present = load_bins(scanner, buckets, edges, refiner.slices[ORDER])
        slices = _open_bins(scanner, node, edges, present, floor, slicer)
        fill(refiner.buckets[: slices * rules.lanes], 0.0)
        fill(refiner.slices[SIZES][:slices], 0)
        fill(places[:slices], CLOSED)
        centre = centre_of(rules.criterion, node)
        count = _sum_slices(table, own, feature, rules, centre, slicer, refiner)
        top = _search_slices(scanner, slicer, refiner, floor, best)
        _make_items(own, centre, refiner.spare[: count if top else 0], places, refiner.items)
        search_segments(scanner, refiner, top, floor, best)
        note_split_info(scanner, best)

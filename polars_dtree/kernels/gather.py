"""Fetches the rows of surviving bins from a table in memory, and refines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    WORD,
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    at,
    fill,
    list_bits,
    record_type,
    whole,
)
from polars_dtree.kernels.bins import MAX_BINS, lowest_key
from polars_dtree.kernels.edges import bound_bins, load_bins
from polars_dtree.kernels.histograms import TILE, Binned, histogram_of
from polars_dtree.kernels.intrinsics import bit_length
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import read_keys
from polars_dtree.kernels.members import Members, add_rows, weight_at
from polars_dtree.kernels.orders import rank_of, row_of
from polars_dtree.kernels.refine import (
    CLOSED,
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

_SLICED_BIN = record_type(low=np.int64, shift=np.int64, slices=np.int64)


class Picks(NamedTuple):
    """The members of one tile whose keys are wanted."""

    positions: Ints
    rows: Rows
    keys: Ints
    targets: Floats
    weights: Floats


def new_picks() -> Picks:
    return Picks._make(np.empty(TILE, own) for own in (np.int64, np.uint32, np.int64, float, float))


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
    for first in range(start, min(start + TILE, len(rows)), WORD):
        word = 0
        for bit in range(min(WORD, len(rows) - first)):
            word |= whole(places[codes[rows[at(first + bit)]]] != CLOSED) << bit
        count = list_bits(word, first, positions, count)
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


@inline
def _list_picks(table: Binned, feature: int, slicer: Slicer, entries: Ints) -> None:
    """Entries as in `orders`: a member's slice is its rank, and its position its row."""
    firsts, bins, _, picks = slicer
    for j in range(len(entries)):
        code = picked_code(table, feature, picks, j)
        slot = firsts[code] + slot_of(picks.keys[j], bins[code].low, bins[code].shift)
        entries[j] = slot << 32 | picks.positions[j]


@helper
def _sum_slices(
    table: Binned, own: Members, feature: int, rules: Record, centre: float, slicer: Slicer,
    refiner: Refiner, listed: Ints,
) -> Ints:  # fmt: skip
    """Add each member of an open bin to its slice, and return their entries."""
    picks, sizes, count = slicer.picks, refiner.slices[SIZES], 0
    for start in range(0, len(own.rows), TILE):
        entries = listed[count:][: pick_open(table, own.rows, start, feature, slicer.firsts, picks)]
        _list_picks(table, feature, slicer, entries)
        for j in range(len(entries)):
            picks.targets[j], picks.keys[j] = own.targets[row_of(entries[j])], rank_of(entries[j])
        for j in range(len(entries) if len(own.weights) else 0):  # Or else a weight is a count.
            picks.weights[j] = own.weights[row_of(entries[j])]
            sizes[at(picks.keys[j])] += 1
        weights, found = picks.weights[: TILE * (len(own.weights) > 0)], picks.keys[: len(entries)]
        add_rows(rules, picks.targets, weights, centre, found, refiner.buckets)
        count += len(entries)
    return listed[:count]


@inline
def _search_slices(
    scanner: Scanner, slicer: Slicer, refiner: Refiner, weighted: bool, floor: float, best: Record
) -> int:
    """Try the cuts between slices, and stack the slices that survive. Returns the stack's top."""
    lanes, order, top = scanner.focus.lanes, refiner.slices[ORDER], 0
    for code, first in enumerate(slicer.firsts):
        if first != CLOSED:
            opened, before = slicer.bins[code], slicer.before[code]
            buckets = refiner.buckets[first * lanes : (first + opened.slices) * lanes]
            present = scan_slices(scanner, before, buckets, opened.low, opened.shift, order, best)
            if opened.shift:
                for i in range(0 if weighted else len(present)):
                    refiner.slices[SIZES, at(first + present[i])] = bucket_weight(scanner, i)
                start, floor = refiner.segments[top - 1].end if top else 0, max(floor, best.gain)
                top = open_segments(scanner, refiner, first, present, floor, top, start)
    return top


@inline
def _make_items(
    table: Binned, own: Members, feature: int, centre: float, entries: Ints, picks: Picks,
    refiner: Refiner,
) -> None:  # fmt: skip
    """Write the members of the slices that survive to their places."""
    places = refiner.slices[PLACES]
    for start in range(0, len(entries), TILE):
        tile, count = entries[start : start + TILE], 0
        for j in range(len(tile)):
            if places[at(rank_of(tile[j]))] != CLOSED:
                tile[count], picks.rows[count] = tile[j], own.rows[row_of(tile[j])]
                count += 1
        read_keys(table.columns, feature, picks.rows[:count], picks.keys)
        for j in range(count):
            slot, i = at(rank_of(tile[j])), row_of(tile[j])
            target, weight = own.targets[i] - centre, weight_at(own.weights, i)
            set_item(refiner.items, places[slot], picks.keys[j], target, weight)
            places[slot] += 1


@helper
def refine_feature(
    table: Binned, own: Members, node: Record, feature: int, histogram: Floats, rules: Record,
    floor: float, scanner: Scanner, slicer: Slicer, refiner: Refiner, listed: Ints, best: Record,
) -> None:  # fmt: skip
    """Make a candidate exact, as far as it could reach `floor`. `listed` is scratch space."""
    edges, floor = table.edges[feature], max(floor, best.gain)
    focus_on_node(scanner, rules, node, rules.lanes)
    buckets = histogram_of(histogram, table.features[feature], rules.lanes)
    present = load_bins(scanner, buckets, edges, refiner.slices[ORDER])
    slices = _open_bins(scanner, node, edges, present, floor, slicer)
    fill(refiner.buckets[: slices * rules.lanes], 0.0)
    fill(refiner.slices[SIZES][:slices], 0)
    fill(refiner.slices[PLACES][:slices], CLOSED)
    centre = centre_of(rules.criterion, node)
    entries = _sum_slices(table, own, feature, rules, centre, slicer, refiner, listed)
    top = _search_slices(scanner, slicer, refiner, len(own.weights) > 0, floor, best)
    if top:
        _make_items(table, own, feature, centre, entries, slicer.picks, refiner)
    search_segments(scanner, refiner, top, floor, best)
    note_split_info(scanner, best)

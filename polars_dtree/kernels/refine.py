"""Makes the search exact, by looking inside the bins whose bound reaches the best gain.

The rows of such a bin form a segment. A segment is cut into slices by key, and those are
scored and bounded just as the bins were. Slices that survive are segments in turn, until
each holds one value. Most die at once, so even pure noise is hardly ever sorted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, Records, at, copy, fill, record_type
from polars_dtree.kernels.bins import MAX_BINS
from polars_dtree.kernels.bounds import bound_buckets
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.intrinsics import bit_length, bits_of, float_of
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import MISSING
from polars_dtree.kernels.members import add_row
from polars_dtree.kernels.scan import RUNNING, Scanner, lanes_of, load_run, occupied, scan
from polars_dtree.kernels.sorting import shift_for, slot_of

_MIN_BITS, MAX_BITS = 4, 6
MAX_SLICES = MAX_BINS << MAX_BITS
# Each round takes at least _MIN_BITS - 1 bits off the range of keys.
_MAX_SEGMENTS = (MAX_BINS + 64 // (_MIN_BITS - 1) + 1) * (1 << MAX_BITS)
CLOSED = -1

# An item is a row's key, then the bits of its centred target, then any weight's.
KEY, TARGET, ITEM_WEIGHT = range(3)
# Rows of Refiner.slices.
ORDER, SIZES, PLACES = range(3)

_SEGMENT = record_type(start=np.int64, end=np.int64, bound=np.float64)


class Refiner(NamedTuple):
    items: Ints  # [row, KEY and so on]
    spare: Ints
    segments: Records  # A stack.
    before: Floats  # [segment, lane]: the sums left of each segment.
    buckets: Floats
    slices: Ints


def new_refiner(rows: int, lanes: int, weighted: bool) -> Refiner:
    """Only the memory that is touched costs anything, and that is seldom much."""
    return Refiner(
        np.empty((rows, ITEM_WEIGHT + weighted), np.int64),
        np.empty((rows, ITEM_WEIGHT + weighted), np.int64),
        np.empty(_MAX_SEGMENTS, _SEGMENT),
        np.empty((_MAX_SEGMENTS, lanes)),
        np.empty(MAX_SLICES * lanes),
        np.empty((PLACES + 1, MAX_SLICES), np.int64),
    )


@inline
def survives(scanner: Scanner, bound: float, floor: float) -> bool:
    """Ties survive: the cut inside may be the lower one, or the earlier feature's."""
    return bound >= floor - 2 * scanner.focus.tolerance and bound > -np.inf


@inline
def set_item(items: Ints, place: int, key: int, target: float, weight: float) -> None:
    items[at(place), KEY], items[at(place), TARGET] = key, bits_of(target)
    if items.shape[1] > ITEM_WEIGHT:
        items[at(place), ITEM_WEIGHT] = bits_of(weight)


@inline
def _weight_of_item(items: Ints, i: int) -> float:
    return float_of(items[i, ITEM_WEIGHT]) if items.shape[1] > ITEM_WEIGHT else 1.0


@inline
def start_segment(
    scanner: Scanner, cut: int, bound: float, segments: Records, before: Floats, place: int
) -> Record:
    """The segment of the run's bucket that follows `cut`. It has no items yet."""
    for k in range(scanner.focus.lanes):
        before[place, k] = scanner.run[k, cut]
    segments[place].bound = bound
    return segments[place]


@helper
def open_segments(
    scanner: Scanner, refiner: Refiner, first: int, present: Ints, floor: float, top: int,
    start: int,
) -> int:  # fmt: skip
    """Stack a segment for each surviving bucket of the run, and return the stack's new top.

    The run's buckets are the slices from `first` on. Takes each one's rows from SIZES, and leaves
    the place of its first item in PLACES.
    """
    sizes, places = refiner.slices[SIZES][first:], refiner.slices[PLACES][first:]
    bounds = bound_buckets(scanner, len(present))
    for i in range(len(present)):
        bucket = present[i]
        places[bucket] = CLOSED
        if sizes[bucket] > 1 and survives(scanner, bounds[i], floor):
            segment = start_segment(scanner, i, bounds[i], refiner.segments, refiner.before, top)
            segment.start, segment.end = start, start + sizes[bucket]
            places[bucket], start, top = start, segment.end, top + 1
    return top


@inline
def _slice_segment(scanner: Scanner, refiner: Refiner, items: Ints) -> tuple[int, int, int]:
    """Sum a segment's items by slice. Returns the lowest key, the shift and the slice count."""
    low, high = MISSING, -MISSING - 1
    for i in range(len(items)):
        low, high = min(low, items[i, KEY]), max(high, items[i, KEY])
    shift = shift_for(low, high, min(max(bit_length(len(items)) - 2, _MIN_BITS), MAX_BITS))
    count, width = slot_of(high, low, shift) + 1, scanner.focus.lanes
    buckets, sizes = refiner.buckets[: count * width], refiner.slices[SIZES][:count]
    fill(buckets, 0.0)
    fill(sizes, 0)
    numeric = is_numeric(scanner.focus.criterion)
    for i in range(len(items) if count > 1 else 0):
        slot = slot_of(items[i, KEY], low, shift)
        sizes[at(slot)] += 1
        add_row(
            numeric, buckets, slot * width, float_of(items[i, TARGET]), _weight_of_item(items, i)
        )
    return low, shift, count


@inline
def scan_slices(
    scanner: Scanner, before: Floats, buckets: Floats, low: int, shift: int, order: Ints,
    best: Record,
) -> Ints:  # fmt: skip
    """Improve `best` with the cuts between a segment's slices; returns those that hold rows."""
    lanes = scanner.focus.lanes
    present = occupied(scanner.focus.criterion, buckets, lanes, order)
    copy(before, lanes_of(scanner, RUNNING))
    load_run(scanner, buckets, lanes, present)
    for i in range(1, len(present)):
        scanner.keys[i] = low + (present[i] << shift) - 1
    scan(scanner, 1, len(present), best)
    return present


@helper
def search_segments(
    scanner: Scanner, refiner: Refiner, top: int, floor: float, best: Record
) -> None:
    """Improve `best` with every cut inside the stacked segments that could reach `floor`."""
    focus, spare, places = scanner.focus, refiner.spare, refiner.slices[PLACES]
    while top:
        top -= 1
        start, end = refiner.segments[top].start, refiner.segments[top].end
        if not survives(scanner, refiner.segments[top].bound, max(floor, best.gain)):
            continue
        items = refiner.items[start:end]
        low, shift, count = _slice_segment(scanner, refiner, items)
        if count == 1:
            continue
        buckets, order = refiner.buckets[: count * focus.lanes], refiner.slices[ORDER]
        present = scan_slices(scanner, refiner.before[top], buckets, low, shift, order, best)
        if shift == 0 or len(present) == len(items):
            continue
        below = top
        top = open_segments(scanner, refiner, 0, present, max(floor, best.gain), top, start)
        if top == below:
            continue
        for i in range(len(items)):
            slot = at(slot_of(items[i, KEY], low, shift))
            if places[slot] != CLOSED:
                target, weight = float_of(items[i, TARGET]), _weight_of_item(items, i)
                set_item(spare, places[slot] - start, items[i, KEY], target, weight)
                places[slot] += 1
        for i in range(refiner.segments[top - 1].end - start):
            set_item(items, i, spare[i, KEY], float_of(spare[i, TARGET]), _weight_of_item(spare, i))

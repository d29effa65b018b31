"""A stable distribution sort of keys, each carrying an item."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Ints, SmallInts, at, fill, whole
from polars_dtree.kernels.intrinsics import bit_length
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import MISSING, number_of

_SHORT = 16
_MAX_BITS = 12
# Rows of Sorter.pairs.
KEYS, ITEMS, _SPARE_KEYS, _SPARE_ITEMS, _PENDING = range(5)


class Sorter(NamedTuple):
    pairs: Ints
    slots: SmallInts
    ends: SmallInts


def new_sorter(capacity: int) -> Sorter:
    return Sorter(
        np.empty((_PENDING + 1, capacity + 2), np.int64),
        np.empty(capacity, np.int32),
        np.empty((1 << _MAX_BITS) + 1, np.int32),
    )


@inline
def extremes(keys: Ints) -> tuple[int, int]:
    low, high = MISSING, -MISSING - 1
    for i in range(len(keys)):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


@inline
def shift_for(low: int, high: int, bits: int) -> int:
    """The shift with which `slot_of` spreads the keys from low to high over 2^bits slots."""
    return max(bit_length(high - low) - bits, 0)


@inline
def slot_of(key: int, low: int, shift: int) -> int:
    return whole(np.uint64(key - low) >> np.uint64(shift))


@inline
def _assign_slots(keys: Ints, by_value: bool, slots: SmallInts) -> int:
    """Give each key a slot that never falls as the key rises; return how many slots there are."""
    low, high = extremes(keys)
    bits = min(bit_length(len(keys)), _MAX_BITS)
    lowest = number_of(low, True)
    scale = ((1 << bits) - 1) / (number_of(high, True) - lowest)
    if by_value and 0 < scale < np.inf:
        for i in range(len(keys)):
            slots[i] = np.int32((number_of(keys[i], True) - lowest) * scale)
        return 1 << bits
    shift = shift_for(low, high, bits)
    for i in range(len(keys)):
        slots[i] = slot_of(keys[i], low, shift)
    return slot_of(high, low, shift) + 1


@helper
def sort(sorter: Sorter, count: int, is_float: bool) -> None:
    """Sort the first `count` of the KEYS, and their ITEMS.

    Floats are first spread by value, which suits most columns. Crowded slots are then spread
    by key, which takes off bits whatever the values, and insertion orders the short ones.
    """
    pairs, slots = sorter.pairs, sorter.slots
    keys, items, pending = pairs[KEYS], pairs[ITEMS], pairs[_PENDING]
    spare_keys, spare_items = pairs[_SPARE_KEYS], pairs[_SPARE_ITEMS]
    pending[0], pending[1], top = 0, count, 2 if count > _SHORT else 0
    while top:
        top -= 2
        start, size = pending[top], pending[top + 1]
        ends = sorter.ends[: _assign_slots(keys[start : start + size], is_float, slots)]
        is_float = False
        if len(ends) == 1:
            continue
        fill(ends, 0)
        for i in range(size):
            ends[at(slots[i])] += 1
        place = 0
        for slot in range(len(ends)):
            inside, ends[slot] = ends[slot], place
            if inside > _SHORT:
                pending[top], pending[top + 1], top = start + place, inside, top + 2
            place += inside
        for i in range(size):
            to = ends[at(slots[i])]
            ends[at(slots[i])] = to + 1
            spare_keys[at(to)], spare_items[at(to)] = keys[at(start + i)], items[at(start + i)]
        for i in range(size):
            keys[at(start + i)], items[at(start + i)] = spare_keys[i], spare_items[i]
    for i in range(1, count):
        key, item, hole = keys[i], items[i], i
        while hole and keys[at(hole - 1)] > key:
            keys[at(hole)], items[at(hole)] = keys[at(hole - 1)], items[at(hole - 1)]
            hole -= 1
        keys[at(hole)], items[at(hole)] = key, item

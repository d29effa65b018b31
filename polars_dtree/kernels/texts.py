"""Numbers the distinct strings of an Arrow string-view array, several times faster than Arrow.

A view is two words: the length and first 4 bytes; then the next 8 bytes or, for a string of
more than 12, its buffer and its place there.
"""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Ints, Record, Records, SmallInts, at, record_type, whole
from polars_dtree.kernels.intrinsics import load
from polars_dtree.kernels.jit import inline, kernel
from polars_dtree.kernels.keys import is_valid

_SHORT = 12
_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio.

# A hash table's entry. `tail` is the view's second word, or a long string's address.
SLOT = record_type(head=np.int64, tail=np.int64, number=np.int64)
EMPTY = -1


@inline
def _mixed(state: int, word: int) -> int:
    product = (state ^ word) * _MIXER
    return product ^ whole(np.uint64(product) >> np.uint64(32))


@inline
def _word(address: int, length: int, start: int) -> int:
    """The last word of a string overlaps the one before, so as to stay inside it."""
    return load(address + min(start, length - 8), 0, np.int64)


@inline
def _hash(head: int, tail: int, length: int) -> int:
    state = _mixed(0, head)
    if length <= _SHORT:
        return _mixed(_mixed(state, tail), 0)
    for start in range(0, length, 8):
        state = _mixed(state, _word(tail, length, start))
    return _mixed(state, 0)


@inline
def _holds(slot: Record, head: int, tail: int, length: int) -> bool:
    if slot.head != head or length <= _SHORT:
        return (slot.head == head) & (slot.tail == tail)
    difference = 0
    for start in range(0, length, 8):
        difference |= _word(slot.tail, length, start) ^ _word(tail, length, start)
    return difference == 0


@kernel
def number_texts(
    chunk: Record, buffers: Ints, slots: Records, count: int, first_rows: Ints, numbers: SmallInts
) -> int:
    """Number a chunk's strings, after the `count` met so far. Returns the new count.

    `first_rows` gets the row where each was first met. If it fills up, the result is -1.
    """
    views, validity, offset, mask = chunk.values, chunk.validity, chunk.offset, len(slots) - 1
    for row in range(chunk.start, chunk.end):
        numbers[at(row)] = 0
        if validity and not is_valid(validity, row + offset):
            continue
        head, tail = (
            load(views, 2 * (row + offset), np.int64),
            load(views, 2 * (row + offset) + 1, np.int64),
        )
        length = head & 0xFFFFFFFF
        if length > _SHORT:
            tail = buffers[at(tail & 0xFFFFFFFF)] + (tail >> 32 & 0xFFFFFFFF)
        place = _hash(head, tail, length) & mask
        while slots[at(place)].number != EMPTY and not _holds(slots[at(place)], head, tail, length):
            place = (place + 1) & mask
        slot = slots[at(place)]
        if slot.number == EMPTY:
            if count == len(first_rows):
                return -1
            slot.head, slot.tail, slot.number, first_rows[count] = head, tail, count, row
            count += 1
        numbers[at(row)] = slot.number
    return count

"""Reads Arrow buffers, in place, as keys: integers that sort as their values do."""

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
    prefetch_bytes,
    record_type,
    whole,
)
from polars_dtree.kernels.intrinsics import (
    bits_of,
    float_of,
    load,
    lowest_bit,
    prefetch,
)
from polars_dtree.kernels.jit import helper, inline, kernel, uncompiled

MISSING = 2**63 - 1
LAST_KEY = MISSING - 1

FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT32, UINT16, UINT8 = range(9)
_SIZES = (8, 4, 8, 4, 2, 1, 4, 2, 1)
_FETCHED = 512
# Reading a range starts to fetch this many more values, which arrive while the caller works.
SHORT_RUN = 256

CHUNK = record_type(
    start=np.int64,  # The chunk holds the table's rows from start up to end.
    end=np.int64,
    offset=np.int64,  # Added to a table row, gives the position in the chunk's buffers.
    values=np.int64,  # An address.
    validity=np.int64,  # An address, or 0 where no value is null.
    storage=np.int64,
)


class Columns(NamedTuple):
    """Where the values lie. Column `c` has `chunks[first_chunk[c] : first_chunk[c + 1]]`."""

    chunks: Records
    first_chunk: Ints


def keys_of_floats(values: Floats) -> Ints:
    bits = (values + 0.0).view(np.int64)
    return uncompiled(_mirror_negatives)(bits)


def floats_of_keys(keys: Ints) -> Floats:
    return uncompiled(_mirror_negatives)(keys).view(np.float64)


@inline
def _mirror_negatives(bits: int) -> int:
    """Turns a float's bits into its key, and back."""
    return bits ^ ((bits >> 63) & MISSING)


@inline
def key_of_float(value: float) -> int:
    key = _mirror_negatives(bits_of(value + 0.0))  # Adding zero turns -0.0 into 0.0.
    return key if value == value else MISSING


@inline
def number_of(key: int, is_float: bool) -> float:
    """The value behind a key, rounded if need be. It never falls as the key rises."""
    return float_of(_mirror_negatives(key)) if is_float else float(key)


@inline
def tighten(key: int, cut: int, below: int, above: int) -> tuple[int, int]:
    """The closest keys on either side of a cut, given one more."""
    below = max(below, key if key <= cut else -MISSING - 1)  # Selects vectorise; a branch does not.
    return below, min(above, key if key > cut else MISSING)


@inline
def holds_floats(columns: Columns, column: int) -> bool:
    return columns.chunks[columns.first_chunk[column]].storage <= FLOAT32


@inline
def _stored_key(storage: int, values: int, position: int) -> int:
    if storage == FLOAT64:
        return key_of_float(load(values, position, np.float64))
    if storage == FLOAT32:
        return key_of_float(np.float64(load(values, position, np.float32)))
    if storage == INT64:
        return load(values, position, np.int64)
    if storage == INT32:
        return whole(load(values, position, np.int32))
    if storage == INT16:
        return whole(load(values, position, np.int16))
    if storage == INT8:
        return whole(load(values, position, np.int8))
    if storage == UINT32:
        return whole(load(values, position, np.uint32))
    if storage == UINT16:
        return whole(load(values, position, np.uint16))
    return whole(load(values, position, np.uint8))


@inline
def is_valid(validity: int, position: int) -> int:
    return (load(validity, position >> 3, np.uint8) >> (position & 7)) & 1


@inline
def _unless_null(key: int, validity: int, position: int) -> int:
    return key ^ ((key ^ MISSING) & (is_valid(validity, position) - 1))  # Avoids a branch.


@inline
def _chunk_of(columns: Columns, column: int, row: int) -> int:
    low, high = columns.first_chunk[column], columns.first_chunk[column + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        if row >= columns.chunks[middle].end:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _read_rows_as(storage: int, chunk: Record, rows: Rows, keys: Ints) -> None:
    values, offset, size = chunk.values, chunk.offset, _SIZES[storage]
    # Scattered rows are seldom in the cache, and a loop this short fetches many at once.
    for i in range(len(rows)):
        prefetch(values + (rows[i] + offset) * size)
    for i in range(len(rows)):
        keys[i] = _stored_key(storage, values, rows[i] + offset)


@inline
def _rows_within(chunk: Record, rows: Rows) -> int:
    start, end, count = chunk.start, chunk.end, 1
    while count < len(rows) and start <= rows[at(count)] < end:
        count += 1
    return count


@helper
def read_keys(columns: Columns, column: int, rows: Rows, keys: Ints) -> None:
    """The keys at `rows`. Fastest when the rows ascend."""
    is_whole = columns.first_chunk[column + 1] - columns.first_chunk[column] == 1
    while len(rows):
        chunk, own = columns.chunks[_chunk_of(columns, column, whole(rows[0]))], rows[:_FETCHED]
        own = own if is_whole else own[: _rows_within(chunk, own)]
        if chunk.storage == FLOAT64:
            _read_rows_as(FLOAT64, chunk, own, keys)
        else:
            _read_rows_as(chunk.storage, chunk, own, keys)
        validity, offset = chunk.validity, chunk.offset
        for i in range(len(own) if validity else 0):
            keys[i] = _unless_null(keys[i], validity, own[i] + offset)
        rows, keys = rows[len(own) :], keys[len(own) :]


@inline
def _read_run_as(storage: int, values: int, position: int, keys: Ints) -> None:
    for i in range(len(keys)):
        keys[i] = _stored_key(storage, values, position + i)


@inline
def _blank_nulls(validity: int, position: int, keys: Ints) -> None:
    """Takes the bitmap a word at a time, and visits only the bits that are 0."""
    done = 0
    while done + 64 <= len(keys):
        word = load(validity + ((position + done) >> 3), 0, np.int64) >> ((position + done) & 7)
        nulls = ~word & ((1 << 56) - 1)
        while nulls:
            keys[at(done + lowest_bit(nulls))] = MISSING
            nulls &= nulls - 1
        done += 56
    for i in range(done, len(keys)):
        keys[at(i)] = _unless_null(keys[at(i)], validity, position + i)


@inline
def _read_run(chunk: Record, row: int, keys: Ints) -> None:
    storage, values, validity = chunk.storage, chunk.values, chunk.validity
    position = row + chunk.offset
    # A constant storage gives each common type a vectorised loop of its own.
    if storage == FLOAT64:
        _read_run_as(FLOAT64, values, position, keys)
    elif storage == FLOAT32:
        _read_run_as(FLOAT32, values, position, keys)
    elif storage == INT64:
        _read_run_as(INT64, values, position, keys)
    elif storage == INT32:
        _read_run_as(INT32, values, position, keys)
    else:
        _read_run_as(storage, values, position, keys)
    if validity:
        _blank_nulls(validity, position, keys)
    prefetch_bytes(values + (position + len(keys)) * _SIZES[storage], SHORT_RUN * _SIZES[storage])


@helper
def read_key_range(columns: Columns, column: int, start: int, keys: Ints) -> None:
    """The keys of the `len(keys)` rows from `start` on."""
    index, done = _chunk_of(columns, column, start), 0
    while done < len(keys):
        chunk = columns.chunks[index]
        stop = min(len(keys), chunk.end - start)
        _read_run(chunk, start + done, keys[done:stop])
        index, done = index + 1, stop


@inline
def read_ascending_keys(columns: Columns, column: int, rows: Rows, keys: Ints) -> Ints:
    """The keys at some rows, as a prefix of `keys`. Rows with no gap are read as a range."""
    if rows[len(rows) - 1] - rows[0] == len(rows) - 1:
        read_key_range(columns, column, whole(rows[0]), keys[: len(rows)])
    else:
        read_keys(columns, column, rows, keys)
    return keys[: len(rows)]


@kernel
def read_table(columns: Columns, chosen: Ints, rows: Rows, keys: Ints) -> None:
    """Fill a row of `keys` from each chosen column."""
    for i in range(len(chosen)):
        read_keys(columns, chosen[i], rows, keys[i])

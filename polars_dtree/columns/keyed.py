"""Columns as kernels read them: Arrow buffers whose values give keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.kernels import keys
from polars_dtree.kernels.arrays import Ints, Rows, SmallInts
from polars_dtree.kernels.texts import EMPTY, SLOT, number_texts
from polars_dtree.model.values import at_places, is_text, physical

_STORAGE = {
    pa.float64().id: keys.FLOAT64,
    pa.float32().id: keys.FLOAT32,
    pa.int64().id: keys.INT64,
    pa.int32().id: keys.INT32,
    pa.int16().id: keys.INT16,
    pa.int8().id: keys.INT8,
    pa.uint32().id: keys.UINT32,
    pa.uint16().id: keys.UINT16,
    pa.uint8().id: keys.UINT8,
    pa.string_view().id: -1,  # Located only to be numbered.
}
_FIRST_ROOM = 2048  # For distinct strings.
_READ_AS_FLOATS = {pl.Float64, pl.Float32}
_WIDE_INTEGERS = (pl.Int128, pl.UInt128)


class Keyed(NamedTuple):
    """A column's keys. If there are `values`, in their physical form, a key is a place in them."""

    chunks: list[pa.Array]
    values: pl.Series | None = None


def _arrow(series: pl.Series) -> pa.ChunkedArray:
    """Arrow's C interface cannot carry a NUL in a name."""
    return pa.chunked_array(series.alias("") if "\0" in series.name else series)


def ordered_keys(series: pl.Series, rows: Rows | None = None) -> Keyed:
    """Keys that sort as the values do: the values themselves, uncopied, wherever they fit."""
    if type(series.dtype) not in _READ_AS_FLOATS:
        series = physical(series)
        if isinstance(series.dtype, (pl.Float16, pl.Null)):
            series = series.cast(pl.Float32)
        elif isinstance(series.dtype, (pl.Int64, pl.UInt64, *_WIDE_INTEGERS)):
            if max(series.max() or 0, -(series.min() or 0)) >= keys.LAST_KEY:  # type: ignore
                return coded(series, rows)
            series = series.cast(pl.Int64)
    return Keyed(_arrow(series).chunks)


def dictionary_of(series: pl.Series) -> Keyed:
    """Each row's place among the distinct values, which come in no particular order."""
    dtype = series.dtype
    if isinstance(dtype, pl.Enum):
        return Keyed(_arrow(series.to_physical()).chunks, dtype.categories)
    if isinstance(dtype, pl.Boolean):
        return Keyed(_arrow(series.cast(pl.UInt8)).chunks, pl.Series([False, True]))
    series = physical(series)
    if dtype.is_float():
        series = series.cast(pl.Float64).fill_nan(None).replace(-0.0, 0.0)
    # Arrow has no 128-bit integers.
    if is_text(dtype) or isinstance(series.dtype, (*_WIDE_INTEGERS, pl.Null)):
        chunks, values = _dictionary_of_texts(series.cast(pl.String))
        return Keyed(chunks, values if is_text(dtype) else values.cast(series.dtype))
    chunks = _arrow(series).dictionary_encode().chunks
    values = pl.Series(chunks[-1].dictionary) if chunks else series.clear()
    return Keyed([chunk.indices for chunk in chunks], values.cast(series.dtype))


def _dictionary_of_texts(series: pl.Series) -> tuple[list[pa.Array], pl.Series]:
    chunks = [chunk for chunk in _arrow(series).chunks if len(chunk)]
    places, numbers = locate([Keyed(chunks)]).chunks, np.empty(len(series), np.int32)
    count, room = -1, min(len(series), _FIRST_ROOM)
    while count < 0:
        # A sparse table keeps the search for a slot from branching unpredictably.
        slots = np.empty(1 << (room * (8 if room <= _FIRST_ROOM else 2) - 1).bit_length(), SLOT)
        slots["number"], first_rows, count = EMPTY, np.empty(room, np.int64), 0
        for chunk, place in zip(chunks, places, strict=True):
            if count >= 0:
                buffers = np.array([buffer.address for buffer in chunk.buffers()[2:]], np.int64)
                count = number_texts(place, buffers, slots, count, first_rows, numbers)
        room = min(len(series), 32 * room)
    numbered = [
        _with_nulls_of(chunk, numbers[start:end])
        for chunk, start, end in zip(chunks, places["start"], places["end"], strict=True)
    ]
    return numbered, at_places(series, first_rows[:count]).alias("")


def _with_nulls_of(chunk: pa.Array, numbers: SmallInts) -> pa.Array:
    # Concatenating moves the bitmap to an offset of 0.
    nulls = pa.concat_arrays([chunk.is_valid()]).buffers()[1] if chunk.null_count else None
    return pa.Array.from_buffers(pa.int32(), len(chunk), [nulls, pa.py_buffer(numbers)])


def recoded(keyed: Keyed, codes: Ints | Sequence[int], values: pl.Series | None) -> Keyed:
    """Replace each key k by `codes[k]`."""
    table = pa.array(np.asarray(codes, np.int32))
    return Keyed([table.take(chunk) for chunk in keyed.chunks], values)


def coded(series: pl.Series, rows: Rows | None = None) -> Keyed:
    """Each row's place among the sorted levels: those declared, or else those met at `rows`."""
    keyed = dictionary_of(series)
    assert keyed.values is not None
    if isinstance(series.dtype, (pl.Enum, pl.Boolean)):
        return keyed
    order = keyed.values.arg_sort().to_numpy()
    if rows is not None:
        met = np.minimum(read_keys(keyed, rows), len(order))
        order = order[np.bincount(met, minlength=len(order) + 1)[order] > 0]
    codes = np.zeros(len(keyed.values), np.int64)
    codes[order] = np.arange(len(order))
    return recoded(keyed, codes, at_places(keyed.values, order))


def coded_among(keyed: Keyed, levels: pl.Series) -> Keyed:
    """The places of a column's values among `levels`, which hold them all, in any order."""
    assert keyed.values is not None
    if not len(keyed.values) or keyed.values.equals(levels):
        return keyed._replace(values=levels)
    places = pl.Series(np.arange(len(levels)))
    codes = keyed.values.replace_strict(levels, places, return_dtype=pl.Int64)
    return recoded(keyed, codes.to_numpy(), levels)


def locate(columns: Sequence[Keyed]) -> keys.Columns:
    """The addresses of the columns' buffers. They hold only while the columns are alive."""
    chunks, first_chunk = [], [0]
    for keyed in columns:
        start = 0
        for chunk in keyed.chunks:
            if end := len(chunk):
                validity, values, *_ = chunk.buffers()
                nulls, end = validity.address if chunk.null_count else 0, start + end
                storage = _STORAGE[chunk.type.id]
                chunks.append((start, end, chunk.offset - start, values.address, nulls, storage))
                start = end
        first_chunk.append(len(chunks))
    return keys.Columns(np.array(chunks, keys.CHUNK), np.array(first_chunk))


def read_keys(keyed: Keyed, rows: Rows) -> Ints:
    return read_key_table(locate([keyed]), rows)[0]


def read_key_table(columns: keys.Columns, rows: Rows) -> Ints:
    """[column, row]"""
    found = np.empty((len(columns.first_chunk) - 1, len(rows)), np.int64)
    keys.read_table(columns, np.arange(len(found)), rows, found)
    return found

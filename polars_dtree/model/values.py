"""Column types, and values in their physical form: as stored, compared and printed.

A value is text, a Boolean, a float or an integer. Dates, times and decimals are the integers
that Polars stores them as, so nothing is ever rounded.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

Value = Any

UNSEEN = "<unseen>"  # In a list of levels, any that the tree never names.

_PLAIN_TYPES = {
    type(dtype).__name__: dtype
    for dtype in (
        *(pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64(), pl.Int128()),
        *(pl.UInt8(), pl.UInt16(), pl.UInt32(), pl.UInt64(), pl.UInt128()),
        *(pl.Float16(), pl.Float32(), pl.Float64()),
        *(pl.Boolean(), pl.String(), pl.Date(), pl.Time(), pl.Null()),
    )
}
# Sets, as isinstance is slow on Polars' types.
_TEXT_TYPES, _SINGLE_TYPES = {pl.String, pl.Categorical, pl.Enum}, {pl.Float32, pl.Float16}
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6}
_DAY = 86_400 * 10**9
# Polars panics on printing a date much further than this from 1970.
_CALENDAR_DAYS = 90_000_000
_CLOCK = "%H:%M:%S%.f"
_PARTS = 64
_RESERVED = frozenset(("", "null", UNSEEN))
_MARKS = re.compile(r'[,\[\]"\x00-\x1f\x7f-\x9f\u2028\u2029]')
_UNPRINTABLE = re.compile(r"^$|[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def is_text(dtype: pl.DataType) -> bool:
    return type(dtype) in _TEXT_TYPES


def is_supported(dtype: pl.DataType) -> bool:
    return type(dtype).__name__ in _PLAIN_TYPES or isinstance(
        dtype, (pl.Categorical, pl.Enum, pl.Decimal, pl.Datetime, pl.Duration)
    )


def is_single(dtype: pl.DataType) -> bool:
    return type(dtype) in _SINGLE_TYPES


def family(dtype: pl.DataType) -> str:
    """Values of one family can be compared. The name is fit for an error message."""
    if is_text(dtype):
        return "text"
    if dtype.is_numeric():
        return "a number"
    if isinstance(dtype, pl.Datetime):
        return f"a Datetime with{'' if dtype.time_zone else 'out'} a time zone"
    return f"a {type(dtype).__name__}"


def step(dtype: pl.DataType) -> Fraction:
    """What a physical 1 is worth within its family. Times are in nanoseconds."""
    if isinstance(dtype, pl.Decimal):
        return Fraction(1, 10**dtype.scale)
    if isinstance(dtype, (pl.Datetime, pl.Duration)):
        return Fraction(_NANOSECONDS[dtype.time_unit])
    return Fraction(_DAY if isinstance(dtype, pl.Date) else 1)


def dtype_to_json(dtype: pl.DataType) -> list[Any]:
    if isinstance(dtype, pl.Decimal):
        return ["Decimal", dtype.precision, dtype.scale]
    if isinstance(dtype, pl.Datetime):
        return ["Datetime", dtype.time_unit, dtype.time_zone]
    if isinstance(dtype, pl.Duration):
        return ["Duration", dtype.time_unit]
    return ["String" if is_text(dtype) else type(dtype).__name__]


def dtype_from_json(described: list[Any]) -> pl.DataType:
    name, *parameters = described
    if not parameters:
        return _PLAIN_TYPES[name]
    dtype = {"Decimal": pl.Decimal, "Datetime": pl.Datetime, "Duration": pl.Duration}[name]
    return pl.Series(dtype=dtype(*parameters)).dtype


def physical(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    return series.to_physical() if dtype.is_temporal() or dtype.is_decimal() else series


def typed(values: Sequence[Value], dtype: pl.DataType) -> pl.Series:
    """Physical values as a Series of `dtype`."""
    if isinstance(dtype, pl.Decimal):
        return pl.Series([Decimal(f"{value}e-{dtype.scale}") for value in values], dtype=dtype)
    if dtype.is_temporal():
        return pl.Series(values, dtype=pl.Int64).cast(dtype)
    return pl.Series(values, dtype=dtype)


def at_places(series: pl.Series, places: np.ndarray) -> pl.Series:
    """As `gather`, without the query that it would plan."""
    return series[
        pl.Series(places.view(np.uint32) if places.itemsize == 4 else places.astype(np.uint32))
    ]


def show_values(values: Sequence[Value], dtype: pl.DataType) -> list[str]:
    """Each value as people write it. Different values never look alike."""
    if is_text(dtype):
        return _show_texts(values)
    if is_single(dtype):
        return [_show_single(value) for value in values]
    if dtype.is_float():
        return [repr(value).removesuffix(".0") for value in values]
    if dtype.is_integer():
        return list(map(str, values))
    if isinstance(dtype, pl.Duration):
        return typed(values, dtype).dt.to_string("polars").to_list()
    if isinstance(dtype, pl.Time):
        return typed(values, dtype).dt.to_string(_CLOCK).to_list()
    if isinstance(dtype, (pl.Date, pl.Datetime)):
        return _show_dates(values, dtype)
    return typed(values, dtype).cast(pl.String).to_list()


def _show_dates(values: Sequence[Value], dtype: pl.Date | pl.Datetime) -> list[str]:
    """Dates beyond the calendar, which stand for infinity in databases, are given as offsets."""
    pattern, unit = "%Y-%m-%d", "d"
    if isinstance(dtype, pl.Datetime):
        pattern, unit = f"{pattern} {_CLOCK}{'%:z' if dtype.time_zone else ''}", dtype.time_unit
    limit = _CALENDAR_DAYS * _DAY // step(dtype)
    is_far = pl.Series([abs(value) > limit for value in values], dtype=pl.Boolean)
    texts = iter(typed(values, dtype).filter(~is_far).dt.to_string(pattern))
    return [
        f"epoch{value:+}{unit}" if far else next(texts)
        for value, far in zip(values, is_far, strict=True)
    ]


def show_name(name: str) -> str:
    return _quoted(name) if _UNPRINTABLE.search(name) else name


def _show_texts(texts: Sequence[str]) -> list[str]:
    """Hardly any need quotes, and one look at them all is much quicker than a look at each."""
    joined = "|".join(texts)
    is_plain = _RESERVED.isdisjoint(texts) and "|".join(map(str.strip, texts)) == joined
    if is_plain and " and " not in joined and " or " not in joined and not _MARKS.search(joined):
        return list(texts)
    if len(texts) == 1:
        return [_quoted(texts[0])]
    step = -(-len(texts) // _PARTS)
    return [text for i in range(0, len(texts), step) for text in _show_texts(texts[i : i + step])]


def _quoted(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _show_single(value: float) -> str:
    single = np.float32(value)
    return (str(single) if float(single) == value else repr(value)).removesuffix(".0")

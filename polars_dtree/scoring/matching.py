"""Matches a new column to a fitted feature: levels by label, numbers and times by exact value."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import Keyed, dictionary_of, recoded
from polars_dtree.columns.misread import conversion_of
from polars_dtree.errors import DataTypeError, warn
from polars_dtree.kernels.arrays import Ints
from polars_dtree.kernels.keys import LAST_KEY, keys_of_floats
from polars_dtree.model.values import Value, family, is_text, step

_LEVELS_COMPARED = 100
_MENDS = {
    "a number": "cast(pl.Float64)",
    "text": "cast(pl.String), or with read_csv's schema_overrides, which keeps leading zeros",
    "a Boolean": "cast(pl.Boolean) for numbers, or is_in([...]) for text",
    "a Date": "str.to_date() or dt.date()",
}


def comparable(series: pl.Series, fitted: pl.DataType) -> pl.Series:
    """The column, if its values can be compared with the fitted type's."""
    if series.dtype == fitted or family(series.dtype) == family(fitted):
        return series
    if series.null_count() == len(series):
        return pl.Series(series.name, dtype=fitted).clear(len(series))
    mend = _MENDS.get(family(fitted), "cast, str.to_datetime or dt.replace_time_zone")
    mend = f"Convert it first, for example with {mend}"
    raise DataTypeError(
        f"column {series.name!r} is {series.dtype}, but it was {family(fitted)} when the tree was "
        f"fitted. {conversion_of(series, mend)}"
    )


def _exact(value: Value, dtype: pl.DataType, beside: pl.DataType) -> Fraction | float:
    """A value's true size. Beside a Decimal, a float is the decimal that it prints as."""
    if not dtype.is_float():
        return value * step(dtype)
    return Fraction(repr(value)) if beside.is_decimal() and math.isfinite(value) else value


def level_codes(series: pl.Series, codes: Mapping[Value, int], fitted: pl.DataType) -> Keyed:
    """Each row's code among the fitted levels. Any other level gets `len(codes)`."""
    keyed, dtype, unknown = dictionary_of(series), series.dtype, len(codes)
    assert keyed.values is not None
    labels = keyed.values.to_list()
    if dtype != fitted and not is_text(dtype):
        codes = {_exact(label, fitted, dtype): code for label, code in codes.items()}
        labels = [_exact(label, dtype, fitted) for label in labels]
    elif is_text(dtype) and codes.keys().isdisjoint(labels):
        _doubt_spelling(series.name, labels, codes)
    return recoded(keyed, [codes.get(label, unknown) for label in labels], None)


def _doubt_spelling(name: str, labels: list[str], known: Collection[str]) -> None:
    """Every label is new, so every row will follow the heaviest branch."""
    looks = {level.strip().casefold(): level for level in islice(known, _LEVELS_COMPARED)}
    for label in labels:
        if level := looks.get(label.strip().casefold()):
            warn(
                f"column {name!r} has none of the levels that the tree tests: it has {label!r} "
                f"where the tree has {level!r}. Mend it with str.strip_chars() or replace"
            )
            return


def cut_keys(
    cuts: Sequence[Value], fitted: pl.DataType, dtype: pl.DataType, ranked: pl.Series | None
) -> Ints:
    """For each cut, the highest key that passes it in a column of `dtype`.

    `ranked` has the column's sorted values, if its keys are places among them.
    """
    if dtype.is_float():
        return keys_of_floats(np.array([_as_float(cut, fitted) for cut in cuts], np.float64))
    if dtype != fitted or dtype.is_decimal():
        exact, unit = (_exact(cut, fitted, dtype) for cut in cuts), step(dtype)
        cuts = [cut if cut == -math.inf else Fraction(cut) // unit for cut in exact]
    if ranked is not None:
        values = ranked.to_list()
        return np.array([bisect_right(values, cut) - 1 for cut in cuts], np.int64)
    return np.array([min(max(cut, -LAST_KEY), LAST_KEY) for cut in cuts], np.int64)


def _as_float(cut: Value, fitted: pl.DataType) -> float:
    if fitted.is_float():
        return cut
    nearest = float(cut * step(fitted))
    is_too_high = fitted.is_integer() and nearest > cut
    return math.nextafter(nearest, -math.inf) if is_too_high else nearest

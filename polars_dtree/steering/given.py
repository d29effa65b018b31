"""Reads the `at` of a split: a cut in the column's own type, or some of its levels."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import read_keys
from polars_dtree.columns.training import TrainingColumn
from polars_dtree.errors import OptionError
from polars_dtree.model.conditions import Split
from polars_dtree.model.values import Value, family, is_text, physical, step, typed
from polars_dtree.scoring.matching import level_codes


def given_split(at: object, feature: int, column: TrainingColumn) -> Split:
    """The two-way split that `at` describes, with no route yet for missing values."""
    items = list(at) if isinstance(at, Iterable) and not isinstance(at, str) else None
    values = [_as_series(item, column) for item in ([at] if items is None else items)]
    if not column.has_levels and not is_text(column.dtype):
        if items is not None:
            raise OptionError(f"{column.name!r} is cut by order, so at takes one value, not a list")
        return Split(feature, cut=_cut(values[0], column.dtype))
    assert column.keyed.values is not None
    levels = column.keyed.values.to_list()
    codes = {level: place for place, level in enumerate(levels)}
    is_first = np.zeros(len(levels), bool)
    is_first[[_place_of(value, codes, column) for value in values]] = True
    if items is None and not column.has_levels:
        is_first[: is_first.argmax()] = True
    sets = (tuple(levels[place] for place in np.flatnonzero(own)) for own in (is_first, ~is_first))
    return Split(feature, levels=tuple(sets))


def _as_series(value: object, column: TrainingColumn) -> pl.Series:
    if value is None:
        raise OptionError(
            f"at cannot hold None. To part the rows where {column.name!r} is missing from the "
            "rest, add a column with is_null() and split on that"
        )
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        series = pl.Series([value])
        is_finite = not series.dtype.is_float() or math.isfinite(series[0])
        if family(series.dtype) == family(column.dtype) and is_finite and not series.has_nulls():
            return series
    kind = family(column.dtype).replace("a number", "a finite number")
    raise OptionError(f"{column.name!r} is {column.dtype}, so at must be {kind}, not {value!r}")


def _cut(value: pl.Series, dtype: pl.DataType) -> Value:
    if dtype.is_float():
        # A Float32 that prints as the cut must pass it, though it may be a little higher.
        value = value.cast(pl.Float64)
        return max(value[0], value.cast(dtype)[0])
    return Fraction(repr(physical(value)[0])) * step(value.dtype) // step(dtype)


def _place_of(value: pl.Series, codes: dict[Value, int], column: TrainingColumn) -> int:
    value = value.cast(column.dtype) if column.dtype.is_float() else value
    place = read_keys(level_codes(value, codes, column.dtype), np.zeros(1, np.uint32))[0]
    if place < len(codes):
        return place
    levels = typed(list(codes), column.dtype).to_list()
    close = difflib.get_close_matches(value[0], levels, n=1) if is_text(column.dtype) else []
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {levels[:20]}"
    raise OptionError(f"{column.name!r} has no level {value[0]!r}. {hint}")

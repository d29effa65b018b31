"""The target and the weights, as numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.columns.keyed import coded
from polars_dtree.columns.misread import conversion_of
from polars_dtree.columns.tables import require_supported
from polars_dtree.errors import DataError, DataTypeError, OptionError, warn
from polars_dtree.kernels.arrays import Floats, Rows
from polars_dtree.model.values import Value, is_text

MAX_CLASSES = 1000
# Squares of sums of larger targets could overflow, and those of smaller ones vanish.
MAX_TARGET, MIN_TARGET = 1e100, 1e-100
# Sums of larger weights could overflow.
MAX_WEIGHT = 1e290
_MAX_INTEGER_CLASSES, _MAX_AMBIGUOUS_INTEGERS = 2, 20
_GLANCE = 20_000


class Target(NamedTuple):
    values: np.ndarray  # One for each of the table's rows: a number, or a class's place.
    classes: tuple[Value, ...]  # Empty for regression.


def without_nan(series: pl.Series) -> pl.Series:
    return series.fill_nan(None) if series.dtype.is_float() and series.is_nan().any() else series


def read_weights(series: pl.Series) -> Floats:
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        mend = conversion_of(series, "Cast it to a number, for example with cast(pl.Float64)")
        raise DataTypeError(f"the weight {series.name!r} is {series.dtype}. {mend}")
    weights = series.cast(pl.Float64).to_numpy()
    if unusable := np.count_nonzero(~((weights >= 0) & (weights <= MAX_WEIGHT))):
        raise DataError(
            f"the weight {series.name!r} is negative, null or above {MAX_WEIGHT:g} in {unusable} "
            "rows. Filter them out, or give them a weight of 0, as fill_null(0) does for nulls"
        )
    return weights


def rows_in_use(target: pl.Series, weights: Floats | None) -> Rows | None:
    """The rows with a target and some weight, or None if that is all of them."""
    if not target.has_nulls() and (weights is None or weights.all()):
        return None
    used = target.is_not_null().to_numpy()
    return np.flatnonzero(used if weights is None else used & (weights > 0)).astype(np.uint32)


def require_rows(used: float, missing: int, total: int, name: str) -> None:
    """Refuse a table with nothing to learn from, and warn once of missing targets."""
    if not total:
        raise DataError("the table has no rows")
    if missing == total:
        raise DataError(f"the target {name!r} is missing in every row")
    if not used:
        raise DataError("every row with a target has a weight of 0")
    if missing:
        warn(f"{missing} of {total} rows are left out: the target {name!r} is missing there")


def infer_task(target: pl.Series) -> str:
    dtype = target.dtype
    require_supported(target.name, dtype)
    if is_text(dtype) or dtype == pl.Boolean:
        return "classification"
    if dtype.is_temporal():
        raise DataTypeError(
            f"the target {target.name!r} is {dtype}. Make it a number, for example with "
            'dt.epoch or dt.total_seconds, or pass task="classification"'
        )
    if not dtype.is_integer():
        return "regression"
    if _has_two_neighbouring_values(target):
        return "classification"
    distinct = len(distinct_values(target, _MAX_AMBIGUOUS_INTEGERS + 1))
    if _MAX_INTEGER_CLASSES < distinct <= _MAX_AMBIGUOUS_INTEGERS:
        raise OptionError(
            f"the target {target.name!r} has {distinct} distinct integers, which could be classes "
            'or amounts. Pass task="classification" or task="regression"'
        )
    return "classification" if distinct <= _MAX_INTEGER_CLASSES else "regression"


def distinct_values(series: pl.Series, enough: int) -> pl.Series:
    """All of them, or else `enough` of them, which the first rows alone may have."""
    distinct = series.head(_GLANCE).drop_nulls().unique()
    return (distinct if len(distinct) >= enough else series.drop_nulls().unique()).head(enough)


def _has_two_neighbouring_values(target: pl.Series) -> bool:
    return target.dtype.is_integer() and target.max() - target.min() == 1  # type: ignore


def read_numbers(target: pl.Series) -> Floats:
    """A numeric target, with 0 where it is missing."""
    if not (target.dtype.is_numeric() or target.dtype == pl.Boolean):
        mend = conversion_of(target, "Cast it with cast(pl.Float64), or treat it as classes")
        raise DataTypeError(
            f"regression needs a numeric target, and {target.name!r} is {target.dtype}. {mend}"
        )
    target = target.cast(pl.Float64)
    values = (target.fill_null(0) if target.has_nulls() else target).to_numpy()
    if max(values.max(initial=0), -values.min(initial=0)) > MAX_TARGET:
        raise DataError(
            f"the target {target.name!r} is infinite or beyond ±{MAX_TARGET:g} in some rows. "
            "Filter them out or rescale it"
        )
    return values


def read_target(target: pl.Series, rows: Rows | None, task: str) -> Target:
    """The target of a fit. NaN has been made null."""
    require_supported(target.name, target.dtype)
    if task == "regression":
        values = read_numbers(target)
        if abs(values[0]) < MIN_TARGET and 0 < max(values.max(), -values.min()) < MIN_TARGET:
            raise DataError(f"the target {target.name!r} is all within ±{MIN_TARGET:g}. Rescale it")
        return Target(values, ())
    if rows is None and _has_two_neighbouring_values(target):
        low: int = target.min()  # type: ignore[assignment]
        if abs(low) < 2**62 and target.dtype not in (pl.Int128, pl.UInt128):
            return Target((target.to_numpy() != low).view(np.uint8), (low, low + 1))
    if len(target) > _GLANCE:
        glance = target.head(_GLANCE) if rows is None else target.gather(rows[:_GLANCE])
        _require_few_classes(glance.n_unique(), glance)
    chunks, classes = coded(target, rows)
    assert classes is not None
    _require_few_classes(len(classes), target)
    places = pa.chunked_array(chunks)
    places = places.fill_null(0) if places.null_count else places
    return Target(places.to_numpy(), tuple(classes.to_list()))


def _require_few_classes(count: int, target: pl.Series) -> None:
    if count > MAX_CLASSES:
        mend = "If it holds amounts, use cast(pl.Float64); otherwise group its rare classes"
        raise DataError(
            f"the target {target.name!r} has more than {MAX_CLASSES} classes, which is the limit. "
            + conversion_of(target.head(_GLANCE), mend)
        )

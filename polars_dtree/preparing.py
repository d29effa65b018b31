"""Turns a call's table and options into something to grow trees on."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from polars_dtree.checks import amount
from polars_dtree.columns.tables import (
    Column,
    Frame,
    Schema,
    column,
    columns_read,
    role_of,
    values_of,
)
from polars_dtree.columns.targets import (
    Target,
    infer_task,
    read_target,
    read_weights,
    require_rows,
    rows_in_use,
    without_nan,
)
from polars_dtree.columns.training import MAX_ROWS, TrainingTable, encode_features
from polars_dtree.errors import DataError, OptionError
from polars_dtree.growth.problem import Problem
from polars_dtree.model.values import typed
from polars_dtree.options import ClassWeight, Options, weigh
from polars_dtree.workers import Workers


def collect(
    frame: Frame, schema: Schema, features: list[str], *roles: Column | None
) -> pl.DataFrame:
    """A frame in memory with the features, and whatever the target and weight read."""
    if isinstance(frame, pl.DataFrame):
        return frame
    read = [
        name for role in roles if role is not None for name in columns_read(role, schema, "target")
    ]
    kept = dict.fromkeys([*features, *read])
    if any(isinstance(role, pl.Expr) and role.meta.has_multiple_outputs() for role in roles):
        # A selector may pick by position, so blank columns hold the places of the rest.
        blanks = [pl.lit(None, schema[name]).alias(name) for name in schema if name not in kept]
        return frame.with_columns(blanks).collect()
    return frame.select(map(column, kept)).collect()


def prepare(
    frame: pl.DataFrame,
    target: Column,
    features: list[str],
    weight: Column | None,
    class_weight: ClassWeight | None,
    options: Options,
    workers: Workers,
) -> Problem:
    if frame.height > MAX_ROWS:
        raise DataError(f"a table in memory can have {MAX_ROWS:,} rows, not {frame.height:,}")
    targets = without_nan(values_of(frame, target, "target"))
    weights, weight_role = None, None
    if weight is not None:
        series = values_of(frame, weight, "weight")
        weights, weight_role = read_weights(series), role_of(weight, series)
    rows = rows_in_use(targets, weights)
    size = frame.height if rows is None else len(rows)
    require_rows(size, targets.null_count(), frame.height, targets.name)
    options = options.settled(_task(targets if rows is None else targets.gather(rows), options))
    encoded = read_target(targets, rows, options.task)
    if options.criterion == "poisson":
        _require_counts(encoded.values if rows is None else encoded.values[rows], targets.name)
    weighing = weigh(weights if rows is None or weights is None else weights[rows], size)
    if weights is not None and weighing.unit != 1:
        weights = np.maximum(weights / weighing.unit, weighing.lightest)
    chosen = [frame.get_column(name) for name in features]
    _require_enums(chosen, options.ordered)
    columns = encode_features(
        chosen, rows, options.ordered, options.preset.numbers_are_levels, workers
    )
    table = TrainingTable(columns, encoded, weights, frame.height, rows)
    class_weights = _class_weights(class_weight, table, targets.dtype)
    role = role_of(target, targets)
    return Problem(table, options, weighing, class_weights, role, targets.dtype, weight_role)


def _task(targets: pl.Series, options: Options) -> str:
    if options.stated_task is not None:
        return options.stated_task
    if options.algorithm != "cart" and targets.dtype.is_integer():
        return "classification"
    return infer_task(targets)


def _require_counts(values: np.ndarray, name: str) -> None:
    if values.min() < 0:
        raise DataError(
            f'criterion="poisson" is for counts and rates, and the target {name!r} has negative '
            'values. Use criterion="squared_error"'
        )


def _require_enums(features: list[pl.Series], ordered: tuple[str, ...]) -> None:
    dtypes = {series.name: series.dtype for series in features} if ordered else {}
    for name in ordered:
        if name not in dtypes:
            raise OptionError(f"ordered names {name!r}, which is not one of the features")
        if not isinstance(dtypes[name], pl.Enum):
            raise OptionError(
                f"ordered names {name!r}, which is {dtypes[name]}. Only an Enum declares an order "
                "of levels: cast text with cast(pl.Enum([...])). Numbers are always cut by order"
            )


def _class_weights(
    given: ClassWeight | None, table: TrainingTable, dtype: pl.DataType
) -> tuple[float, ...]:
    target: Target = table.target
    if given is None:
        return (1.0,) * len(target.classes)
    if not target.classes:
        raise OptionError("class_weight is for classes, and this is a regression. Use weight")
    rows = table.used_rows
    weights = None if table.weights is None else table.weights[rows]
    counts = np.bincount(target.values[rows], weights, len(target.classes))
    if isinstance(given, str) and given == "balanced":
        share = counts.sum() / np.count_nonzero(counts)
        return tuple(min(share / count, 1e100) if count else 1.0 for count in counts.tolist())
    if not isinstance(given, Mapping):
        raise OptionError(f'class_weight must be a dict or "balanced", not {given!r}')
    labels = typed(target.classes, dtype).to_list()
    for label in given.keys() - set(labels):
        raise OptionError(f"class_weight names {label!r}, but the classes are {labels}")
    chosen = tuple(amount(f"class_weight[{label!r}]", given.get(label, 1)) for label in labels)
    if not counts @ chosen:
        raise OptionError("class_weight gives every class a weight of 0")
    return chosen

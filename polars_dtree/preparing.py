"""Turns a call's table and options into something to grow trees on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.checks import amount
from polars_dtree.columns.doubts import doubt_features, doubt_target
from polars_dtree.columns.tables import (
    Column,
    Frame,
    Schema,
    column,
    columns_named,
    columns_read,
    named_roles,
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
from polars_dtree.columns.training import (
    TrainingColumn,
    TrainingTable,
    encode_features,
    require_short,
)
from polars_dtree.errors import DataError, OptionError
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Floats, Rows
from polars_dtree.kernels.rules import MOMENTS
from polars_dtree.model.values import Value, typed
from polars_dtree.options import ClassWeight, Options, Weighing, weigh
from polars_dtree.sources.binning import quantiles_for
from polars_dtree.workers import Workers

# Of one node, at 8 bytes each. A few nodes' histograms are alive at once.
MAX_HISTOGRAM_CELLS = 100_000_000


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


class Job(NamedTuple):
    """What a call wants of its table."""

    target: Column
    features: list[str]
    weight: Column | None
    class_weight: ClassWeight | None
    options: Options
    is_refit: bool = False  # Its fit has already warned of the table.

    @property
    def roles(self) -> dict[str, Column]:
        return named_roles(self.target, self.weight)


def prepare(
    frame: pl.DataFrame,
    target: Column,
    features: list[str],
    weight: Column | None,
    class_weight: ClassWeight | None,
    options: Options,
    workers: Workers,
) -> Problem:
    """The problem of a call that takes a fitted tree back to its table."""
    job = Job(target, features, weight, class_weight, options, is_refit=True)
    roles = [values_of(frame, given, what) for what, given in job.roles.items()]
    return prepare_values(job, frame, roles, workers)


def prepare_values(
    job: Job, frame: pl.DataFrame, roles: list[pl.Series], workers: Workers
) -> Problem:
    """`roles` has the values of the target, and of the weight if there is one."""
    require_short(frame.height)
    targets, weights, rows = usable_rows(roles)
    size = frame.height if rows is None else len(rows)
    require_rows(size, targets.null_count(), frame.height, targets.name)
    options, encoded = settle(job.options, targets, rows)
    used = np.ones(1) if weights is None else weights if rows is None else weights[rows]
    weighing = weigh(size if weights is None else float(used.sum()), float(used.min()), size)
    chosen = columns_named(frame, job.features)
    columns = encode_features(
        chosen, rows, options.ordered, options.preset.numbers_are_levels, workers
    )
    table = TrainingTable(columns, encoded, weighing.scaled(weights), frame.height, rows)
    return pose(job._replace(options=options), table, weighing, roles, table.class_counts)


def usable_rows(roles: list[pl.Series]) -> tuple[pl.Series, Floats | None, Rows | None]:
    """The target, any weights, and the rows that have both."""
    targets, weights = without_nan(roles[0]), read_weights(roles[1]) if roles[1:] else None
    return targets, weights, rows_in_use(targets, weights)


def settle(options: Options, targets: pl.Series, rows: Rows | None) -> tuple[Options, Target]:
    """The options and the encoded target. Only the target's distinct values matter here."""
    is_inferred = options.stated_task is None
    options = options.settled(_task(targets if rows is None else targets.gather(rows), options))
    encoded = read_target(targets, rows, options.task)
    if is_inferred:
        doubt_target(targets, encoded)
    if options.criterion == "poisson":
        _require_counts(encoded.values if rows is None else encoded.values[rows], targets.name)
    return options, encoded


def pose(
    job: Job,
    table: TrainingTable,
    weighing: Weighing,
    roles: list[pl.Series],
    class_counts: Callable[[], Floats],
) -> Problem:
    _require_enums(table.columns, job.options.ordered)
    _require_small_histograms(table)
    if not job.is_refit:
        doubt_features(table.columns, roles[0].name)
    dtype = roles[0].dtype
    class_weights = _class_weights(job.class_weight, table.target.classes, dtype, class_counts)
    weight = None if job.weight is None else role_of(job.weight, roles[1])
    target = role_of(job.target, roles[0])
    return Problem(table, job.options, weighing, class_weights, target, dtype, weight)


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


def _require_small_histograms(table: TrainingTable) -> None:
    """A histogram has a cell for each class in each level or bin of each feature."""
    classes, bins = len(table.target.classes), quantiles_for(table.size)
    cells = sum(own.levels or bins for own in table.columns) * (classes or MOMENTS)
    if cells <= MAX_HISTOGRAM_CELLS:
        return
    widest = max(table.columns, key=lambda own: own.levels)
    cause, mend = f"{len(table.columns):,} features", "Choose fewer with features="
    if widest.levels > bins:
        cause = f"the features (column {widest.name!r} has {widest.levels:,} levels)"
        mend = f"Leave it out with drop({widest.name!r}), or group its rare levels"
    raise DataError(
        f"{cause} and {f'{classes} classes' if classes else 'a numeric target'} need histograms "
        f"of {cells:,} cells, and the limit is {MAX_HISTOGRAM_CELLS:,}. {mend}"
    )


def _require_enums(features: list[TrainingColumn], ordered: tuple[str, ...]) -> None:
    dtypes = {own.name: own.dtype for own in features} if ordered else {}
    for name in ordered:
        if name not in dtypes:
            raise OptionError(f"ordered names {name!r}, which is not one of the features")
        if not isinstance(dtypes[name], pl.Enum):
            raise OptionError(
                f"ordered names {name!r}, which is {dtypes[name]}. Only an Enum declares an order "
                "of levels: cast text with cast(pl.Enum([...])). Numbers are always cut by order"
            )


def _class_weights(
    given: ClassWeight | None,
    classes: tuple[Value, ...],
    dtype: pl.DataType,
    class_counts: Callable[[], Floats],
) -> tuple[float, ...]:
    if given is None:
        return (1.0,) * len(classes)
    if not classes:
        raise OptionError("class_weight is for classes, and this is a regression. Use weight")
    counts = class_counts()
    if isinstance(given, str) and given == "balanced":
        share = counts.sum() / np.count_nonzero(counts)
        return tuple(min(share / count, 1e100) if count else 1.0 for count in counts.tolist())
    if not isinstance(given, Mapping):
        raise OptionError(f'class_weight must be a dict or "balanced", not {given!r}')
    labels = typed(classes, dtype).to_list()
    for label in given.keys() - set(labels):
        raise OptionError(f"class_weight names {label!r}, but the classes are {labels}")
    chosen = tuple(amount(f"class_weight[{label!r}]", given.get(label, 1)) for label in labels)
    if not counts @ chosen:
        raise OptionError("class_weight gives every class a weight of 0")
    return chosen

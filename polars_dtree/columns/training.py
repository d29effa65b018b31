"""A table made ready for growing trees."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.columns.keyed import Keyed, coded, locate, ordered_keys, read_key_table
from polars_dtree.columns.targets import Target
from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Floats, Ints, Records, Rows
from polars_dtree.kernels.keys import Columns, floats_of_keys
from polars_dtree.kernels.rules import FEATURE
from polars_dtree.model.values import is_text
from polars_dtree.workers import Workers

MAX_ROWS = 2**31 - 2
MAX_NUMERIC_LEVELS = 32
_CELLS_TO_CODE_A_VALUE = 6


@dataclass(frozen=True)
class TrainingColumn:
    name: str
    dtype: pl.DataType
    keyed: Keyed
    has_levels: bool  # Whether it is split by level, rather than cut by order.

    @property
    def levels(self) -> int:
        return len(self.keyed.values) if self.has_levels and self.keyed.values is not None else 0


@dataclass(frozen=True)
class TrainingTable:
    """Arrays have a value for each of the table's rows, whether it is in use or not."""

    columns: list[TrainingColumn]
    target: Target
    weights: Floats | None
    height: int
    rows: Rows | None  # Those in use, or None for all.

    @cached_property
    def located(self) -> Columns:
        return locate([column.keyed for column in self.columns])

    @cached_property
    def features(self) -> Records:
        return np.array([(column.levels, 0, 0, False) for column in self.columns], FEATURE)

    @cached_property
    def used_rows(self) -> Rows:
        return np.arange(self.height, dtype=np.uint32) if self.rows is None else self.rows

    @property
    def used_weights(self) -> Floats:
        return np.ones(self.size) if self.weights is None else self.weights[self.used_rows]

    @property
    def size(self) -> int:
        return self.height if self.rows is None else len(self.rows)

    @cached_property
    def has_whole_weights(self) -> bool:
        return self.weights is None or are_whole(self.weights)

    def class_counts(self) -> Floats:
        rows = self.used_rows
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(self.target.values[rows], weights, len(self.target.classes)).astype(
            float
        )

    def take(self, rows: Rows) -> TrainingTable:
        """A table of copies of these rows."""
        weights = None if self.weights is None else self.weights[rows]
        return self.with_rows(read_key_table(self.located, rows), self.target.values[rows], weights)

    def with_rows(self, keys: Ints, targets: np.ndarray, weights: Floats | None) -> TrainingTable:
        """A table of the same columns and other rows. It takes over their `keys`."""
        columns = []
        for column, own in zip(self.columns, keys, strict=True):
            if holds_floats := column.dtype.is_float() and column.keyed.values is None:
                own[:] = floats_of_keys(own).view(np.int64)
            chunk = pa.array(own.view(np.float64) if holds_floats else own)
            columns.append(replace(column, keyed=column.keyed._replace(chunks=[chunk])))
        target = self.target._replace(values=targets)
        return TrainingTable(columns, target, weights, len(targets), None)


def are_whole(weights: Floats) -> bool:
    """Whether they are whole numbers that add up without rounding."""
    return bool(weights.sum() < 2**52 and (weights == weights.round()).all())


def encode_features(
    features: list[pl.Series],
    rows: Rows | None,
    ordered: Collection[str],
    numbers_are_levels: bool,
    workers: Workers,
) -> list[TrainingColumn]:
    def encode(series: pl.Series) -> TrainingColumn:
        name, dtype = series.name, series.dtype
        if is_text(dtype) or isinstance(dtype, pl.Boolean):
            return TrainingColumn(name, dtype, coded(series, rows), name not in ordered)
        if not numbers_are_levels:
            return TrainingColumn(name, dtype, ordered_keys(series, rows), False)
        column = TrainingColumn(name, dtype, coded(series, rows), True)
        require_few_values(column)
        return column

    to_code = sum(numbers_are_levels or is_text(series.dtype) for series in features)
    return workers.map(encode, features, to_code * len(features[0]) * _CELLS_TO_CODE_A_VALUE)


def require_few_values(column: TrainingColumn) -> None:
    if column.levels > MAX_NUMERIC_LEVELS and not is_text(column.dtype):
        raise DataError(
            f"ID3 gives each value its own branch, and column {column.name!r} has more than "
            f'{MAX_NUMERIC_LEVELS} values (the limit). Use algorithm="c45": C4.5 cuts numbers'
        )


def require_short(rows: int) -> None:
    if rows > MAX_ROWS:
        raise DataError(
            f"a table in memory, or one shard, can have {MAX_ROWS:,} rows, not {rows:,}. Pass a "
            "LazyFrame with a memory budget below its size, or use more shards"
        )

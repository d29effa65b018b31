"""A table made ready for growing trees."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.columns.keyed import Keyed, coded, locate, ordered_keys
from polars_dtree.columns.targets import Target
from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Floats, Records, Rows
from polars_dtree.kernels.keys import Columns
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
    def size(self) -> int:
        return self.height if self.rows is None else len(self.rows)

    @cached_property
    def has_whole_weights(self) -> bool:
        weights = self.weights
        return weights is None or bool(weights.sum() < 2**52 and (weights == weights.round()).all())

    def take(self, rows: Rows) -> TrainingTable:
        """A table of copies of these rows."""
        places = pa.array(rows)
        columns = [
            replace(
                own,
                keyed=own.keyed._replace(
                    chunks=pa.chunked_array(own.keyed.chunks).take(places).chunks
                ),
            )
            for own in self.columns
        ]
        target = self.target._replace(values=self.target.values[rows])
        return TrainingTable(
            columns, target, None if self.weights is None else self.weights[rows], len(rows), None
        )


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
            return TrainingColumn(name, dtype, ordered_keys(series), False)
        column = TrainingColumn(name, dtype, coded(series, rows), True)
        require_few_values(name, column.levels)
        return column

    to_code = sum(numbers_are_levels or is_text(series.dtype) for series in features)
    return workers.map(encode, features, to_code * len(features[0]) * _CELLS_TO_CODE_A_VALUE)


def require_few_values(name: str, count: int) -> None:
    if count > MAX_NUMERIC_LEVELS:
        raise DataError(
            f"ID3 gives each value its own branch, and column {name!r} has {count} values (the "
            f'limit is {MAX_NUMERIC_LEVELS}). Use algorithm="c45": C4.5 cuts numbers'
        )

"""Tables of other libraries, as Polars frames."""

from __future__ import annotations

from collections import Counter
from typing import Any

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from polars_dtree.errors import DataError, DataTypeError
from polars_dtree.model.values import is_supported

# PyArrow keeps an unnamed pandas index in such columns.
_STORED_INDEX = cs.matches(r"^__index_level_\d+__$")


def from_foreign(table: Any) -> pl.DataFrame:
    if hasattr(table, "iloc") and table.ndim == 2:
        return _from_pandas(table)
    try:
        return pl.DataFrame(table).drop(_STORED_INDEX)
    except pl.exceptions.DuplicateError as error:
        raise DataError(f"the table's column names must differ: {error}. Rename one") from error
    except pl.exceptions.ComputeError as error:
        raise DataTypeError(
            f"the table has a column that Polars cannot hold. Cast it or leave it out: {error}"
        ) from error


def _from_pandas(table: Any) -> pl.DataFrame:
    """The index is left behind, and labels become text."""
    names = list(map(str, table.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"the table's column names must differ: it repeats {repeated}. Rename them")
    return pl.DataFrame({str(name): _from_pandas_column(own) for name, own in table.items()})


def _from_pandas_column(column: Any) -> pl.Series:
    try:
        series = pl.Series(pl.from_pandas(column.rename("")))
    except (pa.ArrowException, OverflowError):
        # Its values have no one type. That is an error only if a call uses the column.
        return pl.Series(column.tolist(), dtype=pl.Object)
    if column.dtype.name != "category":
        return series
    # An ordered category becomes an Enum, so that `ordered` can name it. So do pd.cut's intervals.
    if not is_supported(series.dtype) or (column.cat.ordered and series.dtype == pl.Categorical):
        labels = [str(label) for label in column.cat.categories]
        return pl.Series([*labels, None], dtype=pl.Enum(labels)).gather(column.cat.codes.to_numpy())
    return series

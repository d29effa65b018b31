"""Takes the caller's table, and finds the columns that a call names."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from polars_dtree.columns.foreign import from_foreign
from polars_dtree.columns.names import why_absent
from polars_dtree.errors import DataError, DataTypeError, OptionError, StorageError
from polars_dtree.model.description import Role
from polars_dtree.model.reading import ArrowStream
from polars_dtree.model.values import is_supported

Frame = pl.DataFrame | pl.LazyFrame
Table = Frame | ArrowStream
Column = str | pl.Expr
Columns = str | pl.Expr | Sequence[str | pl.Expr]
Schema = Mapping[str, pl.DataType]

BATCH_ROWS = 250_000
MAX_FEATURES = 100_000


def as_frame(table: Table) -> Frame:
    if isinstance(table, (pl.DataFrame, pl.LazyFrame)):
        return table
    if hasattr(table, "__arrow_c_stream__") and not isinstance(table, pl.Series):
        # A stream of one column is not a table.
        with suppress(pl.exceptions.SchemaError, pl.exceptions.InvalidOperationError):
            return from_foreign(table)
    raise DataTypeError(
        "the data must be a Polars frame or a table with an Arrow stream (PyArrow, pandas, "
        f"DuckDB), not {type(table).__name__}. Try pl.DataFrame(data)"
    )


def schema_of(frame: Frame) -> Schema:
    if isinstance(frame, pl.DataFrame):
        return dict(zip(frame.columns, frame.dtypes, strict=True))
    with explained_failures("the table"):
        return frame.collect_schema()


def column(name: str) -> pl.Expr:
    """The column of exactly this name: `pl.col` would read `*` or `^x$` as a pattern."""
    return cs.by_name(name).as_expr()


def columns_named(frame: pl.DataFrame, names: Iterable[str]) -> list[pl.Series]:
    """Polars finds a column by going through all the names, which would tell on a wide table."""
    by_name = dict(zip(frame.columns, frame.get_columns(), strict=True))
    return [by_name[name] for name in names]


def require_columns(names: Iterable[str], present: Collection[str], purpose: str) -> None:
    for name in names:
        if name not in present:
            hint = why_absent(name, present)
            raise DataError(f"the table has no column {name!r} {purpose}. {hint}")


def require_supported(name: str, dtype: pl.DataType) -> None:
    if isinstance(dtype, pl.Object):
        raise DataTypeError(
            f"column {name!r} holds Python objects of no one type, which a tree cannot use. Leave "
            "it out, or convert it: in pandas, with astype(str) or pd.to_numeric"
        )
    if not is_supported(dtype):
        raise DataTypeError(
            f"column {name!r} is {dtype}, which a tree cannot use. Leave it out, or derive "
            "plain columns from it, for example with unnest or list.len"
        )


def columns_read(given: Column, schema: Schema, what: str) -> list[str]:
    """The columns that the target or the weight depends on."""
    if not isinstance(given, (str, pl.Expr)):
        raise OptionError(
            f"{what} must be a column name or an expression, not {type(given).__name__}"
            + (f". Names are text: pass {str(given)!r}" if str(given) in schema else "")
        )
    names = [given] if isinstance(given, str) else given.meta.root_names()
    require_columns(names, schema, f"for the {what}")
    if isinstance(given, str) or not given.meta.has_multiple_outputs():
        return names
    return _columns_projected(given, schema, what)


def _columns_projected(expression: pl.Expr, schema: Schema, what: str) -> list[str]:
    """A selector has no root names, so see what Polars asks a source for."""
    asked: list[str] = []

    def source(names: list[str] | None, *_: object) -> Iterator[pl.DataFrame]:
        asked.extend(schema if names is None else names)
        yield pl.DataFrame(schema={name: schema[name] for name in asked})

    _evaluate(register_io_source(source, schema=dict(schema)), expression, what)
    return asked


def _evaluate(frame: Frame, expression: pl.Expr, what: str) -> pl.Series:
    try:
        result = frame.select(expression)
        result = result.collect() if isinstance(result, pl.LazyFrame) else result
    except pl.exceptions.PolarsError as error:
        raise DataError(f"the {what} expression failed: {error}") from error
    if result.width != 1:
        raise OptionError(f"the {what} must be one column, but it gives {result.width}")
    return result.to_series()


def values_of(frame: pl.DataFrame, given: Column, what: str) -> pl.Series:
    """The target or the weight, with one value for each row."""
    series = frame.get_column(given) if isinstance(given, str) else _evaluate(frame, given, what)
    if len(series) == 1 != frame.height:
        return series.new_from_index(0, frame.height)
    if len(series) != frame.height:
        raise DataError(f"the {what} has {len(series)} values for {frame.height} rows")
    return series


def role_of(given: Column, series: pl.Series) -> Role:
    return Role(series.name, isinstance(given, str) or given.meta.is_column())


def recall(role: Role, given: Column | None, what: str) -> Column:
    """The target or weight for a call that uses a fitted tree."""
    if given is None and not role.is_column:
        raise OptionError(
            f"this tree's {what} was an expression, which a tree does not store. "
            f"Pass it again as {what}=..."
        )
    return role.name if given is None else given


def _items(given: Columns) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, (str, pl.Expr))
    return list(given) if is_many else [given]  # type: ignore[arg-type]


def names_of(given: Columns, schema: Schema, option: str) -> list[str]:
    """The columns that names or selectors pick, each once."""
    names: list[str] = []
    for item in _items(given):
        if isinstance(item, str):
            names.append(item)
        elif isinstance(item, pl.Expr) and item.meta.is_column_selection():
            require_columns(item.meta.root_names(), schema, f"named in {option}")
            try:
                names.extend(pl.LazyFrame(schema=dict(schema)).select(item).collect_schema())
            except pl.exceptions.PolarsError as error:
                raise DataError(f"{option} names a column that the table lacks: {error}") from error
        else:
            raise OptionError(
                f"{option} takes column names or a selector, not {item!r}. "
                "Add a derived column with with_columns first"
            )
    require_columns(names, schema, f"named in {option}")
    return list(dict.fromkeys(names))


def feature_names(
    given: Columns | None, schema: Schema, target: Column, weight: Column | None
) -> list[str]:
    """The features. Only naming a column lets in one that the target or weight reads."""
    read = set(columns_read(target, schema, "target"))
    read.update(() if weight is None else columns_read(weight, schema, "weight"))
    if given is None:
        names = [name for name in schema if name not in read]
    else:
        items = _items(given)
        named = {item for item in items if isinstance(item, str)}
        named.update(
            n for item in items if isinstance(item, pl.Expr) for n in item.meta.root_names()
        )
        names = [n for n in names_of(items, schema, "features") if n in named or n not in read]
    if isinstance(target, pl.Expr) and target.meta.is_column():
        target = target.meta.output_name()
    if isinstance(target, str) and target in names:
        raise OptionError(f"the target {target!r} cannot be one of the features")
    if not names:
        raise DataError("there are no features: the table needs a column beside the target")
    if len(names) > MAX_FEATURES:
        raise DataError(
            f"there are {len(names):,} features, and the limit is {MAX_FEATURES:,}. Choose some "
            "with features=; if each column is really a row, transpose the table"
        )
    for name in names:
        require_supported(name, schema[name])
    return names


def named_roles(target: Column, weight: Column | None) -> dict[str, Column]:
    return {"target": target} if weight is None else {"target": target, "weight": weight}


def role_expressions(schema: Schema, target: Column, weight: Column | None) -> dict[str, Column]:
    """The target and any weight by name of role, once the columns that they read are found."""
    roles = named_roles(target, weight)
    for what, given in roles.items():
        columns_read(given, schema, what)
    return roles


def batches(
    frame: Frame, names: Sequence[str], roles: Mapping[str, Column]
) -> Iterator[tuple[pl.DataFrame, list[pl.Series]]]:
    """A table in pieces that fit in memory: the columns named, and the values of each role."""
    if isinstance(frame, pl.DataFrame):
        yield frame, [values_of(frame, given, what) for what, given in roles.items()]
        return
    query = RoleQuery.of(frame, names, roles)
    for batch in query.batches(BATCH_ROWS):
        yield batch, query.role_values(batch)


class RoleQuery(NamedTuple):
    """A query for some columns and the roles, whose expressions may look at a whole column."""

    query: pl.LazyFrame
    labels: dict[str, str]  # Each role's name in the query, and its own.

    @staticmethod
    def of(frame: pl.LazyFrame, names: Sequence[str], roles: Mapping[str, Column]) -> RoleQuery:
        padding = "_" * max(map(len, names), default=0)  # No column's name is this long.
        given = {
            padding + what: column(c) if isinstance(c, str) else c for what, c in roles.items()
        }
        labels = {
            alias: _evaluate(frame.clear(), expression, alias[len(padding) :]).name
            for alias, expression in given.items()
        }
        aliased = [expression.alias(alias) for alias, expression in given.items()]
        return RoleQuery(frame.with_columns(aliased).select(map(column, [*names, *given])), labels)

    def batches(self, rows: int | None = None) -> Generator[pl.DataFrame]:
        with explained_failures("the table"):
            yield from self.query.collect_batches(chunk_size=rows)

    def role_values(self, batch: pl.DataFrame) -> list[pl.Series]:
        return [batch[alias].alias(label) for alias, label in self.labels.items()]


@contextmanager
def explained_failures(table: str) -> Iterator[None]:
    """For running a user's query, whose files or expressions may fail on the way."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{table} could not be read: {error}") from error
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"the query for {table} failed, or an expression for the target or weight did: {error}"
        ) from error

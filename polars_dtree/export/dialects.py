"""How each database spells names and typed values, and what it cannot hold.

sqlglot does the quoting and the types. It takes tens of microseconds for a term, so it makes one
template for each kind of term, and only digits and finished SQL are filled in.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NoReturn

import polars as pl
import sqlglot
from sqlglot import exp

from polars_dtree.checks import one_of
from polars_dtree.errors import DataError
from polars_dtree.model.values import Value, show_values, step, typed

_EPOCH = datetime(1970, 1, 1)
_WITHOUT_NAN = {"doris", "exasol", "fabric", "mysql", "sqlite", "starrocks", "tsql"}
_NAN_EQUALS_ITSELF = {"materialize", "oracle", "postgres", "redshift", "risingwave", "snowflake"}


class Dialect:
    """Any of sqlglot's dialects. The subclasses are those that are tested."""

    least = "LEAST"
    tick = 1000  # The nanoseconds in the database's finest time.

    def __init__(self, name: str) -> None:
        self.name = name
        self._generator = sqlglot.Dialect.get_or_raise(name).generator()
        self._templates: dict[str, str] = {}

    def max_nesting(self, tested: Sequence[pl.DataType]) -> int:
        """DuckDB reads expressions 1,000 deep, and counts up to three for a level of a blend."""
        return 250

    def refuse(self, reason: str) -> NoReturn:
        raise DataError(f"this tree cannot be written for {self.name}: {reason}")

    def spell(self, pattern: str, *parts: str) -> str:
        """DuckDB's SQL in this dialect, with the parts in place of _0_, _1_ and so on."""
        if pattern not in self._templates:
            sql = self._generator.generate(sqlglot.parse_one(pattern, read="duckdb"))
            self._templates[pattern] = re.sub(r"_(\d)_", r"{\1}", sql)
        return self._templates[pattern].format(*parts)

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            self.refuse(f"SQL cannot name the column {name!r}. Rename it and fit again")
        return self._generator.generate(exp.to_identifier(name, quoted=True), copy=False)

    def name_key(self, name: str) -> bytes:
        """Names with one key are one column to the database. Most ignore ASCII case."""
        return name.encode().lower()

    def require_distinct(self, names: Iterable[str], among: Iterable[str], advice: str) -> None:
        alike: dict[bytes, set[str]] = {}
        for name in among:
            alike.setdefault(self.name_key(name), set()).add(name)
        for name in names:
            for other in alike[self.name_key(name)] - {name}:
                self.refuse(f"it cannot tell the name {name!r} from {other!r}. {advice}")

    def comparable(self, column: str, dtype: pl.DataType) -> str:
        """The column, in the form that compares exactly with its literals."""
        return column

    def is_nan(self, column: str) -> str | None:
        if self.name in _NAN_EQUALS_ITSELF:
            return f"{column} = {self.double(math.nan)}"
        return None if self.name in _WITHOUT_NAN else self.spell("ISNAN(_0_)", column)

    def literal(self, value: Value, dtype: pl.DataType, is_cut: bool = False) -> str:
        """A physical value. A cut may move down to the nearest time that the database holds."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float):
            return self.double(value)
        if dtype.is_temporal():
            nanoseconds = value * int(step(dtype))
            tick = max(self.tick, 1000) if isinstance(dtype, pl.Duration) else self.tick
            if nanoseconds % tick and not is_cut:
                shown = show_values([value], dtype)[0]
                self.refuse(f"it holds no time as fine as {shown}. Round to microseconds and refit")
            return self.time(nanoseconds - nanoseconds % tick, dtype)
        if isinstance(dtype, pl.Boolean):
            return self.boolean(value)
        return self.exact_number(typed([value], dtype).item() if dtype.is_decimal() else value)

    def text(self, text: str) -> str:
        parts = [
            self._generator.generate(exp.Literal.string(part), copy=False)
            for part in text.split("\0")
        ]
        while len(parts) > 1:
            parts[-2:] = [self.spell("(_0_ || CHR(0) || _1_)", *parts[-2:])]
        return parts[0]

    def boolean(self, value: bool) -> str:
        return self.spell("TRUE" if value else "FALSE")

    def double(self, value: float) -> str:
        """From text, because databases read a bare 0.1 as a decimal."""
        digits = repr(value).replace("inf", "Infinity").replace("nan", "NaN")
        return self.spell("CAST('_0_' AS DOUBLE)", digits)

    def exact_number(self, value: int | Decimal) -> str:
        if isinstance(value, int):
            return str(value)
        digits = f"{value:f}"
        whole, _, fraction = digits.lstrip("-0").partition(".")
        kind = f"DECIMAL({max(len(whole + fraction), 1)}, {len(fraction)})"
        return self.spell(f"CAST('_0_' AS {kind})", digits)

    def time(self, nanoseconds: int, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Duration):
            return self.spell("INTERVAL '_0_' MICROSECOND", str(nanoseconds // 1000))
        text = self.iso(nanoseconds, dtype)
        text = text if isinstance(dtype, pl.Date) else text.rstrip("0").rstrip(".")
        zone = "+00:00" if isinstance(dtype, pl.Datetime) and dtype.time_zone else ""
        return self.spell(f"CAST('_0_' AS {self.time_type(nanoseconds, dtype)})", text + zone)

    def time_type(self, nanoseconds: int, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Datetime):
            return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
        return "DATE" if isinstance(dtype, pl.Date) else "TIME"

    def iso(self, nanoseconds: int, dtype: pl.DataType) -> str:
        """A date, or a time with nine decimals; in UTC, if it has a zone."""
        seconds, fraction = divmod(nanoseconds, 10**9)
        try:
            day, clock = (_EPOCH + timedelta(seconds=seconds)).isoformat().split("T")
        except OverflowError:
            self.refuse("it has a date outside the years 1 to 9999. Clip such dates and refit")
        if isinstance(dtype, pl.Date):
            return day
        return f"{'' if isinstance(dtype, pl.Time) else day + ' '}{clock}.{fraction:09}"

    def look_up(self, place: str, literals: Sequence[str]) -> str:
        arms = " ".join(f"WHEN {at} THEN {literal}" for at, literal in enumerate(literals))
        return f"CASE {place} {arms} END"

    def record(self, fields: dict[str, str]) -> str:
        return self.refuse("pass positive=... to pick the class whose rate you want")

    def json_object(self, function: str, fields: dict[str, str]) -> str:
        if len(fields) > 50:  # PostgreSQL's functions take 100 arguments, and SQLite's 127.
            self.refuse("one call cannot take so many classes. Pass positive=... to pick one")
        return f"{function}({', '.join(f'{self.text(k)}, {v}' for k, v in fields.items())})"


class _DuckDB(Dialect):
    tick = 1

    def comparable(self, column: str, dtype: pl.DataType) -> str:
        # TIME and TIME_NS do not compare with each other.
        return f"CAST({column} AS TIME_NS)" if isinstance(dtype, pl.Time) else column

    def double(self, value: float) -> str:
        """With an exponent, a number is a DOUBLE. That reads and plans faster than a cast."""
        if not math.isfinite(value):
            return super().double(value)
        digits = repr(value)
        return digits if "e" in digits else f"{digits}e0"

    def time_type(self, nanoseconds: int, dtype: pl.DataType) -> str:
        is_fine = nanoseconds % 1000 or isinstance(dtype, pl.Time)
        return super().time_type(nanoseconds, dtype) + ("_NS" if is_fine else "")

    def look_up(self, place: str, literals: Sequence[str]) -> str:
        """DuckDB would work out the operand of a CASE again for each arm."""
        return f"LIST_EXTRACT([{', '.join(literals)}], {place} + 1)"

    def record(self, fields: dict[str, str]) -> str:
        advice = "Pass positive=... to pick one class"
        self.require_distinct(fields, fields, advice)
        if any(not name or "\0" in name for name in fields):
            self.refuse(f"the name of a field cannot be empty or hold NUL. {advice}")
        return (
            f"STRUCT_PACK({', '.join(f'{self.identifier(k)} := {v}' for k, v in fields.items())})"
        )


class _PostgreSQL(Dialect):
    def name_key(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def text(self, text: str) -> str:
        if "\0" in text:
            self.refuse(f"its text cannot hold the NUL in {text!r}. Remove it and fit again")
        return super().text(text)

    def record(self, fields: dict[str, str]) -> str:
        return self.json_object("JSON_BUILD_OBJECT", fields)


def _nine_decimals(fraction: str) -> str:
    """SQLite's SQL for `.5+01:00` as `.500000000`. Its own functions stop at milliseconds."""
    return f"SUBSTR(PRINTF('%.9f', '0' || {fraction}), 2)"


class _SQLite(Dialect):
    """Dates and times are ISO 8601 text, and a duration is a count of its own unit."""

    least = "MIN"
    tick = 1

    def max_nesting(self, tested: Sequence[pl.DataType]) -> int:
        """Its parser holds 100 symbols. The rest are for the innermost test and the query."""
        return 48 if any(isinstance(dtype, (pl.Datetime, pl.Time)) for dtype in tested) else 66

    def identifier(self, name: str) -> str:
        """In backticks: SQLite reads a double-quoted name as text if no such column exists."""
        super().identifier(name)
        return exp.to_identifier(name, quoted=True).sql("mysql")

    def comparable(self, column: str, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Datetime):
            seconds, rest = f"SUBSTR({column}, 1, 19)", f"SUBSTR({column}, 20)"
            return f"DATETIME({seconds} || LTRIM({rest}, '.0123456789')) || {_nine_decimals(rest)}"
        if isinstance(dtype, pl.Time):
            return f"SUBSTR({column}, 1, 8) || {_nine_decimals(f'SUBSTR({column}, 9)')}"
        if isinstance(dtype, pl.Date):
            return f"DATE({column})"
        return f"CAST({column} AS NUMERIC)" if dtype.is_decimal() else column

    def literal(self, value: Value, dtype: pl.DataType, is_cut: bool = False) -> str:
        is_count = isinstance(dtype, pl.Duration)
        return str(value) if is_count else super().literal(value, dtype, is_cut)

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def double(self, value: float) -> str:
        """SQLite works to about 19 digits, and fewer if tiny, so it can round a decimal wrong."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if 0 < abs(value) < 2.0**-512:
            return f"({self.double(value * 2.0**512)} * {self.double(2.0**-512)})"
        error = abs(Decimal(repr(value)) - Decimal(value))
        is_close = float(error) <= 0.48 * math.ulp(math.nextafter(value, 0))
        return repr(value) if is_close else f"{value:.17e}"

    def exact_number(self, value: int | Decimal) -> str:
        if value == int(value) and -(2**63) <= value < 2**63:
            return str(int(value))
        if isinstance(value, int) or Decimal(repr(float(value))) != value:
            self.refuse(f"its numbers cannot hold {value}. Cast the column to Float64 and refit")
        return self.double(float(value))

    def time(self, nanoseconds: int, dtype: pl.DataType) -> str:
        return f"'{self.iso(nanoseconds, dtype)}'"

    def record(self, fields: dict[str, str]) -> str:
        return self.json_object("JSON_OBJECT", fields)


def dialect_named(name: str) -> Dialect:
    one_of("dialect", name, [dialect.value for dialect in sqlglot.Dialects if dialect.value])
    return {"duckdb": _DuckDB, "postgres": _PostgreSQL, "sqlite": _SQLite}.get(name, Dialect)(name)

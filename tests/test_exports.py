"""predict, when/then, SQL and the rules' predicates agree on every row, on real databases."""

import math
import sqlite3
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
import sqlglot
from polars.testing import assert_series_equal

import polars_dtree as pdt
from tests.agreement import assert_exports_agree, only_on
from tests.databases import DIALECTS
from tests.support import COLUMNS, fit, instants, random_table
from tests.test_dtypes import each_dtype, values

INF = math.inf
MISSING_RULES = ["learn", "branch", "surrogate", "fractional"]
AWKWARD_TEXT = [
    *("", " ", "a,a", "it's", "null", "NULL", "a", "A", "a ", "\n", '"', "`", "\\", "\\'", "%s"),
    *("{0}", "_0_", "?", "$1", "--", "/*", "'); DROP TABLE t; --", "<b>&", "年龄", "*", "^a$"),
]


def ticks(dtype, size=1):
    return lambda rng, n: pl.Series(rng.integers(0, 12, n) * size).cast(dtype)


KINDS = [
    *COLUMNS.values(),
    lambda rng, n: rng.normal(size=n).astype(np.float16),
    lambda rng, n: rng.integers(0, 6, n) + 2**62,
    lambda rng, n: rng.choice(AWKWARD_TEXT, n),
    lambda rng, n: pl.Series(rng.choice(list("abc"), n)).cast(pl.Enum(list("cbaz"))),
    lambda rng, n: pl.Series(rng.choice(list("abc"), n)).cast(pl.Categorical),
    lambda rng, n: pl.Series([Decimal(int(i)) / 100 for i in rng.integers(-9, 9, n)]),
    ticks(pl.Date, -999),
    ticks(pl.Time, 250_001_000),
    ticks(pl.Duration("ms"), -43_200_001),
    ticks(pl.Datetime("us"), 499_999),
    ticks(pl.Datetime("ns", "Asia/Kolkata"), 900_000_001_000),
]


def random_case(seed, missing):
    """A tree, and rows with nulls and levels that it has not seen."""
    rng = np.random.default_rng(seed)
    kinds = [KINDS[(4 * seed + place) % len(KINDS)] for place in range(4)]
    algorithm = ["cart", "c45", "cart", "id3", "cart"][seed % 5]
    algorithm = "cart" if missing in ("learn", "surrogate") else algorithm
    is_regression = algorithm == "cart" and seed % 2
    criterion = "squared_error" if is_regression else "entropy"
    table = random_table(seed, 120, kinds, criterion, int(rng.integers(2, 5)), nulls=0.15)
    features = table.drop("y")
    if algorithm == "id3":
        features = features.select(own for own in features if own[:50].n_unique() <= 20)
    options = {"algorithm": algorithm, "criterion": criterion, "missing": missing}
    if algorithm != "id3" and seed % 2:
        options["ordered"] = [own.name for own in features if own.dtype == pl.Enum]
    if not is_regression and seed % 3 == 0:
        options["class_weight"] = "balanced"
    tree = fit(table[:50], features=features.columns, max_leaves=14, **options)
    return tree, pl.DataFrame(own.scatter(rng.choice(120, 15), None) for own in features)


@pytest.mark.parametrize("missing", MISSING_RULES)
@pytest.mark.parametrize("seed", range(12))
def test_random_trees_on_awkward_rows(engine, missing, seed):
    assert_exports_agree(engine, *random_case(seed, missing))


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize(
    ("low", "high", "kind"),
    [
        (0.1, 0.2, np.float64),
        (0.6, 0.8, np.float32),
        (1 + 2**-52, 1 + 2**-51, np.float64),
        (1 + 2**-23, 1 + 2**-22, np.float32),
        (1 + 2**-10, 1 + 2**-9, np.float16),
        (0.0, 5e-324, np.float64),
        (1e-305, 3e-305, np.float64),
        (1e308, 1.7e308, np.float64),
        (-INF, INF, np.float64),
        (-INF, -1.7976931348623157e308, np.float64),
    ],
)
def test_floats_at_and_beside_the_cut(engine, low, high, kind, missing):
    tree = fit({"x": np.array([low, high], kind), "y": ["A", "B"]}, missing=missing)
    cut = kind(tree["condition"][1].removeprefix("x <= "))
    with np.errstate(over="ignore"):
        beside = [np.nextafter(cut, kind(side)) for side in (-INF, INF)]
    x = np.array([low, high, cut, *beside, -INF, INF, math.nan], kind)
    assert_exports_agree(engine, tree, pl.DataFrame({"x": x}), ["value"])


@only_on(*DIALECTS)
def test_databases_read_every_float_exactly(engine):
    rng = np.random.default_rng(0)
    means = rng.uniform(-1, 1, 3000) * 10.0 ** rng.integers(-320, 300, 3000)
    table = pl.DataFrame({"x": np.concatenate([means, np.nextafter(means, INF)])})
    y = pl.Series("y", np.repeat([0, 1], 3000))
    for some in np.array_split(np.arange(3000), 10):
        rows = np.concatenate([some, some + 3000])
        tree = fit(table[rows].with_columns(y[rows]))
        engine.load(table[rows])
        assert engine.select(tree.dtree.to_sql(dialect=engine.dialect))[0] == y[rows].to_list()


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize(
    "x",
    [
        [2**53, 2**53 + 1, 2**53 + 2],
        [-(2**63), -(2**63) + 1, 2**63 - 1],
        [Decimal("-0.10"), Decimal("0.00"), Decimal("0.01")],
        [date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)],
        [datetime(2024, 1, 1, microsecond=tick) for tick in (0, 1, 999_999)],
        [time(0), time(0, microsecond=1), time(23, 59, 59, 999_999)],
        [timedelta(days=-400), timedelta(microseconds=-1), timedelta(days=31)],
        # The hour that New York lives twice.
        pl.Series([1730611800000, 1730613600000, 1730615400000]).cast(
            pl.Datetime("ms", "America/New_York")
        ),
    ],
    ids=lambda x: str(pl.Series(x).dtype),
)
def test_neighbours_of_every_type_stay_apart(engine, x, algorithm):
    table = pl.DataFrame({"x": x, "y": list("ABC")})
    tree = fit(table, algorithm=algorithm)
    assert tree["is_leaf"].sum() == 3
    assert_exports_agree(engine, tree, table, ["value"])


@only_on("polars", "duckdb", "sqlite")
@pytest.mark.parametrize("dtype", [pl.Time, pl.Datetime("ns"), pl.Datetime("ns", "Asia/Kolkata")])
def test_nanoseconds(engine, dtype):
    table = pl.DataFrame({"x": pl.Series([999, 1000, 1001, 1002]).cast(dtype), "y": list("ABCD")})
    assert_exports_agree(engine, fit(table), table, ["value"])


@only_on("postgres")
def test_a_cut_finer_than_the_database_moves_down(engine):
    def table(*x):
        return pl.DataFrame({"x": pl.Series(x).cast(pl.Datetime("ns")), "y": ["A", "B"]})

    assert_exports_agree(engine, fit(table(1900, 1901)), table(1000, 2000))


@only_on("polars", "duckdb", "postgres")
@pytest.mark.parametrize(
    "x",
    [
        pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([Decimal(f"0.{'1' * 37}{last}") for last in (1, 2)], dtype=pl.Decimal(38, 38)),
    ],
    ids=["UInt64", "Decimal"],
)
def test_wide_numbers(engine, x):
    table = pl.DataFrame({"x": x, "y": ["A", "B"]})
    assert_exports_agree(engine, fit(table), table)


@each_dtype
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_when_then_on_every_type(dtype, algorithm):
    x = values(dtype).extend_constant(None, 1)
    table = pl.DataFrame({"x": x, "y": x.reverse()})
    tree = fit(table.drop_nulls("y"), algorithm=algorithm, task="classification")
    assert_exports_agree(None, tree, table, ["value"])


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        (
            pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])),
            pl.Series(["z", "b"], dtype=pl.Enum(["z", "b"])),
        ),
        (pl.Series(["a", "b"]), pl.Series(["b", "z", "a"], dtype=pl.Categorical)),
        (pl.Series([1, 2]), pl.Series([1.0, 1.5, 2.0, math.nan])),
        (pl.Series([1000, 2000]), pl.Series([-128, 127], dtype=pl.Int8)),
        (pl.Series([0.1, 0.2]), pl.Series([0.15, 0.2], dtype=pl.Float32)),
        (pl.Series([0.1, 0.2]), pl.Series([Decimal("0.150"), Decimal("0.151"), Decimal("0.2")])),
        (pl.Series([Decimal("0.1"), Decimal("0.2")]), pl.Series([0.1, 0.11, 0.2, math.nan])),
        (instants([1, 2], pl.Datetime("us")), instants([1000, 1001, 2000], pl.Datetime("ns"))),
        (instants([1, 2], pl.Duration("ns")), instants([0, 1, 2**62], pl.Duration("ms"))),
        (
            instants([1, 2], pl.Datetime("ms", "UTC")),
            instants([1000, 2000], pl.Datetime("us", "Asia/Tokyo")),
        ),
        *(
            (instants([0, 1], own), pl.Series([None]))
            for own in (pl.Datetime("us"), pl.Date, pl.Float64, pl.String, pl.Boolean)
        ),
    ],
    ids=lambda series: str(series.dtype),
)
def test_when_then_on_another_type_of_the_family(fitted, scored, algorithm):
    tree = fit({"x": fitted, "y": ["A", "B"]}, algorithm=algorithm)
    assert_exports_agree(None, tree, pl.DataFrame({"x": scored}))


@pytest.mark.parametrize(
    ("algorithm", "missing"), [("cart", "learn"), ("id3", "branch"), ("id3", "fractional")]
)
def test_awkward_levels_and_classes_stay_text(engine, algorithm, missing):
    table = pl.DataFrame({"x": AWKWARD_TEXT, "y": AWKWARD_TEXT[::-1]})
    tree = fit(table, algorithm=algorithm, missing=missing)
    rows = pl.DataFrame({"x": [*AWKWARD_TEXT, "new", None]})
    assert_exports_agree(engine, tree, rows, ["value", "rule"])


@only_on("polars", "duckdb", "sqlite")
def test_nul_in_a_level(engine):
    table = pl.DataFrame({"x": ["a", "a\0", "a\0b\0"], "y": list("ABC")})
    assert_exports_agree(engine, fit(table), table)


def test_awkward_names_stay_names(engine):
    names = sorted({*map(str.lower, AWKWARD_TEXT), "select", "a.b", "true"} - {""})
    table = pl.DataFrame(dict(zip(names, np.eye(len(names) + 1)[1:], strict=True)))
    tree = fit(table.hstack([pl.Series("y", ["none", *names])]))
    assert set(tree["feature"].drop_nulls()) == set(names)
    assert_exports_agree(engine, tree, table)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("y", [["A", "B"], [True, True], [1.0, 2.0]], ids=str)
def test_a_single_leaf(engine, y, missing):
    table = pl.DataFrame({"x": [5, 5], "y": y})
    assert_exports_agree(engine, fit(table, missing=missing), table)


def test_a_blend_of_equal_leaves(engine):
    table = pl.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    tree = fit(table, missing="fractional").dtree.prune(depth=1)
    assert tree.height == 3
    assert_exports_agree(engine, tree, table)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize(
    "y", [[False, True], [-3, 2**60], [date(2024, 1, 1), date(2025, 1, 1)], [0.1, INF]], ids=str
)
def test_classes_keep_their_type(engine, y, missing):
    table = pl.DataFrame({"x": [1, 2], "y": y})
    tree = fit(table, task="classification", missing=missing)
    if engine is None:
        assert_series_equal(table.select(y=tree.dtree.to_expr())["y"], table["y"])
        return
    engine.load(table)
    is_text = engine.dialect == "sqlite" and isinstance(y[0], date)
    found = engine.select(tree.dtree.to_sql(dialect=engine.dialect))[0]
    assert found == (list(map(str, y)) if is_text else y)


@only_on(*DIALECTS)
@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_the_rate_of_one_class(engine, algorithm):
    table = pdt.datasets.penguins()
    tree = table.dtree.fit("species", algorithm=algorithm)
    engine.load(table)
    query = tree.dtree.to_sql(dialect=engine.dialect, output="proba", positive="Gentoo")
    expected = table.dtree.predict(tree, output="proba").struct.unnest()["Gentoo"]
    assert engine.select(query)[0] == pytest.approx(expected.to_list())


@only_on(*DIALECTS)
def test_a_missing_column_is_an_error(engine):
    engine.load(pl.DataFrame({"other": [1]}))
    query = fit({"age": [1, 2], "y": ["A", "B"]}).dtree.to_sql(dialect=engine.dialect)
    with pytest.raises((duckdb.Error, sqlite3.Error, psycopg.Error), match="age"):
        engine.select(query)


@pytest.mark.parametrize(
    ("dialect", "columns", "message"),
    [
        ("duckdb", {"a": [1, 2], "A": [0, 0]}, "cannot tell"),
        ("sqlite", {"Y": [1, 2]}, "cannot tell"),
        ("postgres", {"x" * 63 + "a": [1, 2], "x" * 63 + "b": [0, 0]}, "cannot tell"),
        ("duckdb", {"": [1, 2]}, "cannot name"),
        ("postgres", {"x": ["\0", "\0\0"]}, "NUL"),
        ("sqlite", {"x": pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64)}, "cannot hold"),
        ("sqlite", {"x": [Decimal(f"0.{'1' * 20}{last}") for last in (1, 2)]}, "cannot hold"),
        ("duckdb", {"x": instants([0, 2**31 - 1], pl.Date)}, "9999"),
    ],
)
def test_what_a_database_cannot_hold_is_refused(dialect, columns, message):
    tree = fit({**columns, "y": ["A", "B"]})
    with pytest.raises(pdt.DataError, match=message):
        tree.dtree.to_sql(dialect=dialect)
    with pytest.warns(pdt.DTreeWarning, match=message):
        rules = tree.dtree.rules(dialect=dialect)
    assert rules["sql"].null_count() == rules["rule"].n_unique() == 2


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ("AB", {"dialect": "postgresql"}, "'postgres'"),
        ("AB", {"output": "leaf"}, "output"),
        ("AB", {"positive": "A"}, "proba"),
        ("AB", {"output": "proba", "positive": "C"}, "classes"),
        ("AB", {"output": "proba", "dialect": "mysql"}, "positive"),
        ("Aa", {"output": "proba"}, "positive"),
        (["", "A"], {"output": "proba"}, "positive"),
        (map(str, range(51)), {"output": "proba", "dialect": "postgres"}, "positive"),
        ([1.0, 2.0], {"output": "proba"}, "regression"),
    ],
)
def test_bad_options(y, options, message):
    tree = fit(pl.DataFrame({"y": list(y)}).with_row_index())
    with pytest.raises(pdt.DTreeError, match=message):
        tree.dtree.to_sql(**options)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "spark", "trino", "tsql"])
@pytest.mark.parametrize("missing", ["learn", "fractional"])
def test_other_dialects_parse(dialect, missing):
    table = pl.DataFrame({"x": [0.5, 1.5, 0.5], "it's": ["\\", "\\", "'"], "y": list("ABC")})
    parsed = sqlglot.parse_one(fit(table, missing=missing).dtree.to_sql(dialect=dialect), dialect)
    assert {column.name for column in parsed.find_all(sqlglot.exp.Column)} == {"x", "it's"}


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_when_then_runs_without_the_package(algorithm):
    table = pdt.datasets.penguins()
    tree = table.dtree.fit("species", algorithm=algorithm)
    script = (
        "import io, sys, polars as pl\n"
        "pl.LazyFrame.deserialize(io.BytesIO(sys.stdin.buffer.read())).sink_csv(sys.stdout.buffer)\n"
        "assert 'polars_dtree' not in sys.modules"
    )
    query = table.lazy().select(tree.dtree.to_expr()).serialize()
    printed = subprocess.check_output([sys.executable, "-c", script], input=query)
    assert pl.read_csv(printed)["prediction"].to_list() == table.dtree.predict(tree).to_list()


def test_importing_the_package_leaves_sqlglot_out():
    script = "import sys, polars_dtree; print('sqlglot' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"

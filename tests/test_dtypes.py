"""Every column type, at fit and at predict."""

import itertools
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_series_equal

import polars_dtree as pdt
from tests.support import fit, forced, in_odd_chunks, predictions

INTEGERS = [getattr(pl, f"{sign}Int{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64, 128)]
NUMBERS = [*INTEGERS, pl.Float16, pl.Float32, pl.Float64, pl.Decimal(9, 2), pl.Decimal(38, 30)]
UNITS = ["ms", "us", "ns"]
TIMES = [
    pl.Date,
    pl.Time,
    *map(pl.Duration, UNITS),
    *(pl.Datetime(unit, zone) for unit in UNITS for zone in (None, "Asia/Kolkata")),
]
TEXTS = [pl.String, pl.Categorical, pl.Enum(["7", "unused", "1", "100", "2"])]


def values(dtype):
    if dtype == pl.Boolean:
        return pl.Series([True, False])
    numbers = pl.Series([1, 2, 7, 100])
    return (numbers.cast(pl.String) if dtype in TEXTS else numbers).cast(dtype)


each_dtype = pytest.mark.parametrize("dtype", [*NUMBERS, *TIMES, *TEXTS, pl.Boolean], ids=str)


@each_dtype
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize("path", ["sorted", "two_bins"])
def test_feature(dtype, algorithm, path):
    x = values(dtype).extend_constant(None, 1)
    table = pl.DataFrame({"x": x, "y": list("ABCDE")[: len(x)]})
    table = in_odd_chunks(pl.concat([table] * 5))
    with forced(path):
        tree = fit(table, algorithm=algorithm)
    assert predictions(table, tree) == table["y"].to_list()
    assert table.lazy().dtree.predict(tree).to_list() == table["y"].to_list()
    assert len(set(predictions(table, tree, "rule"))) == len(x)
    assert table.dtree.gains("y")["gain"].item() > 0.9
    assert table.dtree.entropy("y", given="x") == 0


@each_dtype
def test_target_of_classes(dtype):
    y = values(dtype)
    table = pl.DataFrame({"x": range(len(y)), "y": y})
    tree = fit(table, task="classification", class_weight={y[0]: 2})
    assert_series_equal(table.dtree.predict(tree), y, check_names=False)
    assert_series_equal(table.lazy().dtree.predict(tree), y, check_names=False)
    assert table.dtree.score(tree)["accuracy"].item() == 1
    assert len(tree.dtree.to_text().splitlines()) == tree.height
    stump = fit(table, task="classification", max_depth=0)
    assert table.select(stump.dtree.expr()).dtypes == [y.dtype]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_target_and_weight_of_numbers(dtype):
    tree = fit({"x": range(4), "y": values(dtype), "w": values(dtype)}, task="regression")
    assert tree["prediction"].dtype == pl.Float64
    assert tree.filter("is_leaf")["prediction", "n"].rows() == [(1, 1), (2, 2), (7, 7), (100, 100)]


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize("fitted", NUMBERS, ids=str)
def test_scoring_with_another_width(algorithm, fitted):
    tree = fit({"x": values(fitted), "y": list("ABCD")}, algorithm=algorithm)
    for scored in NUMBERS:
        assert predictions({"x": values(scored)}, tree) == list("ABCD"), scored


@pytest.mark.parametrize(
    ("fitted", "scored", "expected"),
    [
        (pl.Series([1000, 2000]), pl.Series([-128, 127], dtype=pl.Int8), "AA"),
        (pl.Series([-9, -5]), pl.Series([0, 2**64 - 1], dtype=pl.UInt64), "BB"),
        (pl.Series([1, 2]), pl.Series([1.0, 1.5, math.inf, -math.inf]), "ABBA"),
        (pl.Series([-2.0, -1.0]), pl.Series([-2, -1]), "AB"),
        (pl.Series([2**53 + 3, 2**53 + 4]), pl.Series([2.0**53 + 2, 2.0**53 + 4]), "AB"),
        (pl.Series([2.0**53, 2.0**53 + 2]), pl.Series([2**53, 2**53 + 1]), "AB"),
        (pl.Series([1e300, 1e301]), pl.Series([2**63 - 1, 0]), "AA"),
        (pl.Series([-1e301, -1e300]), pl.Series([-(2**63) + 2, 0]), "BB"),
        (pl.Series([-math.inf, -1.7e308]), pl.Series([-(2**63), 0]), "BB"),
        (pl.Series([0.1, 0.2]), pl.Series([Decimal("0.150"), Decimal("0.151")]), "AB"),
        (
            pl.Series([0.6, 0.8], dtype=pl.Float32),
            pl.Series([Decimal("0.7"), Decimal("0.71")]),
            "AB",
        ),
        (pl.Series([Decimal("0.1"), Decimal("0.2")]), pl.Series([0.1, 0.11]), "AB"),
    ],
)
def test_cuts_are_compared_exactly_across_types(fitted, scored, expected):
    assert predictions({"x": scored}, fit({"x": fitted, "y": ["A", "B"]})) == list(expected)


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize(("fitted", "scored"), list(itertools.product(UNITS, UNITS)))
def test_times_match_by_instant(algorithm, fitted, scored):
    ticks = pl.Series([-2, -1, 0, 1])
    instants, spans = ticks.cast(pl.Datetime("ms", "UTC")), ticks.cast(pl.Duration("ms"))
    for x, before, after in [
        (instants, pl.Datetime(fitted, "Asia/Kolkata"), pl.Datetime(scored, "America/New_York")),
        (spans, pl.Duration(fitted), pl.Duration(scored)),
    ]:
        tree = fit({"x": x.cast(before), "y": list("ABCD")}, algorithm=algorithm)
        assert predictions({"x": x.cast(after)}, tree) == list("ABCD")


@pytest.mark.parametrize(
    ("x", "condition"),
    [
        ([1, 10], "x <= 5"),
        ([Decimal("1.10"), Decimal("1.30")], "x <= 1.20"),
        ([date(2024, 1, 1), date(2024, 1, 5)], "x <= 2024-01-03"),
        ([time(9), time(11)], "x <= 10:00:00"),
        ([timedelta(hours=1), timedelta(hours=3)], "x <= 2h"),
        ([False, True], "x = false"),
    ],
)
def test_cuts_are_in_the_type_of_the_column(x, condition):
    assert fit({"x": x, "y": ["A", "B"]})["condition"][1] == condition


@pytest.mark.parametrize(
    ("dtype", "highest"),
    [(pl.Date, 2**31 - 1), *((own, 2**63 - 1) for own in TIMES[2:])],
    ids=str,
)
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_times_beyond_the_calendar(dtype, highest, algorithm):
    """Databases write the largest and smallest values for "infinity"."""
    x = pl.Series([-highest, 0, highest]).cast(dtype)
    tree = fit({"x": x, "y": list("ABC")}, algorithm=algorithm)
    assert predictions({"x": x}, tree) == list("ABC")
    assert len(set(predictions({"x": x}, tree, "rule"))) == 3


@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        ([1, 2], ["1"]),
        (["1", "2"], [1]),
        ([False, True], [1]),
        ([date(2024, 1, 1), date(2024, 1, 5)], [19724]),
        (
            [datetime(2024, 1, 1), datetime(2024, 1, 5)],
            pl.Series([0]).cast(pl.Datetime("us", "UTC")),
        ),
        ([1, 2], [[1]]),
    ],
)
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_scoring_with_another_kind_of_value_is_refused(fitted, scored, kind):
    with pytest.raises(pdt.DataTypeError, match="'x'"):
        kind({"x": scored}).dtree.predict(fit({"x": fitted, "y": ["A", "B"]}))


@each_dtype
def test_a_column_of_nulls_can_be_scored_whatever_its_type(dtype):
    tree = fit({"x": values(dtype)[:2].extend_constant(None, 1), "y": list("ABC")})
    for scored in (pl.Null, pl.String, pl.Float64, dtype):
        assert predictions({"x": pl.Series([None], dtype=scored)}, tree) == ["C"]

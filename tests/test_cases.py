"""Inputs that have broken other tree libraries."""

import io
import math
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from tests.support import CRITERIA, PATHS, fit, forced, predictions

INF = math.inf


@pytest.fixture(params=PATHS)
def _each_path(request):
    with forced(request.param):
        yield


each_path = pytest.mark.usefixtures("_each_path")


def conditions(tree):
    return tree["condition"][1:].to_list()


def printed_cut(tree):
    return tree["condition"][1].removeprefix("x <= ")


@each_path
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (2e-9, 3e-9, pl.Float64),
        (0.0, 5e-324, pl.Float64),
        (1 + 2**-52, 1 + 2**-51, pl.Float64),
        (1 + 2**-23, 1 + 2**-22, pl.Float32),
        (1 + 2**-10, 1 + 2**-9, pl.Float16),
        (1e308, 1.7e308, pl.Float64),
        (-1.7e308, 1.7e308, pl.Float64),
        (-INF, INF, pl.Float64),
        (-INF, -1.7e308, pl.Float64),
        (-INF, -3e38, pl.Float32),
        (1.0, INF, pl.Float32),
        (20240103, 20240104, pl.Int64),
        (2**53, 2**53 + 1, pl.Int64),
        (-(2**63), -(2**63) + 1, pl.Int64),
        (2**63 - 2, 2**63 - 1, pl.Int64),
        (-(2**62), 2**62, pl.Int64),
        (2**64 - 2, 2**64 - 1, pl.UInt64),
        (-(2**127), -(2**127) + 1, pl.Int128),
        (2**128 - 2, 2**128 - 1, pl.UInt128),
    ],
)
def test_any_two_numbers_can_be_parted(low, high, dtype):
    table = pl.DataFrame({"x": pl.Series([low, high], dtype=dtype), "y": ["A", "B"]})
    tree = fit(table)
    assert predictions(table, tree) == ["A", "B"]
    # Float16 is compared as Float32.
    tested = pl.Float32 if dtype == pl.Float16 else dtype
    cut = pl.Series([type(low)(printed_cut(tree))], dtype=tested).item()
    assert table["x"][0] <= cut < table["x"][1]


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_tiny_values(algorithm):
    tree = fit({"x": [1e-9, 2e-9, 3e-9, 4e-9], "y": list("AABB")}, algorithm=algorithm)
    assert tree["impurity"][1:].to_list() == [0, 0]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("x", [(0.1, 0.2), (0.6, 0.8), (-0.2, -0.1)])
def test_value_at_the_cut(kind, x):
    tree = fit({"x": np.array(x, kind), "y": ["A", "B"]})
    cut = kind(printed_cut(tree))
    assert len(printed_cut(tree)) <= 5
    around = np.array([np.nextafter(cut, kind(-1)), cut, np.nextafter(cut, kind(1))])
    assert predictions({"x": around}, tree) == ["A", "A", "B"]


def test_printed_cuts_differ():
    tree = fit({"x": [0.001, 0.002, 0.003], "y": list("ABA")})
    assert conditions(tree) == ["x <= 0.0015", "x > 0.0015", "x <= 0.0025", "x > 0.0025"]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_close_times(unit):
    x = pl.Series([datetime(2024, 1, 1) + timedelta(seconds=i) for i in range(60)])
    y = ["A"] * 25 + ["B"] * 35
    tree = fit({"x": x, "y": y})
    assert conditions(tree)[0] == "x <= 2024-01-01 00:00:24"
    assert predictions({"x": x.cast(pl.Datetime(unit))}, tree) == y


def test_digits_as_text():
    assert conditions(fit({"x": ["01234", "1234"], "y": ["A", "B"]})) == ["x = 01234", "x = 1234"]


def test_many_rows():
    rows = 2**24 + 10
    tree = fit({"x": np.zeros(rows, np.int8), "y": np.full(rows, 3, np.float32)})
    assert tree["n", "prediction"].rows() == [(rows, 3)]


@each_path
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1, 1e90])
def test_the_scale_of_the_target_does_not_matter(criterion, scale):
    tree = fit({"x": [1, 2, 3, 4], "y": np.array([1.0, 1, 3, 3]) * scale}, criterion=criterion)
    assert conditions(tree) == ["x <= 2", "x > 2"]


@each_path
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("w", [np.ones(100), np.linspace(0.1, 3, 100)], ids=["equal", "unequal"])
def test_constant_target(criterion, w):
    tree = fit({"x": range(100), "y": [1234.567] * 100, "w": w}, criterion=criterion)
    assert tree["prediction", "impurity"].rows() == [(1234.567, 0)]


@each_path
def test_cancellation():
    tree = fit({"x": [1, 2, 3, 4], "y": 1e9 + np.array([0, 0, 1, 1])})
    assert tree["impurity"].to_list() == [0.25, 0, 0]


@each_path
def test_null_side():
    tree = fit({"x": [None, None, 1, 2, 8, 9], "y": [5.0, 5, 5, 5, 1, 1]})
    assert conditions(tree) == ["x <= 5 or null", "x > 5"]
    assert tree["impurity"][1:].to_list() == [0, 0]


@each_path
@pytest.mark.parametrize(
    "x", [[7, 7, None, None], [7.0, 7.0, math.nan, None], ["a", "a", None, None]]
)
def test_null_is_the_signal(x):
    tree = fit({"x": x, "y": list("AABB")})
    assert predictions({"x": x}, tree) == list("AABB")
    assert predictions({"x": x}, tree, "rule")[2] == "x is null"


@pytest.mark.parametrize(("low", "expected"), [(10, "high"), (90, "low")])
@pytest.mark.parametrize("missing", [None, math.nan])
def test_first_null_at_scoring(low, expected, missing):
    tree = fit({"x": [1] * low + [9] * (100 - low), "y": ["low"] * low + ["high"] * (100 - low)})
    assert predictions({"x": [missing]}, tree) == [expected]


@pytest.mark.parametrize("dtype", [pl.Enum(["b", "a"]), pl.String, pl.Categorical])
def test_levels_match_by_label(dtype):
    tree = fit({"x": pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])), "y": ["A", "B"]})
    assert predictions({"x": pl.Series(["b", "a"], dtype=dtype)}, tree) == ["B", "A"]


def test_new_level_takes_the_heaviest_branch():
    tree = fit({"x": ["a", "b", "b", None], "y": [0.0, 10, 10, 50]})
    assert predictions({"x": ["z", None, "a"]}, tree) == [10, 50, 0]


def test_unreachable_levels():
    table = {"x": pl.Series(list("SML"), dtype=pl.Enum(list("SML"))), "y": [0.0, 1, 100]}
    assert predictions(table, fit(table, ordered="x"), "rule") == ["x = S", "x = M", "x = L"]


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_awkward_levels(algorithm):
    levels = ["", "a,a", "it's", "null", "\n", '"', "\0", "*", "^a$"]
    table = {"x": [*levels, None], "y": [*levels, "none"]}
    tree = fit(table, algorithm=algorithm)
    assert predictions(table, tree) == table["y"]
    assert len(set(predictions(table, tree, "rule"))) == 10
    assert len(tree.dtree.to_text().splitlines()) == tree.height


@each_path
@pytest.mark.parametrize("x", [[1, 2, 3, 4], list("abcd")])
def test_identical_columns(x):
    assert set(fit({"b": x, "a": x, "y": list("ABAC")})["feature"]) == {"b", None}


@each_path
def test_count_weights():
    table = {"x": [0, 1], "y": ["A", "B"], "w": [50, 50]}
    assert fit(table, min_samples_leaf=5)["n"].to_list() == [100, 50, 50]
    assert fit(table, min_samples_leaf=51).height == 1


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
def test_weights_that_sum_to_one(algorithm):
    tree = fit(
        {"x": [0] * 5 + [1] * 5, "y": list("AAAAABBBBB"), "w": [0.1] * 10}, algorithm=algorithm
    )
    assert tree["n"].to_list() == pytest.approx([1, 0.5, 0.5])


@each_path
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "w",
    [[1, 1, 1e-200, 1e-200], [1e-200, 1e-200, 1, 1], [1e-300] * 4, [1e200, 1e200, 1, 1]],
    ids=str,
)
def test_extreme_weights(criterion, w):
    table = pl.DataFrame({"x": range(4), "y": [1, 2, 1, 2], "w": np.array(w)})
    tree = fit(table, criterion=criterion)
    assert tree.height >= 3
    for output in (tree, tree.dtree.importance(), table.dtree.score(tree)):
        assert all(own.is_finite().all() for own in output.select(pl.selectors.float()))


def test_class_weights_steer_labels_and_leave_rates_real():
    table = {"x": [0] * 90 + [1] * 10, "y": [False] * 97 + [True] * 3}
    tree = fit(table, class_weight="balanced")
    assert predictions({"x": [1]}, fit(table)) == [False]
    assert predictions({"x": [1]}, tree) == [True]
    assert predictions({"x": [1]}, tree, "proba") == [{"false": 0.7, "true": 0.3}]
    assert tree["n"].to_list() == [100, 90, 10]


@each_path
def test_zero_gain():
    table = {"same": [1] * 4, "a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    assert predictions(table, fit(table)) == table["y"]
    assert fit(table, algorithm="id3").height == 1


@each_path
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize(
    "x",
    [
        pl.Series([5, 5]),
        pl.Series([5]),
        *(
            pl.Series([None] * 2, dtype=d)
            for d in (pl.Null, pl.Float64, pl.String, pl.Enum([]), pl.Date)
        ),
    ],
    ids=lambda x: f"{len(x)}-{x.dtype}",
)
def test_nothing_to_split(algorithm, x):
    table = pl.DataFrame({"x": x, "y": ["A", "B"][: len(x)]})
    tree = fit(table, algorithm=algorithm)
    assert tree.height == 1
    assert tree.dtree.importance().rows() == [("x", 0)]
    assert table.select(tree.dtree.expr())["prediction"].to_list() == ["A"] * len(x)


def test_deep_tree():
    table = pl.DataFrame({"x": range(2400), "y": [0, 1] * 1200})
    fit(table).write_parquet(file := io.BytesIO())
    tree = pl.read_parquet(file.getvalue())
    assert tree["depth"].max() == 2399
    assert table.dtree.score(tree)["accuracy"].item() == 1
    assert predictions(table, tree, "rule")[2000] == "1999 < x <= 2000"
    assert len(tree.dtree.to_text().splitlines()) == tree.height


@pytest.mark.parametrize("name", ["R&D <1>", 'a"b', "*", "^x$", "0", "w", "target"])
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_names_are_literal(name, kind):
    table = kind({"x": [5, 5], name: [1, 2], "y": ["A", "B"]})
    tree = pdt.fit(table, "y", prune=None)
    assert f"{name} <= 1" in tree.dtree.to_text()
    assert table.lazy().select(tree.dtree.expr()).collect()["prediction"].to_list() == ["A", "B"]
    assert pdt.score(table, tree)["accuracy"].item() == 1
    assert pdt.entropy(table, "y", given=name) == 0
    assert pdt.gains(table, "y")["feature"][0] == name
    assert pdt.score(table, pdt.fit(table, name, prune=None))["accuracy"].item() == 1
    assert pdt.fit(table, "y", weight=name, prune=None)["n"].to_list() == [3]


def test_columns_match_by_name():
    tree = fit({"a": [0, 0, 1, 1], "unused": [0] * 4, "b": [0, 1, 0, 1], "y": list("ABCD")})
    assert predictions({"b": [1, 0], "a": [0, 1]}, tree) == ["B", "C"]


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize("call", [pdt.predict, pdt.score])
def test_missing_column(kind, call):
    with pytest.raises(pdt.DataError, match="'age'"):
        call(kind({"y": ["A"]}), fit({"age": [1, 2], "y": ["A", "B"]}))

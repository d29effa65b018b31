"""How the target, the weight and the features are chosen and read."""

import math
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest

import polars_dtree as pdt
from tests.support import fit, predictions

TABLE = pl.DataFrame(
    {"delay": [0, 10, 20, 30], "a": [1, 2, 3, 4], "b": list("ppqq"), "k": [1, 1, 2, 2]}
)
each_kind = pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])


def features_of(tree):
    return sorted(tree.dtree.importance()["feature"])


@pytest.mark.parametrize(
    ("y", "options", "is_classes"),
    [
        (["a", "b"], {}, True),
        ([True, False], {}, True),
        ([0.0, 1.0], {}, False),
        ([Decimal(0), Decimal(1)], {}, False),
        ([4], {}, True),
        ([-5, 900], {}, True),
        (range(21), {}, False),
        (range(3), {"algorithm": "id3"}, True),
        (range(3), {"criterion": "entropy"}, True),
        (range(3), {"criterion": "poisson"}, False),
        ([True, False], {"task": "regression"}, False),
        ([0] * 30_000 + list(range(21)), {}, False),
    ],
)
def test_task(y, options, is_classes):
    assert ("counts" in fit({"x": [0] * len(y), "y": y}, **options)) == is_classes


@pytest.mark.parametrize("distinct", [3, 20])
def test_a_few_integers_need_a_task(distinct):
    with pytest.raises(pdt.OptionError, match="task="):
        fit({"x": range(distinct), "y": range(distinct)})


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (pl.Series(["é", "a", "Z"]), ["Z", "a", "é"]),
        (pl.Series(["é", "a", "Z"], dtype=pl.Categorical), ["Z", "a", "é"]),
        (pl.Series([10, -1, 2]), ["-1", "2", "10"]),
        (pl.Series(["a", "b", "b"], dtype=pl.Enum(["b", "c", "a"])), ["b", "c", "a"]),
    ],
)
def test_order_of_classes(y, classes):
    assert fit({"x": range(3), "y": y}, task="classification")["counts"].struct.fields == classes


@each_kind
@pytest.mark.parametrize(
    "y", [["A", None, "B", None], [1.0, math.nan, 2.0, None], [0, None, 1, None]]
)
def test_missing_targets_are_left_out_with_one_warning(kind, y):
    table = kind({"x": [1, 2, 9, 3], "y": y})
    with pytest.warns(UserWarning, match="2 of 4 rows") as caught:
        tree = table.dtree.fit("y", prune=None)
    assert [warning.filename for warning in caught] == [__file__]
    assert tree["condition", "n"].rows() == [(None, 2), ("x <= 5", 1), ("x > 5", 1)]


def test_rows_without_weight_leave_no_trace():
    table = pl.DataFrame({"x": ["b", "a", "c", None], "y": list("BACD"), "w": [1, 0, 1, 0]})
    assert fit(table, algorithm="id3").equals(fit(table.filter(w=1), algorithm="id3"))


@each_kind
@pytest.mark.parametrize(
    "target",
    [
        pl.col("delay") > 15,
        (pl.col("delay") > pl.col("delay").mean()).alias("a"),
        cs.starts_with("del").as_expr() > 15,
        pl.col("^del.*$") > 15,
        pl.nth(0) > 15,
        pl.sum_horizontal(cs.by_name("delay")) > 15,
    ],
    ids=str,
)
def test_what_the_target_and_weight_read_is_not_a_feature(kind, target):
    tree = kind(TABLE).dtree.fit(target, weight=pl.col("k") * 2, prune=None)
    assert features_of(tree) == ["a", "b"]
    assert tree["n"][0] == 12
    assert predictions(TABLE, tree) == [False, False, True, True]
    assert kind(TABLE).dtree.score(tree, target=target, weight="k")["accuracy"].item() == 1


@each_kind
def test_positions_count_the_columns_that_are_not_used(kind):
    tree = kind(TABLE).dtree.fit(pl.nth(2), ["k"], weight=pl.nth(1), prune=None)
    assert tree["prediction", "n"].rows() == [("q", 10), ("p", 3), ("q", 7)]


@each_kind
def test_an_expression_must_be_passed_again(kind):
    tree = TABLE.dtree.fit(pl.col("delay") > 15, weight=pl.lit(2), prune=None)
    with pytest.raises(pdt.OptionError, match="target="):
        kind(TABLE).dtree.score(tree, weight="k")
    with pytest.raises(pdt.OptionError, match="weight="):
        kind(TABLE).dtree.score(tree, target=pl.col("delay") > 15)


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("a", ["a"]),
        (["a", "b", "a"], ["a", "b"]),
        (cs.numeric(), ["a", "k"]),
        (pl.exclude("k"), ["a", "b"]),
        (pl.col("^[ab]$"), ["a", "b"]),
        ([cs.string(), "k"], ["b", "k"]),
        (["delay"], ["delay"]),
        ({"delay": 0, "a": 0}.keys(), ["a", "delay"]),
    ],
)
def test_features(features, expected):
    assert features_of(TABLE.dtree.fit(pl.col("delay") > 15, features, prune=None)) == expected

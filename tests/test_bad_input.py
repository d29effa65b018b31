"""Bad input raises one of our errors, and it names what is wrong."""

import math
from datetime import date

import polars as pl
import pytest

import polars_dtree as pdt
from tests.support import fit

TABLE = pl.DataFrame({"age": [1, 2], "size": ["S", "M"], "y": ["A", "B"], "amount": [-1.0, 2.0]})
each_kind = pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
each_call = pytest.mark.parametrize(
    "call",
    [
        lambda table, target, **options: pdt.fit(table, target, prune=None, **options),
        pdt.gains,
        pdt.entropy,
        lambda table, target, **options: pdt.score(
            table, fit(TABLE, features="age"), target=target, **options
        ),
    ],
    ids=["fit", "gains", "entropy", "score"],
)


@each_kind
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_dept": 3}, "Did you mean 'max_depth'"),
        ({"algorithm": "chaid"}, "algorithm"),
        ({"task": "ranking"}, "task"),
        ({"criterion": "mae"}, "criterion"),
        ({"missing": None}, "missing"),
        ({"max_depth": -1}, "max_depth"),
        ({"max_depth": 2.5}, "max_depth"),
        ({"max_leaves": 0}, "max_leaves"),
        ({"min_samples_leaf": -1}, "min_samples_leaf"),
        ({"min_samples_split": "2"}, "min_samples_split"),
        ({"min_gain": math.nan}, "min_gain"),
        ({"threads": 0}, "threads"),
        ({"seed": True}, "seed"),
        ({"features": ["agee"]}, "Did you mean 'age'"),
        ({"features": pl.selectors.by_name("nope")}, "nope"),
        ({"features": []}, "no features"),
        ({"features": [0]}, "features"),
        ({"features": pl.col("age") + 1}, "with_columns"),
        ({"features": ["y"]}, "target 'y'"),
        ({"target": pl.col("y"), "features": ["y"]}, "target 'y'"),
        ({"ordered": "size"}, "Enum"),
        ({"ordered": "nope"}, "nope"),
        ({"class_weight": {"C": 1}}, "'C'"),
        ({"class_weight": {"A": -1}}, "class_weight"),
        ({"class_weight": {"A": 0, "B": 0}}, "class_weight"),
        ({"class_weight": "equal"}, "balanced"),
        ({"task": "regression"}, "'y'"),
        ({"task": "regression", "criterion": "gini"}, "squared_error"),
        ({"algorithm": "id3", "criterion": "gini"}, "cart"),
        ({"target": "amount", "algorithm": "id3"}, "cart"),
        ({"target": "amount", "criterion": "poisson"}, "negative"),
        ({"target": "amount", "class_weight": "balanced"}, "regression"),
        ({"target": pl.col("amount") / 0}, "infinite"),
        ({"target": pl.col("amount") * 1e-200}, "Rescale"),
        ({"target": pl.lit(date(2024, 1, 1))}, "Date"),
    ],
)
def test_options_of_fit(kind, options, message):
    with pytest.raises(pdt.DTreeError, match=message) as caught:
        pdt.fit(kind(TABLE), **{"target": "y", "prune": None} | options)
    assert isinstance(caught.value, (ValueError, TypeError))


@each_kind
@each_call
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("nope", "'nope'"),
        (pl.col("nope") > 1, "'nope'"),
        (["y"], "target"),
        (pl.col("y", "size"), "one column"),
        (pl.col("y").cast(pl.Int64), "target"),
        (pl.col("y").append(pl.col("y")), "target"),
        (pl.lit(None), "missing in every row"),
        (pl.concat_list("y"), "List"),
    ],
    ids=str,
)
def test_targets(kind, call, target, message):
    with pytest.raises(pdt.DTreeError, match=message):
        call(kind(TABLE), target)


@each_kind
@each_call
@pytest.mark.parametrize(
    "weights",
    [[1, -1], [1, None], [1, math.nan], [1, math.inf], [0, 0], ["1", "2"], [[1], [2]], [1e308] * 2],
    ids=str,
)
def test_weights(kind, call, weights):
    table = TABLE.with_columns(w=pl.Series(weights, strict=False))
    with pytest.raises(pdt.DTreeError, match="weight"):
        call(kind(table), "y", weight="w")


@each_kind
@each_call
def test_empty_table(kind, call):
    with pytest.raises(pdt.DataError, match="no rows"):
        call(kind(TABLE.clear()), "y")


@each_call
@pytest.mark.parametrize("table", [None, {"y": [1]}, TABLE["y"], TABLE.to_arrow()["y"]], ids=type)
def test_not_a_table(call, table):
    with pytest.raises(pdt.DataTypeError, match="Polars frame"):
        call(table, "y")


@pytest.mark.parametrize("values", [[[1], [2]], [{"a": 1}] * 2, [b"a", b"b"], [object()] * 2])
def test_nested_or_binary_feature(values):
    table = TABLE.with_columns(odd=pl.Series(values))
    with pytest.raises(pdt.DataTypeError, match="'odd'"):
        fit(table)
    assert fit(table, features="age").height == 3


def test_too_many_classes():
    with pytest.raises(pdt.DataError, match="1000 classes"):
        fit({"x": range(1001), "y": range(1001)}, task="classification")


@pytest.mark.parametrize(
    ("output", "message"), [("probability", "'proba'"), ("proba", "regression")]
)
def test_output(output, message):
    with pytest.raises(pdt.OptionError, match=message):
        TABLE.dtree.predict(TABLE.dtree.fit("amount", prune=None), output=output)


@pytest.mark.parametrize("name", [n for n in pdt.__all__ if n.islower() and n != "datasets"])
def test_every_call_names_an_unknown_option(name):
    with pytest.raises(pdt.OptionError, match=f"{name} has no option 'colour'"):
        getattr(TABLE.dtree, name)(colour=1)

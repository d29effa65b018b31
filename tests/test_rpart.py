"""With rpart's settings, CART gives rpart's tree, predictions and importance."""

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from benchmarks.classics import RPART_SETTINGS
from polars_dtree.model.reading import read_tree
from tests.reference import load_expected, load_table
from tests.support import predictions

TABLES = [
    "adult", "california_housing", "car", "cpu", "credit_g", "diabetes", "diamonds", "flights",
    "hypothyroid", "iris", "letter", "loan", "military", "mushroom", "nursery", "penguins",
    "segment", "shuttle", "weather_nominal", "weather_numeric",
]  # fmt: skip

# From rpart 4.1.19 on the penguins: each leaf's size and prediction, and the importances.
RECORDED = {
    "species": (
        {151: "Adelie", 63: "Chinstrap", 7: "Chinstrap", 123: "Gentoo"},
        {"flipper_length_mm": 0.241481, "bill_length_mm": 0.236263, "bill_depth_mm": 0.199761,
         "body_mass_g": 0.169651, "island": 0.152844},
    ),
    "sex": (
        {83: "female", 11: "female", 19: "male", 49: "female", 7: "male", 164: "male"},
        {"bill_depth_mm": 0.417352, "body_mass_g": 0.275807, "bill_length_mm": 0.127501,
         "flipper_length_mm": 0.112036, "island": 0.035990, "species": 0.031315},
    ),
    "body_mass_g": (
        {109: 3420.642, 110: 3998.182, 61: 4670.492, 62: 5475.0},
        {"bill_depth_mm": 0.234284, "flipper_length_mm": 0.233972, "species": 0.220138,
         "island": 0.141651, "bill_length_mm": 0.113030, "sex": 0.056926},
    ),
}  # fmt: skip


def importances(tree):
    return dict(tree.dtree.importance().filter(pl.col("importance") > 0).rows())


def fit_reference(name):
    table, entry = load_table(name)
    labelled = table.drop_nulls(entry["target"])
    return table, labelled.dtree.fit(entry["target"], entry["features"], **RPART_SETTINGS)


def assert_same_nodes_and_predictions(table, tree, expected):
    # rpart orders siblings by their mean response, so nodes are compared as a set.
    ours = zip(tree["depth"], tree["n"], tree["feature"].fill_null(""), strict=True)
    theirs = [
        (node["node"].bit_length() - 1, node["n"], node["var"] or "") for node in expected["frame"]
    ]
    assert sorted(ours) == sorted(theirs)
    if classes := expected["classes"]:
        assert predictions(table, tree) == [classes[k] for k in expected["train_pred"]]
    else:
        np.testing.assert_allclose(table.dtree.predict(tree), expected["train_pred"], rtol=1e-9)


@pytest.mark.parametrize("target", RECORDED)
def test_penguins_give_rparts_trees(target):
    leaves, importance = RECORDED[target]
    tree = pdt.datasets.penguins().drop_nulls(target).dtree.fit(target, **RPART_SETTINGS)
    assert dict(tree.filter("is_leaf")["n", "prediction"].rows()) == pytest.approx(leaves)
    assert importances(tree) == pytest.approx(importance, abs=1e-6)


@pytest.mark.parametrize("name", TABLES)
def test_tree_predictions_and_importance_are_rparts(name):
    (table, tree), expected = fit_reference(name), load_expected("rpart", name)
    assert_same_nodes_and_predictions(table, tree, expected)
    credit = expected["variable_importance"] or {}
    shares = {feature: own / sum(credit.values()) for feature, own in credit.items()}
    assert importances(tree) == pytest.approx(shares)


def test_soybean_differs_by_one_tie_and_by_perfect_surrogates():
    """At one node three features gain the same, and rpart's rounding picks `stem-cankers`."""
    expected = load_expected("rpart", "soybean")
    (tied,) = (node for node in expected["frame"] if node["node"] == 22)
    rivals = {rival["var"]: rival["improve"] for rival in tied["competitors"]}
    assert rivals["precip"] == pytest.approx(tied["split"]["improve"], rel=1e-12)
    table, tree = fit_reference("soybean")
    assert tree.filter(n=tied["n"])["feature"].item() == "precip"
    assert tree.height == expected["size"]
    assert predictions(table, tree) == [expected["classes"][k] for k in expected["train_pred"]]

    model, compared = read_tree(tree), 0
    splits = dict(zip(map(tuple, model.counts.tolist()), model.splits, strict=True))
    for node in expected["frame"]:
        if node is not tied and (split := splits.get(tuple(node["class_counts"]))):
            assert expected["features"][split.feature] == node["var"]
            ours = [s.adjusted_agreement for s in split.surrogates if s.adjusted_agreement < 1]
            assert ours == pytest.approx([s["adj"] for s in node["surrogates"]][: len(ours)])
            compared += 1
    assert compared >= expected["leaves"] - 3


def test_a_perfect_copy_is_a_surrogate():
    x = [*"a" * 12, *"b" * 30]
    tree = pl.DataFrame({"x": x, "copy": x, "y": x}).dtree.fit("y", **RPART_SETTINGS)
    assert predictions({"x": pl.Series([None], dtype=pl.String), "copy": ["a"]}, tree) == ["a"]
    assert importances(tree) == {"x": 0.5, "copy": 0.5}

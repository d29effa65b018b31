"""C4.5 grows and prunes the tree that Weka's J48 does."""

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from polars_dtree.model.reading import read_tree
from tests.reference import load_expected, load_table
from tests.support import fit, predictions

TABLES = [
    "adult", "car", "credit_g", "diabetes", "hypothyroid", "iris", "letter", "loan", "mushroom",
    "nursery", "penguins", "segment", "shuttle", "soybean", "weather_nominal", "weather_numeric",
]  # fmt: skip
PRUNINGS = {"pruned": "auto", "unpruned": None}

# Printed by Weka 3.6.14 for the bundled tables, with levels in code point order.
RECORDED = [
    (
        pdt.datasets.loan(language="en"),
        "approved",
        """
owns_house = no
|   has_job = no: no (6.0)
|   has_job = yes: yes (3.0)
owns_house = yes: yes (6.0)""",
    ),
    (
        pdt.datasets.weather(numeric=True),
        "play",
        """
outlook = overcast: yes (4.0)
outlook = rainy
|   windy = false: yes (3.0)
|   windy = true: no (2.0)
outlook = sunny
|   humidity <= 75: yes (2.0)
|   humidity > 75: no (3.0)""",
    ),
    (
        pdt.datasets.penguins(),
        "species",
        """
flipper_length_mm <= 206
|   bill_length_mm <= 43.3
|   |   bill_length_mm <= 42.3: Adelie (139.81/1.41)
|   |   bill_length_mm > 42.3
|   |   |   sex = female: Chinstrap (4.02/0.02)
|   |   |   sex = male: Adelie (7.04/0.02)
|   bill_length_mm > 43.3
|   |   island = Biscoe: Gentoo (2.18/1.0)
|   |   island = Dream: Chinstrap (59.0/1.0)
|   |   island = Torgersen: Adelie (2.18)
flipper_length_mm > 206
|   island = Biscoe: Gentoo (122.38)
|   island = Dream: Chinstrap (6.0/1.0)
|   island = Torgersen: Adelie (1.38)""",
    ),
    (
        pdt.datasets.penguins().drop_nulls("sex"),
        "sex",
        """
body_mass_g <= 3700
|   bill_depth_mm <= 18.5: female (83.0/2.0)
|   bill_depth_mm > 18.5
|   |   bill_length_mm <= 38.9: female (11.0/2.0)
|   |   bill_length_mm > 38.9
|   |   |   species = Adelie: male (9.0)
|   |   |   species = Chinstrap
|   |   |   |   bill_length_mm <= 47.8: female (3.0)
|   |   |   |   bill_length_mm > 47.8: male (7.0)
|   |   |   species = Gentoo: male (0.0)
body_mass_g > 3700
|   bill_depth_mm <= 14.8
|   |   body_mass_g <= 5250: female (51.0)
|   |   body_mass_g > 5250: male (5.0)
|   bill_depth_mm > 14.8
|   |   body_mass_g <= 5000
|   |   |   bill_depth_mm <= 17.9
|   |   |   |   species = Adelie
|   |   |   |   |   bill_length_mm <= 39.6: female (5.0/1.0)
|   |   |   |   |   bill_length_mm > 39.6: male (4.0)
|   |   |   |   species = Chinstrap: female (3.0)
|   |   |   |   species = Gentoo
|   |   |   |   |   flipper_length_mm <= 219
|   |   |   |   |   |   bill_length_mm <= 48.8: female (6.0)
|   |   |   |   |   |   bill_length_mm > 48.8: male (3.0/1.0)
|   |   |   |   |   flipper_length_mm > 219: male (3.0)
|   |   |   bill_depth_mm > 17.9: male (89.0/7.0)
|   |   body_mass_g > 5000: male (51.0)""",
    ),
]


def j48_lines(tree):
    for node in tree[1:].iter_rows(named=True):
        wrong = round(node["n"] - node["counts"][node["prediction"]], 2)
        leaf = f": {node['prediction']} ({round(node['n'], 2)}{f'/{wrong}' if wrong else ''})"
        yield "|   " * (node["depth"] - 1) + node["condition"] + leaf * node["is_leaf"]


@pytest.mark.parametrize(("table", "target", "text"), RECORDED, ids=[row[1] for row in RECORDED])
def test_bundled_tables_give_j48s_trees(table, target, text):
    assert list(j48_lines(table.dtree.fit(target, algorithm="c45"))) == text.splitlines()[1:]


@pytest.mark.parametrize("pruning", PRUNINGS)
@pytest.mark.parametrize("name", TABLES)
def test_tree_and_predictions_are_j48s(name, pruning):
    (table, entry), results = load_table(name), load_expected("j48", name)
    expected, nodes = results[pruning], results[pruning]["nodes"]
    tree = table.dtree.fit(
        entry["target"], entry["features"], algorithm="c45", prune=PRUNINGS[pruning]
    )
    model = read_tree(tree)
    assert tree["depth", "feature"].rows() == [(n["depth"], n.get("feature")) for n in nodes]
    np.testing.assert_allclose(model.counts, [node["weights"] for node in nodes], atol=1e-8)
    # Among values within 1e-6 of each other, J48 cuts at the one that it met first.
    cuts = np.array([split and split.cut for split in model.splits], float)
    thresholds = np.array([node.get("threshold") for node in nodes], float)
    np.testing.assert_allclose(cuts, thresholds, rtol=0, atol=1e-6 * (name == "segment"))
    assert predictions(table, tree) == [results["classes"][k] for k in expected["train_pred"]]
    if expected.get("train_proba"):
        rates = table.dtree.predict(tree, output="proba").struct.unnest()
        np.testing.assert_allclose(rates, expected["train_proba"], atol=1e-9)


@pytest.mark.parametrize("name", ["credit_g", "diabetes", "hypothyroid", "penguins", "soybean"])
def test_held_out_predictions_are_j48s(name):
    (table, entry), results = load_table(name), load_expected("j48", name)
    levels = results["levels"] | {entry["target"]: results["classes"]}
    table = table.cast({column: pl.Enum(own) for column, own in levels.items()})
    for fold in range(10):
        held_out = pl.int_range(pl.len()) % 10 == fold
        tree = table.filter(~held_out).dtree.fit(entry["target"], algorithm="c45")
        expected = [results["classes"][k] for k in results["pruned"]["cv"]["pred"][fold::10]]
        assert predictions(table.filter(held_out), tree) == expected


def test_tiny_values_survive_pruning():
    table = {"x": [1e-9, 2e-9, 3e-9, 4e-9], "y": list("AABB")}
    assert predictions(table, fit(table, algorithm="c45", prune="auto")) == table["y"]


def test_a_missing_value_is_shared_among_the_branches():
    tree = fit({"x": [*"aaaaaabb", None], "y": list("AAAAAABBB")}, algorithm="c45")
    assert tree["n"].to_list() == [9, 6.75, 2.25]
    blended = predictions({"x": pl.Series([None], dtype=pl.String)}, tree, "proba")
    assert blended == [pytest.approx({"A": 6 / 9, "B": 3 / 9})]

"""ID3 grows the textbook's tree, and Weka's."""

import polars as pl
import pytest

import polars_dtree as pdt
from tests.reference import load_expected, load_table
from tests.support import fit, predictions

TABLES = ["loan", "weather_nominal", "car", "nursery"]


def test_loan_figures():
    loan = pdt.datasets.loan()
    assert loan.dtree.entropy("类别") == pytest.approx(0.971, abs=5e-4)
    assert loan.dtree.entropy("类别", given="年龄") == pytest.approx(0.888, abs=5e-4)
    gains = loan.dtree.gains("类别")
    assert gains["feature"].to_list() == ["有自己的房子", "信贷情况", "有工作", "年龄"]
    assert gains["gain"].to_list() == pytest.approx([0.420, 0.363, 0.324, 0.083], abs=5e-4)
    assert gains["gini"].to_list() == pytest.approx([0.27, 0.32, 0.32, 0.44], abs=5e-3)
    tree = loan.dtree.fit("类别", algorithm="id3")
    assert tree["feature"].to_list() == ["有自己的房子", "有工作", None, None, None]


@pytest.mark.parametrize(("min_gain", "nodes"), [(0.41, 5), (0.43, 1)])
def test_min_gain_is_the_textbook_threshold(min_gain, nodes):
    assert pdt.datasets.loan().dtree.fit("类别", algorithm="id3", min_gain=min_gain).height == nodes


def weka_lines(tree):
    for node in tree[1:].iter_rows(named=True):
        label = node["prediction"] if node["n"] else "null"
        yield "|  " * (node["depth"] - 1) + node["condition"] + f": {label}" * node["is_leaf"]


@pytest.mark.parametrize("name", TABLES)
def test_tree_is_wekas(name):
    (table, entry), expected = load_table(name), load_expected("id3", name)
    tree = table.dtree.fit(entry["target"], entry["features"], algorithm="id3")
    assert list(weka_lines(tree)) == expected["tree_text"].splitlines()[3:]
    assert predictions(table, tree) == [expected["classes"][k] for k in expected["train_pred"]]


@pytest.mark.parametrize("name", TABLES)
def test_held_out_predictions_are_wekas(name):
    (table, entry), expected = load_table(name), load_expected("id3", name)
    table = table.cast({column: pl.Enum(levels) for column, levels in expected["levels"].items()})
    for fold in range(10):
        held_out = pl.int_range(pl.len()) % 10 == fold
        tree = table.filter(~held_out).dtree.fit(entry["target"], algorithm="id3")
        leaves = tree[predictions(table.filter(held_out), tree, "node")]
        # Weka declines to predict at an empty leaf.
        found = [
            expected["classes"].index(k) if n else None for k, n in leaves["prediction", "n"].rows()
        ]
        assert found == expected["cv"]["pred"][fold::10]


def test_an_empty_branch_predicts_as_its_parent():
    x = pl.Series(list("aaabbcc"), dtype=pl.Enum(list("abcd")))
    tree = fit({"x": x, "y": list("AAABBBB")}, algorithm="id3")
    assert tree["n"].to_list() == [7, 3, 2, 2, 0]
    assert predictions({"x": ["d", "new", None]}, tree) == ["B", "A", "A"]
    assert predictions({"x": ["d"]}, tree, "proba") == [pytest.approx({"A": 3 / 7, "B": 4 / 7})]


def test_numbers_are_levels_and_nulls_get_a_branch():
    tree = fit({"x": [10.0, 2.0, None, float("nan")], "y": list("ABCC")}, algorithm="id3")
    assert tree["condition"].to_list() == [None, "x = 2", "x = 10", "x is null"]
    assert predictions({"x": [10, 2, None]}, tree) == list("ABC")


def test_many_numbers_are_refused():
    with pytest.raises(pdt.DataError, match=r"'x'.*C4\.5"):
        fit({"x": range(100), "y": list("AB") * 50}, algorithm="id3")

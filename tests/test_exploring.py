"""entropy and gains equal a naive computation."""

import math
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

from tests.oracle import Oracle
from tests.support import COLUMNS, fit, forced, in_odd_chunks, random_table

KINDS = ["few_levels", "flag", "ties", "normal", "infinite", "constant", "nine_levels"]
each_weighing = pytest.mark.parametrize("weights", [None, "whole", "fractional"])


def bits(weights):
    return -sum(w / sum(weights) * math.log2(w / sum(weights)) for w in weights if w)


def tallies(table, given):
    groups = defaultdict(Counter)
    for row in table.fill_nan(None).iter_rows(named=True):
        groups[tuple(row[name] for name in given)][row["y"]] += row.get("w", 1)
    return [list(group.values()) for group in groups.values()]


def conditional_entropy(table, given):
    groups = tallies(table, given)
    return sum(sum(group) * bits(group) for group in groups) / sum(map(sum, groups))


def best_gains(table, **options):
    """The root's impurity, and the most of it that each feature's two-way splits remove."""
    oracle = Oracle(table, options)
    rows = np.flatnonzero(oracle.weights)
    found, total = oracle.candidates(rows), oracle.weights.sum()
    return oracle.loss(oracle.statistics(rows).sum(axis=0)) / total, {
        name: max([0, *(one.gain for one in found if one.feature == name)]) / total
        for name in oracle.features
    }


@each_weighing
@pytest.mark.parametrize("given", [[], ["x0"], ["x4"], ["x1", "x2"], ["y"]], ids=str)
def test_entropy(weights, given):
    table = random_table(0, 300, KINDS, "entropy", 3, 0.1, weights)
    found = table.dtree.entropy("y", given or None, weight=weights and "w")
    assert found == pytest.approx(conditional_entropy(table, given))


@each_weighing
@pytest.mark.parametrize(("classes", "nulls"), [(2, 0), (2, 0.1), (4, 0.1)])
def test_gains_for_classes(weights, classes, nulls):
    table = random_table(classes, 900, KINDS, "entropy", classes, nulls, weights)
    gains = table.dtree.gains("y", task="classification", weight=weights and "w")
    gini, gini_gains = best_gains(table, criterion="gini")
    entropy, cut_gains = best_gains(table, criterion="entropy", missing="branch")
    assert sorted(gains["feature"]) == sorted(cut_gains)
    assert gains["gain"].is_sorted(descending=True)
    for name, split, left, gain, split_info, ratio, left_gini in gains.rows():
        parted = table
        if table[name].dtype.is_numeric():
            assert gain == pytest.approx(cut_gains[name], abs=1e-12)
            cut = float(split.split()[2]) if split and "<=" in split else math.inf
            parted = table.fill_nan(None).with_columns(pl.col(name) <= cut)
        assert left == pytest.approx(conditional_entropy(parted, [name]))
        assert gain == pytest.approx(entropy - left, abs=1e-12)
        assert split_info == pytest.approx(bits([*map(sum, tallies(parted, [name]))]))
        assert ratio == pytest.approx(gain / (split_info or 1))
        assert left_gini == pytest.approx(gini - gini_gains[name])


@each_weighing
def test_gains_for_regression(weights):
    table = random_table(1, 900, KINDS, "squared_error", nulls=0.1, weights=weights)
    gains = table.lazy().dtree.gains("y", weight=weights and "w")
    expected = best_gains(table, criterion="squared_error")[1]
    assert dict(gains["feature", "gain"].rows()) == pytest.approx(expected)


@pytest.mark.parametrize("y", [["A"] * 3, [1.5] * 3])
def test_nothing_is_gained_about_a_constant(y):
    gains = pl.DataFrame({"b": [1, 2, 3], "a": list("pqr"), "y": y}).dtree.gains("y")
    assert gains["feature", "gain"].rows() == [("b", 0), ("a", 0)]
    assert gains["split"][0] is None


@each_weighing
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_gains_of_a_long_table_are_those_of_each_features_stump(criterion, weights):
    """Here cells hold many values each, so bounds and refinement have to find the cut."""
    kinds = [
        *COLUMNS,
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.integers(1, 10, n) * 10**6 + rng.integers(0, 10, n),
        lambda rng, n: rng.choice([0, 1e9], n) + rng.normal(size=n),
        lambda rng, n: 2**60 + rng.integers(0, 100, n),
        lambda rng, n: rng.integers(0, 2**62, n),
    ]
    table = in_odd_chunks(random_table(2, 30_000, kinds, criterion, 2, 0.05, weights))
    options = {"criterion": "entropy", "missing": "branch"} if criterion == "gini" else {}
    for row in table.dtree.gains("y", weight=weights and "w").iter_rows(named=True):
        own = table.select(row["feature"], pl.selectors.matches("^[yw]$"))
        with forced("sorted"):
            two_way, stump = fit(own, max_depth=1), fit(own, max_depth=1, **options)
        if criterion == "gini":
            left = two_way["impurity"][0] - (two_way["gain"][0] or 0)
            assert row["gini"] == pytest.approx(left, abs=1e-12)
        if own.dtypes[0].is_numeric() and stump.height > 1:
            assert row["gain"] == pytest.approx(stump["gain"][0], abs=1e-12)
            assert row["split"].split(" or ")[0] == stump["condition"][1].split(" or ")[0]

"""Every split is the best there is, whichever way it was searched for."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.oracle import Oracle
from tests.support import (
    COLUMNS,
    CRITERIA,
    PATHS,
    WEIGHTS,
    fit,
    forced,
    in_odd_chunks,
    random_table,
)

each_path = pytest.mark.parametrize("path", PATHS)
each_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def audit(table, path, **options):
    with forced(path):
        tree = fit(table, **options)
    Oracle(table, options).audit(tree)
    return tree


@st.composite
def problems(draw, criterion):
    table = random_table(
        draw(st.integers(0, 2**32)),
        draw(st.sampled_from([40, 3, 8, 20, 90])),
        draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4)),
        criterion,
        classes=draw(st.sampled_from([2, 3, 6])),
        nulls=draw(st.sampled_from([0, 0.05, 0.25])),
        weights=draw(st.sampled_from([None, *WEIGHTS])),
    )
    options = {"criterion": criterion, "missing": draw(st.sampled_from(["learn", "branch"]))}
    limits = {
        "max_depth": st.integers(0, 4),
        "min_samples_leaf": st.sampled_from([2, 3.5, 8]),
        "min_samples_split": st.sampled_from([3, 10]),
        "min_gain": st.sampled_from([0.01, 0.1]),
    }
    if criterion in ("gini", "entropy"):
        limits["class_weight"] = st.sampled_from(["balanced", {0: 0.3}, {0: 4}])
    options |= draw(st.fixed_dictionaries({}, optional=limits))
    return in_odd_chunks(table) if draw(st.booleans()) else table, options


@each_path
@each_criterion
@settings(max_examples=50)
@given(data=st.data())
def test_small_awkward_tables(path, criterion, data):
    table, options = data.draw(problems(criterion))
    audit(table, path, **options)


@each_path
@each_criterion
@pytest.mark.parametrize(
    ("classes", "weights", "options"),
    [
        (2, None, {}),
        (5, "whole", {"missing": "branch", "min_samples_leaf": 60}),
        (3, "fractional", {"min_samples_leaf": 25}),
    ],
)
def test_thousands_of_rows(path, criterion, classes, weights, options):
    kinds = ["skewed", "outliers", "mostly_zero", "nine_levels", "integers"]
    table = in_odd_chunks(random_table(classes, 2500, kinds, criterion, classes, 0.05, weights))
    assert audit(table, path, criterion=criterion, max_depth=3, **options).height > 7


@each_path
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("levels", [12, 255, 256, 700])
def test_many_levels(path, criterion, levels):
    def labels(rng, rows):
        return np.char.mod("L%d", rng.permutation(rows) % levels)

    table = random_table(levels, 2000, [labels, "ties"], criterion, nulls=0.05, weights="whole")
    assert "x0" in audit(table, path, criterion=criterion, max_depth=3)["feature"]


@each_path
@each_criterion
def test_ties_go_to_the_earlier_feature_then_the_lower_cut(path, criterion):
    x = np.arange(90)
    table = pl.DataFrame({"up": x, "down": -x, "twin": x, "y": 1 + (x // 30 == 1)})
    tree = audit(table, path, criterion=criterion)
    assert tree["condition"].to_list() == [None, "up <= 29", "up > 29", "up <= 59", "up > 59"]


@each_path
@pytest.mark.parametrize("x", [list("aaab"), [1, 1, 1, 2]])
def test_nulls_split_off_when_the_known_values_are_too_few_to_part(path, x):
    table = pl.DataFrame({"x": [*x, None, None], "y": [0, 0, 0, 0, 1, 1]})
    tree = audit(table, path, criterion="gini", missing="branch", min_samples_leaf=2)
    assert tree["condition"][2] == "x is null"


@each_path
def test_a_huge_target_does_not_hide_small_differences_elsewhere(path):
    table = random_table(0, 600, ["normal", "integers"], "squared_error")
    table = table.with_columns(pl.col("y") + 1e9 * (pl.col("x0") > 1.5))
    audit(table, path, criterion="squared_error", max_depth=4)


@pytest.mark.parametrize("handicap", [{"features": ["x1"]}, {"max_depth": 1}])
def test_the_audit_fails_a_worse_tree(handicap):
    table = random_table(0, 60, ["normal", "normal"], "gini")
    with pytest.raises(AssertionError):
        Oracle(table, {"criterion": "gini"}).audit(fit(table, **handicap))

"""Surrogates are the tests that agree most with their split, by every search path."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import PATHS, fit, forced, random_table

KINDS = ["normal", "ties", "skewed", "nine_levels", "infinite", "flag", "integers", "constant"]
each_weighing = pytest.mark.parametrize("weights", [None, "whole", "fractional"])


def related_table(seed, rows, criterion, weights):
    """Sorting parts of each column makes the features mimic one another."""
    table = random_table(seed, rows, KINDS, criterion, 3, 0.1, weights)
    part = rows // 2
    return pl.concat([table.head(part).select(pl.all().sort()), table.tail(-part)])


def goes_right(column, test):
    """Null where the test cannot say."""
    if "levels" in test:
        sides = {level: side for side, own in enumerate(test["levels"]) for level in own}
        return pl.Series([sides.get(value) for value in column], dtype=pl.Int8)
    return (column > test["cut"]).cast(pl.Int8) ^ int(test.get("flipped", 0))


def most_agreement(column, sides, weights):
    """By trying every cut both ways round, or by sending each level where most of it went."""
    votes = pl.DataFrame({"x": column, "left": weights * (1 - sides), "right": weights * sides})
    by_value = votes.drop_nulls().group_by("x").sum().sort("x")
    left, right = by_value["left"].to_numpy(), by_value["right"].to_numpy()
    if not column.dtype.is_numeric():
        return np.maximum(left, right).sum()
    least = 2 * min(weights.filter(weights > 0).min(), 1) - 1e-9
    return max(
        (
            max(left[:cut].sum() + right[cut:].sum(), right[:cut].sum() + left[cut:].sum())
            for cut in range(len(left))
            if min((left + right)[:cut].sum(), (left + right)[cut:].sum()) >= least
        ),
        default=0,
    )


@each_weighing
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("seed", range(4))
def test_the_five_best_are_kept(seed, path, weights):
    table = related_table(seed, 400, "gini", weights).fill_nan(None)
    with forced(path):
        root = fit(table, criterion="gini", missing="surrogate", max_depth=1).row(0, named=True)
    split, weight = json.loads(root["split"]), table["w"] if weights else pl.Series([1.0] * 400)
    sides = goes_right(table[root["feature"]], split)
    minority, majority = sorted([(weight * sides).sum(), (weight * (1 - sides)).sum()])
    others = table.select(pl.selectors.starts_with("x")).drop(root["feature"])
    best = [(most_agreement(own, sides, weight) - majority) / minority for own in others]
    expected = sorted((share for share in best if share > 1e-9), reverse=True)[:5]
    surrogates = split.get("surrogates", [])
    assert [own["adjusted_agreement"] for own in surrogates] == pytest.approx(expected)
    for own, share in zip(surrogates, expected, strict=True):
        agrees = weight.filter(goes_right(table[own["feature"]], own) == sides).sum()
        assert (agrees - majority) / minority == pytest.approx(share)


def with_rounded_agreements(tree):
    def rounded(text):
        return json.dumps(json.loads(text, parse_float=lambda own: float(f"{float(own):.7g}")))

    return tree.drop("model").with_columns(pl.col("split").map_elements(rounded, pl.String))


@each_weighing
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_search_paths_agree_to_full_depth(criterion, weights):
    table, trees = related_table(5, 2500, criterion, weights), []
    for path in PATHS:
        with forced(path):
            tree = fit(table, criterion=criterion, missing="surrogate", min_samples_leaf=3)
        trees.append(with_rounded_agreements(tree))
    for tree in trees[1:]:
        assert_frame_equal(tree, trees[0], rel_tol=1e-8, abs_tol=1e-10)


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_threads_change_nothing(weights):
    table = related_table(6, 40_000, "squared_error", weights)
    one, other = (fit(table, missing="surrogate", max_depth=7, threads=n) for n in (1, 3))
    assert_frame_equal(one, other, check_exact=True)


def test_one_heavy_row_hides_no_surrogate():
    sides, like_them = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1, 0]
    tree = fit(
        {"a": sides, "b": like_them, "y": sides, "w": [3e9 + 0.5] + [1.0] * 7}, missing="surrogate"
    )
    [surrogate] = json.loads(tree["split"][0])["surrogates"]
    assert surrogate["adjusted_agreement"] == pytest.approx(0.5)

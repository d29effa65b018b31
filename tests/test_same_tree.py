"""Different routes that must end at the same tree."""

import heapq

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_dtree import workers
from polars_dtree.sources import subtrees
from tests.support import (
    CRITERIA,
    PATHS,
    assert_same_tree,
    fit,
    forced,
    in_odd_chunks,
    random_table,
)

KINDS = ["normal", "ties", "skewed", "nine_levels", "infinite", "flag"]
each_criterion = pytest.mark.parametrize("criterion", CRITERIA)


@each_criterion
@pytest.mark.parametrize("weights", [None, "fractional"])
def test_threads_change_nothing(criterion, weights):
    table = random_table(1, 40_000, KINDS, criterion, 3, 0.05, weights)
    one, *others = (fit(table, criterion=criterion, max_depth=9, threads=n) for n in (1, 2, 7))
    for other in others:
        assert_frame_equal(one, other, check_exact=True)


@each_criterion
@pytest.mark.parametrize(
    ("classes", "weights", "missing"),
    [(2, None, "learn"), (4, "whole", "branch"), (2, "fractional", "learn"), (12, None, "learn")],
)
def test_search_paths_agree_to_full_depth(criterion, classes, weights, missing):
    table = random_table(classes, 3000, KINDS, criterion, classes, 0.05, weights)
    expected = fit(table, criterion=criterion, missing=missing)
    for path in PATHS:
        with forced(path):
            assert_same_tree(fit(table, criterion=criterion, missing=missing), expected)


@each_criterion
@pytest.mark.parametrize("levels", [14, 400])
def test_search_paths_agree_where_subsets_are_a_heuristic(criterion, levels):
    kinds = [lambda rng, rows: rng.integers(0, levels, rows).astype(str), "ties"]
    table = random_table(levels, 3000, kinds, criterion, 11, 0.05)
    trees = []
    for path in ("sorted", "histograms"):
        with forced(path):
            trees.append(fit(table, criterion=criterion, min_samples_leaf=5))
    assert_same_tree(*trees)


@each_criterion
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 9}, {"min_samples_split": 20}])
def test_a_weight_is_that_many_copies(criterion, limits):
    table = random_table(2, 400, KINDS, criterion, 3, 0.05, "whole")
    copies = table[np.repeat(np.arange(table.height), table["w"].cast(int))].drop("w")
    assert_same_tree(*(fit(own, criterion=criterion, **limits) for own in (table, copies)))


@each_criterion
def test_the_order_and_chunks_of_rows_change_nothing(criterion):
    table = random_table(3, 3000, KINDS, criterion, 3, 0.05)
    shuffled = in_odd_chunks(table.sample(fraction=1, shuffle=True, seed=0))
    assert max(shuffled.n_chunks("all")) > 1
    assert_same_tree(*(fit(own, criterion=criterion) for own in (table, shuffled)))


def best_first_leaves(full, count):
    """The leaves reached by taking the full tree's splits one at a time, largest gain first."""
    gains = (full["gain"] * full["n"]).fill_null(-1)
    leaves = [(-gains[0], 0)]
    while len(leaves) < count:
        for child in full.filter(parent=heapq.heappop(leaves)[1])["node"]:
            heapq.heappush(leaves, (-gains[child], child))
    return full[sorted(node for _, node in leaves)]


@each_criterion
@pytest.mark.parametrize("path", ["sorted", "histograms"])
def test_max_leaves_is_best_first_growth(criterion, path):
    table = random_table(4, 3000, KINDS, criterion, 3, 0.05, "fractional")
    full, shown = fit(table, criterion=criterion), ["depth", "condition", "n", "prediction"]
    for count in (1, 2, 3, 10, 47):
        with forced(path):
            tree = fit(table, criterion=criterion, max_leaves=count)
        assert_frame_equal(tree.filter("is_leaf")[shown], best_first_leaves(full, count)[shown])


def test_max_leaves_beyond_the_full_tree_changes_nothing():
    table = random_table(5, 300, KINDS, "gini")
    assert_same_tree(fit(table, max_leaves=10**6), fit(table))


def test_max_leaves_counts_every_branch_of_a_wide_split():
    table = pl.DataFrame({"x": list("abc"), "y": list("ABC")})
    assert [fit(table, algorithm="id3", max_leaves=n).height for n in (2, 3)] == [1, 4]


@pytest.mark.parametrize(
    ("criterion", "options"),
    [
        ("entropy", {"algorithm": "c45"}),
        ("entropy", {"algorithm": "c45", "prune": "auto"}),
        ("gini", {"missing": "surrogate"}),
        ("squared_error", {"missing": "surrogate", "min_samples_leaf": 7}),
        ("squared_error", {"missing": "fractional", "min_samples_leaf": 7}),
    ],
    ids=str,
)
def test_threads_that_share_a_sorted_node_grow_the_same_tree(criterion, options, monkeypatch):
    monkeypatch.setattr(subtrees, "_SHARED_CELLS", 500)
    monkeypatch.setattr(workers, "_WORTH_A_THREAD", 1)
    table = random_table(5, 3000, KINDS, criterion, 3, 0.1)
    with forced("sorted"):
        shared, alone = (fit(table, criterion=criterion, threads=n, **options) for n in (3, 1))
    assert_frame_equal(shared, alone, check_exact=True)


@pytest.mark.parametrize("path", ["sorted", "histograms"])
@pytest.mark.parametrize("seed", range(6))
def test_rounding_of_weights_does_not_part_equal_splits(path, seed):
    rng, rows = np.random.default_rng(seed), 20_000
    y = rng.integers(0, 4, rows)
    same_split = {f"x{i}": (y > 1) + rng.random(rows) for i in range(6)}
    table = {**same_split, "y": y, "w": rng.uniform(0.05, 3, rows)}
    with forced(path):
        assert fit(table, criterion="entropy", max_depth=1)["feature"][0] == "x0"


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_one_heavy_row_hides_no_better_split(criterion):
    y = [0, 0, 1, 1, 1, 1]
    table = {"a": [0, 0, 0, 1, 1, 1], "b": y, "y": y, "w": [1e12 + 0.5] + [1.0] * 5}
    assert fit(table, criterion=criterion, max_depth=1)["feature"][0] == "b"

"""candidates, rows, split, grow and collapse, held against fit, gains and plain Polars."""

import json
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import assert_same_tree, fit, forced, random_table

import polars_dtree as pdt

KINDS = ["normal", "ties", "few_levels", "flag", "nine_levels", "single"]
LEVEL_KINDS = ["ties", "few_levels", "flag", "nine_levels"]
SETTINGS = [
    *({"missing": rule} for rule in ("learn", "fractional", "branch", "surrogate")),
    *({"missing": rule, "criterion": "squared_error"} for rule in ("fractional", "surrogate")),
    *({"algorithm": a, "missing": m} for a in ("c45", "id3") for m in ("fractional", "branch")),
    {"criterion": "poisson", "min_samples_leaf": 7},
    {"criterion": "entropy", "class_weight": "balanced", "min_samples_split": 30},
    {"class_weight": {0: 5}, "max_depth": 4, "min_gain": 0.01},
    {"criterion": "squared_error", "max_leaves": 12},
]
every_setting = pytest.mark.parametrize("options", SETTINGS, ids=str)
every_weighting = pytest.mark.parametrize("weights", [None, "whole", "fractional"])


def fitted(options, weights=None, seed=0, rows=250):
    options = {"criterion": "entropy" if "algorithm" in options else "gini"} | options
    kinds = LEVEL_KINDS if options.get("algorithm") == "id3" else KINDS
    table = random_table(seed, rows, kinds, options["criterion"], 3, 0.1, weights)
    return table, fit(table, **options)


def inner_nodes(tree, count=4):
    nodes = tree.filter(~pl.col("is_leaf"))["node"].to_list()
    return nodes[:: max(len(nodes) // count, 1)]


def with_leaves_below(tree, node):
    for child in reversed(tree.filter(parent=node)["node"]):
        tree = tree.dtree.collapse(child)
    return tree


def assert_same_model(tree, other):
    """Sums in another order may change the last digits of a surrogate's agreement."""
    rounded = pl.col("split").str.replace_all(r'("adjusted_agreement"):[^}]+', "$1")
    assert_same_tree(tree.with_columns(rounded), other.with_columns(rounded))
    assert tree["model"][0] == other["model"][0]
    assert_frame_equal(*(pdt.importance(own).sort("feature") for own in (tree, other)))


@every_setting
@every_weighting
def test_growing_undoes_collapsing(options, weights):
    table, tree = fitted(options, weights)
    for node in inner_nodes(tree):
        smaller = tree.dtree.collapse(node)
        assert smaller["is_leaf"][node]
        assert_same_model(table.dtree.grow(smaller, node), tree)
    assert_same_model(table.dtree.grow(tree.dtree.prune(depth=2)), tree)


def test_growing_by_histograms_undoes_collapsing():
    with forced("three_bins"):
        table, tree = fitted({"max_depth": 5}, "whole")
        assert_same_model(table.dtree.grow(tree.dtree.prune(depth=1)), tree)


@every_setting
@every_weighting
def test_splitting_on_the_fitted_feature_gives_the_fitted_split(options, weights):
    table, tree = fitted(options, weights, seed=1)
    for node in inner_nodes(tree):
        again = table.dtree.split(tree, node, tree["feature"][node])
        assert_same_model(again, with_leaves_below(tree, node))


@every_setting
def test_splitting_at_the_fitted_cut_gives_the_fitted_split(options):
    if options.get("algorithm") == "id3":
        options = {"missing": options["missing"], "criterion": "entropy"}  # ID3 has no cuts.
    table, tree = fitted(options, "whole", seed=2)
    cuts = tree.select("node", "feature", cut=pl.col("split").str.json_path_match("$.cut"))
    assert cuts.drop_nulls().height
    for node, feature, cut in cuts.drop_nulls().head(4).rows():
        again = table.dtree.split(tree, node, feature, json.loads(cut))
        assert_same_model(again, with_leaves_below(tree, node))


@every_setting
def test_rows_add_up_to_the_node(options):
    table, tree = fitted(options, "fractional", seed=3)
    for node in range(0, tree.height, max(tree.height // 12, 1)):
        rows = table.dtree.rows(tree, node, share="share")
        assert (rows["w"] * rows["share"]).sum() == pytest.approx(tree["n"][node])


@pytest.mark.parametrize("missing", ["fractional", "branch"])
def test_a_tree_with_raised_subtrees_can_be_steered(missing):
    for seed in range(5):
        table = random_table(seed, 400, KINDS, "entropy", 3, 0.1)
        tree = fit(table, algorithm="c45", missing=missing, prune="auto")
        grown = table.dtree.grow(tree)
        assert grown.height > tree.height
        assert table.dtree.score(grown)["brier"][0] < table.dtree.score(tree)["brier"][0]


def test_rows_are_those_of_the_condition_in_order():
    penguins = pdt.datasets.penguins()
    tree = penguins.dtree.split(penguins.dtree.fit("species"), 0, "island", ["Dream", "Biscoe"])
    tree = penguins.dtree.split(tree, 1, "body_mass_g", 4000)
    expected = penguins.filter(pl.col("island") != "Torgersen", pl.col("body_mass_g") <= 4000)
    assert_frame_equal(penguins.dtree.rows(tree, 2), expected)
    assert_frame_equal(penguins.dtree.rows(tree, 0), penguins)
    assert_frame_equal(pdt.rows(penguins.to_arrow(), tree, 2), expected)
    query = pickle.loads(pickle.dumps(penguins.lazy().dtree.rows(tree, 2)))
    assert_frame_equal(query.collect(), expected)
    assert penguins.select("island").dtree.rows(tree, 4).height == 52
    assert penguins.clear().dtree.rows(tree, 2).is_empty()
    constant = penguins.lazy().with_columns(island=pl.lit("Dream")).dtree.rows(tree, 2)
    assert constant.collect().height == (penguins["body_mass_g"] <= 4000).sum()


def test_a_missing_value_is_shared_between_branches():
    table = pl.DataFrame({"x": [*"aaaaaabb", None], "y": [*"AAAAAABBA"]})
    tree = fit(table, algorithm="c45")
    rows = table.dtree.rows(tree, 2, share="part")
    assert rows.rows() == [("b", "B", 1), ("b", "B", 1), (None, "A", 0.25)]


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("missing", ["learn", "fractional", "surrogate"])
def test_candidates_are_the_gains_of_the_rows_there(criterion, missing):
    table, tree = fitted({"criterion": criterion, "missing": missing}, "whole")
    task = "classification" if criterion == "gini" else "regression"
    for node in (0, 1, 2):
        rows = table.dtree.rows(tree, node, share="share")
        gains = rows.dtree.gains("y", task=task, weight=pl.col("w") * pl.col("share"))
        assert_frame_equal(table.dtree.candidates(tree, node), gains)


def test_candidates_on_other_rows_and_features():
    penguins = pdt.datasets.penguins()
    tree = penguins.dtree.fit("species", ["flipper_length_mm"], max_depth=1)
    others = penguins.filter(pl.col("species") != "Gentoo")
    assert_frame_equal(
        others.lazy().dtree.candidates(tree, 1, features=["island", "sex"]),
        others.dtree.rows(tree, 1).dtree.gains("species", ["island", "sex"]),
    )
    with pytest.raises(pdt.DataError, match="reaches node 2"):
        penguins.dtree.rows(tree, 1).dtree.candidates(tree, 2)


NOON = datetime(2024, 1, 1, 12)


@pytest.mark.parametrize(
    ("values", "at", "condition"),
    [
        ([1, 2, 3, 4], 2, "x <= 2"),
        ([-4, -3, -2, -1], -2.5, "x <= -3"),
        ([1, 2, 3, 4], np.int8(2), "x <= 2"),
        ([2**53 - 1, 2**53 + 1, 2**53 + 2, 2**54], 2**53 + 1, f"x <= {2**53 + 1}"),
        (pl.Series([1, 2**63, 2**63 + 1, 2**64 - 1], dtype=pl.UInt64), 2**63, f"x <= {2**63}"),
        ([1.0, 2.0, 3.0, 4.0], 2, "x <= 2"),
        (pl.Series([0, 0.1, 0.2, 0.3], dtype=pl.Float32), 0.1, "x <= 0.1"),
        ([Decimal(n) / 100 for n in (28, 29, 31, 32)], 0.29, "x <= 0.29"),
        ([Decimal(n) / 100 for n in (28, 29, 31, 32)], Decimal("0.305"), "x <= 0.30"),
        ([date(2024, 1, day) for day in (1, 2, 3, 4)], date(2024, 1, 2), "x <= 2024-01-02"),
        ([time(hour) for hour in (1, 2, 3, 4)], time(2, 30), "x <= 02:30:00"),
        ([timedelta(days) for days in (1, 2, 3, 4)], timedelta(2), "x <= 2d"),
        (
            pl.Series([NOON + timedelta(hours=h) for h in (-1, 0, 1, 2)]).cast(
                pl.Datetime("ns", "Asia/Tokyo")
            ),
            NOON.replace(tzinfo=UTC),
            "x <= 2024-01-01 21:00:00+09:00",
        ),
        ([True, True, False, False], True, "x = true"),
        (["b", "b", "a", "c"], "b", "x = b"),
        (["b", "d", "a", "c"], ["d", "b"], "x in [b, d]"),
        (pl.Series(["b", "d", "a", "c"], dtype=pl.Categorical), {"b", "d"}, "x in [b, d]"),
    ],
)
def test_at_is_in_the_type_of_the_column(values, at, condition):
    table = pl.DataFrame({"x": values, "y": [*"AABB"]})
    tree = table.dtree.split(fit(table, max_depth=0), 0, "x", at)
    assert tree["condition"][1] == condition
    assert table.dtree.predict(tree).to_list() == [*"AABB"]


def test_at_an_ordered_level_cuts_and_a_list_picks():
    table = pl.DataFrame({"x": pl.Series([*"SML"], dtype=pl.Enum([*"SML"])), "y": [*"ABC"]})
    tree = fit(table, ordered="x")
    assert table.dtree.rows(table.dtree.split(tree, 0, "x", "M"), 1)["y"].to_list() == ["A", "B"]
    assert table.dtree.rows(table.dtree.split(tree, 0, "x", ["M"]), 1)["y"].to_list() == ["B"]


def test_id3_takes_numbers_as_levels():
    table = pl.DataFrame({"x": [1, 2, 3, None], "y": [*"ABAC"]})
    tree = table.dtree.split(fit(table, algorithm="id3"), 0, "x", [1, 3])
    assert tree["n"].to_list() == [4, 2, 1, 1]
    assert table.dtree.grow(tree).equals(tree)


def test_missing_values_take_the_better_side_of_a_given_cut():
    table = pl.DataFrame({"x": [1, 2, 3, 4, 5, None, None], "y": [*"ABBBBAA"]})
    tree = table.dtree.split(fit(table), 0, "x", at=2)
    assert tree["condition"].to_list() == [None, "x <= 2 or null", "x > 2"]
    assert tree["gain"][0] == pytest.approx(24 / 49 - 4 / 7 * 3 / 8)


def test_c45_makes_a_forced_split_that_it_would_refuse():
    table = pl.DataFrame({"x": range(12), "y": [*"AABAABAABAAB"]})
    tree = fit(table, algorithm="c45")
    assert tree.height == 1
    assert table.dtree.split(tree, 0, "x")["n"].to_list() == [12, 2, 10]


def test_a_forced_split_passes_the_limits_on_depth_leaves_and_gain():
    table = pl.DataFrame({"x": [1, 2, 3, 4], "y": [*"ABAB"]})
    tree = fit(table, max_depth=0, max_leaves=1, min_gain=1, min_samples_split=9)
    assert table.dtree.split(tree, 0, "x").height == 3


def test_a_new_or_set_aside_feature_joins_the_tree():
    table = pl.DataFrame({"id": range(40), "x": [0, 1] * 20, "y": [*"AB"] * 20})
    with pytest.warns(pdt.DTreeWarning, match="set aside"):
        tree = table.dtree.fit("y")
    assert table.dtree.candidates(tree, 0)["feature"].to_list() == ["x"]
    assert "Set aside" not in table.dtree.split(tree, 0, "id", 9).dtree.to_text()
    table = table.with_columns(z=pl.when(pl.col("id") > 0).then(pl.col("id") / 2))
    tree = table.lazy().dtree.grow(table.lazy().dtree.split(tree, 0, "z", 5))
    assert tree["feature"].drop_nulls().to_list() == ["z", "x", "x"]
    assert tree["condition"].str.ends_with("or null").sum() == 1


def test_growing_a_default_tree_gives_the_unpruned_tree():
    penguins = pdt.datasets.penguins()
    tree, whole = (penguins.dtree.fit("island", prune=prune) for prune in ("auto", None))
    assert tree.height < whole.height
    assert_same_model(penguins.dtree.grow(tree), whole)


@pytest.mark.parametrize(("limit", "before", "after"), [("max_depth", 0, 3), ("max_leaves", 4, 15)])
def test_growth_stops_at_the_limit_until_it_is_raised(limit, before, after):
    table, tree = fitted({"criterion": "squared_error", limit: before})
    with pytest.warns(pdt.DTreeWarning, match=f"{limit} is {before}"):
        assert_same_tree(table.dtree.grow(tree), tree)
    expected = fit(table, criterion="squared_error", **{limit: after})
    assert_same_model(table.dtree.grow(tree, **{limit: after}), expected)


def test_growing_an_inner_node_leaves_the_rest_alone():
    table, whole = fitted({})
    last = whole.filter(parent=0)["node"][-1]
    tree = whole.dtree.collapse(last)
    start = tree.dtree.prune(depth=2)
    assert_same_model(table.dtree.grow(start, 1), tree)


def test_expressions_are_asked_for_again_and_read_the_whole_table():
    table = random_table(0, 200, KINDS, "squared_error", weights="whole")
    roles = {"target": pl.col("y") > pl.col("y").median(), "weight": pl.col("w") / 100}
    tree = pdt.fit(table, **roles, prune=None, min_samples_leaf=0.1)
    with pytest.raises(pdt.OptionError, match="weight="):
        table.dtree.grow(tree, target=roles["target"])
    assert_same_model(table.lazy().dtree.grow(tree.dtree.collapse(1), 1, **roles), tree)
    assert_same_model(
        table.dtree.split(tree, 1, tree["feature"][1], **roles), with_leaves_below(tree, 1)
    )


TABLE = pl.DataFrame(
    {"x": [1, 2, 3, 4, 5, 6], "c": [*"aaabbb"], "same": 1, "nested": [[1]] * 6, "y": [*"AAABBA"]}
)


@pytest.mark.parametrize(
    ("node", "feature", "at", "message"),
    [
        (9, "x", None, "no node 9"),
        (-1, "x", None, "whole number"),
        (0, "X", None, "no column 'X'"),
        (0, "y", None, "target"),
        (0, "nested", None, "cannot use"),
        (0, pl.col("x"), None, "column name"),
        (0, "same", None, "one value"),
        (1, "x", None, "pure"),
        (2, "x", None, "min_samples_leaf"),
        (1, "x", 3, "one side"),
        (0, "x", 10**30, "one side"),
        (0, "c", ["a", "b"], "one side"),
        (0, "c", [], "one side"),
        (0, "c", "aa", "Did you mean 'a'"),
        (0, "c", ["a", None], "is_null"),
        (0, "c", 1, "must be text"),
        (0, "x", [1, 2], "one value"),
        *((0, "x", at, "finite number") for at in ("3", True, np.nan, 10**50, NOON, object())),
    ],
)
def test_an_impossible_split_says_why(node, feature, at, message):
    tree = fit(TABLE, features=["x", "c"], min_samples_leaf=2)
    with pytest.raises(pdt.DTreeError, match=message):
        TABLE.dtree.split(tree, node, feature, at)


@every_setting
def test_any_series_of_steps_keeps_the_counts_true(options):
    table, tree = fitted(options, "fractional", seed=4)
    rng = np.random.default_rng(0)
    for _ in range(12):
        node = rng.choice(tree.filter(pl.col("n") > 0)["node"])
        feature = str(rng.choice(table.columns[:4]))
        known = table.dtree.rows(tree, node)[feature].drop_nulls().unique().sort()
        if len(known) > 1:
            tree = table.dtree.split(tree, node, feature, known[int(rng.integers(len(known) - 1))])
            for child, n in tree.filter(parent=node).select("node", "n").rows():
                rows = table.dtree.rows(tree, child, share="share")
                assert (rows["w"] * rows["share"]).sum() == pytest.approx(n)
    grown = table.dtree.grow(tree, max_depth=99, max_leaves=999)
    assert grown.filter("is_leaf")["n"].sum() == pytest.approx(table["w"].sum())


def test_an_empty_branch_is_neither_split_nor_grown():
    table = pl.DataFrame({"x": pl.Series([*"aab"], dtype=pl.Enum([*"abc"])), "y": [*"AAB"]})
    tree = fit(table, algorithm="id3")
    assert table.dtree.grow(tree, 3).equals(tree)
    with pytest.raises(pdt.DataError, match="no training row"):
        table.dtree.split(tree, 3, "x")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (TABLE.head(5), "n=5"),
        (TABLE.head(3), "classes"),
        (TABLE.with_columns(y=pl.Series([*"ABABAB"])), "targets of its rows at node 0"),
        (TABLE.with_columns(pl.col("x").reverse()), "targets of its rows at node 2"),
        (TABLE.with_columns(pl.col("x") - 9), "node 2 n=0"),
        (TABLE.cast({"x": pl.Float64}), "was Int64"),
        (TABLE.drop("c"), "no column 'c'"),
    ],
)
def test_another_table_is_refused_with_the_cause(other, message):
    tree = fit(TABLE, features=["x", "c"]).dtree.prune(depth=1)
    for steer in (lambda: other.dtree.grow(tree), lambda: other.dtree.split(tree, 2, "x")):
        with pytest.raises(pdt.DTreeError, match=message):
            steer()


def test_the_same_rows_in_another_order_are_the_same_table():
    table, tree = fitted({"criterion": "squared_error", "min_samples_leaf": 5}, "fractional")
    assert_same_model(table.reverse().dtree.grow(tree.dtree.prune(depth=2)), tree)

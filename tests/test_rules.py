"""The rules table: its words, its figures, and new rows' figures beside them."""

import math
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_dtree as pdt
from polars_dtree.columns import tables
from tests.support import fit, predictions, random_table

PENGUINS = pdt.datasets.penguins()
SEGMENTS = pl.DataFrame(
    {"x": [0] * 10 + [1] * 30 + [2] * 60, "y": [1] * 2 + [0] * 8 + [1] * 24 + [0] * 66}
)


def test_figures_of_two_classes():
    rules = fit(SEGMENTS).dtree.rules()
    expected = {
        "rule": ["0 < x <= 1", "x <= 0", "x > 1"],
        "n": [30.0, 10, 60],
        "share": [0.3, 0.1, 0.6],
        "prediction": [1, 0, 0],
        "positive": [1, 1, 1],
        "rate": [0.8, 0.2, 0],
        "lift": [0.8 / 0.26, 0.2 / 0.26, 0],
        "cum_share": [0.3, 0.4, 1],
        "cum_capture": [24 / 26, 1, 1],
    }
    assert_frame_equal(rules.select(*expected), pl.DataFrame(expected))
    for hits, (n, *interval) in zip(
        [24, 2, 0], rules["n", "rate_low", "rate_high"].rows(), strict=True
    ):
        assert interval == pytest.approx(
            stats.binomtest(hits, int(n)).proportion_ci(method="wilson")
        )


def test_positive_picks_the_class_and_rates_stay_real():
    rules = fit(SEGMENTS, class_weight="balanced").dtree.rules(positive=0)
    assert rules["rate"].to_list() == pytest.approx([1, 0.8, 0.2])


def test_each_of_many_classes_is_rated_on_its_own_rules():
    rules = PENGUINS.dtree.fit("species", max_depth=3, prune=None).dtree.rules()
    assert rules["positive"].equals(rules["prediction"])
    assert rules["positive"].is_sorted()
    for species, capture in rules.group_by("positive").agg(pl.last("cum_capture")).rows():
        own = rules.filter(positive=species)
        assert capture == pytest.approx(
            own["n"].dot(own["rate"]) / (PENGUINS["species"] == species).sum()
        )
        assert own["rate"].is_sorted(descending=True)


@pytest.mark.parametrize("n", [2, 3, 5, 6, 7, 12, 40, 1000])
def test_the_interval_of_a_mean_is_students(n):
    y = np.random.default_rng(n).normal(size=n)
    rules = fit({"x": [0] * n, "y": y}).dtree.rules()
    expected = stats.ttest_1samp(y, 0).confidence_interval()
    assert rules["mean_low", "mean_high"].row(0) == pytest.approx(expected, abs=1e-4 * y.std())


def test_the_interval_of_a_poisson_mean_is_near_students():
    y = np.random.default_rng(0).poisson(50, 500).astype(float)
    low, high = (
        fit({"x": [0] * 500, "y": y}, criterion="poisson")
        .dtree.rules()["mean_low", "mean_high"]
        .row(0)
    )
    assert high - low == pytest.approx(np.ptp(stats.ttest_1samp(y, 0).confidence_interval()), 0.02)


def test_undefined_figures_are_null():
    rules = fit({"x": [1, 2], "y": [-1.0, 1]}).dtree.rules()
    assert rules["mean", "mean_low", "lift", "cum_capture"].rows() == [
        (1, None, None, None),
        (-1, None, None, None),
    ]


def test_a_single_leaf():
    rules = fit({"x": [5, 5], "y": ["A", "B"]}).dtree.rules()
    assert rules["rule", "sql", "share", "lift"].rows() == [("all rows", "1 = 1", 1, 1)]


def test_an_empty_branch_has_its_parents_rate():
    x = pl.Series(list("aab"), dtype=pl.Enum(list("abc")))
    empty = fit({"x": x, "y": [0, 0, 1]}, algorithm="id3").dtree.rules().filter(n=0)
    assert empty["rule", "rate", "rate_low", "rate_high"].rows() == [("x = c", 1 / 3, 0, 1)]


@pytest.mark.parametrize(("y", "positive"), [(["A", "B"], "C"), (["A", "B"], 1), ([1.0, 2], 1)])
def test_a_wrong_positive_is_refused(y, positive):
    with pytest.raises(pdt.OptionError, match="positive"):
        fit({"x": [1, 2], "y": y}).dtree.rules(positive=positive)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_the_training_rows_evaluate_to_the_training_figures(criterion, missing, kind, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 64)
    table = random_table(0, 500, ["normal", "nine_levels"], criterion, 3, 0.2, "fractional")
    tree = fit(table, max_depth=4, missing=missing, criterion=criterion)
    evaluated = kind(table).dtree.evaluate(tree)
    new = evaluated.select(pl.col("^new_.*$").name.map(lambda name: name.removeprefix("new_")))
    rules = tree.dtree.rules()
    assert_frame_equal(evaluated.select(rules.columns), rules)
    assert_frame_equal(new, rules.select(new.columns))
    assert not evaluated["differs"].any()


def test_a_drifted_rule_stands_out():
    new = pl.DataFrame({"x": [0] * 10 + [1] * 20, "y": [1] * 3 + [0] * 26 + [7]})
    evaluated = new.dtree.evaluate(fit(SEGMENTS))
    assert evaluated["new_n", "new_rate", "new_lift", "differs"].rows() == [
        (20, 0, 0, True),
        (10, 0.3, pytest.approx(3), False),
        (0, None, None, False),
    ]


def test_new_means_do_not_cancel():
    y = 1e9 + np.array([0.0, 0, 1, 1])
    evaluated = pl.DataFrame({"y": y}).dtree.evaluate(fit({"x": [0, 0], "y": [0.0, 1]}))
    expected = stats.ttest_1samp(y, 0).confidence_interval()
    assert evaluated["new_mean_low", "new_mean_high"].row(0) == pytest.approx(expected, abs=1e-4)


def test_a_target_expression_is_given_again():
    heavy = pl.col("body_mass_g").fill_null(0) > 4500
    tree = PENGUINS.dtree.fit(heavy, max_depth=1, prune=None)
    with pytest.raises(pdt.OptionError, match="target="):
        PENGUINS.dtree.evaluate(tree)
    assert PENGUINS.dtree.evaluate(tree, target=heavy)["new_n"].sum() == PENGUINS.height


def test_rules_label_the_rows():
    tree = PENGUINS.dtree.fit("species", prune=None)
    labels = PENGUINS.dtree.predict(tree, output="rule").value_counts()
    assert dict(labels.rows()) == dict(tree.dtree.rules()["rule", "n"].rows())


def reads_true(rule, row):
    """What a reader makes of a rule about numbers and plain levels."""
    for part in rule.split(" and "):
        part = part.strip("()")
        name = re.search(r"x\d", part)[0]
        value, known = row[name], part.removesuffix(" or null")
        if value is None:
            holds = part.endswith((" or null", " is null", " is anything"))
        elif " is " in part:
            holds = not part.endswith(" is null")
        elif isinstance(value, str):
            named = re.split(r" = | != | in ", known)[1].strip("[]").split(", ")
            is_named = value in named or (value == "new" and "<unseen>" in named)
            holds = is_named != (" != " in known or " not in " in known)
        else:
            above = re.search(r"(\S+) < x|> (\S+)", known)
            upto = re.search(r"<= (\S+)", known)
            low = float(above[1] or above[2]) if above else -math.inf
            holds = low < value <= (float(upto[1]) if upto else math.inf)
        if not holds:
            return False
    return True


@pytest.mark.parametrize("missing", ["learn", "branch"])
@pytest.mark.parametrize("seed", range(8))
def test_a_printed_rule_means_what_it_says(seed, missing):
    def many(rng, n):
        return rng.choice([f"L{level}" for level in range(25)], n)

    table = random_table(seed, 400, [many, "normal", "few_levels"], "squared_error", nulls=0.1)
    tree = fit(table[:150], max_leaves=20, missing=missing)
    rules = tree.dtree.rules()["rule"].to_list()
    named = set(re.findall(r"L\d+", "".join(tree["split"].drop_nulls())))
    unseen = pl.col("x0").is_in(named).not_() | (pl.int_range(pl.len()) % 9 == 0)
    rows = table.with_columns(x0=pl.when(unseen).then(pl.lit("new")).otherwise("x0"))
    for row, taken in zip(rows.rows(named=True), predictions(rows, tree, "rule"), strict=True):
        claims = [rule for rule in rules if reads_true(rule, row)]
        assert claims == [taken] or (row["x0"] == "new" and not claims)


@pytest.mark.parametrize(
    ("weight", "expected"),
    [(1, {"x = a", "x != a"}), (50, {"x = a", "x not in [a, <unseen>]"})],
)
def test_a_long_set_is_named_by_what_it_lacks(weight, expected):
    table = {"x": list("abcdefgh"), "y": [1] + [0] * 7, "w": [weight] + [1] * 7}
    assert set(fit(table).dtree.rules()["rule"]) == expected


def test_a_level_cannot_pass_for_the_unseen():
    assert 'x = "<unseen>"' in fit({"x": ["<unseen>", "a"], "y": [0, 1]}).dtree.rules()["rule"]


def test_a_blended_trees_rules_say_that_they_are_of_known_values():
    tree = fit({"x": [1, 1, 2, 2, None], "y": list("AABBA")}, algorithm="c45")
    assert tree.dtree.rules()["rule", "n"].rows() == [
        ("x > 1 (where known)", 2.5),
        ("x <= 1 (where known)", 2.5),
    ]


@pytest.mark.parametrize(
    ("x", "rule"),
    [
        ([1, 1, 1, 2, 2, 2, None], "x <= 1 or null by surrogate"),
        ([*"aaabbb", None], "x = a or by surrogate"),
    ],
)
def test_a_rule_says_where_surrogates_decide(x, rule):
    table = {"x": x, "like": [1, 1, 2, 2, 2, 2, 1], "y": list("AAABBBA")}
    assert predictions(table, fit(table, missing="surrogate", max_depth=1), "rule")[-1] == rule

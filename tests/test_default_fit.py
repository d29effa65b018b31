"""The fit with no options: the size that it chooses, and the columns that it sets aside."""

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from benchmarks.problem import TARGET
from benchmarks.tables import flights_table
from polars_dtree.growth.problem import Problem
from tests.support import assert_same_tree, predictions, random_table

pytestmark = pytest.mark.filterwarnings("error")
# More rows than the default samples.
LARGE = 120_000


def uniform_table(rows, rate, seed=0):
    """Three uniform features, and a Boolean `y` that is true at the rate that they give."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame({name: rng.random(rows) for name in "abc"})
    return table.with_columns(y=pl.Series(rng.random(rows)) < rate)


def random_text(rows, levels, seed=1):
    return "t" + pl.Series(np.random.default_rng(seed).integers(0, levels, rows)).cast(pl.String)


def features_of(tree):
    return set(tree["feature"].drop_nulls())


def fit_setting_aside(table, names, target="y"):
    with pytest.warns(match="set aside") as caught:
        tree = table.dtree.fit(target)
    assert all(repr(name) in str(caught[0].message) for name in names)
    assert not features_of(tree) & set(names)
    return tree


STEP = 0.2 + 0.6 * (pl.col("a") > 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_loan_table_has_three_leaves(seed):
    tree = pdt.datasets.loan(language="en").dtree.fit("approved", seed=seed)
    assert tree["feature"].drop_nulls().to_list() == ["owns_house", "has_job"]


def test_a_difference_in_rate_is_kept_under_the_same_majority():
    table = pl.DataFrame({"x": [0] * 100 + [1] * 100, "y": [False] * 160 + [True] * 40})
    rates = predictions({"x": [0, 1]}, table.dtree.fit("y"), "proba")
    assert [rate["true"] for rate in rates] == [0, 0.4]


@pytest.mark.parametrize("y", [list("AABB"), [1e-9, 1e-9, 3e-9, 3e-9], list("AB"), [1.5] * 3])
def test_the_smallest_tables_are_learnt(y):
    table = pl.DataFrame({"x": range(len(y)), "y": y})
    assert predictions(table, table.dtree.fit("y")) == y


@pytest.mark.parametrize("rows", [2000, 20_000, LARGE])
@pytest.mark.parametrize(("rate", "leaves"), [(STEP, 2), (0.3, 1)], ids=["step", "noise"])
def test_noise_is_not_learnt(rows, rate, leaves):
    assert uniform_table(rows, rate).dtree.fit("y")["is_leaf"].sum() <= leaves + 1


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_is_found(class_weight):
    table = uniform_table(400_000, 0.0005 + 0.01 * (pl.col("a") > 0.95))
    tree = table.dtree.fit("y", class_weight=class_weight)
    assert tree["feature"][0] == "a"
    assert tree["is_leaf"].sum() <= 6


@pytest.mark.parametrize("seed", range(3))
def test_a_tenfold_rate_of_a_rare_class_outweighs_single_rows(seed):
    tree = uniform_table(100_000, 0.001 + 0.009 * (pl.col("a") > 0.9), seed).dtree.fit("y")
    assert tree["condition"][1].startswith(("a <= 0.89", "a <= 0.9"))
    assert tree["is_leaf"].sum() <= 4


@pytest.mark.parametrize("seed", range(3))
def test_a_step_outweighs_the_outliers_of_a_skewed_target(seed):
    noise = pl.Series(np.random.default_rng(seed + 9).lognormal(0, 2, 400_000))
    table = uniform_table(400_000, 0, seed).with_columns(y=(pl.col("a") > 0.5) * 3 + noise)
    assert table.dtree.fit("y")["condition"][1].startswith(("a <= 0.4", "a <= 0.5"))


def test_a_small_pure_pocket_of_a_rare_class_is_kept_whole():
    table = uniform_table(200_000, pl.col("a") < 1e-4)
    assert table.dtree.predict(table.dtree.fit("y")).equals(table["y"])


def test_a_class_too_rare_for_the_sample_is_found():
    table = uniform_table(1_000_000, pl.col("a") < 3e-6)
    tree = table.dtree.fit("y")
    assert tree.height == 3
    assert table.dtree.predict(tree).equals(table["y"])


@pytest.mark.parametrize("seed", range(3))
def test_stopping_early_does_not_miss_xor(seed):
    rate = 0.1 + 0.8 * ((pl.col("a") > 0.5) ^ (pl.col("b") > 0.5))
    tree = uniform_table(4 * LARGE, rate, seed).select(pl.exclude("y") > 0.5, "y").dtree.fit("y")
    assert sorted(tree.filter("is_leaf")["prediction"].unique()) == [False, True]
    assert features_of(tree) >= {"a", "b"}


def test_a_weight_is_that_many_copies():
    cells = uniform_table(3000, STEP).select(pl.exclude("y").round(1), "y")
    counted = cells.group_by(pl.all(), maintain_order=True).len("w")
    assert_same_tree(counted.dtree.fit("y", weight="w"), cells.dtree.fit("y"))


def test_a_level_with_one_heavy_row_is_not_an_identifier():
    table = pl.DataFrame({"x": map("t{}".format, range(50)), "y": list("AB") * 25, "w": 30})
    assert predictions(table, table.dtree.fit("y", weight="w")) == table["y"].to_list()


@pytest.mark.parametrize("scale", [1e-9, 1 / 3000, 1e18])
def test_the_unit_of_weights_and_of_the_target_does_not_matter(scale):
    table = random_table(0, 3000, ["normal", "ties"], "squared_error")
    scaled = table.with_columns(pl.col("y") * scale, w=scale).dtree.fit("y", weight="w")
    assert scaled["condition"].equals(table.dtree.fit("y")["condition"])


@pytest.mark.parametrize("rows", [500, 8000, LARGE])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_threads_do_not_change_the_tree(criterion, rows):
    table = random_table(0, rows, ["normal", "ties", "nine_levels"], criterion, nulls=0.1)
    assert table.dtree.fit("y", threads=1).equals(table.dtree.fit("y", threads=5))


def test_size_limits_are_obeyed():
    table = random_table(0, LARGE, ["normal", "integers"], "squared_error")
    assert table.dtree.fit("y", max_leaves=7)["is_leaf"].sum() == 7
    assert table.dtree.fit("y", max_depth=2)["depth"].max() == 2
    assert table.dtree.fit("y", min_samples_leaf=5000)["n"].min() >= 5000


def test_an_id_and_random_text_cost_flights_under_one_percent():
    flights = flights_table(10**6).drop("dest")
    spoilt = flights.with_row_index("id").with_columns(note=random_text(flights.height, 5000))
    is_held_out = pl.int_range(pl.len()) % 10 == 0
    clean = flights.filter(~is_held_out).dtree.fit(TARGET)
    tree = fit_setting_aside(spoilt.filter(~is_held_out), ["id", "note"], TARGET)
    held_out = spoilt.filter(is_held_out)
    assert held_out.dtree.score(tree)["rmse"][0] < 1.01 * held_out.dtree.score(clean)["rmse"][0]


@pytest.mark.parametrize(("rows", "levels"), [(3000, 100), (300_000, 5000)])
def test_a_useful_column_of_many_levels_is_used(rows, levels):
    shop = random_text(rows, levels)
    rate = 0.1 + 0.4 * (pl.col("a") > 0.5) + 0.4 * (shop.str.slice(1).cast(int) % 2)
    table = uniform_table(rows, rate).with_columns(shop=shop, note=random_text(rows, levels, 2))
    assert "shop" in features_of(fit_setting_aside(table, ["note"]))


def test_many_suspects_take_few_trials_and_do_not_hide_a_useful_one(monkeypatch):
    notes = {f"note{i}": random_text(4000, 200, i) for i in range(60)}
    rate = 0.1 + 0.8 * (notes["note41"].str.slice(1).cast(int) % 2)
    table, grown, grow = uniform_table(4000, rate, 99).with_columns(**notes), [], Problem.grow
    monkeypatch.setattr(Problem, "grow", lambda *given: grown.append(1) or grow(*given))
    assert "note41" in features_of(fit_setting_aside(table, ["note0", "note59"]))
    assert len(grown) < 60


IDENTIFIERS = {
    "customerId": pl.int_range(pl.len()) * 1000,
    "row_id": pl.int_range(pl.len()).cast(pl.Float64),
    "编号": pl.int_range(pl.len()) + 5000,
    "countdown": -pl.int_range(pl.len()),
    "name": pl.format("person {}", pl.int_range(pl.len())),
}


@pytest.mark.parametrize("rows", [300, LARGE])
@pytest.mark.parametrize(
    "target", [pl.col("y"), pl.col("y") + pl.col("b")], ids=["class", "number"]
)
def test_identifiers_do_not_capture_a_table_sorted_by_its_target(target, rows):
    table = uniform_table(rows, STEP).with_columns(y=target).sort("y")
    tree = fit_setting_aside(table.with_columns(**IDENTIFIERS), IDENTIFIERS)
    assert_same_tree(tree, table.dtree.fit("y"))
    assert "Set aside: customerId" in tree.dtree.to_text()


def test_an_explicit_pruner_sets_nothing_aside():
    table = uniform_table(300, STEP).sort("y").with_row_index()
    assert features_of(table.dtree.fit("y", prune=pdt.CrossValidated())) == {"index"}


@pytest.mark.parametrize(
    ("y", "used"),
    [(pl.col("x") >= 120, {"x"}), ((pl.col("x") >= 120) & (pl.col("a") > 0.3), {"x", "a"})],
)
def test_a_counter_that_is_the_signal_is_used(y, used):
    table = uniform_table(300, 0.5).with_row_index("x").with_columns(y=y)
    assert features_of(table.dtree.fit("y")) == used


def test_levels_that_are_declared_and_absent_do_not_count():
    kind = pl.Enum([f"t{level}" for level in range(1000)])
    table = uniform_table(200, STEP).with_columns(x=random_text(200, 3).cast(kind))
    assert features_of(table.dtree.fit("y")) == {"a"}


def test_a_table_of_identifiers_alone_gives_one_leaf():
    table = uniform_table(100, STEP).select("y", **IDENTIFIERS).drop("编号", "countdown")
    assert fit_setting_aside(table, ["customerId", "row_id", "name"]).height == 1

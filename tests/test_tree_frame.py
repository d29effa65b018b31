"""The tree frame is the whole model, and a damaged one is refused."""

import io
import json
import pickle
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_series_equal

import polars_dtree as pdt
from tests.support import fit, predictions

PENGUINS = pdt.datasets.penguins().cast({"species": pl.Categorical})


@pytest.fixture(scope="module")
def tree():
    return PENGUINS.dtree.fit("species", prune=None)


def through(write, read):
    def round_trip(tree):
        write(tree, file := io.BytesIO())
        return read(io.BytesIO(file.getvalue()))

    return round_trip


def edited(tree, name, row, value):
    values = tree[name].to_list()
    values[row] = value
    return tree.with_columns(pl.Series(name, values, dtype=tree[name].dtype))


def with_model(tree, old, new):
    return edited(tree, "model", 0, tree["model"][0].replace(old, new))


def retyped(dtype, cut):
    """A stump whose feature is said to have this type, and this cut."""
    stump = with_model(fit({"x": [1, 2], "y": ["A", "B"]}), '["Int64"]', dtype)
    return edited(stump, "split", 0, json.dumps({"cut": cut}))


def test_columns():
    tree = fit({"x": [1, 2, 3, 4], "y": list("ABBB")})
    assert tree[:, :11].to_dict(as_series=False) == {
        "node": [0, 1, 2],
        "parent": [None, 0, 0],
        "depth": [0, 1, 1],
        "is_leaf": [False, True, True],
        "condition": [None, "x <= 1", "x > 1"],
        "feature": ["x", None, None],
        "n": [4, 1, 3],
        "prediction": ["B", "A", "B"],
        "counts": [{"A": 1, "B": 3}, {"A": 1, "B": 0}, {"A": 0, "B": 3}],
        "impurity": [0.375, 0, 0],
        "gain": [0.375, None, None],
    }


@pytest.mark.parametrize(
    "change",
    [
        through(pl.DataFrame.write_parquet, pl.read_parquet),
        through(pl.DataFrame.write_ipc, pl.read_ipc),
        through(lambda tree, file: pickle.dump(tree, file), pickle.load),
        lambda tree: pl.from_arrow(tree.to_arrow()),
        lambda tree: tree.sort("n"),
        lambda tree: tree.with_columns(note=1).select(pl.nth(range(tree.width, -1, -1))),
        pl.DataFrame.lazy,
    ],
    ids=["parquet", "ipc", "pickle", "arrow", "sorted", "columns", "lazy"],
)
@pytest.mark.parametrize("target", ["species", "year"])
def test_round_trip(change, target):
    tree = PENGUINS.dtree.fit(target, task="regression" if target == "year" else "auto", prune=None)
    assert_series_equal(pdt.predict(PENGUINS, change(tree)), pdt.predict(PENGUINS, tree))
    assert pdt.to_text(change(tree)) == pdt.to_text(tree)


def test_another_process_predicts_the_same(tree, tmp_path):
    tree.write_parquet(path := tmp_path / "tree.parquet")
    script = (
        "import sys, polars as pl, polars_dtree as pdt;"
        "print(*pdt.datasets.penguins().dtree.predict(pl.read_parquet(sys.argv[1])))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.split() == predictions(PENGUINS, tree)


DAMAGE = {
    "not a frame": lambda _: "tree",
    "the data": lambda _: PENGUINS,
    "no rows": lambda tree: tree.clear(),
    "head": lambda tree: tree.head(3),
    "leaves": lambda tree: tree.filter("is_leaf"),
    "twice": lambda tree: pl.concat([tree, tree]),
    "no split": lambda tree: tree.drop("split"),
    "no counts": lambda tree: tree.drop("counts"),
    "text for n": lambda tree: tree.cast({"n": pl.String}),
    "cycle": lambda tree: edited(tree, "parent", 1, 2),
    "far parent": lambda tree: edited(tree, "parent", 1, 10**9),
    "depth": lambda tree: edited(tree, "depth", 1, 2),
    "root as leaf": lambda tree: edited(tree, "is_leaf", 0, True),
    "n": lambda tree: edited(tree, "n", 1, 1.0),
    "prediction": lambda tree: edited(tree, "prediction", 0, "Gentoo"),
    "feature": lambda tree: edited(tree, "feature", 0, "nope"),
    "cut on text": lambda tree: edited(tree, "feature", 0, "island"),
    "text cut": lambda tree: edited(tree, "split", 0, '{"cut":"a"}'),
    "far branch": lambda tree: edited(tree, "split", 0, '{"cut":206,"missing":9}'),
    "number for is_leaf": lambda tree: tree.cast({"is_leaf": pl.Int8}),
    "huge impurity": lambda tree: edited(tree, "impurity", 0, 1e308),
    "options": lambda tree: with_model(tree, '"ordered":[]', '"ordered":1'),
    "cut beyond Float32": lambda _: retyped('["Float32"]', 1e308),
    "cut beyond Int8": lambda _: retyped('["Int8"]', 128),
    "cut beyond Decimal": lambda _: retyped('["Decimal",9,2]', -(2**127)),
    "torn model": lambda tree: edited(tree, "model", 0, tree["model"][0][:-9]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused(tree, damage):
    damaged = DAMAGE[damage](tree)
    for call in (pdt.expr, pdt.to_text, pdt.importance, lambda own: pdt.score(PENGUINS, own)):
        with pytest.raises(pdt.InvalidTreeError):
            call(damaged)


def test_a_newer_format_asks_for_an_upgrade(tree):
    model = json.dumps(json.loads(tree["model"][0]) | {"format": 99})
    with pytest.raises(pdt.InvalidTreeError, match=r"99.*Upgrade"):
        pdt.to_text(edited(tree, "model", 0, model).drop("split"))


def test_an_edit_in_place_is_noticed(tree):
    tree = tree.clone()
    pdt.to_text(tree)
    tree[1, "parent"] = 5
    with pytest.raises(pdt.InvalidTreeError):
        pdt.to_text(tree)

"""Trees that earlier releases saved still predict the same, and damaged ones never crash."""

import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_dtree as pdt
from polars_dtree.model.writing import FORMAT_VERSION
from tests.saved_trees.add import FOLDER, INPUTS, RECIPES, outputs

TABLE = pl.read_parquet(INPUTS)
LABELLED = TABLE.drop_nulls("label")
each_tree = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.tree.parquet")), ids=lambda path: path.name.split(".")[0]
)


def test_the_present_format_has_a_tree_for_each_recipe():
    saved = (FOLDER / f"format-{FORMAT_VERSION}").glob("*.tree.parquet")
    assert {path.name.split(".")[0] for path in saved} == set(RECIPES)


@each_tree
def test_a_saved_tree_predicts_as_it_did(path):
    tree = pl.read_parquet(path)
    expected = pl.read_parquet(path.with_name(path.name.replace(".tree", ".expected")))
    assert_frame_equal(outputs(TABLE, tree), expected, rel_tol=1e-12, abs_tol=1e-15)
    assert pdt.prune(tree, depth=0)["n"].to_list() == [tree["n"][0]]


ODD = [None, True, -1, 0, 1, 2, 2**31, 2**70, -(2**127), 0.5, 1e308, 5e-324, float("inf")]
ODD += [float("nan"), "", "colour", "length", "\0", "ns", "String", "Null", "Time", [], [[]], {}]
DTYPES = [pl.String, pl.Boolean, pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Date, pl.Binary]
DTYPES += [pl.Categorical, pl.Decimal(38, 9), pl.Null, pl.List(pl.Int64), pl.Duration]


def mutated(value, rng):
    """JSON with one part of it replaced, doubled or taken out."""
    if not (isinstance(value, (dict, list)) and value and rng.randrange(12)):
        return rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (choice := rng.randrange(8)) == 0:
        del value[key]
    elif choice == 1 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = mutated(value[key], rng)
    return value


def damaged(tree, rng):
    """The tree with one cell, column or row spoilt."""
    name, row, kind = rng.choice(tree.columns), rng.randrange(tree.height), rng.randrange(12)
    if kind == 0:
        return rng.choice([tree.with_row_index().filter(pl.col("index") != row), tree.head(row)])
    if kind == 1:
        return tree.with_columns(tree[rng.choice(tree.columns)].alias(name))
    if kind == 2:
        return tree.with_columns(tree[name].cast(rng.choice(DTYPES), strict=False))
    if kind > 5:
        name = rng.choice(["split", "model"])
        row = rng.choice(tree[name].is_not_null().arg_true().to_list())
    values = tree[name].to_list()
    if kind > 5:
        values[row] = json.dumps(mutated(json.loads(values[row]), rng))
    else:
        values[row] = rng.choice(values) if kind == 3 else mutated(values[row], rng)
    return tree.with_columns(pl.Series(name, values, tree[name].dtype, strict=False))


def damaged_copies(tree, seeds):
    for seed in seeds:
        try:
            yield damaged(tree, random.Random(seed))
        except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            continue  # Polars cannot hold that damage.


def check_refused_or_sound(tree):
    try:
        text = pdt.to_text(tree)
    except pdt.InvalidTreeError:
        return
    assert len(text.splitlines()) >= tree.height
    assert pdt.importance(tree)["importance"].is_finite().all()
    assert pdt.to_text(pdt.prune(tree, leaves=2))
    assert pdt.to_dot(tree).startswith("digraph")
    assert pdt.rules(tree).height == tree["is_leaf"].sum()
    try:
        leaves = tree.filter("is_leaf")["node"]
        assert set(pdt.predict(TABLE, tree, output="node")) <= set(leaves)
        assert not pdt.predict(TABLE, tree, output="rule").has_nulls()
        assert not pdt.predict(TABLE, tree).has_nulls()
        assert pdt.to_sql(tree)
        pdt.to_expr(tree)
        pdt.score(LABELLED, tree)
        pdt.candidates(LABELLED, tree, 0)
    except (pdt.DataError, pdt.DataTypeError, pdt.OptionError):
        pass  # A sound tree, but of other columns or options.


@each_tree
def test_damage_is_refused_or_leaves_a_working_tree(path):
    first = sum(path.name.encode()) * 1000
    for tree in damaged_copies(pl.read_parquet(path), range(first, first + 100)):
        check_refused_or_sound(tree)

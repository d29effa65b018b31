"""Deep and wide trees fit each engine's limits, or are refused."""

import bisect
import itertools
from functools import partial

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from polars_dtree.export import sql
from tests.agreement import assert_exports_agree, only_on
from tests.databases import DIALECTS
from tests.support import fit, instants


def chain(length, **options):
    table = pl.DataFrame({"x": range(length), "y": [0, 1] * (length // 2)})
    tree = fit(table, **options)
    assert tree["depth"].max() == length - 1
    return tree, pl.DataFrame({"x": [*range(0, length, 7), None]})


def test_a_chain_2400_deep(engine):
    assert_exports_agree(engine, *chain(2400), ["value"])


def test_a_deep_blend(engine):
    assert_exports_agree(engine, *chain(50, missing="fractional"))


@only_on("sqlite")
def test_a_bushy_tree_nests_no_deeper_than_sqlite_reads(engine):
    def bushy(x):
        table = pl.DataFrame({"x": x, "y": np.arange(float(len(x)))})
        query = fit(table).dtree.to_sql(dialect="sqlite")
        engine.load(table[::13])
        assert engine.select(query)[0] == table["y"][::13].to_list()
        return max(
            itertools.accumulate((word == "CASE") - (word == "END") for word in query.split())
        )

    # A test on a Datetime is the deepest that there is.
    assert bushy(instants(range(2**10), pl.Datetime("ms"))) == 8
    assert bushy(range(2**13)) == 11


@only_on("sqlite")
def test_a_rule_of_many_tests_fits_sqlites_parser(engine):
    x = pl.int_range(1100, eager=True)
    tree = fit({"x": x, "twin": x, "y": x % 2}, missing="surrogate")
    deepest = tree.dtree.rules(dialect="sqlite").sort(pl.col("sql").str.len_bytes())[-1]
    rows = pl.DataFrame({"x": x.clone().scatter(range(900), None), "twin": x})
    engine.load(rows)
    expected = rows.dtree.predict(tree, output="node") == deepest["node"].item()
    assert expected.any()
    assert engine.select(deepest["sql"].item())[0] == expected.to_list()


@pytest.mark.parametrize("output", ["value", "proba", "node"])
def test_a_blend_grows_about_as_the_tree_does(output):
    def size(leaves):
        x = pl.int_range(leaves, eager=True)
        table = {"x": x.cast(pl.String), "y": x % 2}
        wide = fit(table, algorithm="id3", missing="fractional")
        deep = chain(leaves // 4, missing="fractional")[0]
        return np.array([len(tree.dtree.to_sql(output=output)) for tree in (wide, deep)])

    assert (size(512) < 2.4 * size(256)).all()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_too_deep_a_blend_is_refused(dialect):
    with pytest.raises(pdt.DataError, match="599 levels"):
        chain(600, missing="fractional")[0].dtree.to_sql(dialect=dialect)


def test_too_deep_a_blend_is_refused_before_polars_can_crash():
    with pytest.raises(pdt.DataError, match="599 levels"):
        chain(600, missing="fractional")[0].dtree.to_expr()


@pytest.mark.parametrize(
    ("engine", "dtype", "output"),
    [
        *itertools.product(["sqlite"], [pl.Float64, pl.Datetime("ms")], ["value", "node"]),
        *itertools.product(["polars", "postgres"], [pl.Float64], ["value", "node"]),
        ("duckdb", pl.Int64, "node"),
    ],
    indirect=["engine"],
    ids=str,
)
def test_the_deepest_blend_that_is_not_refused_runs(engine, dtype, output):
    table = pl.DataFrame({"x": instants(range(260), dtype), "y": [*"AB" * 129, *"AC"]})
    tree = fit(table, missing="fractional")

    def is_refused(depth):
        export = partial(pdt.to_sql, dialect=engine.dialect) if engine else pdt.to_expr
        try:
            export(tree.dtree.prune(depth=depth), output=output)
        except pdt.DataError:
            return True
        return False

    deepest = bisect.bisect(range(260), False, key=is_refused) - 1
    assert 40 < deepest < 259
    assert_exports_agree(engine, tree.dtree.prune(depth=deepest), table[::20], [output])


def test_too_much_sql_is_left_out_of_the_rules(monkeypatch):
    monkeypatch.setattr(sql, "_MAX_RULE_CHARACTERS", 100)
    with pytest.warns(pdt.DTreeWarning, match="Prune"):
        assert chain(20)[0].dtree.rules()["sql"].null_count() == 20


def test_a_blend_of_many_leaves_is_one_list_of_cases():
    table = pl.DataFrame({"g": [f"L{i}" for i in range(300)] * 10, "y": list("abc") * 1000})
    tree = table.dtree.fit("y", algorithm="c45")
    assert tree.height == 301
    assert tree.dtree.to_sql(output="proba", positive="a").count("WHEN") == 2

"""predict, expr and score, in every kind of query."""

import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import polars_dtree as pdt
from tests.support import fit, in_odd_chunks, predictions, random_table

KINDS = ["normal", "nine_levels", "flag", "integers"]
NAMES = {"value": "prediction", "proba": "proba", "node": "node", "rule": "rule"}
each_output = pytest.mark.parametrize("output", NAMES)
each_depth = pytest.mark.parametrize("depth", [0, 5])


@pytest.fixture(scope="module")
def table():
    return random_table(0, 1000, KINDS, "gini", classes=3, nulls=0.1)


@pytest.fixture(scope="module")
def tree(table):
    return fit(table, criterion="gini", max_depth=5)


@each_output
@each_depth
@pytest.mark.parametrize("copies", [0, 1, 260])
def test_expr_equals_predict(table, output, depth, copies):
    tree = fit(table, criterion="gini", max_depth=depth)
    rows = pl.concat([table.clear(), *[table] * copies])
    expected = rows.with_columns(rows.dtree.predict(tree, output=output))
    assert expected.columns == [*table.columns, NAMES[output]]
    expr = tree.dtree.expr(output=output)
    query = rows.lazy().with_columns(expr)
    assert query.collect_schema() == expected.schema
    assert rows.with_columns(expr).equals(expected)
    for engine in ("in-memory", "streaming"):
        assert query.collect(engine=engine).equals(expected)
    assert rows.lazy().dtree.predict(tree, output=output).equals(expected[NAMES[output]])


def test_outputs_describe_the_same_leaf(table, tree):
    leaves = tree[table.dtree.predict(tree, output="node")]
    assert leaves["is_leaf"].all()
    assert_series_equal(table.dtree.predict(tree), leaves["prediction"])
    rates = table.dtree.predict(tree, output="proba").struct.unnest()
    assert_frame_equal(rates, leaves["counts"].struct.unnest() / leaves["n"])


@each_depth
def test_expr_in_groups_and_filters(table, depth):
    tree = fit(table, criterion="gini", max_depth=depth)
    expr, scored = tree.dtree.expr(), table.with_columns(table.dtree.predict(tree))
    assert_frame_equal(
        table.group_by("x1").agg(expr.sum()),
        scored.group_by("x1").agg(pl.col("prediction").sum()),
        check_row_order=False,
    )
    assert table.lazy().filter(expr == 0).collect().height == scored.filter(prediction=0).height


def test_expr_on_a_literal_column(table, tree):
    query = table.lazy().with_columns(x0=0.5, x1=pl.lit("a"))
    assert predictions(query.collect(), tree) == query.dtree.predict(tree).to_list()


def test_expr_pickles(table, tree):
    expr = pickle.loads(pickle.dumps(tree.dtree.expr()))
    assert_series_equal(table.select(expr).to_series(), table.dtree.predict(tree))


def test_fractional_rows_blend_every_branch():
    tree = fit({"x": [1, 2, 2, 2], "y": list("ABBB")}, missing="fractional")
    rows = {"x": [None, 1]}
    assert predictions(rows, tree, "proba") == [{"A": 0.25, "B": 0.75}, {"A": 1, "B": 0}]
    assert predictions(rows, tree, "node") == [2, 1]


def test_score_over_many_batches(table, tree):
    many = pl.concat([table] * 260).sort("y").lazy()
    assert_frame_equal(many.dtree.score(tree), table.dtree.score(tree))


def test_an_unknown_class_is_a_miss():
    tree = fit({"x": [1, 2], "y": ["A", "B"]})
    scores = pl.DataFrame({"x": [1, 2], "y": ["A", "C"]}).dtree.score(tree)
    assert scores["accuracy", "brier"].row(0) == (0.5, 0.5)


@pytest.mark.parametrize(("y", "metric"), [(["A", "B"], "auc"), ([1.0, 2.0], "r2")])
def test_an_undefined_metric_is_null(y, metric):
    table = pl.DataFrame({"x": [1, 2], "y": y})
    assert table.head(1).dtree.score(fit(table))[metric].item() is None


def test_the_callers_frame_is_never_changed(table):
    original = table.with_columns(
        pl.col("y").cast(pl.String), w=0.5, tag=pl.col("x1").cast(pl.Categorical)
    )
    frame = in_odd_chunks(original)
    chunks = frame.n_chunks("all")
    tree = fit(frame)
    for call in (pdt.predict, pdt.score):
        call(frame, tree)
    for call in (pdt.entropy, pdt.gains):
        call(frame, "y", weight="w")
    assert frame.n_chunks("all") == chunks
    assert min(chunks) > 1
    assert_frame_equal(frame, original, check_exact=True)

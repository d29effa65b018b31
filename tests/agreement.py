"""Checks that a tree's exports give each row what `predict` gives it."""

import numpy as np
import pytest
from polars.testing import assert_series_equal

from polars_dtree.model.reading import read_tree
from polars_dtree.scoring.predicting import route_frame


def only_on(*dialects):
    return pytest.mark.parametrize("engine", dialects, indirect=True)


def assert_exports_agree(engine, tree, rows, outputs=("value", "proba", "node", "rule")):
    outputs = [output for output in outputs if output != "proba" or "counts" in tree]
    expected = {output: rows.dtree.predict(tree, output=output) for output in outputs}
    if engine is None:
        found = rows.lazy().select(tree.dtree.to_expr(output=own) for own in outputs).collect()
        for series, wanted in zip(found, expected.values(), strict=True):
            assert_series_equal(series, wanted, rel_tol=1e-12, abs_tol=1e-14)
        return
    engine.load(rows)
    for output, wanted in expected.items():
        query = tree.dtree.to_sql(dialect=engine.dialect, output=output)
        if output == "proba":
            assert engine.select_records(query) == list(map(pytest.approx, wanted))
        elif wanted.dtype.is_float():
            assert engine.select(query)[0] == pytest.approx(wanted.to_list(), 1e-12, 1e-14)
        else:
            assert engine.select(query)[0] == wanted.to_list()
    assert_predicates_agree(engine, tree, rows)


def assert_predicates_agree(engine, tree, rows):
    rules = tree.dtree.rules(dialect=engine.dialect)
    hits = np.array([hit for some in rules.iter_slices(500) for hit in engine.select(*some["sql"])])
    assert hits.dtype != object, "a predicate is null"
    # A blended row, which has an outcome of its own, meets no rule.
    expected = rules["node"].to_numpy()[:, None] == route_frame(rows, read_tree(tree)).outcomes
    np.testing.assert_array_equal(hits, expected)

"""Many calls at once, and many in a row."""

import gc
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import polars as pl
import psutil
import pyarrow as pa

import polars_dtree as pdt
from tests.support import in_odd_chunks, random_table

KINDS = ["normal", "integers", "few_levels", "flag"]
# Large enough for histograms, and for a fit to start threads of its own.
TABLE = in_odd_chunks(random_table(0, 20_000, KINDS, "gini", nulls=0.1))
FITS = [
    {"max_depth": 6, "prune": None},
    {"max_depth": 3},
    {"max_depth": 4, "prune": None, "task": "regression"},
    {"max_depth": 4, "prune": None, "missing": "surrogate"},
    {"max_depth": 4, "algorithm": "c45"},
]


def fit_and_predict(options):
    tree = pdt.fit(TABLE, "y", threads=2, **options)
    return tree, pdt.predict(TABLE, tree)


def assert_as_when_alone(results):
    alone = [*map(fit_and_predict, FITS)]
    for place, (tree, predicted) in enumerate(results):
        assert tree.equals(alone[place % len(FITS)][0])
        assert predicted.equals(alone[place % len(FITS)][1])


def test_threads_fit_one_table_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert_as_when_alone([*pool.map(fit_and_predict, FITS * 4)])


def test_spawned_processes_fit_at_once():
    fit_and_predict(FITS[0])  # Or on a cold cache each process would compile.
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert_as_when_alone([*pool.map(fit_and_predict, FITS * 2)])


def test_threads_share_more_trees_than_are_remembered_on_columns_of_two_types():
    table = TABLE.head(500)
    trees = [pdt.fit(table, "y", max_depth=depth, prune=None) for depth in range(1, 8)]
    forms = [table, table.cast({"x1": pl.Float64, "x2": pl.Categorical}), table.lazy()]
    expected = [pdt.predict(table, tree.clone(), output="node") for tree in trees]

    def is_right(turn):
        predicted = pdt.predict(forms[turn % 3], trees[turn // 9 % 7], output="node")
        return predicted.equals(expected[turn // 9 % 7])

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(500)))


def test_a_thousand_fits_leave_nothing_behind():
    table, process = TABLE.head(2500), psutil.Process()

    def usage_after(fits):
        for turn in range(fits):
            # Every fiftieth is large enough to start a pool.
            rows = table if turn % 50 else TABLE
            pdt.predict(rows, pdt.fit(rows, "y", max_depth=2, prune=None, threads=2))
        gc.collect()
        return process.memory_info().rss, len(gc.get_objects()), pa.total_allocated_bytes()

    threads = threading.active_count()
    before, after = usage_after(100), usage_after(1000)
    assert after[0] - before[0] < 16e6  # Keeping each fit's encoded table would take 50 MB.
    assert after[1] - before[1] < 500
    assert after[2] <= before[2]
    assert threading.active_count() <= threads

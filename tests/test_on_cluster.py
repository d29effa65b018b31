"""Shards on Dask workers give the tree that memory gives."""

import os
import signal
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import CRITERIA, assert_same_tree, fit, random_table

import polars_dtree as pdt
from polars_dtree.sharded.source import ShardedSource

KINDS = ["normal", "ties", "skewed", "nine_levels", "flag"]


def shards_of(table, edges):
    return [table[start:stop].lazy() for start, stop in pairwise([0, *sorted(edges), table.height])]


@settings(max_examples=8)
@given(
    criterion=st.sampled_from(CRITERIA),
    weights=st.sampled_from([None, "fractional"]),
    order=st.sampled_from(["y", "x0", "x3"]),
    edges=st.lists(st.sampled_from([0, 1, 100, 2999, 6000]), max_size=3),
)
def test_any_sharding_gives_the_tree_from_memory(client, criterion, weights, order, edges):
    table = random_table(0, 6000, KINDS, criterion, 3, 0.05, weights).sort(order)
    options = {"criterion": criterion, "max_depth": 4, "weight": weights and "w", "prune": None}
    tree = pdt.fit(shards_of(table, edges), "y", client=client, **options)
    assert_same_tree(tree, pdt.fit(table, "y", **options))


@pytest.mark.parametrize(
    "options",
    [{}, {"prune": None}, {"algorithm": "id3", "features": ["x1", "x3", "x4"]}],
    ids=str,
)
def test_unweighted_classes_give_the_identical_frame(client, options):
    table = random_table(1, 9000, KINDS, "gini", 2, 0.05).sort("x3")
    tree = pdt.fit(shards_of(table, [0, 2000, 2001]), "y", client=client, **options)
    assert_frame_equal(tree, pdt.fit(table, "y", **options), check_exact=True)


def test_a_killed_worker_leaves_the_tree_unchanged(client, monkeypatch):
    table, apply_splits, killed = (
        random_table(2, 30_000, KINDS, "gini"),
        ShardedSource._apply_splits,
        [],
    )

    def apply_and_kill(self, growth, indices, beside):
        apply_splits(self, growth, indices, beside)
        if len(indices) == 2 and not killed:
            (holder,), *_ = client.who_has(self.shards._states).values()
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    monkeypatch.setattr(ShardedSource, "_apply_splits", apply_and_kill)
    tree = pdt.fit(shards_of(table, [9000, 20_000]), "y", client=client, prune=None, max_depth=5)
    client.wait_for_workers(2)
    assert killed
    assert_frame_equal(tree, fit(table, max_depth=5), check_exact=True)


def test_faulty_shards_are_named(client, tmp_path):
    good = pl.LazyFrame({"x": [1, 2], "y": ["a", "b"]})
    for bad, error, message in [
        (
            good.cast({"x": pl.String}),
            pdt.DataError,
            "'x' is Int64 in shard 0 and String in shard 1",
        ),
        (good.drop("x"), pdt.DataError, "absent in shard 1"),
        (pl.scan_parquet(tmp_path / "gone.parquet"), pdt.StorageError, "shard 1 could not be read"),
        (
            good.with_columns(x=pl.col("y").cast(pl.Int64)),
            pdt.DataError,
            "query for shard 1 failed",
        ),
    ]:
        with pytest.raises(error, match=message):
            pdt.fit([good, bad], "y", client=client)
    with pytest.raises(pdt.DataError, match="no rows"):
        pdt.fit([good.clear(), good.clear()], "y", client=client)


def test_what_cannot_work_is_refused(client):
    shards = [pl.LazyFrame({"x": [1, 2], "y": [0.0, 1.0]})] * 2
    with pytest.raises(pdt.OptionError, match=r"C4\.5 needs all its rows"):
        pdt.fit(shards, "y", client=client, algorithm="c45")
    with pytest.raises(pdt.OptionError, match="looks across rows"):
        pdt.fit(shards, pl.col("y") > pl.col("y").mean(), client=client)
    with pytest.raises(pdt.DataTypeError, match="list of LazyFrames"):
        pdt.fit(shards[0], "y", client=client)
    with pytest.raises(pdt.DataTypeError, match="needs client="):
        pdt.fit(shards, "y")
    with pytest.raises(pdt.OptionError, match=r"must be a dask\.distributed\.Client"):
        pdt.fit(shards, "y", client="tcp://127.0.0.1:1")
    assert pdt.fit(shards, pl.col("y") > 0.5, client=client, prune=None).height == 3

"""A LazyFrame over its memory budget gives the tree that memory gives."""

import errno
import tempfile
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal
from support import COLUMNS, CRITERIA, assert_same_tree, fit, random_table

import polars_dtree as pdt
from polars_dtree.pruning import default
from polars_dtree.sharded import agreeing, budget, disk, source

KINDS = ["normal", "single", "ties", "skewed", "infinite", "few_levels", "flag"]


@pytest.fixture(autouse=True)
def tiny_steps(monkeypatch):
    monkeypatch.setattr(budget, "LEAST_WORKING_BYTES", 0)


def fit_on_disk(table, memory=None, **options):
    memory = memory or budget.bytes_to_fit(table) // 2
    options = {"weight": "w" if "w" in table else None, "prune": None} | options
    return table.lazy().dtree.fit("y", memory=memory, **options)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4),
    criterion=st.sampled_from(CRITERIA),
    classes=st.sampled_from([2, 5]),
    weights=st.sampled_from([None, None, "whole", "fractional"]),
    missing=st.sampled_from(["learn", "branch"]),
    limit=st.sampled_from([{"max_depth": 4}, {"min_samples_leaf": 20}, {"max_leaves": 9}]),
    is_sorted=st.booleans(),
)
def test_the_tree_is_the_one_from_memory(
    seed, kinds, criterion, classes, weights, missing, limit, is_sorted
):
    table = random_table(seed, 900, kinds, criterion, classes, 0.05, weights)
    table = table.sort("y") if is_sorted else table
    options = {"criterion": criterion, "missing": missing, **limit}
    tree, expected = fit_on_disk(table, **options), fit(table, **options)
    if weights is None and criterion in ("gini", "entropy"):
        assert_frame_equal(tree, expected, check_exact=True)
    assert_same_tree(tree, expected)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_unlimited_depth_brings_nodes_into_memory(criterion):
    table = random_table(1, 12_000, KINDS, criterion, 3, 0.05)
    assert_same_tree(fit_on_disk(table, criterion=criterion), fit(table, criterion=criterion))


@pytest.mark.parametrize(
    "target", [lambda rng, n: rng.random(n) < 0.5, lambda rng, n: rng.normal(size=n)]
)
def test_noise_is_refined_a_few_rows_at_a_time(target, monkeypatch):
    rng, gathered = np.random.default_rng(0), []
    table = pl.DataFrame(
        {"a": rng.normal(size=12_000), "b": rng.random(12_000), "y": target(rng, 12_000)}
    )
    gather = source.Refining._gather

    def counted(self, segments):
        gathered.append(segments.segments["rows"].sum() / self.most_rows)
        gather(self, segments)

    monkeypatch.setattr(source.Refining, "_gather", counted)
    assert_same_tree(fit_on_disk(table, "300KB", max_depth=2), fit(table, max_depth=2))
    assert 0 < max(gathered) <= 1


def test_id3():
    table = random_table(2, 3000, ["few_levels", "nine_levels", "ties", "flag"], "entropy", 3, 0.05)
    assert_frame_equal(
        fit_on_disk(table, algorithm="id3"), fit(table, algorithm="id3"), check_exact=True
    )


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_the_default_fit(criterion, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(default, "_SAMPLE_ROWS", 2000)
    table = random_table(3, 5000, KINDS, criterion, 2, 0.05).with_row_index("id")
    with pytest.warns(pdt.DTreeWarning, match="id"):
        trees = [grow(table, prune="auto") for grow in (fit_on_disk, fit)]
    assert trees[0].height > 3
    assert_same_tree(*trees)


@pytest.mark.parametrize(
    "options",
    [
        {"prune": pdt.CostComplexity(cp=0.002)},
        {"prune": pdt.ErrorBased(raising=False)},
        {"class_weight": "balanced", "max_depth": 4},
    ],
    ids=str,
)
def test_other_options(options):
    table = random_table(4, 3000, KINDS, "gini", 2, 0.05, "whole").filter(
        (pl.col("y") == 0) | (pl.col("x2") > 0)
    )
    assert_same_tree(fit_on_disk(table, **options), fit(table, **options))


def test_every_type_of_column():
    rng, rows = np.random.default_rng(5), 2000
    x = pl.col("x")
    table = pl.DataFrame({"x": np.sort(rng.integers(0, 300, rows))}).with_columns(
        wide=pl.when(x > 280)
        .then(2**63 + x.shuffle(0).cast(pl.UInt64))
        .otherwise(x.shuffle(0).cast(pl.UInt64))
        .cast(pl.UInt64),
        day=pl.lit(date(2020, 1, 1)) + pl.duration(days=x.shuffle(1)),
        time=(x.shuffle(2) * 10**9).cast(pl.Datetime("ms", "Asia/Tokyo")),
        money=x.shuffle(3).cast(pl.Decimal(10, 2)) * Decimal("0.25"),
        many=x.cast(pl.String),
        late=pl.when(x > 200).then(x % 3).cast(pl.String).cast(pl.Categorical),
        size=(x.shuffle(4) % 3).cast(pl.String).cast(pl.Enum(["2", "unused", "0", "1"])),
        nothing=None,
        y=pl.Series(rng.choice(["b", "a", "c"], rows)),
    )
    for name in table.columns[1:-1]:
        options = {"features": [name], "max_depth": 3, "ordered": ["size"] * (name == "size")}
        assert_frame_equal(fit_on_disk(table, "80KB", **options), fit(table, **options))


def test_missing_targets_are_counted_once():
    table = random_table(6, 2000, KINDS, "squared_error").with_columns(
        y=pl.when(pl.int_range(2000) >= 700).then("y")
    )
    with pytest.warns(pdt.DTreeWarning, match="700 of 2000") as caught:
        trees = [grow(table, max_depth=3) for grow in (fit_on_disk, fit)]
    assert len(caught) == 2
    assert_same_tree(*trees)


def test_a_target_may_look_at_its_whole_column():
    table = random_table(7, 2000, KINDS, "squared_error").sort("y")
    high, options = pl.col("y") > pl.col("y").median(), {"prune": None, "max_depth": 3}
    assert_frame_equal(
        table.lazy().dtree.fit(high, memory="50KB", **options), table.dtree.fit(high, **options)
    )


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_gains(criterion):
    table = random_table(8, 4000, KINDS, criterion, 2, 0.05)
    assert_frame_equal(table.lazy().dtree.gains("y", memory="100KB"), table.dtree.gains("y"))


def watched(table, reads):
    def read(columns, *_):
        reads.append(columns)
        yield from table.select(columns or pl.all()).iter_slices(500)

    return register_io_source(read, schema=table.schema)


@pytest.mark.parametrize("memory", ["100KB", "1GB", None])
def test_the_query_runs_once_for_the_columns_needed(memory):
    table, reads = random_table(9, 2000, KINDS, "gini"), []
    watched(table, reads).dtree.fit("y", ["x0", "x5"], memory=memory)
    assert [sorted(columns) for columns in reads] == [["x0", "x5", "y"]]


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "c45"},
        {"missing": "surrogate"},
        {"missing": "fractional"},
        {"prune": pdt.CrossValidated()},
        {"prune": pdt.ErrorBased()},
    ],
    ids=str,
)
def test_what_needs_memory_is_refused_before_reading(options, monkeypatch):
    table, reads = random_table(9, 2000, KINDS, "gini"), []
    with pytest.raises(pdt.OptionError, match=r"needs all its rows there\. Use"):
        watched(table, reads).dtree.fit("y", memory="1GB", **options)
    assert not reads
    assert_frame_equal(table.lazy().dtree.fit("y", **options), table.dtree.fit("y", **options))
    monkeypatch.setattr(budget, "_available_bytes", lambda: 1000)
    with pytest.raises(pdt.OptionError, match="does not fit in 500 bytes"):
        table.lazy().dtree.fit("y", **options)


@pytest.mark.parametrize("memory", ["lots", "", 0, -1, 1.5, True])
def test_a_bad_budget(memory):
    with pytest.raises(pdt.OptionError, match="memory must be"):
        fit({"x": [1, 2], "y": [0, 1]}, memory=memory)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(agreeing, "MAX_LEVELS", 1000)
    table = pl.select(name=pl.int_range(2000).cast(pl.String), y=pl.int_range(2000) % 2)
    with pytest.raises(pdt.DataError, match="'name' has more than 1,000 levels"):
        fit_on_disk(table)


def test_a_damaged_file(tmp_path):
    table = random_table(10, 2000, KINDS, "gini")
    table.write_parquet(tmp_path / "0.parquet")
    (tmp_path / "1.parquet").write_bytes(b"not parquet")
    with pytest.raises(pdt.DataError, match="parquet"):
        pl.scan_parquet(tmp_path / "*.parquet").dtree.fit("y", memory="100KB")
    with pytest.raises(pdt.StorageError, match=r"absent\.parquet"):
        pl.scan_parquet(tmp_path / "absent.parquet").dtree.fit("y")


@pytest.mark.parametrize(
    "failure", [None, OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()]
)
@pytest.mark.parametrize("writes", [0, 200, 900])
def test_spill_files_are_nameless_and_closed_however_it_ends(
    failure, writes, tmp_path, monkeypatch
):
    files, left, make = [], iter(range(writes)), tempfile.TemporaryFile

    def failing_file(**options):
        files.append(file := make(dir=tmp_path, **options))
        write = file.write

        def failing_write(buffer):
            assert not list(tmp_path.iterdir())
            if failure is not None and next(left, None) is None:
                raise failure
            return write(buffer)

        file.write = failing_write
        return file

    monkeypatch.setattr(disk.tempfile, "TemporaryFile", failing_file)
    table = random_table(11, 5000, KINDS, "gini")
    if failure is None:
        assert fit_on_disk(table, max_depth=5).height > 9
    else:
        expected = pdt.StorageError if isinstance(failure, OSError) else KeyboardInterrupt
        with pytest.raises(expected, match="No space left.*TMPDIR" if failure.args else None):
            fit_on_disk(table, max_depth=5)
    assert files
    assert all(file.closed for file in files)

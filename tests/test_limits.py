"""Past a limit, a call is refused before it takes the memory; up to it, the call works."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polars_dtree as pdt
from polars_dtree.columns import training
from polars_dtree.sources import source
from tests.support import fit, predictions

# The data segment counts what is allocated, where the address space counts reservations too.
CAPPED = """
import resource, sys
import polars as pl, psutil, polars_dtree as pdt

row = pl.int_range(1_000_000, eager=True)
table = pl.DataFrame({"id": "n" + row.cast(pl.String), "x": row, "y": (row % 1000).cast(pl.String)})
wide = pl.LazyFrame(schema={f"x{i}": pl.Float64 for i in range(100_002)})
pdt.fit(table.head(9), "y", prune=None)
cap = psutil.Process().memory_info().data + 2**30
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for call in sys.argv[1:]:
    try:
        print(eval(call).shape)
    except pdt.DataError as error:
        print(error)
"""
REFUSALS = {
    "pdt.fit(table, 'id')": "more than 1000 classes",
    "pdt.fit(table, 'id', weight='x')": "more than 1000 classes",
    "pdt.fit(table.lazy(), 'id', 'x', memory='16MB')": "more than 1000 classes",
    "pdt.gains(table, 'id')": "more than 1000 classes",
    "pdt.fit(table, 'y', task='classification')": "drop('id')",
    "pdt.fit(table, 'y', 'id', task='classification', algorithm='c45')": "drop('id')",
    "pdt.gains(table, 'y', task='classification')": "drop('id')",
    "pdt.fit(table, 'y', 'x', task='classification', algorithm='id3')": "more than 32 values",
    "pdt.fit(wide, 'x0')": "100,001 features",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap on memory")
def test_refusals_under_a_cap_on_memory():
    command = [sys.executable, "-c", CAPPED, *REFUSALS]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parents[1], text=True, timeout=300
    )
    for line, expected in zip(printed.splitlines(), REFUSALS.values(), strict=True):
        assert expected in line


def test_many_features_and_many_classes():
    zeros = pl.zeros(20_000, pl.Int8, eager=True)
    table = pl.DataFrame({f"x{i}": zeros for i in range(3000)} | {"y": np.arange(20_000) % 1000})
    with pytest.raises(pdt.DataError, match="3,000 features and 1000 classes"):
        fit(table, task="classification")


def test_rows(monkeypatch):
    monkeypatch.setattr(training, "MAX_ROWS", 3)
    assert fit({"x": range(3), "y": list("ABB")}).height == 3
    with pytest.raises(pdt.DataError, match="3 rows, not 4"):
        fit({"x": range(4), "y": list("ABBB")})


def test_nodes(monkeypatch):
    monkeypatch.setattr(source, "MAX_NODES", 1000)
    levels = [f"n{i % 2000}" for i in range(8000)]
    table = {"a": levels, "b": sorted(levels), "y": np.random.default_rng(0).random(8000) < 0.5}
    with pytest.raises(pdt.DataError, match="1,000 nodes"):
        fit(table, algorithm="id3")


def test_the_most_classes_work():
    table = {"x": range(1000), "y": range(1000)}
    assert predictions(table, fit(table, task="classification")) == list(range(1000))

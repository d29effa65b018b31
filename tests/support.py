"""Random tables with awkward columns, and short ways to fit and compare trees."""

from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_dtree as pdt
from polars_dtree.sources import binning, subtrees

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
# Each path's number of quantiles. With so few, bounds and refinement have to find the cut.
PATHS = {"sorted": None, "histograms": None, "both": None, "two_bins": 2, "three_bins": 3}

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "ties": lambda rng, n: rng.integers(-2, 3, n),
    "integers": lambda rng, n: rng.integers(-1000, 1000, n).astype(np.int16),
    "skewed": lambda rng, n: np.exp(8 * rng.normal(size=n)),
    "mostly_zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.2),
    "outliers": lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.05, 1e300, 1),
    "infinite": lambda rng, n: rng.choice([-np.inf, -1.0, -0.0, 0.0, 2.5, np.inf, np.nan], n),
    "constant": lambda _, n: np.ones(n),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "few_levels": lambda rng, n: rng.choice(list("abcd"), n),
    "nine_levels": lambda rng, n: rng.choice(list("abcdefghi"), n),
}
WEIGHTS = {
    "whole": lambda rng, n: np.append(3.0, rng.choice([0.0, 1, 2, 3, 7], n - 1)),
    "fractional": lambda rng, n: np.append(n, rng.uniform(0.05, 3, n - 1)),
}


@contextmanager
def forced(path):
    """Make every node take one search path, or for "both", the small nodes the sorted one."""
    most_sorted = {"sorted": np.inf, "both": 40}.get(path, -1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            subtrees,
            "is_quicker_sorted",
            lambda _, nodes, *__: nodes["end"] - nodes["start"] <= most_sorted,
        )
        if PATHS[path]:
            patch.setattr(binning, "quantiles_for", lambda _: PATHS[path])
        yield


def fit(table, **options):
    """An unpruned tree for `y`, weighted by `w` if the table has it."""
    table = table if isinstance(table, pl.DataFrame) else pl.DataFrame(table)
    return pdt.fit(table, "y", **{"weight": "w" if "w" in table else None, "prune": None} | options)


def random_table(seed, rows, kinds, criterion, classes=2, nulls=0.0, weights=None):
    """Features of the kinds named, and a noisy target that depends on them."""
    rng = np.random.default_rng(seed)
    columns, signal = {}, rng.normal(size=rows)
    for place, kind in enumerate(kinds):
        values = (COLUMNS[kind] if isinstance(kind, str) else kind)(rng, rows)
        ranks = np.unique(values, return_inverse=True)[1]
        is_null = rng.random(rows) < nulls * rng.integers(0, 3)
        signal += np.where(is_null, rng.normal(), np.sin(7 * ranks / (ranks.max() + 1)))
        columns[f"x{place}"] = pl.Series(values).scatter(np.flatnonzero(is_null), None)
    if criterion == "poisson":
        columns["y"] = rng.poisson(np.exp(signal / 2)).astype(float)
    elif criterion == "squared_error":
        columns["y"] = signal.round(rng.choice([0, 6]))
    else:
        columns["y"] = signal.argsort().argsort() * classes // rows
    if weights:
        columns["w"] = WEIGHTS[weights](rng, rows)
    return pl.DataFrame(columns)


def in_odd_chunks(table):
    """The same rows in chunks that differ by column, at offsets that split validity bytes."""

    def chunked(place, series):
        padded = pl.concat([series.gather([0] * 3), series], rechunk=True)
        edges = sorted({0, len(series), *(min(edge + place, len(series)) for edge in (2, 13, 700))})
        pieces = [padded[3 + start : 3 + stop] for start, stop in pairwise(edges)]
        return pl.concat(pieces, rechunk=False)

    return pl.DataFrame([chunked(place, series) for place, series in enumerate(table)])


def assert_same_tree(tree, other):
    """The same nodes and tests, with sums equal but for rounding."""
    assert_frame_equal(tree.drop("model"), other.drop("model"), rel_tol=1e-8, abs_tol=1e-10)


def predictions(table, tree, output="value"):
    return pdt.predict(pl.DataFrame(table), tree, output=output).to_list()


def instants(ticks, dtype):
    return pl.Series(ticks).cast(dtype)

"""A value's code is the bin that the edges give it, however the column is laid out."""

import numpy as np
import polars as pl
import pytest

from polars_dtree.columns.keyed import locate, ordered_keys, read_key_table
from polars_dtree.kernels.keys import MISSING, floats_of_keys
from polars_dtree.kernels.rules import FEATURE
from polars_dtree.sources import binning
from polars_dtree.workers import Workers
from tests.support import COLUMNS

KINDS = {
    **{name: make for name, make in COLUMNS.items() if "levels" not in name and name != "flag"},
    "vast": lambda rng, n: rng.uniform(-1, 1, n) * 1e299,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-280,
    "far_from_zero": lambda rng, n: 1e9 + rng.normal(size=n) * 1e-3,
    "wide_integers": lambda rng, n: rng.integers(-(2**63) + 2, 2**63 - 2, n),
    "crowded_integers": lambda rng, n: 2**60 + rng.integers(0, 100_000, n),
    "instants": lambda rng, n: rng.integers(10**15, 2 * 10**15, n),
}


@pytest.mark.parametrize("quantiles", [3, 24, 232])
@pytest.mark.parametrize("kind", KINDS)
def test_codes_follow_the_edges(kind, quantiles):
    values = pl.Series(KINDS[kind](np.random.default_rng(0), 3000))
    keyed, sample = ordered_keys(values), np.arange(min(3000, 12 * quantiles), dtype=np.uint32)
    bins = binning.new_bins(np.zeros(1, FEATURE), locate([keyed]), sample, quantiles)
    edges = bins.edges[0, : bins.features[0]["bins"] - 1]
    near = (edges[:-1, None] + np.arange(-1, 2)).ravel()
    near = pl.Series(floats_of_keys(near) if values.dtype.is_float() else near)
    ends = [-np.inf, np.inf, None] if values.dtype.is_float() else [3 - 2**63, 2**63 - 3, None]
    probes = pl.concat([values.cast(near.dtype), near, pl.Series(ends, dtype=near.dtype)])
    columns = locate([keyed := ordered_keys(probes)])
    codes = binning.binned(bins, columns, len(probes), Workers(1)).codes.by_feature[0]
    keys = read_key_table(columns, np.arange(len(probes), dtype=np.uint32))[0]
    assert (codes == np.where(keys == MISSING, len(edges), np.searchsorted(edges, keys))).all()

"""Plans bins from a sample, and encodes a table with them."""

from __future__ import annotations

import numpy as np

from polars_dtree.columns.keyed import read_key_table
from polars_dtree.kernels.arrays import Ints, Records, Rows
from polars_dtree.kernels.bins import (
    EDGE_ROOM,
    ENCODED_ROWS,
    GRID,
    MAX_QUANTILES,
    Bins,
    encode,
    new_codes,
    plan_bins,
)
from polars_dtree.kernels.histograms import Binned
from polars_dtree.kernels.keys import Columns
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.workers import Workers

_SAMPLED_FOR_EACH_BIN = 12
_CELLS_FOR_EACH_BIN = 16
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def quantiles_for(rows: int) -> int:
    """Fewer bins are quicker to scan, and more leave fewer rows to refine."""
    return int(min(max(rows**0.5 / 3, 24), MAX_QUANTILES))


def sample_places(count: int, quantiles: int) -> Ints:
    """Ascending places spread over `count`, on no regular stride that data could share."""
    size = min(count, quantiles * _SAMPLED_FOR_EACH_BIN)
    steps = np.arange(size)
    return (
        ((steps + steps**2 * _GOLDEN_RATIO % 1) * (count / size))
        .astype(np.int64)
        .clip(max=count - 1)
    )


def new_bins(features: Records, columns: Columns, sample: Rows, quantiles: int) -> Bins:
    """Bins for a sample of the rows. Also gives `features` their layout."""
    bins = Bins(
        features,
        np.empty((len(features), EDGE_ROOM), np.int64),
        np.empty(len(features), GRID),
        np.empty((len(features), quantiles * _CELLS_FOR_EACH_BIN + 1), np.uint8),
    )
    samples = read_key_table(columns, sample)
    samples.sort()
    plan_bins(bins, columns, samples, quantiles)
    return bins


def binned(bins: Bins, columns: Columns, height: int, workers: Workers) -> Binned:
    codes = new_codes(height, len(bins.features))
    words = codes.by_row.view(np.uint32)

    def work(tasks: Tasks) -> None:
        encode(bins, columns, codes, words, np.empty((2, ENCODED_ROWS), np.int64), tasks)

    workers.run(work, -(-height // ENCODED_ROWS), codes.by_feature.size)
    return Binned(columns, bins.features, bins.edges, codes)

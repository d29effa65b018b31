"""Maps each column to one byte for each row.

A bin holds the keys above the edge before it, up to its own edge. Any edges are correct, as
bins only say where to look; good ones balance, and give a common value a bin to itself.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Bytes,
    Ints,
    Record,
    Records,
    Rows,
    at,
    copy,
    fill,
    record_type,
    whole,
)
from polars_dtree.kernels.intrinsics import bit_length
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import (
    LAST_KEY,
    MISSING,
    Columns,
    holds_floats,
    number_of,
    read_key_range,
)
from polars_dtree.kernels.tasks import Tasks, next_task

MAX_BINS = 256
# A search may step this far past the last edge.
EDGE_ROOM = 2 * MAX_BINS
# Leaves room for the narrow outer bins and the missing values.
MAX_QUANTILES = 232
ENCODED_ROWS = 2048

GRID = record_type(
    low=np.float64,
    scale=np.float64,
    steps=np.int64,
    is_exact=np.bool_,  # Integers of a narrow range have a cell each, which gives their bin.
)


class Bins(NamedTuple):
    """A value's cell in an even grid gives its bin, or one a few steps of bisection away."""

    features: Records
    edges: Ints  # [feature, bin]
    grids: Records
    cell_bins: Bytes  # [feature, cell]; the last cell is for missing values.


class Codes(NamedTuple):
    """Each code twice. A deep node's rows lie far apart, and every cache line fetched must count:
    histograms read all the features of a row, and the other steps one feature of many rows.
    """

    by_feature: Bytes  # [feature, row]
    by_row: Bytes  # [row, feature], padded to whole words.


def new_codes(rows: int, features: int) -> Codes:
    padded = features + -features % 4
    return Codes(np.empty((features, rows), np.uint8), np.empty((rows, padded), np.uint8))


@inline
def is_wide(feature: Record) -> bool:
    """Whether it has too many levels for a byte, so that its keys serve as its codes."""
    return feature.bins > MAX_BINS


@inline
def holds_one_value(edges: Ints, code: int) -> bool:
    return code > 0 and edges[code] - edges[code - 1] == 1


@inline
def lowest_key(edges: Ints, code: int) -> int:
    return edges[code - 1] + 1 if code else -MISSING - 1


@inline
def step_of(number: float, low: float, scale: float, steps: int) -> int:
    """The number's place on an even scale, whose first and last steps take all beyond them."""
    place = min(max((number - low) * scale, 0.0), steps - 1.0)
    return whole(np.int32(place))  # Vectorises on more CPUs.


@inline
def _cell_of(key: int, is_float: bool, low: float, scale: float, cells: int) -> int:
    return cells if key == MISSING else step_of(number_of(key, is_float), low, scale, cells)


@inline
def known_keys(sample: Ints) -> Ints:
    """A sorted sample without its missing values."""
    known = len(sample)
    while known and sample[known - 1] == MISSING:
        known -= 1
    return sample[:known]


@helper
def choose_edges(sample: Ints, quantiles: int, edges: Ints) -> int:
    """Edges from a sorted sample; returns their number.

    Bins narrow toward both ends, because bounds are loosest there.
    """
    needed = 0
    for i in range(len(sample)):
        if i == 0 or sample[i] != sample[i - 1]:
            needed += 1 if i and sample[i] - 1 == sample[i - 1] else 2
    quota = max(len(sample) // quantiles, 1)
    isolated = 1 if needed <= min(MAX_BINS - 2, len(sample) // 2) else 2 * quota
    count = binned = start = 0
    while start < len(sample) and count < MAX_BINS - 3:
        key, end = sample[start], start + 1
        while end < len(sample) and sample[end] == key:
            end += 1
        is_isolated = end - start >= isolated
        if is_isolated and key > -MISSING and (count == 0 or edges[count - 1] < key - 1):
            edges[count], count = key - 1, count + 1
        is_full = end - binned >= min(quota, max(binned, 1), max(len(sample) - end, 1))
        if (is_isolated or is_full) and key < LAST_KEY:
            edges[count], count, binned = key, count + 1, end
        start = end
    return min(count, MAX_BINS - 2)


@helper
def _lay_grid(edges: Ints, is_float: bool, grid: Record, cell_bins: Bytes) -> None:
    cells, low, high = len(cell_bins) - 1, np.inf, -np.inf
    for key in edges:
        number = number_of(key, is_float)
        if abs(number) < 1e300:
            low, high = min(low, number), max(high, number)
    has_spread = high - low > 1e-290
    grid.low, grid.scale = (low, (cells - 1) / (high - low)) if has_spread else (0.0, 1.0)
    grid.is_exact = not is_float and -1e15 < low <= high < min(low + cells - 1, 1e15)
    if grid.is_exact:
        grid.low, grid.scale = low, 1.0
    below = most = 0
    for cell in range(cells):
        cell_bins[cell] = first = below
        while below < len(edges):
            if _cell_of(edges[below], is_float, grid.low, grid.scale, cells) > cell:
                break
            below += 1
        most = max(most, below - first)
    cell_bins[cells], grid.steps = len(edges) + 1, bit_length(most)


@kernel
def plan_bins(bins: Bins, columns: Columns, samples: Ints, quantiles: int) -> None:
    """Fill in `bins` from a sorted sample of each feature's keys."""
    first_bin = 0
    for index in range(len(bins.features)):
        feature, edges, sample = bins.features[index], bins.edges[index], samples[index]
        fill(edges, MISSING)
        feature.bins = feature.levels + 1
        if not feature.levels:
            is_float = holds_floats(columns, index)
            count = choose_edges(known_keys(sample), quantiles, edges)
            # The key just below minus infinity's is no number, so it cannot be placed in a cell.
            if count and np.isnan(number_of(edges[0], is_float)):
                edges[0] += 1
            _lay_grid(edges[:count], is_float, bins.grids[index], bins.cell_bins[index])
            edges[count], feature.bins = LAST_KEY, count + 2
        feature.first_bin = first_bin
        first_bin += feature.bins


@inline
def _place_in_cells(keys: Ints, is_float: bool, grid: Record, cells: int, found: Ints) -> None:
    low, scale = grid.low, grid.scale
    for i in range(len(keys)):
        found[i] = _cell_of(keys[i], is_float, low, scale, cells)


@inline
def bisect(keys: Ints, edges: Ints, steps: int, found: Ints) -> None:
    """Raise each of `found` to its key's bin, which is less than 2^steps above it."""
    for power in range(steps - 1, -1, -1):
        for i in range(len(keys)):
            found[i] += whole(keys[i] > edges[at(found[i] + (1 << power) - 1)]) << power


@inline
def _encode(bins: Bins, index: int, is_float: bool, keys: Ints, found: Ints, codes: Bytes) -> None:
    feature, grid = bins.features[index], bins.grids[index]
    if feature.levels:
        last = 0 if is_wide(feature) else feature.levels
        for i in range(len(keys)):
            codes[i] = min(keys[i], last)
        return
    edges, cell_bins = bins.edges[index], bins.cell_bins[index]
    if grid.is_exact:
        low, cells = whole(grid.low), len(cell_bins) - 1
        for i in range(len(keys)):
            found[i] = min(max(keys[i], low), low + cells - 1) - low + (keys[i] == MISSING)
        for i in range(len(keys)):
            codes[i] = cell_bins[at(found[i])]
        return
    if is_float:
        _place_in_cells(keys, True, grid, len(cell_bins) - 1, found)
    else:
        _place_in_cells(keys, False, grid, len(cell_bins) - 1, found)
    if grid.steps <= 1:
        for i in range(len(keys)):
            code = cell_bins[at(found[i])]
            codes[i] = code + (keys[i] > edges[code])
        return
    for i in range(len(keys)):
        found[i] = cell_bins[at(found[i])]
    bisect(keys, edges, grid.steps, found)
    copy(found[: len(keys)], codes)


@inline
def _interleave(codes: Codes, words: Rows, first: int, start: int, stop: int) -> None:
    """Copy the codes of four features from `first` on to their rows, as one word for each row."""
    last = len(codes.by_feature) - 1
    a, b = codes.by_feature[first][start:stop], codes.by_feature[min(first + 1, last)][start:stop]
    c, d = (
        codes.by_feature[min(first + 2, last)][start:stop],
        codes.by_feature[min(first + 3, last)][start:stop],
    )
    for i in range(stop - start):
        words[at(start + i), at(first >> 2)] = (
            whole(a[i]) | whole(b[i]) << 8 | whole(c[i]) << 16 | whole(d[i]) << 24
        )


@kernel
def encode(
    bins: Bins, columns: Columns, codes: Codes, words: Rows, scratch: Ints, tasks: Tasks
) -> None:
    """Fill in `codes`, of whose rows `words` is a view. A task is ENCODED_ROWS rows."""
    width = len(bins.features)
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        start, stop = task * ENCODED_ROWS, min((task + 1) * ENCODED_ROWS, len(codes.by_row))
        keys = scratch[0][: stop - start]
        for index in range(width):
            read_key_range(columns, index, start, keys)
            is_float = holds_floats(columns, index)
            _encode(bins, index, is_float, keys, scratch[1], codes.by_feature[index][start:])
            if index % 4 == 3 or index == width - 1:
                _interleave(codes, words, index - index % 4, start, stop)

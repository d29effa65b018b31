"""Sums each node's members by feature and bin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Bytes,
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    SmallInts,
    at,
    copy,
    fill,
    whole,
)
from polars_dtree.kernels.bins import MAX_BINS, Codes, is_wide
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.intrinsics import prefetch
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import Columns, read_keys
from polars_dtree.kernels.members import Members, add_row, add_rows, members_between, weight_at
from polars_dtree.kernels.rules import MOMENTS
from polars_dtree.kernels.scan import centre_of
from polars_dtree.kernels.tasks import Tasks, is_cancelled, next_task, node_and_features

TILE = 2048
# Features are summed in groups, whose buckets stay in the cache and whose codes span few lines.
_GROUP_FEATURES, _GROUP_FLOATS = 64, 48_000
_PREFETCH_ROWS = 24


class Binned(NamedTuple):
    columns: Columns
    features: Records
    edges: Ints
    codes: Codes


class Summer(NamedTuple):
    """One thread's scratch space."""

    places: Ints  # Where each feature of a group starts among the group's buckets.
    tally: SmallInts  # Unweighted classes are counted here: half the size, and quicker to add to.
    keys: Ints


def new_summer(lanes: int) -> Summer:
    tally = np.empty(_GROUP_FLOATS + 4 * MAX_BINS * lanes, np.int32)
    return Summer(np.empty(_GROUP_FEATURES, np.int64), tally, np.empty(TILE, np.int64))


@inline
def histogram_of(histogram: Floats, feature: Record, lanes: int) -> Floats:
    return histogram[feature.first_bin * lanes : (feature.first_bin + feature.bins) * lanes]


@inline
def _place_of(codes: Bytes, places: Ints, j: int, lanes: int) -> int:
    return places[at(j)] + codes[at(j)] * lanes


@inline
def _add_to_each(
    numeric: bool, codes: Bytes, places: Ints, lanes: int, sums: np.ndarray, target: float,
    weight: float,
) -> None:  # fmt: skip
    """Add one row to a bucket of each feature, four features to a turn."""
    j = 0
    while j + 4 <= len(places):
        a, b = _place_of(codes, places, j, lanes), _place_of(codes, places, j + 1, lanes)
        c, d = _place_of(codes, places, j + 2, lanes), _place_of(codes, places, j + 3, lanes)
        add_row(numeric, sums, a, target, weight)
        add_row(numeric, sums, b, target, weight)
        add_row(numeric, sums, c, target, weight)
        add_row(numeric, sums, d, target, weight)
        j += 4
    for k in range(j, len(places)):
        add_row(numeric, sums, _place_of(codes, places, k, lanes), target, weight)


@inline
def _codes_of(by_row: Bytes, rows: Rows, i: int, first: int, count: int) -> Bytes:
    """Those of the `i`th row from feature `first` on. Also starts to fetch a later row's."""
    ahead = rows[at(min(i + _PREFETCH_ROWS, len(rows) - 1))]
    address = whole(by_row.ctypes.data) + ahead * by_row.shape[1] + first
    prefetch(address)
    prefetch(address + count - 1)
    return by_row[rows[at(i)]][first:]


@inline
def _count_classes(
    by_row: Bytes, own: Members, first: int, places: Ints, lanes: int, tally: SmallInts
) -> None:
    for i in range(len(own.rows)):
        codes = _codes_of(by_row, own.rows, i, first, len(places))
        _add_to_each(False, codes, places, lanes, tally, own.targets[i], 1)


@inline
def _sum_rows(
    numeric: bool, by_row: Bytes, own: Members, first: int, places: Ints, centre: float,
    lanes: int, sums: Floats,
) -> None:  # fmt: skip
    for i in range(len(own.rows)):
        codes, weight = (
            _codes_of(by_row, own.rows, i, first, len(places)),
            weight_at(own.weights, i),
        )
        _add_to_each(numeric, codes, places, lanes, sums, own.targets[i] - centre, weight)


@helper
def _sum_group(
    table: Binned, own: Members, first: int, stop: int, rules: Record, centre: float,
    histogram: Floats, summer: Summer,
) -> int:  # fmt: skip
    """Fill the histograms of some features from `first` on, and return how many."""
    features, lanes, by_row = table.features, rules.lanes, table.codes.by_row
    count = size = 0
    while first + count < stop and count < _GROUP_FEATURES and not is_wide(features[first + count]):
        if count % 4 == 0 and size >= _GROUP_FLOATS:
            break
        summer.places[count], size = size, size + features[first + count].bins * lanes
        count += 1
    places, sums = summer.places[:count], histogram[features[first].first_bin * lanes :][:size]
    if is_numeric(rules.criterion):
        fill(sums, 0.0)
        _sum_rows(True, by_row, own, first, places, centre, MOMENTS, sums)
    elif len(own.weights):
        fill(sums, 0.0)
        _sum_rows(False, by_row, own, first, places, 0.0, lanes, sums)
    else:
        fill(summer.tally[:size], 0)
        if lanes == 2:  # A constant spares a multiplication.
            _count_classes(by_row, own, first, places, 2, summer.tally)
        else:
            _count_classes(by_row, own, first, places, lanes, summer.tally)
        copy(summer.tally[:size], sums)
    return count


@inline
def _sum_wide(
    table: Binned, own: Members, index: int, rules: Record, centre: float, histogram: Floats,
    keys: Ints,
) -> None:  # fmt: skip
    feature = table.features[index]
    buckets = histogram_of(histogram, feature, rules.lanes)
    fill(buckets, 0.0)
    for start in range(0, len(own.rows), TILE):
        tile = members_between(own, start, start + TILE)
        read_keys(table.columns, index, tile.rows, keys)
        for i in range(len(tile.rows)):
            keys[i] = min(keys[i], feature.levels)
        add_rows(rules, tile.targets, tile.weights, centre, keys[: len(tile.rows)], buckets)


@helper
def sum_features(
    table: Binned, members: Members, node: Record, first: int, stop: int, rules: Record,
    histogram: Floats, summer: Summer, tasks: Tasks,
) -> None:  # fmt: skip
    """Fill in a range of features of a node's histogram."""
    own, centre = members_between(members, node.start, node.end), centre_of(rules.criterion, node)
    while first < stop and not is_cancelled(tasks):
        if is_wide(table.features[first]):
            _sum_wide(table, own, first, rules, centre, histogram, summer.keys)
            first += 1
        else:
            first += _sum_group(table, own, first, stop, rules, centre, histogram, summer)


@kernel
def build_histograms(
    table: Binned, members: Members, nodes: Records, rules: Record, histograms: Floats,
    slots: Ints, blocks: int, summer: Summer, tasks: Tasks,
) -> None:  # fmt: skip
    """Fill `histograms[slots[i]]` from the members of `nodes[i]`."""
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        i, first, stop = node_and_features(task, len(table.features), blocks)
        histogram = histograms[slots[i]]
        sum_features(table, members, nodes[i], first, stop, rules, histogram, summer, tasks)

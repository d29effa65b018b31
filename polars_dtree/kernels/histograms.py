"""Sums each node's members by feature and bin."""

from __future__ import annotations

from typing import NamedTuple

from polars_dtree.kernels.arrays import Bytes, Floats, Ints, Record, Records, Rows, at, fill, whole
from polars_dtree.kernels.bins import is_wide
from polars_dtree.kernels.criteria import is_numeric
from polars_dtree.kernels.intrinsics import prefetch
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import Columns, read_keys
from polars_dtree.kernels.members import Members, add_row, members_between, weight_at
from polars_dtree.kernels.scan import centre_of
from polars_dtree.kernels.tasks import Tasks, next_task, node_and_features

# Rows are taken a tile at a time, and features in groups whose sums stay in the fastest cache.
TILE = 2048
_GROUP_FLOATS = 5200
_PREFETCH_ROWS = 24


class Binned(NamedTuple):
    """A table with its codes. A row's codes are neighbours, as deep nodes' rows are not."""

    columns: Columns
    features: Records
    edges: Ints
    codes: Bytes


@inline
def histogram_of(histogram: Floats, feature: Record, lanes: int) -> Floats:
    return histogram[feature.first_bin * lanes : (feature.first_bin + feature.bins) * lanes]


@inline
def prefetch_codes(codes: Bytes, rows: Rows, i: int, width: int, feature: int) -> None:
    ahead = rows[at(min(i + _PREFETCH_ROWS, len(rows) - 1))]
    prefetch(whole(codes.ctypes.data) + ahead * width + feature)


@inline
def _add_group_as(
    numeric: bool, table: Binned, tile: Members, first: int, places: Ints, centre: float,
    lanes: int, histogram: Floats,
) -> None:  # fmt: skip
    rows, targets, weights = tile
    codes, width = table.codes, len(table.features)
    for i in range(len(rows)):
        prefetch_codes(codes, rows, i, width, first)
        row, target, weight = rows[i] * width + first, targets[i] - centre, weight_at(weights, i)
        for j in range(len(places)):
            add_row(numeric, histogram, places[j] + codes[at(row + j)] * lanes, target, weight)


@helper
def _add_tile(
    table: Binned, tile: Members, first: int, stop: int, rules: Record, centre: float,
    histogram: Floats, scratch: Ints,
) -> None:  # fmt: skip
    features, lanes, numeric = table.features, rules.lanes, is_numeric(rules.criterion)
    while first < stop:
        if is_wide(features[first]):
            buckets, missing = (
                histogram_of(histogram, features[first], lanes),
                features[first].levels,
            )
            read_keys(table.columns, first, tile.rows, scratch)
            for i in range(len(tile.rows)):
                place, target = min(scratch[i], missing) * lanes, tile.targets[i] - centre
                add_row(numeric, buckets, place, target, weight_at(tile.weights, i))
            first += 1
            continue
        size = 0
        while first + size < stop and size < 32 and not is_wide(features[first + size]):
            scratch[size] = features[first + size].first_bin * lanes
            if size >= 4 and scratch[size] - scratch[0] > _GROUP_FLOATS:
                break
            size += 1
        if numeric:
            _add_group_as(True, table, tile, first, scratch[:size], centre, 4, histogram)
        else:
            _add_group_as(False, table, tile, first, scratch[:size], 0.0, lanes, histogram)
        first += size


@kernel
def build_histograms(
    table: Binned, members: Members, nodes: Records, rules: Record, histograms: Floats,
    slots: Ints, blocks: int, scratch: Ints, tasks: Tasks,
) -> None:  # fmt: skip
    """Fill `histograms[slots[i]]` from the members of `nodes[i]`."""
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        i, first, stop = node_and_features(task, len(table.features), blocks)
        node, histogram = nodes[i], histograms[slots[i]]
        for feature in range(first, stop):
            fill(histogram_of(histogram, table.features[feature], rules.lanes), 0.0)
        centre = centre_of(rules.criterion, node)
        for start in range(node.start, node.end, TILE):
            tile = members_between(members, start, min(start + TILE, node.end))
            _add_tile(table, tile, first, stop, rules, centre, histogram, scratch)

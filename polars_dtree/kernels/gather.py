"""Fetches the rows of surviving bins from a table in memory, and refines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, Rows, at, fill, whole
from polars_dtree.kernels.bins import MAX_BINS
from polars_dtree.kernels.criteria import weight_of
from polars_dtree.kernels.edges import Batch, bound_bins, load_bins
from polars_dtree.kernels.histograms import (
    TILE,
    Binned,
    histogram_of,
    prefetch_codes,
)
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import read_keys
from polars_dtree.kernels.members import Members, members_between, weight_at
from polars_dtree.kernels.refine import (
    CLOSED,
    ORDER,
    PLACES,
    SIZES,
    Refiner,
    open_segments,
    search_segments,
    set_item,
    survives,
)
from polars_dtree.kernels.scan import Scanner, centre_of, focus_on_node, note_split_info
from polars_dtree.kernels.tasks import Tasks, next_task, node_and_features


class Picks(NamedTuple):
    """The members of one tile whose keys are wanted."""

    positions: Ints
    rows: Rows
    keys: Ints


def new_picks() -> Picks:
    return Picks(np.empty(TILE, np.int64), np.empty(TILE, np.uint32), np.empty(TILE, np.int64))


@inline
def read_picked_keys(table: Binned, feature: int, rows: Rows, picks: Picks, count: int) -> None:
    for j in range(count):
        picks.rows[j] = rows[at(picks.positions[j])]
    read_keys(table.columns, feature, picks.rows[:count], picks.keys)


@inline
def pick_open(
    table: Binned, rows: Rows, start: int, feature: int, places: Ints, picks: Picks
) -> int:
    """Pick the members of the tile from `start` whose bin is not CLOSED; returns their number."""
    codes, width, positions, count = table.codes, len(table.features), picks.positions, 0
    for i in range(start, min(start + TILE, len(rows))):
        prefetch_codes(codes, rows, i, width, feature)
        positions[at(count)] = i
        count += places[codes[at(rows[at(i)] * width + feature)]] != CLOSED
    read_picked_keys(table, feature, rows, picks, count)
    return count


@inline
def picked_code(table: Binned, feature: int, picks: Picks, j: int) -> int:
    return table.codes[at(picks.rows[j] * len(table.features) + feature)]


@helper
def gather(
    table: Binned, own: Members, feature: int, centre: float, places: Ints, items: Ints,
    picks: Picks,
) -> None:  # fmt: skip
    """Write each member of an open bin as an item, at that bin's next place."""
    for start in range(0, len(own.rows), TILE):
        for j in range(pick_open(table, own.rows, start, feature, places, picks)):
            i, code = picks.positions[j], picked_code(table, feature, picks, j)
            target = own.targets[at(i)] - centre
            set_item(items, places[code], picks.keys[j], target, weight_at(own.weights, i))
            places[code] += 1


@inline
def _count_rows(
    table: Binned, own: Members, feature: int, rules: Record, buckets: Floats, sizes: Ints
) -> None:
    if len(own.weights):
        fill(sizes, 0)
        for i in range(len(own.rows)):
            sizes[table.codes[at(own.rows[i] * len(table.features) + feature)]] += 1
        return
    for code in range(len(buckets) // rules.lanes):
        bucket = buckets[code * rules.lanes : (code + 1) * rules.lanes]
        sizes[code] = whole(weight_of(rules.criterion, bucket))


@kernel
def refine_in_memory(
    table: Binned, members: Members, batch: Batch, rules: Record, floors: Floats, blocks: int,
    scanner: Scanner, refiner: Refiner, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    """Make exact each candidate that could reach its node's floor."""
    places = refiner.slices[PLACES][:MAX_BINS]
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        i, first, stop = node_and_features(task, len(batch.features), blocks)
        node = batch.nodes[i]
        own = members_between(members, node.start, node.end)
        focus_on_node(scanner, rules, node, rules.lanes)
        for feature in range(first, stop):
            best, edges = batch.candidates[i, feature], batch.edges[feature]
            floor = max(floors[i], best.gain)
            if not survives(scanner, best.bound, floor):
                continue
            buckets = histogram_of(batch.histograms[i], batch.features[feature], rules.lanes)
            present = load_bins(scanner, buckets, edges, refiner.slices[ORDER])
            _count_rows(table, own, feature, rules, buckets, refiner.slices[SIZES])
            fill(places, CLOSED)
            bounds = bound_bins(scanner, edges, present)
            top = open_segments(scanner, refiner, present, bounds, floor, 0, 0)
            if top:
                centre = centre_of(rules.criterion, node)
                gather(table, own, feature, centre, places, refiner.items, picks)
                search_segments(scanner, refiner, top, floor, best)
                note_split_info(scanner, best)

"""Searches histograms: scores the edges of the bins, bounds their insides, records the winner."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Floats, Ints, Record, at, copy
from polars_dtree.kernels.batches import Batch, Request
from polars_dtree.kernels.bins import holds_one_value
from polars_dtree.kernels.bounds import bound_buckets
from polars_dtree.kernels.choice import (
    add_two_or_three,
    choose_feature,
    least_gain,
    record_level_split,
    set_cut,
    top_gain,
)
from polars_dtree.kernels.histograms import histogram_of
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.levels import BRANCH, LEVEL, PRESENT, LevelSpace, search_levels
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.rules import MOMENTS, ROWS, SQUARED_ERROR, SQUARES, SUM, WEIGHT
from polars_dtree.kernels.scan import (
    ABSENT,
    NO_GAIN,
    RUNNING,
    TOTAL,
    Scanner,
    focus_on_feature,
    focus_on_node,
    lanes_of,
    load_run,
    note_split_info,
    occupied,
    reset,
    scan,
    start_run,
    try_missing_apart,
)
from polars_dtree.kernels.tasks import Tasks, next_task, node_and_features


@helper
def load_bins(scanner: Scanner, buckets: Floats, edges: Ints, order: Ints) -> Ints:
    """Focus on one feature's histogram and make a run of it; returns the bins that hold rows."""
    focus, width = scanner.focus, scanner.focus.lanes
    known = len(buckets) - width
    present = occupied(focus.criterion, buckets[:known], width, order)
    start_run(scanner)
    load_run(scanner, buckets, width, present)
    for i in range(len(present)):
        scanner.keys[i + 1] = edges[at(present[i])]
    copy(buckets[known:], lanes_of(scanner, ABSENT))
    for k in range(width):
        scanner.sums[TOTAL, k] = scanner.sums[RUNNING, k] + buckets[known + k]
    focus_on_feature(scanner)
    return present


@helper
def bound_bins(scanner: Scanner, edges: Ints, present: Ints) -> Floats:
    bounds = bound_buckets(scanner, len(present))
    for i in range(len(present)):
        bounds[i] = NO_GAIN if holds_one_value(edges, present[i]) else bounds[i]
    return bounds


@inline
def _search_bins(scanner: Scanner, buckets: Floats, edges: Ints, order: Ints, best: Record) -> None:
    present = load_bins(scanner, buckets, edges, order)
    scan(scanner, 1, len(present), best)
    if len(present):
        try_missing_apart(scanner, best)
    note_split_info(scanner, best)
    bounds, top = bound_bins(scanner, edges, present), NO_GAIN
    for i in range(len(bounds)):
        top = max(top, bounds[i])
    best.bound = top + 2 * scanner.focus.tolerance


@inline
def _subtract(parent: Floats, sibling: Floats, shifts: tuple[float, float], out: Floats) -> None:
    """Parent less sibling, once each one's sums are moved by its shift to the node's centre."""
    if shifts[0] == 0 and shifts[1] == 0:
        for i in range(len(out)):
            out[i] = parent[i] - sibling[i]
        return
    for code in range(len(out) // MOMENTS):
        place = code * MOMENTS
        weight = total = squares = rows = 0.0
        for sign, source, shift in ((1.0, parent, shifts[0]), (-1.0, sibling, shifts[1])):
            own_weight, own_sum = source[place + WEIGHT], source[place + SUM]
            weight += sign * own_weight
            total += sign * (own_sum + shift * own_weight)
            squares += sign * (source[place + SQUARES] + shift * (2 * own_sum + shift * own_weight))
            rows += sign * source[place + ROWS]
        out[place + WEIGHT], out[place + SUM] = weight, total
        out[place + SQUARES], out[place + ROWS] = squares, rows


@inline
def search_features(
    batch: Batch, request: Request, rules: Record, i: int, first: int, stop: int,
    scanner: Scanner, space: LevelSpace,
) -> None:  # fmt: skip
    """Fill in some of a node's candidates, and first derive its histogram if that was not built."""
    node, derivation = batch.nodes[i], request.derivations[i]
    focus_on_node(scanner, rules, node, rules.lanes)
    shifts = (0.0, 0.0)
    if rules.criterion == SQUARED_ERROR:
        shifts = (derivation.parent_mean - node.mean, derivation.sibling_mean - node.mean)
    for index in range(first, stop):
        feature, best = batch.features[index], batch.candidates[i, index]
        buckets = histogram_of(batch.histograms[i], feature, rules.lanes)
        if derivation.parent >= 0:
            parent = histogram_of(request.parents[derivation.parent], feature, rules.lanes)
            sibling = histogram_of(batch.histograms[derivation.sibling], feature, rules.lanes)
            _subtract(parent, sibling, shifts, buckets)
        reset(best, NO_GAIN)
        if feature.levels:
            for level in search_levels(scanner, rules, buckets, space, best):
                batch.sides[i, feature.first_bin + level] = space.table[BRANCH, level]
        else:
            _search_bins(scanner, buckets, batch.edges[index], space.table[PRESENT], best)
        if scanner.focus.absent_weight > 0:
            feature.has_missing = True


@kernel
def search_edges(
    batch: Batch, request: Request, rules: Record, blocks: int, scanner: Scanner,
    space: LevelSpace, tasks: Tasks,
) -> None:  # fmt: skip
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        i, first, stop = node_and_features(task, len(batch.features), blocks)
        search_features(batch, request, rules, i, first, stop, scanner, space)


@inline
def set_floor(batch: Batch, rules: Record, i: int) -> None:
    batch.floors[i] = max(top_gain(batch.candidates[i]), least_gain(rules, batch.nodes[i]))


@kernel
def set_floors(batch: Batch, rules: Record) -> None:
    for i in range(len(batch.floors)):
        set_floor(batch, rules, i)


@inline
def bins_beside(cut: int, edges: Ints, present: Ints) -> tuple[int, int]:
    """The first and last bin that may hold a row next to the cut."""
    last = 0
    while last < len(present) - 1 and edges[present[last]] <= cut:
        last += 1
    return present[max(last - 1, 0)], present[last]


@inline
def load_sides(batch: Batch, rules: Record, i: int, index: int, space: LevelSpace) -> Ints:
    """The bins of a candidate that hold known values. Any levels' sides are put in `space`."""
    feature = batch.features[index]
    known = histogram_of(batch.histograms[i], feature, rules.lanes)[: -rules.lanes]
    present = occupied(rules.criterion, known, rules.lanes, space.table[PRESENT])
    for level in present if feature.levels else present[:0]:
        space.table[LEVEL, level] = level
        space.table[BRANCH, level] = batch.sides[i, feature.first_bin + level]
    return present


@inline
def record_split(
    batch: Batch, rules: Record, i: int, tree: Nodes, index: int, space: LevelSpace
) -> None:
    """Give a node its best split, if it has one. The tree has room."""
    feature = choose_feature(rules, batch.nodes[i], batch.features, batch.candidates[i])
    if feature < 0:
        return
    levels, best = batch.features[feature].levels, batch.candidates[i, feature]
    set_cut(tree.tests[index], feature, best.cut, best.missing, best.gain)
    present = load_sides(batch, rules, i, feature, space)
    if levels:
        record_level_split(tree, index, levels, rules, space, present)
    else:
        beside = bins_beside(best.cut, batch.edges[feature], present)
        batch.beside[i, 0], batch.beside[i, 1] = beside
        add_two_or_three(tree, index)


@kernel
def record_splits(
    batch: Batch, rules: Record, tree: Nodes, indices: Ints, space: LevelSpace
) -> None:
    for i in range(len(batch.candidates)):
        record_split(batch, rules, i, tree, indices[i], space)

"""Sums a node's members over a fine grid of one column, with no bins and no codes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_dtree.kernels.arrays import Floats, Ints, Record, at, copy, fill, prefetch_bytes, whole
from polars_dtree.kernels.bins import (
    MAX_BINS,
    MAX_QUANTILES,
    bisect,
    choose_edges,
    known_keys,
    lowest_key,
    step_of,
)
from polars_dtree.kernels.intrinsics import bit_length
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import (
    LAST_KEY,
    MISSING,
    SHORT_RUN,
    Columns,
    holds_floats,
    key_of_float,
    number_of,
    read_ascending_keys,
)
from polars_dtree.kernels.members import Members, add_rows, members_between
from polars_dtree.kernels.refine import MAX_SLICES
from polars_dtree.kernels.sorting import shift_for, slot_of

# Columns of Cells.spans.
LOW, HIGH = range(2)
_CELLS_FOR_ROOT_ROWS, _MAX_FLOATS = 16, 2**19
_CROWD = 8


class Cells(NamedTuple):
    """One thread's scratch space. A feature's last cell holds its missing values."""

    sums: Floats  # A cell's lanes lie side by side.
    spans: Ints  # [cell, LOW or HIGH]: its extreme keys, or an empty range until they are read.
    of_member: NDArray[np.uint16]
    keys: Ints  # Of one short run.
    edges: Ints
    spare: Ints


def new_cells(rows: int, sampled: int, lanes: int, levels: int) -> Cells:
    """Where a feature says nothing, gains wander by the root of the rows, and so may a cell's."""
    count = int(min(_CELLS_FOR_ROOT_ROWS * rows**0.5, _MAX_FLOATS // lanes, MAX_SLICES))
    return Cells(
        np.empty(max(count, levels + 1) * lanes),
        np.empty((count, 2), np.int64),
        np.empty(rows, np.uint16),
        np.empty(SHORT_RUN, np.int64),
        np.empty(MAX_BINS, np.int64),
        np.empty(max(sampled, SHORT_RUN), np.int64),
    )


class _Ruler(NamedTuple):
    """A cell is a step by value plus a step by magnitude, which parts skew and long tails."""

    low: float
    scale: float
    steps: int
    least: int  # Magnitudes are floats' keys.
    most: int
    shift: int


@inline
def _distinct(sample: Ints, found: Ints) -> Ints:
    found[0], count = sample[0], 1
    for key in sample:
        if key != found[count - 1]:
            found[count], count = key, count + 1
    return found[:count]


@inline
def _fit_ruler(distinct: Ints, is_float: bool, cells: int) -> _Ruler:
    count = len(distinct)
    least, most = number_of(distinct[0], is_float), number_of(distinct[count - 1], is_float)
    lower = number_of(distinct[count // 4], is_float)
    upper = number_of(distinct[3 * count // 4], is_float)
    low, high = max(least, 3 * lower - 2 * upper), min(most, 3 * upper - 2 * lower)
    if not 1e-290 < high - low < 1e300:
        low, high = 0.0, 1.0
    first, last = key_of_float(least), key_of_float(most)
    shift = shift_for(first, last, bit_length(cells) - 3)
    steps = cells - 1 - slot_of(last, first, shift)
    return _Ruler(low, steps / (high - low), steps, first, last, shift)


@inline
def _place_by_ruler(
    keys: Ints, is_float: bool, ruler: _Ruler, last: int, found: NDArray[np.uint16]
) -> None:
    low, scale, steps, least, most, shift = ruler
    for i in range(len(keys)):
        number = number_of(keys[i], is_float)
        magnitude = min(max(keys[i] if is_float else key_of_float(number), least), most)
        cell = step_of(number, low, scale, steps) + slot_of(magnitude, least, shift)
        found[i] = last if keys[i] == MISSING else cell


@inline
def _is_crowded(sample: Ints, found: NDArray[np.uint16], cells: int) -> bool:
    """Whether much of the sample shares a few cells with other values, as tight clusters do."""
    most, crowded, start = _CROWD * max(len(sample) // cells, 1), 0, 0
    for end in range(1, len(sample) + 1):
        if end == len(sample) or found[end] != found[start]:
            crowded += (end - start) * (end - start > most and sample[start] != sample[end - 1])
            start = end
    return crowded > len(sample) // _CROWD


@inline
def _place_by_edges(keys: Ints, cells: Cells, found: NDArray[np.uint16]) -> None:
    """Slower than a ruler, but even whatever the values: a cell is a slice of a bin."""
    edges, codes, last = cells.edges, cells.spare, len(cells.spans) - 1
    bits = bit_length(len(cells.spans) // MAX_BINS) - 1
    fill(codes[: len(keys)], 0)
    bisect(keys, edges, bit_length(MAX_BINS - 1), codes)
    for i in range(len(keys)):
        low = lowest_key(edges, codes[i])
        slot = slot_of(keys[i], low, shift_for(low, edges[at(codes[i])], bits))
        found[i] = last if keys[i] == MISSING else (codes[i] << bits) + slot


@helper
def widen_spans(keys: Ints, found: NDArray[np.uint16], spans: Ints) -> None:
    for i in range(len(keys)):
        span = spans[found[i]]
        span[LOW], span[HIGH] = min(span[LOW], keys[i]), max(span[HIGH], keys[i])


@helper
def sum_cells(
    columns: Columns, feature: int, levels: int, sample: Ints, own: Members, rules: Record,
    centre: float, cells: Cells,
) -> Floats:  # fmt: skip
    """The sums of each level, or of each cell. `sample` has some of the keys, in order.

    Where values tie, every span is read now, so that a cell of one value is never gathered.
    """
    spans, is_float, last = cells.spans, holds_floats(columns, feature), len(cells.spans) - 1
    sums = cells.sums[: ((levels or last) + 1) * rules.lanes]
    sample = known_keys(sample) if sample[0] != MISSING else sample
    distinct = _distinct(sample, cells.spare)
    ruler, has_ties = _fit_ruler(distinct, is_float, len(spans)), len(distinct) < len(sample)
    _place_by_ruler(sample, is_float, ruler, last, cells.of_member)
    by_edges = len(spans) >= 2 * MAX_BINS and _is_crowded(sample, cells.of_member, len(spans))
    if by_edges:
        fill(cells.edges, MISSING)
        cells.edges[choose_edges(sample, MAX_QUANTILES, cells.edges)] = LAST_KEY
    fill(sums, 0.0)
    for cell in range(len(spans)):
        spans[cell, LOW], spans[cell, HIGH] = MISSING, -MISSING - 1
    for start in range(0, len(own.rows), SHORT_RUN):
        tile, found = members_between(own, start, start + SHORT_RUN), cells.of_member[start:]
        keys = read_ascending_keys(columns, feature, tile.rows, cells.keys)
        if levels:
            for i in range(len(keys)):
                keys[i] = min(keys[i], levels)
        else:
            if by_edges:
                _place_by_edges(keys, cells, found)
            elif is_float:
                _place_by_ruler(keys, True, ruler, last, found)
            else:
                _place_by_ruler(keys, False, ruler, last, found)
            widen_spans(keys if has_ties else keys[:0], found, spans)
            copy(found[: len(keys)], keys)
        prefetch_bytes(whole(own.targets[start + SHORT_RUN :].ctypes.data), 8 * SHORT_RUN)
        add_rows(rules, tile.targets, tile.weights, centre, keys, sums)
    return sums

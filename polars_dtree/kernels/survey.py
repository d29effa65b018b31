"""Every feature's best split of one node, under each of several rules.

Bins pay for themselves over many nodes, and by ruling out whole features. Neither helps here, so
each column is read once into fine cells, which every set of rules scores, bounds and refines.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_dtree.kernels.arrays import (
    WORD,
    Bytes,
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    at,
    fill,
    list_bits,
    whole,
)
from polars_dtree.kernels.bounds import bound_buckets
from polars_dtree.kernels.cells import HIGH, LOW, Cells, sum_cells, widen_spans
from polars_dtree.kernels.choice import set_cut
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import LAST_KEY, MISSING, read_keys, tighten
from polars_dtree.kernels.levels import PRESENT, LevelSpace, search_levels
from polars_dtree.kernels.members import Members, members_between, weight_at
from polars_dtree.kernels.refine import (
    PLACES,
    Refiner,
    search_segments,
    set_item,
    start_segment,
    survives,
)
from polars_dtree.kernels.scan import (
    NO_GAIN,
    RUN_LENGTH,
    Scanner,
    centre_of,
    focus_on_buckets,
    focus_on_node,
    load_run,
    note_split_info,
    reset,
    scan,
    start_run,
    try_missing_apart,
)
from polars_dtree.kernels.sorted_nodes import Table
from polars_dtree.kernels.tasks import Tasks, next_task


class Survey(NamedTuple):
    rules: Records
    nodes: Records  # The node as each set of rules summarises it.
    candidates: Records  # [rules, feature]
    tests: Records  # Likewise. A cut has the keys on either side of it.


class Survivors(NamedTuple):
    """The members of the cells that survive. Only the memory that is touched costs anything."""

    is_open: Bytes  # By cell.
    positions: Ints
    rows: Rows
    keys: Ints
    cells: NDArray[np.uint16]
    targets: Floats


def new_survivors(rows: int, cells: int) -> Survivors:
    dtypes = np.int64, np.uint32, np.int64, np.uint16, np.float64
    return Survivors._make([np.empty(cells, np.uint8), *(np.empty(rows, own) for own in dtypes)])


@inline
def _scan_edges(scanner: Scanner, sums: Floats, present: Ints, best: Record) -> None:
    """Keys are not known yet, so the best cut is the place in `present` of the cell to its left.

    With no such cut it is far outside: negative if there is none, or LAST_KEY.
    """
    start_run(scanner)
    for start in range(0, len(present) - 1, RUN_LENGTH):
        tile = present[start : min(start + RUN_LENGTH, len(present) - 1)]
        load_run(scanner, sums, scanner.focus.lanes, tile)
        for i in range(len(tile)):
            scanner.keys[i + 1] = start + i
        scan(scanner, 1, len(tile) + 1, best)
    if len(present):
        try_missing_apart(scanner, best)


@inline
def _open_cells(
    scanner: Scanner, sums: Floats, spans: Ints, present: Ints, best: Record, floor: float,
    is_open: Bytes, refiner: Refiner,
) -> int:  # fmt: skip
    """Stack the cells that survive, and those beside the best edge. Returns the stack's top."""
    fill(is_open, 0)
    start_run(scanner)
    top = 0
    for start in range(0, len(present), RUN_LENGTH):
        tile = present[start : start + RUN_LENGTH]
        load_run(scanner, sums, scanner.focus.lanes, tile)
        for i, bound in enumerate(bound_buckets(scanner, len(tile))):
            cell, is_beside = tile[i], best.cut <= start + i <= best.cut + 1
            is_wanted = is_beside or survives(scanner, bound, floor)
            if is_wanted and spans[cell, LOW] != spans[cell, HIGH]:
                start_segment(scanner, i, bound, refiner.segments, refiner.before, top).end = 0
                is_open[cell], refiner.slices[PLACES, cell], top = 1, top, top + 1
    return top


@helper
def _pick(table: Table, own: Members, feature: int, cells: Cells, picked: Survivors) -> Ints:
    """Pick the members of the open cells, and return their keys."""
    is_open, of_member, positions, count = picked.is_open, cells.of_member, picked.positions, 0
    for start in range(0, len(own.rows), WORD):
        word = 0
        for bit in range(min(WORD, len(own.rows) - start)):
            word |= whole(is_open[of_member[at(start + bit)]]) << bit
        count = list_bits(word, start, positions, count)
    for j in range(count):
        i = at(positions[j])
        picked.rows[j], picked.cells[j] = own.rows[i], of_member[i]
        picked.targets[j] = own.targets[i]
    read_keys(table.columns, feature, picked.rows[:count], picked.keys)
    widen_spans(picked.keys[:count], picked.cells, cells.spans)
    return picked.keys[:count]


@inline
def _make_items(
    own: Members, centre: float, picked: Survivors, count: int, refiner: Refiner, top: int
) -> None:
    segments, segment_of_cell, start = refiner.segments, refiner.slices[PLACES], 0
    for j in range(count):
        segments[at(segment_of_cell[picked.cells[j]])].end += 1
    for index in range(top):
        segment, size = segments[index], segments[index].end
        segment.start, segment.end, start = start, start, start + size
    for j in range(count):
        segment = segments[at(segment_of_cell[picked.cells[j]])]
        weight = weight_at(own.weights, picked.positions[j])
        set_item(refiner.items, segment.end, picked.keys[j], picked.targets[j] - centre, weight)
        segment.end += 1


@inline
def _name_keys_beside(test: Record, spans: Ints, present: Ints, inner_keys: Ints) -> None:
    below, above = -MISSING - 1, LAST_KEY
    for cell in present:
        if spans[cell, LOW] <= spans[cell, HIGH]:
            below, above = tighten(spans[cell, LOW], test.cut, below, above)
            below, above = tighten(spans[cell, HIGH], test.cut, below, above)
    for key in inner_keys:
        below, above = tighten(key, test.cut, below, above)
    if test.cut != LAST_KEY:
        test.cut, test.above = below, above


@kernel
def survey_features(
    table: Table, samples: Ints, survey: Survey, cells: Cells, picked: Survivors, scanner: Scanner,
    space: LevelSpace, refiner: Refiner, tasks: Tasks,
) -> None:  # fmt: skip
    """Fill in the survey. Its rules must agree on the lanes, and its node's rows must ascend."""
    first = survey.nodes[0]
    own = members_between(table.members, first.start, first.end)
    centre, spans = centre_of(survey.rules[0].criterion, first), cells.spans
    while True:
        feature = next_task(tasks)
        if feature < 0:
            return
        levels, sample = table.features[feature].levels, samples[feature]
        sums = sum_cells(
            table.columns, feature, levels, sample, own, survey.rules[0], centre, cells
        )
        for turn, rules in enumerate(survey.rules):
            best, test = survey.candidates[turn, feature], survey.tests[turn, feature]
            focus_on_node(scanner, rules, survey.nodes[turn], rules.lanes)
            reset(best, NO_GAIN)
            if levels:
                search_levels(scanner, rules, sums, space, best)
                continue
            present = focus_on_buckets(scanner, sums, space.table[PRESENT])
            _scan_edges(scanner, sums, present, best)
            # In a pure node every cut ties, and none is worth finding.
            keys, floor = picked.keys[:0], best.gain if first.error > 0 else np.inf
            top = _open_cells(scanner, sums, spans, present, best, floor, picked.is_open, refiner)
            if top:
                keys = _pick(table, own, feature, cells, picked)
                _make_items(own, centre, picked, len(keys), refiner, top)
            if 0 <= best.cut < LAST_KEY:
                best.cut = spans[present[best.cut], HIGH]
            search_segments(scanner, refiner, top, floor, best)
            note_split_info(scanner, best)
            set_cut(test, feature, best.cut, best.missing, best.gain)
            _name_keys_beside(test, spans, present, keys)

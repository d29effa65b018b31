"""Splits batches of nodes whose rows are in memory, and shares the work between threads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from polars_dtree.kernels.arrays import Ints
from polars_dtree.kernels.batches import Batch, Request
from polars_dtree.kernels.splitting import (
    BUILD,
    DIVIDE,
    NO_NODE,
    RECORD,
    REFINE,
    SEARCH,
    SET_FLOOR,
    Kit,
    new_kit,
    take_steps,
)
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.binned_rows import BinnedRows
from polars_dtree.sources.source import Growth, sizes_of

UP_TO_RECORD = BUILD | SEARCH | SET_FLOOR | REFINE | RECORD
# The steps between which threads that share a node must wait for one another.
_ROUNDS = (BUILD | SEARCH, SET_FLOOR, REFINE, RECORD | DIVIDE)
CELLS_TO_SEARCH_A_BIN, _CELLS_TO_MOVE_A_ROW = 3, 6
_CELLS_TO_WAIT = 250_000  # What the waits between rounds cost.
_Run = Callable[[int, Ints, int, int], None]


class Splitter:
    """However the work is shared, each node goes through the same sums in the same order."""

    def __init__(self, rows: BinnedRows) -> None:
        self.rows = rows
        self._kits: defaultdict[int, list[Kit]] = defaultdict(list)  # The idle ones, by lanes.

    def take_steps(self, steps: int, growth: Growth, request: Request, batch: Batch) -> None:
        """A thread takes a pair of siblings all the way, unless that leaves other threads idle."""
        rows, sizes, length = self.rows, sizes_of(batch.nodes), batch.histograms.shape[1]
        built = np.flatnonzero(request.derivations["parent"] < 0)
        if steps & BUILD and rows.count_parts(sizes[built].max(), length) > 1:
            rows.build_histograms(growth.rules, batch.nodes.take(built), batch.histograms, built)
            steps &= ~BUILD
        cells_for_a_row = len(batch.features) + _CELLS_TO_MOVE_A_ROW
        loads = sizes * cells_for_a_row + length * CELLS_TO_SEARCH_A_BIN
        (pairs, heaviest), cells = _pair_up(request, built, loads), int(loads.sum())
        run = partial(self._run, growth, request, batch)
        if _shares_evenly(heaviest, cells, rows.workers.threads):
            run(steps, pairs, 1, cells)
        else:
            self._in_rounds(run, steps, batch, pairs, cells)

    def _in_rounds(self, run: _Run, steps: int, batch: Batch, pairs: Ints, cells: int) -> None:
        """Threads share out each node's features, and wait for one another after each round."""
        (searched, width), workers = batch.candidates.shape, self.rows.workers
        singles = np.argsort(-sizes_of(batch.nodes[:searched])).reshape(-1, 1)
        for own in (steps & each for each in _ROUNDS):
            if own & (BUILD | SEARCH):
                load = cells if own & BUILD else batch.histograms.size * CELLS_TO_SEARCH_A_BIN
                run(own, pairs, workers.feature_blocks(width, len(pairs)), load)
            elif own == SET_FLOOR:
                run(own, singles, 1, 0)
            elif own:
                run(own, singles, width if own == REFINE else 1, cells)

    def _run(
        self, growth: Growth, request: Request, batch: Batch, steps: int, groups: Ints,
        blocks: int, cells: int,
    ) -> None:  # fmt: skip
        (table, members, workers), lanes = self.rows, int(growth.rules["lanes"])
        idle = self._kits[lanes]

        def work(tasks: Tasks) -> None:
            try:
                kit = idle.pop()
            except IndexError:
                most_bins, weighted = int(table.features["bins"].max()), len(members.weights) > 0
                kit = new_kit(len(members.rows) // 2, most_bins, lanes, weighted)
            take_steps(
                steps, table, members, growth.tree, growth.rules, growth.steer, request, batch,
                groups, blocks, kit, tasks,
            )  # fmt: skip
            idle.append(kit)

        workers.run(work, len(groups) * blocks, cells)


def _shares_evenly(heaviest: int, cells: int, threads: int) -> bool:
    return heaviest <= cells // threads + _CELLS_TO_WAIT


def _pair_up(request: Request, built: Ints, loads: Ints) -> tuple[Ints, int]:
    """Each built node with any that is derived from it, heaviest first, and the heaviest load."""
    derived = np.flatnonzero(request.derivations["parent"] >= 0)
    siblings = request.derivations["sibling"][derived]
    partners, pair_loads = np.full(len(loads), NO_NODE), loads.copy()
    partners[siblings] = derived
    pair_loads[siblings] += loads[derived]
    built = built[np.argsort(-pair_loads[built])]
    return np.column_stack([built, partners[built]]), pair_loads[built[0]]

"""Splits batches of nodes whose rows are in memory, and shares the work between threads."""

from __future__ import annotations

from collections import defaultdict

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
_CELLS_TO_WAIT = 500_000  # What the waits between rounds cost.


class Splitter:
    """However the work is shared, each node goes through the same sums in the same order."""

    def __init__(self, rows: BinnedRows) -> None:
        self.rows = rows
        self._kits: defaultdict[int, list[Kit]] = defaultdict(list)  # The idle ones, by lanes.

    def take_steps(self, steps: int, growth: Growth, request: Request, batch: Batch) -> None:
        """A thread takes a pair of siblings all the way, unless that leaves other threads idle."""
        width, sizes, threads = (
            len(batch.features),
            sizes_of(batch.nodes),
            self.rows.workers.threads,
        )
        is_derived, length = request.derivations["parent"] >= 0, batch.histograms.shape[1]
        built = np.flatnonzero(~is_derived)
        if steps & BUILD and self.rows.count_parts(sizes[built].max(), length) > 1:
            self.rows.build_histograms(
                growth.rules, batch.nodes.take(built), batch.histograms, built
            )
            steps -= BUILD
        loads = sizes * (width + _CELLS_TO_MOVE_A_ROW) + length * CELLS_TO_SEARCH_A_BIN
        pairs, pair_loads = _pair_up(request, built, is_derived, loads)
        cells = int(loads.sum())
        if _shares_evenly(pair_loads[0], cells, threads):
            self._run(steps, growth, request, batch, pairs, 1, cells)
            return
        singles = np.argsort(-sizes[: request.searched])[:, None].copy()
        for own in filter(None, (steps & own for own in _ROUNDS)):
            if own & (BUILD | SEARCH):
                blocks = self.rows.workers.feature_blocks(width, len(pairs))
                work = cells if own & BUILD else len(sizes) * length * CELLS_TO_SEARCH_A_BIN
                self._run(own, growth, request, batch, pairs, blocks, work)
            else:
                blocks, work = width if own == REFINE else 1, 0 if own == SET_FLOOR else cells // 4
                self._run(own, growth, request, batch, singles, blocks, work)

    def _run(
        self, steps: int, growth: Growth, request: Request, batch: Batch, groups: Ints,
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
    return heaviest <= cells // threads + _CELLS_TO_WAIT // 2


def _pair_up(
    request: Request, built: Ints, is_derived: np.ndarray, loads: Ints
) -> tuple[Ints, Ints]:
    """Each built node with any that is derived from it, and each pair's load. Heaviest first."""
    partners, derived = np.full(len(loads), NO_NODE), np.flatnonzero(is_derived)
    siblings, pair_loads = request.derivations["sibling"][derived], loads.copy()
    partners[siblings] = derived
    pair_loads[siblings] += loads[derived]
    built = built[np.argsort(-pair_loads[built])]
    return np.column_stack([built, partners[built]]), pair_loads[built]

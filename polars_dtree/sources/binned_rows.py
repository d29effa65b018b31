"""The work on binned rows that is the same for a whole table and for a shard of one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, Records, Rows
from polars_dtree.kernels.bins import MAX_BINS
from polars_dtree.kernels.gather import new_picks
from polars_dtree.kernels.histograms import TILE, Binned, build_histograms, new_summer
from polars_dtree.kernels.keys import Columns
from polars_dtree.kernels.members import Members
from polars_dtree.kernels.partition import apply_splits, find_keys_beside
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.workers import Workers


class BinnedRows(NamedTuple):
    table: Binned
    members: Members
    workers: Workers

    def build_histograms(
        self, rules: Record, nodes: Records, histograms: Floats, slots: Ints
    ) -> None:
        """Fill `histograms[slots[i]]` from the members of `nodes[i]`."""
        table, members, workers = self
        width = len(table.features)
        blocks = workers.feature_blocks(width, len(slots))

        def work(tasks: Tasks) -> None:
            summer = new_summer(rules["lanes"])
            build_histograms(table, members, nodes, rules, histograms, slots, blocks, summer, tasks)

        workers.run(work, len(slots) * blocks, sizes_of(nodes).sum() * width)

    def apply_splits(self, growth: Growth, indices: Ints, beside: Ints) -> None:
        sizes = sizes_of(growth.tree.nodes[indices])
        largest_first = np.argsort(-sizes)
        indices, beside = indices[largest_first], beside[largest_first]

        def work(tasks: Tasks) -> None:
            sides = np.empty(MAX_BINS + sizes.max(), np.int32)
            apply_splits(
                self.table, self.members, growth.tree, indices, beside, growth.rules,
                growth.steer, sides, new_picks(), tasks,
            )  # fmt: skip

        self.workers.run(work, len(indices), 3 * sizes.sum())


def tighten_cuts(columns: Columns, rows: Rows, tests: Records, workers: Workers) -> None:
    def work(tasks: Tasks) -> None:
        find_keys_beside(columns, rows, tests, np.empty(TILE, np.int64), tasks)

    workers.run(work, len(tests), len(tests) * len(rows))

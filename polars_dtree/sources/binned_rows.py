"""The work on binned rows that is the same for a whole table and for a shard of one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    SmallInts,
    aligned_floats,
    ranges,
)
from polars_dtree.kernels.gather import new_picks
from polars_dtree.kernels.histograms import Binned, build_histograms, new_summer
from polars_dtree.kernels.members import Members
from polars_dtree.kernels.nodes import NODE, Nodes
from polars_dtree.kernels.partition import apply_splits
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.kernels.voting import apply_splits_with_surrogates, cast_votes
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.workers import Workers

# A large node is summed in parts, since threads that share out features each visit every row.
_PART_ROWS, _MAX_PARTS = 40_000, 8
_CELLS_FOR_A_SUM = 50  # Adding the parts up must cost little beside making them.


class BinnedRows(NamedTuple):
    table: Binned
    members: Members
    workers: Workers

    def count_parts(self, rows: Ints, length: int) -> Ints:
        """Parts never depend on the threads, so neither does the order of any sum."""
        least = max(_PART_ROWS, _CELLS_FOR_A_SUM * length // len(self.table.features))
        return np.minimum(rows // least, _MAX_PARTS)

    def build_histograms(
        self, rules: Record, nodes: Records, histograms: Floats, slots: Ints
    ) -> None:
        """Fill `histograms[slots[i]]` from the members of `nodes[i]`."""
        sizes, length = sizes_of(nodes), histograms.shape[1]
        counts = self.count_parts(sizes, length)
        if counts.max(initial=0) < 2:
            self._sum_nodes(rules, nodes, histograms, slots)
            return
        counts = counts.clip(min=1)
        parts, turn = nodes.repeat(counts), ranges(np.zeros_like(counts), counts)
        step = -(-sizes // counts).repeat(counts)
        parts["start"] += turn * step
        parts["end"] = np.minimum(parts["start"] + step, parts["end"])
        found = aligned_floats(len(parts), length)
        self._sum_nodes(rules, parts, found, np.arange(len(parts)))
        histograms[slots] = np.add.reduceat(found, np.flatnonzero(turn == 0))

    def _sum_nodes(self, rules: Record, nodes: Records, histograms: Floats, slots: Ints) -> None:
        table, members, workers = self
        width, sizes = len(table.features), sizes_of(nodes)
        blocks, largest_first = workers.feature_blocks(width, len(slots)), np.argsort(-sizes)
        nodes, slots = nodes.take(largest_first), slots[largest_first]

        def work(tasks: Tasks) -> None:
            summer = new_summer(rules["lanes"])
            build_histograms(table, members, nodes, rules, histograms, slots, blocks, summer, tasks)

        workers.run(work, len(slots) * blocks, sizes.sum() * width)

    def apply_splits(self, growth: Growth, indices: Ints, beside: Ints) -> None:
        sizes = sizes_of(growth.tree.nodes.take(indices))
        largest_first = np.argsort(-sizes)
        indices, beside = indices[largest_first], beside[largest_first]
        apply = apply_splits_with_surrogates if growth.has_surrogates else apply_splits

        def work(tasks: Tasks) -> None:
            apply(
                self.table, self.members, growth.tree, indices, beside, growth.rules,
                growth.steer, self._room_for_sides(sizes), new_picks(), tasks,
            )  # fmt: skip

        self.workers.run(work, len(indices), 3 * sizes.sum())

    def cast_votes(self, tree: Nodes, indices: Ints, beside: Ints) -> tuple[Records, Records]:
        """For each of these split nodes, its vote and its minority."""
        sizes = sizes_of(tree.nodes.take(indices))
        votes, minorities = np.zeros((2, len(indices)), NODE)

        def work(tasks: Tasks) -> None:
            scratch, picks = self._room_for_sides(sizes), new_picks()
            cast_votes(
                self.table,
                self.members,
                tree,
                indices,
                beside,
                votes,
                minorities,
                scratch,
                picks,
                tasks,
            )

        self.workers.run(work, len(indices), 3 * sizes.sum())
        return votes, minorities

    def _room_for_sides(self, sizes: Ints) -> SmallInts:
        return np.empty(sizes.max() + self.table.features["bins"].max(), np.int32)

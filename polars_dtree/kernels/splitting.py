"""Takes a batch of nodes whose rows are in memory through the steps that split them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, SmallInts, copy
from polars_dtree.kernels.batches import Batch, Request, is_in_doubt
from polars_dtree.kernels.edges import record_split, search_features, set_floor
from polars_dtree.kernels.gather import Slicer, new_slicer, refine_feature
from polars_dtree.kernels.histograms import Binned, Summer, new_summer, sum_features
from polars_dtree.kernels.jit import kernel
from polars_dtree.kernels.levels import LevelSpace, new_level_space
from polars_dtree.kernels.members import Members, members_between
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.partition import divide, find_sides
from polars_dtree.kernels.refine import Refiner, new_refiner
from polars_dtree.kernels.scan import STEER, Scanner, new_scanner
from polars_dtree.kernels.tasks import Tasks, is_cancelled, next_task, node_and_features

# Bits, in the order of the steps. BUILD, SEARCH and REFINE can go by blocks of features.
BUILD, SEARCH, SET_FLOOR, REFINE, RECORD, DIVIDE = (1 << step for step in range(6))
NO_NODE = -1


class Kit(NamedTuple):
    """One thread's scratch space."""

    summer: Summer
    scanner: Scanner
    levels: LevelSpace
    slicer: Slicer
    refiner: Refiner
    listed: Ints  # These two borrow the refiner's spare items while it has no use for them.
    sides: SmallInts


def new_kit(rows: int, most_bins: int, lanes: int, weighted: bool) -> Kit:
    refiner = new_refiner(rows + most_bins, lanes, weighted)
    spare, levels = refiner.spare.ravel(), new_level_space(most_bins)
    return Kit(
        new_summer(lanes), new_scanner(lanes), levels, new_slicer(lanes), refiner, spare,
        spare.view(np.int32),
    )  # fmt: skip


@kernel
def take_steps(
    steps: int, table: Binned, members: Members, tree: Nodes, rules: Record, steer: Floats,
    request: Request, batch: Batch, groups: Ints, blocks: int, kit: Kit, tasks: Tasks,
) -> None:  # fmt: skip
    """Take some steps for each group: a node of the batch, then NO_NODE or one derived from it."""
    summer, scanner, levels, slicer, refiner, listed, scratch = kit
    copy(steer, scanner.sums[STEER])
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        group, first, stop = node_and_features(task, len(table.features), blocks)
        for i in groups[group]:
            if i == NO_NODE:
                break
            node, histogram, index = batch.nodes[i], batch.histograms[i], request.indices[i]
            if steps & BUILD and request.derivations[i].parent < 0:
                sum_features(table, members, node, first, stop, rules, histogram, summer, tasks)
            if i >= request.searched or is_cancelled(tasks):
                continue
            if steps & SEARCH:
                search_features(batch, request, rules, i, first, stop, scanner, levels)
            if steps & SET_FLOOR:
                set_floor(batch, rules, i)
            own = members_between(members, node.start, node.end)
            for feature in range(first, stop if steps & REFINE else first):
                best, floor = batch.candidates[i, feature], batch.floors[i]
                if is_in_doubt(best, floor) and not is_cancelled(tasks):
                    refine_feature(
                        table, own, node, feature, histogram, rules, floor, scanner, slicer,
                        refiner, listed, best,
                    )  # fmt: skip
            if steps & RECORD:
                record_split(batch, rules, i, tree, index, levels)
            if steps & DIVIDE and tree.nodes[index].branches:
                test, beside = tree.tests[index], batch.beside[i]
                sides = find_sides(table, tree, test, beside, own.rows, scratch, slicer.picks)
                divide(tree, tree.nodes[index], members, sides, rules, steer)

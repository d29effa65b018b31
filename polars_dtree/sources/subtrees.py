"""Grows whole subtrees from sorted rows, and says when that is the quicker way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Flags, Ints, Record, Records
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.kernels.members import Members, members_between, new_members
from polars_dtree.kernels.nodes import MAX_SURROGATES
from polars_dtree.kernels.rules import EVERY_BRANCH
from polars_dtree.kernels.scan import copy_focus
from polars_dtree.kernels.sorted_nodes import (
    GROWN,
    WORKSPACE_FULL,
    Table,
    Tools,
    Workspace,
    new_tools,
    new_workspace,
)
from polars_dtree.kernels.subtrees import (
    FILL,
    PLACE,
    SPLIT,
    START,
    TAKE,
    VOTE,
    grow_subtrees,
    grow_subtrees_with_surrogates,
    step_features,
    step_node,
)
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.binning import quantiles_for
from polars_dtree.sources.source import Growth, line_up, sizes_of
from polars_dtree.workers import Workers

# In a table this small, the fixed cost of each level by histograms outweighs sorting.
_ALWAYS_SORTED_ROWS, _ALWAYS_SORTED_CELLS, _CELLS_FOR_A_ROW = 2000, 150_000, 4
_MAX_SORTED_ROWS = 4000
# Where small gains end a branch, few levels follow to repay the sorting.
_MAX_SORTED_ROWS_STOPPING_EARLY = 400
# A node this deep is shedding a few rows at a time, and each level by histograms has a fixed cost.
_CHAIN_DEPTH, _MAX_CHAIN_CELLS = 24, 4_000_000
_SHARED_CELLS = 100_000
_MAX_FRACTIONAL_CELLS = 2**28


def needs_sorting(rules: Record) -> bool:
    """Counting cuts, and fractional rows, each need every feature's full order."""
    return bool(rules["by_gain_ratio"] or rules["missing"] == EVERY_BRANCH)


def is_quicker_sorted(rules: Record, nodes: Records, features: Records, table_rows: int) -> Flags:
    """Sorting costs much once and little at each level; histograms cost their bins at each node."""
    few_rows = max(_ALWAYS_SORTED_ROWS, _ALWAYS_SORTED_CELLS // (len(features) + _CELLS_FOR_A_ROW))
    if needs_sorting(rules) or table_rows <= few_rows:
        return np.ones(len(nodes), bool)
    levels = features["levels"]
    bins = np.where(levels, levels, quantiles_for(table_rows)).sum() / len(levels)
    depth_left = np.minimum(rules["max_depth"] - nodes["depth"], 12)
    most = _MAX_SORTED_ROWS_STOPPING_EARLY if rules["min_total_gain"] > 0 else _MAX_SORTED_ROWS
    limit = np.minimum(bins * (2.0**depth_left - 1) / 6, max(most, bins))
    limit[(nodes["depth"] >= _CHAIN_DEPTH) & (depth_left >= 12)] += _MAX_CHAIN_CELLS / len(features)
    return sizes_of(nodes) <= limit


def grow_sorted(table: Table, growth: Growth, roots: Ints, workers: Workers) -> None:
    """Threads take a subtree each, once they have together cut a lone large one into several."""
    cells = sizes_of(growth.tree.nodes.take(roots)).sum() * len(table.features)
    if len(roots) == 1 and workers.threads > 1 and cells >= 2 * _SHARED_CELLS:
        top = _Top(table, growth, workers)
        _with_enough_room(table, growth, roots, top.try_to_grow)
        table, roots = top.remainder()
    if len(roots):
        _with_enough_room(table, growth, roots, partial(_try_to_grow, table, growth, workers))


def _with_enough_room(
    table: Table, growth: Growth, roots: Ints, attempt: Callable[[Ints, Ints, int], Ints]
) -> None:
    """Kernels cannot allocate, so a subtree that runs out of room is grown again with more."""
    nodes = growth.tree.nodes.take(roots)
    spans = np.stack([nodes["start"], nodes["end"]], axis=1)
    largest_first = np.argsort(spans[:, 0] - spans[:, 1])
    roots, spans = roots[largest_first], spans[largest_first]
    rules, most_levels = growth.rules, int(table.features["levels"].max())
    depth_left = np.minimum(rules["max_depth"] - nodes["depth"], 32)
    splits = int(np.minimum(sizes_of(nodes), 2.0**depth_left).sum())
    surrogates = MAX_SURROGATES * growth.has_surrogates
    room = np.array([2 * splits + most_levels, (most_levels > 0) * 8 * splits, surrogates * splits])
    stretch = 2 if rules["missing"] == EVERY_BRANCH else 1
    while True:
        capacity = int(spans[0, 1] - spans[0, 0]) * stretch
        if stretch > 8 and capacity * len(table.features) > _MAX_FRACTIONAL_CELLS:
            raise DataError(
                "sending missing values down every branch needs too much memory here, as a column "
                'with missing values has very many levels. Leave it out, or pass missing="branch"'
            )
        growth.make_room(*room.tolist())
        outcomes = attempt(roots, spans, capacity)
        if (outcomes == GROWN).all():
            return
        roots, spans = roots[outcomes != GROWN], spans[outcomes != GROWN]
        growth.tree.nodes["branches"][roots] = 0
        if (outcomes == WORKSPACE_FULL).any():
            stretch *= 4
        else:
            room *= 3


def _new_workspace(table: Table, growth: Growth, rows: int, capacity: int) -> Workspace:
    weighted = len(table.members.weights) > 0 or bool(growth.rules["missing"] == EVERY_BRANCH)
    return new_workspace(rows, capacity, len(table.features), weighted)


def _new_tools(table: Table, growth: Growth, rows: int) -> Tools:
    return new_tools(growth.new_scanner(), rows, int(table.features["levels"].max()))


def _try_to_grow(
    table: Table, growth: Growth, workers: Workers, roots: Ints, spans: Ints, capacity: int
) -> Ints:
    sizes, outcomes = spans[:, 1] - spans[:, 0], np.empty(len(roots), np.int64)
    grow = grow_subtrees_with_surrogates if growth.has_surrogates else grow_subtrees

    def work(tasks: Tasks) -> None:
        space, tools = (
            _new_workspace(table, growth, sizes[0], capacity),
            _new_tools(table, growth, sizes[0]),
        )
        grow(table, growth.tree, growth.rules, roots, spans, outcomes, space, tools, tasks)

    workers.run(work, len(roots), 40 * len(table.features) * int(sizes.sum()), "growing subtrees")
    return outcomes


class _Top:
    """The large nodes of a subtree, in each of which the threads share out the features."""

    def __init__(self, table: Table, growth: Growth, workers: Workers) -> None:
        self._table, self._growth, self._workers = table, growth, workers
        self._left: dict[int, Members] = {}  # The nodes too small for that.

    def try_to_grow(self, roots: Ints, spans: Ints, capacity: int) -> Ints:
        table, growth, (start, end) = self._table, self._growth, spans[0].tolist()
        self._own = uncompiled(members_between)(table.members, start, end)
        self._space = space = _new_workspace(table, growth, end - start, capacity)
        self._tools = [_new_tools(table, growth, end - start) for _ in range(self._workers.threads)]
        self._left, state = {}, space.state
        least = max(
            (end - start) // (4 * self._workers.threads), _SHARED_CELLS // len(table.features)
        )
        steps = TAKE, SPLIT, *((VOTE, PLACE) if growth.has_surrogates else ()), FILL
        state["index"] = roots[0]
        self._step(START)
        while state["pending"]:
            node = growth.tree.nodes[index := int(space.pending[state["pending"] - 1])]
            if sizes_of(node) >= least:
                all(map(self._step, steps))
                continue
            own = uncompiled(members_between)(space.members, node["start"], node["end"])
            self._left[index] = Members(
                self._own.rows[own.rows], own.targets.copy(), own.weights.copy()
            )
            state["pending"] -= 1
        return np.array([state["outcome"]])

    def _step(self, step: int) -> bool:
        growth, (first, *others) = self._growth, self._tools
        shared = step, self._table, growth.tree, growth.rules, self._own, self._space
        if not step_node(*shared, first):
            return False
        for tools in others if step in (TAKE, VOTE) else ():
            copy_focus(first.scanner, tools.scanner)
        free, width = [*self._tools], len(self._table.features)
        cells = 4 * width * int(sizes_of(growth.tree.nodes[self._space.state["index"]]))
        if step not in (SPLIT, PLACE):
            self._workers.run(lambda tasks: step_features(*shared, free.pop(), tasks), width, cells)
        return True

    def remainder(self) -> tuple[Table, Ints]:
        """The nodes that are left, and a table of their members."""
        roots, parts = (
            np.array([*self._left], np.int64),
            [new_members(0, False), *self._left.values()],
        )
        line_up(self._growth.tree.nodes, roots)
        del self._space, self._tools
        return self._table._replace(
            members=Members._make(map(np.concatenate, zip(*parts, strict=True)))
        ), roots

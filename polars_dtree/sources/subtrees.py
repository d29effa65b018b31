"""Grows whole subtrees from sorted rows, and says when that is the quicker way."""

from __future__ import annotations

import numpy as np

from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Flags, Ints, Record, Records
from polars_dtree.kernels.levels import new_level_space
from polars_dtree.kernels.nodes import MAX_SURROGATES
from polars_dtree.kernels.rules import BY_SURROGATE, EVERY_BRANCH
from polars_dtree.kernels.subtrees import (
    GROWN,
    WORKSPACE_FULL,
    Table,
    grow_subtrees,
    new_workspace,
)
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.binning import quantiles_for
from polars_dtree.sources.source import Growth
from polars_dtree.workers import Workers

_ALWAYS_SORTED_ROWS = 2000
_MAX_SORTED_ROWS = 4000
_MAX_FRACTIONAL_CELLS = 2**28


def needs_sorting(rules: Record) -> bool:
    """Counting cuts, fractional rows and surrogates each need every feature's full order."""
    return bool(rules["by_gain_ratio"] or rules["missing"] in (EVERY_BRANCH, BY_SURROGATE))


def is_quicker_sorted(rules: Record, nodes: Records, features: Records, table_rows: int) -> Flags:
    """Sorting costs much once and little at each level; histograms cost their bins at each node."""
    if needs_sorting(rules) or table_rows <= _ALWAYS_SORTED_ROWS:
        return np.ones(len(nodes), bool)
    levels = features["levels"]
    bins = np.where(levels > 0, levels, quantiles_for(table_rows)).mean()
    depth_left = np.minimum(rules["max_depth"] - nodes["depth"], 12)
    limit = np.minimum(bins * (2.0**depth_left - 1) / 6, max(_MAX_SORTED_ROWS, bins))
    return nodes["end"] - nodes["start"] <= limit


def grow_sorted(table: Table, growth: Growth, roots: Ints, workers: Workers) -> None:
    """Kernels cannot allocate, so a subtree that runs out of room is grown again with more."""
    nodes = growth.tree.nodes[roots]
    spans = np.stack([nodes["start"], nodes["end"]], axis=1)
    largest_first = np.argsort(spans[:, 0] - spans[:, 1])
    roots, spans = roots[largest_first], spans[largest_first]
    rules, most_levels = growth.rules, int(table.features["levels"].max())
    depth_left = np.minimum(rules["max_depth"] - nodes["depth"], 32)
    splits = int(np.minimum(nodes["end"] - nodes["start"], 2.0**depth_left).sum())
    surrogates = MAX_SURROGATES * (rules["missing"] == BY_SURROGATE)
    room = np.array([2 * splits + most_levels, (most_levels > 0) * 8 * splits, surrogates * splits])
    stretch = 2 if rules["missing"] == EVERY_BRANCH else 1
    while len(roots):
        growth.make_room(*room.tolist())
        outcomes = _try_to_grow(table, growth, roots, spans, stretch, workers)
        roots, spans = roots[outcomes != GROWN], spans[outcomes != GROWN]
        growth.tree.nodes["branches"][roots] = 0
        if (outcomes == WORKSPACE_FULL).any():
            stretch *= 4
        else:
            room *= 3


def _try_to_grow(
    table: Table, growth: Growth, roots: Ints, spans: Ints, stretch: int, workers: Workers
) -> Ints:
    rules, width, sizes = growth.rules, len(table.features), spans[:, 1] - spans[:, 0]
    rows, levels = int(sizes[0]), int(table.features["levels"].max())
    if stretch > 8 and rows * stretch * width > _MAX_FRACTIONAL_CELLS:
        raise DataError(
            "sending missing values down every branch needs too much memory here, as a column "
            'with missing values has very many levels. Leave it out, or pass missing="branch"'
        )
    weighted = len(table.members.weights) > 0 or bool(rules["missing"] == EVERY_BRANCH)
    outcomes = np.empty(len(roots), np.int64)

    def work(tasks: Tasks) -> None:
        space = new_workspace(rows, rows * stretch, width, rules["lanes"], levels, weighted)
        grow_subtrees(
            table, growth.tree, rules, roots, spans, outcomes, growth.new_scanner(), space,
            new_level_space(rows), tasks,
        )  # fmt: skip

    workers.run(work, len(roots), 40 * width * int(sizes.sum()), "growing subtrees")
    return outcomes

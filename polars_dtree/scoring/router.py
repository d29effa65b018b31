"""Lays a tree out for the routing kernels, and sends a table's rows down it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import Keyed, locate, ordered_keys
from polars_dtree.kernels import routing
from polars_dtree.kernels.arrays import Floats, Ints, Rows, SmallInts
from polars_dtree.kernels.keys import LAST_KEY, Columns
from polars_dtree.kernels.nodes import CUT, LEVEL_SETS, NODE, TEST, UNROUTED, Nodes
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value
from polars_dtree.scoring.matching import comparable, cut_keys, level_codes
from polars_dtree.workers import Workers

ALL_ROWS = np.empty(0, np.uint32)
_OWN_NUMBERS = np.empty(0, np.int32)
_CELLS_FOR_A_ROW = 10


class Routed(NamedTuple):
    """Where rows ended up. A blended row has an outcome of its own; the rest share a node's."""

    leaves: SmallInts  # For a blended row, the leaf with the largest share.
    outcomes: SmallInts  # Each row's place in `values`.
    values: Floats  # Those of the tree's nodes, then those of the blended rows.


def route_rows(
    nodes: Nodes,
    steps: routing.Steps,
    columns: Columns,
    used: Ints,
    rows: Rows,
    count: int,
    blends: bool,
    workers: Workers,
    numbers: SmallInts = _OWN_NUMBERS,
) -> SmallInts:
    """The node where each row stops. `rows` may be ALL_ROWS, of which there are `count`."""
    places = np.empty(count, np.int32)

    def work(tasks: Tasks) -> None:
        keys = np.empty((len(columns.first_chunk) + 1, routing.KEY_ROW), np.int64)
        routing.route(nodes, steps, columns, used, rows, blends, numbers, places, keys, tasks)

    workers.run(
        work, -(-count // (routing.BLOCK * routing.BLOCKS_IN_TASK)), count * _CELLS_FOR_A_ROW
    )
    return places


class Router:
    """Kernels want siblings side by side, so it numbers the nodes in order of their parents."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._features = [tree.description.features[feature] for feature in tree.tested]
        self.names = [feature.name for feature in self._features]
        self._node_at = tree.by_parent.astype(np.int32)
        self._codes: list[dict[Value, int]] = [{} for _ in self._features]
        self._cuts: list[dict[int, Value]] = [{} for _ in self._features]  # By place in tree.tests.
        self._nodes, self._tests, self._levels = self._lay_out_nodes(), *self._lay_out_tests()
        self._typed: dict[tuple[pl.DataType, ...], tuple[Nodes, routing.Steps]] = {}

    @staticmethod
    def of(tree: Tree) -> Router:
        if Router not in tree.cache:
            tree.cache[Router] = Router(tree)
        return tree.cache[Router]

    def _lay_out_nodes(self) -> np.ndarray:
        tree, nodes = self._tree, np.zeros(len(self._tree), NODE)
        nodes["branches"] = branches = tree.branches
        nodes["first_child"] = np.cumsum(branches) - branches + 1
        nodes["surrogates"] = counts = np.array(
            [len(s.surrogates) if s else 0 for s in tree.splits]
        )
        nodes["first_surrogate"] = np.cumsum(counts) - counts
        nodes["heaviest"], nodes["weight"] = tree.heaviest, tree.n
        return nodes[self._node_at]

    def _lay_out_tests(self) -> tuple[np.ndarray, SmallInts]:
        """All of each test but its cut, which depends on the type of the column scored."""
        tree = self._tree
        column_of = {feature: column for column, feature in enumerate(tree.tested)}
        flips = [one.flipped for split in tree.splits if split for one in split.surrogates]
        flips = [False] * (len(tree.tests) - len(flips)) + flips
        tests = []
        pairs: list[tuple[int, int]] = []
        for place, (test, flipped) in enumerate(zip(tree.tests, flips, strict=True)):
            column, first = column_of[test.feature], len(pairs)
            if test.cut is not None:
                self._cuts[column][place] = test.cut
            elif test.levels is not None:
                codes = self._codes[column]
                pairs += sorted(
                    (codes.setdefault(level, len(codes)), branch ^ flipped)
                    for branch, levels in enumerate(test.levels)
                    for level in levels
                )
            shape = CUT if test.levels is None else LEVEL_SETS
            missing = UNROUTED if test.missing is None else test.missing
            tests.append(
                (column, shape, missing, flipped, LAST_KEY, 0, first, len(pairs) - first, 0)
            )
        return np.array(tests, TEST), np.array(pairs, np.int32).reshape(-1, 2)

    def _keyed(self, column: int, series: pl.Series) -> Keyed:
        feature = self._features[column]
        if self._codes[column] or not self._cuts[column]:
            return level_codes(series, self._codes[column], feature.dtype)
        return ordered_keys(series)

    def _typed_nodes(
        self, dtypes: tuple[pl.DataType, ...], keyed: list[Keyed]
    ) -> tuple[Nodes, routing.Steps]:
        is_reusable = all(own.values is None for own in keyed)
        if is_reusable and (known := self._typed.get(dtypes)) is not None:
            return known
        tests = self._tests.copy()
        for feature, cuts, dtype, own in zip(
            self._features, self._cuts, dtypes, keyed, strict=True
        ):
            if cuts:
                tests["cut"][list(cuts)] = cut_keys(
                    [*cuts.values()], feature.dtype, dtype, own.values
                )
        inner = np.flatnonzero(~self._tree.is_leaf)
        primary = np.zeros(len(self._tree), TEST)
        primary[inner] = tests[: len(inner)]
        no_counts, unused = np.empty((0, 0)), np.empty(0, np.int64)
        nodes = Nodes(
            self._nodes,
            primary[self._node_at],
            no_counts,
            self._levels,
            tests[len(inner) :],
            unused,
        )
        typed = (
            nodes,
            routing.steps_of(nodes, np.arange(len(self._tree)), self._tree.description.blends),
        )
        if is_reusable:
            self._typed = {dtypes: typed}
        return typed

    def route(self, inputs: Sequence[pl.Series], height: int, workers: Workers) -> Routed:
        """Route the rows of the columns that `names` lists."""
        tree = self._tree
        inputs = [comparable(s, own.dtype) for s, own in zip(inputs, self._features, strict=True)]
        if not height or not inputs:
            root = np.zeros(height, np.int32)
            return Routed(root, root, tree.values)
        cells = height * sum(map(bool, self._codes))
        keyed = workers.map(lambda pair: self._keyed(*pair), list(enumerate(inputs)), cells)
        nodes, steps = self._typed_nodes(tuple(series.dtype for series in inputs), keyed)
        columns, blends = locate(keyed), tree.description.blends
        used = np.arange(len(keyed))
        route = partial(route_rows, nodes, steps, columns, used, ALL_ROWS, height, blends, workers)
        if not blends:
            leaves = route(self._node_at)
            return Routed(leaves, leaves, tree.values)
        places = route()
        stopped = np.flatnonzero(self._nodes["branches"][places])
        if not len(stopped):
            leaves = self._node_at.take(places)
            return Routed(leaves, leaves, tree.values)
        blended = self._blend(nodes, columns, stopped.astype(np.uint32), places, workers)
        leaves = self._node_at.take(places)
        outcomes = leaves.copy()
        outcomes[stopped] = len(tree) + np.arange(len(stopped))
        return Routed(leaves, outcomes, np.concatenate([tree.values, blended]))

    def _blend(
        self, nodes: Nodes, columns: Columns, rows: Rows, places: SmallInts, workers: Workers
    ) -> Floats:
        values = np.ascontiguousarray(self._tree.values[self._node_at])
        blended = np.zeros((len(rows), values.shape[1]))

        def work(tasks: Tasks) -> None:
            keys = np.empty((len(self.names), routing.BLOCK), np.int64)
            pending = np.empty((len(values), 2))
            routing.blend(nodes, columns, rows, values, places, blended, keys, pending, tasks)

        workers.run(work, -(-len(rows) // routing.BLOCK), len(rows) * len(values))
        return blended

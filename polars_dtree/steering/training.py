"""A fitted tree beside a table, ready for the engine to work on the rows of any node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import polars as pl

from polars_dtree.columns.tables import Column, Table, as_frame, require_columns, schema_of
from polars_dtree.columns.targets import without_nan
from polars_dtree.errors import DataError, DataTypeError
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.description import Description, Feature
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import dtype_to_json
from polars_dtree.options import Options
from polars_dtree.preparing import collect
from polars_dtree.refitting import fitted_names, prepare_again
from polars_dtree.scoring.labelled import recalled_roles
from polars_dtree.sources.memory import MemorySource
from polars_dtree.steering.members import Members, descend
from polars_dtree.workers import Workers

# Above the rounding of sums, and below what a tree frame's validation lets pass.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Training:
    tree: Tree
    frame: pl.DataFrame
    problem: Problem
    source: MemorySource
    workers: Workers

    @staticmethod
    def of(
        data: Table,
        tree: Tree,
        searched: list[str],
        target: Column | None,
        weight: Column | None,
        workers: Workers,
    ) -> Training:
        """The frame has all of the tree's features, and the engine sees the `searched` columns."""
        frame, features = as_frame(data), fitted_names(tree)
        schema = schema_of(frame)
        target, weight = recalled_roles(tree.description, target, weight)
        require_columns(features, schema, "that the tree was fitted with")
        frame = collect(frame, schema, [*features, *searched], target, weight)
        problem = prepare_again(frame, tree, searched, target, weight, workers)
        return Training(tree, frame, problem, MemorySource(problem.table, workers), workers)

    def members_of(self, nodes: Sequence[int]) -> Iterator[tuple[int, Members]]:
        return descend(self.tree, nodes, self.frame, self.problem.table.used_rows, self.workers)

    def weights_of(self, members: Members) -> Floats:
        weights = self.problem.table.weights
        return members.shares if weights is None else members.shares * weights[members.rows]

    def source_of(self, members: Members) -> MemorySource:
        weights = self.problem.table.weights
        if (members.shares < 1).any():
            weights = np.zeros(self.frame.height)
            weights[members.rows] = self.weights_of(members)
        return self.source.subset(members.rows, weights, self.workers)

    def grow(self, members: Members, options: Options) -> Tree:
        problem = replace(self.problem, options=options)
        return problem.to_tree(problem.grow(self.source_of(members), self.workers).tree)

    def leaf(self, members: Members) -> Tree:
        """The tree of one node that sums these rows up."""
        return self.grow(members, replace(self.problem.options, max_depth=0))

    def description(self) -> Description:
        """The tree's, brought up to date: a fit that made no split never looked for nulls."""
        rows = self.problem.table.rows
        features = []
        for name, dtype, has_missing in self.tree.description.features:
            is_missing = without_nan(self.frame.get_column(name)).is_null()
            is_missing = is_missing if rows is None else is_missing.gather(rows)
            features.append(Feature(name, dtype, has_missing or is_missing.any()))
        return replace(self.tree.description, features=tuple(features))

    def require_fitted_table(self) -> None:
        """New nodes are counted on this table, so they only add up if the old ones were too."""
        for name, fitted, _ in self.tree.description.features:
            if dtype_to_json(dtype := self.frame.get_column(name).dtype) != dtype_to_json(fitted):
                raise DataTypeError(
                    f"column {name!r} is {dtype}, but it was {fitted} when the tree was fitted. "
                    "Cast it back, as a tree keeps its cuts in the column's own type"
                )
        classes, fitted_classes = self.problem.table.target.classes, self.tree.description.classes
        if classes != fitted_classes:
            _refuse(f"its classes are {list(classes)}, and the tree's are {list(fitted_classes)}")
        self.require_fitted_rows(0, Members.whole(self.problem.table.used_rows))

    def require_fitted_rows(self, node: int, members: Members) -> None:
        tree, n = self.tree, self.weights_of(members).sum() * self.problem.weighing.unit
        if abs(n - tree.n[node]) > _TOLERANCE * n:
            _refuse(f"it gives node {node} n={n:.10g}, and the tree has n={tree.n[node]:.10g}")
        leaf, spread = self.leaf(members), np.sqrt(tree.impurity[node])
        if not np.allclose(leaf.values[0], tree.values[node], _TOLERANCE, _TOLERANCE * spread):
            _refuse(f"the targets of its rows at node {node} are not those that the tree counted")


def _refuse(cause: str) -> NoReturn:
    raise DataError(
        f"this is not the table that the tree was fitted on: {cause}. Pass that table, with the "
        "same target and weight, or fit a tree on this one"
    )

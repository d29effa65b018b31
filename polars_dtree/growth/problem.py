"""An encoded table with its options settled: all that it takes to grow a tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_dtree.columns.training import TrainingTable
from polars_dtree.growth import engine
from polars_dtree.growth.cuts import centred_cuts, cuts_at_training_values
from polars_dtree.growth.grown import move_cuts, preorder, to_tree
from polars_dtree.kernels.arrays import Floats
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.shape import add_up
from polars_dtree.model.description import Description, Feature, Role
from polars_dtree.model.tree import Tree
from polars_dtree.options import Options, Weighing
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers

# C4.5 undoes a subtree that saves no more than this many training errors.
_NO_SAVING = 1e-3
# Fractional weights leave rounding error where a side has none of a class, and a logarithm
# magnifies it. It grows with the root of the rows, and must not decide between equal splits.
_ENTROPY_ROUNDING = 2e-14


@dataclass(frozen=True)
class Problem:
    table: TrainingTable
    options: Options
    weighing: Weighing
    class_weights: tuple[float, ...]
    target: Role
    target_dtype: pl.DataType
    weight: Role | None
    set_aside: tuple[str, ...] = ()

    @property
    def steer(self) -> Floats:
        """The class weights, scaled so that none is above 1."""
        return np.array(self.class_weights) / max(self.class_weights, default=1)

    def with_options(self, **changes: object) -> Problem:
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]

    def new_growth(self) -> Growth:
        classes = len(self.class_weights)
        rules = self.options.rules(classes, self.weighing)
        steer = np.ones(rules["lanes"])
        steer[:classes] = self.steer
        return Growth.start(rules, steer, classes)

    def grow(
        self, source: Source, workers: Workers, limit: Callable[[Growth], None] | None = None
    ) -> Growth:
        """Grow a tree. Once the root is known, `limit` may spare what pruning would undo."""
        growth, preset = self.new_growth(), self.options.preset
        if self.options.criterion == "entropy" and not source.has_whole_weights:
            growth.rules["tie"] = max(growth.rules["tie"], _ENTROPY_ROUNDING * self.table.size**0.5)
        source.start(growth)
        if limit is not None:
            limit(growth)
        engine.grow(source, growth, workers, self.options.max_leaves)
        if preset.collapses:
            _collapse(growth.tree)
        if preset.cuts_at_values:
            move_cuts(growth.tree, partial(cuts_at_training_values, table=self.table))
        else:
            move_cuts(growth.tree, partial(centred_cuts, columns=self.table.columns))
        return growth

    def to_tree(self, grown: Nodes) -> Tree:
        table = self.table
        features = zip(table.columns, table.features["has_missing"].tolist(), strict=True)
        description = Description(
            tuple(Feature(own.name, own.dtype, has_missing) for own, has_missing in features),
            self.target,
            self.weight,
            self.target_dtype if self.class_weights else pl.Float64(),
            table.target.classes,
            self.class_weights,
            self.options.to_json(),
            self.set_aside,
        )
        return to_tree(grown, table.columns, description, self.weighing.unit)


def _collapse(tree: Nodes) -> None:
    order, parents = preorder(tree)
    errors = tree.nodes["error"][order]
    below = np.where(tree.nodes["branches"][order] == 0, errors, 0)
    add_up(parents, below, np.full(len(order), np.inf))
    tree.nodes["branches"][order[below >= errors - _NO_SAVING]] = 0

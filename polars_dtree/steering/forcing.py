"""One split on a feature that the user chose. The engine searches that feature alone."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Ints
from polars_dtree.model.conditions import Split, Surrogate
from polars_dtree.model.editing import joined
from polars_dtree.model.tree import Tree, first_largest
from polars_dtree.options import Options, Preset
from polars_dtree.preparing import prepare
from polars_dtree.refitting import fitted_names
from polars_dtree.sources.memory import MemorySource
from polars_dtree.steering.given import given_split
from polars_dtree.steering.members import Members, branches_taken, divide
from polars_dtree.steering.training import Training


class _Kept(Options):
    """Options under which C4.5 keeps a split that saves no errors."""

    @property
    def preset(self) -> Preset:
        return super().preset._replace(collapses=False)


class _Insisted(_Kept):
    """Nor may it refuse a cut whose gain does not pay for naming it."""

    @property
    def preset(self) -> Preset:
        return super().preset._replace(by_gain_ratio=False)


class Forcing(NamedTuple):
    training: Training
    node: int
    members: Members
    feature: int  # Its place among the tree's features.

    @property
    def name(self) -> str:
        return self.training.problem.table.columns[0].name

    def subtree(self, at: object) -> Tree:
        """The node and its new leaves."""
        training = self.training
        has_surrogates = training.problem.options.missing == "surrogate"
        if at is not None:
            split, gain = self._given(at)
        else:
            split, grown = self._best()
            if not has_surrogates:
                return grown
            gain = grown.gain[0]
        if has_surrogates:
            split = split._replace(surrogates=self._surrogates(split))
        taken = self._branches(split)
        weights: np.ndarray = np.bincount(taken, training.weights_of(self.members))
        branches = divide(
            self.members, taken, weights[: split.branches], training.tree.description.blends
        )
        return joined(training.leaf(self.members), split, gain, [*map(training.leaf, branches)])

    def _best(self) -> tuple[Split, Tree]:
        """The best split on the feature alone, and the tree that the engine made with it."""
        options = replace(
            self.training.problem.options,
            max_depth=1, max_leaves=None, min_samples_split=None, min_gain=0,
        )  # fmt: skip
        for kind in (_Kept, _Insisted):
            grown = self.training.grow(self.members, kind(**vars(options)))
            if found := grown.splits[0]:
                split = found._replace(feature=self.feature)
                return split, replace(grown, splits=[split, *grown.splits[1:]])
        if self.training.frame[self.name].gather(self.members.rows).n_unique() < 2:
            cause = "it has one value there. Choose another feature"
        elif grown.impurity[0] == 0:
            cause = "the node is pure, so no split is best. Give one as at=..."
        else:
            cause = "every split leaves a branch too small (min_samples_leaf). Give one as at=..."
        raise DataError(f"node {self.node} cannot be split on {self.name!r}: {cause}")

    def _given(self, at: object) -> tuple[Split, float]:
        """The split, with its missing values routed by the tree's rule, and its gain."""
        problem = self.training.problem
        split = given_split(at, self.feature, problem.table.columns[0])
        first, second, missing = np.bincount(self._branches(split), minlength=3)
        if not first or not second:
            raise DataError(
                f"node {self.node} cannot be split on {self.name!r} at {at!r}: all of its known "
                "values fall on one side. See what it holds with rows(tree, node)"
            )
        routes = {"learn": (1, 0), "branch": (2,)}.get(problem.options.missing) if missing else ()
        splits = [split._replace(missing=route) for route in routes or (None,)]
        gains = np.array([self._gain(split) for split in splits])
        best = first_largest(gains[None])[0]
        return splits[best], gains[best]

    def _branches(self, split: Split) -> Ints:
        tree, frame = self.training.tree, self.training.frame
        rows, workers = self.members.rows, self.training.workers
        return branches_taken(split, tree.description, frame, rows, workers)

    def _gain(self, split: Split) -> float:
        """As in growth, it is made on the rows that the split places, and spread over all."""
        taken = self._branches(split)
        parts = [taken < split.branches, *(taken == branch for branch in range(split.branches))]
        leaves = [self.training.leaf(self.members.take(part)) for part in parts]
        before, *after = (leaf.impurity[0] * leaf.steered_n[0] for leaf in leaves)
        return max(before - sum(after), 0) / (self.training.leaf(self.members).steered_n[0] or 1)

    def _surrogates(self, split: Split) -> tuple[Surrogate, ...]:
        """The engine finds them for its own choice of split, so it is left no other choice.

        The branch taken becomes both the target and the first feature. Rows that take neither
        are a class of no weight.
        """
        training, taken = self.training, pl.Series(self.name, self._branches(split))
        features = fitted_names(training.tree)
        names = [self.name, *(name for name in features if name != self.name)]
        frame = training.frame[names][self.members.rows].with_columns(taken.replace(2, None))
        ordered = tuple({*training.tree.description.options["ordered"]} - {self.name})
        options = Options(task="classification", max_depth=1, ordered=ordered, missing="surrogate")
        weight = pl.lit(pl.Series(training.weights_of(self.members)))
        unplaced = {2: 0} if 2 in taken else None
        problem = prepare(frame, pl.lit(taken), names, weight, unplaced, options, training.workers)
        grown = problem.grow(MemorySource(problem.table, training.workers), training.workers)
        found = problem.to_tree(grown.tree).splits[0]
        return tuple(
            one._replace(split=one.split._replace(feature=features.index(names[one.split.feature])))
            for one in (found.surrogates if found else ())
        )

"""Held-out loss at every price, from one tree for each fold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Floats, Ints, SmallInts
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.shape import add_losses
from polars_dtree.pruning.folds import Fold, deal
from polars_dtree.pruning.methods import CrossValidated
from polars_dtree.pruning.weakest_link import Links, links_of, prune_at, typical_prices
from polars_dtree.scoring.router import route_rows
from polars_dtree.sources.memory import MemorySource
from polars_dtree.workers import Workers

# Up to this many cells, whole folds are shared among the threads, rather than each fold's work.
_SMALL_TABLE = 2_000_000


class _Trial(NamedTuple):
    links: Links
    sums: Floats  # [node, 2]: held-out loss and squared loss, were the node a leaf.
    weight: float  # Held out.


class HeldOutLoss:
    """Brier score or squared error. A price is a total of training loss, as in `links_of`.

    A node's class rates are scored as if it also had `prior` rows at its parent's rates.
    """

    def __init__(
        self,
        problem: Problem,
        source: MemorySource,
        folds: Iterable[Fold],
        prior: float = 0.0,
    ) -> None:
        self._problem, self._source, self._prior = problem, source, prior
        self._trials: list[_Trial] = []
        # The standard error takes a numeric target's fourth power, which must stay in range.
        spread = np.ptp(problem.table.target.values[problem.table.used_rows])
        self._unit = 1.0 if problem.class_weights else 2.0 ** np.frexp(spread)[1]
        workers, folds = source.workers, iter(folds)
        cells = problem.table.size * len(problem.table.columns)
        while group := list(islice(folds, 4 * workers.threads if cells <= _SMALL_TABLE else 1)):
            own = workers if len(group) == 1 else workers.serial()
            self._trials += workers.map(partial(self._try, workers=own), group, 100 * cells)

    def __bool__(self) -> bool:
        return any(trial.weight for trial in self._trials)

    @cached_property
    def prices(self) -> Floats:
        """Every price at which some fold's tree changes, ascending."""
        return np.unique(np.concatenate([trial.links.path() for trial in self._trials]))

    @cached_property
    def share_left(self) -> float:
        """The least loss at any price, over the loss of the root alone."""
        loss = self.at(self.prices)[0] if self else np.zeros(1)
        return loss.min() / loss[-1] if loss[-1] else 1.0

    def at(self, prices: Floats) -> tuple[Floats, Floats]:
        """The mean loss at each of some ascending prices, and its standard error."""
        weight = sum(trial.weight for trial in self._trials)
        mean, square = (
            sum(t.links.sum_over_leaves(t.sums[:, power], prices) for t in self._trials) / weight
            for power in (0, 1)
        )
        error = np.sqrt(np.maximum(square - mean**2, 0) / weight)
        return np.maximum(mean, 0) * self._unit**2, error * self._unit**2

    def _try(self, fold: Fold, workers: Workers) -> _Trial:
        problem, table, rows = self._problem, self._problem.table, fold.held_out_rows
        source = self._source.subset(fold.training_rows, fold.training_weights, workers)
        tree = problem.grow(source, workers).tree
        order, links = links_of(tree)
        columns = np.arange(len(table.columns))
        place_of = np.empty(len(tree.nodes), np.int32)
        place_of[order] = np.arange(len(order))
        leaves = place_of[route_rows(tree, table.located, columns, rows, len(rows), False, workers)]
        targets = table.target.values[rows]
        weights = (
            np.ones(len(rows)) if fold.held_out_weights is None else fold.held_out_weights[rows]
        )
        if not problem.class_weights:
            means, targets = tree.nodes["mean"][order, None] / self._unit, targets / self._unit
            sums = losses_by_node(links.parents, means, True, leaves, targets, weights)
        else:
            weights = weights * problem.steer[targets]
            counts = tree.counts[order]
            above = counts[np.maximum(links.parents, 0)]
            counts += self._prior * class_rates(above)
            losses = _brier_losses(counts * problem.steer, links.parents)
            sums = losses_by_node(links.parents, losses, False, leaves, targets, weights)
        return _Trial(links, sums, weights.sum())


def losses_by_node(
    parents: Ints,
    values: Floats,
    is_numeric: bool,
    leaves: SmallInts,
    targets: np.ndarray,
    weights: Floats,
) -> Floats:
    """The arguments and result of `add_losses`."""
    sums = np.zeros((len(parents), 2))
    values, targets = np.array(values, order="C"), targets.astype(np.float64)
    add_losses(parents, values, is_numeric, leaves, targets, weights, sums)
    return sums


def class_rates(counts: Floats) -> Floats:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)


def _brier_losses(counts: Floats, parents: Ints) -> Floats:
    """[node, class], on the scale of Gini impurity, which is the training rows' Brier score."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, counts[parents])
    rates = class_rates(counts)
    return 1 - 2 * rates + (rates**2).sum(axis=1, keepdims=True)


def smallest_good_enough(loss: Floats, margin: float = 0.0) -> int:
    """The last place whose loss is within `margin` of the least."""
    return int(np.flatnonzero(loss <= loss.min() * (1 + 1e-9) + margin + 1e-12 * loss[-1])[-1])


def cross_validate(
    problem: Problem, source: MemorySource, method: CrossValidated, groups: Ints | None
) -> HeldOutLoss:
    random = np.random.default_rng(problem.options.seed)
    return HeldOutLoss(problem, source, deal(problem.table, method.folds, random, groups))


def grow_cross_validated(
    problem: Problem, source: MemorySource, method: CrossValidated, groups: Ints | None
) -> Nodes:
    tree = problem.grow(source, source.workers).tree
    if held_out := cross_validate(problem, source, method, groups):
        prices = typical_prices(links_of(tree)[1].path())
        loss, errors = held_out.at(prices)
        prune_at(tree, prices[smallest_good_enough(loss, method.se * errors[loss.argmin()])])
    return tree

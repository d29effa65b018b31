"""The default CART fit. docs/pruning.md states the recipe, and docs/quality.md measures it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from polars_dtree.growth.grown import preorder
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.pruning.admission import admit_columns, with_columns
from polars_dtree.pruning.cross_validation import HeldOutLoss, class_rates, smallest_good_enough
from polars_dtree.pruning.folds import deal
from polars_dtree.pruning.weakest_link import prune_at, typical_prices
from polars_dtree.sources.memory import MemorySource
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers

# A sample is larger where it takes more rows to judge a column of many levels.
_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _ROWS_PER_LEVEL = 50_000, 200_000, 20
# Trial trees are grown on about this many rows in all.
_TRIAL_ROWS, _MAX_TRIALS = 60_000, 20
# Raw rates make a tiny table's pure leaves look reckless, so trials get a prior of this over n.
_PRIOR = 50
_MAX_REGRESSION_LEAF = 5
# A normal target has a kurtosis of 3, and a class of one row in k has about k.
_HEAVY_TAILS, _ROWS_FOR_KURTOSIS, _LARGEST_LEAF_SHARE = 10, 4, 0.02
# With leaves that large, a split on noise seldom saves more than the loss of this many rows.
_NOISE_PRICE = 30
# The share of the root's loss by which small leaves must beat those, for a numeric target.
_CLEAR_LEAD = 0.005
# The held-out loss at a price is averaged over these multiples of it.
_NEARBY = np.geomspace(1 / 1.5, 1.5, 5)
# A leaf must save this share of the loss that remains. That outweighs the price from 400,000 rows.
_LEAST_SAVING = 1 / 20_000
# The price, as a share of the root's loss, where no trial tree found a split.
_BLIND_PRICE = 0.25
# The share of the root's loss by which a tree that stopped early may trail the trial trees.
_SHORTFALL = 0.02


def fit_by_default(problem: Problem, source: Source, workers: Workers) -> tuple[Problem, Nodes]:
    """The problem without the columns that were set aside, and its tree."""
    chooses_leaf_size = problem.options.min_samples_leaf is None
    problem = _with_leaf_size(problem)
    sample = _sample(problem, source)
    kept, held_out = admit_columns(sample, problem.table.size, partial(_trials, workers=workers))
    if len(kept) < len(problem.table.columns):
        problem, sample = with_columns(problem, kept), with_columns(sample, kept)
        source = source.with_table(problem.table)
    rivals = [_Recipe(problem, held_out)]
    if chooses_leaf_size and (size := _steady_leaf_size(sample)) is not None:
        trials = _trials(sample.with_options(min_samples_leaf=size), workers)
        steady = _Recipe(problem.with_options(min_samples_leaf=size), trials, _NOISE_PRICE)
        if problem.class_weights:
            rivals.append(steady)  # The sample may have missed a pure pocket, so both are grown.
        elif trials.share_left < held_out.share_left + _CLEAR_LEAD:
            rivals = [steady]  # One outlier can pay any price, so only held-out rows can judge.
    is_sampled = sample.table.size < problem.table.size
    grown = [(rival.problem, rival.grow(source, workers, is_sampled)) for rival in rivals]
    problem, growth = max(grown, key=lambda pair: _worth(pair[1]))
    return problem, growth.tree


class _Recipe(NamedTuple):
    problem: Problem
    held_out: HeldOutLoss
    least_price: float = 0  # In average rows' loss.

    def grow(self, source: Source, workers: Workers, is_sampled: bool) -> Growth:
        # Stopping early is quick, but blind to features that matter only together, as in XOR.
        if is_sampled:
            growth = self._pruned(source, workers, stops_early=True)
            if _share_left(growth.tree, self.problem) <= self.held_out.share_left + _SHORTFALL:
                return growth
        return self._pruned(source, workers, stops_early=False)

    def _pruned(self, source: Source, workers: Workers, stops_early: bool) -> Growth:
        growth = self.problem.grow(source, workers, partial(self._limit, stops_early))
        prune_at(growth.tree, growth.rules["min_loss"])
        return growth

    def _limit(self, stops_early: bool, growth: Growth) -> None:
        root_loss = growth.tree.nodes[0]["loss"]
        left = self.held_out.share_left * root_loss
        least_price = max(_LEAST_SAVING, self.least_price / self.problem.weighing.total) * left
        # No subtree can save more than its root's whole loss.
        growth.rules["min_loss"] = max(_best_price(self.held_out, root_loss), least_price)
        growth.rules["min_total_gain"] = _LEAST_SAVING * left if stops_early else 0


def _worth(growth: Growth) -> float:
    """What a tree saves beyond the price of its splits."""
    nodes = growth.tree.nodes[preorder(growth.tree).order]
    leaves = nodes["loss"][nodes["branches"] == 0]
    return nodes["loss"][0] - leaves.sum() - growth.rules["min_loss"] * (len(leaves) - 1)


def _with_leaf_size(problem: Problem) -> Problem:
    """Without one, a regression tree spends its splits on cutting off single outliers."""
    rows = min(int(problem.weighing.total**0.25 / 2), _MAX_REGRESSION_LEAF)
    if problem.class_weights or problem.options.min_samples_leaf is not None or rows < 2:
        return problem
    return problem.with_options(min_samples_leaf=rows * problem.weighing.unit)


def _steady_leaf_size(sample: Problem) -> float | None:
    """Where a few rows hold most of the loss, a leaf size at which none of them decides a split.

    Otherwise cutting off one row of a rare class saves more than a real difference in rate.
    """
    table = sample.table
    targets, weights = table.target.values[table.used_rows], table.used_weights
    if sample.class_weights:
        weights = weights * sample.steer[targets]
        targets = targets == np.bincount(targets, weights).argmax()
    if not weights.any() or not (spread := np.ptp(targets * 1.0)):
        return None
    squares = ((targets - np.average(targets, weights=weights)) / spread) ** 2
    variance, fourth = (np.average(own, weights=weights) for own in (squares, squares**2))
    if not (variance**2) or (kurtosis := fourth / variance**2) < _HEAVY_TAILS:
        return None
    size = int(min(_ROWS_FOR_KURTOSIS * kurtosis, _LARGEST_LEAF_SHARE * sample.weighing.total))
    return size * sample.weighing.unit if size > _MAX_REGRESSION_LEAF else None


def _sample(problem: Problem, source: Source) -> Problem:
    size = problem.table.size
    # A column with a level for most rows is an identifier, which a small sample exposes too.
    levels = max((own.levels for own in problem.table.columns if own.levels < size / 2), default=0)
    wanted = min(max(_ROWS_PER_LEVEL * levels, _SAMPLE_ROWS), _MAX_SAMPLE_ROWS)
    if size <= wanted:
        is_at_hand = isinstance(source, MemorySource)
        return problem if is_at_hand else replace(problem, table=source.take(np.arange(size)))
    places = np.random.default_rng(problem.options.seed).choice(size, wanted, replace=False)
    return replace(problem, table=source.take(np.sort(places)))


def _trials(problem: Problem, workers: Workers) -> HeldOutLoss:
    """Ten folds twice over on a small table, down to one fold of five on a large one."""
    table, random = problem.table, np.random.default_rng(problem.options.seed)
    trials = min(max(_TRIAL_ROWS // table.size, 1), _MAX_TRIALS)
    folds = 10 if trials >= 10 else 5
    rounds = (deal(table, folds, random) for _ in range(max(trials // folds, 1)))
    chosen = islice(chain.from_iterable(rounds), trials)
    prior = _PRIOR / problem.weighing.total
    return HeldOutLoss(problem, MemorySource(table, workers), chosen, prior)


def _best_price(held_out: HeldOutLoss, root_loss: float) -> float:
    """What a split on noise saves barely grows with the rows, so this serves the whole table."""
    if not held_out or not held_out.prices[-1]:
        return _BLIND_PRICE * root_loss
    lowest = held_out.prices
    # Just above the noise, rather than halfway to the signal: more rows may show a weaker one.
    prices = np.minimum(typical_prices(lowest), 2 * lowest)
    loss = np.mean([held_out.at(prices * factor)[0] for factor in _NEARBY], axis=0)
    return prices[smallest_good_enough(loss)]


def _share_left(tree: Nodes, problem: Problem) -> float:
    """The training Brier score or squared error, over that of the root alone."""
    order = preorder(tree).order
    losses = tree.nodes["error"][order]
    if problem.class_weights:
        counts = tree.counts[order] * problem.steer
        losses = (counts * (1 - class_rates(counts))).sum(axis=1)
    return losses[tree.nodes["branches"][order] == 0].sum() / losses[0] if losses[0] else 0.0

"""The default CART fit. docs/algorithms.md states the recipe."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from polars_dtree.columns.keyed import read_keys
from polars_dtree.columns.training import TrainingColumn
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.pruning.cross_validation import HeldOutLoss, prune_to_best, smallest_good_enough
from polars_dtree.pruning.folds import deal
from polars_dtree.pruning.weakest_link import prune_at, typical_prices
from polars_dtree.sources.memory import MemorySource
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers

SAMPLE_ROWS = 100_000
# Trial trees are grown on about this many rows in all.
_TRIAL_ROWS, _MAX_TRIALS = 100_000, 30
PATIENCE, WEAK = 1, 1.0

_MANY_LEVELS = 32
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|idx|index|row|rowid|(row|record)[\W_]?(nr|no|num|number)))$"
    r"|[a-z](Id|ID)$|^$|^Unnamed: \d+$"
)


def fit_by_default(problem: Problem, source: Source, workers: Workers) -> tuple[Problem, Nodes]:
    """The problem without the columns that were set aside, and its tree."""
    is_sampled = problem.table.size > SAMPLE_ROWS
    sample = problem
    if is_sampled:
        places = np.random.default_rng(problem.options.seed).choice(
            problem.table.size, SAMPLE_ROWS, replace=False, shuffle=False
        )
        sample = replace(problem, table=source.take(np.sort(places)))
    elif not isinstance(source, MemorySource):
        sample = replace(problem, table=source.take(np.arange(problem.table.size)))
    kept, held_out = _admit_columns(sample, workers)
    if len(kept) < len(problem.table.columns):
        problem = _with_columns(problem, kept)
        source = source.with_table(problem.table)
    if not is_sampled:
        tree = problem.grow(source, workers).tree
        prune_to_best(tree, held_out, se=0)
    else:
        prices = typical_prices(held_out.prices)
        price = min(
            prices[smallest_good_enough(*held_out.at(prices), se=0)], 2 * held_out.prices[-1]
        )
        tree = problem.grow(source, workers, partial(_give_up_early, price=price)).tree
        prune_at(tree, price)
    return problem, tree


def _give_up_early(growth: Growth, price: float) -> None:
    rules = growth.rules
    rules["min_loss"], rules["weak_gain"], rules["patience"] = price, price * WEAK, PATIENCE


def _with_columns(problem: Problem, kept: list[int]) -> Problem:
    columns = problem.table.columns
    aside = tuple(column.name for place, column in enumerate(columns) if place not in kept)
    problem = replace(problem, set_aside=aside)
    if not kept:
        return problem.with_options(max_depth=0)
    return replace(
        problem, table=replace(problem.table, columns=[columns[i] for i in sorted(kept)])
    )


def _held_out_loss(problem: Problem, workers: Workers) -> HeldOutLoss:
    table, random = problem.table, np.random.default_rng(problem.options.seed)
    trials = min(max(_TRIAL_ROWS // table.size, 1), _MAX_TRIALS)
    folds = 10 if trials >= 10 else 5
    rounds = (deal(table, folds, random) for _ in range(max(trials // folds, 1)))
    return HeldOutLoss(
        problem, MemorySource(table, workers), islice(chain.from_iterable(rounds), trials)
    )


def _admit_columns(problem: Problem, workers: Workers) -> tuple[list[int], HeldOutLoss]:
    """A column of many levels can fit any noise, so it is let in only if it helps on other rows."""
    columns, rows = problem.table.columns, problem.table.size
    places = [i for i, column in enumerate(columns) if not _is_row_number(column, problem)]
    suspects = [i for i in places if columns[i].levels > min(_MANY_LEVELS, max(rows / 4, 5))]
    kept = [i for i in places if i not in suspects]
    best = _held_out_loss(_with_columns(problem, kept), workers)
    for suspect in sorted(suspects, key=lambda i: columns[i].levels) if best else ():
        trial = _held_out_loss(_with_columns(problem, [*kept, suspect]), workers)
        if _least_loss(trial) < _least_loss(best) * (1 - 1e-9):
            kept, best = [*kept, suspect], trial
    return kept, best


def _least_loss(held_out: HeldOutLoss) -> float:
    return held_out.at(held_out.prices)[0].min()


def _is_row_number(column: TrainingColumn, problem: Problem) -> bool:
    """Held-out rows cannot expose one: in a table sorted by its target, it predicts them too."""
    if not column.dtype.is_integer() or not _IDENTIFIER_NAME.search(column.name):
        return False
    keys = np.sort(read_keys(column.keyed, problem.table.used_rows))
    return bool((keys[1:] != keys[:-1]).all())

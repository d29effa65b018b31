"""Deals a table's rows into folds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import coded, read_keys
from polars_dtree.columns.tables import require_supported
from polars_dtree.columns.training import TrainingTable
from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Floats, Ints, Rows

# A longer table's whole weights may be survey weights. Copies of one row on both sides of a fold
# would then reward a tree for learning single rows.
_TALLY_ROWS = 200


class Fold(NamedTuple):
    """Weights are one for each of the table's rows, or None where all are 1."""

    training_rows: Rows
    training_weights: Floats | None
    held_out_rows: Rows
    held_out_weights: Floats | None


def deal(
    table: TrainingTable, folds: int, random: np.random.Generator, groups: Ints | None = None
) -> Iterator[Fold]:
    """Folds that each have their share of every class, or of every range of a numeric target.

    In a short tally, the copies that a whole weight stands for are dealt one by one. `groups`
    numbers the rows in use, and overrides both: a group stays together.
    """
    rows, weights = table.used_rows, table.weights
    if groups is not None:
        turns = _turns_of_groups(groups, random)
    else:
        shuffled = random.permutation(len(rows))
        order = shuffled[np.argsort(table.target.values[rows][shuffled], kind="stable")]
        if weights is not None and table.has_whole_weights and len(rows) <= _TALLY_ROWS:
            yield from _deal_copies(rows, order, weights, folds)
            return
        turns = np.empty(len(rows), np.int64)
        turns[order] = np.arange(len(rows))
    for fold in range(min(folds, turns.max() + 1) if turns.any() else 0):
        is_held_out = turns % folds == fold
        yield Fold(rows[~is_held_out], weights, rows[is_held_out], weights)


def group_numbers(series: pl.Series, table: TrainingTable) -> Ints:
    """A number for the group of each row in use. Missing values are one group."""
    require_supported(series.name, series.dtype)
    groups = read_keys(coded(series), table.used_rows)
    if (groups == groups[0]).all():
        raise DataError(f"folds need at least two groups, and {series.name!r} has one value")
    return groups


def _turns_of_groups(groups: Ints, random: np.random.Generator) -> Ints:
    """Groups are dealt largest first, so that folds come out near one size."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = random.permutation(len(sizes))
    return np.argsort(shuffled[np.argsort(-sizes[shuffled], kind="stable")])[places]


def _deal_copies(rows: Rows, order: Ints, weights: Floats, folds: int) -> Iterator[Fold]:
    dealt = np.concatenate([[0], np.cumsum(weights[rows[order]]).astype(np.int64)])
    for fold in range(min(folds, dealt[-1]) if dealt[-1] > 1 else 0):
        held_out = np.zeros(len(weights))
        held_out[rows[order]] = np.diff((dealt - fold - 1) // folds)
        training = weights - held_out
        yield Fold(rows[training[rows] > 0], training, rows[held_out[rows] > 0], held_out)

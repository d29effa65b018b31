"""Which columns the default fit lets in: not identifiers, nor many levels that do not help."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from polars_dtree.columns.keyed import read_keys
from polars_dtree.columns.training import TrainingColumn, TrainingTable
from polars_dtree.growth.problem import Problem
from polars_dtree.pruning.cross_validation import HeldOutLoss

# A column has many levels above this number, or else above one for every few rows.
_MANY_LEVELS, _FEW_LEVELS, _FEW_ROWS = 32, 5, 4
_MAX_REFUSALS = 3
# Trial trees that leave more than this share of the loss have found next to nothing.
_UNEXPLAINED = 0.8
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|idx|index|row|rowid|(row|record)[\W_]?(nr|no|num|number)))$"
    r"|[a-z](Id|ID)$|^$|^Unnamed: \d+$"
)


def admit_columns(
    sample: Problem, table_rows: int, trials: Callable[[Problem], HeldOutLoss]
) -> tuple[list[int], HeldOutLoss]:
    """The places of the columns to keep, and the trial trees that were grown on those."""
    table, kept, counters, promise = sample.table, [], [], {}
    many = min(_MANY_LEVELS, max(sample.weighing.total / _FEW_ROWS, _FEW_LEVELS))
    for place, column in enumerate(table.columns):
        if column.levels > many and (fit := _LevelFit(column, table)).levels > many:
            if fit.has_repeats:
                promise[place] = fit.explained
        elif _is_named_identifier(column, table):
            continue
        elif _counts_sorted_rows(column, table, table_rows):
            counters.append(place)
        else:
            kept.append(place)

    def trials_on(places: list[int]) -> HeldOutLoss:
        return trials(with_columns(sample, places))

    suspects = sorted(promise, key=promise.__getitem__, reverse=True)
    kept, best = _add_helpful(kept, suspects, trials_on)
    if counters and best.share_left > _UNEXPLAINED:
        # With nothing else to go on, a counter is more likely the x of the problem than an id.
        return kept + counters, trials_on(kept + counters)
    return kept, best


def with_columns(problem: Problem, kept: list[int]) -> Problem:
    """The problem with the other columns set aside."""
    columns, places = problem.table.columns, set(kept)
    aside = tuple(column.name for place, column in enumerate(columns) if place not in places)
    problem = replace(problem, set_aside=aside)
    if not kept:
        return problem.with_options(max_depth=0)
    return replace(
        problem, table=replace(problem.table, columns=[columns[i] for i in sorted(kept)])
    )


def _add_helpful(
    kept: list[int], suspects: list[int], trials_on: Callable[[list[int]], HeldOutLoss]
) -> tuple[list[int], HeldOutLoss]:
    """Many levels can fit any noise, so each suspect must lower the loss on held-out rows.

    The first few are tried singly and the rest in growing blocks, so that trials stay few.
    """
    best, tried, refusals = trials_on(kept), 0, 0
    while tried < len(suspects) and refusals < _MAX_REFUSALS:
        block = suspects[tried : tried + max(tried // 2, 1)]
        trial, tried = trials_on(kept + block), tried + len(block)
        if trial.share_left < best.share_left - 1e-9:
            kept, best = kept + block, trial
        else:
            refusals += 1
    return kept, best


class _LevelFit:
    """A one-way analysis of the target's variance by a column's levels."""

    def __init__(self, column: TrainingColumn, table: TrainingTable) -> None:
        rows = table.used_rows
        self._levels = np.unique(read_keys(column.keyed, rows), return_inverse=True)[1]
        self._weights = table.used_weights
        self._targets, self._classes = table.target.values[rows], len(table.target.classes)
        self._sizes = np.bincount(self._levels, self._weights)
        self._rows = self._sizes.sum() if table.has_whole_weights else len(rows)
        self.levels = len(self._sizes)

    @property
    def has_repeats(self) -> bool:
        """Whether a level that the tree has learnt is likely to be met again."""
        return self.levels < 0.9 * self._rows

    @property
    def explained(self) -> float:
        """Adjusted R², but for a scale and an offset that all the table's columns share."""
        levels, weights, targets = self._levels, self._weights, self._targets
        if self._classes:
            cells, cell_of = np.unique(levels * self._classes + targets, return_inverse=True)
            counts = np.bincount(cell_of, weights)
            within = counts @ (1 - counts / self._sizes[cells // self._classes])
        else:
            means = np.bincount(levels, weights * targets) / self._sizes
            within = weights @ (targets - means[levels]) ** 2
        return -within / (self._rows - self.levels)


def _serial_numbers(column: TrainingColumn, table: TrainingTable) -> np.ndarray | None:
    """The column's values, if they are whole numbers that all differ."""
    if not column.dtype.is_numeric() or column.dtype.is_decimal():
        return None
    values = pa.chunked_array(column.keyed.chunks).to_numpy()[table.used_rows]
    is_serial = (values == values.round()).all() and len(np.unique(values)) == len(values) > 1
    return values if is_serial else None


def _is_named_identifier(column: TrainingColumn, table: TrainingTable) -> bool:
    is_named = _IDENTIFIER_NAME.search(column.name) is not None
    return is_named and _serial_numbers(column, table) is not None


def _counts_sorted_rows(column: TrainingColumn, table: TrainingTable, table_rows: int) -> bool:
    """Whether it numbers the rows of a table that was sorted by its target.

    Held-out rows cannot expose such a column, since it predicts them too.
    """
    values = _serial_numbers(column, table)
    if values is None or float(values.max()) - float(values.min()) >= 2 * table_rows:
        return False
    targets = table.target.values[table.used_rows][np.argsort(values)]
    if table.target.classes:
        return int(np.count_nonzero(targets[1:] != targets[:-1])) < len(np.unique(targets))
    return bool((targets[1:] >= targets[:-1]).all() or (targets[1:] <= targets[:-1]).all())

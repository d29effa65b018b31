"""Encodes each shard on its own, then has them all agree on classes, levels and weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.columns.keyed import Keyed, coded, coded_among, dictionary_of
from polars_dtree.columns.tables import (
    RoleQuery,
    columns_named,
    explained_failures,
    require_supported,
)
from polars_dtree.columns.targets import MAX_CLASSES, distinct_values, read_numbers, require_rows
from polars_dtree.columns.training import (
    TrainingColumn,
    TrainingTable,
    are_whole,
    encode_features,
    require_few_values,
    require_short,
)
from polars_dtree.errors import DataError
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.values import is_text, physical
from polars_dtree.options import Weighing, weigh
from polars_dtree.preparing import Job, pose, settle, usable_rows
from polars_dtree.sharded.budget import Budget
from polars_dtree.sharded.shard import Shard, bytes_of
from polars_dtree.sharded.shards import Shards, ask
from polars_dtree.sharded.source import Facts, ShardedSource
from polars_dtree.workers import Workers

MAX_LEVELS = 1_000_000


class _Survey(NamedTuple):
    """What a shard says of itself. Its Series have each distinct value once."""

    rows: int
    used: list[int]  # In each shard.
    missing: int
    weight: float
    lightest: float
    roles: list[pl.Series]  # Enough of the target's values to settle the task; no weights.
    columns: list[TrainingColumn]  # With levels, but no rows.
    ranked: frozenset[int]  # The columns of integers that are too large to be keys.


@dataclass(frozen=True)
class _Loaded:
    """A shard's usable rows, coded by its own levels."""

    survey: _Survey
    chunks: list[list[pa.Array]]
    targets: pl.Series
    weights: Floats | None

    def __sizeof__(self) -> int:
        return bytes_of(self.chunks) + int(self.targets.estimated_size())


def load(frame: pl.DataFrame, query: RoleQuery, job: Job, threads: int) -> _Loaded:
    """A shard of some of the query's rows."""
    roles, options = query.role_values(frame), job.options
    require_short(frame.height)
    require_supported(roles[0].name, roles[0].dtype)
    targets, weights, rows = usable_rows(roles)
    missing, features = targets.null_count(), columns_named(frame, job.features)
    if rows is not None:
        targets, weights = targets.gather(rows), None if weights is None else weights[rows]
        features = [series.gather(rows) for series in features]
    with Workers(threads) as workers:
        columns = encode_features(
            features, None, options.ordered, options.preset.numbers_are_levels, workers
        )
    # One copy each, which also lets go of the larger buffers that chunks may be slices of.
    chunks = [[pa.concat_arrays(own.keyed.chunks)] if len(targets) else [] for own in columns]
    survey = _Survey(
        frame.height,
        [len(targets)],
        missing,
        len(targets) if weights is None else float(weights.sum()),
        1.0 if weights is None else float(weights.min(initial=np.inf)),
        [_telling_values(targets), *(role.clear() for role in roles[1:])],
        [replace(own, keyed=own.keyed._replace(chunks=[])) for own in columns],
        frozenset(
            place
            for place, own in enumerate(columns)
            if own.keyed.values is not None and not (own.has_levels or is_text(own.dtype))
        ),
    )
    return _Loaded(survey, chunks, targets, weights)


def _telling_values(targets: pl.Series) -> pl.Series:
    """Every class, or too many to be classes; and the extremes of a number."""
    known = distinct_values(targets, MAX_CLASSES + 1)
    if not targets.dtype.is_numeric() or not len(targets):
        return known
    return pl.concat([known, targets.gather([targets.arg_min() or 0, targets.arg_max() or 0])])


def read_and_load(shard: tuple[int, pl.LazyFrame], job: Job, threads: int) -> _Loaded:
    number, frame = shard
    query = RoleQuery.of(frame, job.features, job.roles)
    with explained_failures(f"shard {number}"):
        rows = query.query.collect()
    return load(rows, query, job, threads)


def agree(
    shards: Shards, job: Job, budget: Budget, workers: Workers
) -> tuple[Problem, ShardedSource]:
    """The problem that the loaded shards pose. Its table has columns and classes, but no rows."""
    whole = _survey(shards, workers)
    if whole.ranked:
        shards.update(partial(_rank, places=whole.ranked))
        whole = _survey(shards, workers)
    used, targets = sum(whole.used), whole.roles[0]
    require_rows(used, whole.missing, whole.rows, targets.name)
    options, target = settle(job.options, targets, None)
    columns = [_in_order(column) for column in whole.columns]
    for column in columns:
        require_few_values(column)
    weighing = weigh(whole.weight, whole.lightest, used)
    levels, classes = (
        [column.keyed.values for column in columns],
        coded(targets).values if target.classes else None,
    )
    shards.update(partial(_recode, levels=levels, classes=classes, weighing=weighing))
    table = TrainingTable(columns, target._replace(values=np.empty(0)), None, used, None)
    is_weighted = job.weight is not None
    is_whole = not is_weighted or (
        weighing.total < 2**52 and all([*ask(shards, _has_whole_weights)])
    )

    def class_counts() -> Floats:
        return np.sum([*ask(shards, partial(_class_counts, classes=len(target.classes)))], 0)

    problem = pose(job._replace(options=options), table, weighing, whole.roles, class_counts)
    facts = Facts(np.array(whole.used), is_weighted, is_whole)
    return problem, ShardedSource(table, shards, facts, budget, workers)


def _survey(shards: Shards, workers: Workers) -> _Survey:
    def joined(first: _Survey, second: _Survey) -> _Survey:
        workers.progress.report("surveying shards", len(first.used), len(shards))
        return _Survey(
            first.rows + second.rows,
            first.used + second.used,
            first.missing + second.missing,
            first.weight + second.weight,
            min(first.lightest, second.lightest),
            [pl.concat([first.roles[0], second.roles[0]]).unique(), *first.roles[1:]],
            list(map(_with_levels_of, first.columns, second.columns)),
            first.ranked | second.ranked,
        )

    return reduce(joined, ask(shards, attrgetter("survey")))


def _with_levels_of(column: TrainingColumn, other: TrainingColumn) -> TrainingColumn:
    if column.keyed.values is None or other.keyed.values is None:
        return column
    levels = pl.concat([column.keyed.values, other.keyed.values]).unique(maintain_order=True)
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"column {column.name!r} has more than {MAX_LEVELS:,} levels, which is the limit for "
            "a table on disk or on a cluster. Leave it out, or cast it to Float64 if it is a number"
        )
    return replace(column, keyed=Keyed([], levels))


def _in_order(column: TrainingColumn) -> TrainingColumn:
    if column.keyed.values is None or isinstance(column.dtype, pl.Enum):
        return column
    return replace(column, keyed=Keyed([], column.keyed.values.sort()))


def _rank(shard: _Loaded, places: frozenset[int]) -> _Loaded:
    """Code these columns by rank, as the shards have done whose integers are too large for keys."""
    chunks, columns = list(shard.chunks), list(shard.survey.columns)
    for place in places:
        if columns[place].keyed.values is None:
            dtype = physical(pl.Series(dtype=columns[place].dtype)).dtype
            chunks[place], values = coded(
                pl.Series(pa.chunked_array(chunks[place], pa.int64())).cast(dtype)
            )
            columns[place] = replace(columns[place], keyed=Keyed([], values))
    return replace(shard, chunks=chunks, survey=shard.survey._replace(columns=columns))


def _recode(
    shard: _Loaded, levels: list[pl.Series | None], classes: pl.Series | None, weighing: Weighing
) -> Shard:
    chunks = [
        own if agreed is None else coded_among(Keyed(own, column.keyed.values), agreed).chunks
        for own, column, agreed in zip(shard.chunks, shard.survey.columns, levels, strict=True)
    ]
    if classes is None:
        targets = read_numbers(shard.targets)
    else:
        places = coded_among(dictionary_of(shard.targets), classes).chunks
        targets = np.concatenate([np.empty(0, int), *places], dtype=np.int16, casting="unsafe")
    return Shard(chunks, targets, weighing.scaled(shard.weights))


def _has_whole_weights(shard: Shard) -> bool:
    return shard.weights is None or are_whole(shard.weights)


def _class_counts(shard: Shard, classes: int) -> Floats:
    return np.bincount(shard.targets, shard.weights, classes).astype(float)

"""Opens a call's table for growing trees: in memory, on disk or on a cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import polars as pl

from polars_dtree.columns.tables import RoleQuery, Schema, Table, as_frame, schema_of, values_of
from polars_dtree.errors import DataTypeError, OptionError
from polars_dtree.growth.problem import Problem
from polars_dtree.preparing import Job, prepare_values
from polars_dtree.sharded.agreeing import agree, load, read_and_load
from polars_dtree.sharded.budget import Budget, bytes_to_fit
from polars_dtree.sharded.cluster import Client, ClusterShards
from polars_dtree.sharded.disk import DiskShards
from polars_dtree.sources.memory import MemorySource
from polars_dtree.sources.source import Source
from polars_dtree.workers import Workers

Data = Table | Sequence[pl.LazyFrame]


class Encoded(NamedTuple):
    problem: Problem
    source: Source
    frame: pl.DataFrame | None = None  # If the table is in memory.


class OpenTable(ExitStack):
    """Leaving its `with` frees whatever the table took on disk or on the cluster."""

    def __init__(
        self, data: Data, memory: str | int | None, client: Client | None, threads: int | None
    ) -> None:
        super().__init__()
        self._memory, self._cluster = memory, None
        if memory is not None:
            Budget.of(memory)
        if client is not None:
            self._cluster = self.enter_context(ClusterShards(data, client, threads))
        elif isinstance(data, list | tuple) and data and isinstance(data[0], pl.LazyFrame):
            raise DataTypeError(
                "a list of LazyFrames needs client=. Without a cluster, join them with pl.concat"
            )
        else:
            self._frame = as_frame(data)  # type: ignore[arg-type]

    def schema(self) -> Schema:
        return schema_of(self._frame) if self._cluster is None else self._cluster.schema()

    def encode(
        self, job: Job, workers: Workers, also: Sequence[str] = (), needs_memory: str | None = None
    ) -> Encoded:
        """Read the table, once.

        Args:
            job: What to read.
            workers: The call's threads.
            also: Other columns that the frame must have.
            needs_memory: Why the job cannot work on shards, if so, and what to do instead.
        """
        if self._cluster is None and isinstance(self._frame, pl.DataFrame):
            roles = [values_of(self._frame, given, what) for what, given in job.roles.items()]
            return _in_memory(job, self._frame, roles, workers)
        if needs_memory and (self._cluster is not None or self._memory is not None):
            option = "memory" if self._cluster is None else "client"
            raise OptionError(f"with {option}=, the table may not be in memory, but {needs_memory}")
        budget = Budget.of(self._memory)
        if self._cluster is not None:
            _require_row_by_row(job)
            self._cluster.update(partial(read_and_load, job=job, threads=self._cluster.threads))
            return Encoded(*agree(self._cluster, job, budget, workers))
        query = RoleQuery.of(
            self._frame.lazy(), [*dict.fromkeys([*job.features, *also])], job.roles
        )
        batches = _reported(self.enter_context(closing(query.batches())), workers)
        held, size = deque([query.query.clear().collect()]), 0
        while size <= budget.size:
            if (batch := next(batches, None)) is None:
                frame = pl.concat(held)
                return _in_memory(job, frame, query.role_values(frame), workers)
            held.append(batch)
            size += bytes_to_fit(batch)
        if needs_memory:
            raise OptionError(f"the table does not fit in {budget} of memory, and {needs_memory}")
        shards = self.enter_context(DiskShards(workers))
        for frame in _shards_of(held, batches, budget.shard_bytes):
            shards.add(load(frame, query, job, workers.threads))
        return Encoded(*agree(shards, job, budget, workers))


def _in_memory(job: Job, frame: pl.DataFrame, roles: list[pl.Series], workers: Workers) -> Encoded:
    problem = prepare_values(job, frame, roles, workers)
    return Encoded(problem, MemorySource(problem.table, workers), frame)


def _require_row_by_row(job: Job) -> None:
    for what, given in job.roles.items():
        if isinstance(given, pl.Expr) and not given.meta.is_row_separable():
            raise OptionError(
                f"the {what} expression looks across rows, as a mean or a rank does, and each "
                "shard would see only its own. Work that value out first, and use it as a literal"
            )


def _reported(batches: Iterator[pl.DataFrame], workers: Workers) -> Iterator[pl.DataFrame]:
    rows = 0
    for batch in batches:
        workers.progress.report("reading", rows := rows + batch.height)
        yield batch


def _shards_of(
    held: deque[pl.DataFrame], rest: Iterator[pl.DataFrame], size: int
) -> Iterator[pl.DataFrame]:
    """Frames that each take about `size` bytes to fit. Those `held` are let go as they are used."""
    parts, room = [], size
    while (batch := held.popleft() if held else next(rest, None)) is not None:
        row_bytes = max(bytes_to_fit(batch) // max(batch.height, 1), 1)
        while batch.height:
            rows = room // row_bytes + 1
            parts.append(batch.head(rows))
            batch, room = batch.slice(rows), room - parts[-1].height * row_bytes
            if room <= 0:
                yield pl.concat(parts)
                parts, room = [], size
    if parts:
        yield pl.concat(parts)

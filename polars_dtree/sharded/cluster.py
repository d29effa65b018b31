"""Shards on the workers of a Dask cluster.

Each state of a shard is a task on the one before, so Dask can rebuild it if its worker dies.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Self

import polars as pl

from polars_dtree.columns.tables import Schema, explained_failures
from polars_dtree.errors import DataError, DataTypeError, OptionError, StorageError
from polars_dtree.sharded.shards import Result, ask

Client = Any  # A dask.distributed.Client, which need not be installed.


class ClusterShards:
    """At first each shard is its number and its LazyFrame."""

    def __init__(self, frames: object, client: Client, threads: int | None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise OptionError("client needs Dask: install polars-dtree[dask]") from error
        if not isinstance(client, distributed.Client):
            raise OptionError(f"client must be a dask.distributed.Client, not {client!r}")
        is_list = isinstance(frames, Sequence) and len(frames) > 0
        if not is_list or not all(isinstance(f, pl.LazyFrame | pl.DataFrame) for f in frames):  # type: ignore[attr-defined]
            raise DataTypeError(
                "with a client, the data must be a list of LazyFrames, one for each shard"
            )
        assert isinstance(frames, Sequence)
        if not (worker_threads := list(client.nthreads().values())):
            raise OptionError(
                "the client's cluster has no workers. Start some, or call client.wait_for_workers"
            )
        self.threads = threads or max(min(sum(worker_threads) // len(frames), *worker_threads), 1)
        self._client, self._lost = client, distributed.KilledWorker
        self._asked: list[Any] = []
        self._states = [
            client.submit(pickle.loads, _packed((number, frame.lazy())), pure=False)
            for number, frame in enumerate(frames)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Free the workers' memory, even while a traceback keeps this object alive."""
        for future in (*self._asked, *self._states):
            future.release()

    def __len__(self) -> int:
        return len(self._states)

    def update(self, change: Callable[[Any], Any]) -> None:
        self._states = self._submit([change] * len(self))

    def ask_each(self, questions: Sequence[Callable[[Any], Result]]) -> Iterator[Result]:
        self._asked = self._submit(questions)
        for number, future in enumerate(self._asked):
            try:
                yield future.result()
            except self._lost as error:
                raise StorageError(
                    f"each worker that took shard {number} died, perhaps out of memory. "
                    "Use more workers or smaller shards"
                ) from error

    def _submit(self, calls: Sequence[Callable[[Any], Any]]) -> list[Any]:
        packed = list(map(cache(_packed), calls))
        return self._client.map(_call, packed, self._states, pure=False)

    def schema(self) -> Schema:
        """Found on the workers, as the files may be in their reach alone."""
        first, *others = ask(self, _schema_of)
        for number, other in enumerate(others, 1):
            for name in {**first, **other}:
                if first.get(name) != other.get(name) or (name in first) != (name in other):
                    raise DataError(
                        f"the shards have different schemas: column {name!r} is "
                        f"{first.get(name, 'absent')} in shard 0 and "
                        f"{other.get(name, 'absent')} in shard {number}. Select the same columns "
                        "in each, and cast them to one type"
                    )
        return first


def _packed(item: object) -> bytes:
    """Kernels want writable arrays, which is what this protocol unpickles."""
    return pickle.dumps(item, 4)


def _call(packed: bytes, shard: Any) -> Any:
    return pickle.loads(packed)(shard)


def _schema_of(shard: tuple[int, pl.LazyFrame]) -> Schema:
    with explained_failures(f"shard {shard[0]}"):
        return dict(shard[1].collect_schema())

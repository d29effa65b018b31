"""Shards in temporary files, each mapped into memory only while it is at work.

The files have no name, so only this process can reach them, and they vanish however it ends.
"""

from __future__ import annotations

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, NamedTuple, Self

import pyarrow as pa

from polars_dtree.errors import StorageError
from polars_dtree.sharded.shards import Result
from polars_dtree.workers import Workers

_SHARDS_AT_ONCE = 4
_ALIGNMENT = 64
# Smaller buffers are copied into the pickle, so that they never keep an old file alive.
_LEAST_BUFFER = 1024


@contextmanager
def _explained_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"the table could not be kept in the temporary folder {tempfile.gettempdir()}: "
            f"{error}. Free some space there, point TMPDIR at a larger disk, or raise memory"
        ) from error


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()


class _SpillFile:
    """It is closed, and its space freed, once no region refers to it."""

    def __init__(self) -> None:
        with _explained_failures():
            self.file = tempfile.TemporaryFile(prefix="polars-dtree-")  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self.file)
        self._lock = threading.Lock()

    def append(self, buffers: list[memoryview]) -> list[_Span]:
        with self._lock, _explained_failures():
            self.file.write(bytes(-self.file.tell() % mmap.ALLOCATIONGRANULARITY))
            offset, starts = self.file.tell(), []
            for buffer in buffers:
                starts.append(self.file.tell() - offset)
                self.file.write(buffer)
                self.file.write(bytes(-len(buffer) % _ALIGNMENT))
            self.file.flush()
            region = _Region(self, offset, self.file.tell() - offset)
        return [_Span(region, start, len(b)) for start, b in zip(starts, buffers, strict=True)]


class _Region(NamedTuple):
    file: _SpillFile
    offset: int
    length: int

    def mapped(self) -> memoryview:
        # A private mapping is writable, which the kernels' signatures ask for.
        number = self.file.file.fileno()
        with _explained_failures():
            return memoryview(
                mmap.mmap(number, self.length, access=mmap.ACCESS_COPY, offset=self.offset)
            )


class _Span(NamedTuple):
    region: _Region
    start: int
    length: int


# A shard's pickle, and then each of its large arrays.
_Stored = list[_Span]
_Place = tuple[int, int]


def _place_of(buffer: memoryview) -> _Place:
    return pa.py_buffer(buffer).address, len(buffer)


def _load(stored: _Stored) -> tuple[Any, list[memoryview]]:
    maps = {region: region.mapped() for region in {span.region for span in stored}}
    views = [maps[region][start : start + length] for region, start, length in stored]
    return pickle.loads(views[0], buffers=views[1:]), views


def _store(shard: Any, file: _SpillFile, known: dict[_Place, _Span]) -> _Stored:
    """Write the shard, but for the arrays that it still has in the `known` places."""
    buffers: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := len(buffer.raw()) < _LEAST_BUFFER):
            buffers.append(buffer.raw())
        return is_small

    pickled = memoryview(pickle.dumps(shard, 5, buffer_callback=stays_inside))
    spans = [known.get(_place_of(buffer)) for buffer in buffers]
    new = [buffer for buffer, span in zip(buffers, spans, strict=True) if span is None]
    written = iter(file.append([pickled, *new]))
    return [span or next(written) for span in (None, *spans)]


class DiskShards:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._at_once = workers, min(workers.threads, _SHARDS_AT_ONCE)
        self.threads = workers.threads // self._at_once
        self._files: weakref.WeakSet[_SpillFile] = weakref.WeakSet()
        self._stored: list[_Stored] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in list(self._files):
            file.close()

    def __len__(self) -> int:
        return len(self._stored)

    def add(self, shard: Any) -> None:
        file = self._stored[0][0].region.file if self._stored else self._new_file()
        self._stored.append(_store(shard, file, {}))

    def update(self, change: Callable[[Any], Any]) -> None:
        file = self._new_file()

        def changed(stored: _Stored) -> _Stored:
            shard, views = _load(stored)
            return _store(
                change(shard), file, dict(zip(map(_place_of, views), stored, strict=True))
            )

        self._stored = list(self._run([partial(changed, stored) for stored in self._stored]))

    def ask_each(self, questions: Sequence[Callable[[Any], Result]]) -> Iterator[Result]:
        pairs = zip(questions, self._stored, strict=True)
        return self._run([partial(_answer, question, stored) for question, stored in pairs])

    def _new_file(self) -> _SpillFile:
        self._files.add(file := _SpillFile())
        return file

    def _run(self, calls: list[Callable[[], Result]]) -> Iterator[Result]:
        return self._workers.in_turn(calls, self._at_once)


def _answer(question: Callable[[Any], Result], stored: _Stored) -> Result:
    return question(_load(stored)[0])

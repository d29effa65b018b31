"""The threads that one call owns."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

import polars as pl

from polars_dtree.kernels.tasks import Tasks, cancel, new_tasks, share_begun
from polars_dtree.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in cells: values that a kernel touches, at about a nanosecond each.
_WORTH_A_THREAD = 60_000
_TOO_LONG_TO_IGNORE_CTRL_C = 30_000_000
_SECONDS_BETWEEN_REPORTS = 0.2


class Workers:
    """A pool that lives for one call, so that none is ever inherited across a fork."""

    def __init__(self, threads: int | None = None, progress: object = False) -> None:
        self.threads = threads or pl.thread_pool_size()
        self.progress = Progress(progress)
        self._pool: ThreadPoolExecutor | None = None
        self._running: dict[int, Tasks] = {}
        self._stopped: list[bool] = []  # A list, so that inner workers can share it.
        self._is_inner = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """After an error or Ctrl-C, stop the kernels that are still running, and wait for them."""
        self._stopped.append(True)
        for tasks in list(self._running.values()):
            cancel(tasks)
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
        self.progress.close()

    def serial(self) -> Workers:
        """Workers for code that already runs on one of these threads. They stop when these do."""
        serial = Workers(1)
        serial._running, serial._stopped, serial._is_inner = self._running, self._stopped, True
        return serial

    def run(
        self, work: Callable[[Tasks], object], count: int, cells: float, stage: str = ""
    ) -> None:
        """Call `work` once on each thread; the calls share out `count` tasks between them.

        Work that names a `stage` has a progress bar of its own.
        """
        tasks = new_tasks(count)
        self._running[id(tasks)] = tasks
        threads = max(1, min(self.threads, count, int(cells // _WORTH_A_THREAD)))
        # A thread inside a kernel cannot see Ctrl-C, so the caller sits out long work.
        caller_works = self._is_inner or cells < _TOO_LONG_TO_IGNORE_CTRL_C
        others = [self._submit(work, tasks) for _ in range(threads - caller_works)]
        if caller_works and not self._stopped:
            work(tasks)
        for other in others:
            # Once the caller has run out of tasks, a thread that has yet to wake would find none.
            if not (caller_works and other.cancel()):
                self._result(other, (stage, tasks) if stage else None)
        del self._running[id(tasks)]
        if self._stopped:
            raise CancelledError

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], cells: float
    ) -> list[Result]:
        """Apply a function that spends its time outside the interpreter lock to each item."""
        if self.threads == 1 or len(items) < 2 or cells < 2 * _WORTH_A_THREAD:
            return [function(item) for item in items]
        return [self._result(future) for future in [self._submit(function, item) for item in items]]

    def in_turn(self, calls: Iterable[Callable[[], Result]], at_once: int) -> Iterator[Result]:
        """The result of each call. Only a few are under way, or waiting to be taken, at a time."""
        begun: deque[Future[Result]] = deque()
        for call in calls:
            begun.append(self._submit(operator.call, call))
            if len(begun) >= at_once + (at_once >= self.threads):
                yield self._result(begun.popleft())
        while begun:
            yield self._result(begun.popleft())

    def feature_blocks(self, features: int, nodes: int) -> int:
        """Into how many blocks to cut each node's features, for every thread to have work."""
        wanted = self.threads if nodes == 1 else -(-2 * self.threads // nodes)
        return 1 if self.threads == 1 else min(features, wanted)

    def _result(self, future: Future[Result], staged: tuple[str, Tasks] | None = None) -> Result:
        while True:
            if staged is None:
                self.progress.refresh()
            elif self.progress.is_wanted:
                self.progress.report(staged[0], share_begun(staged[1]), 1)
            try:
                # On Windows, Ctrl-C cannot break a wait that has no timeout.
                future.exception(_SECONDS_BETWEEN_REPORTS)
            except TimeoutError:
                continue
            return future.result()

    def _submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads, thread_name_prefix="dtree")
        return self._pool.submit(function, item)

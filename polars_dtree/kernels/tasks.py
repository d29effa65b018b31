"""A counter from which the threads running one kernel take their next task."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Ints
from polars_dtree.kernels.intrinsics import fetch_add, load_shared
from polars_dtree.kernels.jit import inline

Tasks = Ints
_NEXT, _COUNT, _CANCELLED = range(3)


def new_tasks(count: int) -> Tasks:
    return np.array([0, count, 0], np.int64)


def cancel(tasks: Tasks) -> None:
    tasks[_CANCELLED] = 1


def share_begun(tasks: Tasks) -> float:
    """The share of the tasks that came before the one last taken."""
    return float(np.clip(tasks[_NEXT], 1, tasks[_COUNT]) - 1) / tasks[_COUNT]


@inline
def is_cancelled(tasks: Tasks) -> bool:
    return load_shared(tasks, _CANCELLED) != 0


@inline
def next_task(tasks: Tasks) -> int:
    """The number of a task that no other thread has, or -1 when there is none."""
    task = fetch_add(tasks, _NEXT, 1)
    return -1 if task >= tasks[_COUNT] or is_cancelled(tasks) else task


@inline
def node_and_features(task: int, features: int, blocks: int) -> tuple[int, int, int]:
    """The node and range of features of a task, where each node has `blocks` tasks."""
    block = task % blocks
    return task // blocks, features * block // blocks, features * (block + 1) // blocks

"""The side of a measurement that needs a process of its own: `python -m benchmarks.probe`."""

import re
import sys
from pathlib import Path

import polars as pl

from benchmarks.learners import PolarsDtree
from benchmarks.problem import Problem
from benchmarks.tables import normal_table

PEAK_MEMORY_RESET = Path("/proc/self/clear_refs")
WARM_UP_ROWS = 100_000


def fit(frame: pl.DataFrame) -> None:
    PolarsDtree(Problem(frame), pl.thread_pool_size()).fit()


def print_extra_memory(frame: pl.DataFrame) -> None:
    """Print how far a fit raises the resident memory at its peak, as a share of the frame."""
    fit(frame.head(WARM_UP_ROWS))  # Loading the kernels is a fixed cost, not the fit's.
    PEAK_MEMORY_RESET.write_text("5")
    before = peak_bytes()
    fit(frame)
    print((peak_bytes() - before) / frame.estimated_size())


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])


if __name__ == "__main__":
    action, rows = sys.argv[1:]
    {"fit": fit, "memory": print_extra_memory}[action](normal_table(int(rows)))

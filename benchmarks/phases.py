"""Where the headline fit spends its time, on one thread."""

import time
from collections import Counter
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.fits import FIT_WORKLOADS
from benchmarks.learners import PolarsDtree
from benchmarks.report import markdown_table
from benchmarks.settings import Settings
from polars_dtree.kernels.histograms import build_histograms
from polars_dtree.kernels.jit import kernel
from polars_dtree.kernels.splitting import (
    BUILD,
    DIVIDE,
    RECORD,
    REFINE,
    SEARCH,
    SET_FLOOR,
    take_steps,
)
from polars_dtree.sources import splitting


def phases_table(settings: Settings) -> str:
    problem = FIT_WORKLOADS["two-classes"].problem(settings)
    learner, width = PolarsDtree(problem, 1), problem.features.width
    tree = learner.fit()
    seconds = min((_kernel_times(learner) for _ in range(settings.repeats)), key=Counter.total)
    smaller_children = tree.filter(pl.col("depth").is_between(1, 7)).group_by("parent").min()
    summed = tree["n"][0] + smaller_children["n"].sum()
    moved = tree.filter(~pl.col("is_leaf"))["n"].sum()
    # Each kernel's units of work, and the bytes that it must read and write for one.
    phases = {
        "Bin": ("encode", tree["n"][0] * width, "value", 10),
        "Histogram": (BUILD, summed * width, "value", 1 + 12 / width),
        "Bound": (SEARCH, 0, "", 0),
        "Refine": (REFINE, 0, "", 0),
        "Partition": (DIVIDE, moved, "row", 25),
    }
    block = np.ones(len(problem.frame) * width)
    bandwidth = block.nbytes / settings.best_time(block.max)[0]
    rows = []
    for title, (name, units, unit, size) in phases.items():
        own = seconds.pop(name, 0)
        rates = (
            [f"{1e9 * own / units:.2f} ns a {unit}", _ms(units * size / bandwidth)] if units else []
        )
        rows.append([title, _ms(own), *(rates or "––")])
    rows.append(["Open the table, steer the kernels, write the frame", _ms(seconds.total()), *"––"])
    headings = ("Phase", "Time", "Rate", f"Limit at {bandwidth / 1e9:.0f} GB/s of memory")
    return markdown_table(headings, rows)


def _kernel_times(learner: PolarsDtree) -> Counter[str | int]:
    """By kernel or by step. A fit takes several steps in a call; here each has its own."""
    seconds, call = Counter[str | int](), kernel.__call__

    def timed(self: Any, *arguments: Any) -> Any:
        start = time.perf_counter()
        result = call(self, *arguments)
        name = BUILD if self is build_histograms else self.__name__
        seconds[arguments[0] if self is take_steps else name] += time.perf_counter() - start
        return result

    with (
        patch.object(kernel, "__call__", timed),
        patch.object(splitting, "_shares_evenly", return_value=False),
        patch.object(splitting, "_ROUNDS", (BUILD, SEARCH, SET_FLOOR, REFINE, RECORD, DIVIDE)),
    ):
        start = time.perf_counter()
        learner.fit()
        seconds["Python"] = time.perf_counter() - start - seconds.total()
    return seconds


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms"

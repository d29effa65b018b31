"""Inputs of unusual shapes. None of them should be slower than a binned peer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from benchmarks.fits import FitWorkload
from benchmarks.problem import TARGET, Problem
from benchmarks.tables import SEED, levels_table, normal_table
from benchmarks.targets import Target

ROWS = 300_000
FEATURES = pl.exclude(TARGET)


def _reshaped(change: pl.Expr) -> Callable[[int], pl.DataFrame]:
    return lambda rows: normal_table(rows).with_columns(change)


def _nearly_sorted(rows: int) -> pl.DataFrame:
    """Every feature rises with the row number, as running totals do."""
    return normal_table(rows).sort("x0").with_columns(FEATURES / 50 + pl.col("x0"))


def _rare_class(rows: int) -> pl.DataFrame:
    score = pl.col(TARGET)
    return normal_table(rows, classes=None).with_columns(score > score.quantile(0.999))


def _outlying_target(rows: int) -> pl.DataFrame:
    noise = pl.Series(np.random.default_rng(SEED + 1).standard_cauchy(rows))
    return normal_table(rows, classes=None).with_columns(pl.col(TARGET) + noise)


def _workload(title: str, table: Callable[[int], pl.DataFrame], **options: Any) -> FitWorkload:
    return FitWorkload(title, lambda s: Problem(table(s.rows(ROWS)), **options), Target(1))


AWKWARD_WORKLOADS = {
    "10k": FitWorkload("10k × 20", lambda s: Problem(normal_table(s.rows(10_000))), Target(1)),
    "sorted": _workload("Nearly sorted columns", _nearly_sorted),
    "heavy-tails": _workload("Heavy tails and far outliers", _reshaped((FEATURES * 5).sinh())),
    "outlying-target": _workload(
        "Regression with Cauchy noise", _outlying_target, criterion="squared_error"
    ),
    "timestamps": _workload(
        "Timestamps", _reshaped((FEATURES * 1e16 + 1.7e18).cast(pl.Int64).cast(pl.Datetime("ns")))
    ),
    "zeros": _workload("90% zeros", _reshaped((FEATURES - 1.28).clip(lower_bound=0))),
    "small-integers": _workload("Integers of about ten values", _reshaped(FEATURES.cast(pl.Int8))),
    "rare-class": _workload("A class of 0.1%", _rare_class),
    "hundred-classes": _workload("100 classes", lambda rows: normal_table(rows, classes=100)),
    "chunks": _workload(
        "1,000 chunks",
        lambda rows: pl.concat(normal_table(rows).iter_slices(rows // 1000), rechunk=False),
    ),
    **{
        f"levels-{levels}": _workload(
            f"Five String columns of {levels:,} levels",
            lambda rows, levels=levels: levels_table(rows, levels),
        )
        for levels in (10, 1_000, 100_000)
    },
}

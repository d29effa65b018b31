"""What ten times the features, levels or classes costs. `scaling` has ten times the rows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.measures import Reading, _fit_seconds, _ratio, measure
from benchmarks.problem import TARGET, Problem
from benchmarks.settings import Settings
from benchmarks.tables import SEED, normal_table
from benchmarks.targets import Target

ROWS = 200_000
IN_PROPORTION = Target(13, 10, lower_is_better=True)


@measure("Ten times the features: 200k × 200 over 200k × 20", IN_PROPORTION)
def ten_times_features(settings: Settings) -> Reading:
    return _tenfold(settings, 20, lambda rows, count: normal_table(rows, settings.features(count)))


@measure("Ten times the levels: 10,000 over 1,000, 200k × 5 text columns", IN_PROPORTION)
def ten_times_levels(settings: Settings) -> Reading:
    return _tenfold(settings, 1000, levels_table)


@measure("Ten times the classes: 100 over 10, 200k × 20", IN_PROPORTION)
def ten_times_classes(settings: Settings) -> Reading:
    return _tenfold(settings, 10, lambda rows, count: normal_table(rows, classes=count))


def levels_table(rows: int, levels: int) -> pl.DataFrame:
    """Five text columns, each of whose levels shifts a noisy two-class target."""
    rng = np.random.default_rng(SEED)
    codes = rng.integers(0, levels, (5, rows))
    score = rng.standard_normal(levels)[codes].sum(axis=0) + rng.standard_normal(rows)
    columns = {f"x{i}": "level " + pl.Series(own).cast(pl.String) for i, own in enumerate(codes)}
    return pl.DataFrame(columns | {TARGET: score > 0})


def _tenfold(settings: Settings, count: int, table: Callable[[int, int], pl.DataFrame]) -> Reading:
    problems = (Problem(table(settings.rows(ROWS), own)) for own in (10 * count, count))
    return _ratio(*(_fit_seconds(settings, problem) for problem in problems))

"""What ten times the features, levels or classes costs. `scaling` has ten times the rows."""

from collections.abc import Callable

import polars as pl

from benchmarks.measures import Reading, fit_seconds, measure, ratio
from benchmarks.problem import Problem
from benchmarks.settings import Settings
from benchmarks.tables import levels_table, normal_table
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


def _tenfold(settings: Settings, count: int, table: Callable[[int, int], pl.DataFrame]) -> Reading:
    problems = (Problem(table(settings.rows(ROWS), own)) for own in (10 * count, count))
    return ratio(*(fit_seconds(settings, problem) for problem in problems))

"""C4.5 against J48, rpart's settings against rpart, and the default fit against a binned tree."""

from collections.abc import Callable
from typing import Any

import polars as pl

import polars_dtree as pdt
from benchmarks import reference
from benchmarks.answers import WrongAnswerError
from benchmarks.fits import MILLION
from benchmarks.measures import Reading, UnmeasurableError, measure
from benchmarks.problem import TARGET, Problem
from benchmarks.programs import Built, run_j48, run_rpart
from benchmarks.settings import Settings
from benchmarks.tables import flights_table, normal_table
from benchmarks.targets import Target

RPART_SETTINGS: dict[str, Any] = {
    "min_samples_split": 20,
    "min_samples_leaf": 7,
    "missing": "surrogate",
    "prune": pdt.CostComplexity(cp=0.01, loss="error"),
}
# Each run of another program starts it and reads the table afresh, which takes seconds.
MOST_PROGRAM_RUNS = 3


@measure("C4.5 on adult: J48's own build time over ours", Target(10, 30))
def c45_adult(settings: Settings) -> Reading:
    return _against(run_j48, _reference_table("adult"), settings, algorithm="c45")


@measure("C4.5 on letter: J48's own build time over ours", Target(10, 30))
def c45_letter(settings: Settings) -> Reading:
    return _against(run_j48, _reference_table("letter"), settings, algorithm="c45")


@measure("rpart's settings on flights: rpart's time with `xval=0` over ours", Target(10, 30))
def rpart_flights(settings: Settings) -> Reading:
    return _against(run_rpart, flights_table(MILLION), settings, **RPART_SETTINGS)


@measure("Default fit, 1M × 20: the fastest binned depth-8 tree's time over ours", Target(1, 3))
def default_fit(settings: Settings) -> Reading:
    if not (peers := [peer for peer in settings.peers if not peer.is_exact]):
        raise UnmeasurableError("needs a binned peer")
    problem = Problem(normal_table(settings.rows(MILLION)))
    fastest = min(settings.best_time(peer(problem, settings.threads).fit)[0] for peer in peers)
    seconds, _ = settings.best_time(lambda: pdt.fit(problem.frame, TARGET))
    return Reading(fastest / seconds, (fastest, seconds))


def _reference_table(name: str) -> pl.DataFrame:
    table, entry = reference.load_table(name)
    return table.select(*entry["features"], pl.col(entry["target"]).alias(TARGET))


def _against(
    program: Callable[[pl.DataFrame], Built],
    table: pl.DataFrame,
    settings: Settings,
    **options: Any,
) -> Reading:
    table = table.head(settings.rows(table.height))
    peer = min(program(table) for _ in range(min(settings.repeats, MOST_PROGRAM_RUNS)))
    seconds, tree = settings.best_time(lambda: pdt.fit(table, TARGET, **options))
    if (leaves := tree["is_leaf"].sum()) != peer.leaves:
        raise WrongAnswerError(f"our tree has {leaves} leaves, and the peer's has {peer.leaves}")
    return Reading(peer.seconds / seconds, (peer.seconds, seconds))

"""Other options and interfaces, each beside the plain call. None should cost several times more."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

import polars_dtree as pdt
from benchmarks.fits import MILLION, FitWorkload, race
from benchmarks.measures import Reading, UnmeasurableError, measure, ratio
from benchmarks.problem import TARGET, Problem
from benchmarks.settings import Settings
from benchmarks.tables import SEED, normal_table
from benchmarks.targets import Target

NEIGHBOURLY = Target(3, lower_is_better=True)
PLAIN: dict[str, Any] = {"max_depth": 8, "prune": None}


@measure("Fractional weights over none, 1M × 20", NEIGHBOURLY)
def weights(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(MILLION))
    weighted = frame.with_columns(w=np.random.default_rng(SEED).exponential(size=frame.height))
    return _over_plain(settings, frame, weighted, weight="w")


@measure("`max_leaves=256` over depth 8, 1M × 20", NEIGHBOURLY)
def max_leaves(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(MILLION))
    return _over_plain(settings, frame, frame, max_depth=None, max_leaves=256)


@measure("Surrogates over none, 300k × 20", NEIGHBOURLY)
def surrogates(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(300_000))
    return _over_plain(settings, frame, frame, missing="surrogate")


@measure("A LazyFrame's `.dtree.fit` over a DataFrame's, 1M × 20", NEIGHBOURLY)
def lazy_fit(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(MILLION))
    return _over_plain(settings, frame, frame.lazy())


@measure("`expr` in a streaming query over `predict`, 1M rows", NEIGHBOURLY)
def streaming(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(MILLION))
    tree = pdt.fit(frame, TARGET, **PLAIN)
    query = frame.lazy().select(tree.dtree.expr())
    calls = lambda: query.collect(engine="streaming"), lambda: frame.dtree.predict(tree)
    return ratio(*(settings.best_time(call)[0] for call in calls))


@measure("A chain of 10,000 leaves: the fastest exact peer's time over ours", Target(1))
def chain(settings: Settings) -> Reading:
    """Classes alternate along one feature. Binned peers run out of bins, and stop early."""
    if not (exact := tuple(peer for peer in settings.peers if peer.is_exact)):
        raise UnmeasurableError("needs an exact peer")
    places = np.arange(settings.rows(10_000))
    problem = Problem(pl.DataFrame({"x": places, TARGET: places % 2}), max_depth=None)
    ours, *peers = race(
        FitWorkload("", lambda _: problem, Target(1)), replace(settings, peers=exact)
    )
    return ratio(min(peer.seconds for peer in peers), ours.seconds)


def _over_plain(
    settings: Settings, frame: pl.DataFrame, varied: pl.DataFrame | pl.LazyFrame, **options: Any
) -> Reading:
    seconds, _ = settings.best_time(lambda: varied.dtree.fit(TARGET, **PLAIN | options))
    return ratio(seconds, settings.best_time(lambda: pdt.fit(frame, TARGET, **PLAIN))[0])

"""Work other than a race of fits. To add a row, write a function and mark it with `@measure`."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import polars_dtree as pdt
from benchmarks.answers import WrongAnswerError
from benchmarks.fits import MILLION
from benchmarks.learners import PolarsDtree, ScikitLearn
from benchmarks.probe import PEAK_MEMORY_RESET
from benchmarks.problem import TARGET, Problem
from benchmarks.settings import Settings
from benchmarks.tables import normal_table
from benchmarks.targets import Target

ROOT = Path(__file__).parent.parent
# Ties, and scikit-learn's Float32 values, move a few rows from one leaf to another.
LEAST_AGREEMENT = 0.95


class UnmeasurableError(Exception):
    """This machine or this choice of peers cannot give the figure."""


@dataclass(frozen=True)
class Reading:
    figure: float
    seconds: tuple[float, ...] = ()  # The two times behind a ratio.


Measurement = Callable[[Settings], Reading]


@dataclass(frozen=True)
class Measure:
    title: str
    take: Measurement
    target: Target


MEASURES: dict[str, Measure] = {}


def measure(title: str, target: Target) -> Callable[[Measurement], Measurement]:
    def register(take: Measurement) -> Measurement:
        MEASURES[take.__name__.replace("_", "-")] = Measure(title, take, target)
        return take

    return register


@measure("`predict`, 1M rows: scikit-learn's time on the same frame over ours", Target(5, 12))
def predict(settings: Settings) -> Reading:
    if ScikitLearn not in settings.peers:
        raise UnmeasurableError("needs scikit-learn")
    problem = Problem(normal_table(settings.rows(MILLION)))
    features = problem.features
    tree = PolarsDtree(problem, settings.threads).fit()
    peer = ScikitLearn(problem, settings.threads)
    peer.x = features  # It expects at prediction the column names that it was fitted on.
    model = peer.fit()
    peer_seconds, expected = settings.best_time(lambda: model.predict(features))
    seconds, predicted = settings.best_time(lambda: pdt.predict(features, tree))
    if (agreement := (predicted.to_numpy() == expected).mean()) < LEAST_AGREEMENT:
        raise WrongAnswerError(f"only {agreement:.1%} of our predictions equal scikit-learn's")
    return ratio(peer_seconds, seconds)


@measure("`predict`, one row, repeated", Target(0.5, 0.1, " ms", lower_is_better=True))
def predict_one(settings: Settings) -> Reading:
    problem = Problem(normal_table(settings.rows(100_000)))
    tree = PolarsDtree(problem, settings.threads).fit()
    rows = list(problem.features.head(100).iter_slices(1))
    seconds, _ = settings.best_time(lambda: [pdt.predict(row, tree) for row in rows])
    return Reading(1000 * seconds / len(rows))


@measure("`gains`, 1M × 20: a depth-2 fit's time over its time", Target(1))
def gains(settings: Settings) -> Reading:
    frame = normal_table(settings.rows(MILLION))
    seconds, _ = settings.best_time(lambda: pdt.gains(frame, TARGET))
    return ratio(fit_seconds(settings, Problem(frame, max_depth=2)), seconds)


@measure(
    "Extra peak memory of a fit over the frame's size, 10M × 20",
    Target(0.5, 0.25, lower_is_better=True),
)
def memory(settings: Settings) -> Reading:
    if not os.access(PEAK_MEMORY_RESET, os.W_OK):
        raise UnmeasurableError("needs Linux")
    return Reading(float(_probe("memory", settings.rows(10 * MILLION))))


@measure("Ten times the rows: 10M × 20 over 1M × 20", Target(13, 10, lower_is_better=True))
def scaling(settings: Settings) -> Reading:
    rows = settings.rows(MILLION)
    return ratio(*(fit_seconds(settings, Problem(normal_table(n))) for n in (10 * rows, rows)))


@measure("One thread's time over two threads', 1M × 20", Target(1.6, 1.9))
def threads(settings: Settings) -> Reading:
    if pl.thread_pool_size() < 2:
        raise UnmeasurableError("needs two cores")
    problem = Problem(normal_table(settings.rows(MILLION)))
    return ratio(*(fit_seconds(settings, problem, threads=count) for count in (1, 2)))


@measure(
    "First fit ever: a new process compiles, then fits 100k × 20",
    Target(30, 10, " s", lower_is_better=True),
)
def first_fit(settings: Settings) -> Reading:
    with tempfile.TemporaryDirectory() as empty_cache:
        start = time.perf_counter()
        _probe("fit", settings.rows(100_000), NUMBA_CACHE_DIR=empty_cache)
        return Reading(time.perf_counter() - start)


@measure(
    "New process: import and a 1k × 20 fit, kernels cached",
    Target(2, 1, " s", lower_is_better=True),
)
def new_process(settings: Settings) -> Reading:
    seconds, _ = settings.best_time(lambda: _probe("fit", 1_000))
    return Reading(seconds)


@measure(
    "Ctrl-C during a fit of 10M × 20 noise: the longest wait",
    Target(1, unit=" s", lower_is_better=True),
)
def interrupt(settings: Settings) -> Reading:
    if os.name != "posix":
        raise UnmeasurableError("needs POSIX signals")
    problem = Problem(normal_table(settings.rows(10 * MILLION), signal=0), max_depth=None)
    learner, waits = PolarsDtree(problem, settings.threads), []
    for delay in (0.01,) if settings.toy else (0.1, 0.5, 1, 2, 4):
        start = time.perf_counter()
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        with suppress(KeyboardInterrupt):
            while True:
                learner.fit()
        waits.append(time.perf_counter() - start - delay)
    return Reading(max(waits))


def ratio(numerator: float, denominator: float) -> Reading:
    return Reading(numerator / denominator, (numerator, denominator))


def fit_seconds(settings: Settings, problem: Problem, threads: int | None = None) -> float:
    seconds, _ = settings.best_time(PolarsDtree(problem, threads or settings.threads).fit)
    return seconds


def _probe(action: str, rows: int, **variables: str) -> bytes:
    command = [sys.executable, "-m", "benchmarks.probe", action, str(rows)]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | variables)

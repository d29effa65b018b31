"""The fit workloads: every learner grows the same tree, and the answers are checked."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.answers import check_depth, check_exact, training_loss
from benchmarks.learners import Learner, PolarsDtree, ScikitLearn
from benchmarks.problem import Problem
from benchmarks.settings import Settings
from benchmarks.tables import flights_table, messy_table, normal_table
from benchmarks.targets import Target

MILLION = 1_000_000


@dataclass(frozen=True)
class FitWorkload:
    title: str
    problem: Callable[[Settings], Problem]
    target: Target  # For the fastest binned peer's time over ours.


@dataclass(frozen=True)
class Fit:
    learner: type[Learner]
    seconds: float
    loss: float
    leaves: int


FIT_WORKLOADS = {
    "two-classes": FitWorkload(
        "1M × 20, two classes",
        lambda s: Problem(normal_table(s.rows(MILLION))),
        Target(6, 12),
    ),
    "regression": FitWorkload(
        "1M × 20, regression",
        lambda s: Problem(normal_table(s.rows(MILLION), classes=None), "squared_error"),
        Target(5, 10),
    ),
    "seven-classes": FitWorkload(
        "1M × 20, seven classes, entropy",
        lambda s: Problem(normal_table(s.rows(MILLION), classes=7), "entropy"),
        Target(3, 6),
    ),
    "100k": FitWorkload(
        "100k × 20",
        lambda s: Problem(normal_table(s.rows(100_000))),
        Target(5, 10),
    ),
    "1k": FitWorkload(
        "1k × 20",
        lambda s: Problem(normal_table(s.rows(1_000))),
        Target(2, 4),
    ),
    "unlimited": FitWorkload(
        "300k × 20, unlimited depth",
        lambda s: Problem(normal_table(s.rows(300_000)), max_depth=None),
        Target(2, 4),
    ),
    "wide": FitWorkload(
        "20k × 2,000",
        lambda s: Problem(normal_table(s.rows(20_000), s.features(2_000))),
        Target(3, 6),
    ),
    "messy": FitWorkload(
        "1M × 20, skewed, tied, mixed dtypes, 10% nulls, 16 chunks",
        lambda s: Problem(messy_table(s.rows(MILLION))),
        Target(4, 8),
    ),
    "noise": FitWorkload(
        "1M × 20, pure-noise target",
        lambda s: Problem(normal_table(s.rows(MILLION), signal=0)),
        Target(1, 2),
    ),
    "flights": FitWorkload(
        "flights (real, three String columns), regression",
        lambda s: Problem(flights_table(s.rows(MILLION)), "squared_error"),
        Target(3, 6),
    ),
}


def race(workload: FitWorkload, settings: Settings) -> list[Fit]:
    """Time us, then each peer. Raises `WrongAnswerError` if a tree is not the one asked for."""
    problem = workload.problem(settings)
    fits, partitions = [], {}
    for kind in (PolarsDtree, *settings.peers):
        if problem.max_depth is None and not kind.grows_to_any_depth:
            continue
        learner = kind(problem, settings.threads)
        seconds, model = settings.best_time(learner.fit)
        partition = partitions[kind] = learner.partition(model)
        check_depth(problem, kind.name, partition)
        fits.append(Fit(kind, seconds, training_loss(problem, partition), partition.leaves))
    if ScikitLearn in partitions:
        check_exact(problem, partitions[PolarsDtree], partitions[ScikitLearn])
    return fits

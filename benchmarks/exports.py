"""Reading, exporting and pruning a large tree."""

import functools
from collections.abc import Callable

import polars as pl

import polars_dtree as pdt
from benchmarks.measures import Reading, measure
from benchmarks.problem import TARGET
from benchmarks.settings import Settings
from benchmarks.tables import normal_table
from benchmarks.targets import Target

LEAVES = 30_000
SECONDS = Target(2, 0.3, " s", lower_is_better=True)


@functools.cache
def _tree(leaves: int) -> pl.DataFrame:
    """About one row in seven starts a leaf, so the table has rows to spare."""
    return pdt.fit(normal_table(10 * leaves), TARGET, max_leaves=leaves, prune=None)


def _seconds(settings: Settings, call: Callable[[pl.DataFrame], object]) -> Reading:
    tree = _tree(settings.rows(LEAVES))
    # Trees are remembered by the frame's address, so each call gets one that no other has had.
    clones = []

    def call_afresh() -> None:
        clones.append(tree.clone())
        call(clones[-1])

    return Reading(settings.best_time(call_afresh)[0])


@measure("`rules`, 30,000 leaves", SECONDS)
def rules(settings: Settings) -> Reading:
    return _seconds(settings, pdt.rules)


@measure("`to_sql`, 30,000 leaves", SECONDS)
def to_sql(settings: Settings) -> Reading:
    return _seconds(settings, pdt.to_sql)


@measure("`prune` to half, 30,000 leaves", SECONDS)
def prune(settings: Settings) -> Reading:
    return _seconds(settings, lambda tree: pdt.prune(tree, leaves=tree.height // 4))

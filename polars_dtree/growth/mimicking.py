"""Finds the surrogates of nodes that were split by histograms."""

from __future__ import annotations

import numpy as np

from polars_dtree.growth.search import Request, level_space_for, search_bins
from polars_dtree.kernels.arrays import Ints
from polars_dtree.kernels.choice import least_gain
from polars_dtree.kernels.gather import new_picks
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.kernels.nodes import MAX_SURROGATES
from polars_dtree.kernels.scan import NO_GAIN
from polars_dtree.kernels.surrogates import voting_rules
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.kernels.voting import record_surrogates
from polars_dtree.sources.memory import MemorySource
from polars_dtree.sources.source import Growth, Source, sizes_of
from polars_dtree.workers import Workers


def find_surrogates(
    source: Source, growth: Growth, indices: Ints, beside: Ints, workers: Workers
) -> None:
    """For nodes whose splits are recorded, and not yet applied."""
    assert isinstance(source, MemorySource)
    rows, places = source.binned_rows, np.arange(len(indices))
    votes = rows.cast_votes(growth.tree, indices, beside)
    voting = Growth(voting_rules(growth.rules), np.ones(2), growth.tree._replace(nodes=votes))
    batch = search_bins(source, voting, Request.direct(places), workers)
    gains, bounds = batch.candidates["gain"], batch.candidates["bound"]
    mimicked = places, growth.tree.tests["feature"][indices]
    gains[mimicked] = bounds[mimicked] = NO_GAIN
    last_kept = np.sort(gains)[:, -MAX_SURROGATES:][:, 0]
    floors = np.maximum(last_kept, uncompiled(least_gain)(voting.rules, votes))
    source.refine(voting, batch, places, floors)
    room = MAX_SURROGATES * len(indices)
    growth.make_room(0, room * int(batch.features["levels"].max()), room)

    def work(tasks: Tasks) -> None:
        record_surrogates(
            rows.table, rows.members, batch, voting.rules, growth.tree, indices,
            level_space_for(batch.features), new_picks(), tasks,
        )  # fmt: skip

    workers.run(work, len(indices), MAX_SURROGATES * sizes_of(votes).sum())

"""Splits a batch of nodes by histograms, with surrogates for the rows that lack a value."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Ints
from polars_dtree.kernels.batches import Batch, Request, direct_request, new_batch
from polars_dtree.kernels.choice import least_gain
from polars_dtree.kernels.gather import new_picks
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.kernels.levels import new_level_space
from polars_dtree.kernels.nodes import MAX_SURROGATES
from polars_dtree.kernels.scan import NO_GAIN
from polars_dtree.kernels.splitting import BUILD, REFINE, SEARCH
from polars_dtree.kernels.surrogates import voting_rules
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.kernels.voting import record_surrogates
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.sources.splitting import UP_TO_RECORD, Splitter


def split_with_surrogates(
    splitter: Splitter, growth: Growth, request: Request, batch: Batch
) -> None:
    splitter.take_steps(UP_TO_RECORD, growth, request, batch)
    slots = growth.split_among(request)
    if len(slots):
        indices, beside = request.indices[slots], batch.beside[slots]
        _find_surrogates(splitter, growth, indices, beside)
        splitter.rows.apply_splits(growth, indices, beside)


def _find_surrogates(splitter: Splitter, growth: Growth, indices: Ints, beside: Ints) -> None:
    """The request is for places among the votes, not for nodes, so its steps record nothing."""
    rows, request = splitter.rows, direct_request(np.arange(len(indices)))
    votes, features = rows.cast_votes(growth.tree, indices, beside), rows.table.features
    voting = Growth(voting_rules(), np.ones(2), growth.tree)
    batch = new_batch(request, votes, features, rows.table.edges, 2)
    splitter.take_steps(BUILD | SEARCH, voting, request, batch)
    gains, bounds = batch.candidates["gain"], batch.candidates["bound"]
    mimicked = request.indices, growth.tree.tests["feature"][indices]
    gains[mimicked] = bounds[mimicked] = NO_GAIN
    # No feature is kept that cannot reach the fifth best gain so far.
    last_kept = np.sort(gains)[:, -MAX_SURROGATES:][:, 0]
    batch.floors[:] = np.maximum(last_kept, uncompiled(least_gain)(voting.rules, votes))
    splitter.take_steps(REFINE, voting, request, batch)
    room = MAX_SURROGATES * len(indices)
    growth.make_room(0, room * int(features["levels"].max()), room)

    def work(tasks: Tasks) -> None:
        record_surrogates(
            rows.table, rows.members, batch, voting.rules, growth.tree, indices,
            new_level_space(features["bins"].max()), new_picks(), tasks,
        )  # fmt: skip

    rows.workers.run(work, len(indices), MAX_SURROGATES * sizes_of(votes).sum())

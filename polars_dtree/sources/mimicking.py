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
from polars_dtree.kernels.voting import add_majorities, record_surrogates
from polars_dtree.sources.binned_rows import BinnedRows
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.sources.splitting import UP_TO_RECORD, Splitter


def split_with_surrogates(
    splitter: Splitter, growth: Growth, request: Request, batch: Batch, has_whole_weights: bool
) -> None:
    splitter.take_steps(UP_TO_RECORD, growth, request, batch)
    if not len(slots := growth.split_among(request)):
        return
    rows, indices, beside = splitter.rows, request.indices[slots], batch.beside[slots]
    votes, minorities = rows.cast_votes(growth.tree, indices, beside)
    # The ballot is of places among the votes, not of nodes, so its steps must record nothing.
    ballot, voting = (
        direct_request(np.arange(len(slots))),
        Growth(voting_rules(), np.ones(2), growth.tree),
    )
    counted = new_batch(ballot, votes, batch.features, batch.edges, 2)
    if has_whole_weights:
        rows.build_histograms(voting.rules, minorities, counted.histograms, ballot.indices)
        add_majorities(batch.histograms, slots, growth.rules, minorities, counted.histograms)
    splitter.take_steps(SEARCH if has_whole_weights else BUILD | SEARCH, voting, ballot, counted)
    _set_floors(counted, growth.tree.tests["feature"][indices])
    splitter.take_steps(REFINE, voting, ballot, counted)
    _record(rows, growth, indices, counted)
    rows.apply_splits(growth, indices, beside)


def _set_floors(batch: Batch, mimicked: Ints) -> None:
    """No feature is kept that cannot reach the fifth best gain so far, nor the split's own."""
    gains, bounds = batch.candidates["gain"], batch.candidates["bound"]
    own = np.arange(len(mimicked)), mimicked
    gains[own] = bounds[own] = NO_GAIN
    last_kept = np.sort(gains)[:, -MAX_SURROGATES:][:, 0]
    batch.floors[:] = np.maximum(last_kept, uncompiled(least_gain)(voting_rules(), batch.nodes))


def _record(rows: BinnedRows, growth: Growth, indices: Ints, batch: Batch) -> None:
    features, room = batch.features, MAX_SURROGATES * len(indices)
    growth.make_room(0, room * int(features["levels"].max()), room)

    def work(tasks: Tasks) -> None:
        record_surrogates(
            rows.table, rows.members, batch, voting_rules(), growth.tree, indices,
            new_level_space(features["bins"].max()), new_picks(), tasks,
        )  # fmt: skip

    rows.workers.run(work, len(indices), MAX_SURROGATES * sizes_of(batch.nodes).sum())

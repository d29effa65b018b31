"""The exact search of a batch of nodes: histograms, edges and bounds, then refinement."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Records, aligned_floats
from polars_dtree.kernels.bins import MAX_BINS
from polars_dtree.kernels.choice import least_gain
from polars_dtree.kernels.edges import DERIVATION, Batch, record_splits, search_edges
from polars_dtree.kernels.jit import uncompiled
from polars_dtree.kernels.levels import LevelSpace, new_level_space
from polars_dtree.kernels.scan import CANDIDATE
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers

_CELLS_TO_SEARCH_A_BIN = 3


class Request(NamedTuple):
    """Nodes to search, then siblings whose histograms are wanted only to be subtracted."""

    indices: Ints
    searched: int
    derivations: Records
    parents: Floats  # The histograms that derivations start from.

    @staticmethod
    def direct(indices: Ints) -> Request:
        derivations = np.zeros(len(indices), DERIVATION)
        derivations["parent"] = -1
        return Request(indices, len(indices), derivations, np.empty((0, 0)))


def histogram_length(source: Source, growth: Growth) -> int:
    last = source.bins.features[-1]
    return int((last["first_bin"] + last["bins"]) * growth.rules["lanes"])


def search(source: Source, growth: Growth, request: Request, workers: Workers) -> Batch:
    """Each searched node's candidates, of which the best is exact."""
    batch = search_bins(source, growth, request, workers)
    least = uncompiled(least_gain)(growth.rules, batch.nodes)
    floors = np.maximum(batch.candidates["gain"].max(axis=1), least)
    source.refine(growth, batch, request.indices[: request.searched], floors)
    return batch


def search_bins(source: Source, growth: Growth, request: Request, workers: Workers) -> Batch:
    """Each searched node's candidates, as far as histograms tell: the best edges, and bounds."""
    indices, searched, derivations, parents = request
    features, rules, length = source.bins.features, growth.rules, histogram_length(source, growth)
    batch = Batch(
        growth.tree.nodes.take(indices),
        aligned_floats(len(indices), length),
        np.empty((searched, len(features)), CANDIDATE),
        np.empty((searched, length // rules["lanes"]), np.uint8),
        features,
        source.bins.edges,
    )
    source.build_histograms(growth, batch, indices, np.flatnonzero(derivations["parent"] < 0))
    batch = batch._replace(nodes=batch.nodes[:searched])
    blocks = workers.feature_blocks(len(features), searched)

    def work(tasks: Tasks) -> None:
        scanner, space = growth.new_scanner(), level_space_for(features)
        search_edges(batch, rules, parents, derivations, blocks, scanner, space, tasks)

    workers.run(work, searched * blocks, searched * length * _CELLS_TO_SEARCH_A_BIN)
    return batch


def record(growth: Growth, batch: Batch, indices: Ints) -> Ints:
    """Add the batch's splits to the tree. Returns the bins beside each cut."""
    levels = int(batch.features["levels"].max())
    branches = max(3, levels + 1) if growth.rules["multiway"] else 3
    growth.make_room(branches * len(indices), levels * len(indices))
    beside = np.zeros((len(indices), 2), np.int64)
    record_splits(
        batch, growth.rules, growth.tree, indices, beside, level_space_for(batch.features)
    )
    return beside


def level_space_for(features: Records) -> LevelSpace:
    return new_level_space(max(MAX_BINS, features["bins"].max()))

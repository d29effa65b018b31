"""The steps of a search that need only histograms, and so no shard."""

from __future__ import annotations

from polars_dtree.kernels.batches import Batch, Request
from polars_dtree.kernels.edges import record_splits, search_edges
from polars_dtree.kernels.levels import LevelSpace, new_level_space
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.source import Growth
from polars_dtree.sources.splitting import CELLS_TO_SEARCH_A_BIN
from polars_dtree.workers import Workers


def search_histograms(growth: Growth, request: Request, batch: Batch, workers: Workers) -> None:
    """Give each candidate its best edge, and a bound on what lies between the edges."""
    blocks = workers.feature_blocks(len(batch.features), request.searched)

    def work(tasks: Tasks) -> None:
        scanner, space = growth.new_scanner(), _level_space(batch)
        search_edges(batch, request, growth.rules, blocks, scanner, space, tasks)

    workers.run(work, request.searched * blocks, batch.histograms.size * CELLS_TO_SEARCH_A_BIN)


def record(growth: Growth, request: Request, batch: Batch) -> None:
    record_splits(batch, growth.rules, growth.tree, request.indices, _level_space(batch))


def _level_space(batch: Batch) -> LevelSpace:
    return new_level_space(batch.features["bins"].max())

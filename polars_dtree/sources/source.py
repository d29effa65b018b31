"""What the engine asks of a source of rows, and what it tells it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from polars_dtree.columns.training import TrainingTable
from polars_dtree.errors import DataError
from polars_dtree.kernels.arrays import Flags, Floats, Ints, Record, Records
from polars_dtree.kernels.batches import Batch, Request
from polars_dtree.kernels.bins import Bins
from polars_dtree.kernels.nodes import NODE, TEST, Nodes
from polars_dtree.kernels.rules import BY_SURROGATE
from polars_dtree.kernels.scan import CANDIDATE, STEER, Scanner, new_scanner
from polars_dtree.kernels.survey import Survey

MAX_NODES = 20_000_000


@dataclass
class Growth:
    """A tree being grown, and the rules that it grows by."""

    rules: Record
    steer: Floats  # A multiplier for each lane: class weights, or ones.
    tree: Nodes

    @staticmethod
    def start(rules: Record, steer: Floats, classes: int) -> Growth:
        tree = Nodes(
            np.zeros(1, NODE),
            np.zeros(1, TEST),
            np.zeros((1, classes)),
            np.zeros((0, 2), np.int32),
            np.zeros(0, TEST),
            np.array([1, 0, 0]),
        )
        return Growth(rules.copy(), steer, tree)

    @property
    def has_surrogates(self) -> bool:
        return bool(self.rules["missing"] == BY_SURROGATE)

    def make_room(self, nodes: int, levels: int = 0, surrogates: int = 0) -> None:
        """Enlarge the tree's arrays, so that this many more of each fit."""
        tree = self.tree
        used = np.minimum(tree.used, (len(tree.nodes), len(tree.levels), len(tree.surrogates)))
        if used[0] > MAX_NODES:
            raise DataError(
                f"the tree has passed {MAX_NODES:,} nodes, which is the limit. Set max_depth or "
                "min_samples_leaf, or leave out text columns of very many levels"
            )
        self.tree = Nodes(
            _with_room(tree.nodes, used[0], nodes),
            _with_room(tree.tests, used[0], nodes),
            _with_room(tree.counts, used[0], nodes),
            _with_room(tree.levels, used[1], levels),
            _with_room(tree.surrogates, used[2], surrogates),
            used,
        )

    def split_among(self, request: Request) -> Ints:
        """The places, among a request's searched nodes, of those that have been split."""
        return np.flatnonzero(self.tree.nodes["branches"][request.indices[: request.searched]])

    def new_scanner(self) -> Scanner:
        scanner = new_scanner(len(self.steer))
        scanner.sums[STEER, : len(self.steer)] = self.steer
        return scanner


def _with_room(array: Records, used: int, more: int) -> Records:
    if used + more <= len(array):
        return array
    larger = np.empty((max(used + more, 2 * used, 512), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def sizes_of(nodes: Records) -> Ints:
    return nodes["end"] - nodes["start"]


def line_up(nodes: Records, indices: Ints) -> None:
    """Give these nodes ranges of members that follow one another from 0."""
    sizes = sizes_of(nodes[indices])
    nodes["end"][indices] = np.cumsum(sizes)
    nodes["start"][indices] = nodes["end"][indices] - sizes


def new_survey(growths: Sequence[Growth], features: int) -> Survey:
    """An empty survey of the roots of trees that have been started."""
    shape = len(growths), features
    return Survey(
        np.array([growth.rules for growth in growths]),
        np.array([growth.tree.nodes[0] for growth in growths]),
        np.empty(shape, CANDIDATE),
        np.zeros(shape, TEST),
    )


GrowFrom = Callable[["Source", Ints], None]


class Source(Protocol):
    """Rows, each in one open node of a growing tree. A node's `end - start` counts its rows."""

    @property
    def bins(self) -> Bins: ...

    @property
    def batch_floats(self) -> int:
        """How large the histograms of a batch of nodes may be."""

    @property
    def has_whole_weights(self) -> bool:
        """Whether sums of weights are exact, so that histograms can be subtracted."""

    def take(self, places: Ints) -> TrainingTable:
        """A table in memory of the rows at these ascending places among those in use."""

    def with_table(self, table: TrainingTable) -> Source:
        """A source of the same rows, with only that table's columns."""

    def start(self, growth: Growth) -> None:
        """Put every row in the root, and summarise it."""

    def is_small(self, growth: Growth, nodes: Records) -> Flags:
        """Which of these nodes are better grown whole than by histograms."""

    def split(self, growth: Growth, request: Request, batch: Batch) -> None:
        """Fill the batch's histograms, give each searched node its best split, if any, move its
        rows to the children and summarise those. The tree has room.
        """

    def grow_whole(self, growth: Growth, indices: Ints, grow_from: GrowFrom) -> None:
        """Grow each node's whole subtree, or have the engine grow it from another source."""

    def survey(self, growths: Sequence[Growth]) -> Survey:
        """Start these trees, and find every feature's best split of each one's root."""

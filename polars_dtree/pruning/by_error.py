"""The pruners that count errors: C4.5's estimate from the training rows, and a validation table."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from polars_dtree.columns.tables import Column, as_frame
from polars_dtree.growth.grown import preorder
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.error_pruning import PESSIMISM, Training, prune_by_error
from polars_dtree.kernels.keys import read_table
from polars_dtree.kernels.members import new_members
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.shape import add_up
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.model.editing import collapsed
from polars_dtree.model.tree import Tree
from polars_dtree.pruning.cross_validation import losses_by_node
from polars_dtree.pruning.methods import ErrorBased, ReducedError
from polars_dtree.scoring.labelled import labelled_batches
from polars_dtree.sources.source import Growth
from polars_dtree.workers import Workers

_FIRST_ROOM = 16


def prune_pessimistically(
    problem: Problem, growth: Growth, method: ErrorBased, workers: Workers
) -> Nodes:
    grown, table, root = growth.tree, problem.table, growth.tree.nodes[0]
    settings = np.zeros(1, PESSIMISM)[0]
    settings["confidence"], settings["z"] = (
        method.confidence,
        -NormalDist().inv_cdf(method.confidence),
    )
    settings["raising"], settings["blends"] = (
        method.raising,
        problem.options.missing == "fractional",
    )
    settings["criterion"] = growth.rules["criterion"]
    settings["rows_per_weight"] = root["weight"] / root["steered"]
    rows = table.used_rows if method.raising else np.empty(0, np.uint32)
    keys = np.empty((len(table.columns), len(rows)), np.int64)
    read_table(table.located, np.arange(len(keys)), rows, keys)
    size, room, results = len(rows), _FIRST_ROOM, []

    def work(tasks: Tasks) -> None:
        members = new_members(room * size, weighted=True)
        members.rows[:size], members.targets[:size] = np.arange(size), table.target.values[rows]
        members.weights[:size] = 1 if table.weights is None else table.weights[rows]
        tree = grown._replace(
            nodes=grown.nodes.copy(), tests=grown.tests.copy(), counts=grown.counts.copy()
        )
        trial = tree._replace(nodes=np.empty_like(tree.nodes), counts=np.empty_like(tree.counts))
        tree.nodes[0]["start"], tree.nodes[0]["end"] = 0, size
        training = Training(keys, members, np.empty(size, np.int32), growth.steer)
        estimates, stack = np.empty(len(tree.nodes)), np.empty((2 * len(tree.nodes), 3), np.int64)
        if prune_by_error(tree, trial, settings, training, estimates, stack, tasks):
            results.append(tree)

    while not results:
        workers.run(work, 1, 1000 * size)
        room *= 4
    _restate_gains(results[0], grown)
    return results[0]


def _restate_gains(tree: Nodes, grown: Nodes) -> None:
    """A raised split has new rows, and so a new gain."""
    order, parents = preorder(tree)
    nodes, before = tree.nodes[order], grown.nodes[order]
    gains = nodes["loss"] - np.bincount(parents[1:], nodes["loss"][1:], len(order))
    moved = (nodes["first_child"] != before["first_child"]) | ~np.isclose(
        nodes["weight"], before["weight"], 1e-9, 0
    )
    tree.tests["gain"][order[moved]] = gains[moved]


def prune_on_validation(
    tree: Tree, method: ReducedError, target: Column, weight: Column | None
) -> Tree:
    is_numeric, classes = not tree.description.is_classifier, len(tree.description.classes)
    values = tree.values
    if not is_numeric:
        # One more class stands for any that the tree does not know.
        is_wrong = np.arange(classes + 1) != tree.labels_for(values)[:, None]
        values = is_wrong * np.array([*tree.description.class_weights, 1])
    as_leaf = np.zeros(len(tree))
    for routed, targets, weights in labelled_batches(
        as_frame(method.validation), tree, target, weight
    ):
        as_leaf += losses_by_node(tree.parent, values, is_numeric, routed.leaves, targets, weights)[
            :, 0
        ]
    best_below = np.where(tree.is_leaf, as_leaf, 0)
    add_up(tree.parent, best_below, as_leaf)
    return collapsed(tree, as_leaf <= best_below * (1 + 1e-9))

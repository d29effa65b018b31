"""A grown tree in preorder, and its conversion to the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from polars_dtree.columns.training import TrainingColumn
from polars_dtree.growth.cuts import cut_values, is_cut
from polars_dtree.kernels.arrays import Ints, Records, ranges
from polars_dtree.kernels.keys import LAST_KEY
from polars_dtree.kernels.nodes import CUT, EACH_LEVEL, UNROUTED, Nodes
from polars_dtree.kernels.shape import walk_preorder
from polars_dtree.model.conditions import Split, Surrogate
from polars_dtree.model.description import Description
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value, is_text


class Preorder(NamedTuple):
    order: Ints  # The nodes that the root reaches.
    parent: Ints  # Places in that order.


def preorder(tree: Nodes) -> Preorder:
    size = min(int(tree.used[0]), len(tree.nodes))
    order, parents = np.empty((2, size), np.int64)
    count = walk_preorder(tree.nodes, order, parents, np.empty((size, 2), np.int64))
    return Preorder(order[:count], parents[:count])


def _surrogates_of(nodes: Records) -> Ints:
    return ranges(nodes["first_surrogate"], nodes["surrogates"])


def move_cuts(tree: Nodes, place: Callable[[Records], Ints]) -> None:
    """Move every cut to where `place` puts it within its gap."""
    order = preorder(tree).order
    inner = order[tree.nodes["branches"][order] > 0]
    pools = [(tree.tests, inner)]
    if len(tree.surrogates):
        pools.append((tree.surrogates, _surrogates_of(tree.nodes[inner])))
    for tests, places in pools:
        cuts = places[is_cut(tests.take(places))]
        tests["cut"][cuts] = place(tests.take(cuts))


def to_tree(
    grown: Nodes, columns: Sequence[TrainingColumn], description: Description, weight_unit: float
) -> Tree:
    """The model of a tree that was grown with its weights divided by `weight_unit`."""
    order, parent = preorder(grown)
    nodes = grown.nodes.take(order)
    inner = np.flatnonzero(nodes["branches"])
    tests = grown.tests.take(order[inner])
    found = splits_of(tests, grown, columns)
    if len(grown.surrogates):
        found = _with_surrogates(found, nodes[inner], grown, columns)
    splits: list[Split | None] = [None] * len(order)
    for node, split in zip(inner.tolist(), found, strict=True):
        splits[node] = split
    is_empty = nodes["weight"] == 0
    steered = np.where(nodes["steered"] > 0, nodes["steered"], 1)
    gain = np.full(len(order), np.nan)
    gain[inner] = np.maximum(tests["gain"], 0) / steered[inner]
    return Tree(
        description,
        parent,
        nodes["depth"].astype(np.int64),
        nodes["weight"] * weight_unit,
        grown.counts[order] * weight_unit,
        np.where(is_empty, nodes["mean"][parent], nodes["mean"]),
        nodes["loss"] / steered,
        gain,
        splits,
    )


def _with_surrogates(
    splits: list[Split], nodes: Records, grown: Nodes, columns: Sequence[TrainingColumn]
) -> list[Split]:
    tests = grown.surrogates[_surrogates_of(nodes)]
    details = (
        splits_of(tests, grown, columns),
        (tests["flipped"] > 0).tolist(),
        tests["gain"].tolist(),
    )
    surrogates = map(Surrogate, *details)
    return [
        split._replace(surrogates=tuple(next(surrogates) for _ in range(count)))
        for split, count in zip(splits, nodes["surrogates"].tolist(), strict=True)
    ]


def splits_of(tests: Records, grown: Nodes, columns: Sequence[TrainingColumn]) -> list[Split]:
    @cache
    def labels(feature: int) -> np.ndarray:
        values = columns[feature].keyed.values
        assert values is not None
        return np.array(values.to_list(), object)

    def level_sets(place: int) -> tuple[tuple[Value, ...], ...] | None:
        feature, shape, cut, first, count = described[place].item()
        if shape == CUT and cut == LAST_KEY:
            return None  # It parts known values from missing ones.
        own = labels(feature)
        if shape == EACH_LEVEL:
            return tuple(zip(own))
        if shape == CUT:
            return tuple(own[: cut + 1]), tuple(own[cut + 1 :])
        codes, sides = grown.levels[first : first + count].T
        return tuple(own[codes[sides == 0]].tolist()), tuple(own[codes[sides == 1]].tolist())

    described = tests[["feature", "shape", "cut", "first_level", "levels"]]
    features = tests["feature"].tolist()
    missing = [None if branch == UNROUTED else branch for branch in tests["missing"].tolist()]
    cuts = cut_values(tests, columns)
    levels: list[Value] = [None] * len(tests)
    is_named = np.array([column.has_levels or is_text(column.dtype) for column in columns])
    for place in np.flatnonzero(is_named[tests["feature"]] | ~is_cut(tests)).tolist():
        cuts[place], levels[place] = None, level_sets(place)
    return list(map(Split, features, cuts, levels, missing))

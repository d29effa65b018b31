"""A tree as kernels hold it, and the one definition of where a value goes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    SmallInts,
    at,
    record_type,
    whole,
)
from polars_dtree.kernels.intrinsics import fetch_add
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import MISSING

# The shapes of a test.
CUT, LEVEL_SETS, EACH_LEVEL = range(3)

UNROUTED = -1
MAX_SURROGATES = 5

TEST = record_type(
    feature=np.int32,
    shape=np.int32,
    missing=np.int32,  # The branch for missing values, or UNROUTED.
    flipped=np.int32,  # 1 where the keys above the cut take branch 0.
    cut=np.int64,  # In growth, the node's highest key below the cut,
    above=np.int64,  # and its lowest key above.
    first_level=np.int64,  # A range of Nodes.levels.
    levels=np.int64,
    gain=np.float64,
)

NODE = record_type(
    first_child=np.int32,  # Siblings are neighbours.
    branches=np.int32,  # 0 at a leaf.
    heaviest=np.int32,  # The branch with the most weight.
    depth=np.int32,
    first_surrogate=np.int32,  # A range of Nodes.surrogates.
    surrogates=np.int32,
    start=np.int64,  # In growth, a range of Members.
    end=np.int64,
    weight=np.float64,
    steered=np.float64,  # The weight, with class weights applied.
    mean=np.float64,
    loss=np.float64,  # Impurity times the steered weight.
    error=np.float64,  # Misclassified weight, or squared error.
    lightest=np.float64,  # For a vote: the weight of the lightest row, or 1 if that is more.
)

NODES_USED, LEVELS_USED, SURROGATES_USED = range(3)


class Nodes(NamedTuple):
    """A tree whose root is node 0. Threads add to it at once, so its order means nothing."""

    nodes: Records
    tests: Records  # One for each node.
    counts: Floats  # [node, class]
    levels: SmallInts  # Pairs of (level, branch), by level within each test.
    surrogates: Records
    used: Ints


@inline
def reserve(tree: Nodes, pool: int, count: int, capacity: int) -> int:
    """The first of `count` new places in a pool, or -1 if it is full."""
    first = fetch_add(tree.used, pool, count)
    return first if first + count <= capacity else -1


@helper
def add_children(tree: Nodes, parent: int, branches: int) -> bool:
    first = reserve(tree, NODES_USED, branches, len(tree.nodes))
    if first < 0:
        return False
    node = tree.nodes[parent]
    node.first_child, node.branches, node.surrogates = first, branches, 0
    for child in range(first, first + branches):
        tree.nodes[child].depth = node.depth + 1
        tree.nodes[child].branches = 0
    return True


@inline
def surrogates_of(tree: Nodes, node: Record) -> Records:
    return tree.surrogates[node.first_surrogate : node.first_surrogate + node.surrogates]


@inline
def branch_of(test: Record, levels: SmallInts, key: int) -> int:
    """The branch that a key takes, or UNROUTED if the test has never met its like."""
    if key == MISSING:
        return test.missing
    if test.shape == CUT:
        return whole(key > test.cut) ^ test.flipped
    if test.shape == EACH_LEVEL:
        return key
    place, count = test.first_level, test.levels
    while count > 1:
        half = count >> 1
        place += half * (levels[at(place + half), 0] <= key)
        count -= half
    return levels[at(place), 1] if levels[at(place), 0] == key else UNROUTED

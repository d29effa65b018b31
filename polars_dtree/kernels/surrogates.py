"""Surrogates: tests on other features that best mimic a split, for rows that lack its value.

Each row that the split places votes for its side. The sides are then two classes, and a surrogate
is found as any split is, under the AGREEMENT criterion.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from polars_dtree.kernels.arrays import Floats, Record, Records, SmallInts
from polars_dtree.kernels.choice import least_gain, set_cut
from polars_dtree.kernels.jit import helper, inline, summing
from polars_dtree.kernels.members import weight_at
from polars_dtree.kernels.nodes import MAX_SURROGATES, SURROGATES_USED, UNROUTED, Nodes, reserve
from polars_dtree.kernels.rules import AGREEMENT, BY_SURROGATE, RULES
from polars_dtree.kernels.scan import NO_GAIN, tolerance_of

_LEAST_SIDE_ROWS = 2


@cache
def voting_rules() -> Record:
    """The rules by which surrogates are found."""
    voting = np.zeros(1, RULES)[0]
    voting["criterion"], voting["lanes"], voting["missing"] = AGREEMENT, 2, BY_SURROGATE
    voting["min_leaf"] = _LEAST_SIDE_ROWS * (1 - 1e-9)
    # Most cuts agree just as the majority side does. The least gain keeps clear of those ties.
    voting["tie"], voting["min_gain"] = 1e-12, 4e-12
    return voting


@inline
def votes_of(side: int, weight: float) -> tuple[float, float]:
    """For sides 0, 1 and UNROUTED. Comparisons would be compiled to branches."""
    return weight * (1 - (side & 1)), weight * ((side + 1) >> 1)


@summing
def count_votes(sides: SmallInts, weights: Floats) -> tuple[float, float]:
    left = right = 0.0
    for i in range(len(sides)):
        for_left, for_right = votes_of(sides[i], weight_at(weights, i))
        left, right = left + for_left, right + for_right
    return left, right


@inline
def summarise_votes(vote: Record, left: float, right: float, weights: Floats) -> None:
    """A vote is a node's voters. Its loss is what sending them all one way would get wrong."""
    vote.weight = vote.steered = left + right
    vote.loss, lightest = min(left, right), 1.0
    for weight in weights:
        lightest = min(lightest, weight)
    vote.lightest = lightest


@inline
def reserve_surrogates(tree: Nodes, node: Record) -> bool:
    node.first_surrogate = reserve(tree, SURROGATES_USED, MAX_SURROGATES, len(tree.surrogates))
    return node.first_surrogate >= 0


@helper
def add_surrogate(tree: Nodes, node: Record, voting: Record, vote: Record, found: Records) -> int:
    """Make the best candidate that is left the node's next surrogate. Returns its feature, or -1.

    Its gain is the share that it avoids of the mistakes of the majority side.
    """
    feature, tolerance = 0, tolerance_of(voting, vote)
    for other in range(len(found)):
        feature = other if found[other].gain > found[feature].gain + tolerance else feature
    best = found[feature]
    if node.surrogates == MAX_SURROGATES or best.gain < least_gain(voting, vote):
        return -1
    test = tree.surrogates[node.first_surrogate + node.surrogates]
    set_cut(test, feature, best.cut, UNROUTED, best.gain / vote.loss)
    test.flipped = best.left_weight > 2 * best.left_first
    best.gain, node.surrogates = NO_GAIN, node.surrogates + 1
    return feature


@inline
def heavier_side(sides: SmallInts, weights: Floats) -> int:
    """Where the rows go that no surrogate places."""
    left, right = count_votes(sides, weights)
    return 1 if right > left else 0

"""Surrogates: tests on other features that best mimic a split, for rows that lack its value."""

from __future__ import annotations

from polars_dtree.kernels.arrays import Floats, Ints, Record, Records, SmallInts, at, whole
from polars_dtree.kernels.choice import set_cut, set_level_sets
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.levels import BRANCH, LEVEL, PRESENT, LevelSpace
from polars_dtree.kernels.members import Members, weight_at
from polars_dtree.kernels.nodes import (
    MAX_SURROGATES,
    SURROGATES_USED,
    UNROUTED,
    Nodes,
    branch_of,
    reserve,
)
from polars_dtree.kernels.orders import key_of, known_part, rank_of, row_of

_LEAST_SIDE_ROWS = 2


@inline
def _side_weights(own: Members, sides: SmallInts) -> tuple[float, float]:
    left = right = 0.0
    for i in range(len(own.rows)):
        side = sides[own.rows[i]]
        left += weight_at(own.weights, i) * (side == 0)
        right += weight_at(own.weights, i) * (side == 1)
    return left, right


@helper
def _mimic_by_cut(entries: Ints, votes: Floats, least: float) -> tuple[float, int, int]:
    """The most weight on which a cut agrees, that cut, and whether it is flipped.

    `votes` has each row's weight, in column 0 if the split sent it left and 1 if right.
    """
    left = right = 0.0
    for entry in entries:
        left, right = left + votes[row_of(entry), 0], right + votes[row_of(entry), 1]
    best, cut, flipped, below_left, below_right = max(left, right), -1, 0, 0.0, 0.0
    for i in range(len(entries) - 1):
        below_left += votes[row_of(entries[i]), 0]
        below_right += votes[row_of(entries[i]), 1]
        agrees = below_left + right - below_right
        if max(agrees, left + right - agrees) > best:
            below = below_left + below_right
            is_cut = rank_of(entries[i]) != rank_of(entries[i + 1])
            if is_cut and min(below, left + right - below) >= least:
                flipped = whole(left + right - agrees > agrees)
                best, cut = max(agrees, left + right - agrees), rank_of(entries[i])
    return best if cut >= 0 else 0.0, cut, flipped


@helper
def _mimic_by_levels(
    entries: Ints, votes: Floats, majority: int, space: LevelSpace
) -> tuple[float, int]:
    """Send each level where most of it went. Returns the agreeing weight and the level count."""
    agrees, left, right, count = 0.0, 0.0, 0.0, 0
    for i in range(len(entries)):
        left, right = left + votes[row_of(entries[i]), 0], right + votes[row_of(entries[i]), 1]
        is_last = i + 1 == len(entries) or rank_of(entries[i + 1]) != rank_of(entries[i])
        if is_last and left + right > 0:
            space.table[PRESENT, count], space.table[LEVEL, count] = count, rank_of(entries[i])
            space.table[BRANCH, count] = majority if left == right else whole(right > left)
            agrees, left, right, count = agrees + max(left, right), 0.0, 0.0, count + 1
    return agrees, count


@inline
def _make_room(kept: Records, count: int, gain: float) -> int:
    """Open a place among the kept surrogates, which stay best first."""
    place = count
    while place and kept[place - 1].gain < gain:
        if place < len(kept):
            kept[place] = kept[place - 1]
        place -= 1
    return place


@helper
def find_surrogates(
    tree: Nodes, index: int, features: Records, own: Members, entries: Ints, sides: SmallInts,
    votes: Floats, space: LevelSpace,
) -> bool:  # fmt: skip
    """Keep the few that beat sending every row the majority way. False if the tree is full.

    A surrogate's gain is the share of that rule's mistakes that it avoids.
    """
    node, size = tree.nodes[index], len(own.rows)
    node.first_surrogate = reserve(tree, SURROGATES_USED, MAX_SURROGATES, len(tree.surrogates))
    if node.first_surrogate < 0:
        return False
    kept = tree.surrogates[node.first_surrogate : node.first_surrogate + MAX_SURROGATES]
    lightest = 1.0
    for i in range(size):
        row, weight = own.rows[i], weight_at(own.weights, i)
        votes[row, 0], votes[row, 1] = weight * (sides[row] == 0), weight * (sides[row] == 1)
        lightest = min(lightest, weight)
    left, right = _side_weights(own, sides)
    for feature in range(len(features)):
        if feature == tree.tests[index].feature:
            continue
        known = known_part(entries[feature * size : (feature + 1) * size])
        cut = flipped = levels = 0
        if features[feature].levels:
            agrees, levels = _mimic_by_levels(known, votes, whole(right > left), space)
        else:
            agrees, cut, flipped = _mimic_by_cut(known, votes, _LEAST_SIDE_ROWS * lightest)
        gain = (agrees - max(left, right)) / min(left, right)
        place = _make_room(kept, whole(node.surrogates), gain) if gain > 1e-10 else len(kept)
        if place < len(kept):
            node.surrogates = min(node.surrogates + 1, len(kept))
            set_cut(kept[place], feature, cut, UNROUTED, gain)
            kept[place].flipped, present = flipped, space.table[PRESENT][:levels]
            if levels and not set_level_sets(tree, kept[place], space, present, 0):
                return False
    return True


@helper
def route_by_surrogates(
    tree: Nodes, node: Record, own: Members, entries: Ints, sides: SmallInts
) -> None:
    """Place each UNROUTED row by the first surrogate that can, or else on the heavier side."""
    size, unrouted = len(own.rows), False
    for row in own.rows:
        unrouted |= sides[row] == UNROUTED
    if not unrouted:
        return
    for i in range(node.surrogates):
        test = tree.surrogates[node.first_surrogate + i]
        for entry in entries[test.feature * size : (test.feature + 1) * size]:
            if sides[row_of(entry)] == UNROUTED:
                sides[row_of(entry)] = branch_of(test, tree.levels, key_of(entry))
    left, right = _side_weights(own, sides)
    for row in own.rows:
        if sides[at(row)] == UNROUTED:
            sides[at(row)] = right > left

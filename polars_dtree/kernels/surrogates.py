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
        # For sides 0, 1 and UNROUTED. Comparisons would be compiled to branches.
        left += weight_at(own.weights, i) * (1 - (side & 1))
        right += weight_at(own.weights, i) * ((side + 1) >> 1)
    return left, right


@helper
def cast_votes(own: Members, sides: SmallInts, votes: Floats, totals: Record) -> None:
    """A row's vote is its weight if the split sends it left, minus that if right, or else 0."""
    lightest = 1.0
    for i in range(len(own.rows)):
        row, weight = own.rows[i], weight_at(own.weights, i)
        votes[row], lightest = (
            weight * (whole(sides[row] == 0) - whole(sides[row] == 1)),
            min(lightest, weight),
        )
    totals.left, totals.right = _side_weights(own, sides)
    totals.least_side = _LEAST_SIDE_ROWS * lightest


@inline
def _mimic_by_cut(entries: Ints, votes: Floats, totals: Record, best: Record) -> float:
    """The most weight on which a cut agrees. `best.missing` says whether that cut is flipped."""
    known, left, right = known_part(entries), totals.left, totals.right
    for i in range(len(known), len(entries)):
        vote = votes[row_of(entries[i])]
        left, right = left - max(vote, 0.0), right + min(vote, 0.0)
    # Rounding must not let a later cut displace its equal.
    margin, most, found, lead, below = 1e-12 * (left + right), max(left, right), 0.0, 0.0, 0.0
    for i in range(len(known) - 1):
        vote = votes[row_of(known[i])]
        lead, below = lead + vote, below + abs(vote)
        agrees = max(right + lead, left - lead)
        is_better = (agrees > most + margin) & (rank_of(known[i]) != rank_of(known[i + 1]))
        if is_better and min(below, left + right - below) >= totals.least_side - margin:
            most = found = agrees
            best.cut, best.missing = rank_of(known[i]), left - lead > right + lead
    return found


@helper
def _mimic_by_levels(
    entries: Ints, votes: Floats, totals: Record, space: LevelSpace
) -> tuple[float, int]:
    """Send each level where most of it went. Returns the agreeing weight and the level count."""
    known, majority = known_part(entries), whole(totals.right > totals.left)
    agrees, lead, weight, count = 0.0, 0.0, 0.0, 0
    for i in range(len(known)):
        vote = votes[row_of(known[i])]
        lead, weight = lead + vote, weight + abs(vote)
        is_last = i + 1 == len(known) or rank_of(known[at(i + 1)]) != rank_of(known[i])
        if is_last and weight > 0:
            space.table[PRESENT, count], space.table[LEVEL, count] = count, rank_of(known[i])
            space.table[BRANCH, count] = majority if lead == 0 else whole(lead < 0)
            agrees, lead, weight, count = agrees + (weight + abs(lead)) / 2, 0.0, 0.0, count + 1
    return agrees, count


@helper
def mimic(
    entries: Ints, has_levels: bool, votes: Floats, totals: Record, space: LevelSpace, best: Record
) -> None:
    """A surrogate's gain is the share that it avoids of the mistakes of the majority side."""
    best.cut = best.missing = 0
    if has_levels:
        agrees = _mimic_by_levels(entries, votes, totals, space)[0]
    else:
        agrees = _mimic_by_cut(entries, votes, totals, best)
    best.gain = (agrees - max(totals.left, totals.right)) / min(totals.left, totals.right)


@helper
def keep_surrogates(
    tree: Nodes, node: Record, features: Records, candidates: Records, entries: Ints,
    votes: Floats, totals: Record, space: LevelSpace,
) -> bool:  # fmt: skip
    """Store the few best that gain anything, best first. False if the tree is full."""
    node.first_surrogate = reserve(tree, SURROGATES_USED, MAX_SURROGATES, len(tree.surrogates))
    if node.first_surrogate < 0:
        return False
    size = node.end - node.start
    while node.surrogates < MAX_SURROGATES:
        feature = 0
        for other in range(len(candidates)):
            feature = other if candidates[other].gain > candidates[feature].gain else feature
        best, test = candidates[feature], tree.surrogates[node.first_surrogate + node.surrogates]
        if best.gain <= 1e-10:
            break
        set_cut(test, feature, best.cut, UNROUTED, best.gain)
        test.flipped, best.gain, node.surrogates = best.missing, 0.0, node.surrogates + 1
        if features[feature].levels:
            count = _mimic_by_levels(
                entries[feature * size : (feature + 1) * size], votes, totals, space
            )[1]
            if not set_level_sets(tree, test, space, space.table[PRESENT][:count], 0):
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

"""Upper bounds on the gain of any cut inside a bucket, from the bucket's sums alone."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Floats, fill
from polars_dtree.kernels.criteria import TINY, class_term, log2, purity, steered_weight
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.rules import (
    ENTROPY,
    GINI,
    POISSON,
    SQUARED_ERROR,
    SQUARES,
    SUM,
    WEIGHT,
)
from polars_dtree.kernels.scan import (
    BOUNDS,
    GAINS,
    NO_GAIN,
    SCORED,
    SPARE,
    STEER,
    Scanner,
    joined_left,
    lanes_of,
    left_weight_at,
    score_pairs,
)

# Differences of sums of squares carry the rounding error of the sums.
_SQUARES_MARGIN = 1e-11


@helper
def bound_buckets(scanner: Scanner, count: int) -> Floats:
    """A bound for each of the run's `count` buckets."""
    focus = scanner.focus
    bounds, one_side = scanner.work[BOUNDS][:count], scanner.work[GAINS][:count]
    fill(bounds, NO_GAIN)
    for side in range(focus.sides):
        if focus.criterion == SQUARED_ERROR:
            _by_squares(scanner, side, one_side)
        elif focus.criterion == POISSON or focus.lanes == 2:
            _by_corners(scanner, side, one_side)
        elif focus.criterion == GINI:
            _by_class_squares(scanner, side, one_side)
        else:
            _by_tangent(scanner, side, one_side)
        if focus.criterion == POISSON:
            _cap_by_chi_square(scanner, side, one_side)
        _close_outside_limits(scanner, side, one_side)
        for i in range(count):
            bounds[i] = max(bounds[i], one_side[i])
    return bounds


@inline
def _close_outside_limits(scanner: Scanner, side: int, bounds: Floats) -> None:
    focus = scanner.focus
    for i in range(len(bounds)):
        if left_weight_at(scanner, i + 1, side) > focus.min_leaf:
            break
        bounds[i] = NO_GAIN
    for i in range(len(bounds) - 1, -1, -1):
        if focus.scored_weight - left_weight_at(scanner, i, side) > focus.min_leaf:
            break
        bounds[i] = NO_GAIN


@inline
def _by_corners(scanner: Scanner, side: int, bounds: Floats) -> None:
    """With two lanes, no cut beats sending all of one lane left and all of the other right."""
    firsts, seconds, other = scanner.run[0], scanner.run[1], scanner.work[SPARE][: len(bounds)]
    score_pairs(scanner, firsts[1:], seconds, side, bounds)
    score_pairs(scanner, firsts, seconds[1:], side, other)
    for i in range(len(bounds)):
        bounds[i] = max(bounds[i], other[i])


@inline
def _squared_error_bound(
    reach: float, before: float, after: float, weight: float, left: float, right: float
) -> float:
    """Bound S^2 n / (a (n - a)), for left weights a from `before` to `after` and S^2 <= `reach`.

    That fails at the ends, where a or n - a nears 0. There Cauchy-Schwarz takes over:
    S^2 <= a Q, where Q is the squared residuals of either side, at most `left` and `right`.
    """
    narrowest = min(before * (weight - before), after * (weight - after))
    within = reach / narrowest if narrowest > 0 else np.inf
    from_left = left / (weight - after) if weight > after else np.inf
    from_right = right / before if before > 0 else np.inf
    return weight * min(within, from_left, from_right)


@inline
def _known_gain_offset(scanner: Scanner) -> float:
    """What a split gains before any cut, by giving missing values a branch of their own."""
    focus = scanner.focus
    scored, steer = lanes_of(scanner, SCORED), lanes_of(scanner, STEER)
    return purity(focus.criterion, scored, steer) - focus.baseline


@helper
def _by_squares(scanner: Scanner, side: int, bounds: Floats) -> None:
    """Rows of weight m, residual sum d and squares q move S by at most (d +- sqrt(m q)) / 2."""
    run, joined, scored = scanner.run, joined_left(scanner, side), scanner.sums[SCORED]
    weights, sums, squares = run[WEIGHT], run[SUM], run[SQUARES]
    join_weight, join_sum, join_squares = joined[WEIGHT], joined[SUM], joined[SQUARES]
    weight, mean = scored[WEIGHT], scored[SUM] / max(scored[WEIGHT], TINY)
    margin = _SQUARES_MARGIN * scored[SQUARES]
    all_squares = scored[SQUARES] - mean * scored[SUM]
    offset = _known_gain_offset(scanner) if scanner.focus.criterion == SQUARED_ERROR else 0.0
    for i in range(len(bounds)):
        before, after = weights[i] + join_weight, weights[i + 1] + join_weight
        sum_before, sum_after = sums[i] + join_sum, sums[i + 1] + join_sum
        q_before = squares[i] + join_squares - mean * (2 * sum_before - mean * before)
        q_after = squares[i + 1] + join_squares - mean * (2 * sum_after - mean * after)
        swing = np.sqrt((after - before) * (max(q_after - q_before, 0.0) + margin))
        reach = (abs(sum_before + sum_after - mean * (before + after)) + swing) / 2
        bounds[i] = offset + _squared_error_bound(
            reach * reach, before, after, weight, q_after + margin, all_squares - q_before + margin
        )


@inline
def _cap_by_chi_square(scanner: Scanner, side: int, bounds: Floats) -> None:
    """Poisson corners are infinite at the ends, but the gain is at most squared error's / mean."""
    caps, scored = scanner.work[SPARE][: len(bounds)], scanner.sums[SCORED]
    _by_squares(scanner, side, caps)
    mean = max(scored[SUM] / max(scored[WEIGHT], TINY), TINY)
    offset = _known_gain_offset(scanner)
    for i in range(len(bounds)):
        bounds[i] = min(bounds[i], offset + caps[i] / mean)


@inline
def _steered_left_weights(scanner: Scanner, side: int, weights: Floats) -> None:
    joined, steer = joined_left(scanner, side), lanes_of(scanner, STEER)
    fill(weights, steered_weight(joined, steer))
    for k in range(len(joined)):
        lane, by = scanner.run[k], steer[k]
        for i in range(len(weights)):
            weights[i] += lane[i] * by


@helper
def _by_class_squares(scanner: Scanner, side: int, bounds: Floats) -> None:
    """Gini is squared error summed over class indicators, whose moves the counts give."""
    joined, scored = joined_left(scanner, side), lanes_of(scanner, SCORED)
    steer, count = lanes_of(scanner, STEER), len(bounds)
    weights, squares = scanner.work[SPARE][: count + 1], scanner.work[SPARE + 1]
    squares_before = scanner.work[SPARE + 2]
    _steered_left_weights(scanner, side, weights)
    weight, all_squares = max(steered_weight(scored, steer), TINY), 0.0
    for i in range(count):
        bounds[i] = squares[i] = squares_before[i] = 0.0
    for k in range(len(joined)):
        lane, join, by, share = scanner.run[k], joined[k], steer[k], scored[k] * steer[k] / weight
        all_squares += weight * share * (1 - share)
        for i in range(count if share > 0 else 0):
            before, after = (lane[i] + join) * by, (lane[i + 1] + join) * by
            residual, inside = before - share * weights[i], after - before
            highest = residual + inside * (1 - share)
            lowest = residual - (weights[i + 1] - weights[i] - inside) * share
            bounds[i] += max(highest * highest, lowest * lowest)
            squares_before[i] += before * (1 - 2 * share) + weights[i] * share * share
            squares[i] += after * (1 - 2 * share) + weights[i + 1] * share * share
    offset = _known_gain_offset(scanner)
    for i in range(count):
        right = all_squares - squares_before[i]
        bounds[i] = offset + _squared_error_bound(
            bounds[i], weights[i], weights[i + 1], weight, squares[i], right
        )


@inline
def _both_sides(left: float, whole: float) -> float:
    return class_term(ENTROPY, left) + class_term(ENTROPY, whole - left)


@helper
def _by_tangent(scanner: Scanner, side: int, bounds: Floats) -> None:
    """Entropy gain is sum g(class's left weight) - g(left weight), with each g convex.

    Replace the last g by its tangent at the middle of the bucket, which lies below it. What
    remains is one convex term for each class, and each peaks at an edge of the bucket.
    """
    joined, scored = joined_left(scanner, side), lanes_of(scanner, SCORED)
    steer, count = lanes_of(scanner, STEER), len(bounds)
    weights, slopes = scanner.work[SPARE][: count + 1], scanner.work[SPARE + 1]
    terms = scanner.work[SPARE + 2]
    _steered_left_weights(scanner, side, weights)
    weight, baseline = steered_weight(scored, steer), scanner.focus.baseline
    for i in range(count):
        middle = (weights[i] + weights[i + 1]) / 2
        slopes[i] = log2(middle) - log2(weight - middle)
        bounds[i] = slopes[i] * middle - _both_sides(middle, weight) - baseline
    for k in range(len(joined)):
        if scored[k] <= 0:
            continue
        lane, join, by, whole = scanner.run[k], joined[k], steer[k], scored[k] * steer[k]
        for i in range(count + 1):
            terms[i] = _both_sides((lane[i] + join) * by, whole)
        for i in range(count):
            before, after = (lane[i] + join) * by, (lane[i + 1] + join) * by
            bounds[i] += max(terms[i] - slopes[i] * before, terms[i + 1] - slopes[i] * after)

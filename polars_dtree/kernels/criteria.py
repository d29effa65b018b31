"""The split criteria.

Each has a purity P such that a split gains P(left) + P(right) - P(node). With class weights c,
total weight w and target sum s:

    Gini            sum(c^2) / w
    entropy         sum(c log2 c) - w log2 w
    agreement       max(c), where the two classes are the sides of a split to be mimicked
    squared error   s^2 / w
    Poisson         s ln(s / w)

All are convex in their lanes, which is what lets `bounds` discard bins.
"""

from __future__ import annotations

import math

from polars_dtree.kernels.arrays import Floats
from polars_dtree.kernels.intrinsics import bits_of, float_of
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.rules import AGREEMENT, ENTROPY, POISSON, SQUARED_ERROR, SUM, WEIGHT

TINY = 1e-300
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LN_2 = math.log(2.0)


@inline
def log2(x: float) -> float:
    """log2 to a rounding error, in arithmetic that vectorises, as the C library's does not.

    With x = m 2^e and m within a factor of sqrt(2) of 1, ln m = 2 atanh((m - 1) / (m + 1)).
    """
    bits = bits_of(max(x, TINY))
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = float_of(bits - (exponent << 52))
    z = (mantissa - 1.0) / (mantissa + 1.0)
    z2 = z * z
    z4 = z2 * z2
    even = 1.0 + z4 * (1 / 5 + z4 * (1 / 9 + z4 * (1 / 13 + z4 * (1 / 17))))
    odd = 1 / 3 + z4 * (1 / 7 + z4 * (1 / 11 + z4 * (1 / 15 + z4 * (1 / 19))))
    return exponent + z * (even + z2 * odd) * (2.0 / _LN_2)


@inline
def is_numeric(criterion: int) -> bool:
    return criterion >= SQUARED_ERROR


@inline
def class_term(criterion: int, weight: float) -> float:
    return weight * log2(weight) if criterion == ENTROPY else weight * weight


@inline
def purity_of_terms(criterion: int, terms: float, weight: float) -> float:
    if criterion == ENTROPY:
        return terms - class_term(ENTROPY, weight)
    return terms / max(weight, TINY)


@inline
def purity_of_pair(criterion: int, first: float, second: float) -> float:
    """The purity of two classes' weights, or of a numeric target's weight and sum."""
    if criterion == SQUARED_ERROR:
        return second * second / max(first, TINY)
    if criterion == POISSON:
        return second * log2(second / max(first, TINY)) * _LN_2
    if criterion == AGREEMENT:
        return max(first, second)
    terms = class_term(criterion, first) + class_term(criterion, second)
    return purity_of_terms(criterion, terms, first + second)


@inline
def weight_of(criterion: int, lanes: Floats) -> float:
    if is_numeric(criterion):
        return lanes[WEIGHT]
    weight = 0.0
    for k in range(len(lanes)):
        weight += lanes[k]
    return weight


@inline
def steered_weight(lanes: Floats, steer: Floats) -> float:
    weight = 0.0
    for k in range(len(lanes)):
        weight += lanes[k] * steer[k]
    return weight


@helper
def purity(criterion: int, lanes: Floats, steer: Floats) -> float:
    """The purity of one bucket. `steer` multiplies each class's weight."""
    if is_numeric(criterion) or criterion == AGREEMENT:
        return purity_of_pair(criterion, lanes[WEIGHT], lanes[SUM])
    terms = 0.0
    for k in range(len(lanes)):
        if lanes[k] > 0:
            terms += class_term(criterion, lanes[k] * steer[k])
    return purity_of_terms(criterion, terms, steered_weight(lanes, steer))

"""Chooses float cuts that print short."""

from __future__ import annotations

import math

import numpy as np

from polars_dtree.kernels.arrays import Flags, Floats
from polars_dtree.kernels.jit import inline, kernel

# A cut strays at most this share of the gap from its midpoint.
_NEAR = 0.1
# Powers of ten are exact up to here, so a whole number times or over one is correctly rounded.
_EXACT_POWERS = 22


@inline
def _as_tested(cut: float, is_single: bool) -> float:
    """A Float32 that prints as the cut must pass it, though its exact value may be higher."""
    return max(cut, np.float64(np.float32(cut))) if is_single else cut


@inline
def _short_cut(low: float, high: float, is_single: bool) -> float:
    if low == -np.inf and high == np.inf:
        return 0.0
    if high == np.inf:
        return low
    if low == -np.inf:
        cut = high - max(1.0, abs(high))
        return cut if not is_single or abs(cut) < 1e38 else low
    middle, allowed = low / 2 + high / 2, _NEAR * 2 * (high / 2 - low / 2)
    if abs(middle) <= allowed and low <= 0 < high:
        return 0.0
    coarsest = math.floor(math.log10(max(allowed, 1e-300))) + 2
    for exponent in range(coarsest, coarsest - 3, -1):
        if abs(exponent) <= _EXACT_POWERS:
            power = 10.0 ** abs(exponent)
            cut = (
                np.rint(middle * power) / power if exponent < 0 else np.rint(middle / power) * power
            )
            if abs(cut - middle) <= allowed and low <= cut and _as_tested(cut, is_single) < high:
                return cut
    return middle if low <= middle and _as_tested(middle, is_single) < high else low


@kernel
def short_cuts(lows: Floats, highs: Floats, is_single: Flags, cuts: Floats) -> None:
    """For each gap, a short decimal near its midpoint, with low <= cut < high."""
    for i in range(len(lows)):
        cuts[i] = _as_tested(_short_cut(lows[i], highs[i], is_single[i]), is_single[i])

"""The rules of growth, as kernels read them. No algorithm has a name here."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import record_type

GINI, ENTROPY, AGREEMENT, SQUARED_ERROR, POISSON = range(5)

# Where rows go that lack the tested value.
LEARNED_SIDE, EVERY_BRANCH, OWN_BRANCH, BY_SURROGATE = range(4)

# The lanes of a numeric target y. Its sums are of y less the node's centre.
WEIGHT, SUM, SQUARES, ROWS = range(4)
MOMENTS = 4

RULES = record_type(
    criterion=np.int64,
    lanes=np.int64,  # One for each class, or MOMENTS.
    missing=np.int64,
    multiway=np.bool_,  # A branch for each level, instead of two subsets.
    by_gain_ratio=np.bool_,  # C4.5's choice among features, with its limits on numeric cuts.
    max_depth=np.int64,
    min_split=np.float64,  # Weights, already lowered by a rounding allowance.
    min_leaf=np.float64,
    min_gain=np.float64,  # For each unit of the node's weight.
    min_total_gain=np.float64,
    min_error=np.float64,  # A node that makes no more error than this stays a leaf.
    min_loss=np.float64,  # So does one with no more loss than this.
    tie=np.float64,  # Class gains this close, for each unit of weight, are equal.
    table_weight=np.float64,
    lightest_row=np.float64,
)

FEATURE = record_type(
    levels=np.int64,  # 0 for a feature that is cut by order.
    first_bin=np.int64,  # Its place in a node's histogram.
    bins=np.int64,  # The last one holds the missing values.
    has_missing=np.bool_,  # Found out at the root.
)

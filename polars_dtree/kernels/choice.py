"""Whether a node splits, on which feature, and the record of that split."""

from __future__ import annotations

import numpy as np

from polars_dtree.kernels.arrays import Ints, Record, Records, whole
from polars_dtree.kernels.criteria import log2
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import LAST_KEY
from polars_dtree.kernels.levels import BRANCH, LEVEL, LevelSpace
from polars_dtree.kernels.nodes import (
    CUT,
    EACH_LEVEL,
    LEVEL_SETS,
    LEVELS_USED,
    UNROUTED,
    Nodes,
    add_children,
    reserve,
)
from polars_dtree.kernels.scan import NO_GAIN, tolerance_of

# C4.5's constants.
_MEAN_GAIN_SLACK = 1e-3
_MANY_LEVELS_SHARE = 0.3
_SIDE_SHARE, _MAX_SIDE = 0.1, 25.0


@inline
def may_split(rules: Record, node: Record) -> bool:
    return (
        (node["depth"] < rules["max_depth"])
        & (node["weight"] >= max(rules["min_split"], 2 * rules["min_leaf"]))
        & (node["error"] > rules["min_error"])
        & (node["loss"] > max(rules["min_loss"], rules["min_total_gain"] * (1 - 1e-9)))
    )


@inline
def least_gain(rules: Record, node: Record) -> float:
    return np.maximum(rules["min_gain"] * node["steered"], rules["min_total_gain"])


@inline
def least_side(rules: Record, known_weight: float) -> float:
    """The weight that each side of a numeric cut needs in C4.5, which asks more of large nodes."""
    return max(rules.min_leaf, min(_SIDE_SHARE * known_weight / rules.lanes, _MAX_SIDE) - rules.tie)


@inline
def top_gain(candidates: Records) -> float:
    top = NO_GAIN
    for feature in range(len(candidates)):
        top = max(top, candidates[feature].gain)
    return top


@helper
def choose_feature(rules: Record, node: Record, features: Records, candidates: Records) -> int:
    """The feature to split on, or -1."""
    tolerance = tolerance_of(rules, node)
    if rules.by_gain_ratio:
        chosen = _by_gain_ratio(rules, node, features, candidates)
    else:
        chosen, top = 0, top_gain(candidates)
        while candidates[chosen].gain < top - tolerance:
            chosen += 1
    if chosen < 0 or candidates[chosen].gain == NO_GAIN:
        return -1
    least = least_gain(rules, node)
    return chosen if least <= 0 or candidates[chosen].gain >= least - tolerance else -1


@inline
def _penalised_gain(rules: Record, node: Record, candidate: Record) -> float:
    """Gain in bits, less the cost of naming one cut among those tried. NO_GAIN if not valid."""
    if candidate.cuts == 0:
        return candidate.gain / node.steered
    gain = candidate.gain / node.steered - log2(float(candidate.cuts)) / node.weight
    return gain if gain > rules.tie else NO_GAIN


@inline
def _has_many_levels(rules: Record, feature: Record) -> bool:
    return feature.levels > 0 and feature.levels >= _MANY_LEVELS_SHARE * rules.table_weight


@helper
def _by_gain_ratio(rules: Record, node: Record, features: Records, candidates: Records) -> int:
    """The best gain ratio among the features of at least mean gain."""
    all_have_many = True
    for feature in range(len(features)):
        all_have_many &= _has_many_levels(rules, features[feature])
    total, valid = 0.0, 0
    for feature in range(len(features)):
        gain = _penalised_gain(rules, node, candidates[feature])
        if gain > NO_GAIN and (all_have_many or not _has_many_levels(rules, features[feature])):
            total, valid = total + gain, valid + 1
    chosen, best_ratio = -1, 0.0
    for feature in range(len(features) if valid else 0):
        gain = _penalised_gain(rules, node, candidates[feature])
        split_info = candidates[feature].split_info / node.weight
        if gain >= total / valid - _MEAN_GAIN_SLACK and split_info > 1e-12:
            ratio = gain / split_info if gain * node.steered > rules.tie else 0.0
            if ratio > best_ratio + rules.tie:
                chosen, best_ratio = feature, ratio
    return chosen


@inline
def set_cut(test: Record, feature: int, cut: int, missing: int, gain: float) -> None:
    test.feature, test.shape, test.missing, test.flipped = feature, CUT, missing, 0
    test.cut, test.above, test.gain = cut, LAST_KEY, gain


@helper
def set_level_sets(tree: Nodes, test: Record, space: LevelSpace, present: Ints, flip: int) -> bool:
    """Store the BRANCH of each present bucket's LEVEL. False if the tree is full."""
    first = reserve(tree, LEVELS_USED, len(present), len(tree.levels))
    if first < 0:
        return False
    test.shape, test.first_level, test.levels = LEVEL_SETS, first, len(present)
    for i in range(len(present)):
        tree.levels[first + i, 0] = space.table[LEVEL, present[i]]
        tree.levels[first + i, 1] = space.table[BRANCH, present[i]] ^ flip
    return True


@helper
def record_level_split(
    tree: Nodes, index: int, levels: int, rules: Record, space: LevelSpace, present: Ints
) -> bool:
    """Finish the test that `set_cut` began, and add the children. False if the tree is full."""
    test = tree.tests[index]
    if rules.multiway:
        has_missing_branch = test.missing != UNROUTED
        test.shape, test.missing = EACH_LEVEL, levels if has_missing_branch else UNROUTED
        return add_children(tree, index, levels + has_missing_branch)
    # The first level takes the first branch, however the search happened to order them.
    flip = space.table[BRANCH, present[0]]
    if 0 <= test.missing <= 1:
        test.missing ^= flip
    return set_level_sets(tree, test, space, present, flip) and add_two_or_three(tree, index)


@inline
def add_two_or_three(tree: Nodes, index: int) -> bool:
    return add_children(tree, index, max(2, whole(tree.tests[index].missing) + 1))

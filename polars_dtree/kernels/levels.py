"""The best split of a feature's levels: a branch for each, or two subsets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record
from polars_dtree.kernels.criteria import class_term, is_numeric, purity, weight_of
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import key_of_float
from polars_dtree.kernels.nodes import UNROUTED
from polars_dtree.kernels.rules import (
    AGREEMENT,
    BY_SURROGATE,
    ENTROPY,
    OWN_BRANCH,
    POISSON,
    SQUARED_ERROR,
    SUM,
)
from polars_dtree.kernels.scan import (
    ABSENT,
    RUN_LENGTH,
    RUNNING,
    SCORED,
    STEER,
    TOTAL,
    Scanner,
    can_be_leaf,
    focus_on_buckets,
    has_two_lanes,
    lanes_of,
    load_run,
    note_split_info,
    scan,
    start_run,
    try_missing_apart,
)
from polars_dtree.kernels.sorting import ITEMS, KEYS, Sorter, new_sorter, sort

# Every subset of this many levels is 511 cuts.
FEW_LEVELS = 10
# With more levels and many classes, levels are ordered by each of the commonest classes in turn.
ORDERING_CLASSES = 8

# Rows of LevelSpace.table.
PRESENT, BRANCH, LEVEL = range(3)


class LevelSpace(NamedTuple):
    table: Ints
    sorter: Sorter


def new_level_space(capacity: int) -> LevelSpace:
    return LevelSpace(np.empty((LEVEL + 1, capacity + 2), np.int64), new_sorter(capacity + 1))


@inline
def _bucket(buckets: Floats, width: int, index: int) -> Floats:
    return buckets[index * width : (index + 1) * width]


@helper
def search_levels(
    scanner: Scanner, rules: Record, buckets: Floats, space: LevelSpace, best: Record
) -> Ints:
    """Improve `best` from a bucket for each level, then one for missing values.

    Returns the levels' buckets that hold rows. If two subsets improve `best`, each of those
    buckets has its side in the BRANCH row of `space`.
    """
    focus, known = scanner.focus, len(buckets) // scanner.focus.lanes - 1
    present = focus_on_buckets(scanner, buckets, space.table[PRESENT])
    if rules.multiway:
        _score_each_level(scanner, rules, buckets, present, best)
        return present
    if focus.criterion == AGREEMENT:
        _follow_majorities(scanner, buckets, present, space, best)
        return present
    before, sides = best.gain, focus.sides
    count = len(present) + (sides == 2)
    if count >= 2:
        # Missing values that learn their side are one more level.
        space.table[PRESENT, len(present)], focus.sides = known, 1
        _search_subsets(scanner, rules, buckets, space, count, best)
        focus.sides = sides
    if best.gain != before and sides == 2:
        best.missing = space.table[BRANCH, known]
    if best.gain == before and sides == 1:
        for i in range(len(present)):
            space.table[BRANCH, present[i]] = 0
        try_missing_apart(scanner, best)
    note_split_info(scanner, best)
    return present


@helper
def _score_each_level(
    scanner: Scanner, rules: Record, buckets: Floats, present: Ints, best: Record
) -> None:
    focus, steer, absent = scanner.focus, lanes_of(scanner, STEER), lanes_of(scanner, ABSENT)
    has_branch = rules.missing == OWN_BRANCH and focus.absent_weight > 0
    gain, branches, large = -focus.baseline, len(present) + has_branch, 0
    if has_branch:
        total = lanes_of(scanner, TOTAL)
        gain = purity(focus.criterion, absent, steer) - purity(focus.criterion, total, steer)
        large += can_be_leaf(scanner, absent)
    split_info = class_term(ENTROPY, weight_of(focus.criterion, lanes_of(scanner, TOTAL)))
    split_info -= class_term(ENTROPY, focus.absent_weight)
    for i in range(len(present)):
        bucket = _bucket(buckets, focus.lanes, present[i])
        gain += purity(focus.criterion, bucket, steer)
        split_info -= class_term(ENTROPY, weight_of(focus.criterion, bucket))
        large += can_be_leaf(scanner, bucket)
    # C4.5 asks for only two branches of the least size.
    needed = 2 if rules.by_gain_ratio else max(branches, 2)
    if large >= needed and gain > best.gain + focus.tolerance:
        best.gain, best.split_info, best.missing = gain, split_info, 0 if has_branch else UNROUTED


@inline
def _follow_majorities(
    scanner: Scanner, buckets: Floats, present: Ints, space: LevelSpace, best: Record
) -> None:
    """Send each level where most of it went, or on a tie where most of the node went."""
    total, best.gain = scanner.sums[TOTAL], -scanner.focus.baseline
    for level in present:
        left, right = buckets[2 * level], buckets[2 * level + 1]
        space.table[BRANCH, level] = total[1] > total[0] if left == right else right > left
        best.gain += max(left, right)


@inline
def _search_subsets(
    scanner: Scanner, rules: Record, buckets: Floats, space: LevelSpace, count: int, best: Record
) -> None:
    """For two lanes, some prefix of the levels in order of their mean is the best subset.

    Size limits void that theorem, so a few levels are then tried every way, except beside
    surrogates, where the aim is the tree that rpart gives.
    """
    focus = scanner.focus
    is_limited = rules.min_leaf > rules.lightest_row or rules.criterion == POISSON
    has_many_classes = rules.lanes > 2 and not is_numeric(rules.criterion)
    if count <= FEW_LEVELS and (has_many_classes or (is_limited and rules.missing != BY_SURROGATE)):
        _try_every_subset(scanner, buckets, space, count, best)
        return
    scored, floor, previous = lanes_of(scanner, SCORED), np.inf, -1
    classes = 0
    for k in range(0 if has_two_lanes(focus) else len(scored)):
        classes += scored[k] > 0
    for _ in range(ORDERING_CLASSES if classes > 2 else 1):
        lane = SUM if is_numeric(focus.criterion) else _next_commonest(scored, floor, previous)
        if lane < 0:
            break
        _try_prefixes(scanner, buckets, space, count, lane, best)
        floor, previous = scored[lane], lane


@inline
def _next_commonest(counts: Floats, count: float, previous: int) -> int:
    """The class that follows `previous`, which has `count`, in falling order of count."""
    found = -1
    for k in range(len(counts)):
        follows = 0 < counts[k] < count or (counts[k] == count and k > previous)
        if follows and (found < 0 or counts[k] > counts[found]):
            found = k
    return found


@inline
def _settle_ties_for_incumbent(best: Record) -> float:
    best.cut = -1
    return best.gain


@helper
def _try_prefixes(
    scanner: Scanner, buckets: Floats, space: LevelSpace, count: int, lane: int, best: Record
) -> None:
    focus, present, pairs = scanner.focus, space.table[PRESENT], space.sorter.pairs
    # Means that differ only by how they were summed are made equal, and keep their levels' order.
    grain = 0.0
    if focus.criterion == SQUARED_ERROR:
        grain = 1e-4 * np.sqrt(focus.tolerance / focus.scored_weight)
    for i in range(count):
        bucket = _bucket(buckets, focus.lanes, present[i])
        mean = bucket[lane] / weight_of(focus.criterion, bucket)
        pairs[KEYS, i] = key_of_float(np.rint(mean / grain) if grain > 0 else mean)
        pairs[ITEMS, i] = present[i]
    sort(space.sorter, count, True)
    order, before = pairs[ITEMS], _settle_ties_for_incumbent(best)
    start_run(scanner)
    for start in range(0, count - 1, RUN_LENGTH):
        size = min(RUN_LENGTH, count - 1 - start)
        load_run(scanner, buckets, focus.lanes, order[start : start + size])
        for i in range(size + 1):
            scanner.keys[i] = start + i
        scan(scanner, 1, size + 1, best)
    if best.gain != before:
        for i in range(count):
            space.table[BRANCH, order[i]] = i >= best.cut


@helper
def _try_every_subset(
    scanner: Scanner, buckets: Floats, space: LevelSpace, count: int, best: Record
) -> None:
    """Walk the subsets in Gray-code order, in which each differs from the last by one level."""
    present, running = space.table[PRESENT], lanes_of(scanner, RUNNING)
    subsets, before = 1 << (count - 1), _settle_ties_for_incumbent(best)
    start_run(scanner)
    for start in range(1, subsets, RUN_LENGTH):
        size = min(RUN_LENGTH, subsets - start)
        for i in range(size):
            step, moved = start + i, 0
            while not (step >> moved) & 1:
                moved += 1
            sign = 1.0 if ((step ^ (step >> 1)) >> moved) & 1 else -1.0
            bucket = _bucket(buckets, len(running), present[moved])
            for k in range(len(running)):
                running[k] += sign * bucket[k]
                scanner.run[k, i] = running[k]
            scanner.keys[i] = step
        scan(scanner, 0, size, best)
    if best.gain != before:
        subset = best.cut ^ (best.cut >> 1)
        for i in range(count):
            space.table[BRANCH, present[i]] = 1 - ((subset >> i) & 1)

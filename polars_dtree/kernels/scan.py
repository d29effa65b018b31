"""The one scan: the best cut in a run of buckets.

A run holds running totals, one lane to a row, so that every loop over cuts vectorises.
For three buckets of two classes, (2, 0), (1, 1) and (0, 3):

    run[0] = 0 2 3 3
    run[1] = 0 0 1 4        Column i is all that lies left of cut i.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, at, copy, fill, record_type
from polars_dtree.kernels.criteria import (
    TINY,
    class_term,
    is_numeric,
    purity,
    purity_of_pair,
    purity_of_terms,
    weight_of,
)
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import LAST_KEY
from polars_dtree.kernels.nodes import UNROUTED
from polars_dtree.kernels.rules import (
    AGREEMENT,
    ENTROPY,
    GINI,
    LEARNED_SIDE,
    OWN_BRANCH,
    POISSON,
    SQUARED_ERROR,
    SUM,
    WEIGHT,
)

RUN_LENGTH = 256
NO_GAIN = -np.inf

# Rows of Scanner.sums.
TOTAL, ABSENT, SCORED, NOTHING, STEER, KEPT, RUNNING = range(7)
# Rows of Scanner.work.
GAINS, BOUNDS, SPARE = range(3)
_WORK_ROWS = SPARE + 5

CANDIDATE = record_type(
    gain=np.float64,
    cut=np.int64,  # Any key that parts the two sides.
    missing=np.int64,
    bound=np.float64,  # No cut that is still unseen beats this gain, or ties with it.
    cuts=np.int64,  # How many cuts were allowed; counted for the gain ratio only.
    left_weight=np.float64,
    left_first=np.float64,  # The first lane, left of the cut.
    split_info=np.float64,  # Times the node's weight.
)

_FOCUS = record_type(
    criterion=np.int64,
    missing=np.int64,
    counts_cuts=np.bool_,
    lanes=np.int64,
    sides=np.int64,  # 2 where missing values are tried on both sides of a cut.
    absent_branch=np.int64,  # Where they go otherwise.
    min_leaf=np.float64,
    tolerance=np.float64,
    absent_weight=np.float64,
    scored_weight=np.float64,
    baseline=np.float64,  # Subtracted from the two sides' purities, gives the gain.
)


class Scanner(NamedTuple):
    """One thread's scratch space, and the node and feature that it is focused on."""

    focus: Record
    sums: Floats  # [TOTAL and so on, lane]
    run: Floats  # [lane, cut]
    keys: Ints  # The key of each cut.
    work: Floats  # [GAINS and so on, cut]


def new_scanner(lanes: int) -> Scanner:
    width = RUN_LENGTH + 8
    return Scanner(
        np.zeros(1, _FOCUS)[0],
        np.zeros((RUNNING + 1, max(lanes, 2))),
        np.zeros((max(lanes, 2), width)),
        np.zeros(width, np.int64),
        np.zeros((_WORK_ROWS, width)),
    )


def copy_focus(source: Scanner, destination: Scanner) -> None:
    destination.sums[:] = source.sums
    for name in _FOCUS.names or ():
        destination.focus[name] = source.focus[name]


@inline
def lanes_of(scanner: Scanner, row: int) -> Floats:
    return scanner.sums[row][: scanner.focus.lanes]


@inline
def centre_of(criterion: int, node: Record) -> float:
    """What is taken from each target before summing, so that squares do not cancel."""
    return node.mean if criterion == SQUARED_ERROR else 0.0


@inline
def tolerance_of(rules: Record, node: Record) -> float:
    """How close two gains must be to tie: above their rounding error, and little more."""
    if rules.criterion == SQUARED_ERROR:
        return 1e-11 * node.loss
    if rules.criterion == POISSON:
        return 1e-13 * node.weight * node.mean * (1 + abs(np.log(node.mean)))
    return rules.tie * node.steered


@inline
def focus_on_node(scanner: Scanner, rules: Record, node: Record, lanes: int) -> None:
    focus = scanner.focus
    focus.criterion, focus.missing, focus.lanes = rules.criterion, rules.missing, lanes
    focus.counts_cuts, focus.tolerance = rules.by_gain_ratio, tolerance_of(rules, node)
    focus.min_leaf = rules.min_leaf * (node.lightest if rules.criterion == AGREEMENT else 1.0)


@helper
def focus_on_feature(scanner: Scanner) -> None:
    """Settle which rows are scored, once the TOTAL and ABSENT sums are in place."""
    focus, steer = scanner.focus, lanes_of(scanner, STEER)
    total, absent = lanes_of(scanner, TOTAL), lanes_of(scanner, ABSENT)
    scored = lanes_of(scanner, SCORED)
    focus.absent_weight = weight_of(focus.criterion, absent)
    wants_branch = focus.missing == OWN_BRANCH and focus.absent_weight > 0
    has_branch = wants_branch and can_be_leaf(scanner, absent)
    is_learned = focus.missing == LEARNED_SIDE or (wants_branch and not has_branch)
    for k in range(len(total)):
        scored[k] = total[k] if is_learned else total[k] - absent[k]
    focus.absent_branch = 2 if has_branch else UNROUTED
    focus.scored_weight = weight_of(focus.criterion, scored)
    focus.sides = 2 if is_learned and focus.absent_weight > 0 else 1
    if has_branch:
        focus.baseline = purity(focus.criterion, total, steer)
        focus.baseline -= purity(focus.criterion, absent, steer)
    else:
        # A surrogate must beat the majority of all rows, those that it cannot place included.
        whole = total if focus.criterion == AGREEMENT else scored
        focus.baseline = purity(focus.criterion, whole, steer)


@inline
def joined_left(scanner: Scanner, side: int) -> Floats:
    """What joins the left of every cut: nothing on the first try, missing rows on the second."""
    return lanes_of(scanner, ABSENT if side else NOTHING)


@inline
def _score_pairs_by(
    criterion: int, scanner: Scanner, firsts: Floats, seconds: Floats, side: int, gains: Floats
) -> None:
    joined, scored, steer = joined_left(scanner, side), scanner.sums[SCORED], scanner.sums[STEER]
    join_first, join_second, all_first, all_second = joined[0], joined[1], scored[0], scored[1]
    by_first, by_second, baseline = steer[0], steer[1], scanner.focus.baseline
    for i in range(len(gains)):
        first, second = firsts[i] + join_first, seconds[i] + join_second
        left = purity_of_pair(criterion, first * by_first, second * by_second)
        first, second = all_first - first, all_second - second
        gains[i] = left + purity_of_pair(criterion, first * by_first, second * by_second) - baseline


@helper
def score_pairs(
    scanner: Scanner, firsts: Floats, seconds: Floats, side: int, gains: Floats
) -> None:
    """The gain of each cut, where two lanes say it all."""
    # A constant criterion gives each a vectorised loop of its own.
    if scanner.focus.criterion == GINI:
        _score_pairs_by(GINI, scanner, firsts, seconds, side, gains)
    elif scanner.focus.criterion == ENTROPY:
        _score_pairs_by(ENTROPY, scanner, firsts, seconds, side, gains)
    elif scanner.focus.criterion == AGREEMENT:
        _score_pairs_by(AGREEMENT, scanner, firsts, seconds, side, gains)
    elif scanner.focus.criterion == SQUARED_ERROR:
        _score_pairs_by(SQUARED_ERROR, scanner, firsts, seconds, side, gains)
    else:
        _score_pairs_by(POISSON, scanner, firsts, seconds, side, gains)


@inline
def _score_classes_by(
    criterion: int, scanner: Scanner, first: int, side: int, gains: Floats
) -> None:
    joined, scored, steer = joined_left(scanner, side), scanner.sums[SCORED], scanner.sums[STEER]
    count, work = len(gains), scanner.work
    left_terms, right_terms, left_weights = work[SPARE], work[SPARE + 1], work[SPARE + 2]
    for i in range(count):
        left_terms[i] = right_terms[i] = left_weights[i] = 0.0
    weight = 0.0
    for k in range(len(joined)):
        if scored[k] <= 0:
            continue
        lane, join, by, whole = scanner.run[k][first:], joined[k], steer[k], scored[k] * steer[k]
        weight += whole
        for i in range(count):
            left = (lane[i] + join) * by
            left_weights[i] += left
            left_terms[i] += class_term(criterion, left)
            right_terms[i] += class_term(criterion, whole - left)
    baseline = scanner.focus.baseline
    for i in range(count):
        left = purity_of_terms(criterion, left_terms[i], left_weights[i])
        right = purity_of_terms(criterion, right_terms[i], weight - left_weights[i])
        gains[i] = left + right - baseline


@helper
def _score_classes(scanner: Scanner, first: int, side: int, gains: Floats) -> None:
    if scanner.focus.criterion == GINI:
        _score_classes_by(GINI, scanner, first, side, gains)
    else:
        _score_classes_by(ENTROPY, scanner, first, side, gains)


@inline
def has_two_lanes(focus: Record) -> bool:
    return focus.lanes == 2 or is_numeric(focus.criterion)


@inline
def left_weight_at(scanner: Scanner, cut: int, side: int) -> float:
    focus = scanner.focus
    weight = focus.absent_weight * side
    for k in range(1 if is_numeric(focus.criterion) else focus.lanes):
        weight += scanner.run[at(k), at(cut)]
    return weight


@inline
def bucket_weight(scanner: Scanner, bucket: int) -> float:
    return left_weight_at(scanner, bucket + 1, 0) - left_weight_at(scanner, bucket, 0)


@inline
def _is_enough(scanner: Scanner, weight: float, events: float) -> bool:
    focus = scanner.focus
    # A predicted rate of zero would make any later event infinitely surprising.
    if focus.criterion == POISSON and events <= 1e-12 * scanner.sums[TOTAL, SUM]:
        return False
    return weight >= max(focus.min_leaf, TINY)


@inline
def can_be_leaf(scanner: Scanner, lanes: Floats) -> bool:
    return _is_enough(scanner, weight_of(scanner.focus.criterion, lanes), lanes[SUM])


@inline
def _is_allowed(scanner: Scanner, cut: int, side: int) -> bool:
    weight = left_weight_at(scanner, cut, side)
    events = scanner.run[SUM, at(cut)] + side * scanner.sums[ABSENT, SUM]
    return _is_enough(scanner, weight, events) and _is_enough(
        scanner, scanner.focus.scored_weight - weight, scanner.sums[SCORED, SUM] - events
    )


@helper
def scan(scanner: Scanner, first: int, stop: int, best: Record) -> None:
    """Improve `best` with the cuts from `first` up to `stop`. A tie goes to the lower key."""
    focus, run = scanner.focus, scanner.run
    gains, tolerance = scanner.work[GAINS][: max(stop - first, 0)], focus.tolerance
    for side in range(focus.sides):
        if has_two_lanes(focus):
            score_pairs(scanner, run[WEIGHT][first:], run[SUM][first:], side, gains)
        else:
            _score_classes(scanner, first, side, gains)
        if focus.counts_cuts:
            for cut in range(first, stop):
                best.cuts += _is_allowed(scanner, cut, side)
        floor = max(best.gain - tolerance, _sure_gain(scanner, first, side, gains))
        if not _reaches(gains, floor):
            continue
        for i in range(len(gains)):
            if gains[i] >= floor:
                cut, key = first + i, scanner.keys[first + i]
                wins = gains[i] > best.gain + tolerance or key < best.cut
                if wins and _is_allowed(scanner, cut, side):
                    best.gain, best.cut = gains[i], key
                    best.missing = 1 - side if focus.sides == 2 else focus.absent_branch
                    best.left_weight = left_weight_at(scanner, cut, side)
                    best.left_first = run[0, cut]
                    floor = gains[i] - tolerance


@inline
def _sure_gain(scanner: Scanner, first: int, side: int, gains: Floats) -> float:
    """A gain that the winner must reach, from a few cuts: it spares most of a long climb."""
    top = 0
    for i in range(8, len(gains), 8):
        top = i if gains[i] > gains[at(top)] else top
    if top == 0 or scanner.focus.counts_cuts or not _is_allowed(scanner, first + top, side):
        return NO_GAIN
    return gains[top] - 2 * scanner.focus.tolerance


@inline
def _reaches(gains: Floats, floor: float) -> bool:
    reached = False
    for i in range(len(gains)):
        reached |= gains[i] >= floor
    return reached


@helper
def try_missing_apart(scanner: Scanner, best: Record) -> None:
    """Improve `best` with the split of known values from missing ones."""
    focus = scanner.focus
    if focus.sides == 1 and focus.absent_branch == UNROUTED:
        return
    total, absent = lanes_of(scanner, TOTAL), lanes_of(scanner, ABSENT)
    known, steer = lanes_of(scanner, RUNNING), lanes_of(scanner, STEER)
    for k in range(len(known)):
        known[k] = total[k] - absent[k]
    gain = purity(focus.criterion, known, steer) + purity(focus.criterion, absent, steer)
    gain -= purity(focus.criterion, total, steer)
    is_allowed = can_be_leaf(scanner, known) and can_be_leaf(scanner, absent)
    if is_allowed and gain > best.gain + focus.tolerance:
        best.gain, best.cut, best.missing = gain, LAST_KEY, 1
        best.left_weight = weight_of(focus.criterion, known)


@helper
def note_split_info(scanner: Scanner, best: Record) -> None:
    """The entropy of a two-way split's weights, where unplaced missing rows are a third."""
    focus = scanner.focus
    weight = weight_of(focus.criterion, lanes_of(scanner, TOTAL))
    apart = focus.absent_weight if best.missing == UNROUTED or best.missing == 2 else 0.0
    best.split_info = class_term(ENTROPY, weight)
    for part in (best.left_weight, apart, weight - best.left_weight - apart):
        best.split_info -= class_term(ENTROPY, part)


@inline
def reset(best: Record, gain: float) -> None:
    """Start a search for cuts that beat `gain`."""
    best.gain, best.cut, best.missing = gain, -LAST_KEY - 2, UNROUTED
    best.bound, best.cuts, best.split_info = NO_GAIN, 0, 0.0
    best.left_weight = best.left_first = 0.0


@helper
def load_run(scanner: Scanner, buckets: Floats, width: int, order: Ints) -> None:
    """Make a run of the buckets named in `order`, going on from the RUNNING sums."""
    running, run = lanes_of(scanner, RUNNING), scanner.run
    for k in range(0, len(running), 2):
        # Two lanes at a time, as each total has to wait for the last.
        pair = min(k + 1, len(running) - 1)
        lane, other_lane, total, other_total = run[k], run[pair], running[k], running[pair]
        lane[0], other_lane[0] = total, other_total
        for i in range(len(order)):
            total += buckets[at(order[i] * width + k)]
            other_total += buckets[at(order[i] * width + pair)]
            lane[i + 1], other_lane[i + 1] = total, other_total
        running[k], running[pair] = total, other_total


@inline
def start_run(scanner: Scanner) -> None:
    fill(lanes_of(scanner, RUNNING), 0.0)


@helper
def occupied(criterion: int, buckets: Floats, width: int, order: Ints) -> Ints:
    """The buckets that hold rows, as a prefix of `order`."""
    count = 0
    if is_numeric(criterion) or width == 2:
        lane, other = (WEIGHT, WEIGHT) if is_numeric(criterion) else (0, 1)
        for bucket in range(len(buckets) // width):
            order[at(count)] = bucket
            count += buckets[at(bucket * width + lane)] + buckets[at(bucket * width + other)] > 0
    else:
        for bucket in range(len(buckets) // width):
            order[at(count)] = bucket
            count += weight_of(GINI, buckets[bucket * width : (bucket + 1) * width]) > 0
    return order[:count]


@helper
def focus_on_buckets(scanner: Scanner, buckets: Floats, order: Ints) -> Ints:
    """Focus on a feature whose last bucket has the missing values. Returns the others in use."""
    width, total = scanner.focus.lanes, lanes_of(scanner, TOTAL)
    known = len(buckets) - width
    present = occupied(scanner.focus.criterion, buckets[:known], width, order)
    copy(buckets[known:], lanes_of(scanner, ABSENT))
    for k in range(width):
        lane = buckets[known + k]
        for i in range(len(present)):
            lane += buckets[at(present[i] * width + k)]
        total[k] = lane
    focus_on_feature(scanner)
    return present

"""A node's members in the order of each feature, and the search along such an order.

An entry is a row's rank in the feature (or its level) in the high half of an int64, and its
number within the subtree in the low half.
"""

from __future__ import annotations

from polars_dtree.kernels.arrays import Floats, Ints, Record, Rows, at, fill, whole
from polars_dtree.kernels.choice import least_side
from polars_dtree.kernels.jit import helper, inline
from polars_dtree.kernels.keys import MISSING, Columns, holds_floats, read_keys
from polars_dtree.kernels.scan import (
    ABSENT,
    RUN_LENGTH,
    RUNNING,
    Scanner,
    focus_on_feature,
    has_two_lanes,
    lanes_of,
    note_split_info,
    scan,
    start_run,
    try_missing_apart,
)
from polars_dtree.kernels.sorting import ITEMS, KEYS, Sorter, sort

NO_RANK = 2**31 - 1


@inline
def rank_of(entry: int) -> int:
    return entry >> 32


@inline
def row_of(entry: int) -> int:
    return at(entry & 0xFFFFFFFF)


@inline
def key_of(entry: int) -> int:
    """Ranks serve as keys while a subtree grows."""
    return MISSING if rank_of(entry) == NO_RANK else rank_of(entry)


@inline
def known_part(entries: Ints) -> Ints:
    known = len(entries)
    while known and rank_of(entries[at(known - 1)]) == NO_RANK:
        known -= 1
    return entries[:known]


@helper
def order_rows(
    columns: Columns, feature: int, has_levels: bool, rows: Rows, sorter: Sorter, entries: Ints
) -> None:
    keys, items = sorter.pairs[KEYS], sorter.pairs[ITEMS]
    read_keys(columns, feature, rows, keys)
    known = 0
    for i in range(len(rows)):
        key = keys[i]
        keys[at(known)], items[at(known)] = key, i
        entries[at(len(rows) - 1 - i + known)] = (NO_RANK << 32) | i
        known += key != MISSING
    sort(sorter, known, holds_floats(columns, feature))
    rank = 0
    for i in range(known):
        rank += keys[i] != keys[at(max(i - 1, 0))]
        entries[i] = ((keys[i] if has_levels else rank) << 32) | items[i]


@inline
def add_entry(two_lanes: bool, shares: Floats, entry: int, buckets: Floats, place: int) -> None:
    """Add a row to a bucket. Its share is the two lanes themselves, or else a lane and weight."""
    first, second = shares[row_of(entry), 0], shares[row_of(entry), 1]
    if two_lanes:
        buckets[at(place)] += first
        buckets[at(place + 1)] += second
    else:
        buckets[at(place + whole(first))] += second


@inline
def _load_two_lanes(scanner: Scanner, shares: Floats, entries: Ints) -> int:
    """Run through all but the last entry, with a cut wherever the next one's rank differs."""
    running, firsts, seconds, keys = (
        scanner.sums[RUNNING],
        scanner.run[0],
        scanner.run[1],
        scanner.keys,
    )
    first, second, cuts, entry = running[0], running[1], 0, entries[0]
    for i in range(1, len(entries)):
        first += shares[row_of(entry), 0]
        second += shares[row_of(entry), 1]
        firsts[at(cuts)], seconds[at(cuts)], keys[at(cuts)] = first, second, rank_of(entry)
        cuts += rank_of(entries[i]) != rank_of(entry)
        entry = entries[i]
    running[0], running[1] = first, second
    return cuts


@inline
def _load_classes(scanner: Scanner, shares: Floats, entries: Ints) -> int:
    running, cuts = lanes_of(scanner, RUNNING), 0
    for i in range(len(entries) - 1):
        add_entry(False, shares, entries[i], running, 0)
        if rank_of(entries[i]) != rank_of(entries[i + 1]):
            for k in range(len(running)):
                scanner.run[k, at(cuts)] = running[k]
            scanner.keys[at(cuts)], cuts = rank_of(entries[i]), cuts + 1
    return cuts


@inline
def search_order(
    scanner: Scanner, rules: Record, shares: Floats, entries: Ints, best: Record
) -> None:
    """Improve `best` with every cut of an ordered feature. The TOTAL sums are in place."""
    focus, known = scanner.focus, known_part(entries)
    if not len(known) or rank_of(entries[0]) == rank_of(entries[len(entries) - 1]):
        return
    two_lanes = has_two_lanes(focus)
    if len(known) < len(entries) or focus.absent_weight != 0:
        fill(lanes_of(scanner, ABSENT), 0.0)
        for i in range(len(known), len(entries)):
            add_entry(two_lanes, shares, entries[i], scanner.sums[ABSENT], 0)
        focus_on_feature(scanner)
    min_leaf = focus.min_leaf
    if rules.by_gain_ratio:
        focus.min_leaf = least_side(rules, focus.scored_weight)
    start_run(scanner)
    for start in range(0, len(known) - 1, RUN_LENGTH):
        tile = known[start : start + RUN_LENGTH + 1]
        if two_lanes:
            cuts = _load_two_lanes(scanner, shares, tile)
        else:
            cuts = _load_classes(scanner, shares, tile)
        scan(scanner, 0, cuts, best)
    focus.min_leaf = min_leaf
    if len(known) < len(entries):
        try_missing_apart(scanner, best)
    if rules.by_gain_ratio:
        note_split_info(scanner, best)


@helper
def sum_by_level(
    scanner: Scanner, shares: Floats, entries: Ints, buckets: Floats, levels: Ints
) -> int:
    """A bucket for each level met, named in `levels`, then one for missing values.

    Returns the length of `buckets` that they fill.
    """
    width, two_lanes = scanner.focus.lanes, has_two_lanes(scanner.focus)
    count, level, first, second = 0, -1, 0.0, 0.0
    for entry in entries:
        if rank_of(entry) != level:
            levels[count] = level = rank_of(entry)
            fill(buckets[count * width : (count + 1) * width], 0.0)
            count, first, second = count + 1, 0.0, 0.0
        place, row = (count - 1) * width, row_of(entry)
        if two_lanes:  # Sums in registers do not wait for the last store.
            first, second = first + shares[row, 0], second + shares[row, 1]
            buckets[at(place)], buckets[at(place + 1)] = first, second
        else:
            add_entry(False, shares, entry, buckets, place)
    if level != NO_RANK:
        fill(buckets[count * width : (count + 1) * width], 0.0)
        count += 1
    return count * width

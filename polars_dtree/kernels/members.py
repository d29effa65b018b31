"""The rows of each node: their summary, and their division among its children."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Floats,
    Ints,
    Record,
    Records,
    Rows,
    SmallInts,
    at,
    fill,
    whole,
)
from polars_dtree.kernels.criteria import is_numeric, log2, steered_weight, weight_of
from polars_dtree.kernels.intrinsics import add_four
from polars_dtree.kernels.jit import helper, inline, kernel, summing
from polars_dtree.kernels.nodes import UNROUTED, Nodes
from polars_dtree.kernels.rules import ENTROPY, GINI, MOMENTS, POISSON


class Members(NamedTuple):
    """Rows in node order. Depths alternate between the two halves, so nothing is copied back."""

    rows: Rows
    targets: Floats  # A class's number, or the value.
    weights: Floats  # Empty where every weight is 1.


def new_members(capacity: int, weighted: bool) -> Members:
    size = 2 * capacity
    return Members(np.empty(size, np.uint32), np.empty(size), np.empty(size * weighted))


def members_of(targets: np.ndarray, weights: Floats | None, rows: Rows | None) -> Members:
    """Some rows of a table, or all of them, in the first half."""
    size, used = (len(targets), slice(None)) if rows is None else (len(rows), rows)
    members = new_members(size, weights is not None)
    members.rows[:size] = np.arange(size, dtype=np.uint32) if rows is None else rows
    members.targets[:size] = targets[used]
    if weights is not None:
        members.weights[:size] = weights[used]
    return members


@inline
def members_between(members: Members, start: int, end: int) -> Members:
    return Members(members.rows[start:end], members.targets[start:end], members.weights[start:end])


@inline
def weight_at(weights: Floats, i: int) -> float:
    return weights[at(i)] if len(weights) else 1.0


@inline
def add_row(numeric: bool, buckets: Floats, place: int, target: float, weight: float) -> None:
    """Add a row to the bucket that starts at `place`. A numeric target is already centred."""
    if numeric:
        add_four(buckets, place, (weight, weight * target, weight * target * target, 1.0))
    else:
        buckets[at(place + whole(target))] += weight


@inline
def _count_rows(places: Ints, buckets: Floats) -> None:
    """Four to a turn, as many CPUs hold back every read until they know where a write goes."""
    i = 0
    while i + 4 <= len(places):
        a, b, c, d = places[at(i)], places[at(i + 1)], places[at(i + 2)], places[at(i + 3)]
        buckets[at(a)] += 1.0
        buckets[at(b)] += 1.0
        buckets[at(c)] += 1.0
        buckets[at(d)] += 1.0
        i += 4
    for j in range(i, len(places)):
        buckets[at(places[at(j)])] += 1.0


@helper
def add_rows(
    rules: Record, targets: Floats, weights: Floats, centre: float, found: Ints, buckets: Floats
) -> None:
    """Add each row to the bucket that `found` names. Overwrites `found`."""
    if is_numeric(rules.criterion):
        for i in range(len(found)):
            add_row(True, buckets, found[i] * MOMENTS, targets[i] - centre, weight_at(weights, i))
        return
    lanes = np.uint32(rules.lanes)  # Narrow numbers vectorise on more CPUs.
    for i in range(len(found)):
        found[i] = np.uint32(found[i]) * lanes + np.uint32(np.int32(targets[i]))
    if len(weights):
        for i in range(len(found)):
            buckets[at(found[i])] += weights[i]
    else:
        _count_rows(found, buckets)


@summing
def _moments(targets: Floats, weights: Floats, centre: float) -> tuple[float, float, float]:
    weight = total = squares = 0.0
    if len(weights):
        for i in range(len(targets)):
            residual = targets[i] - centre
            weight += weights[i]
            total += weights[i] * residual
            squares += weights[i] * residual * residual
        return weight, total, squares
    for i in range(len(targets)):
        residual = targets[i] - centre
        total += residual
        squares += residual * residual
    return float(len(targets)), total, squares


@inline
def _summarise_numbers(node: Record, criterion: int, targets: Floats, weights: Floats) -> None:
    # Starting from one of the values makes a constant's mean exact, and its error exactly 0.
    weight, total, _ = _moments(targets, weights, targets[0])
    node.mean = targets[0] + total / weight
    node.weight = node.steered = weight
    node.error = node.loss = _moments(targets, weights, node.mean)[2]
    if criterion == POISSON and node.error > 0:
        deviance = 0.0
        for i in range(len(targets)):
            deviance += weight_at(weights, i) * targets[i] * log2(targets[i] / node.mean)
        node.loss = max(deviance * np.log(2.0), 0.0)


@helper
def summarise_counts(node: Record, criterion: int, counts: Floats, steer: Floats) -> None:
    node.weight, node.steered = weight_of(GINI, counts), steered_weight(counts, steer)
    loss = error = most = 0.0
    for k in range(len(counts)):
        count = counts[k] * steer[k]
        if count > 0:
            share = count / node.steered
            loss += count * (-log2(share) if criterion == ENTROPY else 1 - share)
            error += min(count, most)
            most = max(count, most)
    node.loss, node.error, node.mean = loss, error, 0.0


@helper
def summarise(tree: Nodes, index: int, members: Members, criterion: int, steer: Floats) -> None:
    """Fill in a node's weight, mean or counts, loss and error from its members."""
    node, counts = tree.nodes[index], tree.counts[index]
    targets = members.targets[node.start : node.end]
    weights = members.weights[node.start : node.end]
    if is_numeric(criterion) and len(targets):
        _summarise_numbers(node, criterion, targets, weights)
        return
    fill(counts, 0.0)
    if len(counts) == 2 and not len(weights):
        counts[1] = _moments(targets, weights, 0.0)[1]
        counts[0] = len(targets) - counts[1]
    else:
        for i in range(len(targets)):
            add_row(False, counts, 0, targets[i], weight_at(weights, i))
    summarise_counts(node, criterion, counts, steer)


@kernel
def summarise_root(tree: Nodes, members: Members, rules: Record, steer: Floats) -> None:
    summarise(tree, 0, members, rules.criterion, steer)


@inline
def _join_numbers(node: Record, part: Record, criterion: int) -> None:
    weight = node.weight + part.weight
    mean = (
        part.mean
        if node.weight == 0
        else node.mean + (part.mean - node.mean) * (part.weight / weight)
    )
    between = (part.mean - node.mean) ** 2 * (node.weight / weight) * part.weight
    node.error += part.error + between
    if criterion == POISSON and between > 0:
        between = node.weight * node.mean * log2(node.mean / mean)
        between = max(between + part.weight * part.mean * log2(part.mean / mean), 0.0) * np.log(2.0)
    node.loss += part.loss + between
    node.mean, node.weight, node.steered = mean, weight, weight


@kernel
def join_summaries(
    nodes: Records, counts: Floats, parts: Records, part_counts: Floats, rules: Record,
    steer: Floats,
) -> None:  # fmt: skip
    """Add to each node the summary of some more of its rows. Its `end` counts them."""
    for i in range(len(nodes)):
        nodes[i].end += parts[i].end - parts[i].start
        if not is_numeric(rules.criterion):
            for k in range(counts.shape[1]):
                counts[i, k] += part_counts[i, k]
            summarise_counts(nodes[i], rules.criterion, counts[i], steer)
        elif parts[i].weight > 0:
            _join_numbers(nodes[i], parts[i], rules.criterion)


@kernel
def note_heaviest(tree: Nodes, indices: Ints) -> None:
    for index in indices:
        _note_heaviest(tree, tree.nodes[index])


@inline
def _note_heaviest(tree: Nodes, node: Record) -> None:
    children, node.heaviest = children_of(tree, node), 0
    for branch in range(len(children)):
        if children[branch].weight > children[node.heaviest].weight:
            node.heaviest = branch


@inline
def children_of(tree: Nodes, node: Record) -> Records:
    return tree.nodes[node.first_child : node.first_child + node.branches]


@inline
def leave_missing(*_: object) -> bool:
    """Stands in for the step that places UNROUTED members, in kernels that have no surrogates."""
    return True


@helper
def place_children(children: Records, sides: SmallInts, destination: int) -> int:
    """Give each child a range of members from `destination` on; return the UNROUTED rows' count.

    `sides` has each member's branch. An UNROUTED member joins every child that has others.
    """
    unrouted = second = 0
    for i in range(len(sides)):
        unrouted += sides[i] == UNROUTED
        second += sides[i] == 1
    if len(children) == 2:
        children[0].end, children[1].end = len(sides) - unrouted - second, second
    else:
        for branch in range(len(children)):
            children[branch].end = 0
        for i in range(len(sides)):
            if sides[i] != UNROUTED:
                children[at(sides[i])].end += 1
    for branch in range(len(children)):
        child = children[branch]
        child.start = destination
        destination += child.end + unrouted if child.end else 0
        child.end = destination
    return unrouted


@inline
def next_place(side: int, left: int, right: int) -> tuple[int, int, int]:
    """Where an item of a two-way partition goes, and the two sides' next places. No branch."""
    return left + side * (right - left), left + 1 - side, right + side


@inline
def _move(rows: Rows, values: Floats, source: int, destination: int) -> None:
    rows[at(destination)], values[at(destination)] = rows[at(source)], values[at(source)]


@helper
def _move_two_ways(
    rows: Rows, values: Floats, start: int, sides: SmallInts, left: int, right: int
) -> None:
    """Four to a turn, for the reason that `_count_rows` gives."""
    i = 0
    while i + 4 <= len(sides):
        a, left, right = next_place(whole(sides[at(i)]), left, right)
        b, left, right = next_place(whole(sides[at(i + 1)]), left, right)
        c, left, right = next_place(whole(sides[at(i + 2)]), left, right)
        d, left, right = next_place(whole(sides[at(i + 3)]), left, right)
        _move(rows, values, start + i, a)
        _move(rows, values, start + i + 1, b)
        _move(rows, values, start + i + 2, c)
        _move(rows, values, start + i + 3, d)
        i += 4
    for j in range(i, len(sides)):
        a, left, right = next_place(whole(sides[at(j)]), left, right)
        _move(rows, values, start + j, a)


@helper
def _move_many_ways(members: Members, start: int, sides: SmallInts, children: Records) -> None:
    """An UNROUTED member's weight is shared out as the other members' weight is."""
    rows, targets, weights = members
    known = 0.0
    for branch in range(len(children)):
        children[branch].end, children[branch].weight = children[branch].start, 0.0
    for i in range(len(sides)):
        if sides[i] != UNROUTED:
            children[at(sides[i])].weight += weight_at(weights, start + i)
            known += weight_at(weights, start + i)
    for i in range(len(sides)):
        is_shared = sides[i] == UNROUTED
        first = 0 if is_shared else whole(sides[i])
        for branch in range(first, len(children) if is_shared else first + 1):
            child = children[at(branch)]
            if child.weight > 0:
                rows[child.end], targets[child.end] = rows[start + i], targets[start + i]
                if len(weights):
                    share = child.weight / known if is_shared else 1.0
                    weights[child.end] = max(weights[start + i] * share, 1e-300)
                child.end += 1


@helper
def fill_children(
    tree: Nodes, node: Record, members: Members, sides: SmallInts, criterion: int, steer: Floats
) -> None:
    """Move a node's members to the places that its children were given, keeping their order."""
    children = children_of(tree, node)
    if len(children) == 2 and children[1].end - children[0].start == len(sides):
        left, right = children[0].start, children[1].start
        _move_two_ways(members.rows, members.targets, node.start, sides, left, right)
        if len(members.weights):
            _move_two_ways(members.rows, members.weights, node.start, sides, left, right)
    else:
        _move_many_ways(members, node.start, sides, children)
    for branch in range(len(children)):
        summarise(tree, node.first_child + branch, members, criterion, steer)
    _note_heaviest(tree, node)

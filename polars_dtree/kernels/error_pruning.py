"""C4.5's pruning: by a pessimistic estimate of each leaf's errors, with subtree raising."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import Floats, Ints, Record, SmallInts, at, record_type, whole
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.members import (
    Members,
    children_of,
    fill_children,
    place_children,
    weight_at,
)
from polars_dtree.kernels.nodes import UNROUTED, Nodes
from polars_dtree.kernels.routing import branch_by_surrogates, branch_for
from polars_dtree.kernels.tasks import Tasks, is_cancelled

# A simpler tree is preferred unless it is worse by more than this many errors.
_MARGIN = 0.1 + 1e-6
_OUT_OF_ROOM = -1

PESSIMISM = record_type(
    confidence=np.float64,
    z=np.float64,  # The normal quantile at 1 - confidence.
    raising=np.bool_,
    blends=np.bool_,
    criterion=np.int64,
    rows_per_weight=np.float64,  # Undoes the shrinking of weights by class weights.
)


class Training(NamedTuple):
    """The training rows. Members are a stack, on which a node's children lie above it."""

    keys: Ints  # [feature, row]
    members: Members
    sides: SmallInts
    steer: Floats


@inline
def _upper_limit(settings: Record, weight: float, errors: float) -> float:
    """The upper confidence limit on a binomial count of at least one error."""
    if errors + 0.5 >= weight:
        return max(weight, errors)
    half, z = errors + 0.5, settings.z
    spread = z * np.sqrt(half * (1 - half / weight) + z * z / 4)
    return weight * (half + z * z / 2 + spread) / (weight + z * z)


@helper
def _estimate(settings: Record, node: Record) -> float:
    """The errors expected of a node as a leaf."""
    weight, errors = node.steered * settings.rows_per_weight, node.error * settings.rows_per_weight
    if weight < 1e-6:
        return 0.0
    if errors >= 1:
        return _upper_limit(settings, weight, errors)
    flawless = weight * (1 - settings.confidence ** (1 / weight))
    return flawless + errors * (_upper_limit(settings, weight, 1.0) - flawless)


@inline
def _place_unrouted(tree: Nodes, node: Record, rows: Training, sides: SmallInts) -> None:
    """Without blending, they follow a surrogate, or else the branch that is now heaviest."""
    children, heaviest = children_of(tree, node), 0
    for branch in range(len(children)):
        children[branch].weight = 0.0
    for i in range(len(sides)):
        if sides[i] == UNROUTED:
            row = whole(rows.members.rows[node.start + i])
            sides[i] = branch_by_surrogates(tree, node, rows.keys, row)
        if sides[i] != UNROUTED:
            children[sides[i]].weight += weight_at(rows.members.weights, node.start + i)
    for branch in range(len(children)):
        heaviest = branch if children[branch].weight > children[heaviest].weight else heaviest
    for i in range(len(sides)):
        sides[i] = heaviest if sides[i] == UNROUTED else sides[i]


@helper
def _hand_down(tree: Nodes, index: int, settings: Record, rows: Training, free: int) -> int:
    """Divide a node's members among its children, from `free` on. Returns what is then free."""
    node, members = tree.nodes[index], rows.members
    sides, children = rows.sides[: node.end - node.start], children_of(tree, node)
    for i in range(len(sides)):
        sides[i] = branch_for(tree, index, rows.keys, whole(members.rows[at(node.start + i)]))
    if not settings.blends:
        _place_unrouted(tree, node, rows, sides)
    place_children(children, sides, free)
    free = children[len(children) - 1].end
    if free > len(members.rows):
        return _OUT_OF_ROOM
    fill_children(tree, node, members, sides, settings.criterion, rows.steer)
    return free


@inline
def _take_split(node: Record, other: Record) -> None:
    node.first_child, node.branches = other.first_child, other.branches
    node.first_surrogate, node.surrogates = other.first_surrogate, other.surrogates


@helper
def _estimate_raised(
    tree: Nodes,
    trial: Nodes,
    index: int,
    child: int,
    settings: Record,
    rows: Training,
    free: int,
    pending: Ints,
    limit: float,
) -> float:
    """The errors expected of a child's subtree, given all its parent's rows. NaN if out of room.

    Counts go to `trial`, so the tree's stay as they are. It gives up once past `limit`.
    """
    trial.nodes[child] = tree.nodes[index]
    pending[0, 0], pending[0, 1], top, errors = child, free, 1, 0.0
    while top and errors <= limit:
        top -= 1
        current, node = pending[top, 0], trial.nodes[pending[top, 0]]
        _take_split(node, tree.nodes[current])
        if not node.branches or node.start == node.end:
            errors += _estimate(settings, node)
            continue
        free = _hand_down(trial, current, settings, rows, pending[top, 1])
        if free == _OUT_OF_ROOM:
            return np.nan
        for below in range(node.first_child, node.first_child + node.branches):
            pending[top, 0], pending[top, 1], top = below, free, top + 1
    return errors


@inline
def _last_heaviest(tree: Nodes, node: Record) -> int:
    heaviest = whole(node.first_child)
    for child in range(node.first_child, node.first_child + node.branches):
        if tree.nodes[child].weight >= tree.nodes[heaviest].weight - 1e-6:
            heaviest = child
    return heaviest


@kernel
def prune_by_error(
    tree: Nodes,
    trial: Nodes,
    settings: Record,
    rows: Training,
    estimates: Floats,
    stack: Ints,
    tasks: Tasks,
) -> bool:
    """Prune bottom up. False if `rows.members` is too short; the tree is then spoilt.

    Each entry of `stack` is a node, the first free member, and whether its children are done.
    """
    stack[0, 0], stack[0, 1], stack[0, 2], top = 0, tree.nodes[0].end, False, 1
    while top:
        if is_cancelled(tasks):
            break
        index, free, is_ready = stack[top - 1, 0], stack[top - 1, 1], stack[top - 1, 2]
        node = tree.nodes[index]
        if node.branches and not is_ready:
            stack[top - 1, 2] = True
            if settings.raising:
                free = _hand_down(tree, index, settings, rows, free)
                if free == _OUT_OF_ROOM:
                    return False
            for child in range(node.first_child, node.first_child + node.branches):
                stack[top, 0], stack[top, 1], stack[top, 2], top = child, free, False, top + 1
            continue
        as_leaf, as_is, raised = _estimate(settings, node), 0.0, np.inf
        for child in range(node.first_child, node.first_child + node.branches):
            as_is += estimates[child]
        heaviest = _last_heaviest(tree, node) if node.branches else index
        if settings.raising and tree.nodes[heaviest].branches:
            raised = _estimate_raised(
                tree, trial, index, heaviest, settings, rows, free, stack[top:], as_is + _MARGIN
            )
            if np.isnan(raised):
                return False
        if not node.branches or as_leaf <= min(as_is, raised) + _MARGIN:
            node.branches, estimates[index], top = 0, as_leaf, top - 1
        elif raised <= as_is + _MARGIN:
            _take_split(node, tree.nodes[heaviest])
            tree.tests[index], stack[top - 1, 2] = tree.tests[heaviest], False
        else:
            estimates[index], top = as_is, top - 1
    return True

"""Surrogates for a binned table's nodes: the steps around the search for them."""

from __future__ import annotations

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
from polars_dtree.kernels.batches import Batch
from polars_dtree.kernels.bins import holds_one_value
from polars_dtree.kernels.choice import set_level_sets
from polars_dtree.kernels.criteria import weight_of
from polars_dtree.kernels.edges import bins_beside, load_sides
from polars_dtree.kernels.gather import Picks, pick_open, read_picked_keys
from polars_dtree.kernels.histograms import TILE, Binned
from polars_dtree.kernels.jit import helper, inline, kernel
from polars_dtree.kernels.keys import LAST_KEY, MISSING, tighten
from polars_dtree.kernels.levels import PRESENT, LevelSpace
from polars_dtree.kernels.members import Members, members_between, next_place
from polars_dtree.kernels.nodes import UNROUTED, Nodes, branch_of, surrogates_of
from polars_dtree.kernels.partition import divide_each, find_sides, other_half
from polars_dtree.kernels.refine import CLOSED
from polars_dtree.kernels.surrogates import (
    add_surrogate,
    count_votes,
    heavier_side,
    reserve_surrogates,
    summarise_votes,
)
from polars_dtree.kernels.tasks import Tasks, next_task


@inline
def _line_up(
    own: Members, sides: SmallInts, larger: int, places: tuple[int, int, int], members: Members
) -> None:
    unrouted, smaller, other = places
    for i in range(len(sides)):
        if sides[i] == UNROUTED:
            place, side, unrouted = unrouted, larger, unrouted + 1
        else:
            side = whole(sides[i])
            place, smaller, other = next_place(side ^ larger ^ 1, smaller, other)
        members.rows[at(place)], members.targets[at(place)] = own.rows[i], side
        if len(own.weights):
            members.weights[at(place)] = own.weights[i]


@kernel
def cast_votes(
    table: Binned, members: Members, tree: Nodes, indices: Ints, beside: Ints, votes: Records,
    minorities: Records, scratch: SmallInts, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    """Write each node's members, with their sides as targets, where its children will go.

        UNROUTED | the smaller side | the larger side
        ---------- minority -------
                   --------------- vote -------------

    In the minority, UNROUTED members pass for the larger side, which is its `heaviest`.
    """
    while True:
        task = next_task(tasks)
        if task < 0:
            return
        node, test = tree.nodes[indices[task]], tree.tests[indices[task]]
        own, vote, minority = (
            members_between(members, node.start, node.end),
            votes[task],
            minorities[task],
        )
        sides = find_sides(table, tree, test, beside[task], own.rows, scratch, picks)
        lefts, rights = count_votes(sides, own.weights[:0])
        left, right = count_votes(sides, own.weights) if len(own.weights) else (lefts, rights)
        summarise_votes(vote, left, right, own.weights)
        minority.start, minority.heaviest = other_half(members, node), rights > lefts
        vote.end = minority.start + len(sides)
        vote.start, minority.end = (
            vote.end - whole(lefts + rights),
            vote.end - whole(max(lefts, rights)),
        )
        places = minority.start, vote.start, minority.end
        _line_up(own, sides, whole(minority.heaviest), places, members)


@kernel
def add_majorities(
    histograms: Floats, slots: Ints, rules: Record, minorities: Records, votes: Floats
) -> None:
    """Turn each minority's histogram into its vote's: the larger side is the rest of the node."""
    for i, slot in enumerate(slots):
        own, vote, larger = histograms[slot], votes[i], minorities[i].heaviest
        for code in range(len(vote) // 2):
            weight = weight_of(rules.criterion, own[code * rules.lanes : (code + 1) * rules.lanes])
            vote[2 * code + larger] = weight - vote[2 * code] - vote[2 * code + 1]


@inline
def _tighten_cut(
    table: Binned, test: Record, present: Ints, rows: Rows, places: Ints, picks: Picks
) -> None:
    """Give the test the keys on either side of its cut among `rows`, whose bins are `present`."""
    feature, below, above, is_known = whole(test.feature), -MISSING - 1, LAST_KEY, True
    edges, beside = table.edges[feature], bins_beside(test.cut, table.edges[feature], present)
    fill(places[: table.features[feature].bins], CLOSED)
    for code in beside:
        if holds_one_value(edges, code):
            below, above = tighten(edges[code], test.cut, below, above)
        else:
            places[code], is_known = 0, False
    for start in range(0, 0 if is_known else len(rows), TILE):
        for key in picks.keys[: pick_open(table, rows, start, feature, places, picks)]:
            below, above = tighten(key, test.cut, below, above)
    test.cut, test.above = below, above


@kernel
def record_surrogates(
    table: Binned, members: Members, batch: Batch, voting: Record, tree: Nodes, indices: Ints,
    space: LevelSpace, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    """Give each node the best candidates of its vote. The tree has room for them all."""
    while True:
        i = next_task(tasks)
        if i < 0:
            return
        node, vote = tree.nodes[indices[i]], batch.nodes[i]
        reserve_surrogates(tree, node)
        while True:
            feature = add_surrogate(tree, node, voting, vote, batch.candidates[i])
            if feature < 0:
                break
            test = surrogates_of(tree, node)[node.surrogates - 1]
            present = load_sides(batch, voting, i, feature, space)
            if batch.features[feature].levels:
                set_level_sets(tree, test, space, present, 0)
            else:
                voters = members.rows[vote.start : vote.end]
                _tighten_cut(table, test, present, voters, space.table[PRESENT], picks)


@helper
def _route_by_surrogates(
    table: Binned, tree: Nodes, node: Record, own: Members, sides: SmallInts, picks: Picks
) -> None:
    """Place each UNROUTED row by the first surrogate that can, or else on the heavier side.

    Those rows did not vote, so they may also narrow the gap above a surrogate's cut.
    """
    is_any_unrouted = False
    for start in range(0, len(sides), TILE):
        count = 0
        for i in range(start, min(start + TILE, len(sides))):
            if sides[at(i)] == UNROUTED:
                picks.positions[count], count, is_any_unrouted = i, count + 1, True
        for test in surrogates_of(tree, node):
            read_picked_keys(table, whole(test.feature), own.rows, picks, count)
            for j in range(count):
                test.above = tighten(picks.keys[j], test.cut, test.cut, test.above)[1]
                if sides[picks.positions[j]] == UNROUTED:
                    sides[picks.positions[j]] = branch_of(test, tree.levels, picks.keys[j])
    if is_any_unrouted:
        heavier = heavier_side(sides, own.weights)
        for i in range(len(sides)):
            sides[i] = heavier if sides[i] == UNROUTED else sides[i]


@kernel
def apply_splits_with_surrogates(
    table: Binned, members: Members, tree: Nodes, indices: Ints, beside: Ints, rules: Record,
    steer: Floats, scratch: SmallInts, picks: Picks, tasks: Tasks,
) -> None:  # fmt: skip
    """As `apply_splits`. It stands apart so that other fits need not compile it."""
    divide_each(
        table, members, tree, indices, beside, rules, steer, scratch, picks, tasks,
        _route_by_surrogates,
    )  # fmt: skip

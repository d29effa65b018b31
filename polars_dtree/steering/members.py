"""Which rows reach a node, and how much of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.checks import whole_number
from polars_dtree.errors import OptionError
from polars_dtree.kernels.arrays import Floats, Ints, Rows
from polars_dtree.model.conditions import Split
from polars_dtree.model.description import Description
from polars_dtree.model.tree import Tree, first_largest
from polars_dtree.scoring.router import Router
from polars_dtree.workers import Workers


class Members(NamedTuple):
    rows: Rows  # Ascending.
    shares: Floats  # Below 1 where a missing value sent a row down every branch.

    @staticmethod
    def whole(rows: Rows) -> Members:
        return Members(rows, np.ones(len(rows)))

    def take(self, places: np.ndarray) -> Members:
        return Members(self.rows[places], self.shares[places])


def node_of(tree: Tree, node: object) -> int:
    number = whole_number("node", node, 0)
    if number >= len(tree):
        raise OptionError(
            f"the tree has no node {number}: its last is {len(tree) - 1}. Each new tree numbers "
            "its nodes afresh, so look the number up in the tree that you pass"
        )
    return number


def branches_taken(
    split: Split, description: Description, frame: pl.DataFrame, rows: Rows, workers: Workers
) -> Ints:
    """Each row's branch, or `split.branches` if neither the split nor a surrogate places it."""
    # The router sends such rows down the heaviest branch, so they get a spare one with all weight.
    depth = np.minimum(np.arange(split.branches + 2), 1)
    blank, n = np.zeros(len(depth)), np.append(np.zeros(len(depth) - 1), 1)
    one_route = replace(description, classes=(), options={"missing": "learn"})
    splits = [split, *[None] * (len(depth) - 1)]
    router = Router(Tree(one_route, depth - 1, depth, n, blank, blank, blank, blank, splits))
    inputs = [frame.get_column(name).gather(rows) for name in router.names]
    return router.route(inputs, len(rows), workers).leaves.astype(np.int64) - 1


def divide(members: Members, taken: Ints, weights: Floats, blends: bool) -> Iterator[Members]:
    """The members of each branch. The branches' weights say where unplaced rows go."""
    ends = np.cumsum(np.bincount(taken, minlength=len(weights)))[: len(weights)]
    *placed, unplaced = np.split(np.argsort(taken, kind="stable"), ends)
    heaviest = first_largest(weights[None])[0]
    parts = weights / weights.sum() if blends else np.arange(len(weights)) == heaviest
    for places, part in zip(placed, parts, strict=True):
        if part and len(unplaced):
            places = np.sort(np.concatenate([places, unplaced]))
        rows, shares = members.take(places)
        yield Members(rows, np.where(taken[places] == len(weights), shares * part, shares))


def descend(
    tree: Tree, nodes: Sequence[int], frame: pl.DataFrame, rows: Rows, workers: Workers
) -> Iterator[tuple[int, Members]]:
    """Each of some nodes, none below another, with those of `rows` that reach it."""
    wanted = np.cumsum(np.bincount(np.array(nodes, np.int64) + 1, minlength=len(tree) + 1))
    is_on_the_way = wanted[tree.end] > wanted[:-1]
    pending = [(0, Members.whole(rows))] if nodes else []
    while pending:
        node, members = pending.pop()
        split, children = tree.splits[node], tree.children[node]
        if split is None or wanted[node + 1] > wanted[node]:
            yield node, members
            continue
        taken = branches_taken(split, tree.description, frame, members.rows, workers)
        divided = divide(members, taken, tree.n[children], tree.description.blends)
        pending += [pair for pair in zip(children, divided, strict=True) if is_on_the_way[pair[0]]]


def columns_above(tree: Tree, node: int) -> list[str]:
    """The columns that decide whether a row reaches the node."""
    above = np.flatnonzero(tree.end[:node] > node)
    splits = [split for place in above if (split := tree.splits[place])]
    tests = splits + [surrogate.split for split in splits for surrogate in split.surrogates]
    return list(dict.fromkeys(tree.description.features[test.feature].name for test in tests))

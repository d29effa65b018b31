"""Cost-complexity pruning: the nested subtrees that a rising price for each leaf leaves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.growth.grown import preorder
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Flags, Floats, Ints
from polars_dtree.kernels.nodes import Nodes
from polars_dtree.kernels.shape import LINK, find_weakest_links
from polars_dtree.model.tree import Tree
from polars_dtree.pruning.methods import CostComplexity
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers

# Prices this close, as a share of either or of the root's loss, are one price.
_TIE, _NOTHING = 1e-9, 1e-13


class Links(NamedTuple):
    """A tree in preorder, with the price at which each node becomes a leaf."""

    parents: Ints
    losses: Floats
    prices: Floats

    @staticmethod
    def of(parents: Ints, losses: Floats) -> Links:
        size, prices = len(parents), np.empty(len(parents))
        find_weakest_links(parents, losses, np.empty(size, LINK), np.empty(size, np.int64), prices)
        return Links(parents, losses, prices)

    @staticmethod
    def of_model(tree: Tree) -> Links:
        """Losses are for each unit of the root's weight, as `alpha` is."""
        return Links.of(tree.parent, tree.impurity * tree.steered_n / tree.steered_n[0])

    def _reach(self, price: Floats | float) -> Floats:
        return np.asarray(price * (1 + _TIE) + _NOTHING * self.losses[0])

    def are_leaves(self, price: float) -> Flags:
        return self.prices <= self._reach(price)

    def path(self) -> Floats:
        """The lowest price of each nested subtree, from 0 up to that of the root alone."""
        prices = np.unique(self.prices)
        return prices[np.concatenate([[True], prices[1:] > self._reach(prices[:-1])])]

    def sum_over_leaves(self, values: Floats, prices: Floats) -> Floats:
        """For each of some ascending prices, the sum of `values` over that subtree's leaves."""
        starts = np.searchsorted(self._reach(prices), self.prices)
        ends = np.concatenate([[len(prices)], starts[self.parents[1:]]])
        lives, size = starts < ends, len(prices) + 1
        changes = np.bincount(starts[lives], values[lives], size)
        return np.cumsum(changes - np.bincount(ends[lives], values[lives], size))[:-1]

    def leaves(self, prices: Floats) -> Ints:
        return self.sum_over_leaves(np.ones(len(self.parents)), prices).astype(np.int64)


def typical_prices(path: Floats) -> Floats:
    """A price that stands for each subtree of a path: the geometric mean of its range."""
    return np.append(np.sqrt(path[:-1]) * np.sqrt(path[1:]), np.inf)


def links_of(tree: Nodes, loss: str = "loss") -> tuple[Ints, Links]:
    """A grown tree's nodes in preorder, and their links. Losses are totals."""
    order, parents = preorder(tree)
    return order, Links.of(parents, tree.nodes[loss][order])


def prune_at(tree: Nodes, price: float, loss: str = "loss") -> None:
    order, links = links_of(tree, loss)
    tree.nodes["branches"][order[links.are_leaves(price)]] = 0


def grow_at_price(
    problem: Problem, source: Source, workers: Workers, method: CostComplexity
) -> Nodes:
    by_error = method.loss == "error" or (method.loss is None and method.cp is not None)
    loss = "error" if by_error else "loss"

    def price(growth: Growth) -> float:
        root = growth.tree.nodes[0]
        return root["steered"] * method.alpha if method.cp is None else root[loss] * method.cp

    def limit(growth: Growth) -> None:
        # No subtree can save more than its root's whole loss. But a leaf budget and C4.5's
        # collapsing come before pruning, and must see the whole tree.
        if problem.options.max_leaves is None and not problem.options.preset.collapses:
            growth.rules[f"min_{loss}"] = price(growth)

    growth = problem.grow(source, workers, limit)
    if method.alpha != 0:
        prune_at(growth.tree, price(growth), loss)
    return growth.tree

"""A tree in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_dtree.kernels.arrays import Flags, Floats, Ints
from polars_dtree.model.conditions import Condition, Split, branch_conditions
from polars_dtree.model.description import Description
from polars_dtree.model.values import at_places, show_values, typed

# Weights and rates this close are equal, and the first wins. Fractional rows sum inexactly.
TIE = 1e-9


def first_largest(values: Floats) -> Ints:
    """The column of each row's largest value; the first, among equals."""
    return np.argmax(values >= values.max(axis=1, keepdims=True) * (1 - TIE), axis=1)


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in preorder, so a subtree is a range and a parent comes before its children."""

    description: Description
    parent: Ints  # -1 at the root.
    depth: Ints
    n: Floats
    counts: Floats  # [node, class]; no columns for regression.
    mean: Floats  # Of a numeric target.
    impurity: Floats
    gain: Floats  # NaN at a leaf.
    splits: list[Split | None]
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # For the layers above.

    def __len__(self) -> int:
        return len(self.splits)

    @cached_property
    def branches(self) -> Ints:
        return np.bincount(self.parent[1:], minlength=len(self))

    @cached_property
    def is_leaf(self) -> Flags:
        return self.branches == 0

    @cached_property
    def by_parent(self) -> Ints:
        """The root, and then the children of each node in turn."""
        return np.argsort(self.parent, kind="stable")

    @cached_property
    def children(self) -> list[list[int]]:
        """Each node's, in branch order."""
        children: list[list[int]] = [[] for _ in self.splits]
        for node, parent in enumerate(self.parent[1:].tolist(), 1):
            children[parent].append(node)
        return children

    @cached_property
    def end(self) -> Ints:
        """A node's subtree is the nodes from itself up to its end."""
        end = list(range(1, len(self) + 1))
        for node in range(len(self) - 1, -1, -1):
            if self.children[node]:
                end[node] = end[self.children[node][-1]]
        return np.array(end)

    @cached_property
    def heaviest(self) -> list[int]:
        """Each node's branch of most weight; the first, among equals."""
        heaviest, inner = np.zeros(len(self), np.int64), ~self.is_leaf
        if len(self) > 1:
            branches, n = self.branches[inner], self.n[self.by_parent[1:]]
            firsts = np.cumsum(branches) - branches
            tops = np.flatnonzero(n * (1 + TIE) >= np.maximum.reduceat(n, firsts).repeat(branches))
            heaviest[inner] = tops[np.searchsorted(tops, firsts)] - firsts
        return heaviest.tolist()

    @cached_property
    def fallbacks(self) -> Sequence[int | None]:
        """The branch of the values that each node's split cannot place. A blend has none."""
        return [None] * len(self) if self.description.blends else self.heaviest

    @cached_property
    def conditions(self) -> list[Condition | None]:
        """The condition that leads to each node from its parent.

        It is the whole truth unless the tree blends or the split has surrogates. Then it passes
        only the values that the split itself places.
        """
        conditions: list[Condition | None] = [None] * len(self)
        for split, children, fallback in zip(
            self.splits, self.children, self.fallbacks, strict=True
        ):
            if split is not None:
                for child, condition in zip(
                    children, branch_conditions(split, fallback), strict=True
                ):
                    conditions[child] = condition
        return conditions

    @cached_property
    def tested(self) -> list[int]:
        """The features that a split or a surrogate reads."""
        return sorted({test.feature for test in self.tests})

    @cached_property
    def tests(self) -> list[Split]:
        """Every split, then every surrogate's."""
        splits = [split for split in self.splits if split is not None]
        return splits + [surrogate.split for split in splits for surrogate in split.surrogates]

    @cached_property
    def values(self) -> Floats:
        """[node, class] rates, or [node, 1] means. An empty leaf has its parent's."""
        if not self.description.is_classifier:
            return self.mean[:, None]
        counts = self.counts[np.where(self.n > 0, np.arange(len(self)), self.parent)]
        return counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def steered_n(self) -> Floats:
        """Weights with class weights applied: what `impurity` and `gain` are averages over."""
        weights = self.description.class_weights
        return self.counts @ np.array(weights) if weights else self.n

    @cached_property
    def classes(self) -> pl.Series:
        return typed(self.description.classes, self.description.dtype)

    @cached_property
    def class_names(self) -> list[str]:
        """The fields of `counts` and of predicted rates."""
        if self.description.dtype.is_temporal() or self.description.dtype.is_integer():
            return show_values(self.description.classes, self.description.dtype)
        return self.classes.cast(pl.String).to_list()

    @cached_property
    def predictions(self) -> pl.Series:
        return self.predictions_for(self.values)

    def labels_for(self, rates: Floats) -> Ints:
        return first_largest(rates * np.array(self.description.class_weights))

    def predictions_for(self, values: Floats) -> pl.Series:
        if self.description.is_classifier:
            return at_places(self.classes, self.labels_for(values))
        return pl.Series(values[:, 0].copy())

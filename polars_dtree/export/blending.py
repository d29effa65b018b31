"""C4.5's blend as a formula, in which each subtree stands once.

A split in two is `left × w + right × (1 − w)`, where w is 1 or 0 if the split can place the row,
and the left's share of the training weight if not. A wider split is a balanced tree of such
pairs, whose shares multiply out to each branch's own. In a mean, all the leaves of a wide split
are one side, a list of cases: databases are slow to plan a pair for each.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np
import polars as pl

from polars_dtree.errors import DataError
from polars_dtree.export.logic import Language, Term, passes
from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.conditions import Condition
from polars_dtree.model.tree import TIE, Tree

# Scores are integers below this, so that the sum of four still fits in 64 bits.
_UNREACHED = 2**61 - 1
# How much deeper a parser reads the later terms of a list than its first.
_LATER_NESTING = 2


class _Fold(NamedTuple):
    operator: str  # Applies a factor to a term.
    nesting: int  # What a join adds.
    width: int  # Until a join has so many terms, a factor is applied to each, to save a level.


_SUM, _LEAST = _Fold("*", nesting=1, width=2), _Fold("+", nesting=3, width=4)


class _Part(NamedTuple, Generic[Term]):
    """A subtree, as terms still to be joined."""

    terms: list[Term]
    nesting: int
    constant: float | None  # If all its leaves are the same.


class _Pair(NamedTuple, Generic[Term]):
    """Two places in the list of leaves and then pairs, with the test and the share of each."""

    sides: tuple[int, int]
    tests: tuple[Term, Term]
    shares: tuple[float, float]


class _Branches(NamedTuple):
    place: int
    conditions: list[Condition]
    weight: float


class _Pairing(Generic[Term]):
    """A tree as pairs. Its ends are its leaves, or if `groups_leaves`, lists of sibling leaves."""

    def __init__(self, language: Language[Term], tree: Tree, groups_leaves: bool) -> None:
        self._language, self._tree = language, tree
        end_of = {leaf: [leaf] for leaf in np.flatnonzero(tree.is_leaf).tolist()}
        for children in tree.children if groups_leaves else ():
            if len(leaves := [child for child in children if child in end_of]) > 2:
                end_of.update(dict.fromkeys(leaves, leaves))
        self.ends = [end for leaf, end in end_of.items() if leaf == end[0]]
        places = {leaf: place for place, end in enumerate(self.ends) for leaf in end}
        self._pairs: list[_Pair[Term]] = []
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            by_place: dict[int, list[int]] = {}
            for child in tree.children[node]:
                by_place.setdefault(places[child], []).append(child)
            parts = [
                _Branches(place, self._conditions(own), float(tree.n[own].sum()))
                for place, own in by_place.items()
            ]
            while len(parts) > 1:
                odd = parts[len(parts) // 2 * 2 :]
                parts = [*map(self._paired, parts[::2], parts[1::2]), *odd]
            places[node] = parts[0].place
        self._root = places[0]

    def _conditions(self, nodes: list[int]) -> list[Condition]:
        return [condition for node in nodes if (condition := self._tree.conditions[node])]

    def mean_at(self, end: list[int], values: Floats) -> _Part[Term]:
        """The value of the leaf that takes a row; or if none does, their mean."""
        number, weights = self._language.number, self._tree.n[end]
        by_value: dict[float, list[int]] = {}
        for leaf in end:
            by_value.setdefault(float(values[leaf]), []).append(leaf)
        if len(by_value) == 1:
            return _Part([number(only := float(values[end[0]]))], 0, only)
        arms = [(self._any_passes(self._conditions(own)), number(v)) for v, own in by_value.items()]
        mean = number(float(weights @ values[end] / weights.sum()))
        return _Part([self._language.cases(arms, mean)], 0, None)

    def _paired(self, left: _Branches, right: _Branches) -> _Branches:
        weight = left.weight + right.weight
        # Without weight, the pair's own share is 0, and how it is divided does not matter.
        shares = (left.weight / weight, right.weight / weight) if weight else (1.0, 0.0)
        tests = self._any_passes(left.conditions), self._any_passes(right.conditions)
        self._pairs.append(_Pair((left.place, right.place), tests, shares))
        place = len(self.ends) + len(self._pairs) - 1
        return _Branches(place, left.conditions + right.conditions, weight)

    def _any_passes(self, conditions: list[Condition]) -> Term:
        if len(conditions) > 1 and conditions[0].levels is not None:
            levels = tuple(level for condition in conditions for level in condition.levels or ())
            missing = any(condition.missing for condition in conditions)
            conditions = [conditions[0]._replace(levels=levels, missing=missing)]
        return self._language.any_of([passes(self._language, one) for one in conditions])

    def factors(
        self, taken: int, not_taken: int, of_share: Callable[[float], float]
    ) -> list[list[Term]]:
        """For each side of each pair, a number that says how much of the row goes there."""
        cases, number = self._language.cases, self._language.number
        yes, no = number(taken), number(not_taken)
        return [
            [
                cases([(tests[side], yes), (tests[1 - side], no)], number(of_share(shares[side])))
                for side in (0, 1)
            ]
            for _, tests, shares in self._pairs
        ]

    def folded(self, ends: list[_Part[Term]], factors: list[list[Term]], fold: _Fold) -> Term:
        """Apply each side's factor to it, and join the sides, from the leaves up to the root."""
        language = self._language
        join = language.total if fold is _SUM else language.least

        def joined(part: _Part[Term]) -> _Part[Term]:
            if len(part.terms) == 1:
                return part
            return _Part([join(part.terms)], part.nesting + fold.nesting, None)

        parts = dict(enumerate(ends))
        for place, (pair, own) in enumerate(zip(self._pairs, factors, strict=True), len(ends)):
            sides = [parts.pop(side) for side in pair.sides]
            if sides[0].constant is not None and sides[0].constant == sides[1].constant:
                parts[place] = sides[0]
                continue
            main = int(sides[1].nesting > sides[0].nesting)
            first = sides[main] if len(sides[main].terms) < fold.width else joined(sides[main])
            last = joined(sides[1 - main])
            terms = [language.operate(term, fold.operator, own[main]) for term in first.terms]
            terms.append(language.operate(last.terms[0], fold.operator, own[1 - main]))
            parts[place] = _Part(terms, max(first.nesting, last.nesting + _LATER_NESTING), None)
            if parts[place].nesting + fold.nesting > language.max_nesting:
                raise DataError(
                    f"this tree blends missing values through {self._tree.depth.max()} levels, "
                    "which nests too deep for an expression. Cut it back with prune(depth=...), "
                    'or fit CART with missing="learn", which exports at any depth'
                )
        return joined(parts[self._root]).terms[0]


class Blend(Generic[Term]):
    def __init__(self, language: Language[Term], tree: Tree) -> None:
        self._language, self._tree = language, tree
        self._leaves = np.flatnonzero(tree.is_leaf)

    @cached_property
    def _weighted_pairs(self) -> tuple[_Pairing[Term], list[list[Term]]]:
        pairing = _Pairing(self._language, self._tree, groups_leaves=True)
        return pairing, pairing.factors(1, 0, float)

    def mean(self, values: Floats) -> Term:
        """The mean of the values at a row's leaves, by their shares. Each node has a value."""
        pairing, weights = self._weighted_pairs
        return pairing.folded([pairing.mean_at(end, values) for end in pairing.ends], weights, _SUM)

    def top_class(self) -> Term:
        """The class of the highest blended rate, after class weights."""
        language, tree, number = self._language, self._tree, self._language.number
        weights, count = np.array(tree.description.class_weights), len(tree.classes)
        scales = weights / weights.max() * np.linspace(1, 1 - TIE, count)
        if count == 2:
            margin = self.mean(tree.values @ (scales * [-1, 1]))
            is_second = language.operate(margin, ">", number(0))
            return language.look_up(
                language.cases([(is_second, number(1))], number(0)), tree.classes
            )
        # An expression has no variables, so a class's place rides in the remainder of its score.
        top, scores = _UNREACHED // (2 * count), []
        for k, scale in enumerate(scales.tolist()):
            rate = language.operate(self.mean(tree.values[:, k]), "*", number(top * scale))
            score = language.operate(language.integer(rate), "*", number(-count))
            scores.append(language.total([score, number(2 * top * count + k)]))
        return self._chosen(language.least(scores), tree.classes)

    def at_largest_share(self, outputs: pl.Series) -> Term:
        """The output of the leaf that takes most of a row. Each node has an output.

        That leaf has the least sum of −log(share) on its path. Its place rides in the remainder.
        """
        tree, count = self._tree, len(self._leaves)
        longest = 1 + math.log(tree.n[0]) - math.log(tree.n[tree.n > 0].min())
        scale = _UNREACHED / (2 * count * longest)
        # An earlier leaf's head start, which outweighs the rounding along any path.
        lead = count * math.ceil(max(TIE * scale / count, tree.depth.max() + math.log2(count))) + 1

        def cost(share: float) -> int:
            return count * round(-math.log(share) * scale) if share else _UNREACHED

        pairing = _Pairing(self._language, tree, groups_leaves=False)
        ends = [_Part([self._language.number(lead * i)], 0, None) for i in range(count)]
        score = pairing.folded(ends, pairing.factors(0, _UNREACHED, cost), _LEAST)
        return self._chosen(score, outputs.gather(self._leaves))

    def _chosen(self, score: Term, values: pl.Series) -> Term:
        language = self._language
        return language.look_up(language.operate(score, "%", language.number(len(values))), values)

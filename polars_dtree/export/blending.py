"""C4.5's blend as a formula, in which each subtree stands once.

A split in two is `left × w + right × (1 − w)`, where w is 1 or 0 if the split can place the row,
and the left's share of the training weight if not. A wider split is a balanced tree of such
pairs, whose shares multiply out to each branch's own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

import numpy as np
import polars as pl

from polars_dtree.errors import DataError
from polars_dtree.export.logic import Language, Term, passes
from polars_dtree.model.conditions import Condition
from polars_dtree.model.tree import Floats, Tree

# Scores this close are equal, as in `predict`, and the first wins.
_TIE = 1e-9
# Scores are integers below this, so that the sum of two still fits in 64 bits.
_UNREACHED = 2**62 - 1
# How much deeper a parser reads the first term of a sum or a least, and the second than the first.
_SUM_NESTING, _LEAST_NESTING, _SECOND_NESTING = 1, 3, 2


class _Pair(NamedTuple, Generic[Term]):
    """Two places in the list of leaves and then pairs, with the test and the share of each."""

    sides: tuple[int, int]
    tests: tuple[Term, Term]
    shares: tuple[float, float]


class _Branches(NamedTuple):
    place: int
    conditions: list[Condition]
    weight: float


class Blend(Generic[Term]):
    def __init__(self, language: Language[Term], tree: Tree) -> None:
        self._language, self._tree = language, tree
        self._leaves = np.flatnonzero(tree.is_leaf)
        self._pairs: list[_Pair[Term]] = []
        places = {leaf: place for place, leaf in enumerate(self._leaves.tolist())}
        weights = tree.n.tolist()
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            parts = [
                _Branches(places[child], [condition], weights[child])
                for child in tree.children[node]
                if (condition := tree.conditions[child])
            ]
            while len(parts) > 1:
                odd = parts[len(parts) // 2 * 2 :]
                parts = [*map(self._paired, parts[::2], parts[1::2]), *odd]
            places[node] = parts[0].place
        self._weights = self._factors(1, 0, float)

    def _paired(self, left: _Branches, right: _Branches) -> _Branches:
        weight = left.weight + right.weight
        # Without weight, the pair's own share is 0, and how it is divided does not matter.
        shares = (left.weight / weight, right.weight / weight) if weight else (1.0, 0.0)
        tests = self._any_passes(left.conditions), self._any_passes(right.conditions)
        self._pairs.append(_Pair((left.place, right.place), tests, shares))
        place = len(self._leaves) + len(self._pairs) - 1
        return _Branches(place, left.conditions + right.conditions, weight)

    def _any_passes(self, conditions: list[Condition]) -> Term:
        if len(conditions) > 1 and conditions[0].levels is not None:
            levels = tuple(level for condition in conditions for level in condition.levels or ())
            missing = any(condition.missing for condition in conditions)
            conditions = [conditions[0]._replace(levels=levels, missing=missing)]
        return self._language.any_of([passes(self._language, one) for one in conditions])

    def _factors(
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

    def _folded(
        self,
        leaves: Sequence[float],
        factors: list[list[Term]],
        operator: str,
        join: Callable[[Term, Term], Term],
        step: int,
    ) -> Term:
        """Apply `operator` to each side and its factor, and join the sides, up to the root."""
        language = self._language
        # A subtree whose leaves are all one number is that number, and the rest are None.
        constants: list[float | None] = list(leaves)
        terms: dict[int, Term] = {}
        nestings = [0] * len(leaves)
        for pair, own in zip(self._pairs, factors, strict=True):
            left, right = pair.sides
            if constants[left] is not None and constants[left] == constants[right]:
                constants.append(constants[left])
                nestings.append(0)
                continue
            sides = [
                language.operate(terms.pop(at) if n is None else language.number(n), operator, by)
                for at, n, by in (
                    (left, constants[left], own[0]),
                    (right, constants[right], own[1]),
                )
            ]
            if nestings[right] > nestings[left]:
                left, right, sides = right, left, sides[::-1]
            terms[len(constants)] = join(*sides)
            constants.append(None)
            nestings.append(step + max(nestings[left], nestings[right] + _SECOND_NESTING))
            if nestings[-1] > language.max_nesting:
                raise DataError(
                    f"this tree blends missing values through {self._tree.depth.max()} levels, "
                    "which nests deeper than the database can read. Cut it back with "
                    'prune(depth=...), or fit with missing="learn", which exports at any depth'
                )
        return terms.popitem()[1] if constants[-1] is None else language.number(constants[-1])

    def mean(self, values: Floats) -> Term:
        """The mean of the values at a row's leaves, by their shares. Each node has a value."""
        operate = self._language.operate
        return self._folded(
            values[self._leaves].tolist(),
            self._weights,
            "*",
            lambda left, right: operate(left, "+", right),
            _SUM_NESTING,
        )

    def top_class(self) -> Term:
        """The class of the highest blended rate, after class weights.

        An expression has no variables, so each class's place rides in the remainder of its score.
        """
        language, tree = self._language, self._tree
        weights, count = np.array(tree.description.class_weights), len(tree.classes)
        top = _UNREACHED // (2 * count)
        scales = top * (weights / weights.max()) * np.linspace(1, 1 - _TIE, count)
        scores = []
        for k, scale in enumerate(scales.tolist()):
            rate = language.operate(self.mean(tree.values[:, k]), "*", language.number(scale))
            score = language.operate(language.integer(rate), "*", language.number(-count))
            scores.append(language.operate(score, "+", language.number(2 * top * count + k)))
        return self._chosen(language.least(scores), tree.classes)

    def at_largest_share(self, outputs: pl.Series) -> Term:
        """The output of the leaf that takes most of a row. Each node has an output.

        That leaf has the least sum of −log(share) on its path. Its place rides in the remainder.
        """
        tree, count, least = self._tree, len(self._leaves), self._language.least
        longest = 1 + math.log(tree.n[0]) - math.log(tree.n[tree.n > 0].min())
        scale = _UNREACHED / (2 * count * longest)
        # An earlier leaf's head start, which outweighs the rounding along any path.
        lead = count * math.ceil(max(_TIE * scale / count, tree.depth.max() + math.log2(count))) + 1

        def cost(share: float) -> int:
            return count * round(-math.log(share) * scale) if share else _UNREACHED

        score = self._folded(
            range(0, count * lead, lead),
            self._factors(0, _UNREACHED, cost),
            "+",
            lambda left, right: least([left, right]),
            _LEAST_NESTING,
        )
        return self._chosen(score, outputs.gather(self._leaves))

    def _chosen(self, score: Term, values: pl.Series) -> Term:
        language = self._language
        return language.look_up(language.operate(score, "%", language.number(len(values))), values)

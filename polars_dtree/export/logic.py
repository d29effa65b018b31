"""What a tree's tests mean, said once for every language that it is exported to.

A language only spells terms. As in SQL and Polars, a comparison with null is null, and a case
whose test is null is passed over.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import polars as pl

from polars_dtree.model.conditions import Condition, Split, branch_conditions
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value

Term = TypeVar("Term")

# Nesting is counted in the symbols that a parser holds while it reads an inner term. For a case
# within a case, they are CASE, its operand, its earlier arms, WHEN, the test and THEN.
_CASE_NESTING = 6


class Language(Protocol[Term]):
    max_nesting: int

    def compare(self, feature: int, operator: str, cut: Value) -> Term:
        """`<=` or `>`. NaN may be above every number, but is never below one."""

    def among(self, feature: int, levels: Sequence[Value], holds: bool) -> Term:
        """Whether the value is one of some levels; or, unless `holds`, that it is not."""

    def is_null(self, feature: int, holds: bool) -> Term: ...

    def is_nan(self, feature: int, holds: bool) -> list[Term]:
        """The test, or nothing if the column cannot hold NaN."""

    def all_of(self, tests: Sequence[Term]) -> Term: ...

    def any_of(self, tests: Sequence[Term]) -> Term: ...

    def cases(self, arms: Sequence[tuple[Term, Term]], otherwise: Term) -> Term: ...

    def number(self, number: float) -> Term:
        """A 64-bit integer for an int, and a 64-bit float for a float."""

    def operate(self, left: Term, operator: str, right: Term) -> Term:
        """`+`, `*`, `%`, `=` or `>`. To go on to multiply a sum, use `total`."""

    def total(self, numbers: Sequence[Term]) -> Term: ...

    def integer(self, number: Term) -> Term: ...

    def least(self, numbers: Sequence[Term]) -> Term: ...

    def look_up(self, place: Term, values: pl.Series) -> Term: ...


def passes(language: Language[Term], condition: Condition, never_null: bool = False) -> Term:
    """True of the values that pass. Of a missing one that fails, it is false or null."""
    feature, missing, others, above, upto, levels, excluded, _ = condition
    if not others and not levels:
        return language.any_of(_is_missing(language, feature) if missing else [])
    if not others:
        tests = [language.among(feature, levels or (), True)]
    else:
        tests = [language.among(feature, excluded, False)] if excluded else []
    if others and above is not None:
        tests.append(language.compare(feature, ">", above))
    if others and upto is not None:
        tests.append(language.compare(feature, "<=", upto))
    if missing:
        return language.any_of([language.all_of(tests), *_is_missing(language, feature)])
    if never_null or not tests:
        tests.append(language.is_null(feature, False))
    if others and upto is None:
        tests += language.is_nan(feature, False)
    return language.all_of(tests)


def _is_missing(language: Language[Term], feature: int) -> list[Term]:
    return [language.is_null(feature, True), *language.is_nan(feature, True)]


def _branch_by_surrogates(language: Language[Term], split: Split, heaviest: int) -> Term:
    """The branch given by the first test that can place the row, or else the heaviest."""
    tests = [(split, False), *((one.split, one.flipped) for one in split.surrogates)]
    arms = [
        (passes(language, condition), language.number(branch ^ flipped))
        for test, flipped in tests
        for branch, condition in enumerate(branch_conditions(test, None))
    ]
    return language.cases(arms, language.number(heaviest))


def reaches(language: Language[Term], tree: Tree, node: int, never_null: bool = False) -> Term:
    """Whether a row at the node's parent goes on to the node, and to none of its siblings."""
    condition = tree.conditions[node]
    assert condition is not None
    if not condition.deferred or tree.description.blends:
        return passes(language, condition, never_null)
    parent = tree.parent[node]
    branch = _branch_by_surrogates(language, tree.splits[parent], tree.heaviest[parent])
    return language.operate(branch, "=", language.number(tree.children[parent].index(node)))


class _Cases(NamedTuple, Generic[Term]):
    arms: list[tuple[Term, Term]]  # From the last to the first.
    otherwise: Term
    nesting: int


def one_route(language: Language[Term], tree: Tree, outcomes: Sequence[Term]) -> Term:
    """The outcome of the leaf that a row reaches, given one for each leaf.

    A node's most nested child carries on in the node's own list of cases. So a chain of any
    depth is one flat list, and nesting grows at worst with the logarithm of the leaves. Where
    even that is too much, a child's cases join the list too, each behind the child's test.
    """

    def finished(cases: _Cases[Term]) -> Term:
        return language.cases(cases.arms[::-1], cases.otherwise) if cases.arms else cases.otherwise

    waiting = list(outcomes)
    done: list[_Cases[Term]] = []  # Subtrees whose parents are still to come, last to first.
    for children in reversed(tree.children):
        if not children:
            done.append(_Cases([], waiting.pop(), 0))
            continue
        below = [done.pop() for _ in children]
        nestings = [cases.nesting for cases in below]
        # Among equals, the last: then a split in two tests `<=`, which NaN fails unaided.
        main = len(below) - 1 - nestings[::-1].index(max(nestings))
        arms, otherwise, nesting = below.pop(main)
        for child, cases in zip(
            reversed(children[:main] + children[main + 1 :]), reversed(below), strict=True
        ):
            test = reaches(language, tree, child)
            if cases.nesting + _CASE_NESTING <= language.max_nesting:
                arms.append((test, finished(cases)))
                nesting = max(nesting, cases.nesting + _CASE_NESTING)
            else:
                arms.append((test, cases.otherwise))
                arms += [(language.all_of([test, inner]), then) for inner, then in cases.arms]
        done.append(_Cases(arms, otherwise, nesting))
    return finished(done.pop())

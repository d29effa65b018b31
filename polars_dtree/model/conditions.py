"""The one form of a condition. Text, SQL, expressions and plots are all functions of it."""

from __future__ import annotations

from itertools import chain, filterfalse
from typing import NamedTuple

from polars_dtree.model.values import Value


class Split(NamedTuple):
    """The test at a node. With neither a cut nor levels, every known value takes branch 0."""

    feature: int
    cut: Value | None = None  # Values up to here take branch 0, and higher ones branch 1.
    levels: tuple[tuple[Value, ...], ...] | None = None  # Those of each branch.
    missing: int | None = None  # The branch of missing values, if training placed any.
    surrogates: tuple[Surrogate, ...] = ()

    @property
    def branches(self) -> int:
        known = 2 if self.levels is None else len(self.levels)
        return known if self.missing is None else max(known, self.missing + 1)


class Surrogate(NamedTuple):
    """A test that stands in for a split. If flipped, its two branches change places."""

    split: Split
    flipped: bool
    adjusted_agreement: float


class Condition(NamedTuple):
    """Which values of one feature pass: an interval or a set of levels, and perhaps missing ones.

    An interval holds the values in (above, upto], where None is no limit, and no known value at
    all without `others`. A level set holds `levels`; with `others`, it holds every level that is
    not `excluded`, whether or not training saw it.
    """

    feature: int
    missing: bool
    others: bool = True
    above: Value | None = None
    upto: Value | None = None
    levels: tuple[Value, ...] | None = None
    excluded: tuple[Value, ...] = ()
    deferred: bool = False  # Surrogates may send along what this cannot place.

    def __and__(self, other: Condition) -> Condition:
        feature, missing, others, above, upto, levels, excluded, deferred = self
        missing, others = missing and other.missing, others and other.others
        deferred = deferred or other.deferred
        if levels is None and other.levels is None:
            if above is None or (other.above is not None and other.above > above):
                above = other.above
            if upto is None or (other.upto is not None and other.upto < upto):
                upto = other.upto
            others = others and (above is None or upto is None or above < upto)
            deferred = deferred and self._may_be_missing and other._may_be_missing
        elif others:
            levels = self._among(other.levels or ())
            excluded = tuple(dict.fromkeys(excluded + other.excluded))
        else:
            listed, rest = (self, other) if other.others else (other, self)
            levels, excluded = rest._among(listed.levels or ()), ()
        return Condition(feature, missing, others, above, upto, levels, excluded, deferred)

    @property
    def _may_be_missing(self) -> bool:
        return self.missing or self.deferred

    def _among(self, levels: tuple[Value, ...]) -> tuple[Value, ...]:
        """Those of `levels` that pass."""
        if self.others:
            return tuple(filterfalse(set(self.excluded).__contains__, levels))
        return tuple(filter(set(self.levels or ()).__contains__, levels))


def branch_conditions(split: Split, fallback: int | None) -> list[Condition]:
    """A condition for each branch. What the split cannot place passes only that of `fallback`."""
    feature, cut, levels = split.feature, split.cut, split.levels
    if split.surrogates:
        own = branch_conditions(split._replace(surrogates=()), None)
        is_whole = levels is None and split.missing is not None
        return own if is_whole else [condition._replace(deferred=True) for condition in own]
    missing = fallback if split.missing is None else split.missing
    if levels is not None:
        sets = [*levels, ()][: split.branches]
        return [
            Condition(
                feature,
                branch == missing,
                others=branch == fallback,
                levels=own,
                excluded=_rivals(sets, branch) if branch == fallback else (),
            )
            for branch, own in enumerate(sets)
        ]
    if cut is None:
        known = [Condition(feature, missing == 0)]
    else:
        known = [
            Condition(feature, missing == 0, True, None, cut),
            Condition(feature, missing == 1, True, cut),
        ]
    return known if len(known) == split.branches else [*known, Condition(feature, True, False)]


def _rivals(sets: list[tuple[Value, ...]], branch: int) -> tuple[Value, ...]:
    return tuple(chain(*sets[:branch], *sets[branch + 1 :]))

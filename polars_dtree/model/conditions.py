"""The one form of a condition. Text, SQL, expressions and plots are all functions of it."""

from __future__ import annotations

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

    An interval holds the values in (above, upto], where None is no limit. A level set holds
    `levels`. In either form, `others` says whether the known values pass that it does not rule
    out: all those inside an interval, or the levels that are in neither list.
    """

    feature: int
    missing: bool
    others: bool = True
    above: Value | None = None
    upto: Value | None = None
    levels: tuple[Value, ...] | None = None
    excluded: tuple[Value, ...] = ()

    def __and__(self, other: Condition) -> Condition:
        missing, others = self.missing and other.missing, self.others and other.others
        if self.levels is None and other.levels is None:
            above = max((v for v in (self.above, other.above) if v is not None), default=None)
            upto = min((v for v in (self.upto, other.upto) if v is not None), default=None)
            is_empty = above is not None and upto is not None and above >= upto
            return Condition(self.feature, missing, others and not is_empty, above, upto)
        named = dict.fromkeys(
            (*(self.levels or ()), *(other.levels or ()), *self.excluded, *other.excluded)
        )
        passing = self._passing(named) & other._passing(named)
        levels = tuple(level for level in named if level in passing)
        excluded = tuple(level for level in named if level not in passing)
        return Condition(self.feature, missing, others, levels=levels, excluded=excluded)

    def _passing(self, named: dict[Value, None]) -> set[Value]:
        return named.keys() - self.excluded if self.others else set(self.levels or ())


def branch_conditions(split: Split, fallback: int | None) -> list[Condition]:
    """A condition for each branch. What the split cannot place passes only that of `fallback`."""
    feature, cut, levels = split.feature, split.cut, split.levels
    missing = fallback if split.missing is None else split.missing
    if levels is not None:
        sets = [*levels, ()][: split.branches]
        return [
            Condition(
                feature,
                branch == missing,
                others=branch == fallback,
                levels=own,
                # Naming every rival on each of many branches would be quadratic, and is not needed.
                excluded=_rivals(sets, branch) if branch == fallback or len(sets) <= 3 else (),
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
    return tuple(level for other, own in enumerate(sets) if other != branch for level in own)

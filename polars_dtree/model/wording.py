"""Conditions in words."""

from __future__ import annotations

from collections.abc import Iterable

from polars_dtree.model.conditions import Condition, Split
from polars_dtree.model.description import Feature
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value, show_name, show_values

# A list this short is named even if its complement is shorter, where only the list is exact.
_SHORT_LIST = 5


class Wording:
    """Words for the conditions that some tests give rise to."""

    def __init__(self, features: tuple[Feature, ...], tests: Iterable[Split]) -> None:
        self._features = features
        values: dict[int, dict[Value, None]] = {}
        for test in tests:
            own = values.setdefault(test.feature, {})
            if test.levels is not None:
                own.update((level, None) for levels in test.levels for level in levels)
            elif test.cut is not None:
                own[test.cut] = None
        self._names = {index: show_name(features[index].name) for index in values}
        self._shown = {
            index: dict(zip(own, show_values(list(own), features[index].dtype), strict=True))
            for index, own in values.items()
        }

    @staticmethod
    def of(tree: Tree) -> Wording:
        if Wording not in tree.cache:
            tree.cache[Wording] = Wording(tree.description.features, tree.tests)
        return tree.cache[Wording]

    def condition(self, condition: Condition) -> str:
        """Such as `12 < hour <= 17` or `carrier in [EV, MQ] or null`.

        Nulls are mentioned for the features that had any in training.
        """
        feature, missing, others, above, upto, levels, _ = condition
        name, shown = self._names[feature], self._shown[feature]
        if levels is not None:
            known = self._levels(condition)
        elif not others:
            known = None
        elif above is None and upto is None:
            return f"{name} is anything" if missing else f"{name} is not null"
        elif above is None:
            known = f"{name} <= {shown[upto]}"
        elif upto is None:
            known = f"{name} > {shown[above]}"
        else:
            known = f"{shown[above]} < {name} <= {shown[upto]}"
        if known is None:
            return f"{name} is null" if missing else f"{name} in []"
        return f"{known} or null" if missing and self._features[feature].has_missing else known

    def rule(self, conditions: Iterable[Condition]) -> str:
        parts = [self.condition(condition) for condition in conditions]
        if len(parts) > 1:
            parts = [f"({part})" if part.endswith(" or null") else part for part in parts]
        return " and ".join(parts) or "all rows"

    def _levels(self, condition: Condition) -> str | None:
        name, shown = self._names[condition.feature], self._shown[condition.feature]
        levels, excluded = condition.levels or (), condition.excluded
        if not levels:
            return None
        negated = 0 < len(excluded) < len(levels) and (
            condition.others or len(levels) > _SHORT_LIST
        )
        named = excluded if negated else levels
        if len(named) == 1:
            return f"{name} {'!=' if negated else '='} {shown[named[0]]}"
        return (
            f"{name} {'not in' if negated else 'in'} [{', '.join(map(shown.__getitem__, named))}]"
        )


def condition_texts(tree: Tree) -> list[str | None]:
    say = Wording.of(tree).condition
    return [None if condition is None else say(condition) for condition in tree.conditions]


def merged_conditions(tree: Tree) -> list[dict[int, Condition]]:
    """For each node, one condition for each feature tested on the way there."""
    merged: list[dict[int, Condition]] = []
    for parent, condition in zip(tree.parent.tolist(), tree.conditions, strict=True):
        if condition is None:
            merged.append({})
            continue
        earlier = merged[parent].get(condition.feature)
        both = condition if earlier is None else earlier & condition
        merged.append({**merged[parent], condition.feature: both})
    return merged


def rule_texts(tree: Tree) -> list[str | None]:
    """The rule of each leaf, and None for the other nodes."""
    say = Wording.of(tree).rule
    return [
        say(conditions.values()) if split is None else None
        for split, conditions in zip(tree.splits, merged_conditions(tree), strict=True)
    ]

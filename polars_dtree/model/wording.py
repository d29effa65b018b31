"""Conditions in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from polars_dtree.model.conditions import Condition, Split, branch_conditions
from polars_dtree.model.description import Feature
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import UNSEEN, Value, show_name, show_values

# A list this short is named even where its complement is shorter, if that would need UNSEEN.
_SHORT_LIST = 5
_ALTERNATIVES = (" or null", " or by surrogate", " or null by surrogate")


class Wording:
    """Words for the conditions that some tests give rise to."""

    def __init__(self, features: tuple[Feature, ...], tests: Iterable[Split]) -> None:
        self._features = features
        values: defaultdict[int, set[Value]] = defaultdict(set)
        for feature, cut, levels, _, _ in tests:
            own = values[feature]
            if levels is not None:
                own.update(*levels)
            elif cut is not None:
                own.add(cut)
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

        Nulls are mentioned for the features that had any in training. The words are exact for
        those nulls and for every level that the tests name, and claim no value that fails.
        """
        feature, missing, others, above, upto, levels, _, _ = condition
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

    def plain_branches(self, split: Split) -> tuple[str, str] | None:
        """Most splits are plain cuts, and making their conditions would outlast growing them."""
        feature, cut, _, missing, _ = split
        if cut is None or missing is not None or self._features[feature].has_missing:
            return None
        name, shown = self._names[feature], self._shown[feature][cut]
        return f"{name} <= {shown}", f"{name} > {shown}"

    def branches(self, split: Split, fallback: int | None) -> list[str]:
        """The condition of each branch."""
        return list(map(self.condition, branch_conditions(split, fallback)))

    def in_rule(self, condition: Condition) -> str:
        """A condition, with what may join it by way of surrogates."""
        text = self.condition(condition)
        if condition.deferred and condition.levels is not None:
            return f"{text} or by surrogate"
        if condition.deferred and self._features[condition.feature].has_missing:
            return f"{text} or null by surrogate"
        return text

    def _levels(self, condition: Condition) -> str | None:
        """The shorter of the levels that pass and those that fail, out of all that are named."""
        name, shown = self._names[condition.feature], self._shown[condition.feature]
        levels, excluded, others = condition.levels or (), condition.excluded, condition.others
        passing = len(shown) - len(excluded) if others else len(levels)
        if not passing:
            return None
        negated = 0 < len(shown) - passing < passing and (others or passing > _SHORT_LIST)
        if negated:
            named = sorted(excluded if others else shown.keys() - levels)
        else:
            named = list(levels) if len(levels) == passing else sorted(shown.keys() - excluded)
        words = list(map(shown.__getitem__, named))
        if negated and not others:
            words.append(UNSEEN)
        if len(words) == 1:
            return f"{name} {'!=' if negated else '='} {words[0]}"
        return f"{name} {'not in' if negated else 'in'} [{', '.join(words)}]"


def condition_texts(tree: Tree) -> list[str | None]:
    wording = Wording.of(tree)
    by_parent: list[str | None] = [None]
    for node in np.flatnonzero(tree.branches).tolist():
        split: Split = tree.splits[node]  # type: ignore[assignment]
        by_parent += wording.plain_branches(split) or wording.branches(split, tree.fallbacks[node])
    texts = np.empty(len(tree), object)
    texts[tree.by_parent] = by_parent
    return texts.tolist()


def merged_conditions(tree: Tree) -> list[Condition]:
    """For each node after the root, its condition and all those above it on the same feature."""
    if merged_conditions not in tree.cache:
        merged: list[Condition] = []
        paths: list[dict[int, Condition]] = [{}]  # By depth.
        for depth, condition in zip(tree.depth.tolist(), tree.conditions, strict=True):
            if condition is not None:
                path = paths[depth - 1].copy()
                earlier = path.get(condition.feature)
                path[condition.feature] = both = earlier & condition if earlier else condition
                paths[depth:] = [path]
                merged.append(both)
        tree.cache[merged_conditions] = merged
    return tree.cache[merged_conditions]


def leaf_paths(tree: Tree, keys: Sequence[int], parts: Sequence[str]) -> Iterator[Collection[str]]:
    """For each leaf, the parts on the way to it. A part replaces any above it that has its key.

    There is a key and a part for each node after the root.
    """
    paths: list[dict[int, str]] = [{}]  # By depth.
    if len(tree) == 1:
        yield ()
    for depth, is_leaf, key, part in zip(
        tree.depth[1:].tolist(), tree.is_leaf[1:].tolist(), keys, parts, strict=True
    ):
        path = paths[depth - 1].copy()
        path[key] = part
        if is_leaf:
            yield path.values()
        else:
            paths[depth:] = [path]


def rule_texts(tree: Tree) -> list[str | None]:
    """The rule of each leaf, and None for the other nodes."""
    merged, say = merged_conditions(tree), Wording.of(tree).in_rule
    if not merged:
        return ["all rows"]
    texts = list(map(say, merged))
    parts = [f"({text})" if text.endswith(_ALTERNATIVES) else text for text in texts]
    paths = leaf_paths(tree, [condition.feature for condition in merged], parts)
    ending = " (where known)" if tree.description.blends else ""
    rules: list[str | None] = [None] * len(tree)
    for leaf, path in zip(tree.is_leaf.nonzero()[0].tolist(), paths, strict=True):
        rules[leaf] = (" and ".join(path) if len(path) > 1 else texts[leaf - 1]) + ending
    return rules

"""The options of a fit, and the presets that the three algorithms are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from polars_dtree.checks import amount, one_of, whole_number
from polars_dtree.errors import OptionError
from polars_dtree.kernels import rules as kernel_rules
from polars_dtree.kernels.arrays import Floats, Record

Algorithm = Literal["cart", "c45", "id3"]
Task = Literal["auto", "classification", "regression"]
Criterion = Literal["gini", "entropy", "squared_error", "poisson"]
Missing = Literal["auto", "learn", "fractional", "branch", "surrogate"]
ClassWeight = Mapping[Any, float] | Literal["balanced"]

_CRITERIA = {
    "gini": (kernel_rules.GINI, "classification"),
    "entropy": (kernel_rules.ENTROPY, "classification"),
    "squared_error": (kernel_rules.SQUARED_ERROR, "regression"),
    "poisson": (kernel_rules.POISSON, "regression"),
}
_MISSING = {
    "learn": kernel_rules.LEARNED_SIDE,
    "fractional": kernel_rules.EVERY_BRANCH,
    "branch": kernel_rules.OWN_BRANCH,
    "surrogate": kernel_rules.BY_SURROGATE,
}
_UNLIMITED_DEPTH = 2**31 - 1
# Sums of weights may miss a limit by rounding.
_LIMIT_SLACK = 1 - 1e-9


class Preset(NamedTuple):
    missing: str
    multiway: bool = False
    by_gain_ratio: bool = False
    numbers_are_levels: bool = False
    cuts_at_values: bool = False  # At a value that training met, rather than mid-gap.
    collapses: bool = False  # Undoes subtrees that save no training errors.
    min_leaf: float | None = None  # None lets in the lightest row.
    min_gain: float = 0.0
    tie: float = 1e-13


PRESETS = {
    "cart": Preset("learn"),
    "c45": Preset(
        "fractional",
        multiway=True,
        by_gain_ratio=True,
        cuts_at_values=True,
        collapses=True,
        min_leaf=2,
        tie=1e-6,
    ),
    "id3": Preset("branch", multiway=True, numbers_are_levels=True, min_gain=1e-6),
}


class Weighing(NamedTuple):
    """A table's weights, in the unit that growth works in."""

    unit: float
    lightest: float
    total: float

    def scaled(self, weights: Floats | None) -> Floats | None:
        if weights is None or self.unit == 1:
            return weights
        return np.maximum(weights / self.unit, self.lightest)


@dataclass(frozen=True)
class Options:
    """The options that shape growth. A tree remembers them."""

    algorithm: str = "cart"
    task: str = "auto"
    criterion: str | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: float | None = None
    min_samples_leaf: float | None = None
    min_gain: float | None = None
    ordered: tuple[str, ...] = ()
    missing: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        one_of("algorithm", self.algorithm, PRESETS)
        one_of("task", self.task, ("auto", "classification", "regression"))
        one_of("missing", self.missing, ("auto", *_MISSING))
        if self.criterion is not None:
            one_of("criterion", self.criterion, _CRITERIA)
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0))
        for name, least in (("max_depth", 0), ("max_leaves", 1)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, least))
        for name in ("min_samples_split", "min_samples_leaf", "min_gain"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, amount(name, value))
        self._refuse_contradictions()

    def _refuse_contradictions(self) -> None:
        if self.criterion is not None and self.task not in ("auto", _CRITERIA[self.criterion][1]):
            suited = [name for name, (_, task) in _CRITERIA.items() if task == self.task]
            raise OptionError(f"criterion={self.criterion!r} is not for {self.task}; use {suited}")
        if self.algorithm == "cart":
            return
        use_cart = f'algorithm={self.algorithm!r} {{}}. Use algorithm="cart"'.format
        if self.task == "regression":
            raise OptionError(use_cart("predicts classes, and this is a regression"))
        if self.criterion not in (None, "entropy"):
            raise OptionError(use_cart(f"uses entropy, not criterion={self.criterion!r}"))
        if self.missing in ("learn", "surrogate"):
            raise OptionError(use_cart(f"lacks the two-way splits of missing={self.missing!r}"))
        if self.ordered and self.preset.numbers_are_levels:
            raise OptionError(use_cart("makes no cuts, so ordered has no meaning") + ' or "c45"')

    @property
    def preset(self) -> Preset:
        return PRESETS[self.algorithm]

    @property
    def stated_task(self) -> str | None:
        """The task, if the options say it whatever the target."""
        if self.criterion is not None:
            return _CRITERIA[self.criterion][1]
        return None if self.task == "auto" else self.task

    def settled(self, task: str) -> Options:
        """These options with nothing left to "auto"."""
        own = "gini" if self.algorithm == "cart" else "entropy"
        return replace(
            self,
            task=task,
            criterion=self.criterion or (own if task == "classification" else "squared_error"),
            missing=self.preset.missing if self.missing == "auto" else self.missing,
        )

    def rules(self, classes: int, weighing: Weighing) -> Record:
        """The settled options as kernels read them."""
        preset, record = self.preset, np.zeros(1, kernel_rules.RULES)[0]
        min_leaf = preset.min_leaf or min(weighing.lightest, 1.0)
        if self.min_samples_leaf is not None:
            min_leaf = max(self.min_samples_leaf / weighing.unit, min(weighing.lightest, 1.0))
        record["criterion"] = _CRITERIA[self.criterion or "gini"][0]
        record["lanes"] = max(classes, 2) if classes else kernel_rules.MOMENTS
        record["missing"] = _MISSING[self.missing]
        record["multiway"], record["by_gain_ratio"] = preset.multiway, preset.by_gain_ratio
        max_depth = _UNLIMITED_DEPTH if self.max_depth is None else self.max_depth
        record["max_depth"] = min(max_depth, _UNLIMITED_DEPTH)
        record["min_split"] = (self.min_samples_split or 0) / weighing.unit * _LIMIT_SLACK
        record["min_leaf"] = min_leaf * _LIMIT_SLACK
        record["min_gain"] = preset.min_gain if self.min_gain is None else self.min_gain
        record["tie"], record["lightest_row"] = preset.tie, weighing.lightest
        record["table_weight"] = weighing.total
        return record

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> Options:
        given = {
            field.name: stored[field.name] for field in fields(Options) if field.name in stored
        }
        return Options(**{**given, "ordered": tuple(stored.get("ordered", ()))})


def weigh(total: float, lightest: float, rows: int) -> Weighing:
    """Size limits count rows, so weights that cannot be counts are scaled to a mean of 1."""
    mean = total / rows
    unit = 1.0 if 1 - 1e-9 <= mean <= 1e15 else mean
    return Weighing(unit, max(lightest / unit, 1e-300), total / unit)

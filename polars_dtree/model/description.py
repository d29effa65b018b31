"""What a tree knows beside its nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from polars_dtree.model.values import Value


class Feature(NamedTuple):
    name: str
    dtype: pl.DataType
    has_missing: bool  # In training.


class Role(NamedTuple):
    """The target or the weight. An expression is never stored, only the name of its output."""

    name: str
    is_column: bool


@dataclass(frozen=True)
class Description:
    features: tuple[Feature, ...]
    target: Role
    weight: Role | None
    dtype: pl.DataType  # Of predictions.
    classes: tuple[Value, ...]  # Empty for regression.
    class_weights: tuple[float, ...]
    options: dict[str, Any]  # As the fit settled them.
    set_aside: tuple[str, ...] = ()  # Columns that the default fit did not let in.

    @property
    def is_classifier(self) -> bool:
        return bool(self.classes)

    @property
    def blends(self) -> bool:
        """Whether a value that a split cannot place goes down every branch."""
        return self.options["missing"] == "fractional"

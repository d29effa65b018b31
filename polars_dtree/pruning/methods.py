"""The values that `prune=` takes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from polars_dtree.checks import amount, one_of, whole_number
from polars_dtree.columns.tables import Table
from polars_dtree.errors import OptionError


@dataclass(frozen=True, kw_only=True)
class CostComplexity:
    """Keep the subtree that minimises loss plus a price for each leaf.

    Args:
        alpha: The price, in loss for each unit of training weight, as scikit-learn's
            `ccp_alpha`. A price of 0 prunes nothing.
        cp: Or the price as a share of the root's loss, as in rpart.
        loss: "impurity", the default with `alpha`; or "error", the default with `cp`, which
            is misclassification or squared error.
    """

    alpha: float | None = None
    cp: float | None = None
    loss: Literal["impurity", "error"] | None = None

    def __post_init__(self) -> None:
        if (self.alpha is None) == (self.cp is None):
            raise OptionError("CostComplexity takes either alpha or cp")
        amount(*(("alpha", self.alpha) if self.cp is None else ("cp", self.cp)))
        if self.loss is not None:
            one_of("loss", self.loss, ("impurity", "error"))


@dataclass(frozen=True)
class CrossValidated:
    """Keep the weakest-link subtree with the best held-out Brier score or squared error.

    Args:
        folds: How many parts the rows are dealt into.
        se: Keep the smallest subtree within this many standard errors of the best.
        by: A column whose groups each stay in one fold.
    """

    folds: int = 10
    _: KW_ONLY
    se: float = 0.0
    by: str | None = None

    def __post_init__(self) -> None:
        whole_number("folds", self.folds, 2)
        amount("se", self.se)
        if not isinstance(self.by, str | None):
            raise OptionError(f"by must be a column name, not {self.by!r}")


@dataclass(frozen=True)
class ErrorBased:
    """C4.5's pruning, by an upper confidence limit on each leaf's error rate.

    Args:
        confidence: Above 0 and at most 0.5. Lower values prune more.
        raising: Whether a node's heaviest subtree may take its place.
    """

    confidence: float = 0.25
    raising: bool = True

    def __post_init__(self) -> None:
        if not 0 < amount("confidence", self.confidence) <= 0.5:
            raise OptionError(f"confidence must be above 0 and at most 0.5, not {self.confidence}")
        if not isinstance(self.raising, bool):
            raise OptionError(f"raising must be True or False, not {self.raising!r}")


@dataclass(frozen=True, eq=False)
class ReducedError:
    """Undo every split that does not lower the error on a validation table.

    Args:
        validation: Rows that the tree is not fitted on, with the same columns.
    """

    validation: Table


Pruner = CostComplexity | CrossValidated | ErrorBased | ReducedError

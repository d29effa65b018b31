"""What every learner is asked to fit, and the form in which its answer is compared."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

TARGET = "target"


@dataclass(frozen=True)
class Problem:
    """An unpruned CART fit of the column `TARGET` on all the others."""

    frame: pl.DataFrame
    criterion: Literal["gini", "entropy", "squared_error"] = "gini"
    max_depth: int | None = 8

    @property
    def is_regression(self) -> bool:
        return self.criterion == "squared_error"

    @property
    def features(self) -> pl.DataFrame:
        return self.frame.drop(TARGET)

    @property
    def is_categorical(self) -> list[bool]:
        return [dtype == pl.String for dtype in self.features.dtypes]

    def target_array(self) -> np.ndarray:
        """The regression target, or class numbers from 0."""
        return self.frame[TARGET].cast(pl.Float64 if self.is_regression else pl.Int32).to_numpy()

    def feature_matrix(self, order: Literal["c", "fortran"]) -> np.ndarray:
        """The features as the peers hold them: Float32, text as level numbers, nulls as NaN."""
        numbers = self.features.with_columns(pl.col(pl.String).rank("dense") - 1)
        return numbers.select(pl.all().to_physical().cast(pl.Float32)).to_numpy(
            order=order, writable=True
        )


@dataclass(frozen=True)
class Partition:
    """How a fitted tree divides the training rows."""

    leaf_of_row: np.ndarray
    # Given by the trees that are compared split by split. A node is numbered after its parent.
    parent_of_node: np.ndarray | None = None

    @property
    def leaves(self) -> int:
        return len(np.unique(self.leaf_of_row))

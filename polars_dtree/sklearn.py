"""scikit-learn estimators. They convert their arguments, and leave the rest to `fit`."""

# scikit-learn's callers pass X by that name.
# ruff: noqa: N803, N806

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import polars as pl
import pyarrow as pa

from polars_dtree.columns.tables import Columns, as_frame
from polars_dtree.errors import DataError, DataTypeError
from polars_dtree.export.importance import importance
from polars_dtree.fitting import fit
from polars_dtree.model.reading import read_tree
from polars_dtree.model.values import is_text
from polars_dtree.options import Algorithm, ClassWeight, Criterion, Missing, Task
from polars_dtree.pruning.methods import Pruner
from polars_dtree.scoring.predicting import Output, predict

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, multiclass, validation
except ImportError as error:
    raise ImportError(
        'polars_dtree.sklearn needs scikit-learn 1.6 or later: pip install "polars-dtree[sklearn]"'
    ) from error

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]

# scikit-learn reads an estimator's parameters from __init__, and prints the estimator itself.
_PARAMETERS = {"kw_only": True, "repr": False, "eq": False}


@dataclass(**_PARAMETERS)
class _DecisionTree(BaseEstimator):
    criterion: Criterion | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: float | None = None
    min_samples_leaf: float | None = None
    min_gain: float | None = None
    ordered: Columns = ()
    missing: Missing = "auto"
    prune: Pruner | Literal["auto"] | None = "auto"
    threads: int | None = None
    seed: int = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the impurity that the tree removes."""
        validation.check_is_fitted(self)
        shares = dict(importance(self.tree_).rows())
        return np.array([shares.get(name, 0.0) for name in self._names()])

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf, as its number in `tree_`."""
        return self._predict(X, "node").to_numpy(writable=True)

    def get_depth(self) -> int:
        validation.check_is_fitted(self)
        return int(read_tree(self.tree_).depth.max())

    def get_n_leaves(self) -> int:
        validation.check_is_fitted(self)
        return int(self.tree_["is_leaf"].sum())

    def _names(self) -> list[str]:
        numbered = (f"x{place}" for place in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _frame(self, X: Any, reset: bool) -> pl.DataFrame:
        """A table keeps its types and nulls. Anything else must make an array of numbers."""
        if hasattr(X, "iloc") and X.ndim == 2:
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
            columns = X.set_axis(self._names(), axis=1).items()
            return pl.DataFrame({name: _from_pandas(column) for name, column in columns})
        is_arrow_table = hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")
        if is_arrow_table or isinstance(X, pl.LazyFrame):
            frame = as_frame(X).lazy().collect()
            validation.validate_data(self, frame, reset=reset, skip_check_array=True)
            return frame.rename(dict(zip(frame.columns, self._names(), strict=True)))
        X = validation.validate_data(self, X, reset=reset, ensure_all_finite=False)
        return pl.DataFrame(dict(zip(self._names(), X.T, strict=True)))

    def _fit(self, X: Any, y: Any, targets: np.ndarray, sample_weight: Any, task: Task) -> Self:
        frame, weight = self._frame(X, reset=True), None
        validation.check_consistent_length(frame, targets)
        name = getattr(y, "name", None)
        target = _unused(name if name and isinstance(name, str) else "y", frame.columns)
        values = targets.tolist() if targets.dtype == object else targets
        frame = frame.with_columns(pl.Series(target, values, strict=False))
        if sample_weight is not None:
            weight = _unused("sample_weight", frame.columns)
            weights = validation._check_sample_weight(sample_weight, targets, dtype=np.float64)
            frame = frame.with_columns(pl.Series(weight, weights))
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        self.tree_ = fit(frame, target, task=task, weight=weight, **options)
        return self

    def _predict(self, X: Any, output: Output) -> pl.Series:
        validation.check_is_fitted(self)
        return predict(self._frame(X, reset=False), self.tree_, output=output)


def _from_pandas(column: Any) -> pl.Series:
    """An ordered category becomes an Enum, so that `ordered` can name it."""
    try:
        series = pl.Series(pl.from_pandas(column))
    except pa.ArrowException as error:
        raise DataTypeError(
            f"column {column.name!r} has no single type ({error}). Convert it with astype"
        ) from error
    is_ordered = getattr(column.dtype, "ordered", False) and is_text(series.dtype)
    return series.cast(pl.Enum(column.cat.categories.tolist())) if is_ordered else series


def _targets(y: Any, dtype: type | None) -> np.ndarray:
    y = validation.column_or_1d(y, warn=True)
    if y.dtype == object and any(label is None for label in y):
        raise DataError("y has missing values. Filter those rows out first")
    return validation.check_array(y, ensure_2d=False, dtype=dtype, input_name="y")


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


@dataclass(**_PARAMETERS)
class DecisionTreeClassifier(ClassifierMixin, _DecisionTree):
    """A classification tree. Its parameters and their defaults are those of `polars_dtree.fit`.

    So it is pruned unless `prune=None`, and a frame's text, dates and nulls need no encoding.

    Attributes:
        tree_: The tree frame, for `rules`, `plot`, `to_sql` and the rest.
        classes_: The sorted labels, in the order of the columns of `predict_proba`.
        n_features_in_: The number of input columns.
        feature_names_in_: Their names, if they had any. If not, `tree_` calls them x0, x1, ...

    Examples:
        >>> import polars_dtree as pdt
        >>> penguins = pdt.datasets.penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> model = DecisionTreeClassifier(max_depth=2).fit(X, y)
        >>> model.predict(X.head(2)).tolist(), model.tree_["feature"][0]
        (['Adelie', 'Adelie'], 'flipper_length_mm')
    """

    algorithm: Algorithm = "cart"
    class_weight: ClassWeight | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a Polars, pandas or Arrow table, or on an array of numbers."""
        targets = _targets(y, None)
        multiclass.check_classification_targets(targets)
        self.classes_ = np.unique(targets)
        return self._fit(X, y, targets, sample_weight, "classification")

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class: that of the highest rate, once multiplied by `class_weight`."""
        return self._predict(X, "value").to_numpy().astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's class rates. They are the real ones, whatever the `class_weight`."""
        known = self._predict(X, "proba").struct.unnest().to_numpy()
        # The tree does not know a class whose rows all have a weight of 0.
        places = np.searchsorted(self.classes_, read_tree(self.tree_).classes.to_numpy())
        rates = np.zeros((len(known), len(self.classes_)))
        rates[:, places] = known
        return rates


@dataclass(**_PARAMETERS)
class DecisionTreeRegressor(RegressorMixin, _DecisionTree):
    """A regression tree, with the parameters and attributes of `DecisionTreeClassifier` that apply.

    Examples:
        >>> model = DecisionTreeRegressor(prune=None).fit([[1], [2], [3]], [10, 10, 40])
        >>> model.predict([[0], [9]]).tolist(), model.tree_["condition"][1]
        ([10.0, 40.0], 'x0 <= 2')
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a Polars, pandas or Arrow table, or on an array of numbers."""
        return self._fit(X, y, _targets(y, np.float64), sample_weight, "regression")

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's leaf."""
        return self._predict(X, "value").to_numpy(writable=True)

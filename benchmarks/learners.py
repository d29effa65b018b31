"""Our fit and each peer's, set up to grow one unpruned tree.

Making a learner converts the table to the form it likes best, outside the timer. Only `fit` is
timed, and it includes any binning. Peers are imported on use, since each of them is optional.
"""

from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import polars as pl

import polars_dtree as pdt
from benchmarks.problem import TARGET, Partition, Problem


class Learner(ABC):
    name: ClassVar[str]
    module: ClassVar[str]
    is_exact: ClassVar[bool] = False
    grows_to_any_depth: ClassVar[bool] = True

    def __init__(self, problem: Problem, threads: int) -> None:
        self.problem = problem
        self.threads = threads

    @abstractmethod
    def fit(self) -> Any:
        """Grow the tree from scratch and return the library's own model."""

    @abstractmethod
    def partition(self, model: Any) -> Partition:
        """Send the training rows down the model."""


class PolarsDtree(Learner):
    name = "polars-dtree"
    module = "polars_dtree"
    is_exact = True

    def fit(self) -> pl.DataFrame:
        return pdt.fit(
            self.problem.frame,
            TARGET,
            criterion=self.problem.criterion,
            max_depth=self.problem.max_depth,
            prune=None,
            threads=self.threads,
        )

    def partition(self, model: pl.DataFrame) -> Partition:
        leaves = pdt.predict(self.problem.frame, model, output="node")
        return Partition(leaves.to_numpy(), model["parent"].fill_null(0).to_numpy())


class MatrixPeer(Learner):
    """A peer that takes NumPy arrays."""

    order: ClassVar[Any] = "fortran"

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem, threads)
        self.x = problem.feature_matrix(self.order)
        self.y = problem.target_array()
        self.is_categorical = problem.is_categorical


class ScikitLearn(MatrixPeer):
    name = "scikit-learn"
    module = "sklearn"
    is_exact = True

    def fit(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        problem = self.problem
        estimator = DecisionTreeRegressor if problem.is_regression else DecisionTreeClassifier
        tree = estimator(criterion=problem.criterion, max_depth=problem.max_depth, random_state=0)
        return tree.fit(self.x, self.y)

    def partition(self, model: Any) -> Partition:
        parents = np.zeros(model.tree_.node_count, dtype=np.intp)
        splits = np.flatnonzero(model.tree_.children_left >= 0)
        for children in (model.tree_.children_left, model.tree_.children_right):
            parents[children[splits]] = splits
        return Partition(model.apply(self.x), parents)


class Ydf(Learner):
    name = "ydf"
    module = "ydf"
    is_exact = True

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem, threads)
        numbers = problem.feature_matrix("fortran").T
        self.columns = {TARGET: problem.target_array()}
        for column, values in zip(problem.features, numbers, strict=True):
            is_text = column.dtype == pl.String
            self.columns[column.name] = (
                column.fill_null("").to_numpy().astype(bytes) if is_text else values
            )

    def fit(self) -> Any:
        import ydf

        depth = self.problem.max_depth
        learner = ydf.CartLearner(
            label=TARGET,
            task=ydf.Task.REGRESSION if self.problem.is_regression else ydf.Task.CLASSIFICATION,
            max_depth=-1 if depth is None else depth + 1,  # YDF's root has depth 1.
            min_examples=1,
            min_vocab_frequency=1,
            validation_ratio=0.0,
            num_threads=self.threads,
        )
        return learner.train(self.columns, verbose=0)

    def partition(self, model: Any) -> Partition:
        return Partition(model.predict_leaves(self.columns).ravel())


class LightGbm(MatrixPeer):
    name = "lightgbm"
    module = "lightgbm"
    grows_to_any_depth = False  # It keeps a histogram per leaf: gigabytes for a full tree.

    def fit(self) -> Any:
        import lightgbm

        depth = self.problem.max_depth
        options = {
            "objective": "l2",
            "learning_rate": 1,
            "max_depth": depth,
            "num_leaves": 2**depth,
            "min_data_in_leaf": 1,
            "min_data_per_group": 1,
            "max_cat_threshold": 255,
            "cat_smooth": 0,
            "cat_l2": 0,
            "force_col_wise": True,  # Spares it a trial of both layouts; they are equally fast.
            "num_threads": self.threads,
            "verbosity": -1,
        }
        categorical = np.flatnonzero(self.is_categorical).tolist()
        data = lightgbm.Dataset(self.x, self.y, categorical_feature=categorical, params=options)
        # Without keep_training_booster it would also print its model and parse it back.
        return lightgbm.train(options, data, num_boost_round=1, keep_training_booster=True)

    def partition(self, model: Any) -> Partition:
        return Partition(model.predict(self.x, pred_leaf=True).ravel())


class XgBoost(MatrixPeer):
    name = "xgboost"
    module = "xgboost"
    order = "c"

    def fit(self) -> Any:
        import xgboost

        options = {
            "objective": "reg:squarederror",
            "tree_method": "hist",
            "learning_rate": 1,
            "max_depth": self.problem.max_depth or 0,
            "min_child_weight": 1,
            "reg_lambda": 0,
            "max_cat_threshold": 255,
            "nthread": self.threads,
        }
        return xgboost.train(options, self._data(), num_boost_round=1)

    def partition(self, model: Any) -> Partition:
        return Partition(model.predict(self._data(), pred_leaf=True).ravel())

    def _data(self) -> Any:
        import xgboost

        kinds = ["c" if categorical else "q" for categorical in self.is_categorical]
        # For a single tree this is faster than QuantileDMatrix.
        return xgboost.DMatrix(
            self.x, self.y, feature_types=kinds, enable_categorical=True, nthread=self.threads
        )


class Intelex(MatrixPeer):
    name = "scikit-learn-intelex"
    module = "sklearnex"

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem, threads)
        # Given NaN, or entropy, it hands the fit to scikit-learn. So nulls go below every value,
        # and classes always use Gini.
        np.copyto(self.x, -2 * np.nanmax(np.abs(self.x), axis=0), where=np.isnan(self.x))

    def fit(self) -> Any:
        from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

        estimator = RandomForestRegressor if self.problem.is_regression else RandomForestClassifier
        forest = estimator(
            n_estimators=1,
            bootstrap=False,
            max_features=None,
            max_depth=self.problem.max_depth,
            n_jobs=self.threads,
            random_state=0,
        )
        return forest.fit(self.x, self.y)

    def partition(self, model: Any) -> Partition:
        if not hasattr(model, "_onedal_estimator"):
            raise RuntimeError(f"{self.name} handed the fit to scikit-learn")
        return Partition(model.estimators_[0].apply(self.x))


PEERS: tuple[type[Learner], ...] = (ScikitLearn, Ydf, LightGbm, XgBoost, Intelex)


def installed_peers() -> list[type[Learner]]:
    return [peer for peer in PEERS if find_spec(peer.module)]

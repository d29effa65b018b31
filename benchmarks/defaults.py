"""Each library's tree with no options given. Peers are imported on use, being optional."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import polars as pl

import polars_dtree as pdt
from benchmarks.problem import TARGET, Problem


class DefaultTree(ABC):
    """A tree fitted on some of a problem's rows, whose classes are numbered from 0."""

    name: ClassVar[str]
    module: ClassVar[str]
    leaves: int

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.classes = 0 if problem.is_regression else problem.frame[TARGET].n_unique()

    @abstractmethod
    def fit(self, rows: np.ndarray) -> None: ...

    @abstractmethod
    def predict(self, rows: np.ndarray) -> np.ndarray:
        """A number for each row, or a rate for each row and class."""

    def _of_all_classes(self, rates: np.ndarray, known: Any) -> np.ndarray:
        """A fold may lack a rare class."""
        every = np.zeros((len(rates), self.classes))
        every[:, np.array(known, int)] = rates
        return every


class Ours(DefaultTree):
    name = "polars-dtree"
    module = "polars_dtree"

    def fit(self, rows: np.ndarray) -> None:
        task = "classification" if self.classes else "regression"
        self.tree = pdt.fit(self.problem.frame[rows], TARGET, task=task)
        self.leaves = int(self.tree["is_leaf"].sum())

    def predict(self, rows: np.ndarray) -> np.ndarray:
        table = self.problem.frame[rows]
        if not self.classes:
            return pdt.predict(table, self.tree).to_numpy()
        rates = pdt.predict(table, self.tree, output="proba").struct.unnest()
        return self._of_all_classes(rates.to_numpy(), rates.columns)


class ScikitLearn(DefaultTree):
    name = "scikit-learn"
    module = "sklearn"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        features = problem.features
        if text := features.select(pl.col(pl.String)).columns:
            features = features.to_dummies(text)
        self.x, self.y = features.cast(pl.Float32).to_numpy(), problem.target_array()

    def fit(self, rows: np.ndarray) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        estimator = DecisionTreeClassifier if self.classes else DecisionTreeRegressor
        self.model = estimator(random_state=0).fit(self.x[rows], self.y[rows])
        self.leaves = self.model.get_n_leaves()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        if not self.classes:
            return self.model.predict(self.x[rows])
        return self._of_all_classes(self.model.predict_proba(self.x[rows]), self.model.classes_)


class Ydf(DefaultTree):
    name = "ydf"
    module = "ydf"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.columns = {TARGET: problem.target_array()}
        for column in problem.features:
            is_text = column.dtype == pl.String
            self.columns[column.name] = (
                np.char.encode(column.fill_null("").to_numpy().astype(str), "utf-8")
                if is_text
                else column.cast(pl.Float32).to_numpy()
            )

    def fit(self, rows: np.ndarray) -> None:
        import ydf

        task = ydf.Task.CLASSIFICATION if self.classes else ydf.Task.REGRESSION
        self.model = ydf.CartLearner(label=TARGET, task=task).train(self._at(rows), verbose=0)
        self.leaves = (self.model.num_nodes() + 1) // 2

    def predict(self, rows: np.ndarray) -> np.ndarray:
        predicted = self.model.predict(self._at(rows))
        if not self.classes:
            return predicted
        rates = predicted if predicted.ndim == 2 else np.stack([1 - predicted, predicted], axis=1)
        return self._of_all_classes(rates, self.model.label_classes())

    def _at(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[rows] for name, values in self.columns.items()}


DEFAULT_TREES: tuple[type[DefaultTree], ...] = (Ours, ScikitLearn, Ydf)

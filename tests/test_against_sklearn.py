"""On numeric data, the trees and their metrics are scikit-learn's."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.support import CRITERIA, fit, random_table

# scikit-learn rounds features to Float32.
KINDS = ["single", "single", "integers", "ties"]


def fit_both(criterion, weights, limits, nulls=0.0):
    table = random_table(0, 6000, KINDS, criterion, 3, nulls, weights)
    learner = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    renamed = {name.replace("max_leaves", "max_leaf_nodes"): n for name, n in limits.items()}
    theirs = learner(criterion=criterion, random_state=0, **renamed).fit(
        table.select("^x.$").to_numpy(), table["y"], table["w"] if weights else None
    )
    return fit(table, criterion=criterion, **limits), theirs


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("weights", "limits", "nulls"),
    [
        (None, {"max_depth": 5}, 0),
        (None, {"max_depth": 4}, 0.1),
        ("fractional", {"max_depth": 6}, 0),
        (None, {"min_samples_leaf": 70}, 0),
        (None, {"min_samples_split": 400}, 0),
        ("whole", {"max_leaves": 30}, 0),
    ],
)
def test_training_loss(criterion, weights, limits, nulls):
    tree, theirs = fit_both(criterion, weights, limits, nulls)
    leaves, nodes = tree.filter("is_leaf"), theirs.tree_
    loss = (nodes.impurity * nodes.weighted_n_node_samples)[nodes.children_left < 0].sum()
    assert leaves["impurity"].dot(leaves["n"]) == pytest.approx(loss, rel=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_importance(criterion):
    tree, theirs = fit_both(criterion, "fractional", {"max_depth": 3})
    found = tree.dtree.importance()
    assert found["importance"].is_sorted(descending=True)
    assert found.sort("feature")["importance"].to_numpy() == pytest.approx(
        theirs.feature_importances_
    )


def held_out(criterion, classes, weights):
    table = random_table(1, 1200, KINDS, criterion, classes, 0.05, weights)
    tree, rest = fit(table[:800], criterion=criterion, max_depth=5), table[800:]
    return tree, rest, {"sample_weight": rest["w"].to_numpy() if weights else None}


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_class_metrics(weights, classes, kind):
    tree, rest, weighing = held_out("gini", classes, weights)
    y, rates = rest["y"], rest.dtree.predict(tree, output="proba").struct.unnest().to_numpy()
    rates = rates[:, 1] if classes == 2 else rates
    assert kind(rest).dtree.score(tree).row(0, named=True) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, rest.dtree.predict(tree), **weighing),
            "brier": metrics.brier_score_loss(y, rates, **weighing),
            "log_loss": metrics.log_loss(y, rates, **weighing),
            "auc": metrics.roc_auc_score(y, rates, multi_class="ovr", **weighing),
        }
    )


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_regression_metrics(weights, kind):
    tree, rest, weighing = held_out("squared_error", 0, weights)
    pair = np.array(rest["y"]), np.array(rest.dtree.predict(tree))
    assert kind(rest).dtree.score(tree).row(0, named=True) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*pair, **weighing),
            "mae": metrics.mean_absolute_error(*pair, **weighing),
            "r2": metrics.r2_score(*pair, **weighing),
        }
    )

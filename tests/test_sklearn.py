"""The scikit-learn estimators."""

import importlib
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from support import assert_same_tree

import polars_dtree as pdt
from polars_dtree.sklearn import DecisionTreeClassifier, DecisionTreeRegressor

PENGUINS = pdt.datasets.penguins()
X, Y = PENGUINS.drop("species"), PENGUINS["species"]


@estimator_checks.parametrize_with_checks(
    [DecisionTreeClassifier(), DecisionTreeClassifier(algorithm="c45"), DecisionTreeRegressor()]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_scikit_learns_check_of_column_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.clone,
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        lambda frame: frame.to_pandas().set_axis([f"row {i}" for i in range(frame.height)]),
        lambda frame: frame.to_pandas().astype({"island": "category", "body_mass_g": "Int64"}),
    ],
)
def test_a_table_gives_the_tree_that_fit_gives(convert):
    model, tree = DecisionTreeClassifier().fit(convert(X), Y), PENGUINS.dtree.fit("species")
    assert model.tree_.select("feature", "n", "counts").equals(tree["feature", "n", "counts"])
    assert model.feature_names_in_.tolist() == X.columns
    assert model.predict(convert(X)).tolist() == PENGUINS.dtree.predict(tree).to_list()
    assert model.apply(convert(X)).tolist() == PENGUINS.dtree.predict(tree, output="node").to_list()


def test_options_and_weights_reach_the_fit():
    options = {"algorithm": "c45", "class_weight": {"Gentoo": 3}, "max_depth": 3, "prune": None}
    table = PENGUINS.with_columns(sample_weight=pl.int_range(pl.len()) % 4)
    model = DecisionTreeClassifier(**options).fit(X, Y, sample_weight=table["sample_weight"])
    assert model.tree_.equals(table.dtree.fit("species", weight="sample_weight", **options))


def test_arrays_give_scikit_learns_answers():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(3000, 4)).astype(np.float32), rng.integers(1, 4, 3000)
    targets = features[:, 0] * features[:, 1] + features[:, 2]
    ours = DecisionTreeRegressor(max_depth=3, prune=None).fit(features, targets, weights)
    theirs = sklearn.tree.DecisionTreeRegressor(max_depth=3).fit(features, targets, weights)
    assert ours.predict(features) == pytest.approx(theirs.predict(features))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


def test_a_class_of_no_weight_keeps_its_column():
    model = DecisionTreeClassifier(prune=None).fit([[1], [2], [3]], [*"cab"], [1, 0, 1])
    assert model.classes_.tolist() == [*"abc"]
    assert model.predict_proba([[1], [3]]).tolist() == [[0, 0, 1], [0, 1, 0]]


def test_a_column_that_was_set_aside_has_no_importance():
    with pytest.warns(pdt.DTreeWarning, match="set aside"):
        model = DecisionTreeClassifier().fit(X.with_row_index("id"), Y)
    assert model.feature_importances_[0] == 0
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_features_may_have_the_names_of_the_target_and_weight():
    frame = pl.DataFrame({"y": [1, 1, 2, 2], "sample_weight": [1, 2, 1, 2]})
    model = DecisionTreeRegressor(prune=None).fit(frame, [1, 2, 3, 4], [1, 1, 1, 1])
    assert model.predict(frame).tolist() == [1, 2, 3, 4]


def test_pandas_columns_without_names_are_numbered():
    frame = pd.DataFrame([["a", 1], ["b", 1]])
    model = DecisionTreeClassifier(prune=None).fit(frame, [True, False])
    assert model.tree_["condition"][1] == "x0 = a"
    assert model.predict(frame).tolist() == [True, False]


def test_an_ordered_pandas_category_can_be_cut_by_order():
    frame = pd.DataFrame({"size": pd.Categorical([*"SMLM"], categories=[*"SML"], ordered=True)})
    model = DecisionTreeRegressor(ordered=["size"], max_depth=1, prune=None)
    assert model.fit(frame, [0, 9, 1, 9]).predict(frame) == pytest.approx([0, *[19 / 3] * 3])


def test_bad_input_is_named():
    with pytest.raises(pdt.DataTypeError, match="'mixed'"):
        DecisionTreeClassifier().fit(pd.DataFrame({"mixed": [1, "a"]}), [0, 1])
    with pytest.raises(pdt.DataError, match="y has missing values"):
        DecisionTreeClassifier().fit([[1], [2]], pl.Series(["a", None]))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_pipeline_in_a_parallel_grid_search(backend):
    scale = make_column_transformer((StandardScaler(), ["body_mass_g"]), remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform="polars"), DecisionTreeClassifier())
    grid = {"decisiontreeclassifier__max_depth": [1, 3]}
    serial = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, Y)
    with joblib.parallel_config(backend):
        parallel = GridSearchCV(pipeline, grid, cv=3, error_score="raise", n_jobs=2).fit(X, Y)
    assert parallel.best_score_ == serial.best_score_ > 0.9
    assert_same_tree(parallel.best_estimator_[-1].tree_, serial.best_estimator_[-1].tree_)


def test_boosting_improves_on_a_stump():
    numbers = X.select(pl.selectors.numeric()).fill_null(0).to_numpy()
    stump = DecisionTreeClassifier(max_depth=1, prune=None)
    assert stump.fit(numbers, Y).score(numbers, Y) < 0.8
    assert AdaBoostClassifier(stump, n_estimators=20).fit(numbers, Y).score(numbers, Y) > 0.95


def test_importing_without_scikit_learn_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "polars_dtree.sklearn")
    with pytest.raises(ImportError, match=r"polars-dtree\[sklearn\]"):
        importlib.import_module("polars_dtree.sklearn")

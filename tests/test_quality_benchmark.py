import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from benchmarks import quality
from benchmarks.defaults import ScikitLearn
from benchmarks.quality import Result
from benchmarks.tables import normal_table


def test_it_runs_at_toy_size(capsys):
    quality.main(["--toy"])
    assert "| penguin mass |" in capsys.readouterr().out


def test_scores_pool_the_folds_by_row_index():
    table = normal_table(300, classes=3).cast({"target": pl.String})
    tree = ScikitLearn(quality.problem_of(table, "target", is_regression=False))
    folds = PredefinedSplit(np.arange(300) % 10)
    predicted = cross_val_predict(DecisionTreeClassifier(random_state=0), tree.x, tree.y, cv=folds)
    result, accuracy = quality.cross_validate(tree), np.mean(predicted == tree.y)
    assert (result.accuracy, result.brier) == pytest.approx((accuracy, 2 * (1 - accuracy)))


def test_means_are_over_the_tables_that_every_learner_has():
    summary = quality.summary_table(
        {
            "a": {"polars-dtree": Result(2, 0.5, 0.2), "J48": Result(1, 0.1)},
            "b": {"polars-dtree": Result(8, 0.7, 0.4), "J48": Result(9, 0.3)},
            "c": {"polars-dtree": Result(99, 1.0, 0.0)},
        }
    )
    assert summary.splitlines()[2:] == [
        "| polars-dtree | 60.00% | 0.300 | 4.0 | – |",
        "| J48 | 20.00% | – | 3.0 | – |",
    ]

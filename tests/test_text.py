"""How a tree and its rules read."""

import polars as pl
import pytest

from tests.support import fit, predictions


def test_regression_tree():
    tree = fit({"x": [1, 2, 3], "y": [1.0, 2, 10], "w": [1.0, 0.5, 2500]})
    assert tree.dtree.to_text().splitlines() == [
        "[0] y: 9.995, n=2,502",
        "├─ [1] x <= 2: 1.333, n=1.5",
        "│  ├─ [2] x <= 1: 1, n=1",
        "│  └─ [3] x > 1: 2, n=0.5",
        "└─ [4] x > 2: 10, n=2,500",
    ]


@pytest.mark.parametrize("y", [[1e9, 1e9 + 1], [1e-9, 3e-9], [1.0, 1.00001]])
def test_close_means_print_apart(y):
    lines = fit({"x": [1, 2], "y": y}).dtree.to_text().splitlines()[1:]
    assert [float(line.split(": ")[1].split(", ")[0]) for line in lines] == y


def test_a_rule_has_one_condition_for_each_column():
    table = pl.DataFrame({"x": [1, 2, None, 3, 2], "k": list("aaaab"), "y": list("ABBCD")})
    rules = predictions(table, fit(table), "rule")
    assert rules[1] == rules[2]
    assert sorted(rules[1].split(" and ")) == ["(1 < x <= 2 or null)", "k = a"]

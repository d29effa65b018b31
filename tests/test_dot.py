"""to_dot, as Graphviz reads it."""

import json
import shutil
import subprocess

import polars as pl
import pytest

import polars_dtree as pdt
from tests.pictures import MARKUP
from tests.support import fit

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def drawn(tree):
    run = subprocess.run(
        ["dot", "-Tjson"], input=tree.dtree.to_dot().encode(), capture_output=True, check=True
    )
    return json.loads(run.stdout)


def lines(part):
    return [step["text"] for step in part["_ldraw_"] if step["op"] == "T"]


def test_the_loan_tree():
    graph = drawn(pdt.datasets.loan().dtree.fit("类别", algorithm="id3"))
    assert lines(graph["objects"][1]) == ["否 (66.7%)", "n=9 · #1"]
    assert {(edge["tail"], edge["head"]): lines(edge) for edge in graph["edges"]} == {
        (0, 1): ["有自己的房子 = 否 ∅"],
        (1, 2): ["有工作 = 否 ∅"],
        (1, 3): ["有工作 = 是"],
        (0, 4): ["有自己的房子 = 是"],
    }


def test_surrogates_of_a_regression_tree():
    table = {"x": [1, 2, 3, 4, 5], "z": [3, 3, 3, 2, 2], "y": [1.0, 1, 1, 5, 5]}
    assert list(map(lines, drawn(fit(table, missing="surrogate"))["edges"])) == [
        ["x <= 3 (∅)", "if null: z > 2"],
        ["x > 3", "if null: z <= 2"],
    ]


@pytest.mark.parametrize(
    "name", [*MARKUP, "a\\", "a\nb\x01", "x" * 20_000], ids=lambda n: n[:9].encode()
)
def test_markup_stays_text(name):
    tree = fit(pl.DataFrame({name: [1, 2, 3], "y": ["A", "B", "B"]}))
    text = "".join(lines(drawn(tree)["edges"][0]))
    assert text.replace(" ", "") == tree["condition"][1].replace(" ", "")

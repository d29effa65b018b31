"""Every function takes PyArrow, pandas and DuckDB tables, and answers as it does for Polars."""

from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import polars_dtree as pdt

# Plain pandas holds integers with nulls as floats.
PENGUINS = pdt.datasets.penguins().drop("year").cast({pl.Int64: pl.Float64})


def with_index(table):
    """A pandas index that gives the target away, were it taken for a feature."""
    return table.to_pandas().set_axis(np.arange(table.height) ** 2)


CONVERSIONS = {
    "pyarrow": pl.DataFrame.to_arrow,
    "pyarrow reader": lambda table: table.to_arrow().to_reader(50),
    "pyarrow from pandas": lambda table: pa.Table.from_pandas(with_index(table)),
    "pandas": with_index,
    "pandas named index": lambda table: with_index(table).rename_axis("bird"),
    "pandas objects": lambda table: pd.DataFrame(table.to_dict(as_series=False), dtype=object),
    "pandas nullable": lambda table: table.to_pandas(use_pyarrow_extension_array=True),
    "duckdb": lambda table: duckdb.from_arrow(table.to_arrow()),
}
CALLS = {
    "fit": lambda data, _: pdt.fit(data, "species"),
    "entropy": lambda data, _: pl.DataFrame([pdt.entropy(data, "species", "sex")]),
    "gains": lambda data, _: pdt.gains(data, "species"),
    "predict": lambda data, tree: pdt.predict(data, tree).to_frame(),
    "score": pdt.score,
    "evaluate": pdt.evaluate,
    "pruning_path": pdt.pruning_path,
    "candidates": lambda data, tree: pdt.candidates(data, tree, 1),
    "rows": lambda data, tree: pdt.rows(data, tree, 1),
    "split": lambda data, tree: pdt.split(data, tree, 1, "island"),
    "grow": lambda data, tree: pdt.grow(data, tree, max_depth=3),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_calls_on_data(conversion):
    tree = pdt.fit(PENGUINS, "species", max_depth=2, prune=None)
    for call in CALLS.values():
        assert_frame_equal(call(CONVERSIONS[conversion](PENGUINS), tree), call(PENGUINS, tree))


@pytest.mark.parametrize("conversion", ["pyarrow", "pandas", "duckdb"])
def test_the_tree_may_be_another_kind_of_table(conversion):
    tree = pdt.fit(PENGUINS, "species", prune=None)
    assert pdt.to_text(CONVERSIONS[conversion](tree)) == pdt.to_text(tree)


@pytest.mark.parametrize(
    ("x", "condition"),
    [
        (pd.array([2**53, 2**53 + 1, None], "Int64"), f"x <= {2**53} or null"),
        (pd.array([False, True, None], "boolean"), "x = false or null"),
        (pd.array(["a", "b", None], "string"), "x = a or null"),
        (pd.Series(["a", "b", np.nan], dtype=object), "x = a or null"),
        (pd.Series([Decimal("1.5"), Decimal("1.6"), None]), "x <= 1.5 or null"),
        (pd.Series([date(2024, 1, 1), date(2024, 1, 2), None]), "x <= 2024-01-01 or null"),
        (pd.Categorical(["a", "b", None]), "x = a or null"),
        (pd.Categorical([1, 2, None]), "x <= 1 or null"),
        (pd.cut([1, 7, np.nan], [0, 5, 10]), 'x = "(0, 5]" or null'),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_pandas_types(x, condition):
    table = pd.DataFrame({"x": x, "y": list("ABA")})
    tree = pdt.fit(table, "y", prune=None)
    assert tree["condition"][1] == condition
    assert pdt.predict(table, tree).to_list() == list("ABA")


def test_an_ordered_category_can_be_cut_by_its_order():
    sizes = pd.Categorical(list("LSM"), list("SML"), ordered=True)
    table = pd.DataFrame({"size": sizes, "y": [1.0, 0.0, 9.0]})
    tree = pdt.fit(table, "y", ordered="size", max_depth=1, prune=None)
    assert pdt.predict(table, tree).to_list() == [5, 0, 5]


def test_pandas_labels_become_text():
    table = pd.DataFrame([[1, "A"], [2, "B"]])
    assert pdt.predict(table, pdt.fit(table, "1", prune=None)).to_list() == ["A", "B"]
    with pytest.raises(pdt.OptionError, match="pass '1'"):
        pdt.fit(table, 1)


def test_a_column_of_mixed_objects_matters_only_if_it_is_used():
    table = pd.DataFrame({"x": [1, 2], "note": [1, "n/a"], "y": ["A", "B"]})
    with pytest.raises(pdt.DataTypeError, match=r"'note'.*astype"):
        pdt.fit(table, "y")
    tree = pdt.fit(table, "y", "x", prune=None)
    assert pdt.predict(table, tree).to_list() == ["A", "B"]
    assert pdt.entropy(table, "y") == 1
    assert pdt.rows(table, tree, 2)["note"].to_list() == ["n/a"]
    with pytest.raises(pdt.DataTypeError, match="'x'"):
        pdt.predict(table.assign(x=table["note"]), tree)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([[1, 2, 3]], columns=[0, "0", "y"]),
        pa.table([[1], [2], [3]], names=["x", "x", "y"]),
        duckdb.sql("select 1 as x, 2 as x, 3 as y"),
    ],
    ids=["pandas", "pyarrow", "duckdb"],
)
def test_repeated_names(table):
    with pytest.raises(pdt.DataError, match="names must differ"):
        pdt.fit(table, "y")


def test_a_type_that_polars_lacks():
    with pytest.raises(pdt.DataTypeError, match="interval"):
        pdt.fit(duckdb.sql("select interval 1 month as x, 'A' as y"), "y")

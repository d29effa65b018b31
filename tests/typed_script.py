"""A user's script, for type checkers to read. They must object to just the lines marked wrong."""

import duckdb
import pandas as pd  # type: ignore[import-untyped]
import polars as pl
import polars.selectors as cs
import pyarrow as pa  # type: ignore[import-untyped]

import polars_dtree as pdt


def right(table: pl.DataFrame) -> None:
    tree: pl.DataFrame = pdt.fit(table, "y", ["a", "b"], algorithm="c45", max_depth=3)
    tree = pdt.fit(table.lazy(), pl.col("y") > 1, cs.numeric(), prune=pdt.CrossValidated(se=1))
    tree = table.pipe(pdt.fit, "y", class_weight={"A": 2}, prune=None)
    tree = pdt.fit(duckdb.read_csv("birds.csv"), "y", missing="surrogate")
    tree = pdt.fit(pd.DataFrame({"y": [1]}), "y")
    tree = pdt.prune(pdt.grow(table, pdt.split(table, tree, 0, "a", at=1)), leaves=3)
    rates: pl.Series = pdt.predict(pa.table({"a": [1]}), tree, output="proba")
    lazy: pl.LazyFrame = pdt.rows(table.lazy(), tree, 1).with_columns(pdt.expr(tree), rates)
    bits: float = pdt.entropy(lazy, "y", given="a")
    text: str = pdt.to_text(pdt.collapse(tree, 1))
    pdt.gains(table, "y").join(pdt.importance(tree), "feature").with_columns(text, bits=bits)
    pdt.rules(tree).with_columns(pdt.to_expr(tree), sql=pl.lit(pdt.to_sql(tree)))
    pdt.plot(tree).save("tree.svg")


def mistaken(table: pl.DataFrame, tree: pl.DataFrame) -> None:
    pdt.fit(table, "y", max_dept=3)  # wrong
    pdt.fit(table, "y", algorithm="chaid")  # wrong
    pdt.fit(table, "y", max_depth="3")  # wrong
    pdt.fit(table, "y", prune="cv")  # wrong
    pdt.fit({"y": [1]}, "y")  # wrong
    pdt.predict(table, tree, output="probability")  # wrong
    pdt.predict(table, tree, "proba")  # wrong
    pdt.to_text(tree).height  # wrong  # noqa: B018

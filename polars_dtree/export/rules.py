"""rules and evaluate: a tree as a table of segments."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import Column, Table, as_frame
from polars_dtree.errors import DataError, warn
from polars_dtree.export.segments import class_place, figures, tally_of, training_tally
from polars_dtree.export.sql import rule_predicates
from polars_dtree.kernels.arrays import Ints
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.scoring.labelled import labelled_batches
from polars_dtree.scoring.predicting import node_outputs


def _ranked(tree: Tree, positive: Any) -> tuple[Ints, Ints]:
    """The leaves from the highest rate or mean down, and the class that each is rated on."""
    leaves, count = np.flatnonzero(tree.is_leaf), tree.values.shape[1]
    if positive is None and count > 2:
        classes = tree.labels_for(tree.values[leaves])
    else:
        place = count - 1 if positive is None else class_place(tree, positive)
        classes = np.full(len(leaves), place)
    order = np.lexsort((-tree.n[leaves], -tree.values[leaves, classes], classes))
    return leaves[order], classes[order]


def _predicates(tree: Tree, leaves: Ints, dialect: str) -> pl.Series:
    try:
        predicates = pl.Series("sql", rule_predicates(tree, dialect), pl.String)
    except DataError as reason:
        warn(f"the sql column is null, as {reason}")
        return pl.Series("sql", dtype=pl.String).clear(len(leaves))
    return predicates.gather(np.cumsum(tree.is_leaf)[leaves] - 1)


def _table(tree: Tree, leaves: Ints, classes: Ints, dialect: str) -> pl.DataFrame:
    n, share, *rest = figures(tree, training_tally(tree), leaves, classes)
    node, rule, prediction = (
        node_outputs(tree, name)[leaves] for name in ("node", "rule", "value")
    )
    rated = [tree.classes[classes].alias("positive")] if tree.description.is_classifier else []
    sql = _predicates(tree, leaves, dialect)
    return pl.DataFrame([node, rule, sql, n, share, prediction, *rated, *rest])


@known_options
def rules(tree: TreeFrame, *, positive: Any = None, dialect: str = "duckdb") -> pl.DataFrame:
    """One row for each leaf, from the highest rate or mean down.

    `rule` is the leaf's conditions in words, one for each column, and `sql` is the same as an
    exact predicate. `rate` is the real rate of the class `positive`, or `mean` the target's mean,
    with a 95% interval from `_low` to `_high`. `lift` is that over the whole table's. `cum_share`
    and `cum_capture` are the shares of all rows, and of all positives, in the rules so far.

    Where a tree blends missing values, as C4.5 does, its rules describe only the rows whose
    tested values are known, and end in "(where known)". The figures include shares of the others.

    Args:
        tree: The frame that `fit` returned.
        positive: The class to rate. Of two classes, the default is the second, such as True or
            "yes". Of more, each rule is rated on the class that it predicts, and grouped by it.
        dialect: That of `sql`, as in `to_sql`.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.loan(language="en").dtree.fit("approved", algorithm="id3")
        >>> for row in tree.dtree.rules().select("rule", "n", "rate").rows():
        ...     print(row)
        ('owns_house = yes', 6.0, 1.0)
        ('owns_house = no and has_job = yes', 3.0, 1.0)
        ('owns_house = no and has_job = no', 6.0, 0.0)
    """
    model = read_tree(tree)
    return _table(model, *_ranked(model, positive), dialect)


@known_options
def evaluate(
    data: Table,
    tree: TreeFrame,
    *,
    positive: Any = None,
    dialect: str = "duckdb",
    target: Column | None = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """The rules table, with these rows' figures beside the training ones.

    Each figure comes again with the prefix `new_`. `differs` marks the rules whose two intervals
    do not overlap: they are overfit, or the rows have drifted. A LazyFrame is streamed.

    Args:
        data: A table with the target and the columns that the tree tests.
        tree: The frame that `fit` returned.
        positive: As in `rules`.
        dialect: As in `rules`.
        target: Needed if the fit was given an expression.
        weight: Likewise. By default, rows are weighted as they were in the fit.

    Examples:
        >>> import polars_dtree as pdt
        >>> weather = pdt.datasets.weather()
        >>> tree = weather.dtree.fit("play", algorithm="id3")
        >>> weather.head(7).dtree.evaluate(tree).select("rule", "n", "new_n", "new_rate").row(0)
        ('outlook = overcast', 4.0, 2.0, 1.0)
    """
    model = read_tree(tree)
    ranked = _ranked(model, positive)
    table = _table(model, *ranked, dialect)
    tally = tally_of(model, labelled_batches(as_frame(data), model, target, weight))
    new = figures(model, tally, *ranked).select(pl.all().name.prefix("new_"))
    name = "rate" if model.description.is_classifier else "mean"
    is_higher = pl.col(f"new_{name}_low") > pl.col(f"{name}_high")
    is_lower = pl.col(f"new_{name}_high") < pl.col(f"{name}_low")
    return table.hstack(new).with_columns(differs=(is_higher | is_lower).fill_null(False))

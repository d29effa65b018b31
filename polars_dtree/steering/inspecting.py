"""rows and candidates: what there is at a node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import overload

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import (
    ArrowStream,
    Column,
    Columns,
    Frame,
    Table,
    as_frame,
    column,
    feature_names,
    require_columns,
    schema_of,
)
from polars_dtree.errors import DataError, OptionError
from polars_dtree.exploring import gains_table
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.refitting import fitted_names
from polars_dtree.scoring.labelled import recalled_roles
from polars_dtree.steering.members import columns_above, descend, node_of
from polars_dtree.steering.training import Training
from polars_dtree.workers import Workers


@overload
def rows(
    data: pl.LazyFrame, tree: TreeFrame, node: int, *, share: str | None = None
) -> pl.LazyFrame: ...
@overload
def rows(
    data: pl.DataFrame | ArrowStream, tree: TreeFrame, node: int, *, share: str | None = None
) -> pl.DataFrame: ...
@known_options
def rows(data: Table, tree: TreeFrame, node: int, *, share: str | None = None) -> Frame:
    """The rows that reach a node, in their order. A LazyFrame gives a LazyFrame.

    Args:
        data: Any table with the columns that are tested on the way to the node.
        tree: The frame that `fit` returned.
        node: A number from the tree's `node` column.
        share: A name for a new column that says how much of each row reaches the node. It is 1
            except with `missing="fractional"`, where a row may go down several branches.

    Examples:
        >>> import polars_dtree as pdt
        >>> loan = pdt.datasets.loan(language="en")
        >>> tree = loan.dtree.fit("approved", algorithm="id3")
        >>> tree["condition"][1], loan.dtree.rows(tree, 1).height
        ('owns_house = no', 9)
    """
    frame, model = as_frame(data), read_tree(tree)
    node, schema = node_of(model, node), schema_of(frame)
    names = columns_above(model, node)
    require_columns(names, schema, "for the tree to test")
    shares = pl.lit(1.0)
    if names:
        inputs, find = [column(name) for name in names], partial(_shares, model, node, names)
        shares = pl.map_batches(inputs, find, pl.Float64, is_elementwise=True)
    if share is None:
        return frame.filter(shares > 0)
    if not isinstance(share, str) or share in schema:
        raise OptionError(f"share must be a name that no column has yet, not {share!r}")
    return frame.with_columns(shares.alias(share)).filter(column(share) > 0)


def _shares(tree: Tree, node: int, names: list[str], inputs: Sequence[pl.Series]) -> pl.Series:
    # In a select, the one row of a literal column is repeated.
    frame = pl.select(pl.lit(own).alias(name) for name, own in zip(names, inputs, strict=True))
    shares, every_row = np.zeros(frame.height), np.arange(frame.height, dtype=np.uint32)
    with Workers() as workers:
        [(_, members)] = descend(tree, [node], frame, every_row, workers)
    shares[members.rows] = members.shares
    return pl.Series(shares)


@known_options
def candidates(
    data: Table,
    tree: TreeFrame,
    node: int,
    *,
    features: Columns | None = None,
    target: Column | None = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """The `gains` table for the rows at a node: what each feature could do there, best first.

    It takes the tree's weights, class weights, `ordered` and `min_samples_leaf` into account.

    Args:
        data: The table that the tree was fitted on, or another with the same columns.
        tree: The frame that `fit` returned.
        node: A number from the tree's `node` column.
        features: Names or a selector. By default, the features that the tree was fitted with.
        target: Needed if the fit was given an expression.
        weight: Likewise.

    Examples:
        >>> import polars_dtree as pdt
        >>> loan = pdt.datasets.loan(language="en")
        >>> tree = loan.dtree.fit("approved", algorithm="id3")
        >>> table = loan.dtree.candidates(tree, 1)
        >>> dict(zip(table["feature"], table["gain"].round(3)))
        {'has_job': 0.918, 'credit': 0.474, 'age': 0.252, 'owns_house': 0.0}
    """
    frame, model = as_frame(data), read_tree(tree)
    node, names = node_of(model, node), fitted_names(model)
    if features is not None:
        roles = recalled_roles(model.description, target, weight)
        names = feature_names(features, schema_of(frame), *roles)
    with Workers() as workers:
        training = Training.of(frame, model, names, target, weight, workers)
        [(_, members)] = training.members_of([node])
        if not len(members.rows):
            raise DataError(f"no row of this table that has a target reaches node {node}")
        weighing = training.problem.weighing._replace(total=training.weights_of(members).sum())
        problem = replace(training.problem, weighing=weighing)
        return gains_table(problem, training.source_of(members))

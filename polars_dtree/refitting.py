"""Calls that take a fitted tree back to its training table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import Column, Table, as_frame, require_columns, schema_of
from polars_dtree.growth.problem import Problem
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.options import Options
from polars_dtree.preparing import collect, prepare
from polars_dtree.pruning.cross_validation import cross_validate
from polars_dtree.pruning.folds import group_numbers
from polars_dtree.pruning.methods import CrossValidated
from polars_dtree.pruning.weakest_link import Links, links_of, typical_prices
from polars_dtree.scoring.labelled import recalled_roles
from polars_dtree.sources.memory import MemorySource
from polars_dtree.workers import Workers


@known_options
def pruning_path(
    data: Table,
    tree: TreeFrame,
    *,
    folds: int = 10,
    by: str | None = None,
    target: Column | None = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """One row for each of the tree's weakest-link subtrees, largest first.

    `alpha` is the lowest price that gives the subtree, `train_loss` its impurity, and `cv_loss`
    and `cv_se` the held-out Brier score or squared error of trees refitted at that price. The
    Brier score here is summed over all classes, so that it compares with Gini impurity.

    Args:
        data: The table that the tree was fitted on.
        tree: The frame that `fit` returned. Fit it with `prune=None` to see the whole curve.
        folds: As in `CrossValidated`.
        by: Likewise.
        target: Needed if the fit was given an expression.
        weight: Likewise.

    Examples:
        >>> import polars_dtree as pdt
        >>> penguins = pdt.datasets.penguins()
        >>> tree = penguins.dtree.fit("species", prune=None)
        >>> penguins.dtree.pruning_path(tree)["leaves"].tail(3).to_list()
        [3, 2, 1]
    """
    model, method, frame = read_tree(tree), CrossValidated(folds, by=by), as_frame(data)
    target, weight = recalled_roles(model.description, target, weight)
    names, schema = fitted_names(model), schema_of(frame)
    require_columns([*names, *([] if by is None else [by])], schema, "to refit the tree with")
    links = Links.of_model(model)
    path = links.path()
    leaves, unknown = links.leaves(path), np.full(len(path), np.nan)
    with Workers() as workers:
        frame = collect(frame, schema, names, target, weight, by)
        problem = prepare_again(frame, model, names, target, weight, workers)
        source = MemorySource(problem.table, workers)
        groups = None if by is None else group_numbers(frame[by], problem.table)
        held_out = cross_validate(problem, source, method, groups)
        whole = problem.grow(source, workers).tree
    # A tree that was already pruned stands for a price above 0: that which cuts a new one to size.
    prices, whole_links = path * whole.nodes[0]["steered"], links_of(whole)[1]
    whole_path = whole_links.path()
    prices[0] = min(
        [whole_path[np.argmax(whole_links.leaves(whole_path) <= leaves[0])], *prices[1:]]
    )
    cv_loss, cv_se = held_out.at(typical_prices(prices)) if held_out else (unknown, unknown)
    train_loss = links.sum_over_leaves(links.losses, path).clip(min=0)
    columns = {"alpha": path, "leaves": leaves, "train_loss": train_loss}
    return pl.DataFrame({**columns, "cv_loss": cv_loss, "cv_se": cv_se}, nan_to_null=True)


def fitted_names(tree: Tree) -> list[str]:
    return [feature.name for feature in tree.description.features]


def prepare_again(
    frame: pl.DataFrame,
    tree: Tree,
    features: list[str],
    target: Column,
    weight: Column | None,
    workers: Workers,
) -> Problem:
    """The problem that the tree's own options make of these rows and features."""
    description, options = tree.description, Options.from_json(tree.description.options)
    options = replace(options, ordered=tuple(name for name in options.ordered if name in features))
    problem = prepare(frame, target, features, weight, None, options, workers)
    known = dict(zip(description.classes, description.class_weights, strict=True))
    return replace(
        problem, class_weights=tuple(known.get(c, 1.0) for c in problem.table.target.classes)
    )

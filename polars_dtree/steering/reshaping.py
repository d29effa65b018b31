"""split, grow and collapse: each gives a new tree."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import Column, Table, as_frame, feature_names, schema_of
from polars_dtree.errors import DataError, OptionError, warn
from polars_dtree.growth.best_first import LeafBudget
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Flags
from polars_dtree.model.description import Feature
from polars_dtree.model.editing import collapsed, grafted
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.writing import write_tree
from polars_dtree.options import Options
from polars_dtree.refitting import fitted_names
from polars_dtree.scoring.labelled import recalled_roles
from polars_dtree.steering.forcing import Forcing
from polars_dtree.steering.members import node_of
from polars_dtree.steering.training import Training
from polars_dtree.workers import Workers


@known_options
def collapse(tree: TreeFrame, node: int) -> pl.DataFrame:
    """A new tree in which this node is a leaf. It needs no data.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.loan(language="en").dtree.fit("approved", algorithm="id3")
        >>> tree.dtree.collapse(1)["condition"].to_list()
        [None, 'owns_house = no', 'owns_house = yes']
    """
    model = read_tree(tree)
    return write_tree(_with_leaf(model, node_of(model, node)))


def _with_leaf(tree: Tree, node: int) -> Tree:
    return collapsed(tree, np.arange(len(tree)) == node)


@known_options
def split(
    data: Table,
    tree: TreeFrame,
    node: int,
    feature: str,
    at: object = None,
    *,
    target: Column | None = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """A new tree in which a node is split on this feature, in place of whatever was below it.

    Missing values follow the tree's own rule. Its limits on depth, leaves and gain do not apply.

    Args:
        data: The table that the tree was fitted on.
        tree: The frame that `fit` returned.
        node: A number from the tree's `node` column.
        feature: Any column. One that the tree was not fitted with becomes one of its features.
        at: By default, the best split that `min_samples_leaf` allows. Or what takes the first
            branch: values up to this number, date, time or `ordered` level; or this level, or
            this list of levels.
        target: Needed if the fit was given an expression.
        weight: Likewise.

    Examples:
        >>> import polars_dtree as pdt
        >>> penguins = pdt.datasets.penguins()
        >>> tree = penguins.dtree.fit("species")
        >>> penguins.dtree.split(tree, 0, "island", at="Dream")["condition"].to_list()
        [None, 'island = Dream', 'island != Dream']
    """
    frame, model = as_frame(data), read_tree(tree)
    node, schema = node_of(model, node), schema_of(frame)
    if not isinstance(feature, str):
        raise OptionError(f"feature must be a column name, not {feature!r}")
    feature_names([feature], schema, *recalled_roles(model.description, target, weight))
    if not model.n[node]:
        raise DataError(f"node {node} cannot be split: no training row reaches it")
    model = _with_feature(_with_leaf(model, node), Feature(feature, schema[feature], False))
    with Workers() as workers:
        training = Training.of(frame, model, [feature], target, weight, workers)
        training.require_fitted_table()
        [(_, members)] = training.members_of([node])
        training.require_fitted_rows(node, members)
        subtree = Forcing(training, node, members, fitted_names(model).index(feature)).subtree(at)
    return write_tree(grafted(model, {node: subtree}, training.description()))


def _with_feature(tree: Tree, feature: Feature) -> Tree:
    description = tree.description
    added = () if feature.name in fitted_names(tree) else (feature,)
    set_aside = tuple(name for name in description.set_aside if name != feature.name)
    description = replace(description, features=description.features + added, set_aside=set_aside)
    return replace(tree, description=description)


@known_options
def grow(
    data: Table,
    tree: TreeFrame,
    node: int | None = None,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    target: Column | None = None,
    weight: Column | None = None,
) -> pl.DataFrame:
    """A new tree, grown on from the leaves at or below a node, or from all of them.

    The new branches are those of a fit with the tree's options and `prune=None`. A tree that was
    pruned grows to its full size, so give it a limit here, or `prune` the result.

    Args:
        data: The table that the tree was fitted on.
        tree: The frame that `fit` returned.
        node: A number from the tree's `node` column.
        max_depth: Replaces the tree's own. It counts from the root.
        max_leaves: Replaces the tree's own. It counts all leaves, and the best splits come first.
        target: Needed if the fit was given an expression.
        weight: Likewise.

    Examples:
        >>> import polars_dtree as pdt
        >>> penguins = pdt.datasets.penguins()
        >>> tree = penguins.dtree.split(penguins.dtree.fit("species"), 0, "island")
        >>> penguins.dtree.grow(tree, max_leaves=4)["feature"].drop_nulls().to_list()
        ['island', 'flipper_length_mm', 'bill_length_mm']
    """
    model = read_tree(tree)
    limits = {"max_depth": max_depth, "max_leaves": max_leaves}
    given = {name: limit for name, limit in limits.items() if limit is not None}
    options = Options.from_json(model.description.options | given)
    leaves = _open_leaves(model, 0 if node is None else node_of(model, node), options)
    subtrees = {}
    with Workers() as workers:
        training = Training.of(data, model, fitted_names(model), target, weight, workers)
        training.require_fitted_table()
        for leaf, members in training.members_of(leaves):
            training.require_fitted_rows(leaf, members)
            subtrees[leaf] = training.grow(members, _options_below(model, leaf, options))
    grown = grafted(model, subtrees, replace(training.description(), options=options.to_json()))
    if options.max_leaves is not None and subtrees:
        sizes = [len(subtrees.get(old, ())) or 1 for old in range(len(model))]
        is_old_split = np.repeat(~model.is_leaf, sizes)
        grown = _best_first(grown, is_old_split, training.problem, options.max_leaves)
    return write_tree(grown)


def _open_leaves(tree: Tree, node: int, options: Options) -> list[int]:
    """The leaves below a node that have both a reason and room to grow."""
    below = np.arange(node, tree.end[node])
    leaves = below[tree.is_leaf[below] & (tree.impurity[below] > 0)]
    if not len(leaves):
        return []
    if options.max_leaves is not None and tree.is_leaf.sum() >= options.max_leaves:
        limit = "max_leaves"
    elif options.max_depth is None or tree.depth[leaves].min() < options.max_depth:
        return leaves[tree.depth[leaves] < (options.max_depth or np.inf)].tolist()
    else:
        limit = "max_depth"
    warn(f"nothing was grown, as {limit} is {getattr(options, limit)}. Pass a larger {limit}=")
    return []


def _options_below(tree: Tree, leaf: int, options: Options) -> Options:
    """What is left of the whole tree's limits for one of its leaves."""
    depth, leaves = options.max_depth, options.max_leaves
    return replace(
        options,
        max_depth=None if depth is None else depth - tree.depth[leaf],
        max_leaves=None if leaves is None else leaves - tree.is_leaf.sum() + 1,
    )


def _best_first(tree: Tree, is_old_split: Flags, problem: Problem, max_leaves: int) -> Tree:
    """Every leaf was let use all the spare leaves. The engine's budget now shares them out."""
    growth, order = problem.new_growth(), np.argsort(tree.parent, kind="stable")
    growth.make_room(len(tree))
    nodes, tests = growth.tree.nodes[: len(tree)], growth.tree.tests[: len(tree)]
    nodes["branches"] = branches = np.bincount(tree.parent[1:], minlength=len(tree))[order]
    nodes["first_child"] = np.argsort(order)[np.minimum(order + 1, len(tree) - 1)]
    tests["gain"] = np.where(is_old_split, np.inf, tree.gain * tree.steered_n)[order]
    LeafBudget(growth, max_leaves).trim()
    return collapsed(tree, np.isin(np.arange(len(tree)), order[nodes["branches"] < branches]))

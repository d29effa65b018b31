"""prune: a smaller tree, with no data."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_dtree.checks import amount, known_options, whole_number
from polars_dtree.errors import OptionError
from polars_dtree.model.editing import collapsed
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.writing import write_tree
from polars_dtree.pruning.weakest_link import Links


@known_options
def prune(
    tree: TreeFrame,
    *,
    leaves: int | None = None,
    alpha: float | None = None,
    depth: int | None = None,
) -> pl.DataFrame:
    """A smaller tree, with no data and no refit. Give one of the options.

    Args:
        tree: The frame that `fit` returned.
        leaves: Keep the largest weakest-link subtree that has at most this many leaves.
        alpha: Keep the weakest-link subtree for this price, as `pruning_path` lists them.
        depth: Keep the nodes down to this depth.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.penguins().dtree.fit("species", prune=None)
        >>> tree.dtree.prune(leaves=3)["is_leaf"].sum()
        3
    """
    if [leaves, alpha, depth].count(None) != 2:
        raise OptionError("prune takes exactly one of leaves, alpha and depth")
    model = read_tree(tree)
    if depth is not None:
        return write_tree(collapsed(model, model.depth >= whole_number("depth", depth, 0)))
    links = Links.of_model(model)
    if leaves is not None and whole_number("leaves", leaves, 1) < model.is_leaf.sum():
        path = links.path()
        return write_tree(
            collapsed(model, links.are_leaves(path[np.argmax(links.leaves(path) <= leaves)]))
        )
    if alpha is not None and amount("alpha", alpha) > 0:
        return write_tree(collapsed(model, links.are_leaves(alpha)))
    return write_tree(model)

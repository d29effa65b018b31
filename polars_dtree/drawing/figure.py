"""plot, and the figure that it returns."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_dtree.checks import known_options, one_of, whole_number
from polars_dtree.columns.tables import Table, as_frame
from polars_dtree.drawing.documents import THEMES, Picture
from polars_dtree.drawing.folding import READABLE, Limits
from polars_dtree.drawing.outline import Outline
from polars_dtree.errors import OptionError
from polars_dtree.export.text import outcome_texts
from polars_dtree.model.editing import collapsed
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.wording import rule_texts
from polars_dtree.scoring.predicting import route_frame

Row = Table | Mapping[str, Any]


class Figure:
    """A picture of a tree. It shows itself in a notebook."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture

    def to_svg(self) -> str:
        """The picture as an SVG image, with no script and no link."""
        return self._picture.image()

    def to_html(self) -> str:
        """One self-contained web page that holds every node, to fold, pan and zoom."""
        return self._picture.page()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an image if the path ends in .svg, or a web page if it ends in .html."""
        writers = {".svg": self.to_svg, ".html": self.to_html}
        suffix = Path(path).suffix.lower() if isinstance(path, (str, os.PathLike)) else None
        if suffix not in writers:
            raise OptionError(f"a figure is saved to a path ending in .svg or .html, not {path!r}")
        Path(path).write_bytes(writers[suffix]().encode())

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f'<{self._picture.title}: show it in a notebook, or .save("tree.html")>'


@known_options
def plot(
    tree: TreeFrame,
    *,
    node: int = 0,
    highlight: Row | None = None,
    leaves: int | None = None,
    depth: int | None = None,
    theme: Literal["auto", "light", "dark"] = "auto",
) -> Figure:
    """Draw the tree. The figure shows in notebooks, and saves as .svg or as interactive .html.

    With neither `leaves` nor `depth`, a large tree is folded to a size that can be read.

    Args:
        tree: The frame that `fit` returned.
        node: Draw the subtree of this node.
        highlight: Pick out the path of this row: a table of one row, or a dict.
        leaves: Fold the lightest branches, until at most this many leaves and folds are left.
        depth: Fold what lies more than this many levels below `node`.
        theme: "auto" is light or dark, as the viewer prefers.

    Examples:
        >>> import polars_dtree as pdt
        >>> penguins = pdt.datasets.penguins()
        >>> figure = penguins.dtree.fit("species").dtree.plot(highlight=penguins[0])
        >>> figure.to_svg()[:4]
        '<svg'
    """
    model, top = read_tree(tree), whole_number("node", node, 0)
    if top >= len(model):
        raise OptionError(f"the tree has no node {top}: its nodes are 0 to {len(model) - 1}")
    limits, theme_name = _limits(leaves, depth), one_of("theme", theme, THEMES)
    remarks = [f"Node {top} and below: {_rule(model, top)}"] if top else []
    path: list[int] = []
    if highlight is not None:
        path, remark = _follow(model, highlight)
        if top not in path:
            raise OptionError(
                f"the highlighted row ends at node {path[0]}, which is not below node {top}. "
                "Leave node out to see its path"
            )
        remarks.append(remark)
    widest = limits.widest_split(int(model.is_leaf[top : model.end[top]].sum()))
    return Figure(Picture(Outline(model, top, path, widest), limits, remarks, theme_name))


def _limits(leaves: int | None, depth: int | None) -> Limits:
    if leaves is None and depth is None:
        return READABLE
    return Limits(
        math.inf if leaves is None else whole_number("leaves", leaves, 1),
        math.inf if depth is None else whole_number("depth", depth, 0),
    )


def _rule(tree: Tree, node: int) -> str:
    """The rule that the node would have as a leaf."""
    return str(rule_texts(collapsed(tree, np.arange(len(tree)) == node))[node])


def _follow(tree: Tree, row: Row) -> tuple[list[int], str]:
    """The nodes from the row's leaf up to the root, and a sentence on where the row ends."""
    if isinstance(row, Mapping):
        row = pl.DataFrame([dict(row)])
    frame = None if isinstance(row, Number) else as_frame(row).lazy().head(2).collect()
    if frame is None or frame.height != 1:
        raise OptionError("highlight takes exactly one row, such as df[0] or a dict of its values")
    routed = route_frame(frame, tree)
    path = [leaf := int(routed.leaves[0])]
    while path[-1]:
        path.append(int(tree.parent[path[-1]]))
    ends = "ends" if routed.outcomes[0] == leaf else "is blended, and its largest share ends"
    outcome = outcome_texts(tree)[leaf]
    return path, f"The highlighted row {ends} at node {leaf}, {outcome}: {_rule(tree, leaf)}"

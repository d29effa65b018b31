"""A tree in Graphviz's DOT language."""

from __future__ import annotations

import textwrap

from polars_dtree.checks import known_options
from polars_dtree.export.null_routes import NullRoute, null_routes, surrogate_texts
from polars_dtree.export.palette import Palette
from polars_dtree.export.text import legible, outcome_texts, show_weight
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.values import show_name
from polars_dtree.model.wording import condition_texts

_LINE_LENGTH = 60
_WIDEST_EDGE = 10
_NULL_MARKS = {NullRoute.DIRECT: "∅", NullRoute.LAST_RESORT: "(∅)", NullRoute.BLENDED: "~∅"}
# Graphviz reads entities such as &lt; even in a plain string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(*texts: str) -> str:
    lines = (
        line
        for text in texts
        for line in textwrap.wrap(legible(text), _LINE_LENGTH, break_on_hyphens=False)
    )
    return 'label="' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


@known_options
def to_dot(tree: TreeFrame) -> str:
    """The whole tree in Graphviz's DOT language. Nodes are named by their numbers.

    An edge is as wide as its share of the rows, and is marked ∅ if nulls take it.

    Examples:
        >>> import polars_dtree as pdt
        >>> loan = pdt.datasets.loan(language="en")
        >>> dot = loan.dtree.fit("approved", algorithm="id3").dtree.to_dot()
        >>> print(dot.splitlines()[-2].strip())
        0 -> 4 [label="owns_house = yes", penwidth=4.6, color="#e69f0099"]
    """
    model = read_tree(tree)
    palette, routes = Palette(model, range(len(model))), null_routes(model)
    key = [f"{mark} {route.value}" for route, mark in _NULL_MARKS.items() if route in routes]
    title = _label(show_name(model.description.target.name), *key)
    lines = [
        f'graph [{title}, labelloc=t, fontname="Helvetica", rankdir=LR]',
        'node [shape=box, style="rounded,filled", fontname="Helvetica"]',
        'edge [arrowhead=none, fontname="Helvetica"]',
    ]
    for node, (outcome, condition, route) in enumerate(
        zip(outcome_texts(model), condition_texts(model), routes, strict=True)
    ):
        colour, weight = palette.colour(node), float(model.n[node])
        label = _label(outcome, f"n={show_weight(weight)} · #{node}")
        lines.append(f'{node} [{label}, color="{colour}", fillcolor="{colour}33"]')
        if condition is not None:
            label = _label(
                f"{condition} {_NULL_MARKS[route]}" if route else condition,
                *(f"if null: {text}" for text in surrogate_texts(model, node)[:1]),
            )
            width = 1 + (_WIDEST_EDGE - 1) * (weight / model.n[0])
            edge = f"{model.parent[node]} -> {node}"
            lines.append(f'{edge} [{label}, penwidth={width:.1f}, color="{colour}99"]')
    return "\n".join(["digraph tree {", *(f"    {line}" for line in lines), "}"])

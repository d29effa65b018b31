"""A tree as indented text."""

from __future__ import annotations

import re

from polars_dtree.checks import known_options
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import show_name, show_values
from polars_dtree.model.wording import condition_texts

# Deeper nodes are indented no further and give their depth, so that text grows with the nodes.
_MAX_INDENT = 40
# What XML forbids, and the controls that would reverse the text after them.
_ILLEGIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def legible(text: str) -> str:
    """Text fit for a picture, with the characters that one cannot hold spelt out."""
    return _ILLEGIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show_weight(weight: float) -> str:
    return f"{weight:,.0f}" if 1000 <= weight < 1e15 or weight == 0 else f"{weight:.4g}"


def show_mean(mean: float, spread: float) -> str:
    """A mean, with digits enough to tell it from others that lie within `spread` of it."""
    ratio = abs(mean) / spread if spread else 1.0
    digits = min(4 + len(str(int(min(ratio, 1e13)))) - 1, 17) if spread else 12
    return f"{float(f'{mean:.{digits}g}'):.{max(digits, 12)}g}"


def outcome_texts(tree: Tree) -> list[str]:
    """What each node predicts: its class and that class's rate, or its mean."""
    if not tree.description.is_classifier:
        spread = float(tree.mean.max() - tree.mean.min())
        return [show_mean(mean, spread) for mean in tree.mean.tolist()]
    names = show_values(tree.description.classes, tree.description.dtype)
    labels = tree.labels_for(tree.values).tolist()
    return [f"{names[k]} ({rates[k]:.1%})" for k, rates in zip(labels, tree.values, strict=True)]


@known_options
def to_text(tree: TreeFrame) -> str:
    """The tree as text: a line for each node, with its number, condition, prediction and weight.

    Examples:
        >>> import polars_dtree as pdt
        >>> loan = pdt.datasets.loan(language="en")
        >>> print(loan.dtree.fit("approved", algorithm="id3").dtree.to_text())
        [0] approved: yes (60.0%), n=15
        ├─ [1] owns_house = no: no (66.7%), n=9
        │  ├─ [2] has_job = no: no (100.0%), n=6
        │  └─ [3] has_job = yes: yes (100.0%), n=3
        └─ [4] owns_house = yes: yes (100.0%), n=6
    """
    model = read_tree(tree)
    conditions = [show_name(model.description.target.name), *condition_texts(model)[1:]]
    parents, depths, weights = model.parent.tolist(), model.depth.tolist(), model.n.tolist()
    lines, indents = [], [""] * len(model)
    for node, outcome in enumerate(outcome_texts(model)):
        prefix = ""
        if node:
            indent, is_last = indents[parents[node]], model.children[parents[node]][-1] == node
            is_deep = depths[node] > _MAX_INDENT
            prefix = indent + (
                f"(depth {depths[node]}) " if is_deep else "└─ " if is_last else "├─ "
            )
            indents[node] = indent if is_deep else indent + ("   " if is_last else "│  ")
        lines.append(
            f"{prefix}[{node}] {conditions[node]}: {outcome}, n={show_weight(weights[node])}"
        )
    if model.description.set_aside:
        lines.append(f"Set aside: {', '.join(map(show_name, model.description.set_aside))}")
    return "\n".join(lines)

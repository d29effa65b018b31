"""What each box and the branch into it say, and how much room that takes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from polars_dtree.drawing.outline import Box, Outline
from polars_dtree.drawing.typesetting import BODY, OUTCOME, SMALL, Paragraph, wrap
from polars_dtree.export.null_routes import NullRoute, null_routes, surrogate_texts
from polars_dtree.export.text import outcome_texts, show_weight
from polars_dtree.model.values import show_values
from polars_dtree.model.wording import condition_texts

PADDING = 8  # Between text and the side of its card or label.
CARD_MARGIN = 5  # Above and below the text of a card.
BAR_ROW = 13
SWATCH = 10  # The room for the mark before a count.
SPACING = 7  # Between things on one line.
_LABEL_MARGIN = 3
_NARROWEST_CARD = 96
_TEXT_WIDTH = 144
_SNUG_LABEL = 112  # Rows have height to spare, and a narrow label lets more levels fit.
_COUNTS_ON_CARD = 3
_COUNTS_IN_TOOLTIP = 20


class Size(NamedTuple):
    width: int
    height: int


class Label(NamedTuple):
    """The text on a branch."""

    paragraphs: list[Paragraph]
    null_route: NullRoute | None
    size: Size


class Caption(NamedTuple):
    label: Label | None  # Neither the top box nor a bundle has one.
    outcome: Paragraph
    details: list[tuple[int | None, str]]  # The largest classes and their counts, or the spread.
    weight: str
    number: str
    size: Size
    tooltip: str


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def show_share(share: float) -> str:
    """Only none and all of the rows are 0% and 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


class Captions:
    """Each box's caption, made when it is first asked for: most of a large tree stays folded."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._tree = outline, (tree := outline.tree)
        self._conditions, self._null_routes = condition_texts(tree), null_routes(tree)
        self.outcomes = outcome_texts(tree)
        self.class_names = show_values(tree.description.classes, tree.description.dtype)
        self._made: dict[Box, Caption] = {}

    def __getitem__(self, box: Box) -> Caption:
        if box not in self._made:
            self._made[box] = self._caption(box)
        return self._made[box]

    def _caption(self, box: Box) -> Caption:
        members, n = self._outline.members(box), self._outline.weight(box)
        weight = f"n={show_weight(n)} · {show_share(n / self._tree.n[0])}"
        counts = self._counts(members)
        if box.is_bundle:
            heading, number = f"{len(members):,} more branches", ""
            label, tooltip = None, [heading, weight]
        else:
            heading, number = self.outcomes[box.node], f"#{box.node}"
            label = self._label(box.node) if box.column else None
            tooltip = [f"Node {box.node}: {heading}", weight, *self._way_in(box.node)]
        tooltip += [f"{self.class_names[k]}: {count}" for k, count in counts]
        outcome = wrap(heading, OUTCOME, _TEXT_WIDTH, 3)
        details = [*sorted(counts[:_COUNTS_ON_CARD]), *self._spread(box)]
        if len(counts) > _COUNTS_ON_CARD:
            details.append((None, "…"))
        width = max(
            outcome.width,
            sum(SMALL.width(text) + SWATCH * (k is not None) + SPACING for k, text in details)
            - SPACING,
            SMALL.width(weight) + SPACING + SMALL.width(number),
        )
        height = outcome.height + BAR_ROW + SMALL.line_height * (2 if details else 1)
        size = Size(max(math.ceil(width) + 2 * PADDING, _NARROWEST_CARD), height + 2 * CARD_MARGIN)
        return Caption(label, outcome, details, weight, number, size, "\n".join(tooltip))

    def _counts(self, nodes: list[int]) -> list[tuple[int, str]]:
        """The largest of the classes present, largest first."""
        counts = self._tree.counts[nodes].sum(axis=0)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return [(k, show_weight(counts[k])) for k in order[:_COUNTS_IN_TOOLTIP].tolist()]

    def _spread(self, box: Box) -> list[tuple[None, str]]:
        if box.is_bundle or self._tree.description.options.get("criterion") != "squared_error":
            return []
        return [(None, f"sd {float(f'{math.sqrt(self._tree.impurity[box.node]):.3g}'):g}")]

    def _way_in(self, node: int) -> list[str]:
        condition, route = self._conditions[node], self._null_routes[node]
        return [
            *([condition] if condition else []),
            *(f"if null: {text}" for text in surrogate_texts(self._tree, node)),
            *([route.value] if route else []),
        ]

    def _label(self, node: int) -> Label:
        paragraphs = [wrap(self._conditions[node] or "", BODY, _TEXT_WIDTH, 5, _SNUG_LABEL)]
        for surrogate in surrogate_texts(self._tree, node)[:1]:
            paragraphs.append(wrap(f"if null: {surrogate}", SMALL, _TEXT_WIDTH, 3, _SNUG_LABEL))
        size = Size(
            math.ceil(max(paragraph.width for paragraph in paragraphs)) + 2 * PADDING,
            sum(paragraph.height for paragraph in paragraphs) + 2 * _LABEL_MARGIN,
        )
        return Label(paragraphs, self._null_routes[node], size)

"""The words around a tree: its title, what its colours and marks mean, and what is folded."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from polars_dtree.drawing.captions import Captions, counted
from polars_dtree.drawing.outline import Box, Outline
from polars_dtree.drawing.shapes import add, add_line, add_null_mark, add_paragraph, add_patch
from polars_dtree.drawing.typesetting import BODY, SMALL, TITLE, Font, wrap
from polars_dtree.export.null_routes import NullRoute
from polars_dtree.export.palette import NEUTRAL, Paint, Palette, ramp
from polars_dtree.model.values import show_name

_GAP = 5
_SWATCH = 11
_SWATCH_ROOM = 16
_ENTRY_GAP = 16
_WIDEST_NAME = 420
_SCALE_STEPS, _SCALE_STEP_WIDTH = 12, 10


class Key:
    """Writes one block below another, within a width."""

    def __init__(self, parent: Element, width: float, top: float = 0) -> None:
        self._group, self._width, self.bottom = add(parent, "g", "key"), width, top

    def add_text(self, text: str, font: Font = BODY, indent: float = 0) -> None:
        paragraph = wrap(text, font, self._width - indent - font.width("… "), 6)
        self.bottom = add_paragraph(self._group, paragraph, indent, self.bottom) + _GAP

    def add_title(self, outline: Outline) -> None:
        self.add_text(show_name(outline.tree.description.target.name), TITLE)

    def add_colours(self, captions: Captions, palette: Palette) -> None:
        if not palette.classes:
            self._add_scale(captions.outcomes[palette.lowest], captions.outcomes[palette.highest])
            return
        entries = [(paint, captions.class_names[k]) for k, paint in palette.classes.items()]
        if others := len(captions.class_names) - len(entries):
            entries.append((NEUTRAL, counted(others, "other class", "other classes")))
        x = 0.0
        for paint, name in entries:
            first, *rest = wrap(name, BODY, _WIDEST_NAME, 2).lines
            text = f"{first}…" if rest else first
            if x and x + _SWATCH_ROOM + BODY.width(text) > self._width:
                x, self.bottom = 0, self.bottom + BODY.line_height + _GAP
            add_patch(self._group, paint, x, self.bottom + 2.5, _SWATCH, _SWATCH)
            x = add_line(self._group, text, BODY, x + _SWATCH_ROOM, self.bottom) + _ENTRY_GAP
        self.bottom += BODY.line_height + _GAP

    def _add_scale(self, lowest: str, highest: str) -> None:
        x = add_line(self._group, f"mean {lowest}", BODY, 0, self.bottom) + _GAP
        if lowest != highest:
            for step in range(_SCALE_STEPS):
                paint = Paint(ramp(step / (_SCALE_STEPS - 1)))
                add_patch(self._group, paint, x, self.bottom + 2.5, _SCALE_STEP_WIDTH, _SWATCH)
                x += _SCALE_STEP_WIDTH
            add_line(self._group, highest, BODY, x + _GAP, self.bottom)
        self.bottom += BODY.line_height + _GAP

    def add_null_marks(self, captions: Captions, boxes: Iterable[Box]) -> None:
        used = {label.null_route for box in boxes if (label := captions[box].label)}
        for route in NullRoute:
            if route in used:
                add_null_mark(self._group, route, 6, self.bottom + SMALL.line_height / 2)
                self.add_text(route.value, SMALL, indent=_SWATCH_ROOM + 1)

    def add_folds(self, outline: Outline, folded: list[Box]) -> None:
        if folded:
            hidden, total = sum(map(outline.leaves, folded)), outline.leaves(outline.root)
            nodes = [box for box in folded if not box.is_bundle and box.column]
            call = f"node={max(nodes, key=outline.weight).node}" if nodes else f"leaves={total}"
            self.add_text(
                f"{hidden:,} of {total:,} leaves are folded. "
                f"To see more, call plot({call}) or save the figure as .html.",
                SMALL,
            )

"""Draws the boxes of a tree, and the branches between them."""

from __future__ import annotations

from collections.abc import Collection
from xml.etree.ElementTree import Element

from polars_dtree.drawing.captions import (
    BAR_ROW,
    CARD_MARGIN,
    PADDING,
    SPACING,
    SWATCH,
    Captions,
    Label,
    counted,
)
from polars_dtree.drawing.layout import BEND, STUB, Place
from polars_dtree.drawing.outline import Box, Outline
from polars_dtree.drawing.shapes import (
    add,
    add_line,
    add_null_mark,
    add_paragraph,
    add_patch,
    element,
    number,
    shift,
)
from polars_dtree.drawing.typesetting import SMALL
from polars_dtree.export.palette import NEUTRAL, Palette
from polars_dtree.export.text import legible

_BAR_HEIGHT = 7
_THINNEST = 1.5
_KNOB = 7
_KNOB_OFFSET = 2  # From the side of the card, clear of its bar.
_NOTE_INDENT = 12


def route(place: Place) -> str:
    """The path of a box's branch, less the heights that it runs FROM and TO."""
    start, bend = place.left - place.run, place.left - place.run + BEND // 2
    return f"M{start} FROM C{bend} FROM {bend} TO {start + BEND} TO H{place.left}"


class Artist:
    """In an interactive picture, open boxes have a knob too."""

    def __init__(
        self,
        outline: Outline,
        captions: Captions,
        palette: Palette,
        opened: Collection[Box],
        *,
        is_interactive: bool,
    ) -> None:
        self._outline, self._captions, self._palette = outline, captions, palette
        self._opened, self._is_interactive = opened, is_interactive

    def right_edge(self, place: Place) -> float:
        note = _KNOB_OFFSET + _NOTE_INDENT + SMALL.width(self._fold_note(place.box))
        return place.left + place.width + (note if self.is_folded(place.box) else 0)

    def is_folded(self, box: Box) -> bool:
        return box not in self._opened and not self._outline.is_leaf(box)

    def _fold_note(self, box: Box) -> str:
        return counted(self._outline.leaves(box), "leaf", "leaves")

    def _colour(self, box: Box) -> str:
        return NEUTRAL.colour if box.is_bundle else self._palette.colour(box.node)

    def _style(self, kind: str, box: Box, **flags: bool) -> str:
        if self._outline.path:
            kind += " lit" if self._outline.is_on_path(box) else " unlit"
        return " ".join([kind, *(name for name, holds in flags.items() if holds)])

    def branch(self, place: Place, parent: Place) -> Element:
        start, end = number(parent.middle + place.outlet), number(place.middle)
        return element(
            "path",
            self._style("branch", place.box, empty=not place.thickness),
            d=route(place).replace("FROM", start).replace("TO", end),
            stroke=self._colour(place.box),
            stroke_width=max(place.thickness, _THINNEST),
        )

    def box(self, place: Place) -> Element:
        """Its card, with the label of its branch."""
        box, caption = place.box, self._captions[place.box]
        style = self._style(
            "box",
            box,
            leaf=self._outline.is_leaf(box),
            folded=self.is_folded(box),
            bundle=box.is_bundle,
        )
        group = element("g", style, transform=shift(place.left, place.middle))
        if not box.is_bundle:
            group.set("data-node", str(box.node))
        add(group, "title").text = legible(caption.tooltip)
        if caption.label:
            self._label(group, caption.label, place)
        self._card(group, place)
        if self.is_folded(box) or (self._is_interactive and box in self._opened):
            self._knob(group, place)
        return group

    def _label(self, parent: Element, label: Label, place: Place) -> None:
        group, (width, height) = add(parent, "g", "label"), label.size
        left, top = -STUB - width, -height / 2
        colour = self._colour(place.box)
        add(group, "rect", "frame", x=left, y=top, width=width, height=height, rx=6, stroke=colour)
        y = -sum(paragraph.height for paragraph in label.paragraphs) / 2
        for paragraph in label.paragraphs:
            y = add_paragraph(group, paragraph, left + PADDING, y)
        if label.null_route:
            add_null_mark(group, label.null_route, left - 2, 0)

    def _card(self, parent: Element, place: Place) -> None:
        group, caption = add(parent, "g", "card"), self._captions[place.box]
        top, inner = -caption.size.height / 2, place.width - 2 * PADDING
        shape = {"y": top, "width": place.width, "height": caption.size.height, "rx": 7}
        add(group, "rect", "frame", **shape)
        if self._outline.is_leaf(place.box):
            colour = self._colour(place.box)
            add(group, "rect", "tint", fill=colour, stroke=colour, **shape)
        y = add_paragraph(group, caption.outcome, PADDING, top + CARD_MARGIN)
        self._bar(group, place.box, y + (BAR_ROW - _BAR_HEIGHT) / 2, inner)
        x, y = float(PADDING), y + BAR_ROW
        for k, text in caption.details:
            if k is not None:
                add_patch(group, self._palette.classes.get(k, NEUTRAL), x, y + 3.5, 7, 7)
                x += SWATCH
            x = add_line(group, text, SMALL, x, y) + SPACING
        y += SMALL.line_height if caption.details else 0
        add_line(group, caption.weight, SMALL, PADDING, y)
        if caption.number:
            add_line(group, caption.number, SMALL, PADDING + inner - SMALL.width(caption.number), y)

    def _bar(self, group: Element, box: Box, y: float, width: float) -> None:
        """The share of each class, or the place of the mean on the scale."""
        add(group, "rect", "track", x=PADDING, y=y, width=width, height=_BAR_HEIGHT)
        tree, weight = self._outline.tree, self._outline.weight(box)
        if tree.description.is_classifier and weight:
            x, shares = PADDING, tree.counts[self._outline.members(box)].sum(axis=0) / weight
            for k, paint in self._palette.classes.items():
                if shares[k]:
                    add_patch(group, paint, x, y, width * shares[k], _BAR_HEIGHT)
                    x += width * shares[k]
        elif not tree.description.is_classifier and not box.is_bundle:
            length = _BAR_HEIGHT / 2 + (width - _BAR_HEIGHT / 2) * self._palette.position(box.node)
            colour = self._colour(box)
            add(group, "rect", x=PADDING, y=y, width=length, height=_BAR_HEIGHT, fill=colour)

    def _knob(self, parent: Element, place: Place) -> None:
        knob = add(parent, "g", "knob", transform=shift(place.width + _KNOB_OFFSET, 0))
        add(knob, "circle", r=_KNOB)
        add(knob, "path", d="M-3.5 0h7")
        when_folded = add(knob, "g", "when-folded")
        add(when_folded, "path", d="M0-3.5v7")
        add_line(
            when_folded, self._fold_note(place.box), SMALL, _NOTE_INDENT, -SMALL.line_height / 2
        )

"""Places boxes: a column for each level, and a band of the page for each subtree.

Bands never overlap, so folding a box moves others only up or down.

    ┌──────┐ ╭── label ── ┌──────┐
    │ card │═╡            │ card │
    └──────┘ ╰── ...      └──────┘
            bend  label     card     make up one column
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from polars_dtree.drawing.captions import Captions
from polars_dtree.drawing.outline import Box, Outline

BEND = 44
LEAD = 12  # Straight, so that a thick and steep bend clears the labels that it passes.
STUB = 12  # Of the branch, between its label and its card.
THICKEST = 34  # A branch that holds every row.
_ROW_GAP = 10


class Column(NamedTuple):
    """The widths of the widest label and the widest card."""

    label: int = 0
    card: int = 0

    @property
    def run(self) -> int:
        """The distance from the cards of the column before."""
        return BEND + LEAD + self.label + STUB

    def holding(self, boxes: Iterable[Box], captions: Captions) -> Column:
        label, card = self
        for box in boxes:
            caption = captions[box]
            label = max(label, caption.label.size.width if caption.label else 0)
            card = max(card, caption.size.width)
        return Column(label, card)


class Place(NamedTuple):
    box: Box
    parent: int  # Its index among the places; -1 at the top.
    left: int  # Of the card.
    width: int
    middle: float  # The card's y.
    room: int  # The height that it needs when nothing is below it.
    run: int  # From the parent's card to this one.
    thickness: float  # Of the branch.
    outlet: float  # Where the branch leaves the parent's card, from the middle of that.


def right_edges(columns: list[Column]) -> list[int]:
    widths = (column.run + column.card for column in columns[1:])
    return list(accumulate(widths, initial=columns[0].card))


def lay_out(
    outline: Outline, captions: Captions, boxes: list[Box], parents: list[int]
) -> tuple[list[Place], float]:
    """The place of each box, and the height of them all."""
    columns = [Column()] * (max(box.column for box in boxes) + 1)
    for box in boxes:
        columns[box.column] = columns[box.column].holding([box], captions)
    rights = right_edges(columns)
    rooms = [_room(box, captions) for box in boxes]
    middles, height = _stack(rooms, parents)
    whole = outline.weight(boxes[0]) or 1
    places: list[Place] = []
    next_outlet = []
    for box, parent, middle, room in zip(boxes, parents, middles, rooms, strict=True):
        column = columns[box.column]
        thickness, outlet = THICKEST * (outline.weight(box) / whole), 0.0
        next_outlet.append(-thickness / 2)
        if parent >= 0:
            outlet = next_outlet[parent] + thickness / 2
            next_outlet[parent] += thickness
        left, run = rights[box.column] - column.card, column.run
        places.append(Place(box, parent, left, column.card, middle, room, run, thickness, outlet))
    return places, height


def _room(box: Box, captions: Captions) -> int:
    caption = captions[box]
    return max(caption.size.height, caption.label.size.height if caption.label else 0) + _ROW_GAP


def _stack(rooms: list[int], parents: list[int]) -> tuple[list[float], float]:
    """Centre each box on the band of its subtree. page.js does the same after a fold."""
    bands, below = list(rooms), [0] * len(rooms)
    for index in reversed(range(len(rooms))):
        bands[index] = max(rooms[index], below[index])
        if index:
            below[parents[index]] += bands[index]
    middles, next_top = [bands[0] / 2], [(bands[0] - below[0]) / 2]
    for index, parent in enumerate(parents[1:], 1):
        middles.append(next_top[parent] + bands[index] / 2)
        next_top[parent] += bands[index]
        next_top.append(middles[index] - below[index] / 2)
    return middles, bands[0]

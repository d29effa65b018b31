"""Chooses the boxes to open, so that a large tree is drawn at a readable size."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

from polars_dtree.drawing.captions import Captions
from polars_dtree.drawing.layout import Column, right_edges
from polars_dtree.drawing.outline import Box, Outline


class Limits(NamedTuple):
    ends: float = math.inf  # Leaves and folded boxes.
    depth: float = math.inf
    width: float = math.inf

    def widest_split(self, leaves: int) -> int:
        """Where a tree must fold, no one split takes more than half of the room."""
        return leaves if leaves <= self.ends else max(int(self.ends) // 2, 2)


# What can still be read when a notebook shrinks it to the width of a cell.
READABLE = Limits(ends=24, depth=12, width=1550)


def choose_open(outline: Outline, captions: Captions, limits: Limits) -> set[Box]:
    """Open the heaviest boxes that fit. A highlighted path goes first, and may be any width."""
    opened: set[Box] = set()
    columns, ends = [Column().holding([outline.root], captions)], 1
    reach = 0  # The last column that has to end within the width.
    waiting = [(False, 0.0, outline.root)]
    while waiting:
        box = heapq.heappop(waiting)[-1]
        below = [] if box.is_bundle or box.column >= limits.depth else outline.below(box)
        if not below or ends + len(below) - 1 > limits.ends:
            continue
        grown = columns + [Column()] * (box.column + 2 - len(columns))
        grown[box.column + 1] = grown[box.column + 1].holding(below, captions)
        if not outline.is_on_path(box):
            if right_edges(grown)[max(reach, box.column + 1)] > limits.width:
                continue
            reach = max(reach, box.column + 1)
        opened.add(box)
        columns, ends = grown, ends + len(below) - 1
        for child in below:
            heapq.heappush(waiting, (not outline.is_on_path(child), -outline.weight(child), child))
    return opened

"""Colours for classes and means, which stay apart under colour blindness."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_dtree.model.tree import Tree

# Okabe and Ito's palette. No longer one is safe, so further classes repeat it with textures.
_HUES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#dccb20")
_TEXTURES = (None, "stripes", "dots", "bars")
# Viridis' hues, in a narrower range of lightness that shows on black and on white.
_RAMP = np.array([(116, 78, 184), (60, 116, 178), (33, 155, 148), (83, 197, 105), (216, 200, 20)])


class Paint(NamedTuple):
    colour: str
    texture: str | None = None


NEUTRAL = Paint("#8c959f")
_PAINTS = [Paint(hue, texture) for texture in _TEXTURES for hue in _HUES]


def ramp(position: float) -> str:
    """The colour at a position from 0 to 1."""
    stops = np.linspace(0, 1, len(_RAMP))
    return "#" + "".join(f"{round(np.interp(position, stops, part)):02x}" for part in _RAMP.T)


class Palette:
    """A class has one paint throughout a tree. The scale of means spans the `nodes` given."""

    def __init__(self, tree: Tree, nodes: Sequence[int]) -> None:
        self._tree = tree
        # The commonest classes get the plain hues. Those past the last paint get none.
        ranked = np.argsort(-tree.counts[0], kind="stable").tolist()
        ranked[: len(_HUES)] = sorted(ranked[: len(_HUES)])
        self.classes = dict(sorted(zip(ranked, _PAINTS, strict=False)))
        self._labels = tree.labels_for(tree.values) if self.classes else np.empty(0, np.int64)
        self.lowest = min(nodes, key=tree.mean.__getitem__)
        self.highest = max(nodes, key=tree.mean.__getitem__)

    def position(self, node: int) -> float:
        """Where a node's mean lies on the scale, from 0 to 1."""
        # Halved, so that the difference of two huge means is finite.
        mean, low, high = (self._tree.mean[[node, self.lowest, self.highest]] / 2).tolist()
        return min(max((mean - low) / (high - low), 0.0), 1.0) if high > low else 0.5

    def colour(self, node: int) -> str:
        """That of the node's prediction."""
        if self.classes:
            return self.classes.get(int(self._labels[node]), NEUTRAL).colour
        return ramp(self.position(node))

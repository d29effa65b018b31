"""The boxes that a picture of a tree can hold, and what is below each."""

from __future__ import annotations

import heapq
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from polars_dtree.model.tree import Tree


class Box(NamedTuple):
    """A node, or a bundle that stands for the lighter branches of a node that has many."""

    node: int
    column: int = 0
    is_bundle: bool = False


class Outline:
    """The subtree of `top`. A split shows at most `widest` boxes.

    The branch on the highlighted `path`, and the one that nulls take, are the last to be bundled.
    """

    def __init__(self, tree: Tree, top: int, path: Collection[int], widest: int) -> None:
        self.tree, self.root, self.path = tree, Box(top), frozenset(path)
        self._leaves_before = np.concatenate([[0], np.cumsum(tree.is_leaf)])
        self._bundled = {
            node: self._lightest(children, len(children) - widest + 1)
            for node, children in enumerate(tree.children[top : tree.end[top]], top)
            if len(children) > widest
        }

    def _lightest(self, nodes: list[int], count: int) -> list[int]:
        def claim_to_be_seen(node: int) -> tuple[bool, bool, float, int]:
            condition = self.tree.conditions[node]
            return (
                node in self.path,
                bool(condition and condition.missing),
                self.tree.n[node],
                -node,
            )

        return sorted(heapq.nsmallest(count, nodes, claim_to_be_seen))

    def members(self, box: Box) -> list[int]:
        """The nodes whose rows are in the box."""
        return self._bundled[box.node] if box.is_bundle else [box.node]

    def below(self, box: Box) -> list[Box]:
        column, bundled = box.column + 1, self._bundled.get(box.node, [])
        if box.is_bundle:
            return [Box(node, column) for node in bundled]
        apart = sorted(set(self.tree.children[box.node]).difference(bundled))
        boxes = [Box(node, column) for node in apart]
        return [*boxes, Box(box.node, column, is_bundle=True)] if bundled else boxes

    def is_leaf(self, box: Box) -> bool:
        return bool(self.tree.is_leaf[box.node])

    def is_on_path(self, box: Box) -> bool:
        return box.node in self.path and not box.is_bundle

    def weight(self, box: Box) -> float:
        return float(self.tree.n[self.members(box)].sum())

    def leaves(self, box: Box) -> int:
        nodes = self.members(box)
        return int((self._leaves_before[self.tree.end[nodes]] - self._leaves_before[nodes]).sum())

    def walk(self, opened: Collection[Box] | None = None) -> tuple[list[Box], list[int]]:
        """The boxes in view when those are opened (or all are), in preorder, and their parents."""
        boxes: list[Box] = []
        parents: list[int] = []
        pending = [(self.root, -1)]
        while pending:
            box, parent = pending.pop()
            if opened is None or box in opened:
                pending += [(child, len(boxes)) for child in reversed(self.below(box))]
            boxes.append(box)
            parents.append(parent)
        return boxes, parents

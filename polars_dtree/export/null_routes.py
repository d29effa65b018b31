"""Where a null goes at each split. A condition's text leaves that out where training had none."""

from __future__ import annotations

from enum import Enum

from polars_dtree.model.conditions import branch_conditions
from polars_dtree.model.tree import Tree
from polars_dtree.model.wording import Wording


class NullRoute(Enum):
    """How nulls come to take a branch, in words for the key of a picture."""

    DIRECT = "nulls take this branch"
    LAST_RESORT = "nulls take this branch if no surrogate places them"
    BLENDED = "nulls take every branch, in proportion to its size"


def null_routes(tree: Tree) -> list[NullRoute | None]:
    """For each node, how nulls get there from its parent. None if they do not, or by surrogate."""
    routes: list[NullRoute | None] = [None] * len(tree)
    for children, heaviest in zip(tree.children, tree.heaviest, strict=True):
        direct = [child for child in children if (own := tree.conditions[child]) and own.missing]
        if direct:
            routes[direct[0]] = NullRoute.DIRECT
        elif tree.description.blends:
            for child in children:
                routes[child] = NullRoute.BLENDED if tree.n[child] > 0 else None
        elif children:
            routes[children[heaviest]] = NullRoute.LAST_RESORT
    return routes


def surrogate_texts(tree: Tree, node: int) -> list[str]:
    """The conditions that send a null from the parent to this node, in the order tried."""
    parent = int(tree.parent[node])
    split = tree.splits[parent] if node else None
    if split is None or not split.surrogates:
        return []
    branch, say = tree.children[parent].index(node), Wording.of(tree).condition
    return [
        say(branch_conditions(one.split, None)[branch ^ one.flipped]) for one in split.surrogates
    ]

"""How much each feature matters to a tree."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.model.reading import TreeFrame, read_tree


@known_options
def importance(tree: TreeFrame) -> pl.DataFrame:
    """Each feature's share of the impurity that the tree's splits remove, largest first.

    A surrogate is credited with its split's gain times its adjusted agreement, as in rpart.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.loan(language="en").dtree.fit("approved", algorithm="id3")
        >>> tree.dtree.importance()["feature"].to_list()
        ['has_job', 'owns_house', 'age', 'credit']
    """
    model = read_tree(tree)
    names = [feature.name for feature in model.description.features]
    credit = np.zeros(len(names))
    gains = model.gain * (model.steered_n / (model.steered_n[0] or 1))
    for split, gain in zip(model.splits, gains.tolist(), strict=True):
        if split is not None:
            credit[split.feature] += gain
            for surrogate in split.surrogates:
                credit[surrogate.split.feature] += gain * surrogate.adjusted_agreement
    table = pl.DataFrame({"feature": names, "importance": credit / (credit.sum() or 1)})
    return table.sort("importance", descending=True, maintain_order=True)

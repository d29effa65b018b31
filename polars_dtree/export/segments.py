"""Figures for the rows in each leaf: size, rate or mean, its interval, lift and capture."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_dtree.errors import OptionError
from polars_dtree.kernels.arrays import Floats, Ints
from polars_dtree.model.tree import Tree
from polars_dtree.scoring.labelled import Labelled

_Z = 1.959963984540054  # 95% of a normal lies within this many deviations.
_T_OF_FEW = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)  # And of Student's t, from 1 degree up.


class Tally(NamedTuple):
    """Some rows' sums, for each node. Only the leaves' are read."""

    n: Floats
    sums: Floats  # [node, class] weights, or [node, 1] sums of the target.
    means: Floats  # Those over n.
    variance: Floats  # Of a numeric target.


def class_place(tree: Tree, positive: Any) -> int:
    if not tree.description.is_classifier:
        raise OptionError("positive picks a class, and this is a regression tree. Leave it out")
    labels = tree.classes.to_list()
    for place, label in enumerate(labels):
        if (label == positive) is True:
            return place
    raise OptionError(f"positive is {positive!r}, but the classes are {labels}")


def training_tally(tree: Tree) -> Tally:
    # A Poisson tree keeps half the mean deviance. The deviance estimates variance over mean.
    is_poisson = tree.description.options.get("criterion") == "poisson"
    variance = 2 * tree.impurity * tree.mean if is_poisson else tree.impurity
    return Tally(tree.n, tree.values * tree.n[:, None], tree.values, variance)


def tally_of(tree: Tree, batches: Iterable[Labelled]) -> Tally:
    """A blended row counts at the leaf that takes most of it."""
    nodes, classes = len(tree), len(tree.description.classes)
    sums = np.zeros((nodes, classes + 1 if classes else 3))
    origin = np.full(nodes, np.nan)  # A target in each leaf, which keeps squares from cancelling.
    for routed, targets, weights in batches:
        leaves = routed.leaves.astype(np.int64)
        if classes:
            cells = leaves * (classes + 1) + targets
            sums += np.bincount(cells, weights, sums.size).reshape(sums.shape)
            continue
        is_first = np.isnan(origin[leaves])
        origin[leaves[is_first]] = targets[is_first]
        spread = targets - origin[leaves]
        for power in range(3):
            sums[:, power] += np.bincount(leaves, weights * spread**power, nodes)
    n = sums.sum(axis=1) if classes else sums[:, 0]
    means = _ratio(sums, n[:, None])
    if classes:
        return Tally(n, sums[:, :-1], means[:, :-1], np.zeros(nodes))
    mean = (origin + means[:, 1])[:, None]
    variance = np.maximum(means[:, 2] - means[:, 1] ** 2, 0)
    return Tally(n, np.nan_to_num(mean) * n[:, None], mean, variance)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def _wilson_interval(rate: Floats, n: Floats) -> tuple[Floats, Floats]:
    centre = n * rate + _Z**2 / 2
    margin = _Z * np.sqrt(n * rate * np.maximum(1 - rate, 0) + _Z**2 / 4)
    low, high = (centre - margin) / (n + _Z**2), (centre + margin) / (n + _Z**2)
    return np.clip(low, 0, rate), np.clip(high, rate, 1)


def _t_interval(mean: Floats, variance: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The quantile is Fisher's series in 1 / degrees, which is too low for the first few."""
    degrees = np.where(n >= 2, n - 1, np.nan)
    series = np.polyval([1.5895, 2.5558, 2.8225, 2.37227, _Z], 1 / degrees)
    few = np.interp(degrees, range(1, len(_T_OF_FEW) + 1), _T_OF_FEW)
    margin = np.where(degrees <= len(_T_OF_FEW), few, series) * np.sqrt(variance / degrees)
    return mean - margin, mean + margin


def figures(tree: Tree, tally: Tally, leaves: Ints, classes: Ints) -> pl.DataFrame:
    """A row for each of `leaves`, about its class in `classes`. What is undefined is null.

    The cumulative figures run down the rows of each class.
    """
    n, mean, sums = tally.n[leaves], tally.means[leaves, classes], tally.sums[leaves, classes]
    whole = tally.sums[leaves].sum(axis=0)[classes]
    if tree.description.is_classifier:
        name, (low, high) = "rate", _wilson_interval(mean, n)
    else:
        name, (low, high) = "mean", _t_interval(mean, tally.variance[leaves], n)
    columns = {
        "n": n,
        "share": n / n.sum(),
        name: mean,
        f"{name}_low": low,
        f"{name}_high": high,
        "lift": _ratio(mean, whole / n.sum()),
        "cum_share": n / n.sum(),
        "cum_capture": _ratio(sums, whole),
    }
    running = pl.col("cum_share", "cum_capture").cum_sum().over(pl.lit(pl.Series(classes)))
    return pl.DataFrame(columns).fill_nan(None).with_columns(running)

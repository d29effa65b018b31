"""score: how well a tree predicts some rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import Column, Table, as_frame
from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.scoring.labelled import Labelled, labelled_batches

_LEAST_RATE = float(np.finfo(np.float64).eps)


@known_options
def score(
    data: Table, tree: TreeFrame, *, target: Column | None = None, weight: Column | None = None
) -> pl.DataFrame:
    """One row of metrics: accuracy, brier, log_loss and auc; or rmse, mae and r2.

    They are defined as in scikit-learn. With more than two classes, auc is the mean of each
    class against the rest. A metric that these rows leave undefined is null.

    Args:
        data: A table with the target and the columns that the tree tests.
        tree: The frame that `fit` returned.
        target: Needed if the fit was given an expression.
        weight: Likewise. By default, rows are weighted as they were in the fit.

    Examples:
        >>> import polars_dtree as pdt
        >>> weather = pdt.datasets.weather()
        >>> weather.dtree.score(weather.dtree.fit("play", algorithm="id3"))["accuracy"].item()
        1.0
    """
    model = read_tree(tree)
    batches = labelled_batches(as_frame(data), model, target, weight)
    is_classifier = model.description.is_classifier
    metrics = _class_metrics(model, batches) if is_classifier else _numeric_metrics(batches)
    return pl.DataFrame([pl.Series(name, [value], pl.Float64) for name, value in metrics.items()])


def _class_metrics(tree: Tree, batches: Iterable[Labelled]) -> dict[str, float | None]:
    """Rows with one outcome are alike, so all is worked out from a tally of them by class."""
    classes, nodes = len(tree.class_names), len(tree)
    rates = [tree.values]
    tallies: list[np.ndarray] = [np.zeros((nodes, classes + 1))]
    for routed, targets, weights in batches:
        cells = routed.outcomes * np.int64(classes + 1) + targets
        own = np.bincount(cells, weights, len(routed.values) * (classes + 1)).reshape(
            -1, classes + 1
        )
        tallies[0] += own[:nodes]
        rates.append(routed.values[nodes:])
        tallies.append(own[nodes:])
    rate, tally = np.concatenate(rates), np.concatenate(tallies)
    accuracy = tally[np.arange(len(rate)), tree.labels_for(rate)].sum() / tally.sum()
    tally /= tally.sum()
    known, weights = tally[:, :-1], tally.sum(axis=1)
    brier = weights @ (1 + (rate**2).sum(axis=1)) - 2 * (known * rate).sum()
    surprise = -np.log(np.maximum(rate, _LEAST_RATE))
    areas = [_auc(rate[:, k], known[:, k], weights - known[:, k]) for k in range(classes)]
    defined = [area for area in areas if area is not None]
    return {
        "accuracy": accuracy,
        "brier": max(brier, 0.0) / (2 if classes <= 2 else 1),
        "log_loss": (known * surprise).sum() - tally[:, -1].sum() * np.log(_LEAST_RATE),
        "auc": float(np.mean(defined)) if defined else None,
    }


def _auc(rates: Floats, positive: Floats, negative: Floats) -> float | None:
    """The chance that a positive row is rated above a negative one, counting ties as half."""
    if not positive.any() or not (negative > 0).any():
        return None
    ranks = np.unique(rates, return_inverse=True)[1]
    hits, misses = np.bincount(ranks, positive), np.bincount(ranks, negative)
    return hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum())


def _numeric_metrics(batches: Iterable[Labelled]) -> dict[str, float | None]:
    sums, origin = np.zeros(5), None
    for routed, targets, weights in batches:
        origin = targets[0] if origin is None else origin  # Keeps the squares from cancelling.
        errors, spread = targets - routed.values[routed.outcomes, 0], targets - origin
        sums += [weights.sum(), *(weights @ x for x in (errors**2, abs(errors), spread, spread**2))]
    _, squared, absolute, mean, square = sums / sums[0]
    variance = square - mean**2
    return {
        "rmse": squared**0.5,
        "mae": absolute,
        "r2": 1 - squared / variance if variance > 0 else None,
    }

"""Each pruner done naively, on the tree frame. A subtree is the list of the nodes that it keeps."""

from math import sqrt
from statistics import NormalDist

import numpy as np
import polars as pl

from tests.support import fit


def paths(tree, nodes=None):
    """Each node as the conditions that lead to it, so that trees numbered apart can be compared."""
    found = []
    for parent, condition in tree["parent", "condition"].rows():
        found.append(() if parent is None else (*found[parent], condition))
    return found if nodes is None else [found[node] for node in nodes]


def cheapest_subtree(tree, costs, slack=1e-12):
    """The smallest subtree whose leaves cost least. A split must save more than `slack`."""
    parents, is_leaf = tree["parent"].to_list(), tree["is_leaf"].to_list()
    below = np.zeros(tree.height)
    for node in reversed(range(tree.height)):
        is_leaf[node] |= costs[node] <= below[node] + slack
        if node:
            below[parents[node]] += costs[node] if is_leaf[node] else below[node]
    kept = [0]
    for node in range(1, tree.height):
        if parents[node] in kept and not is_leaf[parents[node]]:
            kept.append(node)
    return kept


def impurities(tree):
    return (tree["impurity"] * tree["n"]).to_numpy() / tree["n"][0]


def training_errors(tree):
    if tree["prediction"].dtype == pl.Float64:
        return (tree["impurity"] * tree["n"]).to_numpy()
    return tree["n"].to_numpy() - tree["counts"].struct.unnest().max_horizontal().to_numpy()


def at_price(tree, alpha):
    return cheapest_subtree(tree, impurities(tree) + alpha)


def leaves_of(tree, kept):
    return sorted(set(kept) - set(tree["parent"].gather(kept)))


def weakest_link_path(tree):
    """Pairs of (alpha, subtree), by cutting the weakest link again and again."""
    losses, routes = impurities(tree), paths(tree)
    path = [(0.0, at_price(tree, 0))]
    while len(kept := path[-1][1]) > 1:
        leaves, strengths = leaves_of(tree, kept), []
        for node in set(kept) - set(leaves):
            own = [leaf for leaf in leaves if routes[leaf][: len(routes[node])] == routes[node]]
            strengths.append((losses[node] - losses[own].sum()) / (len(own) - 1))
        path.append((min(strengths), at_price(tree, min(strengths))))
    return path


def pessimistic_errors(n, errors, confidence):
    """C4.5's upper limit on the errors of a leaf of `n` rows."""
    if n == 0:
        return 0
    if errors < 1:
        none = n * (1 - confidence ** (1 / n))
        return none + errors * (pessimistic_errors(n, 1, confidence) - none)
    if errors + 0.5 >= n:
        return n
    z, rate = NormalDist().inv_cdf(1 - confidence), (errors + 0.5) / n
    spread = z * sqrt(rate * (1 - rate) / n + z**2 / (4 * n**2))
    return n * (rate + z**2 / (2 * n) + spread) / (1 + z**2 / n)


def visits(table, tree):
    """[row, node]: whether the row passes through the node."""
    visited, parents = np.zeros((table.height, tree.height), bool), tree["parent"].to_list()
    for row, node in enumerate(table.dtree.predict(tree, output="node")):
        while node is not None:
            visited[row, node], node = True, parents[node]
    return visited


def row_losses(table, tree, by_label=False):
    """[row, node]: the row's Brier score or squared error there, or 0 if it goes elsewhere."""
    y, predicted = table["y"].to_numpy()[:, None], tree["prediction"].to_numpy()
    if tree["prediction"].dtype == pl.Float64:
        losses = (y - predicted) ** 2
    elif by_label:
        losses = y != predicted
    else:
        counts = tree["counts"].struct.unnest()
        rates = counts.to_numpy() / tree["n"].to_numpy()[:, None]
        truth = y == np.array(counts.columns, int)
        losses = ((truth[:, None] - rates) ** 2).sum(axis=2)
    return losses * visits(table, tree)


def held_out_curve(table, tree, folds, **options):
    """The mean held-out loss of each of the tree's nested subtrees, and its standard error."""
    alphas = np.array([alpha for alpha, _ in weakest_link_path(tree)])
    typical, losses = [*np.sqrt(alphas[:-1] * alphas[1:]), 1e9], []
    for fold in np.unique(folds):
        training = table.filter(folds != fold)
        trial = fit(training, **options)
        at_nodes = row_losses(table.filter(folds == fold), trial)
        # A leaf has the same price in total loss, however many rows the fold has.
        subtrees = [at_price(trial, alpha * table.height / training.height) for alpha in typical]
        losses.append([at_nodes[:, leaves_of(trial, kept)].sum(axis=1) for kept in subtrees])
    losses = np.concatenate(losses, axis=1)
    return losses.mean(axis=1), losses.std(axis=1) / sqrt(table.height)

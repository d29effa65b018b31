"""A brute-force splitter that shares no code with the package, and an audit of a tree by it."""

import json
from typing import NamedTuple

import numpy as np

EXHAUSTIVE_LEVELS = 12
# As shares of a node's scale: gains within WRONG are as good, and within TIED are a tie.
WRONG, TIED = 1e-9, 2e-14


class Candidate(NamedTuple):
    gain: float
    feature: str
    low: float | None  # The highest value on the low side of a cut.


def x_log_x(x):
    return x * np.log(np.where(x > 0, x, 1))


class Oracle:
    """For a table whose target is `y` and whose weight, if it has one, is `w`."""

    def __init__(self, table, options):
        self.table, self.options, self.criterion = table, options, options["criterion"]
        self.is_classifier = self.criterion in ("gini", "entropy")
        self.features = [name for name in table.columns if name not in ("y", "w")]
        self.weights = table["w"].to_numpy() if "w" in table else np.ones(table.height)
        self.targets = table["y"].to_numpy()
        self.values = {name: table[name].to_numpy() for name in self.features}
        self.is_missing = {
            name: np.array([value is None or value != value for value in table[name]])
            for name in self.features
        }
        self.classes = np.unique(self.targets[self.weights > 0])
        self.steer = self._class_weights() if self.is_classifier else None

    def _class_weights(self):
        given = self.options.get("class_weight") or {}
        if given == "balanced":
            return 1 / np.array([self.weights[self.targets == k].sum() for k in self.classes])
        return np.array([given.get(label, 1.0) for label in self.classes])

    def statistics(self, rows):
        """For each row: its weight, then terms whose sums give a set's loss."""
        y, w = self.targets[rows], self.weights[rows]
        if self.is_classifier:
            terms = (y[:, None] == self.classes) * self.steer
        elif self.criterion == "poisson":
            terms = np.column_stack([y, x_log_x(y)])
        else:
            y = y - np.average(y, weights=w)
            terms = np.column_stack([y, y**2])
        return np.column_stack([w, terms * w[:, None]])

    def steered_weight(self, sums):
        return sums[..., 1:].sum(axis=-1) if self.is_classifier else sums[..., 0]

    def loss(self, sums):
        """Impurity times weight."""
        weight, terms = np.maximum(self.steered_weight(sums), 1e-300), sums[..., 1:]
        if self.criterion == "gini":
            return weight - (terms**2).sum(axis=-1) / weight
        if self.criterion == "entropy":
            return -weight * x_log_x(terms / weight[..., None]).sum(axis=-1) / np.log(2)
        if self.criterion == "poisson":
            return terms[..., 1] - weight * x_log_x(terms[..., 0] / weight)
        return terms[..., 1] - terms[..., 0] ** 2 / weight

    def scale(self, sums):
        if self.criterion == "poisson":
            return sums[1] + abs(sums[2])
        return self.steered_weight(sums) if self.is_classifier else self.loss(sums)

    def can_be_leaf(self, sums):
        least = self.options.get("min_samples_leaf") or 0
        is_large = (sums[..., 0] > 0) & (sums[..., 0] >= least * (1 - 1e-9))
        return is_large & (sums[..., 1] > 0) if self.criterion == "poisson" else is_large

    def _known_sides(self, name, values, statistics):
        """Each way to part the known values: its highest low value, and who is on the low side."""
        distinct, places = np.unique(values, return_inverse=True)
        count = len(distinct)
        if self.table[name].dtype.is_numeric():
            return distinct[:-1].tolist(), places <= np.arange(count - 1)[:, None]
        if count <= EXHAUSTIVE_LEVELS:
            subsets = np.arange(1, 2 ** max(count - 1, 0))[:, None] >> places & 1
            return [None] * len(subsets), subsets > 0
        # Breiman's theorem: the best subset is a prefix of the levels in order of their mean.
        assert not self.is_classifier or len(self.classes) == 2
        weights = np.bincount(places, self.steered_weight(statistics))
        ranks = (np.bincount(places, statistics[:, 1]) / weights).argsort().argsort()
        return [None] * (count - 1), ranks[places] <= np.arange(count - 1)[:, None]

    def candidates(self, rows):
        """Every allowed split of these rows, by feature and then by cut."""
        statistics, found = self.statistics(rows), []
        whole = self.loss(statistics.sum(axis=0))
        for name in self.features:
            is_missing = self.is_missing[name][rows]
            known, absent = statistics[~is_missing], statistics[is_missing].sum(axis=0)
            lows, is_low = self._known_sides(name, self.values[name][rows][~is_missing], known)
            low, high = is_low @ known, ~is_low @ known
            if self.options.get("missing") == "branch" and self.can_be_leaf(absent):
                ways = [(lows, [low, high, np.broadcast_to(absent, low.shape)])]
            else:
                ways = [(lows, [low, high + absent]), (lows, [low + absent, high])]
            ways.append(([np.inf], [known.sum(axis=0)[None], absent[None]]))
            for cuts, parts in ways:
                gains = whole - self.loss(np.array(parts)).sum(axis=0)
                allowed = np.flatnonzero(self.can_be_leaf(np.array(parts)).all(axis=0))
                found += [Candidate(gains[i], name, cuts[i]) for i in allowed]
        return found

    def branches(self, node, rows):
        """The branch of each row, by a plain reading of the node's split."""
        split, name = json.loads(node["split"]), node["feature"]
        values, is_missing = self.values[name][rows], self.is_missing[name][rows]
        if "levels" in split:
            sides = {level: i for i, levels in enumerate(split["levels"]) for level in levels}
            branches = np.array([sides.get(value, -1) for value in values])
        else:
            branches = (values.astype(float) > split.get("cut", np.inf)).astype(int)
        return np.where(is_missing, split.get("missing", -1), branches)

    def audit(self, tree):
        """Assert that every split is the best there is, and that no leaf could be split."""
        pending, leaves = {None: [np.flatnonzero(self.weights > 0)]}, np.full(len(self.targets), -1)
        for node in tree.iter_rows(named=True):
            rows = pending[node["parent"]].pop(0)
            sums = self.statistics(rows).sum(axis=0)
            self._audit_summary(node, rows, sums)
            if node["is_leaf"]:
                leaves[rows] = node["node"]
                self._audit_leaf(node, rows, sums)
            else:
                branches = self.branches(node, rows)
                assert branches.min() == 0, node
                pending[node["node"]] = [rows[branches == i] for i in range(branches.max() + 1)]
                self._audit_split(node, rows, sums, branches)
        assert not any(pending.values())
        routed = self.table.dtree.predict(tree, output="node").to_numpy()
        assert (routed == leaves)[self.weights > 0].all()

    def _is_open(self, node, rows, sums):
        return (
            node["depth"] < self.options.get("max_depth", np.inf)
            and sums[0] >= (self.options.get("min_samples_split") or 0) * (1 - 1e-9)
            and len(set(self.targets[rows])) > 1
        )

    def _least_gain(self, sums):
        return (self.options.get("min_gain") or 0) * self.steered_weight(sums)

    def _audit_summary(self, node, rows, sums):
        y, w = self.targets[rows], self.weights[rows]
        assert np.isclose(node["n"], w.sum(), rtol=1e-9, atol=0), node
        error = node["impurity"] * self.steered_weight(sums) - self.loss(sums)
        assert abs(error) <= WRONG * self.scale(sums) + 1e-20, node
        if self.is_classifier:
            counts = [w[y == label].sum() for label in self.classes]
            assert np.allclose(list(node["counts"].values()), counts, rtol=1e-9, atol=0), node
            votes = dict(zip(self.classes, counts * self.steer, strict=True))
            assert votes[node["prediction"]] >= max(votes.values()) * (1 - 1e-8), node
        else:
            assert np.isclose(node["prediction"], np.average(y, weights=w), 1e-10, 1e-12), node

    def _audit_leaf(self, node, rows, sums):
        if self._is_open(node, rows, sums) and (found := self.candidates(rows)):
            least, best = self._least_gain(sums), max(found, key=lambda one: one.gain)
            assert least > 0, (node, best)
            assert best.gain < least + WRONG * self.scale(sums), (node, best)

    def _audit_split(self, node, rows, sums, branches):
        assert self._is_open(node, rows, sums), node
        statistics, scale = self.statistics(rows), self.scale(sums)
        parts = np.array([statistics[branches == i].sum(axis=0) for i in np.unique(branches)])
        assert self.can_be_leaf(parts).all(), node
        gain = self.loss(sums) - self.loss(parts).sum()
        assert abs(node["gain"] * self.steered_weight(sums) - gain) <= WRONG * scale, node
        assert gain >= self._least_gain(sums) - WRONG * scale, node
        found = self.candidates(rows)
        best = max(found, key=lambda one: one.gain)
        assert abs(best.gain - gain) <= WRONG * scale, (node, gain, best)
        tied = [one for one in found if one.gain >= gain - TIED * scale]
        name, place = node["feature"], self.features.index
        assert all(place(one.feature) >= place(name) for one in tied), (node, tied)
        if self.table[name].dtype.is_numeric():
            low = self.values[name][rows][(branches == 0) & ~self.is_missing[name][rows]].max()
            assert all(one.low >= low for one in tied if one.feature == name), (node, tied)

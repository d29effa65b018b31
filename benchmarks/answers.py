"""Scores trees from the rows in their leaves, trusting no figure that a library reports."""

import numpy as np

from benchmarks.problem import Partition, Problem

# Rounding allowance, as a share of the loss at the node.
TOLERANCE = 1e-9


class WrongAnswerError(Exception):
    """A tree is not the one that the benchmark asked for."""


def training_loss(problem: Problem, partition: Partition) -> float:
    """The problem's criterion, averaged over the rows: Gini, entropy in bits, or squared error."""
    _, leaf_of_row = np.unique(partition.leaf_of_row, return_inverse=True)
    sums = _sum_by(leaf_of_row, _row_statistics(problem), partition.leaves)
    return float(_total_loss(problem, sums).sum()) / problem.frame.height


def check_depth(problem: Problem, name: str, partition: Partition) -> None:
    """Raise if the leaf count shows that a learner did not split, or ignored the depth limit."""
    most = problem.frame.height if problem.max_depth is None else 2**problem.max_depth
    if not 1 < partition.leaves <= most:
        raise WrongAnswerError(f"{name} grew {partition.leaves} leaves; expected 2 to {most}")


def check_exact(problem: Problem, ours: Partition, exact: Partition) -> None:
    """Raise unless our loss equals the exact peer's, up to ties.

    After a tie two right trees can end with different losses, so totals cannot be compared.
    Instead, wherever both trees hold the same rows in a node, our split must gain as much as the
    peer's. It may gain more: the peer sees Float32 values, and has no category subsets.
    """
    exact_gains = {rows: gain for rows, gain, _ in _splits(problem, exact)}
    for node, (rows, gain, loss) in enumerate(_splits(problem, ours)):
        if gain < exact_gains.get(rows, -np.inf) - TOLERANCE * (1 + loss):
            raise WrongAnswerError(
                f"our node {node} gains {gain:.12g}, "
                f"but the exact peer gains {exact_gains[rows]:.12g} on the same rows"
            )


def _splits(problem: Problem, tree: Partition) -> list[tuple[int, float, float]]:
    """For each node: a fingerprint of its rows, the loss its split removes, and its own loss."""
    parents = tree.parent_of_node
    row_marks = np.random.default_rng(0).integers(2**64, size=problem.frame.height, dtype=np.uint64)
    fingerprints = _sum_by_node(tree, row_marks[:, None])[:, 0]
    loss = _total_loss(problem, _sum_by_node(tree, _row_statistics(problem)))
    loss_below = _sum_by(parents[1:], loss[1:, None], len(parents))[:, 0]
    gain = np.where(np.isin(np.arange(len(parents)), parents[1:]), loss - loss_below, 0)
    return list(zip(fingerprints.tolist(), gain.tolist(), loss.tolist(), strict=True))


def _row_statistics(problem: Problem) -> np.ndarray:
    """What adds up over rows: class indicators, or the powers 0 to 2 of the centred target."""
    y = problem.target_array()
    if problem.is_regression:
        return np.vander(y - y.mean(), 3, increasing=True)
    return np.eye(y.max() + 1)[y]


def _total_loss(problem: Problem, sums: np.ndarray) -> np.ndarray:
    """Rows times impurity, for each group of summed row statistics."""
    if problem.is_regression:
        count, total, squares = sums.T
        return squares - total**2 / count
    shares = sums / sums.sum(axis=1, keepdims=True)
    if problem.criterion == "gini":
        return (sums * (1 - shares)).sum(axis=1)
    return -(sums * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def _sum_by(group_of_row: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros((groups, values.shape[1]), dtype=values.dtype)
    np.add.at(sums, group_of_row, values)
    return sums


def _sum_by_node(tree: Partition, values: np.ndarray) -> np.ndarray:
    parents = tree.parent_of_node
    sums = _sum_by(tree.leaf_of_row, values, len(parents))
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]
    return sums

"""Every pruner keeps the subtree that a naive version of it does, or that scikit-learn does."""

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import polars_dtree as pdt
from tests import pruning_oracle as oracle
from tests.pruning_oracle import paths
from tests.support import CRITERIA, assert_same_tree, fit, predictions, random_table

KINDS = ["normal", "ties", "few_levels", "flag"]
GROWERS = {
    "gini": {"criterion": "gini"},
    "entropy": {"criterion": "entropy"},
    "squared_error": {"criterion": "squared_error"},
    "poisson": {"criterion": "poisson"},
    "surrogates": {"criterion": "gini", "missing": "surrogate"},
    "c45": {"algorithm": "c45"},
    "id3": {"algorithm": "id3", "features": ["x1", "x2", "x3"]},
}
CLASSIFIERS = [name for name in GROWERS if name not in ("squared_error", "poisson")]


def table_for(grower, rows=120, **options):
    return random_table(1, rows, KINDS, GROWERS[grower].get("criterion", "gini"), 3, **options)


def assert_keeps(pruned, tree, kept):
    assert paths(pruned) == paths(tree, kept)


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_alpha_and_its_path_are_scikit_learns(criterion, weights):
    table = random_table(0, 1500, ["single", "single", "integers"], criterion, 3, 0, weights)
    learner = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    options = {"criterion": criterion, "max_depth": 4, "min_samples_split": 0 if weights else 40}
    theirs = learner(criterion=criterion, max_depth=4, min_samples_split=2 if weights else 40)
    data = table.select("^x.$").to_numpy(), table["y"], table["w"] if weights else None
    expected = theirs.set_params(random_state=0).cost_complexity_pruning_path(*data)
    path = table.dtree.pruning_path(fit(table, **options), folds=2)
    np.testing.assert_allclose(path["alpha"], expected.ccp_alphas, atol=1e-10)
    np.testing.assert_allclose(path["train_loss"], expected.impurities, atol=1e-10)
    for alpha in (expected.ccp_alphas[1:] * 1.0001).tolist():
        tree = fit(table, prune=pdt.CostComplexity(alpha=alpha), **options)
        assert tree["is_leaf"].sum() == theirs.set_params(ccp_alpha=alpha).fit(*data).get_n_leaves()


@pytest.mark.parametrize("grower", GROWERS)
def test_weakest_links(grower):
    table = table_for(grower, 120 if grower in CLASSIFIERS else 60, nulls=0.1, weights="whole")
    tree = fit(table, **GROWERS[grower])
    expected, path = oracle.weakest_link_path(tree), table.dtree.pruning_path(tree, folds=2)
    assert path["alpha"].to_list() == pytest.approx([alpha for alpha, _ in expected])
    for (alpha, kept), leaves in zip(expected[1:], path["leaves"][1:], strict=True):
        assert leaves == len(oracle.leaves_of(tree, kept))
        assert_keeps(tree.dtree.prune(alpha=alpha), tree, kept)
        assert_keeps(tree.dtree.prune(leaves=leaves), tree, kept)
        pruned = fit(table, prune=pdt.CostComplexity(alpha=alpha), **GROWERS[grower])
        assert_same_tree(pruned, tree.dtree.prune(alpha=alpha))


@pytest.mark.parametrize("cp", [0, 0.01, 0.05, 1])
@pytest.mark.parametrize("grower", [name for name in GROWERS if name != "poisson"])
def test_cp_is_a_share_of_the_roots_errors(grower, cp):
    table = table_for(grower, nulls=0.1)
    tree = fit(table, **GROWERS[grower])
    errors = oracle.training_errors(tree)
    pruned = fit(table, prune=pdt.CostComplexity(cp=cp), **GROWERS[grower])
    assert_keeps(pruned, tree, oracle.cheapest_subtree(tree, errors + cp * errors[0]))


def test_tied_links_go_together():
    table = pl.DataFrame({"x": [1, 2, 3, 4], "y": [0.0, 1, 10, 11]})
    tree = fit(table)
    assert table.dtree.pruning_path(tree)["leaves"].to_list() == [4, 2, 1]
    assert tree.dtree.prune(leaves=3)["is_leaf"].sum() == 2


@pytest.mark.parametrize("by", ["group", None])
@pytest.mark.parametrize("grower", ["gini", "entropy", "squared_error", "poisson"])
def test_cross_validation(grower, by):
    """The folds are known where there is one for each group, or one for each row."""
    table = table_for(grower, 150 if by else 40)
    folds = np.arange(table.height) % (4 if by else table.height)
    options = {"features": ["x0", "x1", "x2"], "max_depth": 4} | GROWERS[grower]
    table, count = table.with_columns(group=folds), len(set(folds))
    tree = fit(table, **options)
    loss, errors = oracle.held_out_curve(table, tree, folds, **options)
    path = table.dtree.pruning_path(tree, folds=count, by=by)
    np.testing.assert_allclose(path["cv_loss", "cv_se"], np.column_stack([loss, errors]))
    subtrees = oracle.weakest_link_path(tree)
    for se in (0, 1, 3):
        chosen = np.flatnonzero(loss <= loss.min() + se * errors[loss.argmin()] + 1e-12)[-1]
        pruned = fit(table, prune=pdt.CrossValidated(count, se=se, by=by), **options)
        assert_keeps(pruned, tree, subtrees[chosen][1])


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_standard_errors_follow_the_scale_of_the_target(scale):
    table = table_for("squared_error")
    plain, scaled = (
        own.dtree.pruning_path(fit(own, max_depth=3))["cv_se"]
        for own in (table, table.with_columns(pl.col("y") * scale))
    )
    np.testing.assert_allclose(scaled / scale**2, plain)


def test_groups_stop_a_tree_from_learning_its_subjects():
    rng = np.random.default_rng(0)
    subjects = pl.DataFrame({"who": range(80), "x": rng.random(80), "y": rng.random(80) < 0.5})
    table = pl.concat([subjects] * 8)
    assert fit(table, features=["x"], prune=pdt.CrossValidated()).height > 40
    assert fit(table, prune=pdt.CrossValidated(by="who", se=1)).height == 1


@pytest.mark.parametrize("grower", GROWERS)
def test_cross_validation_keeps_a_subtree_of_the_path(grower):
    table = table_for(grower, 300, nulls=0.1, weights="fractional")
    tree = fit(table, **GROWERS[grower])
    pruned = fit(table, prune=pdt.CrossValidated(), **GROWERS[grower])
    best = table.dtree.pruning_path(tree).sort("cv_loss", "leaves")["leaves"][0]
    assert pruned.height < tree.height
    assert_same_tree(pruned, tree.dtree.prune(leaves=best))


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("grower", GROWERS)
def test_reduced_error(grower, weights):
    table = table_for(grower, 300, weights=weights)
    training, validation = table[:200], table[200:]
    tree = fit(training, **GROWERS[grower])
    weighing = validation["w"].to_numpy() if weights else np.ones(validation.height)
    costs = weighing @ oracle.row_losses(validation, tree, by_label=True)
    pruned = fit(training, prune=pdt.ReducedError(validation), **GROWERS[grower])
    assert_keeps(pruned, tree, oracle.cheapest_subtree(tree, costs))


@pytest.mark.parametrize("confidence", [0.01, 0.25, 0.5])
@pytest.mark.parametrize("grower", CLASSIFIERS)
def test_error_based_without_raising(grower, confidence):
    table = table_for(grower, 300, nulls=0.1)
    tree = fit(table, **GROWERS[grower])
    nodes = zip(tree["n"], oracle.training_errors(tree), strict=True)
    costs = [oracle.pessimistic_errors(n, errors, confidence) for n, errors in nodes]
    pruned = fit(table, prune=pdt.ErrorBased(confidence, raising=False), **GROWERS[grower])
    assert_keeps(pruned, tree, oracle.cheapest_subtree(tree, costs, slack=0.1))


@pytest.mark.parametrize("grower", CLASSIFIERS)
def test_raised_subtrees_count_the_rows_that_reach_them(grower):
    table = table_for(grower, 2000, nulls=0 if grower == "c45" else 0.1)
    raised, plain = (
        fit(table, prune=pdt.ErrorBased(raising=raising), **GROWERS[grower])
        for raising in (True, False)
    )
    assert paths(raised) != paths(plain) or grower == "id3"  # Its shallow tree has none to raise.
    classes = np.eye(3)[table["y"]]
    expected = oracle.visits(table, raised).T @ classes
    np.testing.assert_allclose(raised["counts"].struct.unnest(), expected)


def test_prune_to_a_depth_is_growth_to_that_depth():
    table = table_for("squared_error")
    assert_same_tree(fit(table).dtree.prune(depth=2), fit(table, max_depth=2))


@pytest.mark.parametrize("limit", [{"alpha": 0}, {"leaves": 1000}, {"depth": 1000}])
def test_a_limit_that_does_not_bind_changes_nothing(limit):
    tree = fit(table_for("squared_error"))
    assert tree.dtree.prune(**limit).equals(tree)


@pytest.mark.parametrize(
    "pruner",
    [
        "auto",
        pdt.CostComplexity(alpha=0.1),
        pdt.CostComplexity(cp=0.1),
        pdt.CrossValidated(),
        pdt.ErrorBased(),
        pdt.ReducedError(pl.DataFrame({"x": [1], "y": ["unseen"]})),
    ],
)
@pytest.mark.parametrize("table", [{"x": [1], "y": ["A"]}, {"x": [5, 5], "y": ["A", "B"]}])
def test_nothing_to_prune(table, pruner):
    assert predictions({"x": [1]}, fit(table, prune=pruner)) == ["A"]


TINY = {"x": [1, 2], "g": [0, 0], "y": [0.5, 1.5]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pdt.CostComplexity(), "either alpha or cp"),
        (lambda: pdt.CostComplexity(alpha=1, cp=1), "either alpha or cp"),
        (lambda: pdt.CostComplexity(alpha=-1), "alpha"),
        (lambda: pdt.CostComplexity(cp=1, loss="gini"), "loss"),
        (lambda: pdt.CrossValidated(1), "folds"),
        (lambda: pdt.CrossValidated(se=float("nan")), "se"),
        (lambda: pdt.ErrorBased(0.6), "confidence"),
        (lambda: fit(TINY, prune=pdt.ErrorBased()), "regression"),
        (lambda: fit(TINY, prune=pdt.CrossValidated(by="g")), "two groups"),
        (lambda: fit(TINY, prune=pdt.CrossValidated(by="absent")), "absent"),
        (lambda: fit(TINY, prune=pdt.ReducedError(pl.DataFrame({"y": [1.0]}))), "'x'"),
        (lambda: fit(TINY).dtree.prune(), "exactly one"),
        (lambda: fit(TINY).dtree.prune(leaves=0), "leaves"),
    ],
)
def test_bad_pruning_is_refused(call, message):
    with pytest.raises(pdt.DTreeError, match=message):
        call()

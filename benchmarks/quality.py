"""Compare each library's default tree with ours on held-out rows, and print the tables."""

import argparse
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
import polars as pl

import polars_dtree as pdt
from benchmarks import reference, report
from benchmarks.defaults import DEFAULT_TREES, DefaultTree, Ours
from benchmarks.measures import ROOT, UnmeasurableError
from benchmarks.problem import TARGET, Problem

COMMAND = "python -m benchmarks.quality"
PAGE = ROOT / "docs" / "quality.md"
FOLDS = 10
RECORDED = {"J48": "j48", "rpart": "rpart"}


class Result(NamedTuple):
    leaves: int
    accuracy: float | None = None
    brier: float | None = None
    rmse: float | None = None


Results = Mapping[str, Mapping[str, Result]]  # By table, then by learner.


def problem_of(table: pl.DataFrame, target: str, is_regression: bool) -> Problem:
    """Rows without a target stay, so that every row keeps its fold."""
    values = pl.col(target) if is_regression else pl.col(target).rank("dense") - 1
    frame = table.select(pl.exclude(target), values.alias(TARGET))
    return Problem(frame, "squared_error" if is_regression else "gini", max_depth=None)


def cross_validate(tree: DefaultTree) -> Result:
    """Scores pool the held-out rows of all folds. Leaves are those of a fit on every row."""
    targets = tree.problem.frame[TARGET]
    rows = targets.is_not_null().arg_true().to_numpy()
    held_out, predictions = [], []
    for fold in range(FOLDS):
        tree.fit(rows[rows % FOLDS != fold])
        held_out.append(rows[rows % FOLDS == fold])
        predictions.append(tree.predict(held_out[-1]))
    truth, predicted = targets[np.concatenate(held_out)].to_numpy(), np.concatenate(predictions)
    tree.fit(rows)
    if not tree.classes:
        return Result(tree.leaves, rmse=np.sqrt(np.mean((predicted - truth) ** 2)))
    brier = ((predicted - np.eye(tree.classes)[truth]) ** 2).sum(axis=1).mean()
    return Result(tree.leaves, np.mean(predicted.argmax(axis=1) == truth), brier)


def compare(problem: Problem) -> dict[str, Result]:
    installed = [kind for kind in DEFAULT_TREES if find_spec(kind.module)]
    with warnings.catch_warnings(action="ignore"):  # Of columns set aside, in every fold.
        return {kind.name: cross_validate(kind(problem)) for kind in installed}


def compare_on_reference(name: str) -> dict[str, Result]:
    print(f"Running {name}", file=sys.stderr, flush=True)
    table, entry = reference.load_table(name)
    table = table.select(*entry["features"], entry["target"])
    results = compare(problem_of(table, entry["target"], entry["task"] == "regression"))
    for learner, program in RECORDED.items():
        if reference.has_expected(program, name):
            expected = reference.load_expected(program, name)
            default = expected.get("pruned", expected)
            scores = default["cv"]
            results[learner] = Result(
                default["leaves"], scores.get("accuracy"), rmse=scores.get("rmse")
            )
    return results


def summary_table(results: Results) -> str:
    """Classification is averaged over the tables on which every learner has a result."""
    learners = _learners(results)
    shared = [own for own in results.values() if len(own) == len(learners)]
    classes = [own for own in shared if own[Ours.name].rmse is None]
    numbers = [own for own in results.values() if own[Ours.name].rmse is not None]
    rows = []
    for learner in learners:
        accuracy = _mean(own[learner].accuracy for own in classes)
        brier = _mean(own[learner].brier for own in classes)
        leaves = geometric_mean(own[learner].leaves for own in classes) if classes else None
        rmse = _mean(own[learner].rmse / own[Ours.name].rmse for own in numbers if learner in own)
        figures = (accuracy, ".2%"), (brier, ".3f"), (leaves, ".1f"), (rmse, ".3f")
        rows.append((learner, *(_cell(*figure) for figure in figures)))
    headings = (
        f"Mean accuracy, {len(classes)} tables",
        "Mean Brier score",
        "Leaves, geometric mean",
        f"Mean RMSE over ours, {len(numbers)} tables",
    )
    return report.markdown_table(("Learner", *headings), rows)


def scores_table(results: Results, score: str, spec: str) -> str:
    """One row per table that has this score, with each tree's leaves in brackets."""
    results = {name: own for name, own in results.items() if _has(own.get(Ours.name), score)}
    learners = [
        learner
        for learner in _learners(results)
        if any(_has(own.get(learner), score) for own in results.values())
    ]

    def cell(result: Result | None) -> str:
        return f"{getattr(result, score):{spec}} ({result.leaves:,})" if result else report.ABSENT

    rows = [
        (name, *(cell(own.get(learner)) for learner in learners)) for name, own in results.items()
    ]
    return report.markdown_table(("Table", *learners), rows)


def _learners(results: Results) -> list[str]:
    return list(dict.fromkeys(learner for own in results.values() for learner in own))


def _has(result: Result | None, score: str) -> bool:
    return getattr(result, score, None) is not None


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _cell(value: float | None, spec: str) -> str:
    return report.ABSENT if value is None else format(value, spec)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    only = parser.add_mutually_exclusive_group().add_argument
    only("--toy", action="store_true", help="only the bundled penguins: tries the benchmark")
    only("--write", action="store_true", help="put the tables in docs/quality.md")
    request = parser.parse_args(arguments)
    if request.toy:
        penguins = pdt.datasets.penguins()
        results = {
            "penguin species": compare(problem_of(penguins, "species", False)),
            "penguin mass": compare(problem_of(penguins, "body_mass_g", True)),
        }
    else:
        try:
            results = {name: compare_on_reference(name) for name in reference.catalog()}
        except UnmeasurableError as reason:
            parser.error(f"{reason}; or pass --toy")
    ran = [name for name in _learners(results) if name not in RECORDED]
    sections = [
        f"Measured by `{COMMAND}` with {', '.join(f'{name} {version(name)}' for name in ran)}.",
        summary_table(results),
        "### Accuracy (leaves)",
        scores_table(results, "accuracy", ".2%"),
        "### Brier score (leaves)",
        scores_table(results, "brier", ".4f"),
        "### RMSE (leaves)",
        scores_table(results, "rmse", ",.2f"),
    ]
    print(text := "\n\n".join(sections))
    if request.write:
        report.write_results(text, PAGE)


if __name__ == "__main__":
    main(sys.argv[1:])

"""fit: validate, encode, grow, prune."""

from __future__ import annotations

from functools import partial
from typing import Literal

import polars as pl

from polars_dtree.checks import known_options, whole_number
from polars_dtree.columns.tables import (
    Column,
    Columns,
    Table,
    as_frame,
    feature_names,
    names_of,
    schema_of,
)
from polars_dtree.errors import OptionError
from polars_dtree.growth.cuts import centred_cuts
from polars_dtree.growth.engine import grow
from polars_dtree.growth.grown import move_cuts
from polars_dtree.model.writing import write_tree
from polars_dtree.options import Algorithm, ClassWeight, Criterion, Missing, Options, Task
from polars_dtree.preparing import collect, prepare
from polars_dtree.sources.memory import MemorySource
from polars_dtree.workers import Workers


@known_options
def fit(
    data: Table,
    target: Column,
    features: Columns | None = None,
    *,
    algorithm: Algorithm = "cart",
    task: Task = "auto",
    criterion: Criterion | None = None,
    weight: Column | None = None,
    class_weight: ClassWeight | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    min_samples_split: float | None = None,
    min_samples_leaf: float | None = None,
    min_gain: float | None = None,
    ordered: Columns = (),
    missing: Missing = "auto",
    prune: Literal["auto"] | None = "auto",
    threads: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Grow a decision tree, and return it as a frame with one row for each node.

    Args:
        data: The table. It is never changed.
        target: A column name or an expression. Rows where it is missing are left out.
        features: Names or a selector. By default, every column that the target and the weight
            do not read.
        algorithm: "cart" makes two-way splits, for classes or numbers. "c45" and "id3" give
            each level a branch, and predict classes.
        task: "classification" or "regression". By default the target's type decides.
        criterion: For CART: "gini" or "entropy" for classes, "squared_error" or "poisson" for
            numbers.
        weight: A column or expression. A weight of 3 is three copies of the row.
        class_weight: A weight for each class, or "balanced". It steers splits and predicted
            labels; counts and rates stay real.
        max_depth: The root has depth 0, so 1 allows one split.
        max_leaves: Keep the splits that best-first growth would make.
        min_samples_split: The least weight of a node that is split.
        min_samples_leaf: The least weight of a leaf.
        min_gain: The least impurity that a split must remove at its node.
        ordered: Enum columns to cut by their order, instead of by subset.
        missing: Where missing values go: to the better side ("learn", CART's), down every
            branch ("fractional", C4.5's), to a branch of their own ("branch", ID3's), or
            where similar features say ("surrogate").
        prune: "auto" is the algorithm's own. None keeps the grown tree.
        threads: By default, as many as Polars has. It never changes the tree.
        seed: For folds and samples. Growth itself is deterministic.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.loan(language="en").dtree.fit("approved", algorithm="id3")
        >>> tree["feature"].drop_nulls().to_list()
        ['owns_house', 'has_job']
    """
    frame = as_frame(data)
    schema = schema_of(frame)
    options = Options(
        algorithm, task, criterion, max_depth, max_leaves, min_samples_split, min_samples_leaf,
        min_gain, tuple(names_of(ordered, schema, "ordered")), missing, seed,
    )  # fmt: skip
    if prune is not None and (prune != "auto" or algorithm != "id3"):
        raise OptionError("pruning is not available yet: pass prune=None")
    names = feature_names(features, schema, target, weight)
    with Workers(None if threads is None else whole_number("threads", threads, 1)) as workers:
        frame = collect(frame, schema, names, target, weight)
        problem = prepare(frame, target, names, weight, class_weight, options, workers)
        growth = problem.new_growth()
        grow(MemorySource(problem.table, workers), growth, workers, options.max_leaves)
        move_cuts(growth.tree, partial(centred_cuts, columns=problem.table.columns))
    return write_tree(problem.to_tree(growth.tree))

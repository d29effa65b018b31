"""fit: validate, encode, grow, prune."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_dtree.checks import known_options, whole_number
from polars_dtree.columns.tables import (
    Column,
    Columns,
    feature_names,
    names_of,
    require_columns,
)
from polars_dtree.errors import OptionError, warn
from polars_dtree.model.tree import Tree
from polars_dtree.model.writing import write_tree
from polars_dtree.opening import Data, Encoded, OpenTable
from polars_dtree.options import Algorithm, ClassWeight, Criterion, Missing, Options, Task
from polars_dtree.preparing import Job
from polars_dtree.pruning.by_error import prune_on_validation, prune_pessimistically
from polars_dtree.pruning.cross_validation import grow_cross_validated
from polars_dtree.pruning.default import fit_by_default
from polars_dtree.pruning.folds import group_numbers
from polars_dtree.pruning.methods import (
    CostComplexity,
    CrossValidated,
    ErrorBased,
    Pruner,
    ReducedError,
)
from polars_dtree.pruning.weakest_link import grow_at_price
from polars_dtree.sharded.cluster import Client
from polars_dtree.sources.memory import MemorySource
from polars_dtree.workers import Workers


@known_options
def fit(
    data: Data,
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
    prune: Pruner | Literal["auto"] | None = "auto",
    threads: int | None = None,
    seed: int = 0,
    memory: str | int | None = None,
    client: Client | None = None,
    progress: bool | Literal["auto"] = "auto",
) -> pl.DataFrame:
    """Grow a decision tree, and return it as a frame with one row for each node.

    Args:
        data: The table, which is never changed. With `client`, a list of LazyFrames.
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
        prune: "auto" is the algorithm's own: cross-validated for CART, `ErrorBased` for C4.5
            and none for ID3. None keeps the grown tree. Or a `CostComplexity`,
            `CrossValidated`, `ErrorBased` or `ReducedError`.
        threads: By default, as many as Polars has. It never changes the tree.
        seed: For folds and samples. Growth itself is deterministic.
        memory: For a LazyFrame, a budget such as "1GB". A larger table is worked on from
            temporary files. By default, half the memory that is available.
        client: A `dask.distributed.Client`, whose workers each keep some of the shards.
        progress: "auto" shows a bar after two seconds, in a terminal or a notebook.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.loan(language="en").dtree.fit("approved", algorithm="id3")
        >>> tree["feature"].drop_nulls().to_list()
        ['owns_house', 'has_job']
    """
    threads = None if threads is None else whole_number("threads", threads, 1)
    with OpenTable(data, memory, client, threads) as table, Workers(threads, progress) as workers:
        schema = table.schema()
        options = Options(
            algorithm, task, criterion, max_depth, max_leaves, min_samples_split, min_samples_leaf,
            min_gain, tuple(names_of(ordered, schema, "ordered")), missing, seed,
        )  # fmt: skip
        pruner = _pruner(prune, options)
        by = [pruner.by] if isinstance(pruner, CrossValidated) and pruner.by is not None else []
        require_columns(by, schema, "to group folds by")
        names = feature_names(features, schema, target, weight)
        names = [name for name in names if name not in by or features is not None] or names
        job = Job(target, names, weight, class_weight, options)
        encoded = table.encode(job, workers, by, _why_memory_is_needed(options, pruner))
        tree = _grow_and_prune(encoded, pruner, workers)
    if isinstance(pruner, ReducedError):
        tree = prune_on_validation(tree, pruner, target, weight)
    return write_tree(tree)


def _pruner(prune: object, options: Options) -> Pruner | Literal["default"] | None:
    if prune is None or isinstance(prune, Pruner):
        return prune
    if not isinstance(prune, str) or prune != "auto":
        raise OptionError(
            'prune must be "auto", None, or a pruner such as pdt.CrossValidated() or '
            f"pdt.CostComplexity(alpha=0.01), not {prune!r}"
        )
    if options.algorithm == "cart":
        return "default"
    return ErrorBased() if options.algorithm == "c45" else None


def _why_memory_is_needed(options: Options, pruner: object) -> str | None:
    if options.preset.by_gain_ratio:
        need, instead = "C4.5", 'algorithm="cart"'
    elif options.missing in ("fractional", "surrogate"):
        need, instead = f"missing={options.missing!r}", 'missing="auto"'
    elif isinstance(pruner, CrossValidated):
        need, instead = "CrossValidated", 'prune="auto" with CART, or ReducedError'
    elif isinstance(pruner, ErrorBased) and pruner.raising:
        need, instead = "subtree raising", "ErrorBased(raising=False)"
    else:
        return None
    return f"{need} needs all its rows there. Use {instead}, or collect the table or a sample of it"


def _grow_and_prune(
    encoded: Encoded, pruner: Pruner | Literal["default"] | None, workers: Workers
) -> Tree:
    problem, source, frame = encoded
    if pruner == "default":
        problem, grown = fit_by_default(problem, source, workers)
    elif isinstance(pruner, CostComplexity):
        grown = grow_at_price(problem, source, workers, pruner)
    elif isinstance(pruner, CrossValidated):
        assert isinstance(source, MemorySource)
        assert frame is not None
        groups = None if pruner.by is None else group_numbers(frame[pruner.by], problem.table)
        grown = grow_cross_validated(problem, source, pruner, groups)
    elif isinstance(pruner, ErrorBased):
        if not problem.class_weights:
            raise OptionError("ErrorBased counts wrong classes. For regression use CrossValidated")
        grown = prune_pessimistically(problem, problem.grow(source, workers), pruner, workers)
    else:
        grown = problem.grow(source, workers).tree
    if problem.set_aside:
        warn(
            f"set aside {list(problem.set_aside)}: they identify rows, or have many levels and "
            "did not help on held-out rows. To use every column, pass prune=pdt.CrossValidated()"
        )
    return problem.to_tree(grown)

"""entropy and gains: what a table says about a target, before any tree."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import (
    Column,
    Columns,
    RoleQuery,
    Table,
    as_frame,
    column,
    explained_failures,
    feature_names,
    names_of,
    require_supported,
    role_expressions,
    schema_of,
)
from polars_dtree.columns.targets import read_weights, require_rows
from polars_dtree.growth.cuts import centred_cuts, is_cut
from polars_dtree.growth.grown import splits_of
from polars_dtree.growth.problem import Problem
from polars_dtree.kernels.arrays import Flags, Records
from polars_dtree.model.description import Feature
from polars_dtree.model.wording import Wording
from polars_dtree.opening import OpenTable
from polars_dtree.options import Options, Task
from polars_dtree.preparing import Job
from polars_dtree.sources.source import Growth, Source
from polars_dtree.workers import Workers


@known_options
def entropy(
    data: Table, target: Column, given: Columns | None = None, *, weight: Column | None = None
) -> float:
    """The entropy of the target's values in bits, or its entropy given some columns.

    Rows without a target are left out. In `given`, a missing value is a value like any other.

    Examples:
        >>> import polars_dtree as pdt
        >>> loan = pdt.datasets.loan(language="en")
        >>> round(loan.dtree.entropy("approved"), 3)
        0.971
        >>> round(loan.dtree.entropy("approved", given="age"), 3)
        0.888
    """
    frame = as_frame(data).lazy()
    schema = schema_of(frame)
    names = [] if given is None else names_of(given, schema, "given")
    roles = role_expressions(schema, target, weight)
    query, labels = RoleQuery.of(frame, names, roles)
    dtypes, (label, *weighing) = query.collect_schema(), labels
    for name in (*names, label):
        require_supported(labels.get(name, name), dtypes[name])
    for name in weighing:
        read_weights(pl.Series(labels[name], dtype=dtypes[name]))  # Checks the type alone.
    keys = [
        (column(name).fill_nan(None) if dtypes[name].is_float() else column(name)).alias(str(place))
        for place, name in enumerate([label, *names])
    ]
    weights = column(weighing[0]).cast(pl.Float64) if weighing else pl.lit(1.0)
    # Unusable weights are made to spoil their sum, which is then checked as a weight itself.
    query = query.select(*keys, w=pl.when(weights >= 0).then(weights).otherwise(np.nan))
    with explained_failures("the table"):
        cells = query.group_by(pl.exclude("w")).agg(pl.col("w").sum(), rows=pl.len()).collect()
    read_weights(cells["w"].alias(labels[weighing[0]] if weighing else ""))
    known = cells.filter(pl.col("0").is_not_null(), pl.col("w") > 0).sort("w")
    missing = cells.filter(pl.col("0").is_null())["rows"].sum()
    require_rows(known.height, int(missing), int(cells["rows"].sum()), labels[label])
    w = pl.col("w")
    group = w.sum().over([str(place + 1) for place in range(len(names))]) if names else w.sum()
    return known.select((w / w.sum() * (group / w).log(2)).sum()).item()


@known_options
def gains(
    data: Table,
    target: Column,
    features: Columns | None = None,
    *,
    task: Task = "auto",
    weight: Column | None = None,
    memory: str | int | None = None,
) -> pl.DataFrame:
    """What each feature tells about the target, best first.

    For classes, `conditional_entropy`, `gain`, `split_info` and `gain_ratio` are those of
    `split`: a branch for each level, or the best cut of a number, with a branch for missing
    values. `gini` is the Gini impurity left by the feature's best two-way split. For a numeric
    target, `gain` is the variance that the best two-way split removes. The options are `fit`'s.

    Examples:
        >>> import polars_dtree as pdt
        >>> table = pdt.datasets.loan(language="en").dtree.gains("approved")
        >>> dict(zip(table["feature"], table["gain"].round(3)))
        {'owns_house': 0.42, 'credit': 0.363, 'has_job': 0.324, 'age': 0.083}
    """
    with OpenTable(data, memory, None, None) as table, Workers(progress="auto") as workers:
        names = feature_names(features, table.schema(), target, weight)
        problem, source, _ = table.encode(
            Job(target, names, weight, None, Options(task=task)), workers
        )
        return gains_table(problem, source)


def gains_table(problem: Problem, source: Source) -> pl.DataFrame:
    two_way = problem.with_options(algorithm="cart", missing="learn")
    if problem.class_weights:
        growths = [
            two_way.with_options(criterion="gini").new_growth(),
            two_way.with_options(criterion="entropy", missing="branch").new_growth(),
        ]
        growths[-1].rules["multiway"] = True
    else:
        growths = [two_way.new_growth()]
    _, roots, candidates, tests = source.survey(growths)
    impurities = (roots["loss"] / roots["steered"])[:, None]
    removed = (candidates["gain"] / roots["steered"][:, None]).clip(0, impurities)
    left, gain, is_found = impurities - removed, removed[-1], candidates["gain"][-1] > -np.inf
    if not roots["error"][0]:  # Every cut of a pure node ties.
        is_found &= problem.table.features["levels"] > 0
    columns = {
        "feature": pl.Series([own.name for own in problem.table.columns]),
        "split": _split_texts(problem, growths[-1], tests[-1], is_found),
    }
    if problem.class_weights:
        split_info = np.where(is_found, candidates["split_info"][-1], 0) / problem.weighing.total
        columns |= {
            "conditional_entropy": pl.Series(left[-1]),
            "gain": pl.Series(gain),
            "split_info": pl.Series(split_info),
            "gain_ratio": pl.Series(gain / np.where(split_info > 0, split_info, 1)),
            "gini": pl.Series(left[0]),
        }
    else:
        columns["gain"] = pl.Series(gain)
    # Rounded, so that equal gains keep the order of the features.
    rank = pl.col("gain").round_sig_figs(10)
    return pl.DataFrame(columns).sort(rank, descending=True, maintain_order=True)


def _split_texts(problem: Problem, growth: Growth, tests: Records, is_found: Flags) -> pl.Series:
    columns = problem.table.columns
    by_level = "by level" if growth.rules["multiway"] else "two sets of levels"
    texts = [by_level if found else None for found in is_found]
    tests = tests[is_found & (problem.table.features["levels"] == 0)]
    tests["cut"][is_cut(tests)] = centred_cuts(tests[is_cut(tests)], columns)
    splits = splits_of(tests, growth.tree, columns)
    wording = Wording(tuple(Feature(own.name, own.dtype, True) for own in columns), splits)
    for split in splits:
        texts[split.feature] = wording.branches(split, None)[0]
    return pl.Series(texts, dtype=pl.String)

"""Routes rows whose target is known, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import read_keys
from polars_dtree.columns.tables import (
    Column,
    Frame,
    batches,
    recall,
    require_columns,
    role_expressions,
    schema_of,
)
from polars_dtree.columns.targets import (
    read_numbers,
    read_weights,
    require_rows,
    rows_in_use,
    without_nan,
)
from polars_dtree.kernels.arrays import Floats, Rows
from polars_dtree.model.description import Description
from polars_dtree.model.tree import Tree
from polars_dtree.scoring.matching import comparable, level_codes
from polars_dtree.scoring.predicting import route_frame
from polars_dtree.scoring.router import Routed, Router


class Labelled(NamedTuple):
    routed: Routed
    targets: np.ndarray  # Numbers, or classes' places. An unknown class comes after the last.
    weights: Floats


def recalled_roles(
    description: Description, target: Column | None, weight: Column | None
) -> tuple[Column, Column | None]:
    """The target and weight of a call that uses a fitted tree."""
    if description.weight is not None:
        weight = recall(description.weight, weight, "weight")
    return recall(description.target, target, "target"), weight


def targets_at(series: pl.Series, rows: Rows, description: Description) -> np.ndarray:
    if not description.is_classifier:
        return read_numbers(series)[rows]
    codes = {label: place for place, label in enumerate(description.classes)}
    return read_keys(
        level_codes(comparable(series, description.dtype), codes, description.dtype), rows
    )


def labelled_batches(
    frame: Frame, tree: Tree, target: Column | None, weight: Column | None
) -> Iterator[Labelled]:
    """The rows that have a target and some weight."""
    schema, names = schema_of(frame), Router.of(tree).names
    require_columns(names, schema, "for the tree to test")
    roles = role_expressions(schema, *recalled_roles(tree.description, target, weight))
    used = missing = total = 0
    for batch, (targets, *weighing) in batches(frame, names, roles):
        targets = without_nan(targets)
        weights = read_weights(weighing[0]) if weighing else None
        rows = rows_in_use(targets, weights)
        rows = np.arange(len(targets), dtype=np.uint32) if rows is None else rows
        used, missing, total = (
            used + len(rows),
            missing + targets.null_count(),
            total + len(targets),
        )
        if len(rows):
            leaves, outcomes, values = route_frame(batch, tree)
            yield Labelled(
                Routed(leaves[rows], outcomes[rows], values),
                targets_at(targets, rows, tree.description),
                np.ones(len(rows)) if weights is None else weights[rows],
            )
    require_rows(
        used, missing, total, target if isinstance(target, str) else tree.description.target.name
    )

"""Warns of a table that can be fitted, but is unlikely to be what its owner meant."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

from polars_dtree.columns.misread import misread
from polars_dtree.columns.targets import Target
from polars_dtree.columns.training import TrainingColumn
from polars_dtree.errors import warn

_NAMED_COLUMNS = 5
# What Polars and pandas add to a header that a file has twice.
_REPEAT_MARK = re.compile(r"(_duplicated_\d+|\.\d)$")


def doubt_target(series: pl.Series, target: Target) -> None:
    """For a target that only its type made a set of classes."""
    if series.dtype != pl.String:
        return
    name, found = series.name, misread(series.name, pl.Series(target.classes))
    if found is not None and not found.is_codes:
        warn(
            f"the target {name!r} {found.cause}, so each of its {len(target.classes)} values is a "
            f'class. {found.mend}. If they are classes, pass task="classification"'
        )
    elif not target.classes[0].strip():
        warn(
            f"the target {name!r} is blank in some rows, and the blank is a class. Leave them out "
            f'with filter(pl.col({name!r}).str.strip_chars() != ""), or pass task="classification"'
        )


def doubt_features(columns: Sequence[TrainingColumn], target: str) -> None:
    """Looks at levels and names, never at rows."""
    _doubt_text(columns)
    if all(map(_is_empty, columns)):
        warn(
            f"every feature is null in every row, so the tree is one leaf: {_names(columns)}. See "
            "null_count(); a cast or a join that matched nothing may have emptied them"
        )
    copies = [own for own in columns if _repeats(own.name, target)]
    if copies:
        warn(
            f"the features {_names(copies)} are named like a second copy of the target {target!r}. "
            f"If they are one, the tree will only read it back: remove it with "
            f"drop({copies[0].name!r})"
        )


def _doubt_text(columns: Sequence[TrainingColumn]) -> None:
    """A Categorical or an Enum is levels by its owner's word."""
    texts = (own for own in columns if own.levels > 2 and isinstance(own.dtype, pl.String))
    readings = (misread(own.name, own.keyed.values) for own in texts)  # type: ignore[arg-type]
    found = [own for own in readings if own is not None and not own.is_codes]
    if not found:
        return
    lines = [f"column {own.name!r} {own.cause}. {own.mend}." for own in found[:_NAMED_COLUMNS]]
    if rest := [own.name for own in found[_NAMED_COLUMNS:]]:
        lines.append(f"So do {len(rest)} more: {rest[:20]}.")
    lines.append(
        "As text, each value is a level and their order is lost. If they are codes, say so with "
        "cast(pl.Categorical)"
    )
    warn("\n".join(lines))


def _is_empty(column: TrainingColumn) -> bool:
    if column.keyed.chunks:
        return all(chunk.null_count == len(chunk) for chunk in column.keyed.chunks)
    # The rows are in shards, so only the type and the levels can tell.
    return column.dtype == pl.Null or (column.has_levels and not column.levels)


def _repeats(name: str, target: str) -> bool:
    return name != target and _REPEAT_MARK.sub("", name).strip() == target.strip()


def _names(columns: Sequence[TrainingColumn]) -> list[str]:
    return [column.name for column in columns[:_NAMED_COLUMNS]]

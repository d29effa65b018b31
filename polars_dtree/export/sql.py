"""A tree, and each of its rules, as SQL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.errors import DataError, OptionError
from polars_dtree.export.blending import Blend
from polars_dtree.export.logic import one_route, passes, reaches
from polars_dtree.export.segments import class_place
from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value, physical
from polars_dtree.model.wording import leaf_paths, merged_conditions
from polars_dtree.scoring.predicting import Output, node_outputs

# Databases limit the arguments of a call, and the depth that a chain of ANDs parses to.
_LONGEST_LIST = 100
_MAX_RULE_CHARACTERS = 200_000_000


def _in_groups(join: Callable[[Sequence[str]], str], terms: Sequence[str]) -> str:
    while len(terms) > _LONGEST_LIST:
        starts = range(0, len(terms), _LONGEST_LIST)
        terms = [f"({join(terms[start : start + _LONGEST_LIST])})" for start in starts]
    return join(terms)


class _Sql:
    """The `Language` of SQL."""

    def __init__(self, tree: Tree, dialect_name: str) -> None:
        # sqlglot takes as long to import as the rest of this package.
        from polars_dtree.export.dialects import dialect_named

        self.dialect = dialect = dialect_named(dialect_name)
        description = tree.description
        tested = {index: description.features[index] for index in tree.tested}
        self.max_nesting = dialect.max_nesting([own.dtype for own in tested.values()])
        roles = [role.name for role in (description.target, description.weight) if role]
        dialect.require_distinct(
            [feature.name for feature in tested.values()],
            [feature.name for feature in description.features] + roles,
            "Rename one of these columns and fit again",
        )
        self._columns = {i: dialect.identifier(own.name) for i, own in tested.items()}
        self._values = {i: dialect.comparable(self._columns[i], f.dtype) for i, f in tested.items()}
        self._nans = {
            i: dialect.is_nan(self._columns[i]) for i in tested if tested[i].dtype.is_float()
        }
        self._literal = functools.cache(
            lambda feature, value, is_cut: dialect.literal(value, tested[feature].dtype, is_cut)
        )

    def compare(self, feature: int, operator: str, cut: Value) -> str:
        return f"{self._values[feature]} {operator} {self._literal(feature, cut, True)}"

    def among(self, feature: int, levels: Sequence[Value], holds: bool) -> str:
        literals = ", ".join([self._literal(feature, level, False) for level in levels])
        if len(levels) == 1:
            return f"{self._values[feature]} {'=' if holds else '<>'} {literals}"
        return f"{self._values[feature]} {'IN' if holds else 'NOT IN'} ({literals})"

    def is_null(self, feature: int, holds: bool) -> str:
        return f"{self._columns[feature]} IS {'NULL' if holds else 'NOT NULL'}"

    def is_nan(self, feature: int, holds: bool) -> list[str]:
        test = self._nans.get(feature)
        return [] if test is None else [test if holds else f"NOT {test}"]

    def all_of(self, tests: Collection[str]) -> str:
        if len(tests) > _LONGEST_LIST:
            return _in_groups(" AND ".join, list(tests))
        return " AND ".join(tests) or "1 = 1"

    def any_of(self, tests: Sequence[str]) -> str:
        return f"({' OR '.join(tests)})" if len(tests) > 1 else "".join(tests) or "1 = 0"

    def cases(self, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        whens = " ".join([f"WHEN {test} THEN {then}" for test, then in arms])
        return f"CASE {whens} ELSE {otherwise} END"

    def number(self, number: float) -> str:
        return str(number) if isinstance(number, int) else self.dialect.double(number)

    def operate(self, left: str, operator: str, right: str) -> str:
        if operator == "%":
            return self.dialect.spell("_0_ % _1_", left, right)
        return f"{left} {operator} {right}"

    def total(self, numbers: Sequence[str]) -> str:
        return f"({' + '.join(numbers)})"

    def integer(self, number: str) -> str:
        return self.dialect.spell("CAST(_0_ AS BIGINT)", number)

    def least(self, numbers: Sequence[str]) -> str:
        # Of one argument, SQLite's is the aggregate.
        name = self.dialect.least
        return _in_groups(lambda own: f"{name}({', '.join(own)})" if own[1:] else own[0], numbers)

    def look_up(self, place: str, values: pl.Series) -> str:
        return self.dialect.look_up(place, self.literals(values))

    def literals(self, series: pl.Series) -> list[str]:
        values, dtype = physical(series).to_list(), series.dtype
        literals = {value: self.dialect.literal(value, dtype) for value in set(values)}
        return [literals[value] for value in values]


def rule_predicates(tree: Tree, dialect: str) -> list[str]:
    """For each leaf, a predicate that is true of just the rows that reach it, and never null."""
    sql = _Sql(tree, dialect)
    merged = merged_conditions(tree)
    if not any(split.surrogates for split in tree.splits if split):
        keys = [condition.feature for condition in merged]
        tests = [passes(sql, condition, never_null=True) for condition in merged]
    else:  # A surrogate's test is of other columns, so tests cannot be merged.
        keys = list(range(1, len(tree)))
        tests = [reaches(sql, tree, node, never_null=True) for node in keys]
    predicates, characters = [], 0
    for path in leaf_paths(tree, keys, tests):
        predicates.append(sql.all_of(path))
        if (characters := characters + len(predicates[-1])) > _MAX_RULE_CHARACTERS:
            raise DataError(
                f"this tree's rules take more than {_MAX_RULE_CHARACTERS:,} characters of SQL. "
                'Prune it, or use to_sql(output="node")'
            )
    return predicates


@known_options
def to_sql(
    tree: TreeFrame, *, dialect: str = "duckdb", output: Output = "value", positive: Any = None
) -> str:
    """The tree as one SQL expression, which gives each row what `predict` gives it.

    Args:
        tree: The frame that `fit` returned.
        dialect: "duckdb", "postgres" or "sqlite". sqlglot's other dialects are untested.
        output: As in `predict`. "proba" is a struct in DuckDB, and JSON in the other two.
        positive: With `output="proba"`, the one class whose rate to give, as a number.

    Raises:
        DataError: If the database cannot hold a name or a value, or read so deep a blend.

    Examples:
        >>> import polars_dtree as pdt
        >>> tree = pdt.datasets.weather().dtree.fit("play", max_depth=1, prune=None)
        >>> print(tree.dtree.to_sql(output="node"))
        CASE WHEN "outlook" = 'overcast' THEN 1 ELSE 2 END
    """
    model = read_tree(tree)
    outputs, sql = node_outputs(model, output), _Sql(model, dialect)
    if positive is not None and output != "proba":
        raise OptionError('positive picks a class\'s rate, so it needs output="proba"')
    blend = Blend(sql, model) if model.description.blends else None

    def at_leaf(series: pl.Series) -> str:
        return one_route(sql, model, sql.literals(series.filter(model.is_leaf)))

    def mean(values: Floats) -> str:
        return blend.mean(values) if blend else at_leaf(pl.Series(np.ascontiguousarray(values)))

    if positive is not None:
        return mean(model.values[:, class_place(model, positive)])
    if output == "proba":
        rates = zip(model.class_names, map(mean, model.values.T), strict=True)
        return sql.dialect.record(dict(rates))
    if blend is None or len(model) == 1:
        return at_leaf(outputs)
    if output != "value":
        return blend.at_largest_share(outputs)
    return blend.top_class() if model.description.is_classifier else mean(model.mean)

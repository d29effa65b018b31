"""A tree as a plain Polars expression."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import polars as pl

from polars_dtree.checks import known_options
from polars_dtree.columns.tables import column
from polars_dtree.export.blending import Blend
from polars_dtree.export.logic import one_route
from polars_dtree.model.description import Feature
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value, is_text, step, typed
from polars_dtree.scoring.predicting import Output, node_outputs, repeated

_OPERATORS = {
    "<=": operator.le,
    ">": operator.gt,
    "=": operator.eq,
    "+": operator.add,
    "*": operator.mul,
    "%": operator.mod,
}
# Polars takes time quadratic in the length of a when/then chain.
_LONGEST_CHAIN = 32


def _comparable(feature: Feature) -> pl.Expr:
    """The column. Polars compares times in the coarser of two units, so they become nanoseconds."""
    values = column(feature.name)
    if not isinstance(feature.dtype, (pl.Datetime, pl.Duration)):
        return values
    tick = pl.lit(1, pl.Int64).cast(pl.dtype_of(values), strict=False)
    return values.to_physical().cast(pl.Int128) * tick.cast(type(feature.dtype)("ns")).to_physical()


def _literal(value: Value, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, (pl.Datetime, pl.Duration)):
        return pl.lit(value * int(step(dtype)), pl.Int128)
    if dtype.is_decimal():
        return pl.lit(typed([value], dtype).item())
    if dtype.is_temporal():
        return pl.lit(value, pl.Int64).cast(dtype)
    # A bare float would be rounded to the type of a narrower column.
    return pl.lit(value, pl.Float64 if dtype.is_float() else dtype)


class _Polars:
    """The `Language` of Polars expressions."""

    max_nesting = 250  # Sums nested 600 deep overflow Polars' stack and end the process.

    def __init__(self, tree: Tree) -> None:
        features = tree.description.features
        self._features = features
        self._values = {feature: _comparable(features[feature]) for feature in tree.tested}

    def compare(self, feature: int, operator: str, cut: Value) -> pl.Expr:
        literal = _literal(cut, self._features[feature].dtype)
        return self.operate(self._values[feature], operator, literal)

    def among(self, feature: int, levels: Sequence[Value], holds: bool) -> pl.Expr:
        if is_text(self._features[feature].dtype):
            test = self._values[feature].is_in(levels)
        else:  # `is_in` would refuse a column of another numeric type.
            test = self.any_of([self.compare(feature, "=", level) for level in levels])
        return test if holds else ~test

    def is_null(self, feature: int, holds: bool) -> pl.Expr:
        values = column(self._features[feature].name)
        return values.is_null() if holds else values.is_not_null()

    def is_nan(self, feature: int, holds: bool) -> list[pl.Expr]:
        if not self._features[feature].dtype.is_numeric():
            return []
        # What was fitted as integers may be scored as floats.
        values = self._values[feature].cast(pl.Float64)
        return [values.is_nan() if holds else values.is_not_nan()]

    def all_of(self, tests: Sequence[pl.Expr]) -> pl.Expr:
        return functools.reduce(operator.and_, tests) if tests else pl.lit(True)

    def any_of(self, tests: Sequence[pl.Expr]) -> pl.Expr:
        return functools.reduce(operator.or_, tests) if tests else pl.lit(False)

    def cases(self, arms: Sequence[tuple[pl.Expr, pl.Expr]], otherwise: pl.Expr) -> pl.Expr:
        chains: list[pl.Expr] = []
        for start in range(0, len(arms), _LONGEST_CHAIN):
            chain = otherwise if start + _LONGEST_CHAIN >= len(arms) else pl.lit(None)
            for test, then in reversed(arms[start : start + _LONGEST_CHAIN]):
                chain = pl.when(test).then(then).otherwise(chain)
            chains.append(chain)
        return pl.coalesce(chains) if len(chains) > 1 else chains[0]

    def number(self, number: float) -> pl.Expr:
        return pl.lit(number, pl.Int64 if isinstance(number, int) else pl.Float64)

    def operate(self, left: pl.Expr, operator: str, right: pl.Expr) -> pl.Expr:
        return _OPERATORS[operator](left, right)

    def total(self, numbers: Sequence[pl.Expr]) -> pl.Expr:
        return functools.reduce(operator.add, numbers)

    def integer(self, number: pl.Expr) -> pl.Expr:
        return number.cast(pl.Int64)

    def least(self, numbers: Sequence[pl.Expr]) -> pl.Expr:
        return pl.min_horizontal(numbers)

    def look_up(self, place: pl.Expr, values: pl.Series) -> pl.Expr:
        places = pl.int_range(len(values), eager=True)
        return place.replace_strict(places, values, return_dtype=values.dtype)


def _expression(tree: Tree, output: str, outputs: pl.Series) -> pl.Expr:
    language, leaves = _Polars(tree), outputs.filter(tree.is_leaf)
    if not tree.description.blends:
        places = [language.number(place) for place in range(len(leaves))]
        return language.look_up(one_route(language, tree, places), leaves)
    blend = Blend(language, tree)
    if output in ("node", "rule"):
        return blend.at_largest_share(outputs)
    if output == "proba":
        names = tree.class_names
        return pl.struct(blend.mean(tree.values[:, k]).alias(name) for k, name in enumerate(names))
    return blend.top_class() if tree.description.is_classifier else blend.mean(tree.mean)


@known_options
def to_expr(tree: TreeFrame, *, output: Output = "value") -> pl.Expr:
    """The tree as when/then expressions, which run with no Python callback.

    It gives what `expr` gives, and can be serialised and run where polars-dtree is not installed.
    Its time grows with the number of nodes, so prefer `expr` for scoring.

    Examples:
        >>> import polars_dtree as pdt
        >>> weather = pdt.datasets.weather()
        >>> tree = weather.dtree.fit("play", algorithm="id3")
        >>> weather.head(3).select(tree.dtree.to_expr())["prediction"].to_list()
        ['no', 'no', 'yes']
    """
    model = read_tree(tree)
    outputs = node_outputs(model, output)
    expression = _expression(model, output, outputs)
    # A single leaf, or a blend of equal ones, holds no column selector and would select one row.
    if not expression.meta.has_multiple_outputs():
        return repeated(outputs.filter(model.is_leaf))
    return expression.alias(outputs.name)

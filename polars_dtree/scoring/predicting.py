"""predict and expr."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from polars_dtree.checks import known_options, one_of
from polars_dtree.columns.tables import Table, as_frame, column, require_columns, schema_of
from polars_dtree.errors import OptionError
from polars_dtree.model.reading import TreeFrame, read_tree
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import at_places
from polars_dtree.model.wording import rule_texts
from polars_dtree.model.writing import by_class, write_tree
from polars_dtree.scoring.router import Routed, Router
from polars_dtree.workers import Workers

Output = Literal["value", "proba", "node", "rule"]
OUTPUT_NAMES = {"value": "prediction", "proba": "proba", "node": "node", "rule": "rule"}


def node_outputs(tree: Tree, output: str) -> pl.Series:
    """What a row that ends at each node is given, under the output's name."""
    one_of("output", output, OUTPUT_NAMES)
    if output not in tree.cache:
        if output == "proba" and not tree.description.is_classifier:
            raise OptionError('a regression tree has no class rates: use output="value"')
        if output == "rule":
            series = pl.Series(rule_texts(tree), dtype=pl.String)
        elif output == "node":
            series = pl.Series(np.arange(len(tree)))
        else:
            series = by_class(tree, tree.values) if output == "proba" else tree.predictions
        tree.cache[output] = series.alias(OUTPUT_NAMES[output])
    return tree.cache[output]


def _outputs(tree: Tree, routed: Routed, output: str) -> pl.Series:
    table, places = node_outputs(tree, output), routed.leaves
    if len(routed.values) > len(tree) and output in ("value", "proba"):
        values, places = routed.values, routed.outcomes
        blended = by_class(tree, values) if output == "proba" else tree.predictions_for(values)
        table = blended.alias(table.name)
    return at_places(table, places)


def route_frame(frame: pl.DataFrame, tree: Tree) -> Routed:
    router = Router.of(tree)
    require_columns(router.names, set(frame.columns), "for the tree to test")
    with Workers() as workers:
        return router.route(
            [frame.get_column(name) for name in router.names], frame.height, workers
        )


@known_options
def predict(data: Table, tree: TreeFrame, *, output: Output = "value") -> pl.Series:
    """Predict each row. Columns match by name, levels by label, and times by instant.

    Args:
        data: A table with the columns that the tree tests.
        tree: The frame that `fit` returned.
        output: "value" is the class or mean, "proba" a struct of class rates, "node" the leaf
            (the one of largest share, where the tree blends) and "rule" that leaf's rule.

    Examples:
        >>> import polars_dtree as pdt
        >>> weather = pdt.datasets.weather()
        >>> tree = weather.dtree.fit("play", algorithm="id3")
        >>> weather.head(3).dtree.predict(tree).to_list()
        ['no', 'no', 'yes']
    """
    frame, model = as_frame(data), read_tree(tree)
    node_outputs(model, output)
    if isinstance(frame, pl.LazyFrame):
        require_columns(Router.of(model).names, schema_of(frame), "for the tree to test")
        return frame.select(_expression(model, output)).collect().to_series()
    return _outputs(model, route_frame(frame, model), output)


class _Predictor:
    """A class, not a closure, so that a query that holds it can be pickled."""

    def __init__(self, tree: Tree, output: str) -> None:
        self._tree, self._output = tree, output

    def __getstate__(self) -> tuple[pl.DataFrame, str]:
        return write_tree(self._tree), self._output

    def __setstate__(self, state: tuple[pl.DataFrame, str]) -> None:
        self._tree, self._output = read_tree(state[0]), state[1]

    def __call__(self, inputs: Sequence[pl.Series]) -> pl.Series:
        # Literal columns arrive with one row.
        height = max(map(len, inputs)) if all(map(len, inputs)) else 0
        inputs = [s if len(s) == height else s.new_from_index(0, height) for s in inputs]
        with Workers() as workers:
            routed = Router.of(self._tree).route(inputs, height, workers)
        return _outputs(self._tree, routed, self._output)


def repeated(value: pl.Series) -> pl.Expr:
    """A Series' first value on every row. `pl.lit` alone would select one row."""
    return pl.repeat(pl.lit(value).first(), pl.len()).alias(value.name)


def _expression(tree: Tree, output: str) -> pl.Expr:
    table, names = node_outputs(tree, output), Router.of(tree).names
    if not names:
        return repeated(table)
    inputs = [column(name) for name in names]
    return pl.map_batches(inputs, _Predictor(tree, output), table.dtype, is_elementwise=True).alias(
        table.name
    )


@known_options
def expr(tree: TreeFrame, *, output: Output = "value") -> pl.Expr:
    """The tree as an expression that scores eager, lazy or streaming queries.

    It is named `prediction`, `proba`, `node` or `rule`, after `output`, which is as in `predict`.

    Examples:
        >>> import polars_dtree as pdt
        >>> weather = pdt.datasets.weather()
        >>> tree = weather.dtree.fit("play", algorithm="id3")
        >>> weather.lazy().select(tree.dtree.expr(output="rule")).collect().item(0, "rule")
        'outlook = sunny and humidity = high'
    """
    return _expression(read_tree(tree), output)

"""Writes the tree frame. docs/tree-frame.md gives the format."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
import polars as pl

from polars_dtree.kernels.arrays import Floats
from polars_dtree.model.conditions import Split
from polars_dtree.model.description import Description, Feature
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import dtype_to_json
from polars_dtree.model.wording import condition_texts

FORMAT_VERSION = 1

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_tree(tree: Tree) -> pl.DataFrame:
    features, splits = tree.description.features, tree.splits
    columns = [
        pl.Series("node", np.arange(len(tree))),
        pl.Series("parent", tree.parent.copy()).scatter(0, None),
        pl.Series("depth", tree.depth),
        pl.Series("is_leaf", tree.is_leaf),
        pl.Series("condition", condition_texts(tree), pl.String),
        pl.Series(
            "feature", [split and features[split.feature].name for split in splits], pl.String
        ),
        pl.Series("n", tree.n),
        tree.predictions.alias("prediction"),
        *([by_class(tree, tree.counts).alias("counts")] if tree.description.is_classifier else []),
        pl.Series("impurity", tree.impurity),
        pl.Series("gain", tree.gain, nan_to_null=True),
        pl.Series("split", [split and _split_text(split, features) for split in splits], pl.String),
        pl.Series("model", [_model_text(tree.description)] + [None] * (len(tree) - 1), pl.String),
    ]
    return pl.DataFrame(columns)


def by_class(tree: Tree, values: Floats) -> pl.Series:
    """A struct with a field for each class."""
    columns = zip(tree.class_names, np.array(values.T, order="C"), strict=True)
    # From a list of Series, Polars would rename a class called "".
    return pl.DataFrame(dict(columns)).to_struct()


def _split_text(split: Split, features: tuple[Feature, ...]) -> str:
    if split.cut is None or split.cut == -math.inf or split.surrogates:
        return _to_json(_split_fields(split, features))
    # Nearly every split is a plain cut, and the JSON encoder takes ten times as long.
    missing = "" if split.missing is None else f',"missing":{split.missing}'
    return f'{{"cut":{split.cut!r}{missing}}}'


def _split_fields(split: Split, features: tuple[Feature, ...]) -> dict[str, Any]:
    surrogates = [
        {
            "feature": features[surrogate.split.feature].name,
            **_split_fields(surrogate.split, features),
            "flipped": surrogate.flipped,
            "adjusted_agreement": surrogate.adjusted_agreement,
        }
        for surrogate in split.surrogates
    ]
    fields = {"cut": split.cut, "levels": split.levels, "missing": split.missing}
    return {k: v for k, v in {**fields, "surrogates": surrogates or None}.items() if v is not None}


def _model_text(description: Description) -> str:
    features = description.features
    return _to_json(
        {
            "format": FORMAT_VERSION,
            "target": description.target._asdict(),
            "weight": description.weight and description.weight._asdict(),
            "classes": description.classes,
            "class_weights": description.class_weights,
            "options": description.options,
            "set_aside": description.set_aside,
            "features": [[f.name, dtype_to_json(f.dtype), f.has_missing] for f in features],
        }
    )

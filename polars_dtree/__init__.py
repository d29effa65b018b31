"""Exact, fast decision trees for Polars. Importing this registers `.dtree` on frames."""

from polars_dtree import datasets
from polars_dtree.errors import (
    DataError,
    DataTypeError,
    DTreeError,
    InvalidTreeError,
    OptionError,
)
from polars_dtree.exploring import entropy, gains
from polars_dtree.export.importance import importance
from polars_dtree.export.text import to_text
from polars_dtree.fitting import fit
from polars_dtree.namespace import register as _register
from polars_dtree.scoring.metrics import score
from polars_dtree.scoring.predicting import expr, predict

__all__ = [
    "DTreeError",
    "DataError",
    "DataTypeError",
    "InvalidTreeError",
    "OptionError",
    "datasets",
    "entropy",
    "expr",
    "fit",
    "gains",
    "importance",
    "predict",
    "score",
    "to_text",
]

_register([entropy, expr, fit, gains, importance, predict, score, to_text])

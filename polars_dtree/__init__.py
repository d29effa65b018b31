"""Exact, fast decision trees for Polars. Importing this registers `.dtree` on frames."""

from polars_dtree import datasets
from polars_dtree.drawing.figure import Figure, plot
from polars_dtree.errors import (
    DataError,
    DataTypeError,
    DTreeError,
    DTreeWarning,
    InvalidTreeError,
    OptionError,
    StorageError,
)
from polars_dtree.exploring import entropy, gains
from polars_dtree.export.dot import to_dot
from polars_dtree.export.expression import to_expr
from polars_dtree.export.importance import importance
from polars_dtree.export.rules import evaluate, rules
from polars_dtree.export.sql import to_sql
from polars_dtree.export.text import to_text
from polars_dtree.fitting import fit
from polars_dtree.namespace import register as _register
from polars_dtree.pruning.methods import CostComplexity, CrossValidated, ErrorBased, ReducedError
from polars_dtree.pruning.subtrees import prune
from polars_dtree.refitting import pruning_path
from polars_dtree.scoring.metrics import score
from polars_dtree.scoring.predicting import expr, predict
from polars_dtree.steering.inspecting import candidates, rows
from polars_dtree.steering.reshaping import collapse, grow, split

__all__ = [
    "CostComplexity",
    "CrossValidated",
    "DTreeError",
    "DTreeWarning",
    "DataError",
    "DataTypeError",
    "ErrorBased",
    "Figure",
    "InvalidTreeError",
    "OptionError",
    "ReducedError",
    "StorageError",
    "candidates",
    "collapse",
    "datasets",
    "entropy",
    "evaluate",
    "expr",
    "fit",
    "gains",
    "grow",
    "importance",
    "plot",
    "predict",
    "prune",
    "pruning_path",
    "rows",
    "rules",
    "score",
    "split",
    "to_dot",
    "to_expr",
    "to_sql",
    "to_text",
]

# Each function is also the method of its name.
_register(globals()[name] for name in __all__ if name.islower() and name != "datasets")

"""Reads a tree frame, and refuses one that is not a whole, consistent tree.

Kernels check no index, so everything that they rely on is checked here.
"""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import polars as pl

from polars_dtree.errors import DTreeError, InvalidTreeError
from polars_dtree.kernels.arrays import Floats, Ints
from polars_dtree.model.conditions import Split, Surrogate
from polars_dtree.model.description import Description, Feature, Role
from polars_dtree.model.tree import Tree
from polars_dtree.model.values import Value, dtype_from_json, is_single, is_supported, is_text
from polars_dtree.model.wording import Wording
from polars_dtree.model.writing import FORMAT_VERSION


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


TreeFrame = pl.DataFrame | pl.LazyFrame | ArrowStream

_COLUMNS = (
    *("node", "parent", "depth", "is_leaf", "condition", "feature", "n", "prediction"),
    *("impurity", "gain", "split", "model"),
)
_MAX_IMPURITY = 1e250
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_INTEGERS: dict[type, range] = {
    getattr(pl, f"{kind}{bits}"): range(start, start + 2**bits)
    for bits in (8, 16, 32, 64, 128)
    for kind, start in (("Int", -(2 ** (bits - 1))), ("UInt", 0))
}
_MISSING_RULES = ("learn", "fractional", "branch", "surrogate")
# Anything that a damaged frame can make the readers below raise.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)

_REMEMBERED = 4
_recent: OrderedDict[int, tuple[pl.DataFrame, Tree]] = OrderedDict()
_recent_lock = threading.Lock()


def read_tree(frame: TreeFrame) -> Tree:
    """The tree in a frame. The last few are remembered, as scoring one row costs far less."""
    if not isinstance(frame, pl.DataFrame):
        frame = _loaded(frame)
    copy, tree = _recent.get(id(frame), (None, None))
    if copy is not None and tree is not None and _is_unchanged(frame, copy):
        return tree
    copy = frame.clone()
    try:
        tree = _read(copy)
    except DTreeError:
        raise
    except _DAMAGE as error:
        raise InvalidTreeError(f"this frame is a damaged tree: {error!r}") from error
    with _recent_lock:
        _recent[id(frame)] = copy, tree
        if len(_recent) > _REMEMBERED:
            _recent.popitem(last=False)
    return tree


def _loaded(table: pl.LazyFrame | ArrowStream) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        _require_columns(table.collect_schema().names())
        return table.collect()
    if hasattr(table, "__arrow_c_stream__"):
        with suppress(*_DAMAGE):
            return pl.DataFrame(table)
    raise InvalidTreeError(f"a tree is the DataFrame that fit returns, not {type(table).__name__}")


def _is_unchanged(frame: pl.DataFrame, copy: pl.DataFrame) -> bool:
    return frame.dtypes == copy.dtypes and frame.equals(copy)


def _require(holds: Any, what: str) -> None:
    if not (holds if isinstance(holds, bool) else np.all(holds)):
        raise InvalidTreeError(f"this frame is not a whole tree: {what}")


def _require_columns(names: list[str]) -> None:
    if absent := [name for name in _COLUMNS if name not in names]:
        raise InvalidTreeError(
            f"this frame is not a tree: it lacks the columns {absent}. "
            "Pass the frame that fit returned, with all its columns. Where a call takes both, the "
            "table comes first, as in df.dtree.predict(tree)"
        )


def _read(frame: pl.DataFrame) -> Tree:
    if "model" in frame.columns:
        _refuse_newer_format(frame["model"])
    _require_columns(frame.columns)
    frame = frame.sort("node")
    _require(frame.height > 0, "it has no rows")
    _require(_integers(frame["node"]) == np.arange(frame.height), "nodes are missing or repeated")
    _require(frame["model"][0] is not None, "the root has no model")
    description = _description(json.loads(frame["model"][0]), frame["prediction"].dtype)
    _require(frame["parent"][0] is None, "the root has a parent")
    parent, depth = _integers(frame["parent"].fill_null(-1)), _integers(frame["depth"])
    _require_preorder(parent, depth)
    is_classifier = description.is_classifier
    counts = frame["counts"].struct.unnest() if is_classifier else pl.DataFrame()
    tree = Tree(
        description,
        parent,
        depth,
        n=_amounts(frame["n"]),
        counts=np.array([*map(_amounts, counts)]).T.reshape(frame.height, counts.width),
        mean=np.zeros(frame.height) if is_classifier else _floats(frame["prediction"]),
        impurity=_amounts(frame["impurity"]),
        gain=_floats(frame["gain"]),
        splits=_splits(frame, description.features),
    )
    _require_consistent(tree, frame)
    if is_classifier:
        _require(counts.columns == tree.class_names, "the fields of counts are not its classes")
        _require(np.isclose(tree.counts.sum(axis=1), tree.n, 1e-6, 0), "counts do not sum to n")
        _require(tree.predictions.equals(frame["prediction"]), "a prediction is not the top class")
    return tree


def _refuse_newer_format(models: pl.Series) -> None:
    for model in models.drop_nulls().head(1) if models.dtype == pl.String else ():
        version = json.loads(model)["format"] if model.startswith('{"format"') else FORMAT_VERSION
        if version != FORMAT_VERSION:
            raise InvalidTreeError(
                f"this tree has format version {version!r}, and this release of polars-dtree "
                f"reads version {FORMAT_VERSION}. Upgrade polars-dtree to open it"
            )


def _integers(column: pl.Series) -> Ints:
    """pandas makes floats of a column with a null, such as `parent`."""
    _require(_floats(column).round() == _floats(column), f"{column.name} is not integers")
    return column.cast(pl.Int64).to_numpy(writable=True)


def _floats(column: pl.Series) -> Floats:
    _require(column.dtype.is_numeric(), f"{column.name} is not numbers")
    return column.cast(pl.Float64).to_numpy(writable=True)


def _amounts(column: pl.Series) -> Floats:
    values = _floats(column)
    _require(np.isfinite(values) & (values >= 0), f"{column.name} is negative, null or infinite")
    return values


def _require_preorder(parent: Ints, depth: Ints) -> None:
    """In preorder, a node's parent is the last node before it that is one level up."""
    count = len(parent)
    _require(depth[0] == 0 and (depth[1:] > 0).all(), "it does not have exactly one root")
    _require(np.diff(depth) <= 1, "the depths skip a level")
    places = np.sort(depth * count + np.arange(count))
    wanted = (depth[1:] - 1) * count + np.arange(1, count)
    expected = places[np.searchsorted(places, wanted) - 1] % count
    _require(parent[1:] == expected, "the parents do not match the order of the nodes")


def _require_consistent(tree: Tree, frame: pl.DataFrame) -> None:
    branches = [0 if split is None else split.branches for split in tree.splits]
    children = np.bincount(tree.parent[1:], minlength=len(tree))
    _require(children == branches, "a split's branches are missing. To cut it back, use prune")
    is_marked = frame["is_leaf"].equals(pl.Series(tree.is_leaf), check_dtypes=True)
    _require(is_marked, "is_leaf does not match the splits")
    inner = ~tree.is_leaf
    below = np.bincount(tree.parent[1:], tree.n[1:], len(tree))
    _require(tree.n[0] > 0 and (tree.n[inner] > 0).all(), "a split has no weight")
    _require(np.isclose(below[inner], tree.n[inner], 1e-6, 0), "children's n do not sum to n")
    _require(np.isfinite(tree.mean), "a prediction is null or infinite")
    _require(tree.impurity < _MAX_IMPURITY, "an impurity is beyond that of any target")
    _require(np.isfinite(tree.gain) == inner, "gain is not given for exactly the splits")
    has_levels = {
        (test.feature, test.levels is None) for test in tree.tests if test[1:3] != (None, None)
    }
    _require(len(has_levels) == len(dict(has_levels)), "a feature has both cuts and levels")
    Wording.of(tree)  # Fails if a value is out of its type's range.


def _description(model: dict[str, Any], dtype: pl.DataType) -> Description:
    _require(model["format"] == FORMAT_VERSION, f"its format version is {model['format']!r}")
    features = tuple(
        Feature(_text(name), dtype_from_json(kind), bool(has_missing))
        for name, kind, has_missing in model["features"]
    )
    _require(len({f.name for f in features}) == len(features), "two features have one name")
    classes, weights = tuple(model["classes"]), tuple(map(float, model["class_weights"]))
    _require(is_supported(dtype), f"prediction is {dtype}")
    _require(len(set(classes)) == len(classes) == len(weights), "its classes are damaged")
    _require(all(_is_value(label, dtype) for label in classes), f"its classes are not {dtype}")
    _require(all(0 <= weight < np.inf for weight in weights), "its class weights are damaged")
    options = model["options"] | {"ordered": [*map(_text, model["options"]["ordered"])]}
    _require(options["missing"] in _MISSING_RULES, "its rule for missing values is unknown")
    return Description(
        features,
        _role(model["target"]),
        None if model["weight"] is None else _role(model["weight"]),
        dtype if classes else pl.Float64(),
        classes,
        weights,
        options,
        tuple(map(_text, model["set_aside"])),
    )


def _text(text: Any) -> str:
    _require(isinstance(text, str), "a name is not text")
    return text.encode().decode()  # Fails on a lone surrogate, which Polars cannot hold.


def _role(role: dict[str, Any]) -> Role:
    return Role(_text(role["name"]), bool(role["is_column"]))


def _is_value(value: Value, dtype: pl.DataType) -> bool:
    if is_text(dtype):
        return isinstance(value, str) and _text(value) == value
    if dtype.is_float():
        largest = _LARGEST_SINGLE if is_single(dtype) else np.inf
        return isinstance(value, float) and (abs(value) <= largest or abs(value) == np.inf)
    if isinstance(dtype, pl.Boolean):
        return isinstance(value, bool)
    return type(value) is int and value in _INTEGERS.get(type(dtype), _INTEGERS[pl.Int128])


def _splits(frame: pl.DataFrame, features: tuple[Feature, ...]) -> list[Split | None]:
    texts = frame["split"].cast(pl.String).fill_null("null").to_list()
    numbers = {feature.name: number for number, feature in enumerate(features)}
    splits: list[Split | None] = []
    for name, fields in zip(
        frame["feature"].to_list(), json.loads(f"[{','.join(texts)}]"), strict=True
    ):
        _require((name is None) == (fields is None), "feature and split are not given together")
        splits.append(None if name is None else _split(name, fields, numbers, features))
    return splits


def _split(
    name: str, fields: dict[str, Any], numbers: dict[str, int], features: tuple[Feature, ...]
) -> Split:
    if name not in numbers:
        _require(False, f"it was not fitted with a feature {name!r}")
    dtype = features[numbers[name]].dtype
    cut, levels, missing = fields.get("cut"), fields.get("levels"), fields.get("missing")
    if levels is not None:
        levels = tuple(map(tuple, levels))
        named = [level for branch in levels for level in branch]
        is_sound = cut is None and 0 < len(named) == len(set(named))
        is_sound = is_sound and all(_is_value(level, dtype) for level in named)
    elif cut is not None:
        is_sound = _is_value(cut, dtype) and not isinstance(cut, (str, bool)) and cut != np.inf
    else:
        is_sound = missing == 1
    if missing is not None:
        is_sound = is_sound and type(missing) is int and 0 <= missing <= len(levels or "01")
    surrogates = tuple(_surrogate(one, numbers, features) for one in fields.get("surrogates", ()))
    split = Split(numbers[name], cut, levels, missing, surrogates)
    if not is_sound or split.branches < 2 or (surrogates and split.branches != 2):
        _require(False, f"a split on {name!r} is damaged")
    return split


def _surrogate(
    fields: dict[str, Any], numbers: dict[str, int], features: tuple[Feature, ...]
) -> Surrogate:
    _require("surrogates" not in fields and "missing" not in fields, "a surrogate is damaged")
    split, agreement = (
        _split(fields["feature"], fields, numbers, features),
        fields["adjusted_agreement"],
    )
    _require(split.branches == 2 and 0 <= agreement <= 1 + 1e-6, "a surrogate is damaged")
    return Surrogate(split, bool(fields["flipped"]), float(agreement))

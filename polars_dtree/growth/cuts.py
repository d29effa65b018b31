"""Places each cut in the gap that growth found, and turns keys back into values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_dtree.columns.keyed import read_keys
from polars_dtree.columns.training import TrainingColumn, TrainingTable
from polars_dtree.kernels.arrays import Ints, Records
from polars_dtree.kernels.decimals import short_cuts
from polars_dtree.kernels.keys import LAST_KEY, floats_of_keys, keys_of_floats
from polars_dtree.kernels.nodes import CUT
from polars_dtree.model.values import Value, is_text, step

_SECOND = 10**9
_ROUND_TIMES = (10**3, 10**6, _SECOND, 60 * _SECOND, 3600 * _SECOND, 86_400 * _SECOND)
_FLOAT, _SINGLE, _WHOLE, _TIME, _CODED = range(5)
_KINDS: dict[type, int] = {
    pl.Float64: _FLOAT,
    **dict.fromkeys((pl.Float32, pl.Float16), _SINGLE),
    **dict.fromkeys((pl.Datetime, pl.Duration, pl.Time), _TIME),
}


def _kinds(columns: Sequence[TrainingColumn]) -> Ints:
    return np.array(
        [
            _KINDS.get(type(own.dtype), _WHOLE) if own.keyed.values is None else _CODED
            for own in columns
        ]
    )


def is_cut(tests: Records) -> np.ndarray:
    return (tests["shape"] == CUT) & (tests["cut"] != LAST_KEY)


def midpoints(lows: Ints, highs: Ints) -> Ints:
    return (lows >> 1) + (highs >> 1) + (lows & highs & 1)


def centred_cuts(tests: Records, columns: Sequence[TrainingColumn]) -> Ints:
    """For each cut, the key of a value near the middle of its gap that reads well."""
    lows, highs, features = tests["cut"], tests["above"], tests["feature"]
    kinds, cuts = _kinds(columns)[features], midpoints(lows, highs)
    if (floats := kinds <= _SINGLE).any():
        found = np.empty(np.count_nonzero(floats))
        gaps = floats_of_keys(lows[floats]), floats_of_keys(highs[floats])
        short_cuts(*gaps, kinds[floats] == _SINGLE, found)
        cuts[floats] = keys_of_floats(found)
    for feature in set(features[kinds == _TIME].tolist()):
        own, unit = features == feature, int(step(columns[feature].dtype))
        middles = cuts[own]
        for size in (size // unit for size in _ROUND_TIMES if size > unit):
            rounded = middles - middles % size
            cuts[own] = np.where((lows[own] <= rounded) & (rounded <= middles), rounded, cuts[own])
    return cuts


def cuts_at_training_values(tests: Records, table: TrainingTable) -> Ints:
    """For each cut, the key of the table's highest value that is not past the middle of its gap."""
    lows, highs, features = tests["cut"], tests["above"], tests["feature"]
    cuts, floats = midpoints(lows, highs), _kinds(table.columns)[features] <= _SINGLE
    low, high = floats_of_keys(lows[floats]), floats_of_keys(highs[floats])
    with np.errstate(invalid="ignore"):
        # A value that is the midpoint in decimals may be just past it in binary.
        middles = low * (0.5 - 1e-9) + high * (0.5 + 1e-9)
    cuts[floats] = keys_of_floats(np.where((low <= middles) & (middles < high), middles, low))
    for feature in set(features.tolist()):
        keys, own = (
            np.sort(read_keys(table.columns[feature].keyed, table.used_rows)),
            features == feature,
        )
        cuts[own] = keys[np.searchsorted(keys, cuts[own], side="right") - 1]
    return cuts


def cut_values(tests: Records, columns: Sequence[TrainingColumn]) -> list[Value]:
    """Each test's cut as a value of its column. Only those of cuts on numbers mean anything."""
    keys, kinds = tests["cut"].copy(), _kinds(columns)[tests["feature"]]
    values = np.where(kinds <= _SINGLE, floats_of_keys(keys).astype(object), keys.astype(object))
    for place in np.flatnonzero(is_cut(tests) & (kinds == _CODED)):
        column = columns[tests["feature"][place]]
        if column.keyed.values is not None and not is_text(column.dtype):
            values[place] = column.keyed.values[int(keys[place])]
    return values.tolist()

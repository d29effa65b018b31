"""The `.dtree` attribute of frames. It forwards to the plain functions, and does nothing else."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import polars as pl


class DTreeNamespace:
    """Decision trees on this frame. Each method is the function of that name in polars_dtree."""

    __slots__ = ("_frame",)

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame


def register(functions: Iterable[Callable[..., Any]]) -> None:
    for function in functions:
        setattr(DTreeNamespace, function.__name__, _forward(function))
    # Polars' own accessor would cache the namespace on the frame, and the cycle keep it alive.
    for frame_type in (pl.DataFrame, pl.LazyFrame):
        frame_type.dtree = property(DTreeNamespace)  # type: ignore[union-attr]


def _forward(function: Callable[..., Any]) -> property:
    """A bound method keeps the function's signature and docstring for `help`."""
    return property(lambda namespace: MethodType(function, namespace._frame), doc=function.__doc__)

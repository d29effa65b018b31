"""Checks on the values of options."""

from __future__ import annotations

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from polars_dtree.errors import OptionError, UnknownOptionError

Params = ParamSpec("Params")
Result = TypeVar("Result")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise OptionError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def known_options(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """Answer a misspelt option with the nearest real one."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        for name in kwargs.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It takes {', '.join(known)}"
            raise UnknownOptionError(f"{function.__name__} has no option {name!r}. {hint}")
        return function(*args, **kwargs)

    return checked

"""Array types, and the loops that stand in for NumPy's, which would allocate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polars_dtree.kernels.intrinsics import lowest_bit, prefetch
from polars_dtree.kernels.jit import inline

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
SmallInts = NDArray[np.int32]
Rows = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # Their `take` is several times quicker than indexing with an array.
Record = Any

# Numba tests every signed index for being negative; an unsigned one skips the test.
at: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
# Numba keeps `int(x)` as narrow as x, and would compile a helper once for each width.
whole: Callable[[Any], int] = np.int64  # type: ignore[assignment]

WORD = 64  # Bits.
_CACHE_LINE = 64


def record_type(**fields: DTypeLike) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def aligned_floats(rows: int, columns: int) -> Floats:
    """An uninitialised matrix that starts on a cache line, so that no bucket straddles two."""
    spare = np.empty(rows * columns + _CACHE_LINE // 8)
    skip = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[skip : skip + rows * columns].reshape(rows, columns)


def ranges(starts: NDArray[np.integer], counts: NDArray[np.integer]) -> Ints:
    """The numbers of several ranges, one range after another."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


@inline
def fill(array: NDArray[Any], value: float) -> None:
    for i in range(len(array)):
        array[i] = value


@inline
def copy(source: NDArray[Any], destination: NDArray[Any]) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@inline
def list_bits(word: int, first: int, found: Ints, count: int) -> int:
    """Append to `found` the places, counted from `first`, of a word's 1s. Returns its new length.

    Flags are gathered in a word and then listed, as a loop with no writes waits less on memory.
    """
    while word:
        found[at(count)] = first + lowest_bit(word)
        word, count = word & (word - 1), count + 1
    return count


@inline
def prefetch_bytes(address: int, count: int) -> None:
    for offset in range(0, count, _CACHE_LINE):
        prefetch(address + offset)

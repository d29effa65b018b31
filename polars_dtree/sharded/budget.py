"""The memory that a fit may use, and how it is shared out."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import humanfriendly
import polars as pl
import psutil

from polars_dtree.checks import whole_number
from polars_dtree.errors import OptionError

_SHARE_OF_AVAILABLE = 0.5
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Below this, a smaller budget would only make more and smaller steps.
LEAST_WORKING_BYTES = 32_000_000
# Beside its values and their codes: a row's members, their scratch space, and its target.
_FIT_BYTES_FOR_A_ROW = 56


class Budget(NamedTuple):
    size: int

    @staticmethod
    def of(memory: str | int | None) -> Budget:
        if memory is None:
            return Budget(int(_SHARE_OF_AVAILABLE * _available_bytes()))
        if not isinstance(memory, str):
            return Budget(whole_number("memory", memory, 1))
        try:
            return Budget(whole_number("memory", humanfriendly.parse_size(memory), 1))
        except humanfriendly.InvalidSize as error:
            raise OptionError(f'memory must be a size such as "1GB", not {memory!r}') from error

    def __str__(self) -> str:
        return humanfriendly.format_size(self.size)

    def _part(self, parts: int, most: int) -> int:
        return min(max(self.size, LEAST_WORKING_BYTES) // parts + 1, most)

    @property
    def shard_bytes(self) -> int:
        """Up to four shards are at work at once."""
        return self._part(8, 256_000_000)

    @property
    def batch_floats(self) -> int:
        """Each level above a batch of histograms may keep one, and each shard at work makes one."""
        return self._part(8 * 32, 4_000_000)

    @property
    def gathered_rows(self) -> int:
        return self._part(256, 4_000_000)

    def node_rows(self, features: int) -> int:
        """How many rows of small nodes to bring into memory at once."""
        return self._part(2 * (10 * features + 2 * _FIT_BYTES_FOR_A_ROW), 2**30)


def bytes_to_fit(frame: pl.DataFrame) -> int:
    """The memory that these rows take in a fit, their own included."""
    # Polars leaves a text value's 16-byte view out of its estimate; its code takes 4, twice.
    texts = sum(dtype == pl.String for dtype in frame.dtypes)
    return int(frame.estimated_size()) + frame.height * (
        2 * frame.width + 24 * texts + _FIT_BYTES_FOR_A_ROW
    )


def _available_bytes() -> int:
    """psutil reports the whole machine, even inside a container."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    available = psutil.virtual_memory().available
    return min(available, int(limit)) if limit.isdigit() else available

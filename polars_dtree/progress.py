"""The progress bar of a long call."""

from __future__ import annotations

import sys
import time
from typing import Any

from polars_dtree.errors import OptionError

_DELAY_SECONDS = 2.0
_NOTEBOOK_MODULES = ("ipykernel", "marimo")
_SHARE_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"


class Progress:
    """One bar for each stage. Only the thread that made the call reports to it."""

    def __init__(self, wanted: object = False) -> None:
        if wanted == "auto":
            in_notebook = any(name in sys.modules for name in _NOTEBOOK_MODULES)
            self.is_wanted = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        elif isinstance(wanted, bool):
            self.is_wanted = wanted
        else:
            raise OptionError(f'progress must be "auto", True or False, not {wanted!r}')
        self._shown_from = time.monotonic() + (_DELAY_SECONDS if wanted == "auto" else 0)
        self._latest: tuple[str, float, float | None] = ("preparing", 0, 1)
        self._bar: Any = None
        self._shown_stage = ""

    def report(self, stage: str, done: float, total: float | None = None) -> None:
        """Say how far a stage has come: a share of `total`, or else a number of rows."""
        self._latest = stage, done, total
        self.refresh()

    def refresh(self) -> None:
        if not self.is_wanted or time.monotonic() < self._shown_from:
            return
        stage, done, total = self._latest
        if self._bar is None or self._shown_stage != stage:
            from tqdm import tqdm  # Most calls end before they would need it.

            self.close()
            self._shown_stage = stage
            style = {"bar_format": _SHARE_FORMAT} if total else {"unit": " rows", "unit_scale": 1}
            self._bar = tqdm(desc=stage, total=total, leave=False, miniters=0, **style)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

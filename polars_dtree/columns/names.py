"""Says why a table lacks a column that a call needs."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Collection

_SHOWN = 20
_SEPARATORS = ";\t|,"


def why_absent(name: str, present: Collection[str]) -> str:
    """The likeliest cause, and what to do about it."""
    for other in present:
        if _as_it_looks(other) == _as_it_looks(name):
            # Escaped if need be, since the two may print alike.
            shown = ascii(other) if other.strip().lower() != name.strip().lower() else repr(other)
            return f"Did you mean {shown}? Mend the name with rename({{{shown}: {name!r}}})"
    for other in present:
        for separator in _SEPARATORS:
            if name in [part.strip(' "') for part in other.split(separator)]:
                return (
                    f"It is part of the name {other!r}, so the file's columns were not told "
                    f"apart. Read it with pl.read_csv(..., separator={separator!r})"
                )
    if close := difflib.get_close_matches(name, present, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = f"It has {list(present)[:_SHOWN]}"
    if any(other.startswith("_duplicated_") for other in present):
        return (
            f"{listed}. If the file has a title or empty rows above its header, read it with "
            "pl.read_csv(..., skip_rows=...)"
        )
    return listed


def _as_it_looks(name: str) -> str:
    """Without case, spacing, invisible characters, or full-width and composed forms."""
    return re.sub(r"[\s\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()

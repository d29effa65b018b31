"""Public tables, and what Weka and rpart made of them, from the folder DTREE_REFERENCE_DIR."""

import json
import os
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.measures import UnmeasurableError

Entry = dict[str, Any]


def catalog() -> dict[str, Entry]:
    """Each table's entry, which gives its `target`, `features` and `task`."""
    return {entry["name"]: entry for entry in _read_json("data/catalog.json")}


def load_table(name: str) -> tuple[pl.DataFrame, Entry]:
    entry = catalog()[name]
    return pl.read_parquet(_folder() / "data" / entry["file"]), entry


def has_expected(program: str, name: str) -> bool:
    return (_folder() / f"expected/{program}/{name}.json").exists()


def load_expected(program: str, name: str) -> dict[str, Any]:
    """What `program` ("id3", "j48" or "rpart") produces on the table."""
    return _read_json(f"expected/{program}/{name}.json")


def _read_json(path: str) -> Any:
    return json.loads((_folder() / path).read_bytes())


def _folder() -> Path:
    if not (folder := os.environ.get("DTREE_REFERENCE_DIR")):
        raise UnmeasurableError("needs DTREE_REFERENCE_DIR")
    return Path(folder)

"""Public tables, and the trees that Weka and rpart grow on them.

They are not part of the project. A test that asks for one is skipped unless the environment
variable DTREE_REFERENCE_DIR names their folder.
"""

import json
import os
from pathlib import Path

import polars as pl
import pytest


def load_table(name):
    """The table and its catalog entry, which gives its `target`, `features` and `task`."""
    entry = {entry["name"]: entry for entry in _read_json("data/catalog.json")}[name]
    return pl.read_parquet(_folder() / "data" / entry["file"]), entry


def load_expected(program, name):
    """What `program` ("id3", "j48" or "rpart") produces on the table."""
    return _read_json(f"expected/{program}/{name}.json")


def _read_json(path):
    return json.loads((_folder() / path).read_bytes())


def _folder():
    folder = os.environ.get("DTREE_REFERENCE_DIR")
    if not folder:
        pytest.skip("DTREE_REFERENCE_DIR is unset")
    return Path(folder)

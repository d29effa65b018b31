"""Type checkers accept a user's script, and reject its mistakes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("typed_script.py")
OPTIONS = {
    "mypy": ["--config-file=", "--follow-imports=silent", "--cache-dir=.mypy_cache/user"],
    "pyright": ["--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", OPTIONS)
def test_only_the_wrong_lines_are_rejected(checker, monkeypatch):
    pytest.importorskip(checker)
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it asks PyPI for a newer one.
    command = [sys.executable, "-m", checker, *OPTIONS[checker], SCRIPT]
    report = subprocess.run(command, cwd=SCRIPT.parents[1], capture_output=True, text=True).stdout
    rejected = {*map(int, re.findall(r"typed_script\.py:(\d+)\S*[ -]+error", report))}
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    assert rejected == {number for number, line in lines if "# wrong" in line}, report

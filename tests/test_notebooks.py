"""The notebooks and the quickstart run, and what they claim is still so."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs_of(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def verdicts_of(notebook):
    """The results of the cells that end in a comparison, such as that of two trees."""
    texts = [output.get("data", {}).get("text/plain") for output in outputs_of(notebook)]
    return [text for text in texts if text in ("True", "False")]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_to_the_same_verdicts(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    saved = verdicts_of(notebook)
    loopback = Config({"KernelManager": {"ip": "127.0.0.1"}})
    NotebookClient(notebook, config=loopback).execute(cwd=tmp_path)
    assert verdicts_of(notebook) == saved


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_is_saved_from_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    # Warnings, with their paths, and notices of compiling all go to stderr.
    assert [output for output in outputs_of(notebook) if output.get("name") == "stderr"] == []
    assert "<script" not in path.read_text(encoding="utf-8")  # GitHub runs none.


def test_quickstart_prints_a_small_tree_that_predicts_well(capsys):
    runpy.run_path(str(FOLDER / "quickstart.py"), run_name="__main__")
    printed = capsys.readouterr().out
    lines = printed.splitlines()
    assert "[1] dep_delay <=" in printed
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert min(map(float, re.findall(r"AUC (\S+)", printed))) > 0.85

"""Installs the package as a stranger would, and runs it: `python tests/install_check.py`.

Once from a wheel and once from the last commit, each in a new environment with only the required
dependencies. It needs a package index and takes minutes, so it is not one of the tests.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAIN_JOB = """
import importlib, sys
import polars as pl, polars_dtree as pdt

assert pdt.__file__.startswith(sys.prefix), pdt.__file__
penguins = pdt.datasets.penguins()
penguins.dtree.fit("species").write_parquet("tree.parquet")
tree = pl.read_parquet("tree.parquet")
scored = penguins.lazy().with_columns(tree.dtree.expr()).collect()
assert (scored["prediction"] == scored["species"]).mean() > 0.9
tree.dtree.plot().save("tree.html")
print(tree.dtree.to_text())

for extra, call in {
    "sklearn": lambda: importlib.import_module("polars_dtree.sklearn"),
    "dask": lambda: pdt.fit([penguins.lazy()], "species", client=object()),
}.items():
    try:
        call()
    except (ImportError, pdt.DTreeError) as error:
        assert f"polars-dtree[{extra}]" in str(error), error
    else:
        sys.exit(f"the {extra} extra should be missing")
"""


def install_and_run(requirement, folder):
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", requirement], cwd=folder)
    subprocess.check_call([python, "-I", "-X", "utf8", "-c", MAIN_JOB], cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        pip_wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
        subprocess.check_call([*pip_wheel, "--wheel-dir", scratch, ROOT])
        install_and_run(next(scratch.glob("*.whl")), scratch / "from-wheel")
        install_and_run(f"git+{ROOT.as_uri()}", scratch / "from-git")

"""The kernel cache survives damage, races, edits and having nowhere to live."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import polars_dtree

NOTICE = "compiling its kernels"
KERNEL = """
from polars_dtree.kernels.jit import kernel
from polars_dtree.kernels.step import STEP

@kernel
def add_step(x):
    return x + STEP
"""


class Install:
    """A copy of the kernels alone, with a tiny one added, and a cache of its own."""

    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "polars_dtree" / "kernels"
        source = Path(polars_dtree.__file__).parent / "kernels"
        shutil.copytree(source, self.kernels, ignore=shutil.ignore_patterns("__pycache__"))
        (self.kernels.parent / "__init__.py").touch()
        (self.kernels / "tiny.py").write_text(KERNEL)
        (self.kernels / "step.py").write_text("STEP = 1")

    def start(self):
        inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        home = str(self.folder / "home")
        return subprocess.Popen(
            [
                sys.executable,
                "-B",
                "-c",
                "from polars_dtree.kernels.tiny import *; print(add_step(1))",
            ],
            cwd=self.folder,
            env=inherited | {"HOME": home, "XDG_CACHE_HOME": home},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, process=None):
        """The kernel's result, and how often the process said that it was compiling."""
        process = process or self.start()
        result, messages = process.communicate()
        assert process.returncode == 0, messages
        return int(result), messages.count(NOTICE)


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_processes_starting_together_on_a_cold_or_emptied_cache_leave_it_sound(install):
    for _ in ("cold", "emptied"):
        processes = [install.start() for _ in range(3)]
        assert [install.run(process)[0] for process in processes] == [2, 2, 2]
        assert install.run() == (2, 0)
        for file in install.kernels.rglob("*.nb?"):
            file.write_bytes(b"")


def test_an_edit_to_another_file_is_not_missed(install):
    assert install.run() == (2, 1)
    (install.kernels / "step.py").write_text("STEP = 5")
    assert install.run() == (6, 1)


def test_truncated_files_are_repaired(install):
    install.run()
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = install.kernels.rglob(pattern)
        file.write_bytes(file.read_bytes()[:-40])
        assert install.run() == (2, 1)
    assert install.run() == (2, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="HOME does not move the user's cache there")
def test_a_read_only_install_caches_at_home_or_else_not_at_all(install):
    # A file in a folder's place stops even the superuser.
    (install.kernels / "__pycache__").touch()
    assert [install.run(), install.run()] == [(2, 1), (2, 0)]
    shutil.rmtree(install.folder / "home")
    (install.folder / "home").touch()
    assert install.run() == (2, 1)

"""Sets up .venv with what a task needs, then runs the task. Needs only Python 3.11 or later.

Arguments after the task's name go to its last command: `python3 run.py tests -k loan`.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)


class Task(NamedTuple):
    extra: str
    commands: tuple[str, ...]


TASKS = {
    "quickstart": Task("flights", ("python notebooks/quickstart.py",)),
    "tests": Task("test", ("python -m pytest",)),
    "checks": Task("dev", ("ruff check", "ruff format --check", "mypy", "lint-imports")),
    "bench": Task("bench", ("python -m benchmarks",)),
}


def run(program: str, *arguments: str) -> None:
    """Run one of the environment's programs, and exit with its status if it fails."""
    print("$", program, *arguments, flush=True)
    # Trees and tables print characters that the legacy Windows code pages lack.
    variables = {"PYTHONUTF8": "1", **os.environ}
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, env=variables):
        sys.exit(status)


def install(extra: str) -> None:
    """Install the project with an extra, unless that was done for this pyproject.toml."""
    receipt = ENVIRONMENT / f"installed-{extra}"
    requirements = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if receipt.exists() and receipt.read_text() == requirements:
        return
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]")
    receipt.write_text(requirements)


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("polars-dtree needs Python {}.{} or later.".format(*OLDEST_PYTHON))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    request = parser.parse_args()
    task = TASKS[request.task]
    install(task.extra)
    commands = [command.split() for command in task.commands]
    commands[-1] += request.arguments
    for command in commands:
        run(*command)


if __name__ == "__main__":
    main()

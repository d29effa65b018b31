"""Runs Weka's J48 and R's rpart, as Debian's `weka` and `r-cran-rpart` install them."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.measures import UnmeasurableError

WEKA_JAR = Path("/usr/share/java/weka.jar")
_RPART_SCRIPT = """
table <- read.csv(file("stdin"), stringsAsFactors = TRUE, na.strings = "")
start <- Sys.time()
tree <- rpart::rpart(reformulate(".", tail(names(table), 1)), table, xval = 0)
cat(as.numeric(Sys.time() - start, units = "secs"), sum(tree$frame$var == "<leaf>"))
"""


class Built(NamedTuple):
    seconds: float  # By the program's own clock, without its start or its reading of the table.
    leaves: int


def run_j48(table: pl.DataFrame) -> Built:
    """J48 with its defaults. The target is the last column."""
    if not (WEKA_JAR.exists() and shutil.which("java")):
        raise UnmeasurableError("needs Weka")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.arff"
        path.write_text(_arff(table), encoding="utf-8")
        # With a test file, Weka does not cross-validate.
        arguments = ["weka.classifiers.trees.J48", "-t", path, "-T", path]
        report = subprocess.check_output(["java", "-cp", WEKA_JAR, *arguments], text=True)
    (seconds,) = re.findall(r"Time taken to build model: ([\d.]+)", report)
    (leaves,) = re.findall(r"Number of Leaves\s*:\s*(\d+)", report)
    return Built(float(seconds), int(leaves))


def run_rpart(table: pl.DataFrame) -> Built:
    """rpart with its defaults, but for `xval=0`. The target is the last column."""
    has_rpart = ["Rscript", "-e", "library(rpart)"]
    if not shutil.which("Rscript") or subprocess.run(has_rpart, capture_output=True).returncode:
        raise UnmeasurableError("needs R with rpart")
    command = ["Rscript", "-e", _RPART_SCRIPT]
    seconds, leaves = subprocess.check_output(command, input=table.write_csv().encode()).split()
    return Built(float(seconds), int(leaves))


def _arff(table: pl.DataFrame) -> str:
    """Columns and levels are numbered in order, so that nothing needs quoting."""
    numbered = table.with_columns(pl.col(pl.String).rank("dense"))
    lines = ["@relation table"]
    for place, column in enumerate(table):
        levels = ",".join(map(str, numbered[column.name].drop_nulls().unique().sort()))
        kind = f"{{{levels}}}" if column.dtype == pl.String else "numeric"
        lines.append(f"@attribute x{place} {kind}")
    return "\n".join([*lines, "@data", numbered.write_csv(include_header=False, null_value="?")])

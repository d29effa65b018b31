"""A table larger than the memory budget, and shards on Dask: `python -m benchmarks.scale`."""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
from distributed import Client, LocalCluster

import polars_dtree as pdt
from benchmarks import report
from benchmarks.answers import WrongAnswerError
from benchmarks.large_fits import NOISE, parts_in, scan_with_target
from benchmarks.learners import XgBoost, installed_peers
from benchmarks.measures import ROOT
from benchmarks.problem import TARGET
from benchmarks.settings import Settings
from benchmarks.tables import normal_table
from polars_dtree.sharded.cluster import ClusterShards

COMMAND = "python -m benchmarks.scale"
PAGE = ROOT / "docs" / "scale.md"
PARTS, PART_ROWS, DASK_PARTS = 50, 1_000_000, 8
DEPTHS = (1, 2, 4, 6, 8)
FITS = {
    "Read, then fit in memory": ("in_memory", TARGET),
    '`memory="1GB"`': ("on_disk", TARGET),
    '`memory="1GB"`, pure-noise target': ("on_disk", NOISE),
    "XGBoost, external memory": ("xgboost", TARGET),
}


def write_parts(folder: Path, parts: int, rows: int) -> None:
    for seed in range(parts):
        table = normal_table(rows, seed=seed).cast({pl.Float64: pl.Float32, TARGET: pl.Int8})
        noise = pl.col(TARGET).shuffle(seed).alias(NOISE)
        table.with_columns(noise).write_parquet(folder / f"{seed:03}.parquet")


def disk_table(folder: Path, has_xgboost: bool) -> str:
    results = {}
    for title, (way, target) in FITS.items():
        if way != "xgboost" or has_xgboost:
            command = [sys.executable, "-m", "benchmarks.large_fits", way, str(folder), target]
            results[title] = json.loads(subprocess.check_output(command, cwd=ROOT))
    in_memory, on_disk, *_ = results.values()
    if in_memory["tree"] != on_disk["tree"]:
        raise WrongAnswerError("the tree from disk is not the tree from memory")
    rows = [
        (
            title,
            f"{own['seconds']:.1f} s",
            f"{own['seconds'] / in_memory['seconds']:.1f}×",
            f"{own['peak'] / 1e9:.2f} GB",
        )
        for title, own in results.items()
    ]
    return report.markdown_table(("Fit", "Time", "Over in memory", "Peak resident memory"), rows)


@contextmanager
def local_client() -> Iterator[Client]:
    """Two worker processes. Each of these settings keeps a port off the network."""
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1",
        dashboard_address=None, scheduler_kwargs=loopback,
    )  # fmt: skip
    with cluster, Client(cluster) as client:
        yield client


def traffic(shards: list[pl.LazyFrame], client: Client, depth: int) -> Counter[str]:
    """The rounds of one fit, and the bytes that pass between the caller and the workers."""
    counted: Counter[str] = Counter()
    submit, ask_each = ClusterShards._submit, ClusterShards.ask_each

    def counting_submit(self: ClusterShards, calls: Sequence[Any]) -> Any:
        counted["bytes"] += sum(len(pickle.dumps(call)) for call in calls)
        return submit(self, calls)

    def counting_ask(self: ClusterShards, questions: Sequence[Any]) -> Iterator[Any]:
        counted["rounds"] += 1
        for answer in ask_each(self, questions):
            counted["bytes"] += len(pickle.dumps(answer))
            yield answer

    with patch.multiple(ClusterShards, _submit=counting_submit, ask_each=counting_ask):
        pdt.fit(shards, TARGET, client=client, max_depth=depth, prune=None)
    return counted


def dask_table(paths: list[Path], depths: Sequence[int]) -> str:
    shards = [scan_with_target(path, TARGET) for path in paths]
    rows, before, done = [], Counter[str](), 0
    with local_client() as client:
        for depth in depths:
            total, levels = traffic(shards, client, depth), depth - done
            rounds, size = ((total[key] - before[key]) / levels for key in ("rounds", "bytes"))
            title = f"{done + 1} and {depth}" if levels > 1 else str(depth)
            rows.append(
                (title if done else "Setting up, and 1", f"{rounds:g}", f"{size / 1e6:.1f}")
            )
            before, done = total, depth
    return report.markdown_table(("Levels", "Rounds for each", "MB moved for each"), rows)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--toy", action="store_true", help="tiny tables: measures nothing")
    size.add_argument("--write", action="store_true", help="put the tables in docs/scale.md")
    request = parser.parse_args(arguments)
    settings = Settings(tuple(p for p in installed_peers() if p is XgBoost), toy=request.toy)
    parts, rows = 2 if request.toy else PARTS, settings.rows(PART_ROWS)
    with tempfile.TemporaryDirectory() as name:
        write_parts(folder := Path(name), parts, rows)
        shards = parts_in(folder)[:DASK_PARTS]
        sections = [
            report.describe_run(COMMAND, settings),
            f"### On disk: {parts * rows:,} × 20 Float32 from Parquet, depth 8",
            disk_table(folder, bool(settings.peers)),
            f"### On Dask: {len(shards)} shards of {rows:,} × 20 Float32, two workers",
            dask_table(shards, DEPTHS[:2] if request.toy else DEPTHS),
        ]
    print(results := "\n\n".join(sections))
    if request.write:
        report.write_results(results, PAGE)


if __name__ == "__main__":
    main(sys.argv[1:])

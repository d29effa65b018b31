"""One fit from Parquet files, in a process of its own, for `benchmarks.scale`."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl
import polars.selectors as cs

import polars_dtree as pdt
from benchmarks.probe import peak_bytes
from benchmarks.problem import TARGET

NOISE = "noise"
DEPTH = 8


def parts_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def scan_with_target(source: Path | list[Path], target: str) -> pl.LazyFrame:
    return pl.scan_parquet(source).select(cs.float(), pl.col(target).alias(TARGET))


def in_memory(parts: list[Path], target: str) -> str:
    table = scan_with_target(parts, target).collect()
    return pdt.fit(table, TARGET, max_depth=DEPTH, prune=None).write_json()


def on_disk(parts: list[Path], target: str) -> str:
    table = scan_with_target(parts, target)
    return pdt.fit(table, TARGET, max_depth=DEPTH, prune=None, memory="1GB").write_json()


def xgboost(parts: list[Path], target: str) -> str:
    import xgboost

    class Parts(xgboost.DataIter):
        def reset(self) -> None:
            self.left = list(parts)

        def next(self, input_data: Callable[..., None]) -> bool:
            if not self.left:
                return False
            table = scan_with_target(self.left.pop(), target).collect()
            input_data(data=table.drop(TARGET).to_numpy(order="c"), label=table[TARGET].to_numpy())
            return True

    options = {"tree_method": "hist", "learning_rate": 1, "max_depth": DEPTH, "reg_lambda": 0}
    with tempfile.TemporaryDirectory() as cache:
        batches = Parts(cache_prefix=f"{cache}/pages")
        batches.reset()
        return xgboost.train(options, xgboost.ExtMemQuantileDMatrix(batches), 1).get_dump()[0]


if __name__ == "__main__":
    way, folder, target = sys.argv[1:]
    fit = {call.__name__: call for call in (in_memory, on_disk, xgboost)}[way]
    start = time.perf_counter()
    tree = fit(parts_in(Path(folder)), target)
    print(json.dumps({"seconds": time.perf_counter() - start, "peak": peak_bytes(), "tree": tree}))

"""How one run is sized and timed."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from benchmarks.learners import Learner

Result = TypeVar("Result")

TOY_ROWS = 1_000
TOY_FEATURES = 30
# Short calls repeat until they fill this many seconds, so that their best time is steady.
LEAST_SECONDS = 1.0
# Long calls stop repeating once they have taken this many.
MOST_SECONDS = 20.0


@dataclass(frozen=True)
class Settings:
    peers: tuple[type[Learner], ...]
    repeats: int = 5
    toy: bool = False
    threads: int = field(default_factory=pl.thread_pool_size)

    def rows(self, full_size: int) -> int:
        return min(full_size, TOY_ROWS) if self.toy else full_size

    def features(self, full_size: int) -> int:
        return min(full_size, TOY_FEATURES) if self.toy else full_size

    def best_time(self, call: Callable[[], Result]) -> tuple[float, Result]:
        """The call's shortest time in seconds after one warm-up, and what it returns."""
        result = call()
        least_seconds = 0 if self.toy else LEAST_SECONDS
        best, spent, runs = math.inf, 0.0, 0
        while (runs < self.repeats or spent < least_seconds) and spent < MOST_SECONDS:
            start = time.perf_counter()
            call()
            seconds = time.perf_counter() - start
            best, spent, runs = min(best, seconds), spent + seconds, runs + 1
        return best, result

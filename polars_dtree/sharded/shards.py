"""What a home for shards offers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Shards(Protocol):
    """Calls never change a shard, so one that is lost can be made again from the start."""

    @property
    def threads(self) -> int:
        """How many threads the work on one shard may use."""

    def __len__(self) -> int: ...

    def update(self, change: Callable[[Any], Any]) -> None:
        """Replace each shard by what `change` makes of it."""

    def ask_each(self, questions: Sequence[Callable[[Any], Result]]) -> Iterator[Result]:
        """The answer of each shard to its own question, in order."""


def ask(shards: Shards, question: Callable[[Any], Result]) -> Iterator[Result]:
    return shards.ask_each([question] * len(shards))

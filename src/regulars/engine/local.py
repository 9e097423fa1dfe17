"""Runs work in this process."""

from collections.abc import Callable, Iterator
from typing import TypeVar

Result = TypeVar("Result")


def over_shards(work: Callable[[int], Result], shards: int) -> Iterator[Result]:
    """One shard at a time, so that memory is bounded by a shard; the work itself uses every core."""
    return map(work, range(shards))

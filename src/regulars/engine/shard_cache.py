"""Remembers one shard, so that a small shop is read once and a large one a shard at a time."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class ShardCache(Generic[Value]):
    def __init__(self, load: Callable[[int], Value]) -> None:
        self._load = load
        self._kept: tuple[int, Value] | None = None

    def __call__(self, shard: int) -> Value:
        kept = self._kept
        if kept is None or kept[0] != shard:
            kept = self._kept = None  # frees the previous shard before the next is loaded
            kept = self._kept = shard, self._load(shard)
        return kept[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the way to load a shard, and never the shard."""
        return ShardCache, (self._load,)

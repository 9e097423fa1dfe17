"""Where work runs: in this process, or on the engine that the shop was opened with.

Work is a plain function of a shard's number. It reads and writes files, and gives back something small. On a
cluster it is pickled with all that it refers to, and may run twice.
"""

import logging
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

Result = TypeVar("Result")

log = logging.getLogger("regulars")

_QUIET_SECONDS = 5


class Engine:
    """Runs work in this process. A subclass overrides `run` to send the work elsewhere."""

    def run(self, work: Callable[[int], Result], count: int) -> Iterator[Result]:
        """Results in order. One at a time, so that memory is bounded by a shard; the work itself uses every core."""
        return map(work, range(count))

    def map(self, work: Callable[[int], Result], shards: int, doing: str = "Working") -> Iterator[Result]:
        """Like `run`, and logs the progress of long work under the title `doing`."""
        said = time.monotonic()
        for done, result in enumerate(self.run(work, shards), 1):
            if done < shards and time.monotonic() - said > _QUIET_SECONDS:
                log.info("%s: %d of %d parts.", doing, done, shards)
                said = time.monotonic()
            yield result

    def each(self, work: Callable[[int], object], shards: int, doing: str = "Working") -> None:
        """Like `map`, for work that writes files and returns nothing."""
        for _ in self.map(work, shards, doing):
            pass

    def on_a_worker(self, work: Callable[[], Result]) -> Result:
        """Runs one function as a task, so that a cluster's driver never holds order lines."""
        [result] = self.run(lambda _: work(), 1)
        return result

    def __reduce__(self) -> tuple[type["Engine"], tuple[()]]:
        """Work that has reached a cluster's worker stays there."""
        return Engine, ()


LOCAL = Engine()

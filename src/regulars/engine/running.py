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
    def run(self, work: Callable[[int], Result], count: int) -> Iterator[Result]:
        """Results in order. One at a time, so that memory is bounded by a shard; the work itself uses every core."""
        return map(work, range(count))

    def map(self, work: Callable[[int], Result], shards: int, doing: str = "Working") -> Iterator[Result]:
        """Like `run`, and long work says how far it is."""
        said = time.monotonic()
        for done, result in enumerate(self.run(work, shards), 1):
            if done < shards and time.monotonic() - said > _QUIET_SECONDS:
                log.info("%s: %d of %d parts.", doing, done, shards)
                said = time.monotonic()
            yield result

    def each(self, work: Callable[[int], object], shards: int, doing: str = "Working") -> None:
        """For work that only writes."""
        for _ in self.map(work, shards, doing):
            pass

    def on_a_worker(self, work: Callable[[], Result]) -> Result:
        """For one job that reads order lines, which a cluster's driver never holds."""
        [result] = self.run(lambda _: work(), 1)
        return result

    def __reduce__(self) -> tuple[type["Engine"], tuple[()]]:
        """Work that has reached a cluster's worker stays there."""
        return Engine, ()


LOCAL = Engine()

"""Scores the requests that are waiting together, in a second thread, so that the event loop stays free."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

SCORER = ThreadPoolExecutor(1, "scorer")


class Batcher(Generic[Item, Result]):
    """No request waits for a later one: a batch is whatever came while the one before was at work."""

    def __init__(self, work: Callable[[Sequence[Item]], list[Result]], executor: Executor | None) -> None:
        """Without an `executor`, the event loop's own is used."""
        self._work, self._executor = work, executor
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._is_busy = False

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._is_busy:
            self._is_busy = True
            loop.call_soon(self._start)
        self._waiting.append((item, loop.create_future()))
        return self._waiting[-1][1]

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        self._is_busy = bool(batch)
        if batch:
            items, futures = zip(*batch, strict=True)
            running = asyncio.get_running_loop().run_in_executor(self._executor, self._work, items)
            running.add_done_callback(partial(self._finish, futures))

    def _finish(self, futures: Sequence[asyncio.Future[Result]], done: asyncio.Future[list[Result]]) -> None:
        self._start()
        for position, future in enumerate(futures):
            if future.cancelled():
                continue
            if error := done.exception():
                future.set_exception(error)
            else:
                future.set_result(done.result()[position])

"""Shares work among the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # one for each `one_blas_thread` that is open


def thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES)


def in_threads(
    work: Callable[[Part], Result], parts: Iterable[Part], pool: ThreadPoolExecutor | None = None
) -> list[Result]:
    """Results in order. For work that releases the GIL. Many short calls are faster if they share a `pool`."""
    listed = list(parts)
    if len(listed) < 2:
        return [work(part) for part in listed]
    with nullcontext(pool) if pool else thread_pool() as threads:
        return list(threads.map(work, listed))


def run_together(*jobs: Callable[[], Result], at_once: bool) -> list[Result]:
    """Unlike jobs, each of which leaves a core idle at times. At once they need both their memory."""
    return in_threads(lambda job: job(), jobs) if at_once else [job() for job in jobs]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently with each number of threads, and trees would blow that up into other results.

    The limit is the whole process's, so it is lifted only when the last of several overlapping users is done.
    """
    from threadpoolctl import threadpool_limits

    def change(limits: Callable[[], object]) -> None:
        # threadpoolctl heeds only the first thread that has set a limit, for as long as that thread lives.
        with _blas_lock, ThreadPoolExecutor(1) as brief:
            brief.submit(limits).result()

    change(lambda: _blas_limits.append(threadpool_limits(1, "blas")))
    try:
        yield
    finally:
        change(lambda: _blas_limits.pop().restore_original_limits())

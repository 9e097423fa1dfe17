"""Shares work among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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

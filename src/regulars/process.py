"""Savings that only a process of our own may make: a command, or a server's worker."""

import atexit
import ctypes
import gc
import os
import platform

from regulars import native
from regulars.threads import CORES

_ARENAS = max(1, CORES // 4)
# By their numbers in glibc's malloc.h: M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_MALLOC_OPTIONS = {-1: 128 << 20, -2: 8 << 20, -3: 32 << 20, -8: _ARENAS}


def tune_process() -> None:
    native.hidden_from_lightgbm += ["sklearn", "pandas"]
    # Work is shared among threads already, and those of BLAS only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _reuse_freed_memory()
    # The libraries make a million objects that live to the end. The collector need not walk them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _reuse_freed_memory() -> None:
    """The allocators of Polars and of NumPy hand large blocks back at once, and the next step faults them in again."""
    os.environ.setdefault(
        "_RJEM_MALLOC_CONF", f"oversize_threshold:0,narenas:{_ARENAS},dirty_decay_ms:5000,muzzy_decay_ms:0"
    )
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """What NumPy has freed is of no use to Polars, until the system has it back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

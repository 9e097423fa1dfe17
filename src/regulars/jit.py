"""How hot loops are compiled: cached on disk, and without the GIL so that threads can share the work."""

import logging
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from regulars.native import on_first_compile, prepare_kernel_cache

Index = int | np.int64
Function = TypeVar("Function", bound=Callable[..., Any])


log = logging.getLogger("regulars")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says, once, why the first run after installing is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("regulars."):
            self.said = True
            log.info("Compiling for this machine. It happens once, and takes up to half a minute.")
            for call in on_first_compile if prepare_kernel_cache() else ():
                call()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def prepare_numba() -> None:
    """What the first call of any kernel would wait for."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


@cache
def _digest_of(package: str) -> str:
    sources = sorted((Path(__file__).parent / package).rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def kernel(function: Function) -> Function:
    # Numba notices a change only in a kernel's own file, and not in what it calls. The name names its cache file.
    function.__qualname__ += "_" + _digest_of(function.__module__.split(".")[1])
    is_cached = prepare_kernel_cache()
    numba.config.reload_config()
    return cast(Function, numba.njit(cache=is_cached, nogil=True, error_model="numpy")(function))


def subkernel(function: Function, *, fastmath: set[str] | None = None) -> Function:
    """For a function that only kernels call. It compiles faster, and is cached as part of its callers."""
    options = {
        "fastmath": fastmath or False,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def fused_subkernel(function: Function) -> Function:
    """A subkernel that may multiply and add in one instruction, which changes only the rounding."""
    return subkernel(function, fastmath={"contract"})


def reordering_subkernel(function: Function) -> Function:
    """A subkernel whose sums may be added up in another order, and so several at a time."""
    return subkernel(function, fastmath={"contract", "reassoc"})

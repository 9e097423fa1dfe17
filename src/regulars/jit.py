"""How hot loops are compiled: cached on disk, and without the GIL so that threads can share the work."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Index = int | np.int64
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def subkernel(function: Function) -> Function:
    """For a function that only kernels call. It compiles faster, and is cached as part of its callers."""
    compile_inner = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compile_inner(function))

"""Savings that only a process of our own may make."""

import atexit
import gc
import os
import sys


def take_over_process() -> None:
    # LightGBM takes a second to import scikit-learn, for wrappers that no command uses.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    # Work is shared among threads already, and those of BLAS only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries make a million objects that live to the end. The collector need not walk them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

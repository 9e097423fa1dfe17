"""Compiles the report's kernels in a second process, while the first run after installing compiles the build's.

Numba compiles one function at a time in a process. The two meet in its cache.
"""

import atexit
import shutil
import subprocess
import sys
import tempfile

from regulars import native
from regulars.process import tune_process
from regulars.threads import CORES


def precompile_when_needed() -> None:
    if CORES > 1:
        native.on_first_compile.append(_start)


def _start() -> None:
    folder = tempfile.mkdtemp()
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.report_on_a_tiny_shop()", folder]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    @atexit.register
    def stop() -> None:
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


def report_on_a_tiny_shop() -> None:
    tune_process()
    from regulars.shop import Shop

    shop = Shop(
        sys.argv[1], settings={"recommend": {"method": "most-bought"}, "forecasts": {"enabled": False}}
    )
    shop.demo(200)
    shop.recommend(all=True)
    shop.report()

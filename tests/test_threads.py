import subprocess
import sys

OVERLAPPING = """
from concurrent.futures import ThreadPoolExecutor
import numpy
from threadpoolctl import threadpool_info
from regulars.threads import one_blas_thread

def show():
    print(*{library["num_threads"] for library in threadpool_info()})

first, second = one_blas_thread(), one_blas_thread()
show()
first.__enter__()
with ThreadPoolExecutor(1) as other:
    other.submit(second.__enter__).result()
    first.__exit__(None, None, None)
    show()
    other.submit(second.__exit__, None, None, None).result()
show()
"""


def test_blas_keeps_to_one_thread_until_the_last_user_is_done(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    before, between, after = subprocess.check_output([sys.executable, "-c", OVERLAPPING], text=True).split()
    assert (between, after) == ("1", before)

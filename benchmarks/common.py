"""Shared by the benchmarks: the public data, timing and printing."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import polars as pl

from regulars import Shop

DATA = Path(os.environ.get("REGULARS_DATA", Path(__file__).parents[2] / "shared" / "data"))
ONLINE_RETAIL = DATA / "online-retail.csv.gz"


@contextmanager
def temporary_shop(**settings):
    with tempfile.TemporaryDirectory() as folder:
        yield Shop(Path(folder) / "shop", settings=settings)


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def side_by_side(jobs, runs=5):
    """The median seconds of each job. They take turns, after one round that is not counted."""
    rounds = [[seconds(job) for job in jobs.values()] for _ in range(runs + 1)][1:]
    return dict(zip(jobs, map(median, zip(*rounds, strict=True)), strict=True))


def show(title, table, decimals=3):
    options = {
        "tbl_hide_dataframe_shape": True,
        "tbl_hide_column_data_types": True,
        "tbl_formatting": "MARKDOWN",
    }
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=80, float_precision=decimals, **options
    ):
        print(f"\n{title}\n\n{pl.DataFrame(table)}", flush=True)

"""Imports a clean CSV of generated orders, beside a bare Polars read and Parquet write of it.

Each is a whole process. Usage: python benchmarks/import_speed.py [LINES]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from common import show, side_by_side

LINES = int(sys.argv[1]) if sys.argv[1:] else 5_000_000
GENERATE = f"""
from regulars.demo import generate_shop
orders = generate_shop({LINES // 10 + 1000}, seed=7, events=False).orders.head({LINES})
columns = "order_id customer_id ordered_at product_id product_name quantity unit_price country".split()
orders.select(columns).write_csv("plain.csv", datetime_format="%F %T")
orders.write_csv("wide.csv", datetime_format="%F %T")
"""
peaks = defaultdict(int)


def process(name, *arguments):
    def job():
        shutil.rmtree("shop", ignore_errors=True)
        child = subprocess.Popen(
            [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, f"{name} failed"
        peaks[name] = max(peaks[name], usage.ru_maxrss)

    return job


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    subprocess.run([sys.executable, "-c", GENERATE], check=True)
    for file, columns in (("plain.csv", 8), ("wide.csv", 18)):
        peaks.clear()
        bare = f"import polars as pl; pl.read_csv('{file}', infer_schema_length=10_000).write_parquet('bare.parquet')"
        jobs = {"Polars": ("-c", bare), "Regulars": ("-m", "regulars", "import", file)}
        times = side_by_side({name: process(name, *arguments) for name, arguments in jobs.items()}, runs=3)
        show(
            f"{LINES:,} lines, {columns} columns, {Path(file).stat().st_size / 1e6:,.0f} MB",
            [
                {
                    "job": name,
                    "seconds": time,
                    "times Polars": time / times["Polars"],
                    "peak GB": peaks[name] / 2**20,
                }
                for name, time in times.items()
            ],
            decimals=2,
        )

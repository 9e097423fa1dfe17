"""Imports a clean CSV of generated orders, whole and in chunks, beside a bare Polars read and Parquet write of it.

Each is a whole process. Usage: python benchmarks/import_speed.py [LINES [RUNS]]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from common import show

LINES = int(sys.argv[1]) if sys.argv[1:] else 2_000_000
RUNS = int(sys.argv[2]) if sys.argv[2:] else 3
GENERATE = f"""
from regulars.demo import generate_shop
orders = generate_shop({LINES // 10 + 1000}, seed=7, events=False).orders.head({LINES})
columns = "order_id customer_id ordered_at product_id product_name quantity unit_price country".split()
orders.select(columns).write_csv("plain.csv", datetime_format="%F %T")
orders.write_csv("wide.csv", datetime_format="%F %T")
"""
BARE = "import polars as pl; pl.read_csv('{}', infer_schema_length=10_000).write_parquet('bare.parquet')"


def measured(arguments, lines_per_shard):
    """Seconds, processor seconds and peak GB."""
    shutil.rmtree("shop", ignore_errors=True)
    Path("shop").mkdir()
    Path("shop/regulars.toml").write_text(f"lines_per_shard = {lines_per_shard}")
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{arguments} failed"
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def compare(file):
    importing = ("-m", "regulars", "import", file, "--shop", "shop")
    # A file of more than two shards is read in chunks.
    jobs = {
        "Polars": (("-c", BARE.format(file)), LINES),
        "Regulars, whole": (importing, LINES),
        "Regulars, in chunks": (importing, LINES * 2 // 5),
    }
    runs = defaultdict(list)
    for _ in range(RUNS):
        for name, job in jobs.items():
            runs[name].append(measured(*job))
    medians = {name: list(map(median, zip(*found, strict=True))) for name, found in runs.items()}
    return [
        {
            "job": name,
            "seconds": seconds,
            "processor seconds": busy,
            "of reading whole": busy / medians["Regulars, whole"][1],
            "peak GB": peak,
        }
        for name, (seconds, busy, peak) in medians.items()
    ]


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    subprocess.run([sys.executable, "-c", GENERATE], check=True)
    for file, columns in (("plain.csv", 8), ("wide.csv", 18)):
        show(
            f"{LINES:,} lines, {columns} columns, {Path(file).stat().st_size / 1e6:,.0f} MB", compare(file), 2
        )

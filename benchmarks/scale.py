"""Whole commands on generated shops with a long tail: wall time, processor time, and the largest resident memory.

python benchmarks/scale.py [MILLIONS_OF_LINES ...] [--outliers] [--only-analyze] [--source SRC] [--keep FOLDER]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import polars as pl
from common import show

from regulars.demo import generate_shop

CUSTOMERS_AT_ONCE, PRODUCTS = 1_000_000, 50_000
OF_A_PERSON = ("order_id", "customer_id", "email")


def write_orders(path, millions, outliers=False):
    """About ten lines a customer. A larger shop is the same million customers again, under other ids."""
    customers = int(millions * 100_000)
    orders = generate_shop(min(customers, CUSTOMERS_AT_ONCE), products=PRODUCTS, seed=31, events=False).orders
    with path.open("wb") as file:
        for copy in range(max(1, customers // CUSTOMERS_AT_ONCE)):
            _renamed(orders, copy).write_csv(file, include_header=not copy)
        if outliers:
            _outliers(orders).write_csv(file, include_header=False)
    day = pl.col("ordered_at")
    next_day = _renamed(orders.filter(day > day.max() - timedelta(days=1)), 0)
    next_day = next_day.with_columns(day + timedelta(days=1), order_id="next-" + pl.col("order_id"))
    next_day.write_csv(path.with_name("next-day.csv"))


def _renamed(orders, copy):
    return orders.with_columns(
        (f"{copy}-" + pl.col(name).cast(pl.String)).alias(name) for name in OF_A_PERSON
    )


def _outliers(orders):
    """One customer with 100,000 lines, and one order with 5,000 different products."""
    sales = orders.filter(pl.col("quantity") > 0)
    many = sales.sample(100_000, seed=0).with_columns(
        order_id="many-" + pl.col("order_id"), customer_id=pl.lit("many")
    )
    large = (
        sales.unique("product_id", maintain_order=True)
        .head(5_000)
        .with_columns(
            pl.col("ordered_at").max(),
            pl.first("country", "currency", "status", "channel"),
            order_id=pl.lit("large"),
            customer_id=pl.lit("large"),
        )
    )
    return pl.concat([many, large], how="vertical_relaxed").with_columns(email=None, customer_name=None)


def measured(*arguments, source=None):
    """With a `source`, the release in that folder runs the command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "regulars", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(source)} if source else None
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    wall, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:.0f} s ({processor:.0f} s of processor), {usage.ru_maxrss / 1e6:.2f} GB"


def orders_in(folder, millions, outliers):
    """The file of an earlier run is used again, if that run got as far as the next day's."""
    orders = folder / "orders.csv"
    if not (folder / "next-day.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        # In a process of its own, since a child's peak memory starts at its parent's.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_orders, args=(orders, millions, outliers)
        )
        writer.start()
        writer.join()
    return orders


def run(orders, source, *, only_analyze):
    with tempfile.TemporaryDirectory(dir=orders.parent) as temporary:
        shop, lists = Path(temporary) / "shop", Path(temporary) / "lists.parquet"
        commands = {
            "analyze": ("analyze", orders),
            "recommend --all": ("recommend", "--all", "--output", lists),
            "import of the next day": ("import", orders.with_name("next-day.csv")),
        }
        names = ["analyze"] if only_analyze else commands
        return {"release": str(source or "this one")} | {
            name: measured(*commands[name], "--shop", shop, source=source) for name in names
        }


def compile_kernels(folder, source):
    """On a small shop of several shards, so that no figure includes what happens only once."""
    orders = orders_in(folder, 0.05, outliers=False)
    with tempfile.TemporaryDirectory() as shop:
        (Path(shop) / "regulars.toml").write_text("lines_per_shard = 40_000")
        measured("analyze", orders, "--shop", shop, source=source)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=float, nargs="*", default=[1, 10])
    parser.add_argument("--outliers", action="store_true", help=_outliers.__doc__)
    parser.add_argument("--only-analyze", action="store_true", help="Leave out the other commands.")
    parser.add_argument("--source", type=Path, help="Run the release in this `src` folder too.")
    parser.add_argument("--keep", type=Path, help="Keep the generated files in this folder, for later runs.")
    given = parser.parse_args()
    sources = [None, given.source] if given.source else [None]
    with tempfile.TemporaryDirectory() as temporary:
        home = given.keep or Path(temporary)
        for source in sources:
            compile_kernels(home / "small", source)
        for millions in given.millions:
            orders = orders_in(home / f"{millions:g}{'-outliers' * given.outliers}", millions, given.outliers)
            rows = [run(orders, source, only_analyze=given.only_analyze) for source in sources]
            with orders.open("rb") as file:
                show(f"{sum(1 for _ in file) - 1:,} lines", rows)

"""Whole commands on generated shops with a long tail: wall time, and the largest resident memory.

python benchmarks/scale.py [MILLIONS_OF_LINES ...] [--outliers] [--keep FOLDER]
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

from regulars import Shop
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


def measured(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "regulars", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def run(folder, millions, outliers):
    folder.mkdir(parents=True)
    orders, shop = folder / "orders.csv", ("--shop", folder / "shop")
    # In a process of its own, since a child's peak memory starts at its parent's.
    writer = multiprocessing.get_context("spawn").Process(
        target=write_orders, args=(orders, millions, outliers)
    )
    writer.start()
    writer.join()
    figures = {
        "analyze": measured("analyze", orders, *shop),
        "recommend --all": measured("recommend", "--all", "--output", folder / "lists.parquet", *shop),
    }
    status = Shop(folder / "shop").status()
    return {
        "lines": Shop(folder / "shop").imports()["rows"].item(),
        "outliers": outliers,
        **{name: status[name] for name in ("customers", "products", "shards")},
        **figures,
        "import of the next day": measured("import", folder / "next-day.csv", *shop),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=float, nargs="*", default=[1, 10])
    parser.add_argument("--outliers", action="store_true", help=_outliers.__doc__)
    parser.add_argument("--keep", type=Path, help="Leave the files and shops in this new folder.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for millions in given.millions:
            row = run((given.keep or Path(temporary)) / f"{millions:g}", millions, given.outliers)
            show(f"{millions:g} million lines", [row])

"""Shared by the tests."""

import os
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"
START = datetime(2024, 1, 1, 10)
# Settings that spare a build what a test does not look at.
NO_FORECASTS = {"forecasts": {"enabled": False}}
NO_MODELS = {**NO_FORECASTS, "recommend": {"method": "none"}}
PLAIN_LISTS = {**NO_FORECASTS, "recommend": {"method": "trending"}}


def needs(present, what):
    """Skip where something optional is missing; in CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def public_file(name):
    needs((PUBLIC_DATA / name).exists(), f"the public data set {name} in ../shared/data")
    return PUBLIC_DATA / name


def orders(*lines, **columns):
    """A frame from tuples of (customer, order, days after START, product, quantity, unit price)."""
    rows = [(customer, order, START + timedelta(days=day), *rest) for customer, order, day, *rest in lines]
    schema = {
        "customer_id": pl.String,
        "order_id": pl.String,
        "ordered_at": pl.Datetime("us"),
        "product_id": pl.String,
        "quantity": pl.Float64,
        "unit_price": pl.Float64,
    }
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame.with_columns(pl.Series(name, values) for name, values in columns.items())


def monetary(shop):
    return dict(shop.customers().select("customer_id", "monetary").rows())


def revenue(shop):
    return round(shop.sales()["net_revenue"].sum(), 4)

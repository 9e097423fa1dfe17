"""Shared by the tests."""

import asyncio
import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import orjson
import polars as pl
import pytest
from filelock import FileLock

from regulars.serving import storefront
from regulars.serving.requests import ListOptions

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


def copy_made_once(name, make, path, tmp_path_factory):
    """Puts at `path` what `make()` leaves there. It is called once in a run, by the worker that asks first."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    original = root / f"original {name}"
    with FileLock(f"{original}.lock"):
        if original.exists():
            shutil.rmtree(path, ignore_errors=True)
            shutil.copytree(original, path)
        else:
            make()
            shutil.copytree(path, original)


def copied_shop(fill):
    """Makes a fixture of a function that fills the `shop`. After the first test, each gets a copy."""

    @pytest.fixture(name=fill.__name__)
    def fixture(shop, tmp_path_factory):
        copy_made_once(f"{fill.__module__}.{fill.__name__}", lambda: fill(shop), shop.path, tmp_path_factory)
        return shop

    return fixture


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


class Storefront:
    """Asks for lists as the server does, without HTTP."""

    def __init__(self, shop):
        self._storefront = storefront.Storefront(shop._folder, shop._snapshots)
        with patch.object(storefront, "gc"):  # it would walk all that the other tests have loaded
            self._storefront.load_latest_build()

    def bought(self, customer):
        """The products that a signed request shows as the customer's own."""
        items = self._ask(customer, ListOptions(n=50, goal="again"), signed=True)["items"]
        return sorted(item["product_id"] for item in items)

    def arm(self, customer):
        return self._ask(customer, ListOptions(), signed=False)["experiment"]["arm"]

    def _ask(self, customer, options, signed):
        self._storefront._seen = None  # only a server's open connection notices changes
        reply = asyncio.run(self._storefront.recommend(options, customer, (), None, signed=signed))
        return orjson.loads(orjson.dumps(reply))

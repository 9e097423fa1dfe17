"""A public shop's last weeks, uploaded one at a time. Nobody is mailed, so nothing is earned."""

import re
import tempfile
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from zipfile import ZipFile

import polars as pl
from common import DATA, ONLINE_RETAIL
from servers import api_client, wait_until_idle
from tasks import WEEKLY_VISITORS, WEEKS, add_widget, read_results, review, start_campaign, upload

WEEK = timedelta(weeks=1)
OVERLAP = timedelta(days=1)  # a merchant begins an export a little early, to miss nothing


class PublicShop:
    """`orders` is the table that holds the times, in its column `ordered_at`. All cells stay text."""

    def start(self):
        last = datetime.fromisoformat(self.orders[self.ordered_at].max())
        return datetime.combine(last.date(), time(23), UTC) - WEEKS * WEEK

    def orders_since(self, since):
        moments = (pl.lit(f"{moment:%F %T}") for moment in (since, datetime.now(UTC)))
        return self.orders.filter(pl.col(self.ordered_at).is_between(*moments))

    def walk(self, owner, state, site, stack, clock):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        upload(owner, self.export(folder, datetime(2000, 1, 1)))
        owner.own_words = set(state.shop.products()["category"].drop_nulls())
        review(owner, self.breakdown, self.currency)
        best_seller = state.shop.recommend(n=1)["product_id"][0]
        start_campaign(owner, "Win back", None)
        start_campaign(owner, "Replenishment", None)
        start_campaign(owner, "Launch", None, best_seller)
        add_widget(owner, site, best_seller)
        owner.open("Results")
        owner.reads("Too early to tell", "Win back", "Launch", "Widget")
        take_the_file(owner, "Win back")
        api = stack.enter_context(api_client(state, owner))
        for week in range(WEEKS):
            for id in state.shop.customers()["customer_id"].sample(WEEKLY_VISITORS, seed=week):
                api.get("/v1/recommendations", params={"customer": id}).raise_for_status()
            since = datetime.now(UTC) - OVERLAP
            clock.shift(WEEK)
            wait_until_idle(state)
            owner.open("Overview")
            owner.reads()
            owner.open("Data")
            upload(owner, self.export(folder, since))
            wait_until_idle(state)
            take_the_file(owner, "Win back")
        read_results(owner, state, planted=0)


class OnlineRetail(PublicShop):
    ordered_at, breakdown, currency = "InvoiceDate", "Country", "GBP"

    def __init__(self):
        self.orders = pl.read_csv(ONLINE_RETAIL, infer_schema=False)

    def export(self, folder, since):
        path = folder / f"orders-{datetime.now(UTC):%F}.csv"
        self.orders_since(since).write_csv(path)
        return path


class Olist(PublicShop):
    """It sells in one country, so its customers' value is broken down by something else."""

    ordered_at, breakdown, currency = "order_purchase_timestamp", "First category", "BRL"
    products_name = "olist_products_dataset.parquet"

    def __init__(self):
        with ZipFile(DATA / "olist-sample.zip") as archive:
            orders, self.items, self.customers = (
                pl.read_csv(archive.read(f"olist_{name}_dataset.csv"), infer_schema=False)
                for name in ("orders", "order_items", "customers")
            )
            self.products = archive.read(self.products_name)
        # After the last order with items come a few cancelled ones, weeks apart.
        last = orders.join(self.items, on="order_id")[self.ordered_at].max()
        self.orders = orders.filter(pl.col(self.ordered_at) <= last)

    def export(self, folder, since):
        path, orders = folder / f"orders-{datetime.now(UTC):%F}.zip", self.orders_since(since)
        tables = {
            "orders": orders,
            "order_items": self.items.join(orders, on="order_id", how="semi"),
            "customers": self.customers.join(orders, on="customer_id", how="semi"),
        }
        with ZipFile(path, "w") as archive:
            for name, table in tables.items():
                archive.writestr(f"olist_{name}_dataset.csv", table.write_csv())
            archive.writestr(self.products_name, self.products)
        return path


def take_the_file(owner, campaign):
    owner.open("Campaigns")
    owner.click(campaign)
    words = owner.reads("Download each run's file")
    assert "Bring newer orders" not in words
    chosen = int(re.search(r"([\d,]+) chosen", words)[1].replace(",", ""))
    owner.click("CSV")
    owner.sees("Your export is ready")
    with owner.page.expect_download() as download:
        owner.click("Download")
    assert pl.read_csv(download.value.path(), infer_schema=False).height == chosen
    owner.click("Back to the campaign")

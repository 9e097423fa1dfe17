"""Histories of a few customers, and a build's histories under single own keys, which signed requests see."""

from datetime import datetime

import numpy as np
import polars as pl

from regulars.history.history import History, Shard
from regulars.history.people import own_events
from regulars.identity.customers import Customers, merged
from regulars.identity.exported_lines import IndexedLines
from regulars.identity.posted_orders import PostedOrders
from regulars.pipeline.live_sales import LiveSales
from regulars.recommend.histories import Histories, customer_keys, histories_of, store_histories
from regulars.schema import TEXT
from regulars.store.files import Files
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

OWN = "own"  # in place of a shard's number

_CUSTOMER = pl.col("customer_id")
_EVENTS = pl.Schema(
    {"customer_id": TEXT, "product": pl.Int32(), "event": TEXT, "occurred_at": pl.Datetime("us")}
)
_PEOPLE = pl.Schema({"customer_id": TEXT, "country": pl.String()})


def histories_from(
    sales: pl.DataFrame, now: datetime, events: pl.DataFrame | None = None, people: pl.DataFrame | None = None
) -> Histories:
    tables = {
        "sales": sales,
        "events": _EVENTS.to_frame() if events is None else events,
        "people": _PEOPLE.to_frame() if people is None else people,
        "ratings": _PEOPLE.to_frame(),
    }
    return histories_of(Shard(0, tables.__getitem__), now)


def write_own_histories(
    files: Files, history: History, stored: StoredImports, posted: PostedOrders, settings: Settings
) -> None:
    """Only for the `mixed` customers, who have orders or events under a linked key. The others' are all their own."""
    # A customer file's country holds for whoever is left without an order that has one.
    listed = pl.concat(history.map(lambda shard: shard.people.select("customer_id", "country").drop_nulls()))
    files.write_mapped_table("listed-countries", listed.cast(pl.String).sort("customer_id"))
    customers = posted.customers
    mixed = _mixed_customers(stored, customers)
    files.write_arrays("mixed-customers", {"keys": np.sort(customer_keys(mixed))})
    if not mixed:
        return
    live = LiveSales(posted, IndexedLines(files, history.shards), history, stored, settings)
    own_keys = {own for customer in mixed for own in customers.own_keys(customer)}
    own_keys -= live.excluded(own_keys)
    keys = [key for own in own_keys for key in customers.keys_under(own)]
    events = merged(own_events(stored.table("events", _CUSTOMER.is_in(keys))), customers.merge)
    events = events.join(history.products.codes, on="product_id").drop_nulls("product")
    sales = live.sales(own_keys, linked=False)
    store_histories(
        files, OWN, histories_from(sales, history.now, events, listed.filter(_CUSTOMER.is_in(own_keys)))
    )


def _mixed_customers(stored: StoredImports, customers: Customers) -> list[str]:
    if not customers.links:
        return []
    is_linked = _CUSTOMER.is_in([key for own in customers.links for key in customers.keys_under(own)])
    keys = pl.concat(
        table["customer_id"] for table in (stored.lines_where(is_linked), stored.table("events", is_linked))
    )
    return customers.of_keys(keys.unique()).unique().to_list()

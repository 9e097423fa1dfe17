"""The orders that the imports hold, with all that is known of each."""

from datetime import date, datetime, time

import polars as pl

from regulars.identity.matching import orders_of
from regulars.schema import TIME
from regulars.store.database.manifest import Entry
from regulars.store.imports import StoredImports


def stored_orders(lines: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """Sums stored lines up as `matching.ORDERS`, with the latest time as of which each order is known."""
    orders = orders_of(lines)
    copies = stored.table("copies", pl.col("order_key").is_in(orders["order_key"].implode()))
    copies = copies.group_by("order_key").agg(
        pl.max("known_at"), pl.col("other_number").last(ignore_nulls=True)
    )
    ends = {entry.number: _end_of(entry) for entry in stored.imports}
    of_its_import = (pl.col("order_key") // 2**32).replace_strict(ends, default=None, return_dtype=TIME)
    return orders.with_columns(known_at=of_its_import).update(copies, on="order_key")


def _end_of(entry: Entry) -> datetime | None:
    """For an import that does not say as of when its orders are known."""
    days = [
        datetime.combine(date.fromordinal(max(file)), time.min)
        for file in entry.details.get("days", ())
        if file
    ]
    last = [datetime.fromisoformat(entry.details["last"])] if "last" in entry.details else []
    return max([*days, *last], default=None)

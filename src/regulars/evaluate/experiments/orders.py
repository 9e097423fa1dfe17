"""Orders up to this minute, for reading out experiments: a build's, and those posted since."""

from datetime import date, datetime

import polars as pl

from regulars.pipeline.live_sales import LiveSales
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import DAY, TIME, from_money
from regulars.store.database.storefront.journal import ORDER, Journal
from regulars.store.folder import ShopFolder
from regulars.store.imports import POSTED, import_of

_CUSTOMER = pl.col("customer_id")
_COLUMNS = ("order_key", _CUSTOMER.cast(pl.String), "ordered_at", "product", "net_amount")
_MARGIN = pl.when(~pl.col("cost").has_nulls()).then(from_money(pl.sum("net_amount") - pl.sum("cost")))
_ORDERED_AT = pl.col("ordered_at")
_OFFSETS = pl.Schema({"import": pl.Int64(), "day": pl.Date(), "minutes": pl.Int64()})


def sales_since(snapshot: Snapshot, moment: datetime) -> pl.DataFrame:
    """The lines that stand. A guest's posted order is among them only after a build."""
    wanted = (pl.col("ordered_at") >= moment) & pl.col("undone_at").is_null()
    columns = (*_COLUMNS, snapshot.history.products.line_cost().alias("cost"))
    lines = pl.concat(snapshot.history.map(lambda shard: shard.sales.filter(wanted).select(columns)))
    customers = snapshot.customers()
    if changes := snapshot.posted.changes[:]:  # a copy, since a server's other thread may add to them
        live = LiveSales(
            snapshot.posted, snapshot.exported_lines, snapshot.history, snapshot.imports(), snapshot.settings
        )
        changed = set(map(customers.of_key, live.changed_keys(changes)))
        unchanged = lines.remove(customers.of_keys(lines["customer_id"]).is_in(changed))
        lines = pl.concat([unchanged, live.sales(changed).filter(wanted).select(columns)])
    return lines


def orders_of(snapshot: Snapshot, sales: pl.DataFrame) -> pl.DataFrame:
    """`order_key, customer_id, ordered_at, revenue, margin`, on the clock that dates events."""
    by_order = sales.group_by("order_key", "customer_id").agg(
        pl.min("ordered_at"), revenue=from_money(pl.sum("net_amount")), margin=_MARGIN
    )
    return _on_one_clock(by_order, snapshot.folder)


def orders_since(snapshot: Snapshot, moment: datetime) -> pl.DataFrame:
    return orders_of(snapshot, sales_since(snapshot, moment))


def _on_one_clock(orders: pl.DataFrame, folder: ShopFolder) -> pl.DataFrame:
    """Moves the orders whose source gave its UTC offset. Without `timezone`, a time is stored as it was written."""
    imported = [
        (entry.number, date.fromisoformat(day), minutes)
        for entry in folder.imports()
        for day, minutes in entry.details.get("utc_offsets", {}).items()
    ]
    offset = pl.col("body").str.json_path_match("$.utc_offset").cast(pl.Int64)
    posted = Journal(folder.manifest).table([ORDER]).select(ordered_at="at", posted=offset).drop_nulls()
    dated = (
        orders.with_columns(DAY, import_of(pl.col("order_key")).alias("import"))
        .join(pl.DataFrame(imported, _OFFSETS, orient="row"), on=["import", "day"], how="left")
        .join(posted.unique("ordered_at"), on="ordered_at", how="left")
    )
    minutes = pl.when(pl.col("import") == POSTED).then("posted").otherwise("minutes")
    dated = dated.with_columns(utc=_ORDERED_AT - pl.duration(minutes=minutes))
    utc, clock = dated["utc"].drop_nulls().unique(), folder.settings().clock_at_utc
    dated = dated.join(pl.DataFrame([utc, pl.Series("local", map(clock, utc), TIME)]), on="utc", how="left")
    return dated.with_columns(ordered_at=pl.coalesce("local", _ORDERED_AT)).select(orders.columns)

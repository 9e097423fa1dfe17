"""What followed each placement's clicks. That is attribution: only an experiment shows what the lists added."""

from datetime import datetime, timedelta

import polars as pl

from regulars.days import ORDERED_BY
from regulars.errors import RegularsError
from regulars.evaluate.experiments.orders import orders_of, sales_since
from regulars.evaluate.experiments.visitors import Visitors
from regulars.ingest.postings import EVENT_PLACEMENTS
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import from_money
from regulars.store.database.storefront.journal import EVENT_KINDS, Journal

FOLLOWING_DAYS = 7
_USUAL_DAYS = 30
_UNSTATED = "not stated"
_BODY = pl.Struct(dict.fromkeys(("product_id", "session_id", "placement"), pl.String))
_CUSTOMER = pl.col("customer_id")


def attribution(snapshot: Snapshot, days: int | None) -> pl.DataFrame:
    settings = snapshot.folder.settings()
    kept = settings.serve.anonymous_days
    if days is not None and not 1 <= days <= kept:
        raise RegularsError(
            Option("days"), f" is from 1 to {kept:g}, the days for which visitors' events are kept."
        )
    since = settings.clock() - timedelta(days=days or min(_USUAL_DAYS, kept))
    postings = Journal(snapshot.folder.manifest).table(EVENT_KINDS).filter(pl.col("at") >= since)
    is_listed = pl.col("kind").is_in(["impression", "click"])
    events = postings.filter(is_listed | _CUSTOMER.is_not_null()).select(
        "kind", "customer_id", "at", pl.col("body").str.json_decode(_BODY).struct.unnest()
    )
    visitors = Visitors(snapshot, since, None, signed_in=events)
    events = events.filter(is_listed).with_columns(pl.col("placement").fill_null(_UNSTATED))
    is_click = pl.col("kind") == "click"
    counts = events.group_by("placement").agg(
        impressions=(~is_click).sum(),
        clicks=is_click.sum(),
        traceable_clicks=(is_click & pl.coalesce(_CUSTOMER, "session_id").is_not_null()).sum(),
    )
    clicks = visitors.identified(events.filter(is_click)).drop_nulls("customer_id")
    table = counts.join(_followed(snapshot, clicks, visitors, since), on="placement", how="left").fill_null(0)
    position = pl.col("placement").cast(pl.Enum([*EVENT_PLACEMENTS, _UNSTATED]))
    return table.sort(position).cast({pl.UInt32: pl.Int64})


def _followed(snapshot: Snapshot, clicks: pl.DataFrame, visitors: Visitors, since: datetime) -> pl.DataFrame:
    """An order counts once, for its buyer's last click before it."""
    sales = sales_since(snapshot, since - timedelta(days=2))
    orders = visitors.of_orders(orders_of(snapshot, sales))
    by_buyer = pl.concat(
        orders.select("order_key", "revenue", customer_id=name, ordered_by=ORDERED_BY)
        for name in ("customer_id", "visitor")
    )
    pairs = by_buyer.join(clicks, on="customer_id").filter(
        (pl.col("ordered_by") - pl.col("at")).is_between(timedelta(0), timedelta(days=FOLLOWING_DAYS))
    )
    pairs = pairs.sort("at").filter(pl.col("placement") == pl.col("placement").last().over("order_key"))
    codes = snapshot.history.products.codes.select(pl.col("product_id").cast(pl.String), "product")
    clicked = sales.join(pairs.join(codes, on="product_id"), on=["order_key", "product"], how="semi")
    clicked = clicked.group_by("order_key").agg(clicked=from_money(pl.sum("net_amount")))
    credited = pairs.unique("order_key").join(clicked, on="order_key", how="left")
    return credited.group_by("placement").agg(
        attributed_orders=pl.len(),
        attributed_revenue=pl.sum("revenue").round(4),
        clicked_product_revenue=pl.sum("clicked").round(4),
    )

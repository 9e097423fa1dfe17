"""Which orders were placed in which visit. It serves measuring only, and opens nobody's history.

A link names an order by its number, so it holds however and whenever the order arrives. Either the shop vouched for it,
or it shows that the browser knew both the order's long id and its buyer.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from hashlib import sha256

import polars as pl

from regulars.identity.orders.matching import plain_number
from regulars.identity.postings import numbers_of
from regulars.store.database.storefront.visit_links import VisitLink, VisitLinks

_NEAR = timedelta(days=2)  # an order may have only a date, on another clock


def order_link(session_id: str, order_id: str, at: datetime) -> VisitLink:
    return VisitLink(session_id, at, order_number=pl.select(plain_number(pl.lit(order_id))).item())


def buyer_hash(order_id: str, buyer: str) -> str:
    """`buyer` is the order's email in lower case, or else its phone."""
    return sha256(f"{order_id}.{buyer}".encode(errors="replace")).hexdigest()


def linked_orders(links: pl.DataFrame, exported: pl.DataFrame, posted: pl.DataFrame) -> pl.DataFrame:
    """`order_key, key, session_id, at` for each copy of an order that a link holds for. The first link counts."""
    sold = exported.filter(~pl.col("credit")).filter(pl.col("order_key").is_first_distinct())
    own, other = (plain_number(pl.col(name)) for name in ("order_id", "other_number"))
    sold = sold.select(
        "order_key", "ordered_at", key=pl.col("customer_id").cast(pl.String), own=own, other=other
    )
    # A posting has one of the order's numbers, and an export tells the other.
    pairs = sold.select("own", "other").drop_nulls()
    pairs = pl.concat([pairs, pairs.select(own="other", other="own")]).unique()
    posted = posted.select("order_key", "ordered_at", "key", "email", own="number").join(
        pairs, on="own", how="left"
    )
    copies = pl.concat([sold, posted], how="diagonal_relaxed")
    copies = pl.concat(copies.with_columns(order_number=name) for name in ("own", "other"))
    found = (
        links.with_row_index("link")
        .join(copies, on="order_number")
        .filter((pl.col("at") - pl.col("ordered_at")).abs() <= _NEAR)
    )
    holds = [
        not stated or any(buyer and buyer_hash(number, buyer) == stated for buyer in buyers)
        for stated, number, *buyers in found.select("buyer_hash", "order_number", "key", "email").rows()
    ]
    found = found.filter(pl.Series(holds, dtype=pl.Boolean)).sort("link", "order_key")
    return found.unique("order_key", keep="first", maintain_order=True).select(
        "order_key", "key", "session_id", "at"
    )


def sessions_of(
    links: VisitLinks, keys: Collection[str], exported: pl.DataFrame, posted: pl.DataFrame
) -> set[str]:
    """Those in which a customer signed in, or placed any of these orders of theirs."""
    claimed = links.of_orders({*numbers_of(exported), *posted["number"]})
    ordered = linked_orders(claimed, exported, posted)["session_id"] if claimed.height else ()
    return {*links.of_customers(keys)["session_id"], *ordered}

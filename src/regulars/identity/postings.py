"""Posted orders against earlier postings and against exported orders: the copy that is known latest wins.

A posting is known as of its `updated_at`. Without one, it is known as of the order's time if it first came
within an hour of that with no refund, and otherwise as of its arrival. A tie goes to the export.

A posted order is an exported one if it has its number, and either its customer or a date within seven days.
Under another kind of number it needs the same customer and amount, and the same time or, with a product in common,
a time within two minutes. A blank `source` matches any store.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from time import time
from typing import Any

import polars as pl

from regulars.identity.customers import Customers, is_email
from regulars.identity.orders.exchanges import find_exchanges
from regulars.identity.orders.exports import stored_exports
from regulars.identity.orders.matching import (
    HAS_TIME_OF_DAY,
    NEAR,
    ORDERS,
    OTHER_CUSTOMER,
    OTHER_NUMBER,
    SAME,
    find_copies,
    orders_of,
    plain_number,
)
from regulars.schema import IS_REPORTED, TEXT, TIME, conform, to_money
from regulars.store.database.manifest import Entry
from regulars.store.database.storefront.journal import ORDER, Posting
from regulars.store.imports import POSTED, first_order_key, import_of

PLACED, CANCELLED, REFUNDED = "placed", "cancelled", "refunded"

# What `revised` adds to an order's body. Postings stored by 0.2.0 have none of it.
#   known_at: the posting shows the order as it stood then
#   named_at: since when, in Unix seconds, the order has named this id and email
#   dated: where the journal's time is from
BOOKKEEPING = ("known_at", "named_at", "dated")
_AS_STATED, _ON_ARRIVAL, _UNKNOWN = "stated", "arrival", "unknown"

Body = dict[str, Any]
_time = datetime.fromisoformat
_NAMES = ("customer_id", "email")
_MIDNIGHT = pl.col("ordered_at").dt.truncate("1d")
_AT_CHECKOUT = timedelta(hours=1)
_MOMENTS = timedelta(minutes=2)  # by which a site's time for an order may differ from its export's
_LINE = {
    **dict.fromkeys(("product_id", "product_name", "category", "brand", "parent_id", "variant"), pl.String),
    **dict.fromkeys(("quantity", "line_total", "refunded_quantity", "refund"), pl.Float64),
}
_TEXTS = (
    "order_id",
    "source",
    "customer_id",
    "email",
    "status",
    "country",
    "currency",
    "customer_name",
    "dated",
)
_TIMES = ("known_at", "refunded_at")
_BODY = pl.Struct(
    {
        **dict.fromkeys((*_TEXTS, *_TIMES), pl.String),
        **dict.fromkeys(("named_at", "order_refund"), pl.Float64),
        "accepts_marketing": pl.Boolean,
        "lines": pl.List(pl.Struct(_LINE)),
    }
)
_MATCHES = pl.Schema({"order_key": pl.Int64(), "stored_order_key": pl.Int64(), "match": pl.String()})


def revised(new: Posting, held: tuple[datetime, Body] | None, now: datetime) -> Posting:
    """What the journal is to hold for an order, given a new posting and the time and body that it holds."""
    held_at, before = held or (None, {})
    body, updated_at = _filled_in(new.body, before), new.body.get("updated_at")
    at = new.at or held_at or now
    is_outdated = updated_at and "known_at" in before and _time(updated_at) < _time(before["known_at"])
    if held and (is_outdated or (at, body) == (held_at, _without(before, *BOOKKEEPING))):
        at, body = held
    else:
        is_new_sale = not held and _is_a_plain_sale(body)
        at_checkout = is_new_sale and abs(now - at) <= _AT_CHECKOUT
        same_names = held and all(body.get(name) == before.get(name) for name in _NAMES)
        undated = before.get("dated", _AS_STATED) if held else _ON_ARRIVAL if is_new_sale else _UNKNOWN
        body["known_at"] = updated_at or (at if at_checkout else now).isoformat()
        body["named_at"] = before.get("named_at") if same_names else time()
        body["dated"] = _AS_STATED if new.at else undated
    return new._replace(customer_id=body.get("customer_id") or body.get("email"), at=at, body=body)


def posted_orders(postings: pl.DataFrame) -> pl.DataFrame:
    """One row for each order among the journal's rows. `posting` is the same for each posting of an order."""
    email = pl.col("email")
    orders = (
        postings.lazy()
        .filter(kind=ORDER)
        .select(
            pl.col("body").str.json_decode(_BODY).struct.unnest(),
            "received",
            order_key=pl.col("number") + first_order_key(POSTED),
            ordered_at="at",
        )
        .with_columns(pl.when(is_email(email)).then(email))
        .with_columns(
            pl.col(_TIMES).str.strptime(TIME, "%Y-%m-%dT%H:%M:%S%.f"),
            pl.col("named_at").fill_null(pl.col("ordered_at").dt.epoch("s")),
            key=pl.coalesce("customer_id", email),
            number=plain_number(pl.col("order_id")),
            posting=pl.concat_str("source", "order_id", separator="\n"),
        )
    )
    return orders.drop("customer_id").collect()


def journal_numbers(order_keys: pl.Series) -> list[int]:
    return (order_keys - first_order_key(POSTED)).to_list()


def numbers_of(lines: pl.DataFrame) -> pl.Series:
    """Both numbers of these lines' orders, as `plain_number`s."""
    both = plain_number(pl.col("order_id").append(pl.col("other_number")))
    return lines.select(both.drop_nulls().unique()).to_series()


def at_the_times_of(posted: pl.DataFrame) -> pl.Expr:
    """Whether an export's line may be of one of these orders by its time: a moment apart, or on the day alone."""
    time = pl.col("ordered_at")
    around = (time + _MOMENTS * step for step in (-1, 0, 1))
    times = pl.concat(posted.select(moment).to_series() for moment in (*around, _MIDNIGHT))
    return time.dt.truncate(_MOMENTS).is_in(times.dt.truncate(_MOMENTS).unique().implode())


def match_postings(posted: pl.DataFrame, exported: pl.DataFrame, customers: Customers) -> pl.DataFrame:
    """`order_key, stored_order_key` for each posted order that is among the `exported` lines.

    Nobody can be asked about a posting, so a doubtful match counts as the same order unless all else differs.
    """
    number, other = (plain_number(pl.col(name)) for name in ("order_id", "other_number"))
    is_near = pl.any_horizontal(
        number.is_in(posted["number"].implode()),
        other.is_in(posted["number"].implode()),
        at_the_times_of(posted),
    )
    with_credits = exported.filter(is_near.any().over("order_key"))
    near = with_credits.filter(~pl.col("credit"))
    if near.is_empty():
        return pl.DataFrame(schema=_MATCHES).drop("match")
    is_exchange = pl.col("order_key").is_in(find_exchanges(with_credits)["order_key"].implode())
    stored = orders_of(near).with_columns(is_exchange=is_exchange)
    stored = stored.with_columns(customers.of_keys(stored["customer_id"]).cast(TEXT))
    ours = _as_orders(posted, stored, customers)
    matches = _find_copies(ours, stored)
    if (doubtful := matches.filter(match=OTHER_CUSTOMER)).height:
        others = _other_sales(doubtful, posted, ours, near, customers)
        matches = matches.join(others, on=["order_key", "stored_order_key"], how="anti")
    if 0 < matches["order_key"].n_unique() < ours.height:  # an order may be posted under both its numbers
        again = _find_copies(ours.join(matches, on="order_key", how="anti"), stored)
        matches = pl.concat([matches, again.filter(match=SAME)])
    matches = pl.concat([matches, _moments_apart(matches, posted, ours, stored, near)])
    dated_only = stored.filter(~HAS_TIME_OF_DAY).join(
        matches, left_on="order_key", right_on="stored_order_key", how="anti"
    )
    if dated_only.height:
        by_day = _find_copies(
            ours.join(matches, on="order_key", how="anti").with_columns(_MIDNIGHT), dated_only
        )
        matches = pl.concat([matches, by_day.filter(match=OTHER_NUMBER)])
    if matches["order_key"].is_duplicated().any():
        matches = _closest(matches, ours, stored)
    return _with_exchanges(matches.select("order_key", "stored_order_key"), posted, stored)


def settle(
    posted: pl.DataFrame, exported: pl.DataFrame, customers: Customers, imports: Sequence[Entry]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The posted orders that count, each with its `customer_id`; and the `exported` lines that they supersede.

    Each of those lines names the order that it is `replaced_by`.
    """
    matches = match_postings(posted, exported, customers)
    posted = posted.with_columns(customer_id=customers.orderers(posted["key"]))
    if matches.is_empty():
        return posted, exported.clear().with_columns(replaced_by=pl.lit(None, pl.Int64))
    is_back = pl.any_horizontal("credit", "void", "returned", pl.col("refund") != 0).fill_null(False)
    stored = (
        exported.with_columns(shows_money_back=is_back.any().over("source", "order_id"))
        .filter(~pl.col("credit"))
        .group_by(stored_order_key="order_key")
        .agg(
            stored_key=pl.first("customer_id").cast(pl.String),
            stored_at=pl.min("ordered_at"),
            stored_country=pl.first("country").cast(pl.String),
            stored_known_at=pl.coalesce("known_at", "ordered_at").max(),
            is_reported=IS_REPORTED.any(),
            shows_money_back=pl.any("shows_money_back"),
        )
    )
    pairs = posted.join(matches, on="order_key").join(stored, on="stored_order_key")
    pairs = pairs.with_columns(known_at=_known_at(imports)).sort("known_at", "order_key")
    is_latest = pl.col("stored_order_key").is_last_distinct() & (
        (pl.col("known_at") > pl.col("stored_known_at"))
        | (pl.col("is_reported") & pl.col("lines").is_not_null())  # a payment report has less detail
        | (_takes_back(imports) & ~pl.col("shows_money_back"))
    )
    won = pairs.with_columns(wins=is_latest.fill_null(False)).filter(pl.all("wins").over("order_key"))

    stays = pl.any_horizontal(
        pl.col("customer_id", "lines").is_null(),
        customers.of_keys(won["customer_id"]) == customers.of_keys(won["stored_key"]),
        # In a shop by id, an email does not take an order away from an id.
        is_email(pl.col("customer_id"))
        & ~is_email(pl.col("stored_key"))
        & (not customers.by_email)
        & ~pl.col("is_reported"),
    )
    winners = won.with_columns(
        pl.col("country").fill_null(pl.col("stored_country")),
        customer_id=pl.when(stays).then("stored_key").otherwise("customer_id"),
        ordered_at=pl.when(pl.col("dated") != _AS_STATED).then("stored_at").otherwise("ordered_at"),
    ).unique("order_key", keep="first")
    standing = pl.concat([posted.join(matches, on="order_key", how="anti"), winners.select(posted.columns)])
    return standing.sort("order_key"), _superseded(exported, won)


def _takes_back(imports: Sequence[Entry]) -> pl.Expr:
    """Many exports show no refunds, and some no statuses. A later one's silence does not bring a sale back."""
    silent = [entry.number for entry in imports if not all(e.has_status for e in stored_exports([entry]))]
    line = pl.element().struct.field
    return pl.any_horizontal(
        (pl.col("status") == CANCELLED) & import_of(pl.col("stored_order_key")).is_in(silent),
        pl.col("status") == REFUNDED,
        pl.col("order_refund") > 0,
        pl.col("lines").list.eval((line("refund") > 0) | (line("refunded_quantity") > 0)).list.any(),
    )


def _superseded(exported: pl.DataFrame, won: pl.DataFrame) -> pl.DataFrame:
    """The sales, with the discount lines that were part of them. Returns stay, unless there never was a sale."""
    winners = won.select("status", order_key="stored_order_key", replaced_by="order_key")
    lines = exported.join(winners, on="order_key", maintain_order="left")
    time, is_sale = pl.col("ordered_at"), ~pl.col("credit")
    lines = lines.with_columns(as_placed=time <= time.filter(is_sale).max().over("order_key"))
    lines = lines.filter(pl.all("as_placed").over("order_key", "credit")).drop("as_placed")
    order = ["source", "order_id"]
    cancelled = lines.filter(status=CANCELLED).select(*order, "replaced_by", buyer="customer_id").unique()
    returns = (
        exported.filter("credit")
        .join(lines, on=["order_key", "credit"], how="anti")
        .join(cancelled, on=order)
        .filter((pl.col("customer_id") == pl.col("buyer")).fill_null(True))
    )
    return pl.concat([lines.drop("status"), returns.drop("buyer")])


def _known_at(imports: Sequence[Entry]) -> pl.Expr:
    """A posting stored by 0.2.0 yields, as it did then, to any export of its days that was imported later."""
    time, received = pl.col("ordered_at"), pl.col("received")
    later_exports = (
        (received < details.get("imported_at", 0))
        & time.is_between(_time(details["first"]) - NEAR, _time(details["last"]) + NEAR)
        for details in (entry.details for entry in imports)
        if details["lines"]
    )
    arrival = pl.from_epoch((received * 1e6).cast(pl.Int64), "us")
    return pl.col("known_at").fill_null(pl.when(~pl.any_horizontal(False, *later_exports)).then(arrival))


def _as_orders(posted: pl.DataFrame, stored: pl.DataFrame, customers: Customers) -> pl.DataFrame:
    """Posted orders as `ORDERS`. What only amends an order is about the latest one with its number."""
    amount = pl.col("lines").list.eval(to_money(pl.element().struct.field("line_total"))).list.sum()
    ours = posted.with_columns(
        pl.col("source").cast(TEXT),
        customer_id=customers.of_keys(customers.orderers(posted["key"])).cast(TEXT),
        amount=amount,
        has_sales=True,
    )
    undated = ours.filter(dated=_UNKNOWN)
    if undated.height:
        numbered = stored.with_columns(
            number=pl.concat_list(plain_number(pl.col("order_id", "other_number")))
        ).explode("number", empty_as_null=False)
        same_customer = pl.col("customer_id").eq_missing(pl.col("customer_id_right"))
        meant = (
            undated.join(numbered, on="number")
            .filter(_same_store(pl.col("source"), pl.col("source_right")))
            .sort(same_customer, ~pl.col("is_exchange"), "ordered_at_right", "order_key_right")
            .unique("order_key", keep="last")
        )
        found = meant.select("order_key", ordered_at="ordered_at_right", customer_id="customer_id_right")
        ours = ours.update(found, on="order_key")
    return conform(ours, ORDERS)


def _with_exchanges(matches: pl.DataFrame, posted: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """What a posting without lines says of an order also holds for the goods that it was exchanged for."""
    exchanges = stored.filter("is_exchange")
    if exchanges.is_empty():
        return matches
    order = ["source", "order_id", "customer_id"]
    amended = matches.join(posted.filter(pl.col("lines").is_null()), on="order_key", how="semi")
    amended = amended.join(stored.select(*order, stored_order_key="order_key"), on="stored_order_key")
    further = amended.join(exchanges.select(*order, exchange="order_key"), on=order, nulls_equal=True)
    return pl.concat([matches, further.select("order_key", stored_order_key="exchange")]).unique(
        maintain_order=True
    )


def _other_sales(
    pairs: pl.DataFrame,
    posted: pl.DataFrame,
    ours: pl.DataFrame,
    exported: pl.DataFrame,
    customers: Customers,
) -> pl.DataFrame:
    """The pairs that share only their number.

    Another customer alone shows nothing, since a storefront may have ids of its own. Nor does another amount.
    """
    stored = exported.group_by(stored_order_key="order_key").agg(
        stored_at=pl.min("ordered_at"),
        stored_amount=pl.sum("amount"),
        is_named=pl.col("customer_id").is_not_null().any(),
    )
    pairs = (
        _with_goods(pairs, posted, exported).join(ours, on="order_key").join(stored, on="stored_order_key")
    )
    return pairs.filter(
        "is_named",
        customers.are_exported(pairs["customer_id"]),
        pl.col("ordered_at") != pl.col("stored_at"),
        pl.col("amount") != pl.col("stored_amount"),
        pl.col("stored_goods").list.len() > 0,
        pl.col("goods").list.set_difference("stored_goods").list.len() > 0,
    )


def _with_goods(pairs: pl.DataFrame, posted: pl.DataFrame, exported: pl.DataFrame) -> pl.DataFrame:
    """Adds each side's product ids, as `goods` and `stored_goods`."""
    codes = pl.col("product_id").cast(pl.String).str.to_uppercase().drop_nulls()
    lines = posted.select("order_key", "lines").explode("lines", empty_as_null=False).unnest("lines")
    return pairs.join(lines.group_by("order_key").agg(goods=codes), on="order_key").join(
        exported.group_by(stored_order_key="order_key").agg(stored_goods=codes), on="stored_order_key"
    )


def _moments_apart(
    matches: pl.DataFrame,
    posted: pl.DataFrame,
    ours: pl.DataFrame,
    stored: pl.DataFrame,
    exported: pl.DataFrame,
) -> pl.DataFrame:
    """Further matches, one to one, among the orders that have none."""
    ours = ours.join(matches, on="order_key", how="anti")
    if ours.is_empty():
        return matches.clear()
    free = stored.join(matches, left_on="order_key", right_on="stored_order_key", how="anti")
    nearest = ours.sort("ordered_at").join_asof(
        free.select("customer_id", "amount", stored_at="ordered_at").sort("stored_at"),
        left_on="ordered_at",
        right_on="stored_at",
        by=["customer_id", "amount"],
        strategy="nearest",
        tolerance=_MOMENTS,
        check_sortedness=False,
    )
    redated = nearest.with_columns(ordered_at="stored_at").drop_nulls("ordered_at")
    if redated.is_empty():
        return matches.clear()
    pairs = _with_goods(_find_copies(redated, free), posted, exported)
    pairs = pairs.filter(pl.col("goods").list.set_intersection("stored_goods").list.len() > 0)
    return pairs.sort("order_key").unique("stored_order_key", keep="first").select(matches.columns)


def _find_copies(ours: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    by_store = (
        find_copies(ours.filter(_same_store(pl.col("source"), pl.lit(source, TEXT))), theirs)
        for (source,), theirs in stored.group_by("source")
    )
    return pl.concat(found.select(_MATCHES.names()) for found in by_store).unique(_MATCHES.names()[:2])


def _same_store(source: pl.Expr, other: pl.Expr) -> pl.Expr:
    return (source == other) | (source == "") | (other == "")


def _closest(matches: pl.DataFrame, ours: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A posting is one order, though an order may be stored in several parts."""
    pairs = matches.join(ours, on="order_key").join(
        stored, left_on="stored_order_key", right_on="order_key", suffix="_stored"
    )
    differences = (pl.col(name).ne_missing(pl.col(f"{name}_stored")) for name in ("customer_id", "amount"))
    apart = (pl.col("ordered_at") - pl.col("ordered_at_stored")).abs()
    pairs = pairs.sort(pl.col("match") != SAME, *differences, apart, "stored_order_key")
    order = pl.struct(
        "source_stored", "order_id_stored", "customer_id_stored", pl.col("ordered_at_stored").dt.date()
    )
    return pairs.filter(order.eq_missing(order.first().over("order_key"))).select(
        "order_key", "stored_order_key"
    )


def _filled_in(body: Body, before: Body) -> Body:
    """A posting without lines says what became of the order, and not whose it is."""
    if "lines" in before and "lines" not in body:
        return _without(before, *BOOKKEEPING, "updated_at") | _without(body, *_NAMES, "currency")
    names = {name: before[name] for name in _NAMES if name in before}
    return {"status": PLACED, **(names if body.keys().isdisjoint(_NAMES) else {}), **body}


def _is_a_plain_sale(body: Body) -> bool:
    refunds = (line.get("refund") or line.get("refunded_quantity") for line in body.get("lines", ()))
    return "lines" in body and body["status"] == PLACED and not body.get("order_refund") and not any(refunds)


def _without(body: Body, *names: str) -> Body:
    return {name: value for name, value in body.items() if name not in names}

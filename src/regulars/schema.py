"""The canonical tables: their columns, and how money is held."""

import polars as pl

# Money is a whole number of ten-thousandths, so sums are exact and do not depend on their order.
MONEY_UNIT = 10_000

# Polars keeps every such text while any such column lives, so no module may hold one, not even without rows.
TEXT = pl.Categorical()  # for text that recurs; order numbers hardly do
TIME = pl.Datetime("us")
DAY = pl.col("ordered_at").dt.date().alias("day")

ORDER_LINES = pl.Schema(
    {
        "order_key": pl.Int64(),  # one for each stored copy of an order
        "shard_hash": pl.UInt32(),
        "source": TEXT,
        "order_id": pl.String(),
        "refund_id": pl.String(),  # a refund's own number, where `order_id` is that of its sale
        "customer_id": TEXT,  # null for a guest
        "ordered_at": TIME,  # the shop's wall clock
        "product_id": TEXT,
        "product_name": TEXT,
        "category": TEXT,
        "brand": TEXT,
        "parent_id": TEXT,  # this and the next are as in the table `products`
        "variant": TEXT,
        "country": TEXT,
        "channel": TEXT,
        "attributes": TEXT,  # further columns of the file; see `reference.attributes.packed`
        "currency": TEXT,  # of the money columns; null is the shop's own
        "rate": pl.Float64(),  # shop currency for one unit of that currency; null is 1
        "quantity": pl.Float64(),
        "amount": pl.Int64(),  # after discounts, without tax; null where the file has no prices
        "discount": pl.Int64(),
        "refund": pl.Int64(),  # the part of the amount that the file says was paid back
        "refunded_at": TIME,
        "cost": pl.Int64(),
        "paid": pl.Int64(),  # only on a payment report's lines: the amount with its shipping and tax
        "returned": pl.Boolean(),  # the status says that all of it came back
        "credit": pl.Boolean(),  # a return or another line in the customer's favour
        "void": pl.Boolean(),  # counts for nothing, but still replaces an earlier copy of its order
    }
)
PERSONAL_DETAILS = ("customer_name", "country", "phone_hash")  # of `contacts`; identity and consent need none
IS_REPORTED = pl.col("paid").is_not_null()

# The other tables that an import can hold. `attributes` holds a customer file's own columns.
TABLES = {
    "contacts": pl.Schema(
        {
            "customer_id": pl.String(),
            "stated_at": TIME,
            "email": pl.String(),
            "customer_name": pl.String(),
            "accepts_marketing": pl.Boolean(),
            "country": pl.String(),
            "phone_hash": pl.String(),  # keyed; only `forget` uses it
            "listed": pl.Boolean(),  # from a list of customers, and so dated by its import
            "imported_at": pl.Float64(),  # Unix seconds; only where syncs were merged into a later import
        }
    ),
    "attributes": pl.Schema({"customer_id": pl.String(), "attribute": pl.String(), "value": pl.String()}),
    "products": pl.Schema(
        {
            "product_id": pl.String(),
            "product_name": pl.String(),
            "category": pl.String(),
            "brand": pl.String(),
            "price": pl.Int64(),
            "cost": pl.Int64(),  # of one unit, to the shop
            "currency": pl.String(),  # of the price and the cost; null is the shop's at the time of the import
            "available": pl.Boolean(),
            "ships_to": pl.String(),
            "not_ships_to": pl.String(),
            "url": pl.String(),  # this and the next are http(s), or start at the site's root
            "image_url": pl.String(),
            "parent_id": pl.String(),  # the product of which this is a variant
            "variant": pl.String(),  # what sets it apart, as in "M / Red"
            "stock": pl.Float64(),  # units
            "added_at": TIME,  # when it went on sale
            "other_ids": pl.String(),  # by which a storefront knows it or its product, separated by OTHER_IDS
            "imported_at": pl.Float64(),  # as for contacts
        }
    ),
    "events": pl.Schema(
        {
            "customer_id": TEXT,
            "product_id": TEXT,
            "event": TEXT,  # view, cart, favourite or PURCHASE
            "occurred_at": TIME,  # without it, the rows are in order of time
            "session_id": TEXT,  # of a visit or a browser; an event has this, a customer, or both
        }
    ),
    # What a log of events calls its products. It is no catalogue, so it does not limit them.
    "browsed_names": pl.Schema({"product_id": pl.String(), "product_name": pl.String()}),
    "ratings": pl.Schema(
        {"customer_id": TEXT, "product_id": TEXT, "rating": pl.Float64(), "occurred_at": TIME}
    ),
    "returns": pl.Schema(
        {
            "source": TEXT,
            "order_id": pl.String(),
            "product_id": TEXT,  # null for the whole order
            "quantity": pl.Float64(),  # null for all units
            "returned_at": TIME,
        }
    ),
    "set_aside": pl.Schema(
        {
            "file": pl.String(),
            "row": pl.Int64(),
            "reason": pl.String(),
            "order_id": pl.String(),
            "customer_id": pl.String(),
            "product_id": pl.String(),
            "product_name": pl.String(),
            "quantity": pl.Float64(),
            "amount": pl.Int64(),
            "ordered_at": TIME,  # these three are for matching a payment report's reversals with refunds
            "paid": pl.Int64(),
            "payment_reference": pl.String(),
        }
    ),
    # What an export says of each order that it brought or repeated. Formats 1 and 2 lack it.
    "copies": pl.Schema(
        {
            "order_key": pl.Int64(),
            "export": pl.Int64(),  # the `id` of an `identity.exports.Export`
            "known_at": TIME,  # the copy shows the order as it stood then
            "other_number": pl.String(),
            "payment_reference": pl.String(),  # these four are for matching orders with payments
            **dict.fromkeys(("order_total", "order_tax", "order_shipping"), pl.Int64()),
            "cancelled": pl.Boolean(),
            "starts": pl.Boolean(),  # it has the export's first row, so it may have begun in another file
            "ends": pl.Boolean(),
            "joined": pl.Boolean(),  # its lines came in several files
            "has_order_money": pl.Boolean(),  # a discount, tax or refund of the whole order was spread over them
        }
    ),
    # The sales, or the credits, of payment reports that count only through another order. The latest table holds.
    "matched_payments": pl.Schema(
        {
            "order_key": pl.Int64(),
            "credit": pl.Boolean(),
            "by": pl.Int64(),  # the key of that order
            "refund": pl.Int64(),  # of that order's merchandise, in its currency
            "refunded_at": TIME,
            "product_id": TEXT,
            "quantity": pl.Float64(),
        }
    ),
    # The sales, or the credits, of earlier copies that no longer count. The latest row for a part holds.
    "superseded": pl.Schema(
        {
            "order_key": pl.Int64(),
            "credit": pl.Boolean(),
            "by": pl.Int64(),  # the key of the copy that took its place, if any
            "becomes": pl.String(),  # instead of going: CANCELLED, or RESTORED after that copy proved misread
        }
    ),
    # What a sync saw of each order, product and customer of a connected store. The latest row for an id holds.
    "synced": pl.Schema(
        {
            "store": TEXT,
            "kind": TEXT,
            "id": pl.Int64(),  # the store's own
            "digest": pl.Int64(),
            "is_deleted": pl.Boolean(),
            "created_at": pl.Float64(),  # Unix seconds
            "refunds": pl.Int32(),  # how many an order has
            "codes": pl.List(pl.String()),  # a listed product's variants
            "customer_id": pl.String(),
            "answer": pl.Int64(),  # a digest of the customer's answer on marketing
        }
    ),
    # Only a build's posted import has it: the keys that `identity.customers` puts under another customer.
    "links": pl.Schema({"key": pl.String(), "customer_id": pl.String()}),
}


CANCELLED, RESTORED = "cancelled", "restored"
OTHER_IDS = "|"
PURCHASE = "purchase"  # as an event it only shows how a visit ended; sales come from orders


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Exactly the schema's columns; those that the frame lacks are null."""
    types = dict(zip(frame.columns, frame.dtypes, strict=True))
    changes = [
        pl.col(name).cast(dtype) if name in types else pl.lit(None, dtype).alias(name)
        for name, dtype in schema.items()
        if name not in types or types[name] != dtype
    ]
    return (frame.with_columns(changes) if changes else frame)[schema.names()]


def to_money(value: pl.Expr) -> pl.Expr:
    return (value * MONEY_UNIT).round().cast(pl.Int64)


def from_money(units: pl.Expr) -> pl.Expr:
    # Polars divides by multiplying with the reciprocal, which leaves 2.9000000000000004.
    return (units / MONEY_UNIT).round(4)


def scale_money(units: pl.Expr, factor: pl.Expr) -> pl.Expr:
    return (units * factor).round().cast(pl.Int64)


def spread(total: pl.Expr, weight: pl.Expr, over: str) -> pl.Expr:
    """Share a group's money among its rows by weight, so that the shares add up to it exactly."""
    reached = weight.cum_sum().over(over)
    whole = weight.sum().over(over)
    share = scale_money(total, (reached / whole).fill_nan(0)) - scale_money(
        total, ((reached - weight) / whole).fill_nan(0)
    )
    return share.fill_null(0)

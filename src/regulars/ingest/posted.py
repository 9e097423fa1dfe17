"""Posted orders, events and stock as the tables of an import. Where an export has the same order, it counts."""

from datetime import timedelta

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.ingest.normalize.orders import contacts
from regulars.reference.exchange_rates import with_rates
from regulars.schema import ORDER_LINES, TEXT, conform, to_money
from regulars.store.database.journal import ORDER, STOCK, TRAINING_EVENTS, as_events
from regulars.store.imports import POSTED, StoredImports, first_currency, shop_currency, user_rates
from regulars.store.settings import Settings

_TEXTS = ("order_id", "source", "email", "status", "country", "currency", "customer_name")
_LINE = {
    **dict.fromkeys(("product_id", "product_name", "category", "brand"), pl.String),
    **dict.fromkeys(("quantity", "line_total"), pl.Float64),
}
_ORDER = pl.Struct(
    {**dict.fromkeys(_TEXTS, pl.String), "accepts_marketing": pl.Boolean, "lines": pl.List(pl.Struct(_LINE))}
)
# The storefront and the export may be in different time zones, or date an order by its payment.
_SAME_ORDER_WITHIN = timedelta(days=7)
_NUMBER = pl.col("order_id").str.strip_chars_start("#").str.to_uppercase().alias("order_number")


def posted_orders(postings: pl.DataFrame) -> pl.DataFrame:
    """One row for each order among the journal's rows."""
    orders = postings.filter(kind=ORDER)
    return orders.select(
        "customer_id",
        pl.col("body").str.json_decode(_ORDER).struct.unnest(),
        order_key=pl.int_range(pl.len()) + (POSTED << 32),
        ordered_at="at",
    )


def posted_aliases(postings: pl.DataFrame, stored: StoredImports) -> dict[str, str]:
    """The email of each posted id that the imports know only by that email. The customer keeps it as their id."""
    customer, email = pl.col("customer_id"), pl.col("email")
    pairs = posted_orders(postings).select(customer, email).filter(customer != email).unique()
    if pairs.is_empty():
        return {}
    named = customer.is_in(pl.concat(pairs.get_columns()).implode())
    known = stored.table("contacts", named)["customer_id"].implode()
    return dict(pairs.filter(email.is_in(known), ~customer.is_in(known)).sort("email").rows())


def under_known_ids(postings: pl.DataFrame, aliases: dict[str, str]) -> pl.DataFrame:
    return postings.with_columns(pl.col("customer_id").replace(aliases))


def _lines(orders: pl.DataFrame) -> pl.DataFrame:
    hashes = shard_hash(orders["customer_id"].fill_null(orders["order_id"]))
    lines = orders.with_columns(shard_hash=hashes).explode("lines", empty_as_null=False).unnest("lines")
    lines = lines.with_columns(
        amount=to_money(pl.col("line_total")),
        returned=pl.col("status") == "refunded",
        credit=False,
        void=(pl.col("status") == "cancelled") | (pl.col("line_total") == 0),
    )
    return conform(lines, ORDER_LINES)


def posted_lines(orders: pl.DataFrame, stored: StoredImports, settings: Settings) -> pl.DataFrame:
    """The lines of those orders that no import has."""
    lines = _lines(orders)
    if lines.height:
        lines = lines.join(_exported(lines, stored), on="order_key", how="anti", maintain_order="left")
    # With a name, the build can tell for itself whether it is the same product.
    code, nameless = pl.col("product_id").cast(pl.String), pl.col("product_name").is_null()
    capitals = _in_capitals(lines.filter(nameless)["product_id"].unique(), stored)
    lines = lines.with_columns(pl.when(nameless).then(code.replace(capitals)).otherwise(code))
    currency = shop_currency(settings, stored.imports)
    if currency:
        lines = lines.with_columns(pl.col("currency").fill_null(first_currency(stored.imports) or currency))
        lines, _ = with_rates(lines, currency, user_rates(settings, stored.imports))
    return conform(lines, ORDER_LINES)


def posted_tables(
    postings: pl.DataFrame, orders: pl.DataFrame, stored: StoredImports
) -> dict[str, pl.DataFrame]:
    events = as_events(postings.filter(pl.col("kind").is_in(list(TRAINING_EVENTS))))
    return {
        "contacts": stated_contacts(orders),
        "events": events.drop_nulls("customer_id").with_columns(pl.col("event").replace(TRAINING_EVENTS)),
        "products": _stock(postings.filter(kind=STOCK), stored),
    }


def stated_contacts(orders: pl.DataFrame) -> pl.DataFrame:
    says = pl.any_horizontal(pl.col("email", "customer_name", "accepts_marketing").is_not_null())
    return contacts(orders.filter(says))


def posted_copies(postings: pl.DataFrame, imported: pl.DataFrame) -> list[int]:
    """The journal's numbers of the orders that are also among these imported lines."""
    orders = posted_orders(postings)
    copies = _same_orders(_orders(_lines(orders)), _orders(imported.filter(~pl.col("credit"))))
    is_copy = orders["order_key"].is_in(copies["order_key"].implode())
    return postings.filter(kind=ORDER).filter(is_copy)["number"].to_list()


def _exported(lines: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """The keys of the orders that an import has."""
    ours = _orders(lines)
    numbered = _NUMBER.is_in(ours["order_number"].implode())
    at_the_time = pl.col("ordered_at").is_in(ours["ordered_at"].implode())
    return _same_orders(ours, _orders(stored.lines_where(~pl.col("credit") & (numbered | at_the_time))))


def _same_orders(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """By their number, or by their customer, time and amount."""
    is_near = (pl.col("ordered_at") - pl.col("ordered_at_right")).abs() <= _SAME_ORDER_WITHIN
    same_customer = pl.col("customer_id") == pl.col("customer_id_right")
    same_store = (pl.col("source") == pl.col("source_right")) | (pl.col("source") == pl.lit("", TEXT))
    # Any two of the three will do, since an export may not name the store that was posted.
    is_same = (same_store & (is_near | same_customer)) | (is_near & same_customer)
    by_number = ours.join(theirs, on="order_number").filter(is_same)
    renumbered = ours.join(theirs, on=["customer_id", "ordered_at", "amount"])
    return pl.concat([by_number.select("order_key"), renumbered.select("order_key")])


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    of_the_order = pl.first("source", "order_id", "customer_id")
    orders = lines.group_by("order_key").agg(of_the_order, pl.min("ordered_at"), pl.sum("amount"))
    return orders.with_columns(_NUMBER)


def _in_capitals(codes: pl.Series, stored: StoredImports) -> dict[str, str]:
    """The codes that the imports have only in capitals. Lists take them for those, so a build must too."""

    def known(some: list[str]) -> set[str]:
        wanted = pl.col("product_id").is_in(some)
        tables = [stored.lines_where(wanted), stored.table("products", wanted)] if some else []
        return {code for table in tables for code in table["product_id"].unique()}

    capitals = {code: code.upper() for code in codes if code != code.upper()}
    found = known(list(capitals.values()))
    candidates = [code for code in capitals if capitals[code] in found]
    return {code: capitals[code] for code in set(candidates) - known(candidates)}


def _stock(postings: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """What was posted since a catalogue last said whether the product is available."""
    fields = pl.Struct({"product_id": pl.String, "available": pl.Boolean})
    stock = postings.select("received", pl.col("body").str.json_decode(fields).struct.unnest())
    stock = stock.with_columns(pl.col("product_id").replace(_in_capitals(stock["product_id"], stored)))
    times = {entry.number: entry.details.get("imported_at", 0.0) for entry in stored.imports}
    listed = stored.table("products").drop_nulls("available")
    stated = listed.group_by("product_id").agg(
        stated=pl.max("import").replace_strict(times, return_dtype=pl.Float64)
    )
    stock = stock.join(stated, on="product_id", how="left", maintain_order="left")
    return stock.filter(pl.col("received") > pl.col("stated").fill_null(0))

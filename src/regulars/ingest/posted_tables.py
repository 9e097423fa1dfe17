"""Posted orders, events and stock as the tables of an import."""

from collections.abc import Sequence

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.identity.customers import Customers
from regulars.identity.exported_lines import ScannedLines
from regulars.identity.postings import CANCELLED, REFUNDED, settle
from regulars.reference.charges import charge_kinds
from regulars.reference.exchange_rates import with_rates
from regulars.schema import ORDER_LINES, TABLES, TEXT, conform, scale_money, spread, to_money
from regulars.store.currencies import first_currency, shop_currency, user_rates
from regulars.store.database.manifest import Entry
from regulars.store.database.storefront.journal import STOCK, TRAINING_EVENTS, as_events
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

_AMOUNT, _REFUND, _STATUS = pl.col("amount"), pl.col("refund"), pl.col("status")
_STATED_LINES = pl.Schema({**ORDER_LINES, "status": pl.String(), "order_refund": pl.Float64()})


def posted_import(
    postings: pl.DataFrame,
    orders: pl.DataFrame,
    customers: Customers,
    stored: StoredImports,
    settings: Settings,
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """The lines and the other tables for the journal's `postings`, whose `posted_orders` are `orders`."""
    exported = ScannedLines(stored).near(orders)
    lines, superseded = posted_lines(orders, exported, customers, stored.imports, settings)
    # With a name, the build can tell for itself whether it is the same product.
    code, nameless = pl.col("product_id").cast(pl.String), pl.col("product_name").is_null()
    capitals = _in_capitals(lines.filter(nameless)["product_id"].drop_nulls().unique(), stored)
    lines = lines.with_columns(pl.when(nameless).then(code.replace(capitals)).otherwise(code).cast(TEXT))
    events = as_events(postings.filter(pl.col("kind").is_in(list(TRAINING_EVENTS))))
    # A click is followed by the page's own view, which would be a second step of the visit.
    is_a_step = pl.col("session_id").is_not_null() & (pl.col("event") != "click")
    events = events.filter(pl.col("customer_id").is_not_null() | is_a_step)
    return lines, {
        "superseded": superseded,
        "links": pl.DataFrame(
            [list(customers.links), list(customers.links.values())], TABLES["links"], orient="col"
        ),
        "contacts": posted_contacts(orders, customers),
        "events": events.with_columns(pl.col("event").replace(TRAINING_EVENTS)),
        "products": _stock(postings.filter(kind=STOCK), stored),
    }


def posted_lines(
    posted: pl.DataFrame,
    exported: pl.DataFrame,
    customers: Customers,
    imports: Sequence[Entry],
    settings: Settings,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lines of the posted orders that count, and the `order_key, credit` of the exported ones that do not."""
    orders, superseded = settle(posted, exported, customers, imports)
    lines = _own_lines(orders.drop_nulls("lines"))
    if currency := shop_currency(settings, imports):
        lines = lines.with_columns(pl.col("currency").fill_null(first_currency(imports) or currency))
        lines = conform(with_rates(lines, currency, user_rates(settings, imports))[0], _STATED_LINES)
    if superseded.height:
        lines = pl.concat([lines, _amended_lines(orders.filter(pl.col("lines").is_null()), superseded)])
    if lines["order_refund"].count():
        lines = _with_order_refunds(lines, settings)
    lines = lines.with_columns(
        returned=pl.col("returned") | ((_STATUS == REFUNDED) & ~pl.col("credit")),
        void=pl.col("void") | (_STATUS == CANCELLED),
    )
    return lines.select(ORDER_LINES.names()), superseded.select("order_key", "credit").unique()


def posted_contacts(orders: pl.DataFrame, customers: Customers) -> pl.DataFrame:
    """An id that is only linked to an email's customer does not give that customer another email."""
    key, email = pl.col("customer_id"), pl.col("email")
    keys = customers.orderers(orders["key"])
    is_linked = customers.of_keys(keys) != keys.replace(customers.merge)
    stated = orders.with_columns(pl.when(~is_linked).then(email), customer_id=keys, stated_at="ordered_at")
    details = ["email", "customer_name", "accepts_marketing"]
    stated = stated.filter(key.is_not_null(), pl.any_horizontal(pl.col(details).is_not_null()))
    latest = stated.group_by(key, *details, maintain_order=True).agg(pl.max("stated_at"))
    return conform(latest, TABLES["contacts"])


def _own_lines(orders: pl.DataFrame) -> pl.DataFrame:
    """Units that came back are a line of their own, since a line is returned whole or not at all."""
    hashes = shard_hash(orders["customer_id"].fill_null(orders["order_id"]))
    lines = orders.with_columns(shard_hash=hashes).explode("lines", empty_as_null=False).unnest("lines")
    lines = lines.with_columns(
        refund=to_money(_REFUND),
        amount=to_money(pl.col("line_total")),
        returned=False,
        credit=False,
        void=pl.col("line_total") == 0,
    )
    units, back = pl.col("quantity"), pl.col("refunded_quantity")
    if lines["refunded_quantity"].count():
        lines = lines.with_row_index("line").with_columns(
            _REFUND.fill_null(scale_money(_AMOUNT, back / units))
        )
        is_split = ((back > 0) & (_REFUND < _AMOUNT)).fill_null(False)
        kept = lines.filter(is_split).with_columns(quantity=units - back, amount=_AMOUNT - _REFUND, refund=0)
        returned = lines.filter(is_split).with_columns(quantity=back, amount=_REFUND, returned=True)
        lines = pl.concat([lines.filter(~is_split), kept, returned], how="vertical_relaxed")
        lines = lines.sort("line", maintain_order=True)
    return conform(lines, _STATED_LINES)


def _amended_lines(orders: pl.DataFrame, superseded: pl.DataFrame) -> pl.DataFrame:
    """A posting without lines takes those of the export."""
    amendments = orders.select("status", "order_refund", replaced_by="order_key", amended_at="refunded_at")
    lines = superseded.join(amendments, on="replaced_by", maintain_order="left").with_columns(
        order_key="replaced_by", refunded_at=pl.coalesce("amended_at", "refunded_at")
    )
    return conform(lines, _STATED_LINES)


def _with_order_refunds(lines: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """What an order's refund has beyond its lines' own is shared by the merchandise that is left."""
    is_charge = charge_kinds(lines, settings.products).is_not_null()
    is_goods = ~pl.any_horizontal("credit", "void", is_charge)
    refunded = pl.when("returned").then(_AMOUNT).otherwise(_REFUND).fill_null(0)
    lines = lines.with_columns(
        left=pl.when(is_goods).then(_AMOUNT - refunded).fill_null(0),
        rest=to_money(pl.col("order_refund")) - refunded.sum().over("order_key"),
    )
    lines = lines.with_columns(pl.col("rest").clip(0, pl.col("left").sum().over("order_key")))
    share = spread(pl.col("rest"), pl.col("left"), "order_key")
    return lines.with_columns(refund=pl.when(share > 0).then(_REFUND.fill_null(0) + share).otherwise(_REFUND))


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
        stated=pl.coalesce(
            "imported_at", pl.col("import").replace_strict(times, return_dtype=pl.Float64)
        ).max()
    )
    stock = stock.join(stated, on="product_id", how="left", maintain_order="left")
    return stock.filter(pl.col("received") > pl.col("stated").fill_null(0))

"""Normalizes the tables beside the orders: the catalogue, customers, events, ratings and lists of returns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import polars as pl

from regulars.identity.descriptions import titles_of_all_sizes
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.normalize.listed_returns import without_repeats
from regulars.ingest.normalize.orders import with_full_names
from regulars.ingest.parsers.attributes import ATTRIBUTE
from regulars.ingest.parsers.formats import ParsedTable
from regulars.ingest.parsers.texts import NO_IDS
from regulars.ingest.readers.table import ROW
from regulars.reference.events import event_of
from regulars.schema import TABLES, TEXT, conform, to_money
from regulars.store.imports import StoredImports

Tables = dict[str, pl.DataFrame]

_CONTACT_DETAILS = ("email", "customer_name", "accepts_marketing", "country")


def normalize_side_tables(
    tables: Iterable[ParsedTable], stored: StoredImports, syncs: StoredImports, *, is_synced: bool = False
) -> tuple[list[ParsedTable], Tables]:
    """Each table with only the rows that were used; and the canonical tables that they make together."""
    normalizers = {
        "products": _products,
        "customers": _customers,
        "events": _events,
        "ratings": _ratings,
        "returns": _returns,
    }
    used, made = [], defaultdict(list)
    for table in tables:
        if table.plan.kind in normalizers:
            table, canonical = normalizers[table.plan.kind](table)
            if "products" in canonical and syncs.imports and not is_synced:
                table, canonical["products"] = _without_synced_values(table, canonical["products"], syncs)
            for name, rows in canonical.items():
                made[name].append(conform(rows, TABLES[name]))
        used.append(table)
    if "returns" in made:
        lists = [listed.with_columns(list=number) for number, listed in enumerate(made["returns"])]
        made["returns"] = [without_repeats(pl.concat(lists), "list")]
    if "contacts" in made and not is_synced:  # a sync sends only what has changed
        made["contacts"] = [_without_restated(contacts, stored) for contacts in made["contacts"]]
    return used, {name: pl.concat(found) for name, found in made.items()}


def _keeping(table: ParsedTable, condition: pl.Expr, reason: str) -> ParsedTable:
    kept = condition.fill_null(False)
    ids = [name for name in ("order_id", "customer_id", "product_id") if name in table.rows]
    others = table.rows.filter(~kept).select(ROW, *ids, reason=pl.lit(reason))
    return replace(table, rows=table.rows.filter(kept), left_out=(*table.left_out, others))


def _requiring(table: ParsedTable, *names: str, what: str) -> ParsedTable:
    """The first of these fields that a row has becomes its `names[0]`. Rows with none are left out."""
    table.plan.require(*names, what=what)
    rows = table.rows.with_columns(pl.coalesce(n for n in names if n in table.rows).alias(names[0]))
    return _keeping(table.with_rows(rows), pl.col(names[0]).is_not_null(), f"no {what.removeprefix('the ')}")


def _products(table: ParsedTable) -> tuple[ParsedTable, Tables]:
    table = _requiring(table, "product_id", "product_name", what="the product")
    if SET_ASIDE in table.rows:
        for reason in table.rows[SET_ASIDE].drop_nulls().unique():
            table = _keeping(table, pl.col(SET_ASIDE).ne_missing(reason), reason)
    rows = table.rows
    # Platforms write 0 for a parent whose variants hold the stock.
    if "stock" in rows and "parent_id" in rows:
        parents = rows.drop_nulls("stock").filter(pl.col("parent_id") != pl.col("product_id"))["parent_id"]
        is_a_parent = pl.col("product_id").is_in(parents.implode()) & pl.col("parent_id").ne_missing(
            pl.col("product_id")
        )
        has_options = pl.col("variant").is_not_null() if "variant" in rows else pl.lit(False)
        rows = rows.with_columns(pl.when(~is_a_parent | has_options | (pl.col("stock") > 0)).then("stock"))
    if "stock" in rows:
        in_stock = pl.col("stock") > 0
        rows = rows.with_columns(
            available=pl.min_horizontal("available", in_stock) if "available" in rows else in_stock
        )
    if "variant" in rows:  # an id for all sizes is no one variant, and has the stock of all
        is_shared = pl.col("variant").drop_nulls().n_unique().over("product_id") > 1
        if "stock" in rows:
            units = pl.col("stock").clip(0).sum().over("product_id")
            is_counted = pl.col("stock").is_not_null().all().over("product_id")
            rows = rows.with_columns(stock=pl.when(~is_shared).then("stock").when(is_counted).then(units))
        if "product_name" in rows:
            titles = titles_of_all_sizes(rows).cast(rows.select("product_id", "product_name").schema)
            rows = rows.update(titles, on="product_id")
        rows = rows.with_columns(pl.when(~is_shared).then("variant"))
    if "available" in rows:  # of a product's several rows, the last is believed
        rows = rows.sort(pl.col("available").fill_null(True), maintain_order=True)
    rows = rows.with_columns(to_money(pl.col("^(price|cost)$")))
    # A blank in a column that the file has is an answer, and lifts an earlier catalogue's restriction.
    lifted = pl.col("^(not_)?ships_to$").cast(pl.String).fill_null("")
    return table, {"products": rows.with_columns(lifted)}


def _without_synced_values(
    table: ParsedTable, products: pl.DataFrame, syncs: StoredImports
) -> tuple[ParsedTable, pl.DataFrame]:
    """A file has no date, and a sync sends only what changes, so it would not put an old file's values right."""
    synced, products = syncs.table("products"), conform(products, TABLES["products"])
    is_synced = pl.col("product_id").is_in(synced["product_id"].implode())
    has_cost = pl.col("product_id").is_in(synced.drop_nulls("cost")["product_id"].implode())
    if count := products.filter(is_synced)["product_id"].n_unique():
        note = f"The connected store's stock, prices and costs stand for {count:,} of these products."
        table = table.with_rows(table.rows, note)
    return table, products.with_columns(
        *(pl.when(~is_synced).then(name) for name in ("price", "stock", "available")),
        pl.when(~has_cost).then("cost"),
    )


def _customers(table: ParsedTable) -> tuple[ParsedTable, Tables]:
    table = _requiring(table, "customer_id", "email", "phone", what="the customer")
    # A list of customers shows how things stand on the day that it is imported.
    tables = {"contacts": with_full_names(table.rows).with_columns(stated_at=datetime.now(), listed=True)}
    own = {name: name.removeprefix(ATTRIBUTE) for name in table.rows.columns if name.startswith(ATTRIBUTE)}
    if not own:
        return table, tables
    long = table.rows.unpivot(list(own), index="customer_id", variable_name="attribute").drop_nulls()
    tables["attributes"] = long.with_columns(
        pl.col("attribute").replace({k: v.strip() for k, v in own.items()})
    )
    return table.with_rows(table.rows, f"Kept as attributes: {', '.join(own.values())}."), tables


def _without_restated(contacts: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """Blanks each detail that an earlier list already gave. Lists have no date, so a repeat would pass for news."""
    theirs = pl.col("listed") & pl.col("customer_id").is_in(contacts["customer_id"].implode())
    # A repeated no may be a second opt-out, which must never be lost.
    answer = pl.col("accepts_marketing")
    earlier = stored.table("contacts", theirs).with_columns(pl.when(answer).then(answer))
    for detail in _CONTACT_DETAILS:
        said = earlier.select("customer_id", detail, repeated=True).unique()
        contacts = contacts.join(said, on=["customer_id", detail], how="left", maintain_order="left")
        contacts = contacts.with_columns(pl.when(pl.col("repeated").is_null()).then(detail)).drop("repeated")
    return contacts


def _events(table: ParsedTable) -> tuple[ParsedTable, Tables]:
    has_sessions = "session_id" in table.rows
    if "event" not in table.rows and (has_sessions or "event" in table.plan.choices.map):
        views = table.rows.with_columns(event=pl.lit("view"))
        table = table.with_rows(views, "No column says what happened, so each row is a view.")
    else:
        table.plan.require("event", what="the kind of event")
    meanings = {word: event_of(word) for word in table.rows["event"].drop_nulls().unique()}
    rows = table.rows.with_columns(
        pl.col("event").replace_strict(meanings, default=None, return_dtype=pl.String)
    )
    is_known = pl.col("event").is_not_null()
    table = _keeping(table.with_rows(rows), is_known, "not a view, cart, favourite or purchase")
    if has_sessions:
        customer = pl.coalesce(pl.col("^(customer_id|email)$"), pl.lit(None, TEXT)).cast(TEXT)
        # Trackers write 0 for whoever is not signed in.
        table = table.with_rows(table.rows.with_columns(customer_id=pl.when(customer != "0").then(customer)))
        has_visitor = pl.coalesce("customer_id", "session_id").is_not_null()
        table = _keeping(table, has_visitor, "no customer or session")
    else:
        table = _requiring(table, "customer_id", "email", what="the customer")
    table = _requiring(table, "product_id", what="the product")
    if "product_name" not in table.rows:
        return table, {"events": table.rows}
    named = table.rows.select("product_id", "product_name").filter(~pl.col("product_name").is_in(NO_IDS))
    names = named.unique("product_id", keep="last", maintain_order=True)
    return table, {"events": table.rows, "browsed_names": names}


def _ratings(table: ParsedTable) -> tuple[ParsedTable, Tables]:
    table = _requiring(table, "customer_id", "email", what="the customer")
    table = _requiring(table, "product_id", what="the product")
    table = _requiring(table, "rating", what="the rating")
    return table, {"ratings": table.rows}


def _returns(table: ParsedTable) -> tuple[ParsedTable, Tables]:
    table = _requiring(table, "order_id", what="the order")
    if "product_id" not in table.rows:
        table = table.with_rows(
            table.rows, "No column names a product, so each listed order counts as wholly returned."
        )
    if "returned" in table.rows:
        table = _keeping(table, pl.col("returned"), "not marked as returned")
    source = pl.lit(table.plan.choices.source or "", TEXT)
    return table, {"returns": table.rows.with_columns(pl.col("^quantity$").abs(), source=source)}

"""The files beside the orders: the catalogue, customers, events, ratings and lists of returns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import polars as pl

from regulars.ingest.mapping.joins import Part
from regulars.ingest.mapping.plan import require
from regulars.ingest.normalize.orders import with_full_names
from regulars.ingest.normalize.returned import without_repeats
from regulars.ingest.parsers.texts import read_words, translate
from regulars.ingest.readers.table import ROW
from regulars.reference.countries import find_country
from regulars.reference.words import by_word, fold, folded_list
from regulars.schema import TABLES, TEXT, conform, to_money

Tables = dict[str, pl.DataFrame]

_EVENTS = {
    "view": "view, views, viewed, pv, click, view item, product view, product viewed, viewed product, page view",
    "cart": "cart, add to cart, added to cart, add cart, basket, add to basket, product added",
    "favourite": "favourite, favorite, fav, like, wishlist, wish list, add to wishlist, saved",
}
_EVENT_OF_WORD = by_word(_EVENTS)
_EVERYWHERE = folded_list("all, any, world, worldwide, everywhere, *")
_EU = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK"


def read_lists(parts: Sequence[Part]) -> defaultdict[str, list[pl.DataFrame]]:
    tables: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
    for part in parts:
        if part.plan.kind not in (None, "orders"):
            for name, table in _read_list(part).items():
                tables[name].append(conform(table, TABLES[name]))
    if tables["returns"]:
        lists = [listed.with_columns(list=number) for number, listed in enumerate(tables["returns"])]
        tables["returns"] = [without_repeats(pl.concat(lists), "list")]
    return tables


def _read_list(part: Part) -> Tables:
    """The canonical tables of a file that holds no orders. `part.rows` keeps the rows that were used."""
    readers = {
        "products": _products,
        "customers": _customers,
        "events": _events,
        "ratings": _ratings,
        "returns": _returns,
    }
    return readers[str(part.plan.kind)](part)


def _keep(part: Part, condition: pl.Expr, reason: str) -> None:
    kept = condition.fill_null(False)
    ids = [name for name in ("order_id", "customer_id", "product_id") if name in part.rows]
    part.left_out.append(part.rows.filter(~kept).select(ROW, *ids, reason=pl.lit(reason)))
    part.rows = part.rows.filter(kept)


def _need(part: Part, *names: str, what: str) -> None:
    """The first of these fields that a row has becomes its `names[0]`."""
    require(part.plan, set(part.rows.columns), *names, what=what)
    part.rows = part.rows.with_columns(pl.coalesce(n for n in names if n in part.rows).alias(names[0]))
    _keep(part, pl.col(names[0]).is_not_null(), f"no {what.removeprefix('the ')}")


def _products(part: Part) -> Tables:
    for name in ("ships_to", "not_ships_to"):
        if header := part.plan.header(name):
            column = part.plan.table.column(header)
            codes = translate(column, _country_list, pl.String())
            column.refuse(
                codes.is_null() & column.values.is_not_null(), "is not a list of countries, such as DE;FR"
            )
            part.rows = part.rows.with_columns(column.expand(codes).alias(name))
    _need(part, "product_id", "product_name", what="the product")
    rows = part.rows
    if "stock" in rows:
        in_stock = pl.col("stock") > 0
        rows = rows.with_columns(
            available=pl.min_horizontal("available", in_stock) if "available" in rows else in_stock
        )
    if "price" in rows:
        rows = rows.with_columns(to_money(pl.col("price")))
    # A blank in a column that the file has is an answer, and lifts an earlier catalogue's restriction.
    lifted = [
        pl.col(name).cast(pl.String).fill_null("") for name in ("ships_to", "not_ships_to") if name in rows
    ]
    return {"products": rows.with_columns(lifted)}


def _country_list(text: str) -> str | None:
    if fold(text) in _EVERYWHERE:
        return "*"
    names = [text] if find_country(text) else [name for name in re.split("[;,|/]", text) if name.strip()]
    codes = [_EU.replace(" ", ";") if fold(name) == "eu" else find_country(name.strip()) for name in names]
    return None if None in codes else ";".join(sorted(map(str, codes)))


def _customers(part: Part) -> Tables:
    table = part.plan.table
    mapped = {header for headers in part.plan.columns.values() for header in headers}
    own = [name for name in table.header if name not in mapped and not table.cells.schema[name].is_nested()]
    values = {str(position): read_words(table.column(name)) for position, name in enumerate(own)}
    part.rows = part.rows.with_columns(**values)
    _need(part, "customer_id", "email", "phone", what="the customer")
    # A list of customers shows how things stand on the day that it is imported.
    tables = {"contacts": with_full_names(part.rows).with_columns(stated_at=datetime.now(), listed=True)}
    if own:
        long = part.rows.unpivot(list(values), index="customer_id", variable_name="attribute").drop_nulls()
        tables["attributes"] = long.with_columns(
            pl.col("attribute").replace(dict(zip(values, map(str.strip, own), strict=True)))
        )
        part.plan.notes.append(f"Kept as attributes: {', '.join(own)}.")
    return tables


def _events(part: Part) -> Tables:
    require(part.plan, set(part.rows.columns), "event", what="the kind of event")
    meanings = {word: _EVENT_OF_WORD.get(fold(word)) for word in part.rows["event"].drop_nulls().unique()}
    part.rows = part.rows.with_columns(
        pl.col("event").replace_strict(meanings, default=None, return_dtype=pl.String)
    )
    _keep(part, pl.col("event").is_not_null(), "not a view, cart or favourite")
    _need(part, "customer_id", "email", what="the customer")
    _need(part, "product_id", what="the product")
    return {"events": part.rows}


def _ratings(part: Part) -> Tables:
    _need(part, "customer_id", "email", what="the customer")
    _need(part, "product_id", what="the product")
    _need(part, "rating", what="the rating")
    return {"ratings": part.rows}


def _returns(part: Part) -> Tables:
    _need(part, "order_id", what="the order")
    if "product_id" not in part.rows:
        part.plan.notes.append("No column names a product, so each listed order counts as wholly returned.")
    if "returned" in part.rows:
        _keep(part, pl.col("returned"), "not marked as returned")
    units = [pl.col("quantity").abs()] if "quantity" in part.rows else []
    return {"returns": part.rows.with_columns(*units, source=pl.lit(part.plan.choices.source or "", TEXT))}

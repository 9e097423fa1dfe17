"""A shop's money: the currencies that it has had, its catalogues' prices, and how much it holds in all.

After a change of currency, everything is converted from the currency that the shop had when it came: orders
at the rate of their day, and a catalogue at that of its import. An import's account and the rates given to it
stay in the currency of that import.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import polars as pl

from regulars.errors import RegularsError
from regulars.reference.exchange_rates import (
    MOST_MONEY,
    gross_money,
    has_rate,
    in_shop_currency,
    rate_on,
    require_within_limit,
    with_rates,
)
from regulars.schema import TIME
from regulars.store.currencies import currencies_had, first_currency, shop_currency, user_rates
from regulars.store.database.manifest import Entry, Manifest
from regulars.store.database.storefront.journal import ORDER, Posting, read_postings
from regulars.store.folder import Draft
from regulars.store.imports import StoredImports, line_files
from regulars.store.settings import Settings

_NO_CURRENCY = ""
_POSTED_MONEY = pl.Struct(
    {"currency": pl.String, "status": pl.String, "lines": pl.List(pl.Struct({"line_total": pl.Float64}))}
)


def record_money(manifest: Manifest, settings: Settings, imports: Sequence[Entry]) -> None:
    """Adds to the imports' entries a `currency` setting that is new to them, and any total that they lack.

    An import that has no currency yet takes the shop's first, so that a later change converts it.
    """
    new = [settings.currency] if settings.currency not in (None, *currencies_had(imports)) else []
    totals = {entry.path.name: _gross_of(entry) for entry in imports if "gross_money" not in entry.details}
    if not imports or not (new or totals):
        return
    with manifest.editing_imports() as entries:
        for folder, details in entries.items():
            details["currency"] = details["currency"] or first_currency(imports) or settings.currency
            details["later_currencies"] = [*details.get("later_currencies", []), *new]
            if folder in totals:
                details["gross_money"] = totals[folder]


def listed_products(stored: StoredImports, settings: Settings) -> pl.DataFrame:
    """The catalogues' rows. Money in another currency, or in a former one, is converted as of its import."""
    listed = stored.table("products")
    converted = (_standing_money(listed, name, stored.imports, settings) for name in ("price", "cost"))
    return (listed.with_columns(converted) if listed.height else listed).drop("currency", "imported_at")


def _standing_money(
    listed: pl.DataFrame, name: str, imports: Sequence[Entry], settings: Settings
) -> pl.Series:
    """The catalogues' column in the shop's currency, and null where a later import states it anew."""
    shop, number = shop_currency(settings, imports), pl.col("import")
    standing = number == number.filter(pl.col(name).is_not_null()).max().over("product_id")
    listed = listed.select(number, pl.when(standing).then(pl.col(name, "currency")).name.keep())
    stating = set(listed.drop_nulls(name)["import"])
    entries = [entry for entry in imports if entry.number in stating]
    if not shop or not entries:
        return listed[name]
    currencies = {entry.number: entry.details["currency"] or first_currency(imports) for entry in entries}
    times = {entry.number: datetime.fromisoformat(entry.created_at) for entry in entries}
    money = listed.select(
        name,
        currency=pl.coalesce(
            "currency", number.replace_strict(currencies, default=None, return_dtype=pl.String)
        ),
        ordered_at=number.replace_strict(times, default=None, return_dtype=TIME),
    )
    # A sync cannot ask for a rate, and must not stop. Its prices are unknown until there is one.
    rates, is_synced = user_rates(settings, imports), listed["import"].is_in(_synced(entries))
    unrated = [code for code in money["currency"].drop_nulls().unique() if not has_rate(code, shop, rates)]
    waits = is_synced & money["currency"].is_in(unrated).fill_null(False)
    money, _ = with_rates(money.select(pl.when(~waits).then(pl.all()).name.keep()), shop, rates)
    converted = pl.when(pl.col(name).is_not_null()).then(in_shop_currency(money, name))
    return money.select(converted.alias(name)).to_series()


def _synced(imports: Sequence[Entry]) -> list[int]:
    return [entry.number for entry in imports if "cursors" in entry.details]


def require_catalogue_rates(draft: Draft, settings: Settings, earlier: Sequence[Entry], number: int) -> None:
    """Refuses a written import after which a build could not convert the catalogues' prices and costs."""
    imports = [*earlier, Entry(number, draft.path, settings.clock().isoformat(), draft.details)]
    if "products" in draft.details["tables"] or not shop_currency(settings, earlier):
        listed_products(StoredImports(imports), settings)


def limit_imported(draft: Draft, manifest: Manifest, settings: Settings, earlier: Sequence[Entry]) -> None:
    """Refuses a written import that would take the shop beyond the limit on money."""
    imports = [*earlier, Entry(0, draft.path, "", draft.details)]
    with manifest.writing() as database:
        _limit(database, settings, imports)


def limit_posted(
    postings: Sequence[Posting], settings: Settings, imports: Sequence[Entry], database: sqlite3.Connection
) -> None:
    """Refuses orders, just added in this transaction, that take the shop beyond the limit on money."""
    orders = pl.Series(
        [json.dumps(posting.body) for posting in postings if posting.kind == ORDER], dtype=pl.String
    )
    if totals := _posted_totals(orders):
        change = """
            INSERT INTO posted_money VALUES (?, ?)
            ON CONFLICT (currency) DO UPDATE SET most = most + excluded.most"""
        database.executemany(change, totals.items())
        _limit(database, settings, imports)


def _limit(database: sqlite3.Connection, settings: Settings, imports: Sequence[Entry]) -> None:
    """`posted_money` only ever grows, by retries too. The orders themselves are read once it is too much.

    An upgraded shop starts with far too much there, and so has its orders read the first time.
    """
    imported = defaultdict[str, float](float)
    for entry in imports:
        imported[entry.details["currency"] or _NO_CURRENCY] += _gross_of(entry)

    def total(posted: Mapping[str, float]) -> float:
        return _converted(imported, settings, imports) + _converted(posted, settings, imports)

    if total(dict(database.execute("SELECT currency, most FROM posted_money"))) > MOST_MONEY:
        posted = _posted_totals(read_postings(database, [ORDER])["body"])
        require_within_limit(total(posted), shop_currency(settings, imports))
        database.execute("DELETE FROM posted_money")
        database.executemany("INSERT INTO posted_money VALUES (?, ?)", posted.items())


def _posted_totals(bodies: pl.Series) -> dict[str, float]:
    """By currency, of the orders that are not cancelled."""
    orders = bodies.str.json_decode(_POSTED_MONEY).struct.unnest().remove(status="cancelled")
    amount = pl.col("lines").list.eval(pl.element().struct.field("line_total").abs()).list.sum()
    return dict(orders.group_by(pl.col("currency").fill_null(_NO_CURRENCY)).agg(amount.sum()).rows())


def _converted(totals: Mapping[str, float], settings: Settings, imports: Sequence[Entry]) -> float:
    """At today's rates, but never less than as written. A build asks for a rate that is missing."""
    shop, rates, result = shop_currency(settings, imports), user_rates(settings, imports), 0.0
    for currency, amount in totals.items():
        own, rate = currency or first_currency(imports), 1.0
        if own and shop and own != shop and amount:
            with suppress(RegularsError):
                rate = rate_on(own, shop, settings.clock().date(), rates)
        result += amount * max(rate, 1)
    return result


def _gross_of(entry: Entry) -> float:
    """In the import's own currency. Formats 1 and 2 did not record it."""
    if "gross_money" in entry.details:
        return float(entry.details["gross_money"])
    return sum(map(gross_money, line_files(entry)))

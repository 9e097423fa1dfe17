"""Settles the shop's currency during an import, and gives every new line its rate."""

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.currencies import currency_code
from regulars.ingest.exchange import UserRates, with_rates
from regulars.ingest.joins import Part
from regulars.schema import TEXT


def stated_currency(established: str | None, option: str | None) -> str | None:
    wanted = currency_code(option) if option else established
    if established not in (None, wanted):
        raise RegularsError(
            f"The shop's currency is {established}. To change it, set `currency` in regulars.toml."
        )
    return wanted


def commonest_currency(files: list[Part], *, shop_has_lines: bool) -> str | None:
    """For a shop that has no currency yet."""
    named = [part.rows["currency"].drop_nulls() for part in files if "currency" in part.rows]
    counts = pl.concat([pl.Series("currency", dtype=TEXT), *named]).value_counts()
    if counts.is_empty():
        return None
    currency: str = counts.sort("count", "currency", descending=[True, False])["currency"][0]
    if shop_has_lines or sum(map(bool, map(len, named))) < len(files):
        raise RegularsError(
            f"Some of the shop's orders are in {currency}, and others name no currency. "
            f"Say what those are in, as in --shop-currency {currency}."
        )
    return currency


def convert(part: Part, currency: str, rates: UserRates) -> None:
    own = pl.col("currency") if "currency" in part.rows else pl.lit(None, TEXT).alias("currency")
    if blank := part.rows.select((own.is_null() & ~pl.col("void")).sum()).item():
        part.plan.notes.append(f"{blank:,} rows name no currency, and were taken to be in {currency}.")
    part.rows, notes = with_rates(part.rows.with_columns(own.fill_null(currency)), currency, rates)
    part.plan.notes += notes

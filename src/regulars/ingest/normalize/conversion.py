"""Settles the shop's currency during an import, and gives every new line its rate."""

from functools import partial

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.mapping.joins import Part
from regulars.ingest.parsers.currencies import currency_code
from regulars.ingest.whole import Whole
from regulars.messages import Option
from regulars.reference.exchange_rates import UserRates, with_rates
from regulars.schema import TEXT


def stated_currency(established: str | None, option: str | None) -> str | None:
    wanted = currency_code(option) if option else established
    if established not in (None, wanted):
        raise RegularsError(
            f"The shop's currency is {established}. To change it, set `currency` in regulars.toml."
        )
    return wanted


def commonest_currency(files: list[Part], whole: Whole, *, shop_has_lines: bool) -> str | None:
    """For a shop that has no currency yet."""
    counts = [pl.DataFrame(schema={"currency": TEXT, "count": pl.Int64, "file": pl.Int64})]
    for part in files:
        named = part.rows.get_column("currency", default=pl.Series("currency", [None], TEXT))
        counts.append(named.value_counts().with_columns(file=part.position))
    evidence = pl.concat(counts, how="vertical_relaxed")
    return whole.settle("shop's currency", evidence, partial(_commonest, shop_has_lines))


def _commonest(shop_has_lines: bool, counts: pl.DataFrame) -> str | None:
    named = counts.drop_nulls("currency")
    if named.is_empty():
        return None
    totals = named.group_by("currency").agg(pl.sum("count"))
    currency: str = totals.sort("count", "currency", descending=[True, False])["currency"][0]
    if shop_has_lines or named["file"].n_unique() < counts["file"].n_unique():
        raise QuestionError(
            f"Some of the shop's orders are in {currency}, and others name no currency. "
            "Say what those are in with ",
            Option("shop_currency", currency),
            ".",
        )
    return currency


def convert(part: Part, currency: str, rates: UserRates) -> None:
    own = pl.col("currency") if "currency" in part.rows else pl.lit(None, TEXT).alias("currency")
    whole, unnamed = part.plan.table.whole, part.rows.select((own.is_null() & ~pl.col("void")).sum()).item()
    if blank := whole.count_for_note("no currency", unnamed):
        part.plan.notes.append(f"{blank:,} rows name no currency, and were taken to be in {currency}.")
    part.rows, _ = with_rates(part.rows.with_columns(own.fill_null(currency)), currency, rates)
    latest = part.rows.group_by("currency").agg(pl.max("ordered_at"))
    part.plan.notes += whole.settle("rates", latest, partial(_notes, currency, rates), only_for_notes=True)


def _notes(currency: str, rates: UserRates, latest: pl.DataFrame) -> list[str]:
    return with_rates(latest, currency, rates)[1]

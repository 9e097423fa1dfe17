"""Decides the shop's currency during an import, and gives every new line its rate."""

from collections import Counter

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.parsers.currencies import currency_code
from regulars.messages import Option, Setting
from regulars.reference.exchange_rates import with_rates
from regulars.schema import TEXT


def stated_currency(established: str | None, option: str | None) -> str | None:
    wanted = currency_code(option) if option else established
    if established not in (None, wanted):
        raise RegularsError(
            f"The shop's currency is {established}. To change it, set ", Setting("currency"), "."
        )
    return wanted


def count_currencies(rows: pl.DataFrame) -> Counter[str]:
    """The rows in each currency that is named."""
    return Counter(
        dict(rows["currency"].drop_nulls().value_counts().iter_rows()) if "currency" in rows else {}
    )


def commonest_currency(exports: list[Counter[str]], *, shop_has_lines: bool) -> str | None:
    """For a shop that has no currency yet, from each export's `count_currencies`."""
    totals = sum(exports, Counter[str]())
    currency = max(sorted(totals), key=totals.__getitem__, default=None)
    if currency and (shop_has_lines or not all(exports)):
        raise QuestionError(
            f"Some of the shop's orders are in {currency}, and others name no currency. "
            "Say what those are in with ",
            Option("shop_currency", currency),
            ".",
        )
    return currency


def convert(plan: Plan, lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The lines with `currency` and `rate`; and statistics for `conversion_notes`."""
    if plan.shop_currency is None:
        return lines, None
    lines = lines if "currency" in lines else lines.with_columns(currency=pl.lit(None, TEXT))
    stats = lines.group_by("currency").agg(pl.max("ordered_at"), count=(~pl.col("void")).sum())
    lines = lines.with_columns(pl.col("currency").fill_null(plan.shop_currency))
    return with_rates(lines, plan.shop_currency, plan.rates)[0], stats.cast({"currency": pl.String})


def conversion_notes(plan: Plan, stats: list[pl.DataFrame]) -> list[str]:
    if plan.shop_currency is None or not stats:
        return []
    latest = pl.concat(stats)
    _, notes = with_rates(latest, plan.shop_currency, plan.rates)
    if blank := latest.filter(pl.col("currency").is_null())["count"].sum():
        return [f"{blank:,} rows name no currency, and were taken to be in {plan.shop_currency}.", *notes]
    return notes

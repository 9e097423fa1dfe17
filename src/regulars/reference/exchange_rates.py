"""Exchange rates: the user's own, or else the European Central Bank's on the day of the order."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.messages import Option
from regulars.schema import DAY, MONEY_UNIT, scale_money

Rate = float | Mapping[date, float]  # always, or from each day on


class RateIn(NamedTuple):
    """A rate that is not known to be in the shop's present currency."""

    rate: Rate
    currencies: tuple[str, ...]  # those that it may have been written for


UserRates = Mapping[str, Rate | RateIn]

# Sums of money are 64-bit integers, which wrap at 9.2e14. A refunded amount counts as a sale and as a return.
MOST_MONEY = 4e14


@cache
def _ecb() -> Any:
    from currency_converter import CurrencyConverter

    # Weekends and holidays take the rate of the working day before.
    return CurrencyConverter(
        fallback_on_missing_rate=True,
        fallback_on_missing_rate_method="last_known",
        fallback_on_wrong_date=True,
    )


def with_rates(lines: pl.DataFrame, shop: str, user_rates: UserRates) -> tuple[pl.DataFrame, list[str]]:
    """The lines with the `rate` that converts each to the shop's currency, and notes on what was done."""
    foreign = lines.filter(pl.col("currency") != shop).select("currency", DAY).drop_nulls().unique()
    lines = lines.drop("rate", strict=False)
    if foreign.is_empty():
        return lines, []
    rates = [rate_on(currency, shop, on, user_rates) for currency, on in foreign.iter_rows()]
    latest = foreign.group_by("currency").agg(pl.max("day")).sort("currency")
    notes = [_note(currency, shop, on, user_rates) for currency, on in latest.iter_rows()]
    table = foreign.with_columns(rate=pl.Series(rates, dtype=pl.Float64))
    joined = lines.with_columns(DAY).join(table, on=["currency", "day"], how="left", maintain_order="left")
    require_within_limit(gross_money(joined), shop)
    return joined.drop("day"), notes


def rate_on(currency: str, shop: str, day: date, user_rates: UserRates) -> float:
    given = user_rates.get(currency)
    if isinstance(given, RateIn):
        if len(given.currencies) > 1:
            raise RegularsError(
                f"The shop's currency has changed, so the rate for {currency} under [rates] may be in "
                f"{' or '.join(given.currencies)}. Say which at the top of regulars.toml: "
                + " or ".join(f'rates_currency = "{code}"' for code in given.currencies)
                + "."
            )
        others = {code: rate for code, rate in user_rates.items() if code != currency}
        # Where the way through a former currency lacks a rate, the ECB may have a direct one.
        with suppress(QuestionError) if currency in _ecb().currencies else nullcontext():
            return _on(given.rate, day) * rate_on(given.currencies[0], shop, day, others)
    elif given is not None:
        return _on(given, day)
    if not {currency, shop} <= _ecb().currencies:
        raise QuestionError(
            f"There is no ECB rate from {currency} to {shop}. Say what one {currency} is worth in {shop} with ",
            Option("rates", {currency: 0.25}),
            f", or write {currency} = 0.25 under [rates] in regulars.toml.",
        )
    return float(_ecb().convert(1, currency, shop, date=day))


def _on(rate: Rate, day: date) -> float:
    if isinstance(rate, Mapping):
        return rate[max((start for start in rate if start <= day), default=min(rate))]
    return rate


def _note(currency: str, shop: str, latest_order: date, user_rates: UserRates) -> str:
    if currency in user_rates:
        return f"{currency} was converted to {shop} at the rate that you gave."
    note = f"{currency} was converted to {shop} at the ECB rate of each order's date."
    last_rate = min(_ecb().bounds[code].last_date for code in (currency, shop))
    if latest_order > last_rate:
        note += f" The rate table ends on {last_rate}; newer orders use its last rate."
    return note


def gross_money(lines: pl.DataFrame) -> float:
    """All the lines' money without its signs, as written or converted, whichever is more. No sum exceeds it."""
    rate = pl.col("rate").fill_null(1).clip(1) if "rate" in lines else 1
    names = [name for name in ("amount", "discount", "refund", "cost") if name in lines]
    sums = (lines.select((pl.col(name).cast(pl.Float64).abs() * rate).sum()).item() for name in names)
    return float(sum(sums) / MONEY_UNIT)


def require_within_limit(gross: float, currency: str | None) -> None:
    if gross > MOST_MONEY:
        raise RegularsError(
            f"The shop's amounts would come to {gross:,.0f}{f' {currency}' if currency else ''}, and it can add "
            f"up at most {MOST_MONEY:,.0f}. Check that they are prices and that the rates are right. If they are, "
            "choose a currency with larger units, or keep fewer orders in one shop."
        )


def in_shop_currency(lines: pl.DataFrame, name: str) -> pl.Expr:
    if name not in lines:
        return pl.lit(0, pl.Int64)
    money = pl.col(name).fill_null(0)
    return scale_money(money, pl.col("rate").fill_null(1)) if "rate" in lines else money

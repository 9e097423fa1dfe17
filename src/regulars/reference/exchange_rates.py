"""Exchange rates: the user's own, or else the European Central Bank's on the day of the order."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.messages import Action, Hint, Message, Option, Setting
from regulars.reference.rate_tables import FetchedRates, RateTable, ecb_table
from regulars.schema import DAY, MONEY_UNIT, scale_money

Rate = float | Mapping[date, float]  # always, or from each day on


class RateIn(NamedTuple):
    """A rate that is not known to be in the shop's present currency."""

    rate: Rate
    currencies: tuple[str, ...]  # those that it may have been written for


@dataclass(frozen=True)
class UserRates:
    """What a shop adds to the packaged table: the rates that it was given, and a table that it fetched."""

    given: Mapping[str, Rate | RateIn] = field(default_factory=dict)
    fetched: FetchedRates | None = None

    @property
    def ecb(self) -> RateTable:
        return ecb_table(self.fetched)


# Sums of money are 64-bit integers, which wrap at 9.2e14. A refunded amount counts as a sale and as a return.
MOST_MONEY = 4e14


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
    given = user_rates.given.get(currency)
    if isinstance(given, RateIn):
        if len(given.currencies) > 1:
            raise RegularsError(
                f"The shop's currency has changed, so the rate for {currency} may be in "
                f"{' or '.join(given.currencies)}. Say which with ",
                Setting("rates_currency", " or ".join(f'rates_currency = "{c}"' for c in given.currencies)),
                ".",
            )
        others = {code: rate for code, rate in user_rates.given.items() if code != currency}
        # Where the way through a former currency lacks a rate, the ECB may have a direct one.
        with suppress(QuestionError) if currency in user_rates.ecb else nullcontext():
            return _on(given.rate, day) * rate_on(
                given.currencies[0], shop, day, replace(user_rates, given=others)
            )
    elif given is not None:
        return _on(given, day)
    if currency not in user_rates.ecb or shop not in user_rates.ecb:
        raise QuestionError(
            f"There is no ECB rate from {currency} to {shop}. Say what one {currency} is worth in {shop} under ",
            Setting("[rates]", f"{currency} = 0.25"),
            Hint(", or with ", Option("rates", {currency: 0.25})),
            ".",
        )
    return user_rates.ecb.rate(currency, shop, day)


def has_rate(currency: str, shop: str, user_rates: UserRates) -> bool:
    try:
        return currency == shop or bool(rate_on(currency, shop, date.today(), user_rates))
    except QuestionError:
        return False


def _on(rate: Rate, day: date) -> float:
    if isinstance(rate, Mapping):
        return rate[max((start for start in rate if start <= day), default=min(rate))]
    return rate


def _note(currency: str, shop: str, latest_order: date, user_rates: UserRates) -> str:
    if currency in user_rates.given:
        return f"{currency} was converted to {shop} at the rate that you gave."
    note = f"{currency} was converted to {shop} at the ECB rate of each order's date."
    last_rate = min(map(user_rates.ecb.last_day_of, (currency, shop)))
    if latest_order <= last_rate:
        return note
    note += f" The rate table ends on {last_rate}; newer orders use its last rate."
    is_discontinued = last_rate < user_rates.ecb.last_day
    return (
        note
        if is_discontinued
        else Message(note, Hint(" Fetch the current one with ", Action("update_rates"), "."))
    )


def listed_rates(shop: str | None, user_rates: UserRates) -> pl.DataFrame:
    """The user's rates, each with its first `day` if it has one; then the ECB's of the table's last `day`."""
    rows = []
    for currency, given in sorted(user_rates.given.items()):
        rate, base = (
            (given.rate, " or ".join(given.currencies)) if isinstance(given, RateIn) else (given, shop)
        )
        dated = sorted(rate.items()) if isinstance(rate, Mapping) else [(None, rate)]
        rows += [(currency, value, base, day, "yours") for day, value in dated]
    ecb = user_rates.ecb
    last_day = ecb.last_day
    current = sorted(code for code in ("EUR", *ecb.rates) if ecb.last_day_of(code) == last_day)
    base = shop if shop in current else "EUR"
    others = (code for code in current if code != base and code not in user_rates.given)
    rows += [(code, ecb.rate(code, base, last_day), base, last_day, "ECB") for code in others]
    schema = {
        "currency": pl.String,
        "rate": pl.Float64,
        "in_currency": pl.String,
        "day": pl.Date,
        "source": pl.String,
    }
    return pl.DataFrame(rows, pl.Schema(schema), orient="row")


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

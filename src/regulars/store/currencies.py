"""The shop's currency, those that it has had, and the rates that its owner gave."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import chain

import polars as pl

from regulars.reference.exchange_rates import Rate, RateIn, UserRates, with_rates
from regulars.store.database.manifest import Entry
from regulars.store.settings import Settings


def shop_currency(settings: Settings, imports: Sequence[Entry]) -> str | None:
    return settings.currency or (imports[-1].details["currency"] if imports else None)


def first_currency(imports: Sequence[Entry]) -> str | None:
    """The currency of the amounts that were imported before the shop had one."""
    return next(filter(None, (entry.details["currency"] for entry in imports)), None)


def currencies_had(imports: Sequence[Entry]) -> set[str]:
    listed = ([entry.details["currency"], *entry.details.get("later_currencies", ())] for entry in imports)
    return set(filter(None, chain.from_iterable(listed)))


def user_rates(settings: Settings, imports: Sequence[Entry]) -> UserRates:
    """The rates given to imports, and over them those in the settings, each in the currency it was written for."""
    shop = shop_currency(settings, imports)
    given: list[tuple[str, Rate, Set[str | None]]] = [
        (code, rate, {entry.details["currency"] or first_currency(imports) or shop})
        for entry in imports
        for code, rate in entry.details["rates"].items()
    ]
    bases = {settings.rates_currency} if settings.rates_currency else {shop, *currencies_had(imports)}
    # No currency has a rate in itself but 1.
    given += [(code, rate, bases if rate == 1 else bases - {code}) for code, rate in settings.rates.items()]
    rates: dict[str, Rate | RateIn] = {}
    for code, rate, candidates in given:
        written_in = tuple(sorted(filter(None, candidates)))
        if code != shop and written_in:
            rates[code] = rate if written_in == (shop,) else RateIn(rate, written_in)
        elif len(written_in) == 1 and written_in != (shop,):  # it says what the former currency is worth now
            rates[written_in[0]] = (
                {d: 1 / r for d, r in rate.items()} if isinstance(rate, Mapping) else 1 / rate
            )
    return UserRates(rates, settings.fetched_rates)


def at_current_rates(
    lines: pl.DataFrame,
    settings: Settings,
    imports: Sequence[Entry],
    fallback: Mapping[str, Rate] | None = None,
) -> pl.DataFrame:
    """Imports store their lines' rates. They are worked out again if the settings or the ECB's table have changed."""
    shop, used = shop_currency(settings, imports), {entry.details["currency"] for entry in imports}
    has_changed = settings.rates or used - {None, shop}
    if shop is None or not (has_changed or settings.fetched_rates):
        return lines
    rates = user_rates(settings, imports)
    rates = replace(rates, given={**(fallback or {}), **rates.given})
    lines = lines.with_columns(pl.col("currency").fill_null(first_currency(imports) or shop))
    converted, _ = with_rates(lines, shop, rates)
    if "rate" not in converted:
        return converted.with_columns(rate=pl.lit(None, pl.Float64))
    # A newer table is no reason to move a line from the rate of its own import to that of a later one.
    stays = pl.col("currency").is_in([] if has_changed else list(rates.given))
    return converted.with_columns(
        rate=pl.when(stays).then(lines.get_column("rate", default=None)).otherwise("rate")
    )

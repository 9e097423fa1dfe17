"""The finding about rising or falling revenue, checked against the latest month and the forecast."""

import polars as pl

from regulars.reference.money_text import roughly
from regulars.report.contents import Contents
from regulars.report.findings.facts import (
    MIN_COUNT,
    NOTABLE_SHARE,
    OPPORTUNITY,
    Facts,
    Finding,
    rests_on_one_order,
)
from regulars.report.formatting import month_name, percent

_TURN = 0.15  # by which the latest month must go the other way


def revenue_trend(shop: Facts) -> Finding | None:
    """Three full months against the same months a year earlier, or else against the three before."""
    months = shop.contents.covered_months.filter(~pl.col("partial"))
    if months.height < 6:
        return None
    is_yearly = months.height >= 15
    periods = months.tail(3), months.slice(-15 if is_yearly else -6, 3)
    if not all(_is_comparable(period, shop.contents) for period in periods):
        return None
    now, before = (float(period["net_revenue"].sum()) for period in periods)
    change, rising = now / before - 1, now > before
    largest = shop.largest("net", pl.col("month").is_in(periods[not rising]["month"].implode()))
    if abs(change) < NOTABLE_SHARE or rests_on_one_order(abs(now - before), largest):
        return None
    span, earlier = (f"{month_name(p['month'][0])} to {month_name(p['month'][-1])}" for p in periods)
    detail = [f"{span} brought {shop.money(now)}, against {shop.money(before)} in {earlier}."]
    turn = _turn(*periods, rising=rising, is_yearly=is_yearly)
    outlook, goes_on = _outlook(shop, now, rising=rising, is_yearly=is_yearly)
    if not is_yearly:
        detail.append("The season may explain it: there is no earlier year to compare with.")
    if turn:
        action = "Find out what changed in the last two months before you plan on this going on."
    elif not goes_on:
        action = "Plan stock and spending on the forecast, and not on these months."
    else:
        action = _action(*periods, rising=rising)
    holds = goes_on and not turn
    return Finding(
        "Revenue",
        ("good" if rising else "warning") if holds else "neutral",
        f"Revenue is {'up' if rising else 'down'} {percent(abs(change))} on "
        + ("a year earlier" if is_yearly else "the three months before")
        + (f", but has {'fallen' if rising else 'risen'} lately" if turn else ""),
        " ".join(filter(None, [*detail, turn, outlook])),
        action,
        abs(now - before) * (4 if is_yearly and goes_on else 4 * OPPORTUNITY),
    )


def _turn(now: pl.DataFrame, before: pl.DataFrame, *, rising: bool, is_yearly: bool) -> str | None:
    """Says so if the latest month went the other way, unless it did that a year earlier too."""
    revenue, earlier = now["net_revenue"].to_numpy(), before["net_revenue"].to_numpy()
    since = int(revenue.argmax() if rising else revenue.argmin())
    change = revenue[-1] / revenue[since]
    beyond_season = change / (earlier[-1] / earlier[since]) if is_yearly else change
    if min((1 - ratio) * (1 if rising else -1) for ratio in (change, beyond_season)) < _TURN:
        return None
    start, *later = (month_name(month) for month in now["month"][since:])
    moves = (
        f"{month} was {percent(abs(ratio - 1))} {'above' if ratio > 1 else 'below'}"
        for month, ratio in zip(later, revenue[since + 1 :] / revenue[since], strict=True)
    )
    return f"Against {start}, {' and '.join(moves)}."


def _outlook(shop: Facts, now: float, *, rising: bool, is_yearly: bool) -> tuple[str | None, bool]:
    """The forecast in a sentence, and whether it lets the change stand."""
    forecast = shop.contents.revenue_forecast
    if forecast.obstacle:
        return None, True
    ahead = forecast.quarter()[-1]
    sentence = f"For the next 90 days, expect about {shop.money(roughly(ahead['forecast']), 0)}"
    if not is_yearly:
        change = ahead["forecast"] / now - 1
        return f"{sentence}.", (change if rising else -change) > -_TURN
    if (last_year := ahead["last_year"] or 0) <= 0:
        return f"{sentence}.", True
    return f"{sentence}; last year's brought {shop.money(last_year, 0)}.", (
        ahead["forecast"] > last_year
    ) == rising


def _action(now: pl.DataFrame, before: pl.DataFrame, *, rising: bool) -> str:
    buyers = {
        "new_revenue": "new customers",
        "returning_revenue": "returning customers",
        "guest_revenue": "guests",
    }
    changes = {
        name: float(now[column].sum()) - float(before[column].sum()) for column, name in buyers.items()
    }
    ranked = sorted(changes, key=changes.__getitem__)
    advice = "Keep up what brought it" if rising else "Look at what changed in stock, prices and advertising"
    if not now["customers"].sum():
        return f"{advice}."
    return f"{advice}: sales to {ranked[-1] + ' rose' if rising else ranked[0] + ' fell'} the most."


def _is_comparable(period: pl.DataFrame, contents: Contents) -> bool:
    """Whether a period has enough orders and no gap in the imports, which would look like a drop in sales."""
    first, last = period["month"][0], period["month"][-1]
    gaps = (gap for account in contents.accounts for gap in account.gaps)
    return (
        bool((period["net_revenue"] > 0).all())
        and period["orders"].sum() >= MIN_COUNT
        and not any(f"{start:%Y-%m}" <= last and f"{end:%Y-%m}" >= first for start, end in gaps)
    )

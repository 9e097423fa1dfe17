"""Findings about groups of customers."""

import polars as pl

from regulars.customers.lifecycle import SETTLED_DAYS, buys_once
from regulars.customers.rfmq import fitting_sample
from regulars.messages import counted
from regulars.reference.money_text import roughly
from regulars.report.findings.facts import (
    MIN_COUNT,
    NOTABLE_SHARE,
    OPPORTUNITY,
    Facts,
    Finding,
    rests_on_one_order,
)
from regulars.report.formatting import percent
from regulars.report.summaries import is_clearly_ahead, results_by_goal, summarize_forecast

_MIN_AUC = 0.7
_MIN_SHARE = 0.01  # of the shop's revenue, for a group to be worth a finding
_STILL_EXPECTED = 0.8  # of their former spend


def slipping_away(shop: Facts) -> Finding | None:
    return _inactive_stage(shop, "at risk", "Slipping away", ("is slipping away", "are slipping away"), 1)


def long_silent(shop: Facts) -> Finding | None:
    verbs = ("has long been silent", "have long been silent")
    return _inactive_stage(shop, "lapsed", "To win back", verbs, OPPORTUNITY)


def _inactive_stage(
    shop: Facts, name: str, topic: str, verbs: tuple[str, str], share: float
) -> Finding | None:
    """At stake is that `share` of what they would spend in a year at their old pace, less what is still expected."""
    if not (stage := shop.stages.get(name)):
        return None
    members = shop.customers.select("^(segment|monetary|frequency|tenure_days|expected_spend_365d)$").filter(
        segment=name
    )
    if _is_one_order(members) or (stage["revenue"] > 0 and stage["revenue_share"] < _MIN_SHARE):
        return None
    headline = counted(
        stage["customers"], *(f"good customer{s} {verb}" for s, verb in zip(("", "s"), verbs, strict=True))
    )
    if stage["revenue"] > 0:
        headline += f"; they spent {shop.money(stage['revenue'])}"
    detail = (
        f"Typically they placed {counted(round(stage['median_frequency']), 'order')}, and last bought "
        f"{counted(round(stage['median_recency']), 'day')} ago. Their lifecycle stage is “{name}”."
    )
    pace = float((members["monetary"] * 365 / members["tenure_days"].clip(365)).sum())
    expected = float(members["expected_spend_365d"].sum()) if "expected_spend_365d" in members else 0
    if expected > _STILL_EXPECTED * pace:  # such as those who buy in one season, or once a year
        return None
    if expected:
        before, ahead = (shop.money(roughly(amount), 0) for amount in (pace, expected))
        detail += f" They brought about {before} a year, and the forecast for the next is {ahead}."
    return Finding(topic, "warning", headline, detail, stage["action"], share * (pace - expected))


def _is_one_order(customers: pl.DataFrame) -> bool:
    spent = pl.col("monetary")
    return rests_on_one_order(
        *customers.select(spent.sum(), largest=(spent / pl.col("frequency")).max()).row(0)
    )


def champions(shop: Facts) -> Finding | None:
    stage = shop.stages.get("champions")
    if not stage or shop.totals.customers < MIN_COUNT or stage["revenue_share"] < NOTABLE_SHARE:
        return None
    # No order of a customer's is larger than the shop's largest, or than all that they spent.
    most = shop.customers.select(pl.col("monetary").filter(segment="champions").max()).item()
    if rests_on_one_order(stage["revenue"], min(most, shop.largest("net", ~pl.col("is_guest")))):
        return None
    return Finding(
        "Best customers",
        "good",
        f"{counted(stage['customers'], 'champion')} spent {shop.money(stage['revenue'])}",
        f"That is {percent(stage['revenue_share'])} of what known customers spent, "
        f"from {percent(stage['customer_share'])} of them. They order often, and have ordered lately.",
        stage["action"],
        OPPORTUNITY * stage["revenue"] / shop.years,
    )


def loss_making(shop: Facts) -> Finding | None:
    if "profit" not in shop.customers:
        return None
    losing = shop.customers.select("profit", "monetary").filter(pl.col("profit") < 0)
    loss, worst = losing.select(-pl.sum("profit"), worst=-pl.min("profit")).row(0)
    if not shop.shows_money or loss < _MIN_SHARE * abs(float(shop.customers["profit"].sum())) or not loss:
        return None
    if rests_on_one_order(loss, worst):
        return None
    return Finding(
        "Losses",
        "warning",
        f"{counted(losing.height, 'customer')} cost {shop.money(loss)} more than they paid",
        f"They spent {shop.money(float(losing['monetary'].sum()))}, and the largest loss on one of them is "
        f"{shop.money(worst)}. They have the tag “loss_making”, and none counts among your best customers.",
        "Look at the discounts that they got and the products that they bought, before you send them another offer.",
        loss / shop.years,
    )


def most_expected(shop: Facts) -> Finding | None:
    """The top tenth of customers by expected spend, if the forecast's backtest has a high enough AUC."""
    portraits, tested = shop.contents.portraits, shop.contents.forecast_backtest
    forecast = summarize_forecast(shop.contents)
    if not (tested and forecast and forecast.is_tested and forecast.spend) or (tested["auc"] or 0) < _MIN_AUC:
        return None
    if forecast.spend * 4 < NOTABLE_SHARE * shop.totals.net_revenue / shop.years:
        return None
    top = portraits["expected_spend_90d"].top_k(portraits.height // 10)
    return Finding(
        "Forecast",
        "neutral",
        f"{counted(len(top), 'customer')} should bring {percent(float(top.sum()) / forecast.spend)} "
        "of the next 90 days' repeat revenue",
        f"They are the tenth of your customers with the highest forecast. All of today's customers "
        f"are expected to spend about {shop.money(roughly(forecast.spend), 0)}.",
        "Serve them first, and keep what they buy in stock. Spend your discounts on those less sure to order.",
        OPPORTUNITY * 4 * float(top.sum()),
    )


def one_time(shop: Facts) -> Finding | None:
    """One-time buyers, among customers old enough to have reordered; else a growing shop would look bad."""
    age = (pl.lit(shop.contents.status["as_of"]) - pl.col("first_order_at")).dt.total_days()
    settled = shop.customers.select("first_order_at", "frequency", "monetary").filter(age >= SETTLED_DAYS)
    once = settled.filter(pl.col("frequency") == 1)
    if settled.height < MIN_COUNT or once.height < NOTABLE_SHARE * settled.height:
        return None
    detail = (
        f"That is {percent(once.height / settled.height)} of the {settled.height:,} whose first order "
        f"is at least {SETTLED_DAYS} days old."
    )
    if (spent := float(once["monetary"].sum())) > 0 and _is_one_order(once):
        return None
    if spent > 0:
        detail += f" Those single orders came to {shop.money(spent)}."
    stake = OPPORTUNITY * spent / shop.years
    if buys_once(fitting_sample(shop.customers)):
        action = "Make the first order pay for what it costs to win. Offer what goes with it, and ask for a review."
        return Finding(
            "First orders",
            "neutral",
            "Most of your customers buy once",
            f"{once.height:,} did not come back. {detail}",
            action,
            stake,
        )
    return Finding(
        "Second orders",
        "neutral",
        f"{counted(once.height, 'customer')} ordered once and did not come back",
        detail,
        "Follow up every first order within a few weeks, with products that go with it.",
        stake,
    )


def recommendations(shop: Facts) -> Finding | None:
    contents = shop.contents
    results = results_by_goal(contents.backtest, contents.status["recommender"])
    if not (result := next((result for result in results if result.goal == "any"), None)):
        return None
    own, plain = result.own, next(row for row in result.rows if row["method"] == "best-sellers")
    if result.standing == "behind" or not is_clearly_ahead(own, plain, "hit_rate"):
        return None
    return Finding(
        "Recommendations",
        "good",
        f"Ten suggestions held a real purchase for {percent(own['hit_rate'])} of returning buyers",
        f"Tested on the {own['cases']:,} customers who came back in {own['days']} of your latest days. "
        f"A list of your all-time best sellers managed {percent(plain['hit_rate'])}.",
        "Put each customer's own list in your next email, in place of the best sellers.",
        OPPORTUNITY
        * (own["hit_rate"] - plain["hit_rate"])
        * float(contents.months["returning_revenue"].sum())
        / shop.years,
    )

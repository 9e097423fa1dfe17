"""Rule-based segmentation into eight lifecycle stages, with thresholds from the shop's own orders."""

from dataclasses import replace

import polars as pl

from regulars.customers.rfmq import fitting_sample
from regulars.customers.segmentation import Segment, Segmentation, segment_by_rules
from regulars.reference.money_text import Money
from regulars.store.settings import SegmentSettings

_DEFAULT_ACTIVE_DAYS = 90
_MIN_REPEAT_CUSTOMERS = 20
SETTLED_DAYS = 90  # after a first order, by which a customer has had time to come back
_MIN_SETTLED, _FEW_REPEAT = 50, 0.25
_SOONEST_SETTLED = 30  # days, in a shop too young to have that many
# What to do with single buyers in a shop where few order twice.
_ADVICE_WHERE_FEW_REPEAT = {
    "new": "Ask for a review or a referral while the order is fresh, and offer what goes with it.",
    "cooling": "Few come back in this shop, so spend little here: a newsletter is enough.",
    "dormant": "Leave them be, except in your peak season. Put the budget into new customers.",
}


def active_days(customers: pl.DataFrame) -> int:
    """The recency up to which a customer is active: the 70th percentile of mean gaps between orders."""
    span = (pl.col("last_order_at") - pl.col("first_order_at")).dt.total_days()
    gaps = customers.filter(span > 0).select(span / (pl.col("frequency") - 1).clip(1)).to_series()
    if len(gaps) < _MIN_REPEAT_CUSTOMERS:
        return _DEFAULT_ACTIVE_DAYS
    return min(max(round(gaps.quantile(0.7) or 0), 30), 365)


def buys_once(customers: pl.DataFrame) -> bool:
    """Whether most who have had time to come back have not."""
    age = pl.col("recency") + (pl.col("last_order_at") - pl.col("first_order_at")).dt.total_days()
    least_age = age.top_k(_MIN_SETTLED).min().clip(_SOONEST_SETTLED, SETTLED_DAYS)
    settled = customers.filter(age >= least_age)["frequency"]
    return len(settled) >= _MIN_SETTLED and (settled > 1).sum() < _FEW_REPEAT * len(settled)


def segment(customers: pl.DataFrame, settings: SegmentSettings, money: Money) -> Segmentation:
    fitted = fitting_sample(customers)
    active = active_days(fitted)
    recency, frequency, monetary = pl.col("recency"), pl.col("frequency"), pl.col("monetary")
    often, very_often = (
        max(3, int(fitted["frequency"].quantile(share, "higher") or 0)) for share in (0.5, 0.8)
    )
    typical, much = (fitted["monetary"].quantile(share, "higher") or 0 for share in (0.5, 0.8))
    is_active, is_slipping = recency <= active, recency <= 2 * active
    was_good = ((frequency >= 2) & (monetary >= typical)) | (monetary > much)
    notes = [f"In this shop a pause of up to {active} days counts as normal."]
    lately = f"Ordered in the last {active} days"
    slipping = f"No order for {active + 1} to {2 * active} days"
    gone = f"No order for over {2 * active} days"
    good = (
        f"after spending at least {money(typical, 2)} in two or more orders, or over {money(much, 2)} in one"
    )
    spent, less = f" and {money(much, 2)} spent", "spent less"
    if not fitted["monetary"].sum():  # a shop without prices
        good, spent, less = "after two or more orders", "", "ordered once"
    if is_one_off := buys_once(fitted):  # one large order is then no habit that could be lost
        was_good, good, less = frequency >= 2, "after two or more orders", "ordered once"
        notes = ["Most customers here buy once, so only those who came back can be at risk or lapsed."]
    pays = pl.lit(True)
    if "profit" in customers and customers["profit"].count():
        pays = pl.col("profit").fill_null(0) >= 0
        was_good &= pays
        spent, less = f"{spent}, and not at a loss", f"{less}, or made a loss"
    rules = [
        (
            "champions",
            f"{lately}; at least {very_often} orders{spent}.",
            "Thank them, give them early access and ask for referrals. They need no discount.",
            is_active & (frequency >= very_often) & (monetary >= much) & pays,
        ),
        (
            "loyal",
            f"{lately}; at least {often} orders.",
            "Remind them when it is time to reorder, and suggest what goes with their favourites.",
            is_active & (frequency >= often),
        ),
        (
            "promising",
            f"{lately}, and have come back at least once.",
            "Build the habit: recommend products that suit their orders so far.",
            is_active & (frequency >= 2),
        ),
        (
            "new",
            f"Placed their only order in the last {active} days.",
            "Welcome them, and ask for a second order while the first is fresh.",
            is_active,
        ),
        (
            "at risk",
            f"{slipping}, {good}.",
            "Write to them now, personally, with the products they used to buy.",
            is_slipping & was_good,
        ),
        (
            "cooling",
            f"{slipping}; {less}.",
            "Show them what is new, with a small, dated offer.",
            is_slipping,
        ),
        (
            "lapsed",
            f"{gone}, {good}.",
            "Make your best win-back offer, and ask why they left.",
            was_good,
        ),
        (
            "dormant",
            f"{gone}; {less}.",
            "Try one last offer, then mail them only in your peak season.",
            pl.lit(True),
        ),
    ]
    advice = _ADVICE_WHERE_FEW_REPEAT if is_one_off else {}
    stages = [(Segment(name, text, advice.get(name, action)), rule) for name, text, action, rule in rules]
    return replace(segment_by_rules(customers, stages), notes=notes)

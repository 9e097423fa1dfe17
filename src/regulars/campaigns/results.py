"""What a campaign has earned over its hold-out.

Whoever the mailer rejects after the draw counts as mailed. Controls that another mailing drew with another
share are weighted, to stand for those mailed. An effect that comes after the customer's next mailing goes to
that mailing.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from datetime import timedelta
from functools import cached_property

import polars as pl

from regulars.audiences.policy import Contacts
from regulars.campaigns.planning import runs_of
from regulars.days import ORDERED_BY
from regulars.evaluate.experiments.orders import orders_since
from regulars.metrics.sequential import (
    MIN_HITS_FOR_MEAN,
    Estimate,
    SampleStats,
    mean_difference,
    rate_difference,
)
from regulars.reference.effect_text import EffectText
from regulars.reference.money_text import Money

CREDIT_DAYS = 28  # after a mail, unless another comes sooner
_HELD, _HAS_HOLDOUT = pl.col("held_out"), pl.col("holdout") > 0


@dataclass(frozen=True)
class Result:
    """Totals over all who were `mailed`. The verdict rests on buyers alone: a second test would add false ones."""

    mailed: int = 0
    held_out: int = 0
    buyers: int = 0  # in both arms
    extra_buyers: Estimate = field(default_factory=Estimate)
    revenue: float = 0  # of those who were mailed
    extra_revenue: Estimate = field(default_factory=Estimate)
    extra_margin: Estimate = field(default_factory=Estimate)  # only where every order's cost is known

    @property
    def decided(self) -> bool:
        return bool(self.extra_buyers.sign)

    def sentence(self, name: str, currency: str | None) -> str:
        if not self.held_out:
            return f"{name} has no result: nobody has been held out to compare with."
        everyone = f"its {self.mailed + self.held_out:,} customers"
        if not (self.buyers and self.mailed):
            return f"No verdict yet on {name}: no order has come in from {everyone}."
        if self.extra_revenue.value is None and not self.decided:
            return (
                f"No verdict yet on {name}: only {self.buyers:,} of {everyone} ordered, too few to compare."
            )
        is_one = round(abs(self.extra_buyers.value or 0)) == 1
        money = EffectText.of_totals(Money(currency))
        effects = (
            _in_words(self.extra_buyers, EffectText.of_counts(), "buyer" if is_one else "buyers"),
            _in_words(self.extra_revenue, money, "revenue"),
        )
        effect = " and ".join(filter(None, effects))
        among = f"among the {self.mailed:,} customers mailed"
        if not self.decided:
            return f"No verdict yet on {name}: {effect} {among}, which could be chance."
        margin = _in_words(self.extra_margin, money, "margin")
        return f"{name} brought {effect} {among}." + (f" That is {margin}." if margin else "")


class Results:
    """Each order is credited to its customer's latest mailing, so no order counts for two of them."""

    def __init__(self, contacts: Contacts) -> None:
        self._contacts = contacts

    def of(self, name: str) -> Result:
        return self._of_mailings(runs_of(name))

    def of_audience(self, name: str) -> Result:
        return self._of_mailings(~pl.col("is_campaign") & (pl.col("name") == name))

    def _of_mailings(self, chosen: pl.Expr) -> Result:
        runs = self._contacts.mailings.filter(chosen, _HAS_HOLDOUT)["export"]
        if runs.is_empty():
            return Result()
        own = pl.col("export").is_in(runs.implode())
        return compare(self.recipients.filter(own), self._credited.filter(own))

    @cached_property
    def recipients(self) -> pl.DataFrame:
        """Of every mailing since the first that was a campaign's run, or had a hold-out."""
        mailings = self._contacts.mailings
        return self._contacts.recipients(mailings.filter((pl.col("is_campaign") | _HAS_HOLDOUT).cum_max()))

    @cached_property
    def _credited(self) -> pl.DataFrame:
        orders = orders_since(self._contacts.snapshot, self.recipients["at"][0] - timedelta(days=2))
        orders = orders.drop_nulls("customer_id")
        return credit(orders.with_columns(self._contacts.persons(orders["customer_id"])), self.recipients)


def credit(orders: pl.DataFrame, recipients: pl.DataFrame) -> pl.DataFrame:
    """Gives each order the `export` that it follows. A control's mailing counts as if it had been sent."""
    dated = orders.with_columns(at=ORDERED_BY)
    mails = recipients.select("person", "at", "export").sort("at", "export")
    return dated.sort("at").join_asof(
        mails, on="at", by="person", tolerance=timedelta(days=CREDIT_DAYS), check_sortedness=False
    )


def compare(recipients: pl.DataFrame, orders: pl.DataFrame) -> Result:
    """Each `person` counts once, on their first side. `orders` have `person, revenue, margin`."""
    has_margin = not orders["margin"].has_nulls()
    spent = orders.group_by("person").agg(pl.sum("revenue"), pl.col("margin").cast(pl.Float64).sum())
    people = recipients.unique("person", keep="first").join(spent, on="person", how="left")
    # Sides are drawn once for all mailings, and some with another share. A control stands for so many who were mailed.
    weight = pl.when(_HELD).then(1 / pl.col("chance") - 1).otherwise(1.0)
    people = people.with_columns(weight=weight).filter(pl.col("weight") > 0)
    mailed, held = people.filter(~_HELD), people.filter(_HELD)

    def extra(difference: Callable[[SampleStats, SampleStats], Estimate], column: str) -> Estimate:
        return difference(_weighted_stats(mailed, column), _weighted_stats(held, column)).times(mailed.height)

    buyers, revenue = extra(rate_difference, "revenue"), float(mailed["revenue"].sum())
    return Result(
        mailed.height,
        held.height,
        people["revenue"].count(),
        buyers,
        revenue,
        extra_revenue(extra(mean_difference, "revenue"), buyers, revenue, mailed["revenue"].count()),
        extra(mean_difference, "margin") if has_margin else Estimate(),
    )


def extra_revenue(measured: Estimate, extra_buyers: Estimate, revenue: float, buyers: int) -> Estimate:
    """What was added to the `revenue` of the `buyers` who were reached. Nothing, while they are too few.

    Where most customers buy once, a hold-out may never have enough buyers for a range of its revenue. The range
    is then that of the extra buyers at the mean spend, widened by how far the measured amount lies from that.
    """
    value, low, high = astuple(measured)
    if low is None and buyers >= MIN_HITS_FOR_MEAN:
        expected, low, high = astuple(extra_buyers.times(revenue / buyers))
        if low is not None:
            low, high = low + min(value - expected, 0), high + max(value - expected, 0)
    return Estimate() if low is None else Estimate(value, low, min(high, revenue))


def _weighted_stats(people: pl.DataFrame, column: str) -> SampleStats:
    """As of an unweighted sample of Kish's effective size."""
    if people.is_empty():
        return SampleStats(0, 0)
    weight, money = pl.col("weight"), pl.col(column)
    values = {"hits": money.is_not_null(), "total": money.fill_null(0), "squares": money.fill_null(0) ** 2}
    size = round(people.select(weight.sum() ** 2 / (weight**2).sum()).item())
    sums = people.select(
        **{name: size * (weight * value).sum() / weight.sum() for name, value in values.items()}
    )
    hits, total, squares = sums.row(0)
    return SampleStats(size, round(hits), total, squares)


def _in_words(estimate: Estimate, text: EffectText, noun: str) -> str | None:
    value, low, high = astuple(estimate)
    return None if low is None else f"about {text(value)} {noun} ({text.between(low, high)})"

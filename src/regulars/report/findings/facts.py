"""What a finding is, and the figures that several of them are checked against."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from regulars.reference.money_text import Money
from regulars.report.contents import Contents
from regulars.report.summaries import Totals

MIN_COUNT = 20  # customers or orders
NOTABLE_SHARE = 0.05
# Money that is being lost or has moved is at stake in full. Of money that an action might add to, this share is.
OPPORTUNITY = 0.1


@dataclass(frozen=True)
class Finding:
    topic: str
    tone: Literal["warning", "good", "neutral"]
    headline: str
    detail: str
    action: str
    stake: float  # money in a year


class Facts:
    def __init__(self, contents: Contents) -> None:
        status = contents.status
        self.contents = contents
        self.totals = Totals.of(contents)
        self.money = Money(status["currency"])
        self.customers = contents.lifecycle.customers
        self.stages: dict[str, dict[str, Any]] = {
            stage["segment"]: stage for stage in contents.lifecycle.summary().to_dicts()
        }
        self.shows_money = self.totals.net_revenue > 0 and self.totals.orders >= MIN_COUNT
        self.years: float = max(
            (status["as_of"] - (status["first_order_at"] or status["as_of"])).days / 365, 1
        )

    def largest(self, amount: str, *conditions: pl.Expr) -> float:
        """That `amount` of the largest of the `Contents.largest_orders` that meet the conditions."""
        return float(self.contents.largest_orders.filter(True, *conditions)[amount].to_numpy().max(initial=0))


def rests_on_one_order(money: float, largest: float) -> bool:
    return largest > money / 2

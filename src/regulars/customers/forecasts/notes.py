"""What a reader should know about a shop's forecasts."""

from datetime import timedelta
from typing import Any

import numpy as np

from regulars.customers.forecasts.model import MIN_CUSTOMERS, MIN_DAYS, CustomerModel
from regulars.customers.forecasts.purchase_days import YEAR, Flags
from regulars.customers.forecasts.revenue import ShopModel
from regulars.customers.forecasts.seasons import MIN_PURCHASES, MIN_TRADING_DAYS, Seasons

_NOTABLE = 1.5  # times the usual purchases
_SPANS_NAMED = 3
_UNSEEN_DAYS = 7  # of the year, that are not worth a note


def revenue_obstacle(model: ShopModel | None) -> str | None:
    """Why the shop's revenue cannot be forecast."""
    if model is None:
        return (
            f"There is not enough history for a forecast: it needs {MIN_PURCHASES} orders "
            f"over {MIN_TRADING_DAYS} days."
        )
    if not model.sales.revenue.any():
        return "The orders have no prices, so there is no revenue to forecast."
    return None


def on_customers(model: CustomerModel | None, tested: dict[str, Any] | None) -> list[str]:
    if model is None:
        return [
            f"There is not enough history for forecasts of single customers: they need {MIN_CUSTOMERS} known "
            f"customers and {MIN_DAYS} days of their orders."
        ]
    notes = []
    if not (len(model.odds.trees.leaves) or len(model.spend.trees.leaves)):
        notes.append(
            "Customers' forecasts come from a simple model of how often they order: "
            "the orders so far do not support a richer one."
        )
    if tested is None:
        notes.append("There is not enough history to backtest customers' forecasts, so take them as rough.")
    if tested is None or tested["year"] is None:
        notes.append(
            "Whatever looks a year ahead, such as churn risk, is an extrapolation: "
            "backtesting it takes 18 months of orders."
        )
    return notes


def on_revenue(model: ShopModel) -> list[str]:
    seasons, notes = model.seasons, []
    if seasons.is_unseen.sum() > _UNSEEN_DAYS:
        notes.append(
            "The orders cover less than a year's seasons, so the range is wide enough for a peak or a lull "
            "that they do not show."
        )
    if seasons.is_missing.any():
        notes.append(
            f"There are no orders {_spans(seasons, seasons.is_missing)}. "
            "The forecasts take that for a missing export or a break, and leave the time out."
        )
    if seasons.is_closed.any():
        ahead = seasons.is_closed & (seasons.days > 0)
        notes.append(f"As in earlier years, no orders are expected {_spans(seasons, ahead)}.")
    if (is_busy := (seasons.events > _NOTABLE) & (seasons.days > -YEAR) & (seasons.days <= 0)).any():
        notes.append(
            f"The rush {_spans(seasons, is_busy)} looks like a launch or a campaign, and is not expected again."
        )
    if count := model.sales.outsized:
        orders = "One order is" if count == 1 else f"{count} orders are"
        notes.append(f"{orders} far larger than all others, and not expected again.")
    return notes


def _spans(seasons: Seasons, flags: Flags) -> str:
    """The latest runs of flagged days, in words."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    edges[:, 1] -= 1
    return " and ".join(
        f"from {seasons.today + timedelta(first)} to {seasons.today + timedelta(last)}"
        for first, last in seasons.days[edges[-_SPANS_NAMED:]].tolist()
    )

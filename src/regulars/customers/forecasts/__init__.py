"""Forecasts of orders and spend."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.history.history import History


@dataclass(frozen=True)
class Forecasts:
    table: pl.DataFrame  # `customer_id` and the forecasts that the history allows
    notes: list[str]
    backtest: dict[str, Any] | None  # plain values only, since the build's details hold it as JSON


def forecast(history: History) -> Forecasts:
    return Forecasts(pl.DataFrame(schema={"customer_id": pl.String}), [], None)

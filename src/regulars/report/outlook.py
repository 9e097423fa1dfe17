"""What the forecasts expect of today's customers in the next 90 days."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.report.contents import Contents

# With fewer buyers, a backtest's figures are mostly chance.
_LEAST_BUYERS = 30


@dataclass(frozen=True)
class Outlook:
    buyers: float
    spend: float | None
    segments: list[dict[str, Any]]  # `segment, chance, buyers, spend`, the most valuable first
    is_tested: bool


def outlook(contents: Contents) -> Outlook | None:
    portraits, backtest = contents.portraits, contents.forecast_backtest
    if "p_order_next_90d" not in portraits:
        return None
    priced = "expected_spend_90d" in portraits
    sums = {
        "buyers": pl.sum("p_order_next_90d"),
        "spend": pl.sum("expected_spend_90d") if priced else pl.lit(None, pl.Float64),
    }
    segments = portraits.group_by("segment").agg(chance=pl.mean("p_order_next_90d"), **sums)
    return Outlook(
        **portraits.select(**sums).row(0, named=True),
        segments=segments.sort("spend", "buyers", "segment", descending=True).to_dicts(),
        is_tested=backtest is not None and backtest["buyers"] >= _LEAST_BUYERS,
    )

"""What a report is made from."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.customers.segmentation import Segmentation
from regulars.ingest.account import Account


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Each field is what the `Shop` method of that name gives."""

    name: str | None
    status: dict[str, Any]
    accounts: list[Account]
    sales: dict[str, pl.DataFrame]  # by month, country and product
    segmentation: Segmentation
    lifecycle: Segmentation  # findings speak of these stages, whichever segmentation the shop chose
    trials: pl.DataFrame | None  # of k: the shop's own, or else those of k-means
    bundles: pl.DataFrame
    cut_points: pl.DataFrame
    movement: pl.DataFrame
    movement_days: int
    forecast_backtest: dict[str, Any] | None
    portraits: pl.DataFrame  # of `customers`
    audiences: pl.DataFrame
    cohorts: pl.DataFrame
    samples: pl.DataFrame  # lists for a few customers, with their `segment`; empty without products
    backtest: pl.DataFrame | str  # or why there is none
    backtest_days: int
    methods: dict[str, str]  # each recommender in plain words

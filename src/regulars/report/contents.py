"""What the report and the dashboard are made from."""

from collections.abc import Callable
from typing import Any

import polars as pl

from regulars.customers.segmentation import Segmentation
from regulars.ingest.summary.account import Account


class Contents:
    """Each field is what the `Shop` method of that name gives. It is worked out when it is first read."""

    name: str | None
    status: dict[str, Any]
    recommends: bool
    accounts: list[Account]
    months: pl.DataFrame  # of `sales`, like the next two
    countries: pl.DataFrame
    products: pl.DataFrame
    segmentation: Segmentation
    lifecycle: Segmentation  # findings speak of these stages, whichever segmentation the shop chose
    trials: pl.DataFrame | None  # of k: the shop's own, or else those of k-means
    bundles: pl.DataFrame
    cut_points: pl.DataFrame
    movement: pl.DataFrame | None  # None while it is still to be worked out
    movement_days: int
    forecast_backtest: dict[str, Any] | None
    portraits: pl.DataFrame  # of `customers`
    audiences: pl.DataFrame
    cohorts: pl.DataFrame
    samples: pl.DataFrame  # lists for a few customers, with their `segment`; empty without products
    backtest: pl.DataFrame | str | None  # or why there is none; None while it is still to be run
    backtest_days: int
    methods: dict[str, str]  # each recommender in plain words

    def __init__(self, **makers: Callable[[], Any]) -> None:
        self._makers = makers

    def __getattr__(self, name: str) -> Any:
        if name not in self._makers:
            raise AttributeError(name)
        return vars(self).setdefault(name, self._makers[name]())

"""The days that a shop's exports cover."""

from datetime import date, timedelta

import polars as pl

from regulars.history.history import History

_MOST_QUIET_DAYS = 3


def covered_days(history: History) -> tuple[date, date]:
    """From the first order to the latest, and as many days beyond as often pass without one in this shop."""
    days = pl.concat(history.map(lambda shard: shard.sales["ordered_at"].dt.date().unique())).unique().sort()
    pause = days.diff().dt.total_days().quantile(0.95, "lower") or 1
    quiet = timedelta(days=min(pause - 1, _MOST_QUIET_DAYS))
    return history.first.date() - quiet, history.now.date() + quiet

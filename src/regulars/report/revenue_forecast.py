"""The shop's revenue forecast, as tables and as a chart."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.errors import RegularsError, require_choice
from regulars.pipeline.snapshot import Snapshot
from regulars.reference.money_text import Money
from regulars.report.charts import Figure, buyer_revenue_chart

_INK = "#16262b"


@dataclass(frozen=True)
class RevenueForecast:
    _snapshot: Snapshot

    @property
    def obstacle(self) -> str | None:
        """Why the shop has no forecast."""
        return self._snapshot.info.portraits.revenue_obstacle

    @property
    def notes(self) -> list[str]:
        return self._snapshot.info.portraits.revenue_notes

    def table(self, by: str | None = None) -> pl.DataFrame:
        """The next 90 days or, by `month`, the next year."""
        from regulars.customers.forecasts.outlook import Outlook, forecast_table, last_years_revenue

        snapshot = self._snapshot
        if by is not None:
            require_choice("breakdown", by, ["month"])
        if self.obstacle:
            raise RegularsError(self.obstacle)

        def make() -> pl.DataFrame:
            outlook = Outlook(**snapshot.files.arrays("portraits/outlook"))
            if "expected_spend_90d" in snapshot.info.segments.columns:
                sums = snapshot.portraits.select(pl.sum("expected_spend_90d", "expected_spend_365d"))
                outlook = outlook.adding_up_to(*sums.row(0))
            revenue = snapshot.cached("last year's revenue", lambda: last_years_revenue(snapshot.history))
            return forecast_table(outlook, snapshot.history, revenue, by_month=by is not None)

        return snapshot.stored(snapshot.info.portraits, f"forecast by {by}", make)

    def quarter(self) -> list[dict[str, Any]]:
        """The rows for the next 90 days, without kinds of buyer that the shop lacks. The last is `all`."""
        matters = (pl.col("forecast") > 0) | (pl.col("last_year") > 0) | (pl.col("buyers") == "all")
        return self.table().filter(matters).to_dicts()

    def months(self) -> pl.DataFrame:
        """The row of `all` for each month, with each kind's forecast under the name that `sales` gives it."""
        start, end = pl.col("period_start"), pl.col("period_end")
        kinds = {"returning_revenue": "returning", "new_revenue": "new", "guest_revenue": "guests"}
        table = self.table("month")
        return table.filter(buyers="all").with_columns(
            month=start.dt.to_string("%Y-%m"),
            partial=(start.dt.day() > 1) | (end < end.dt.month_end()),
            **{name: table.filter(buyers=kind)["forecast"] for name, kind in kinds.items()},
        )

    def chart(self, money: Money) -> Figure:
        """Bars by kind of buyer, with the range of their sum, and a mark for last year."""
        months = self.months()
        figure = buyer_revenue_chart(months, money)
        shared = {"x": figure["data"][0]["x"], "mode": "markers"}
        above, below = months["high"] - months["forecast"], months["forecast"] - months["low"]
        whiskers = {"array": above.to_list(), "arrayminus": below.to_list(), "thickness": 1, "width": 3}
        figure["data"].append(
            {
                **shared,
                "name": "Range",
                "y": months["forecast"].to_list(),
                "error_y": {**whiskers, "color": _INK},
                "marker": {"opacity": 0},
                "customdata": months["low", "high"].rows(),
                "hovertemplate": "%{customdata[0]:,.0f} to %{customdata[1]:,.0f}",
                "showlegend": False,
            }
        )
        if months["last_year"].count():
            marker = {"color": "#fff", "size": 7, "line": {"color": _INK, "width": 1.5}}
            figure["data"].append(
                {**shared, "name": "Last year", "y": months["last_year"].to_list(), "marker": marker}
            )
        return figure

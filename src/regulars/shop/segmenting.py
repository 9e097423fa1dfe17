"""The verbs on segments, movement and trading."""

from datetime import date, datetime, timedelta
from itertools import accumulate
from typing import Any

import polars as pl

from regulars.audiences.periods import end_of, start_of
from regulars.customers.movement import flows, movements
from regulars.customers.quartile import cut_points
from regulars.customers.segmentation import Segmentation
from regulars.customers.segments import CLUSTERINGS, METHODS, segment_customers
from regulars.errors import RegularsError
from regulars.ingest.summary.account import Account
from regulars.shop.base import Base
from regulars.store.files import Files
from regulars.store.settings import SegmentSettings

MOVEMENT_DAYS = 90
LAST_IMPORT = "last-import"


class Segmenting(Base):
    def segmentation(self, method: str | None = None, **options: Any) -> Segmentation:
        """Segments with their customers, notes and, for clusterings, the trials of k.

        The options are the settings under `[segments]`: `k, scale, columns, weights, without_outliers`.
        """
        return self._current().segmentation(self._segment_settings(method, options))

    def segments(self, method: str | None = None, **options: Any) -> pl.DataFrame:
        """One row for each segment: its share of customers and of revenue, and what to do."""
        return self.segmentation(method, **options).summary()

    def compare_segments(self, **options: Any) -> pl.DataFrame:
        """Each method's silhouette, stability, balance, and separation of the next 90 days' spend."""
        from regulars.evaluate.segments import DAYS_AHEAD, compare_segmentations, with_next_spend

        build, settings = self._current(), self._segment_settings(None, options)
        today, cut = build.segmentation().customers, build.history.now - timedelta(days=DAYS_AHEAD)
        build.require_customers()
        earlier = None
        if cut > build.history.first:
            earlier = with_next_spend(self._profiles_before(cut, settings), build.history, cut)
        return compare_segmentations(today, earlier, settings, list(METHODS))

    def cut_points(self) -> pl.DataFrame:
        """The quartiles of recency, frequency, monetary and quantity."""
        return cut_points(self.segmentation().customers)

    def movement(
        self, since: date | str | None = None, until: date | str | None = None, *, summary: bool = True
    ) -> pl.DataFrame:
        """Changes of segment from the end of one day to the end of another; see `movement_days`.

        The summary has a row for each pair of segments. Otherwise each customer who moved has one.
        """
        days = self.movement_days(since, until)

        def moved() -> pl.DataFrame:
            return movements(*(self._segments_before(end_of(day)) for day in days))

        if not summary:
            return moved().filter(pl.col("from_segment") != pl.col("to_segment")).sort("customer_id")
        return flows(moved()) if since or until else self._kept("movement", lambda: flows(moved()))

    def movement_days(
        self, since: date | str | None = None, until: date | str | None = None
    ) -> tuple[date, date]:
        """The two days that `movement` compares; by default, 90 apart. `since` may be "last-import"."""
        today = self._current().history.now.date()
        if since == LAST_IMPORT and not (since := self.day_before_last_import()):
            raise RegularsError("No import has added later orders to an earlier one. Give a day instead.")
        last = start_of(until or today).date()
        first = start_of(since).date() if since else last - min(timedelta(MOVEMENT_DAYS), last - date.min)
        if first >= min(last, today):
            raise RegularsError("The first day must come before the second, and before the latest order.")
        return first, last

    def day_before_last_import(self) -> date | None:
        """The day on which the orders ended until an import last brought later ones."""
        days = (Account(**entry.details["account"]).last_day for entry in self._folder.imports())
        ends = sorted(set(accumulate(filter(None, days), max)))
        return ends[-2] if len(ends) > 1 else None

    def sales(self, by: str = "month") -> pl.DataFrame:
        """Trading by `month`, `country` or `product`."""
        from regulars.history.sales import trading

        return self._kept(f"sales by {by}", lambda: trading(self._current().history, by))

    def cohorts(self) -> pl.DataFrame:
        """The share of each month's new customers who ordered in each later month."""
        from regulars.customers.cohorts import cohort_retention

        return self._kept("cohorts", lambda: cohort_retention(self._current().history))

    def _segment_settings(self, method: str | None, options: dict[str, Any]) -> SegmentSettings:
        own = self._current().settings.segments
        if any(value is not None for value in options.values()):
            if method not in (None, *CLUSTERINGS) and method in METHODS:
                raise RegularsError(
                    f"{method} segments take no options. They are for: {', '.join(CLUSTERINGS)}."
                )
            method = method or (own.method if own.method in CLUSTERINGS else "kmeans")
        return own.changed(method=method, **options)

    def _segments_before(self, moment: datetime) -> pl.DataFrame:
        """`customer_id, segment, monetary` as the shop would have shown them at that moment."""
        build = self._current()
        if moment not in build.earlier_segments:
            customers, settings = build.segmentation().customers, build.settings.segments
            if moment <= build.history.first:
                customers = customers.clear()
            elif moment <= build.history.now:
                customers = segment_customers(self._profiles_before(moment, settings), settings).customers
            build.earlier_segments[moment] = customers.select("customer_id", "segment", "monetary")
        return build.earlier_segments[moment]

    def _profiles_before(self, moment: datetime, settings: SegmentSettings) -> pl.DataFrame:
        from regulars.customers.profiles import profiles_with
        from regulars.history.history import history_before

        with self._folder.scratch() as scratch:
            build = self._current()
            earlier = history_before(moment, build.history, self._batches(), build.settings, Files(scratch))
            return profiles_with(earlier, settings.columns)

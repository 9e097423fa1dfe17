"""The verbs on segments and trading."""

from datetime import datetime, timedelta
from typing import Any

import polars as pl

from regulars.customers.quartile import cut_points
from regulars.customers.segmentation import Segmentation
from regulars.customers.segments import CLUSTERINGS, METHODS, segment_customers
from regulars.errors import RegularsError
from regulars.shop.base import Base
from regulars.store.files import Files
from regulars.store.settings import SegmentSettings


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

    def sales(self, by: str = "month") -> pl.DataFrame:
        """Trading by `month`, `country` or `product`."""
        from regulars.history.trading import trading

        return trading(self._current().history, by)

    def cohorts(self) -> pl.DataFrame:
        """The share of each month's new customers who ordered in each later month."""
        from regulars.customers.cohorts import cohort_retention

        return cohort_retention(self._current().history)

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

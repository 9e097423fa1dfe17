"""The verbs on segments and trading."""

from datetime import datetime

import polars as pl

from regulars.customers.segmentation import Segmentation
from regulars.shop.base import Base
from regulars.store.batches import Batches
from regulars.store.files import Files


class Segmenting(Base):
    def segmentation(
        self, method: str | None = None, *, k: int | None = None, scale: str | None = None
    ) -> Segmentation:
        """Segments with their customers, notes and, for k-means, the trials of k."""
        build = self._current()
        if method is None and (k is not None or scale) and build.settings.segments.method != "kmeans":
            method = "kmeans"
        return build.segmentation(build.settings.segments.changed(method=method, k=k, scale=scale))

    def segments(
        self, method: str | None = None, *, k: int | None = None, scale: str | None = None
    ) -> pl.DataFrame:
        """One row for each segment: its share of customers and of revenue, and what to do."""
        return self.segmentation(method, k=k, scale=scale).summary()

    def cut_points(self) -> pl.DataFrame:
        """The quartiles of recency, frequency, monetary and quantity."""
        from regulars.customers.quartile import cut_points

        return cut_points(self.segmentation().customers)

    def sales(self, by: str = "month") -> pl.DataFrame:
        """Trading by `month`, `country` or `product`."""
        from regulars.history.trading import trading

        return trading(self._current().history, by)

    def cohorts(self) -> pl.DataFrame:
        """The share of each month's new customers who ordered in each later month."""
        from regulars.customers.cohorts import cohort_retention

        return cohort_retention(self._current().history)

    def _segments_before(self, moment: datetime) -> pl.DataFrame:
        """`customer_id, segment, monetary` as the shop would have shown them at that moment."""
        from regulars.customers.rfmq import customer_table
        from regulars.customers.segments import segment_customers
        from regulars.history.history import write_history
        from regulars.history.records import Records

        build = self._current()
        if moment not in build.earlier_segments:
            customers = build.segmentation().customers
            if moment <= build.history.first:
                customers = customers.clear()
            elif moment <= build.history.now:
                records = Records(Batches(self._imported()), build.settings, moment)
                with self._folder.scratch() as scratch:
                    then = customer_table(write_history(records, Files(scratch)))
                customers = segment_customers(then, build.settings.segments).customers
            build.earlier_segments[moment] = customers.select("customer_id", "segment", "monetary")
        return build.earlier_segments[moment]

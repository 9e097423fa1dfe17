"""Counts what was bought and viewed since the build, so that the trends need not wait for the next."""

from collections.abc import Callable, Collection
from datetime import timedelta

import numpy as np
import polars as pl

from regulars.history.visits import sweep_size
from regulars.identity.postings import PLACED
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.arrays import Doubles
from regulars.recommend.popularity import Fresh
from regulars.serving.id_map import IdMap
from regulars.store.database.storefront.journal import TRAINING_EVENTS, Journal, as_events

_MOST_VISITORS = 200_000  # who are remembered, so that they count once
_OLDEST = timedelta(days=1)  # before the end of the build's data; anything older is being posted late


class LiveTrends:
    def __init__(
        self, snapshot: Snapshot, id_map: IdMap, excluded: Callable[[Collection[str]], set[str]]
    ) -> None:
        """`excluded` picks those of some customers' keys that count for nothing."""
        self._snapshot, self._id_map, self._excluded = snapshot, id_map, excluded
        self._position = snapshot.info.history.journal_position
        self._products = snapshot.info.history.products
        self._orders_counted: pl.DataFrame | None = None
        self._seen: dict[str, set[int] | None] = {}  # by visitor; None for one who does not count
        self._fresh = Fresh(*np.zeros((3, self._products)))

    def count(self, journal: Journal) -> Fresh | None:
        """None while there is nothing to count. It is the same object until the counts change."""
        orders, events = self._snapshot.posted.recent, journal.table(TRAINING_EVENTS, after=self._position)
        if orders.height and orders is not self._orders_counted:
            buyers, counts = self._sales(orders)
            self._fresh, self._orders_counted = Fresh(buyers, counts, self._fresh.viewers), orders
        if events.height:
            self._fresh = self._fresh._replace(viewers=self._with_views(as_events(events)))
            self._position = events["number"][-1]
        return self._fresh if any(counts.any() for counts in self._fresh) else None

    def _sales(self, orders: pl.DataFrame) -> list[Doubles]:
        """Buyers and orders. An order from before the end of the build's data may be one that it has counted."""
        key = pl.col("key")
        new = orders.filter(
            pl.col("ordered_at") > self._snapshot.history.now, pl.col("status").fill_null(PLACED) == PLACED
        )
        new = new.remove(key.is_in(self._excluded(new["key"].drop_nulls().unique().to_list())))
        lines = new.select("posting", "lines", buyer=pl.coalesce(key, "posting")).drop_nulls()
        lines = lines.explode("lines", empty_as_null=False).unnest("lines")
        is_kept = (pl.col("line_total") > 0) & (pl.col("refunded_quantity").fill_null(0) < pl.col("quantity"))
        lines = self._numbered(lines.filter(is_kept))
        distinct = (lines.unique([by, "product"])["product"].to_numpy() for by in ("buyer", "posting"))
        return [np.bincount(products, minlength=self._products).astype(float) for products in distinct]

    def _with_views(self, events: pl.DataFrame) -> Doubles:
        """A visitor counts once for a product, and no longer once they prove to be a crawler or excluded."""
        viewers, most = self._fresh.viewers.copy(), sweep_size(self._products)
        excluded = self._excluded(events["customer_id"].drop_nulls().unique().to_list())
        events = events.filter(pl.col("occurred_at") > self._snapshot.history.now - _OLDEST)
        # As in a build, a visitor's click counts by the view that follows it.
        events = events.remove((pl.col("event") == "click") & pl.col("customer_id").is_null())
        visitor = pl.coalesce("session " + pl.col("session_id"), "customer_id")
        rows = self._numbered(events).select(
            visitor, "product", pl.col("customer_id").is_in(excluded).fill_null(False)
        )
        for id, product, is_excluded in rows.drop_nulls().unique(maintain_order=True).iter_rows():
            if (seen := self._seen.setdefault(id, set())) is None:
                continue
            viewers[product] += product not in seen
            seen.add(product)
            if is_excluded or len(seen) > most:
                viewers[list(seen)] -= 1
                self._seen[id] = None
        if len(self._seen) > _MOST_VISITORS:
            self._seen = dict(list(self._seen.items())[-_MOST_VISITORS // 2 :])
        return viewers

    def _numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        numbers = {code: self._id_map.merchandise(code) for code in rows["product_id"].drop_nulls().unique()}
        product = pl.col("product_id").replace_strict(numbers, default=None, return_dtype=pl.Int32)
        return rows.with_columns(product=product).drop_nulls("product")

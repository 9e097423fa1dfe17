"""Follows visitors into the customers that they became, and into their orders."""

from datetime import datetime

import polars as pl

from regulars.identity.postings import numbers_of
from regulars.identity.visit_orders import linked_orders
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.storefront.experiments import VISITOR
from regulars.store.database.storefront.visit_links import VisitLinks

_CUSTOMER, _SESSION = pl.col("customer_id"), pl.col("session_id")


class Visitors:
    """By their sign-ins, and their orders of one period. `signed_in` has further `session_id, customer_id, at`."""

    def __init__(
        self,
        snapshot: Snapshot,
        since: datetime,
        until: datetime | None,
        signed_in: pl.DataFrame | None = None,
    ) -> None:
        self._snapshot = snapshot
        links = VisitLinks(snapshot.folder.manifest).all()
        # A sign-in is stored only the first time, so one from before the period holds too.
        at, is_sign_in = pl.col("at"), pl.col("order_number") == ""
        links = links.filter(at <= (until or datetime.max), (at >= since) | is_sign_in)
        numbers = set(links["order_number"]) - {""}
        exported = snapshot.exported_lines.find((), numbers)
        snapshot.customers()  # takes in the latest postings
        ordered = linked_orders(links, exported, snapshot.posted.find((), {*numbers, *numbers_of(exported)}))
        self._order_sessions = ordered.select("order_key", "session_id")
        known = [links.filter(order_number=""), ordered.rename({"key": "customer_id"}), signed_in]
        pairs = pl.concat(table.select(_SESSION, _CUSTOMER, "at") for table in known if table is not None)
        first = (
            pairs.drop_nulls().sort(at < since, at, maintain_order=True).unique("session_id", keep="first")
        )
        self._customers = first.select(_SESSION, became=snapshot.ids_of(first["customer_id"]))

    def identified(self, table: pl.DataFrame) -> pl.DataFrame:
        """A row's `customer_id` becomes today's; without one, it is that of the visitor with its `session_id`."""
        named = self._snapshot.ids_of(table["customer_id"].cast(pl.String))
        return (
            self._with_visitor(table).with_columns(customer_id=pl.coalesce(named, "visitor")).drop("visitor")
        )

    def of_exposures(self, exposures: pl.DataFrame) -> pl.DataFrame:
        is_visitor = _CUSTOMER.str.starts_with(VISITOR)
        apart = exposures.with_columns(
            pl.when(~is_visitor).then(_CUSTOMER),
            session_id=pl.when(is_visitor).then(_CUSTOMER.str.strip_prefix(VISITOR)),
        )
        return self.identified(apart).drop("session_id")

    def of_orders(self, orders: pl.DataFrame) -> pl.DataFrame:
        """Adds the `visitor` in whose browser each was placed."""
        return self._with_visitor(orders.join(self._order_sessions, on="order_key", how="left"))

    def _with_visitor(self, table: pl.DataFrame) -> pl.DataFrame:
        joined = table.join(self._customers, on="session_id", how="left", maintain_order="left")
        return joined.with_columns(visitor=pl.coalesce("became", VISITOR + _SESSION)).drop("became")

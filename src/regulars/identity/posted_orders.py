"""A shop's posted orders up to this minute: those that a build took in, and those that came since."""

import threading
from collections.abc import Collection, Mapping

import polars as pl

from regulars.identity.customers import Customers, ExportedCustomers
from regulars.identity.postings import journal_numbers, posted_orders
from regulars.store.database.storefront.journal import ORDER, Journal

_NAMING = ["posting", "key", "email", "named_at"]


class PostedOrders:
    def __init__(
        self, built: pl.DataFrame, position: int, exported: ExportedCustomers, merge: Mapping[str, str]
    ) -> None:
        """`built` has the `posted_orders` up to this `position` in the journal."""
        self._built, self._position, self._exported, self._merge = built, position, exported, merge
        self._adding = threading.Lock()
        self.recent = built.clear()
        self.customers = self._customers_of(built)
        # For each `add`: the order numbers that were posted, and the keys that lost an order or changed customer.
        self.changes: list[tuple[list[str], set[str]]] = []

    def catch_up(self, journal: Journal) -> None:
        with self._adding:
            if journal.latest([ORDER]) > self._position:
                self.add(posted_orders(journal.table([ORDER], after=self._position)))

    def add(self, orders: pl.DataFrame) -> None:
        if orders.is_empty():
            return
        earlier = self.find((), orders["number"].to_list()).join(orders, on="posting", how="semi")
        kept = self.recent.join(orders, on="posting", how="anti") if earlier.height else self.recent
        self.recent = pl.concat([kept, orders], rechunk=True)
        moved = set(earlier["key"].drop_nulls())
        if earlier.height and earlier.join(orders, on=_NAMING, how="anti", nulls_equal=True).height:
            before, self.customers = self.customers, self._customers_of(self._where(pl.lit(True)))
            moved |= self.customers.differences(before)
        else:
            self.customers.add(orders)
        self.changes.append((orders["number"].to_list(), moved | set(orders["key"].drop_nulls())))
        self._position = max(journal_numbers(orders["order_key"]))

    def find(self, keys: Collection[str], numbers: Collection[str]) -> pl.DataFrame:
        """The orders under any of these keys or `plain_number`s."""
        return self._where(pl.col("key").is_in(list(keys)) | pl.col("number").is_in(list(numbers)))

    def _where(self, wanted: pl.Expr) -> pl.DataFrame:
        recent = self.recent
        built = self._built.filter(wanted) if self._built.height else self._built
        if built.height:
            built = built.filter(~pl.col("posting").is_in(recent["posting"].implode()))
        return pl.concat([built, recent.filter(wanted)])

    def _customers_of(self, orders: pl.DataFrame) -> Customers:
        customers = Customers(self._exported, self._merge)
        customers.add(orders)
        return customers

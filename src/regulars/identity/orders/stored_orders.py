"""Order lines together with all that is known of their orders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

import polars as pl

from regulars.identity.orders.exports import stored_exports
from regulars.identity.orders.matching import ORDERS, orders_of
from regulars.schema import ORDER_LINES, TABLES, TIME, conform
from regulars.sorting import is_among
from regulars.store.database.manifest import Entry
from regulars.store.imports import StoredImports, import_of

_FLAGS = ("cancelled", "starts", "ends", "joined", "has_order_money")


@dataclass(frozen=True)
class Copies:
    """Copies of orders: their lines, and their rows of the table `copies`."""

    lines: pl.DataFrame
    facts: pl.DataFrame

    @classmethod
    def of_stored(cls, lines: pl.DataFrame, stored: StoredImports) -> "Copies":
        keys = lines["order_key"].sort().unique(maintain_order=True)
        return cls(lines, facts_of_orders(keys, stored.table_parts("copies"), stored))

    @classmethod
    def concat(cls, several: Sequence["Copies"]) -> "Copies":
        lines = (conform(copies.lines, ORDER_LINES) for copies in several)
        facts = (conform(copies.facts, TABLES["copies"]) for copies in several)
        return cls(
            pl.concat([ORDER_LINES.to_frame(), *lines]), pl.concat([TABLES["copies"].to_frame(), *facts])
        )

    def orders(self) -> pl.DataFrame:
        """One row for each order: `matching.ORDERS`, the flags of `copies`, and the `exports` that have it."""
        facts = (
            conform(self.facts, TABLES["copies"])
            .group_by("order_key")
            .agg(
                pl.max("known_at"),
                pl.col("other_number").last(ignore_nulls=True),
                pl.any(*_FLAGS),
                omitted=(pl.col("cancelled") & pl.col("export").is_null()).any(),  # by a later export
                exports=pl.col("export").drop_nulls(),
            )
        )
        orders = (
            orders_of(self.lines).drop("known_at", "other_number").join(facts, on="order_key", how="left")
        )
        return orders.select(*ORDERS, *_FLAGS, "omitted", "exports")


def facts_of_orders(keys: pl.Series, copies: Iterable[pl.DataFrame], stored: StoredImports) -> pl.DataFrame:
    """These distinct orders' rows among parts of the table `copies`, or for an older import a row made up."""
    theirs = (part.filter(is_among(part["order_key"].to_numpy(), keys.to_numpy())) for part in copies)
    facts = pl.concat([TABLES["copies"].to_frame(), *(conform(part, TABLES["copies"]) for part in theirs)])
    # A file that was imported again may have had its dates misread the first time.
    exports = stored_exports(stored.imports)
    latest = {digest: export for export in exports for digest in export.digests}
    reread = [e.id for e in exports if any(latest[d] is not e and latest[d].rereads(e) for d in e.digests)]
    if reread:
        is_stale = pl.col("export").is_in(reread)
        facts = facts.with_columns(pl.when(~is_stale | is_stale.all().over("order_key")).then("known_at"))
    ends = {entry.number: _end_of(entry) for entry in stored.imports}
    of_its_import = import_of(pl.col("order_key")).replace_strict(ends, default=None, return_dtype=TIME)
    older = keys.filter(~is_among(keys.to_numpy(), facts["order_key"].to_numpy())).to_frame()
    return pl.concat([facts, conform(older.with_columns(known_at=of_its_import), TABLES["copies"])])


def _end_of(entry: Entry) -> datetime | None:
    """For an import that does not say as of when its orders are known."""
    days = [
        datetime.combine(date.fromordinal(max(file)), time.min)
        for file in entry.details.get("days", ())
        if file
    ]
    last = [datetime.fromisoformat(entry.details["last"])] if "last" in entry.details else []
    return max([*days, *last], default=None)

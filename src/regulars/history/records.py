"""What the imports hold before a moment, with the owner's settings on customers and currency applied."""

from collections.abc import Collection
from datetime import datetime

import polars as pl

from regulars.engine.running import Engine
from regulars.engine.shards import in_shard, shard_count
from regulars.history.cross_shard import counts_before, find_cross_shard_rows
from regulars.history.people import people_tables
from regulars.store.currencies import at_current_rates, shop_currency
from regulars.store.files import Files
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

DESCRIPTIONS = ("product_name", "category", "brand", "parent_id", "variant")  # netting needs none of them

_CUSTOMER = pl.col("customer_id")


class Records:
    """Reads the imports' rows a shard at a time. The rows that cross shards are kept in `files`."""

    def __init__(
        self,
        stored: StoredImports,
        settings: Settings,
        before: datetime | None,
        files: Files,
        engine: Engine,
        one_in: int = 1,
    ) -> None:
        self.stored = stored
        self.settings = settings
        self.before = before
        self.files = files
        self.engine = engine
        self._one_in = one_in
        self.shards = shard_count(stored.line_count, settings.lines_per_shard)
        self.currency = shop_currency(settings, stored.imports)
        self._empty = engine.on_a_worker(self._write_cross_shard_rows)

    def lines(self, shard: int, without: Collection[str] = ()) -> pl.DataFrame:
        """The columns `without` are not read, and may be null."""
        counts = counts_before(self.before)
        lines = self._stored_for(shard).shard(shard, self.shards, without=without).filter(counts)
        lines = lines.with_columns(linked=False)
        moving = self._cross_shard("lines")
        if moving.height:
            staying = lines.join(moving, on=["order_key", "credit"], how="anti", maintain_order="left")
            lines = pl.concat([staying, moving.filter(in_shard(shard, self.shards))])
        if self._one_in > 1:
            lines = lines.filter(in_shard(0, self._one_in))
        if self.settings.customers.exclude:
            lines = self._without_excluded(lines, self._people_tables(shard)["people"])
        if self.before:
            later = pl.col("refunded_at") >= self.before
            lines = lines.with_columns(
                pl.when(later).then(None).otherwise(pl.col("refund", "returned")).name.keep()
            )
        return at_current_rates(lines, self.settings, self.stored.imports)

    def people_tables(self, shard: int) -> dict[str, pl.DataFrame]:
        tables = self._people_tables(shard)
        return {name: self._without_excluded(table, tables["people"]) for name, table in tables.items()}

    def listed_returns(self) -> pl.DataFrame:
        returns = self.stored.table("returns")
        return (
            returns.filter((pl.col("returned_at") < self.before).fill_null(True)) if self.before else returns
        )

    def reported_refunds(self) -> pl.DataFrame:
        matched = self.stored.matched_payments
        return matched.filter(pl.col("refunded_at") < self.before) if self.before else matched

    def _stored_for(self, shard: int) -> StoredImports:
        """A sample goes by the same bits of the hash as shards do, so most shards need not be read."""
        return StoredImports([]) if shard % min(self._one_in, self.shards) else self.stored

    def _write_cross_shard_rows(self) -> dict[str, pl.DataFrame]:
        """Gives back the tables without rows, which need no file. In most shops that is all of them."""
        found = find_cross_shard_rows(self.stored, self.settings.customers.merge, self.before, self.shards)
        for name, table in found.items():
            if table.height:
                self.files.write_table(f"cross-shard-{name}", table)
        return {name: table for name, table in found.items() if table.is_empty()}

    def _cross_shard(self, name: str) -> pl.DataFrame:
        return self._empty[name] if name in self._empty else self.files.table(f"cross-shard-{name}")

    def _people_tables(self, shard: int) -> dict[str, pl.DataFrame]:
        is_linked = _CUSTOMER.is_in(self._cross_shard("linked")["customer_id"].to_list())
        shards = max(self.shards, self._one_in)  # a sample may be less than a shard
        own = people_tables(
            lambda name: self._stored_for(shard).table_shard(name, shard, shards).remove(is_linked),
            {},
            self.before,
        )
        if "linked" in self._empty:
            return own
        is_here = in_shard(shard, self.shards)
        return {
            name: pl.concat([table, self._cross_shard(name).filter(is_here).drop("shard_hash")])
            for name, table in own.items()
        }

    def _without_excluded(self, table: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
        entries = self.settings.customers.exclude
        if not entries:
            return table
        excluded = excluded_ids(table["customer_id"].unique(), people, entries)
        return table.filter(~_CUSTOMER.is_in(excluded.implode()).fill_null(False))


def exclusion_pattern(entries: list[str]) -> str:
    return f"^(?:{'|'.join('.*'.join(map(pl.escape_regex, entry.split('*'))) for entry in entries)})$"


def excluded_ids(ids: pl.Series, people: pl.DataFrame, entries: list[str]) -> pl.Series:
    """Those of the ids that an entry matches, and those of the `people` whose email it matches."""
    pattern = exclusion_pattern(entries)
    by_email = people.filter(pl.col("email").str.contains(pattern))["customer_id"]
    return pl.concat([ids.filter(ids.cast(pl.String).str.contains(pattern)), by_email])

"""Stores a mirror's changes and its cursor in one import, so that a crash or an undo takes back both."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import polars as pl

from regulars.connectors.kinds import ConnectionKind
from regulars.connectors.mirror import OVERLAP_SECONDS, Mirror
from regulars.connectors.records import Order
from regulars.errors import RegularsError, StorageError
from regulars.ingest.importer import import_synced
from regulars.ingest.postings import Stock, post
from regulars.messages import Message, some_of
from regulars.store.database.blocklist import read_blocklist
from regulars.store.database.connections import PARTIAL
from regulars.store.database.manifest import Entry
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import StoredImports, list_parts, write_part
from regulars.sync.compaction import compact_syncs
from regulars.sync.erasures import forget_erased, keep_out_forgotten, readmit
from regulars.sync.missing_rates import set_aside_without_rate
from regulars.sync.tables import customer_table, order_table, product_table

_LONGEST_POSTED_ID = 200


class SyncImporter:
    """`store` names the store among the shop's. `counts` and `notes` say what this sync has done."""

    def __init__(self, folder: ShopFolder, kind: ConnectionKind, store: str, source: str | None) -> None:
        self._folder, self._kind, self._store = folder, kind, store
        imports = self._own_imports()
        self.known = StoredImports(imports).table("synced", pl.col("store") == store)
        self._cursor = self._cursor_of(imports)
        self.cursor: dict[str, Any] = deepcopy(self._cursor)
        self._last_synced = self._cursor.get("orders since", math.inf)
        if "source" not in self.cursor:
            self.cursor |= {"source": source or _source_of_exports(folder.imports(), kind), PARTIAL: True}
        self.counts = Counter[str]()
        self.notes: list[str] = []

    def commit(self, mirror: Mirror) -> None:
        folder, changes = self._folder, mirror.changes
        with folder.write_lock():
            if self._cursor_of(self._own_imports()) != self._cursor:
                raise StorageError(
                    "An import was taken back during the sync. The next sync goes on from there."
                )
            deleted = [id for id, order in changes.orders.items() if order is None]
            void = self._void_copies(deleted)
            self._follow_erasures(mirror)
            set_aside = set_aside_without_rate(folder, mirror)
            tables = {
                "orders": order_table([*filter(None, changes.orders.values()), *void]),
                "products": product_table(mirror),
                "customers": customer_table(mirror),
            }
            named = [(f"{self._kind.title} {name}", table) for name, table in tables.items() if table.height]
            if changes.rows:
                complete = partial(self._complete, changes.table(), set_aside)
                account = import_synced(folder, named, self._store, self.cursor["source"], complete)
                self.counts.update(added=account.orders_added, replaced=account.orders_replaced)
                self.counts.update(products=len(changes.products), customers=len(changes.customers))
                self.notes += [
                    f"No orders from {start} to {end}. Is an export missing?"
                    for start, end in account.gaps_between_files
                ]
                self._withdraw_sold_out(tables["products"])
                compact_syncs(folder)
            else:
                self._save_cursor()
            self._cursor = self._cursor_of(self._own_imports())

    def _follow_erasures(self, mirror: Mirror) -> None:
        orders = filter(None, mirror.changes.orders.values())
        anonymized = self._stored_copies([order.id for order in orders if order.is_anonymized])
        self.counts["forgotten"] += forget_erased(self._folder, mirror, anonymized, self.notes)
        readmit(self._folder, mirror, self._last_synced - OVERLAP_SECONDS)
        keep_out_forgotten(self._folder, mirror, self._store)

    def _withdraw_sold_out(self, products: pl.DataFrame) -> None:
        """As a posting, it takes them out of the lists before the next build."""
        if products.height and self._folder.latest_build():
            ids = (id for id in products.remove("available")["product_id"] if len(id) <= _LONGEST_POSTED_ID)
            post(
                self._folder,
                self._folder.settings(),
                Stock,
                [{"product_id": id, "available": False} for id in ids],
            )

    def _void_copies(self, ids: list[int]) -> list[Order]:
        """What takes the place of deleted orders. Their times are on the shop's clock already."""
        now = self._folder.settings().clock().isoformat(timespec="seconds")
        return [
            Order(id=int(id), number=number, ordered_at=at.isoformat(), updated_at=now, status="deleted")
            for id, number, _, at in self._stored_copies(ids).rows()
        ]

    def _stored_copies(self, ids: list[int]) -> pl.DataFrame:
        """`id, order_id, customer_id, ordered_at` of the latest copy that was synced of each of these orders."""
        imports = self._own_imports() if ids else []
        exports = [
            e["id"] for entry in imports for e in entry.details["exports"] if e["store"] == self._store
        ]
        wanted = pl.col("other_number").is_in(list(map(str, ids))) & pl.col("export").is_in(exports)
        copies = StoredImports(imports).table("copies", wanted).select("order_key", id="other_number")
        # A copy that changed nothing is noted under the key of the exported one.
        stored = StoredImports(self._folder.imports() if ids else [])
        lines = copies.join(
            stored.copies_where(pl.col("order_key").is_in(copies["order_key"].implode())), on="order_key"
        )
        latest = lines.sort("order_key").unique("id", keep="last", maintain_order=True)
        return latest.select("id", "order_id", pl.col("customer_id").cast(pl.String), "ordered_at")

    def _complete(self, rows: pl.DataFrame, notes: list[str], draft: Draft) -> None:
        draft.details["account"]["notes"] += [Message(note).to_json() for note in notes]
        if (blocklist := read_blocklist(self._folder.manifest)).digests:
            forgotten = [key for key in rows["customer_id"].drop_nulls() if key in blocklist]
            rows = rows.with_columns(pl.when(~pl.col("customer_id").is_in(forgotten)).then("customer_id"))
        write_part(draft.path, "synced", 0, rows.with_columns(store=pl.lit(self._store)))
        list_parts(draft, {"synced": 1})
        draft.details["cursors"] = {self._store: self.cursor}

    def _save_cursor(self) -> None:
        """A sync that found nothing makes no import, so its cursor is stored with the latest one."""
        for entry in self._own_imports()[-1:]:
            with self._folder.manifest.editing_imports() as details:
                details[entry.path.name]["cursors"][self._store] = self.cursor

    def _own_imports(self) -> list[Entry]:
        return [entry for entry in self._folder.imports() if self._store in entry.details.get("cursors", ())]

    def _cursor_of(self, imports: Sequence[Entry]) -> dict[str, Any]:
        return dict(imports[-1].details["cursors"][self._store]) if imports else {}


def _source_of_exports(imports: Sequence[Entry], kind: ConnectionKind) -> str | None:
    """Orders of different sources are never one, so a sync takes the source that the platform's exports have."""
    accounts = (entry.details["account"] for entry in imports)
    sources = {
        account["source"] or ""
        for account in accounts
        for file in account["files"]
        if file["kind"] == "orders" and (file["preset"] or "").startswith((kind.title, "Synced"))
        if kind.title in f"{file['preset']} {file['name']}"
    }
    if len(sources) > 1 and "" not in sources:
        raise RegularsError(
            f"The shop holds {kind.title} exports of several stores: {some_of(sorted(sources))}. "
            "Connect again, and enter which of them this is as the store's name."
        )
    return min(sources, default="") or None

"""Merges the latest syncs into one import, so that years of them are a handful."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from regulars.identity.orders.exports import Export, stored_exports
from regulars.ingest.summary.account import Account, added_up
from regulars.store.database.manifest import Entry
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import StoredImports, first_order_key, write_import, write_matched_payments

_FEWEST_TO_MERGE = 4
_SMALL_BYTES = 2**18  # smaller imports all count as this large
_MOST_LINES = 500_000  # that are merged in memory
_KEY, _IMPORT = pl.col("order_key"), pl.col("import")


def compact_syncs(folder: ShopFolder) -> None:
    """Only the last imports are merged, so none refers to their keys, and an imported file can still be undone."""
    with folder.write_lock():
        entries = _due(folder.imports())
        if len(entries) < _FEWEST_TO_MERGE:
            return
        draft = Draft(folder.new_folder("imports"), _merged_details(entries))
        _write_merged(entries, draft, folder.settings().lines_per_shard)
        draft.seal()
        folder.manifest.merge_imports(entries, draft.path.name, draft.details)


def _due(imports: Sequence[Entry]) -> Sequence[Entry]:
    """An import joins the later ones once they are as large together, so a row is rewritten only a few times."""
    size = lines = count = 0
    for entry in reversed(imports):
        own = max(sum(checksum[0] for checksum in entry.details.get("checksums", {}).values()), _SMALL_BYTES)
        lines += entry.details["lines"]
        is_alike = "cursors" in entry.details and entry.details["currency"] == imports[-1].details["currency"]
        if not is_alike or (count and own > 2 * size) or lines > _MOST_LINES:
            break
        size, count = size + (own if own > _SMALL_BYTES or not size else 0), count + 1
    return imports[len(imports) - count :]


def _write_merged(entries: Sequence[Entry], draft: Draft, lines_per_shard: int) -> None:
    stored, first_key = StoredImports(entries, as_imported=True), first_order_key(entries[-1].number)
    lines = stored.shard(0, 1)
    old = lines["order_key"].unique().sort()
    new = pl.int_range(first_key, first_key + len(old), eager=True)

    def rekeyed(name: str) -> pl.Expr:
        """Null for a copy that has been replaced. Earlier imports' keys stay."""
        is_earlier = pl.col(name) < first_order_key(entries[0].number)
        return (
            pl.when(is_earlier)
            .then(name)
            .otherwise(pl.col(name).replace_strict(old, new, default=None))
            .alias(name)
        )

    exports, export_ids = _merged_exports(stored_exports(entries), first_key)
    copies = stored.table("copies").with_columns(rekeyed("order_key"), pl.col("export").replace(export_ids))
    superseded = stored.table("superseded").filter(first_order_key(entries[0].number) > _KEY)
    tables = {
        "copies": copies.drop_nulls("order_key").drop("import").unique(keep="last", maintain_order=True),
        "superseded": superseded.with_columns(rekeyed("by")),
        "contacts": _dated(stored.table("contacts"), entries),
        "products": _standing_products(_dated(stored.table("products"), entries)),
        "set_aside": stored.table("set_aside"),
        "synced": stored.table("synced").unique(["store", "kind", "id"], keep="last", maintain_order=True),
    }
    write_import(draft, lines.with_columns(rekeyed("order_key")), tables, lines_per_shard)
    if any("matched_payments" in entry.details["tables"] for entry in entries):
        write_matched_payments(
            draft, stored.matched_payments.with_columns(rekeyed("order_key"), rekeyed("by"))
        )
    draft.details["exports"] = [export.model_dump(mode="json") for export in exports]


def _dated(rows: pl.DataFrame, entries: Sequence[Entry]) -> pl.DataFrame:
    """Rows keep the time of their own sync. Otherwise old consent or stock would overrule what was posted since."""
    times = {entry.number: entry.details["imported_at"] for entry in entries}
    return rows.with_columns(
        pl.col("imported_at").fill_null(_IMPORT.replace_strict(times, return_dtype=pl.Float64))
    )


def _standing_products(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("product_id", maintain_order=True).agg(pl.all().last(ignore_nulls=True))


def _merged_exports(exports: list[Export], first_key: int) -> tuple[list[Export], dict[int, int]]:
    """One for each store, and its id for each of theirs."""
    merged, ids = [], dict[int, int]()
    for place, store in enumerate(dict.fromkeys(export.store for export in exports)):
        own = [export for export in exports if export.store == store]
        ids |= {export.id: first_key + place for export in own}
        spans = {
            "first": min(export.first for export in own),
            "last": max(export.last for export in own),
            "known_at": max(export.known_at for export in own),
        }
        merged.append(own[-1].model_copy(update={"id": first_key + place, **spans}))
    return merged, ids


def _merged_details(entries: Sequence[Entry]) -> dict[str, Any]:
    each = [entry.details for entry in entries]
    days = sorted({day for details in each for export in details["days"] for day in export})
    united = {
        name: {key: value for details in each for key, value in details.get(name, {}).items()}
        for name in ("layouts", "utc_offsets", "rates", "cursors", "payment_answers")
    }
    return united | {
        "account": added_up([Account(**details["account"]) for details in each]).model_dump(mode="json"),
        "currency": each[-1]["currency"],
        "later_currencies": sorted(
            {code for details in each for code in details.get("later_currencies", ())}
        ),
        "gross_money": sum(details["gross_money"] for details in each),
        "imported_at": each[-1]["imported_at"],
        "days": [days] if days else [],
    }

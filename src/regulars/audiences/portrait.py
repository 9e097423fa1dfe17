"""One customer's portrait and purchases."""

from typing import Any
from zlib import crc32

import polars as pl

from regulars.audiences.selection import library_of
from regulars.customers.portraits import DIMENSIONS, FORECAST, dimension_of
from regulars.errors import NotFoundError
from regulars.identity.ids import stored_id
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import from_money
from regulars.store.database.blocklist import read_blocklist


def portrait_of(snapshot: Snapshot, customer: str) -> dict[str, Any]:
    row = _require_row(snapshot, customer)
    portrait: dict[str, Any] = {dimension: {} for dimension in (*DIMENSIONS, FORECAST)}
    for name, value in snapshot.portraits.row(row, named=True).items():
        if value is not None:
            portrait[dimension_of(name)][name] = value
    tags = library_of(snapshot).active_tags
    has_tag = tags.row(row, named=True) if tags.width else {}
    return {
        "as_of": snapshot.info.history.now,
        **{name: part for name, part in portrait.items() if part},
        "tags": [name for name, applies in has_tag.items() if applies],
    }


def purchases_of(snapshot: Snapshot, customer: str) -> pl.DataFrame:
    history, id = snapshot.history, snapshot.portraits["customer_id"][_require_row(snapshot, customer)]
    lines = history.shard(crc32(id.encode()) % history.shards).purchases.filter(customer_id=id)
    return (
        lines.hstack(history.products.variants_of(lines).select("product_id", "product_name"))
        .sort("ordered_at", "product_id", descending=[True, False])
        .select(
            "ordered_at",
            "product_id",
            "product_name",
            quantity="net_quantity",
            amount=from_money(pl.col("net_amount")),
        )
    )


def _require_row(snapshot: Snapshot, customer: str) -> int:
    row = snapshot.row_of(customer)
    if row is not None:
        return row
    if stored_id(customer) in read_blocklist(snapshot.folder.manifest):
        raise NotFoundError(f"There is no customer {customer!r}: they have been forgotten.")
    raise NotFoundError(f"There is no customer {customer!r} with a purchase that stands.")

"""Orders up to this minute, for reading out experiments: a build's, and those posted since."""

from datetime import datetime

import polars as pl

from regulars.evaluate.clocks import on_one_clock
from regulars.ingest.posted import posted_aliases, posted_lines, posted_orders, under_known_ids
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import from_money, scale_money
from regulars.store.database.journal import ORDER, Journal
from regulars.store.imports import POSTED, StoredImports

_COLUMNS = ("order_key", pl.col("customer_id").cast(pl.String), "ordered_at", "net_amount")


def orders_since(snapshot: Snapshot, moment: datetime) -> pl.DataFrame:
    """`customer_id, ordered_at, revenue` of named customers' standing orders."""
    stored, journal = StoredImports(snapshot.folder.imports()), Journal(snapshot.folder.manifest)
    wanted = (pl.col("ordered_at") >= moment) & pl.col("customer_id").is_not_null()
    # The build's copies of posted orders may have been cancelled since, so the journal's stand for them.
    is_imported = pl.col("order_key") < POSTED << 32
    imported = snapshot.history.map(
        lambda shard: shard.purchases.filter(wanted, is_imported).select(_COLUMNS)
    )
    postings = journal.table([ORDER])
    orders = posted_orders(under_known_ids(postings, posted_aliases(postings, stored))).filter(wanted)
    charges = snapshot.history.products.codes.drop_nulls("charge")["product_id"].implode()
    posted = posted_lines(orders, stored, snapshot.settings).filter(
        ~pl.col("void"), ~pl.col("returned"), ~pl.col("product_id").is_in(charges)
    )
    posted = posted.with_columns(net_amount=scale_money(pl.col("amount"), pl.col("rate").fill_null(1)))
    lines = pl.concat([*imported, posted.select(_COLUMNS)])
    by_order = lines.group_by("order_key", "customer_id").agg(
        pl.min("ordered_at"), revenue=from_money(pl.sum("net_amount"))
    )
    by_order = on_one_clock(by_order, snapshot.folder)
    return by_order.drop("order_key").with_columns(customer_id=snapshot.ids_of(by_order["customer_id"]))

"""Takes in posted orders, and says which of them the shop already had."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import polars as pl

from regulars.identity.customers import Customers, exported_customers
from regulars.identity.exported_lines import ScannedLines
from regulars.identity.postings import Body, match_postings, posted_orders, revised
from regulars.identity.visit_orders import order_link
from regulars.ingest.postings import Order, post, validated
from regulars.pipeline.freshness import Snapshots
from regulars.store.database.blocklist import read_blocklist
from regulars.store.database.storefront.journal import ORDER, Journal, Posting
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings


def post_orders(
    folder: ShopFolder, settings: Settings, snapshots: Snapshots, orders: Iterable[Any]
) -> dict[str, int]:
    """An order that an export holds counts as `replaced`, also when it is first posted."""
    first_posted = []

    def revise(new: Posting, held: tuple[datetime, Body] | None, now: datetime) -> Posting:
        if not held:
            first_posted.append(new.key)
        return revised(new, held, now)

    journal = Journal(folder.database())
    position = journal.latest([ORDER])
    orders = validated(Order, orders)
    counts = post(folder, settings, Order, orders, revise)
    if visited := [order for order in orders if order.session_id]:
        _tie_to_visits(folder, settings, visited)
    if not first_posted:
        return counts
    added = posted_orders(journal.table([ORDER], after=position)).filter(
        pl.col("posting").is_in(first_posted)
    )
    exported = _matches(added, folder, settings, snapshots)
    return counts | {"added": counts["added"] - exported, "replaced": counts["replaced"] + exported}


def _tie_to_visits(folder: ShopFolder, settings: Settings, orders: list[Order]) -> None:
    forgotten = read_blocklist(folder.manifest)
    links = [
        order_link(str(order.session_id), order.order_id, settings.clock(order.ordered_at))._replace(
            customer_id=order.customer_id or order.email or ""
        )
        for order in orders
        if not (order.email and order.email in forgotten)
    ]
    VisitLinks(folder.manifest).add(links)


def _matches(added: pl.DataFrame, folder: ShopFolder, settings: Settings, snapshots: Snapshots) -> int:
    """How many of these orders an export holds."""
    snapshot, imports = snapshots.latest(), folder.imports()
    folders = [entry.path.name for entry in imports]
    if (
        snapshot and snapshot.recommends and snapshot.info.history.imports == folders
    ):  # then it has their index
        customers = snapshot.customers()
        keys = [key for id in customers.of_keys(added["key"].drop_nulls()) for key in customers.keys_of(id)]
        exported = snapshot.exported_lines.find(keys, added["number"].to_list())
    else:
        stored, merge = StoredImports(imports), settings.customers.merge
        exported = ScannedLines(stored).near(added)
        if exported.is_empty():
            return 0
        customers = Customers(exported_customers(stored, merge), merge)
        customers.add(posted_orders(Journal(folder.manifest).table([ORDER])))
    return match_postings(added, exported, customers)["order_key"].n_unique()

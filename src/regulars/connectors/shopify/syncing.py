"""Brings the mirror of a Shopify store up to date: all of it by a bulk operation, and its changes by id."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from regulars.connectors.http import Json, chunks
from regulars.connectors.kinds import Credentials, Scope, require_scopes
from regulars.connectors.mirror import CUSTOMER, ORDER, OVERLAP_SECONDS, PRODUCT, Mirror, order_digest
from regulars.connectors.records import Customer
from regulars.connectors.shopify import bulk, queries, webhooks
from regulars.connectors.shopify.api import Api, gid_of, number_of
from regulars.connectors.shopify.queries import NODES
from regulars.connectors.shopify.reading import (
    add_refunds,
    read_customer,
    read_order,
    read_product,
    seconds_of,
)

log = logging.getLogger("regulars")

SCOPES = (
    Scope("read_orders", "to see what was sold"),
    Scope("read_products", "to see the products"),
    Scope("read_customers", "to see who may be mailed"),
    Scope("read_inventory", "to see costs and stock"),
    Scope(
        "read_all_orders",
        "to see orders that are older than 60 days. Without it, import Shopify's export of all orders once; "
        "nothing is counted twice",
        required=False,
    ),
)
PAGE_SIZE = 250
MOST_CHANGES = 2_000  # beyond which a bulk operation is quicker
CHUNK = 1_000  # orders whose refunds are fetched together
_DAY = 86_400
_WINDOW = 59 * _DAY  # Shopify's is a day longer
_BULK_ATTEMPTS = 3


def sync(credentials: Credentials, mirror: Mirror) -> list[str]:
    with Api(credentials) as api:
        access = api.access()
        notes = require_scopes("Shopify", SCOPES, access)
        _Sync(api, mirror, sees_all="read_all_orders" in access.granted).run()
        uri = webhooks.delivery_url(credentials)
        return notes + (webhooks.subscribe(api, uri, access.granted) if uri else [])


class _Sync:
    def __init__(self, api: Api, mirror: Mirror, *, sees_all: bool) -> None:
        self._api, self._mirror, self._cursor = api, mirror, mirror.cursor
        self._zone = ZoneInfo(api.shop["ianaTimezone"])
        # An order that is older is hidden, and not deleted.
        self._visible_from = {ORDER: 0 if sees_all else int(api.now - _WINDOW), PRODUCT: 0, CUSTOMER: 0}
        if sees_all and not self._cursor.get("sees all orders"):
            mirror.request_reread(ORDER)
            self._cursor.pop("orders listing", None)
        self._cursor["sees all orders"] = sees_all

    def run(self) -> None:
        mirror = self._mirror
        for kind in (ORDER, CUSTOMER, PRODUCT):
            if mirror.is_reread_due(kind, self._api.now) or not self._read_changes(kind):
                self._read_all(kind)
            # Also after all was read, since an interrupted sync's listing has what was deleted since.
            if mirror.counts_differ(*self._counts(kind)):
                self._read_all(kind)
        self._read_these(ORDER, mirror.wanted_orders)
        for id in self._mirror.announced(webhooks.ERASED):
            mirror.put_customer(Customer(id=id, is_erased=True))

    def _read_changes(self, kind: str) -> bool:
        """False if they are too many. Shopify's lists lag behind, so what webhooks named is fetched too."""
        started, since = self._api.now, self._cursor[f"{kind}s since"] - OVERLAP_SECONDS
        ids, cursors = self._mirror.announced(kind), list[str]()
        # For customers, the filter goes by whole days.
        asked = {"first": PAGE_SIZE, "filter": f"updated_at:>='{_iso(since - _DAY)[:10]}'"}
        while len(ids) <= MOST_CHANGES:
            page = self._api.next_page(queries.latest_changes(kind), ["page"], cursors, **asked)
            changed = [
                number_of(node["id"]) for node in page["nodes"] if seconds_of(node["updatedAt"]) >= since
            ]
            ids.update(changed)
            if len(changed) < len(page["nodes"]) or not page["pageInfo"]["hasNextPage"]:
                self._read_these(kind, ids | (self._restocked() if kind == PRODUCT else set()))
                self._cursor[f"{kind}s since"] = started
                return True
            cursors.append(page["pageInfo"]["endCursor"])
        return False

    def _read_these(self, kind: str, ids: Iterable[int]) -> None:
        found = self._api.nodes(NODES[kind], [gid_of(NODES[kind], id) for id in sorted(ids)])
        for chunk in chunks(found, CHUNK):
            self._put(kind, [node for _, node in chunk if node])
            for id in (number_of(gid) for gid, node in chunk if not node):
                created = (self._mirror.stored(kind, id) or {}).get("created_at")
                if created is None or created >= self._visible_from[kind]:
                    self._mirror.delete(kind, id)
            self._mirror.checkpoint()

    def _read_all(self, kind: str) -> None:
        mirror, name = self._mirror, f"{kind}s listing"
        mirror.request_reread(kind)  # until it is done
        unseen, read = set(self._visible(kind)["id"]), 0
        nodes = bulk.read(self._completed_listing(kind), NODES[kind])
        for chunk in chunks(nodes, CHUNK):
            self._put(kind, chunk)
            unseen.difference_update(number_of(node["id"]) for node in chunk)
            mirror.checkpoint()
            if (read := read + len(chunk)) % (10 * CHUNK) == 0:
                log.info("Read %s %ss from Shopify.", f"{read:,}", kind)
        self._read_these(kind, unseen)
        self._cursor[f"{kind}s since"] = self._cursor.pop(name)["started"]
        mirror.record_reread(kind, self._api.now)
        self._read_changes(kind)
        mirror.accept_counts(*self._counts(kind))

    def _completed_listing(self, kind: str) -> Json:
        """The operation of an interrupted sync is used again."""
        name = f"{kind}s listing"
        for _ in range(_BULK_ATTEMPTS):
            if self._api.now - self._cursor.get(name, {}).get("started", 0) > _DAY:
                self._cursor[name] = {"started": self._api.now, "id": bulk.start(self._api, kind)}
            if operation := bulk.wait_for(self._api, self._cursor[name]["id"], kind):
                return operation
            del self._cursor[name]
        raise self._api.failure(f"it could not list all {kind}s. Try again later")

    def _counts(self, kind: str) -> tuple[str, int, int]:
        """Shopify's and ours, of what is old enough to be in Shopify's lists."""
        first, until = self._visible_from[kind], int(self._api.now - OVERLAP_SECONDS)
        terms = [f"created_at:<'{_iso(until)}'", *[f"created_at:>='{_iso(first)}'"] * bool(first)]
        terms += ["test:false"] * (kind == ORDER)
        there = self._api.query(queries.count(kind), filter=" AND ".join(terms))["found"]
        here = self._visible(kind).filter(pl.col("created_at") < until).height
        return f"{kind}s", there["count"] if there and there["precision"] == "EXACT" else here, here

    def _visible(self, kind: str) -> pl.DataFrame:
        return self._mirror.live(kind).filter(pl.col("created_at") >= self._visible_from[kind])

    def _restocked(self) -> set[int]:
        gids = [gid_of(queries.INVENTORY_ITEM, id) for id in self._mirror.announced(webhooks.INVENTORY)]
        items = (
            item for _, item in self._api.nodes(queries.INVENTORY_ITEM, gids) if item and item["variants"]
        )
        return {
            number_of(variant["product"]["id"]) for item in items for variant in item["variants"]["nodes"]
        }

    def _put(self, kind: str, nodes: list[Json]) -> None:
        if kind == ORDER:
            self._put_orders([node for node in nodes if not node["test"]])
            return
        for node in nodes:
            created = seconds_of(node["createdAt"])
            if kind == PRODUCT:
                self._mirror.put_product(
                    read_product(node, self._api.shop["currencyCode"], self._zone), created
                )
            else:
                self._mirror.put_customer(read_customer(node), created)

    def _put_orders(self, orders: list[Json]) -> None:
        changed = []
        for order in orders:
            record = read_order(order, self._zone)
            left = [item["currentQuantity"] for item in order["lineItems"]["nodes"]]
            digest = order_digest(record, order["refunds"], left)
            if not self._mirror.holds(ORDER, record.id, digest):
                changed.append((order, record, digest))
        refunds = [refund["id"] for order, _, _ in changed for refund in order["refunds"]]
        details = {gid: found for gid, found in self._api.nodes(queries.REFUND, refunds) if found}
        for order, record, digest in changed:
            if all(refund["id"] in details for refund in order["refunds"]):  # or else it was deleted just now
                add_refunds(record, order, details, self._zone)
                self._mirror.put_order(record, digest, seconds_of(order["createdAt"]))
                # With their order, so that nobody is mailed before their answer is here.
                self._put(CUSTOMER, [order["customer"]] if order["customer"] else [])


def _iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"

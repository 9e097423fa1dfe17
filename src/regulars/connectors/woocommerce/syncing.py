"""Brings the mirror of a WooCommerce shop up to date."""

import logging
import math
from collections.abc import Iterable
from datetime import UTC, datetime

from regulars.connectors.http import Json, chunks, tolerating
from regulars.connectors.kinds import Credentials
from regulars.connectors.mirror import ORDER, OVERLAP_SECONDS, PRODUCT, Mirror, order_digest
from regulars.connectors.woocommerce.api import PAGE_SIZE, Api
from regulars.connectors.woocommerce.reading import (
    ORDER_FIELDS,
    PRODUCT_FIELDS,
    add_refunds,
    read_order,
    read_product,
)

log = logging.getLogger("regulars")

_FIELDS = {ORDER: ORDER_FIELDS, PRODUCT: PRODUCT_FIELDS}


def sync(credentials: Credentials, mirror: Mirror) -> list[str]:
    with Api(credentials) as api:
        _Sync(api, mirror).run()
    return []


class _Sync:
    def __init__(self, api: Api, mirror: Mirror) -> None:
        self._api, self._mirror, self._cursor = api, mirror, mirror.cursor
        # A variation's stock can change without a new date on its product.
        self._restocked = mirror.announced(PRODUCT)

    def run(self) -> None:
        api, mirror = self._api, self._mirror
        api.count("orders")  # for the store's clock
        started = api.now
        for kind in (ORDER, PRODUCT):
            is_unfinished = self._cursor.get(f"{kind}s reading", {}).get("is_first")
            if f"{kind}s since" not in self._cursor or is_unfinished:
                self._cursor.setdefault(f"{kind}s since", started)
                self._read_all(kind, is_first=True)
            self._read_changes(kind, started)
        for kind in (PRODUCT, ORDER):
            if f"{kind}s reading" in self._cursor:
                self._read_all(kind, is_first=False)
            if f"{kind}s reading" not in self._cursor:
                differs = sum(mirror.counts_differ(*each) for each in self._counts(kind))
                if differs or mirror.is_reread_due(kind, started):
                    self._read_all(kind, is_first=False)

    def _read_changes(self, kind: str, started: float) -> None:
        since = datetime.fromtimestamp(self._cursor[f"{kind}s since"] - OVERLAP_SECONDS, UTC)
        changed = {"modified_after": f"{since:%Y-%m-%dT%H:%M:%S}", "dates_are_gmt": "true"}
        self._read(kind, changed)
        if kind == ORDER:
            self._read(kind, {"status": "trash"} | (changed if self._cursor.get("trash is read") else {}))
            self._cursor["trash is read"] = True
            self._read_these(kind, self._mirror.wanted_orders)
        else:
            self._read_these(kind, self._restocked)
        self._cursor[f"{kind}s since"] = started

    def _read(self, kind: str, query: Json) -> set[int]:
        found = set()
        for page in self._api.pages(f"{kind}s", {**query, "_fields": _FIELDS[kind]}):
            for row in page.rows:
                self._put(kind, row)
                found.add(row["id"])
            self._mirror.checkpoint()
        return found

    def _read_these(self, kind: str, ids: Iterable[int]) -> None:
        """Those that the store no longer lists are deleted."""
        for some in chunks(sorted(ids), PAGE_SIZE):
            for id in set(some) - self._read(kind, {"include": ",".join(map(str, some))}):
                self._mirror.delete(kind, id)

    def _read_all(self, kind: str, *, is_first: bool) -> None:
        """Goes on where it was stopped. Only the first reading cannot wait for the next sync."""
        mirror, name = self._mirror, f"{kind}s reading"
        place = self._cursor.setdefault(name, {"last_id": 0, "offset": 0, "is_first": is_first})
        if not place["last_id"]:
            mirror.record_reread(kind, self._api.now)  # now, so that a request for another is not lost
        pages = self._api.pages(f"{kind}s", {"_fields": _FIELDS[kind]}, place["last_id"], place["offset"])
        for count, page in enumerate(pages):
            expected = mirror.ids_between(kind, place["last_id"], math.inf if page.is_last else page.last_id)
            for row in page.rows:
                self._put(kind, row)
            self._read_these(kind, expected - {row["id"] for row in page.rows})
            place.update(last_id=page.last_id, offset=page.offset)
            mirror.checkpoint()
            if count % 10 == 9:
                log.info("Read %s %ss from WooCommerce.", f"{page.offset:,}", kind)
            if mirror.is_out_of_time and not (is_first or page.is_last):
                return
        del self._cursor[name]
        if is_first:
            self._restocked.clear()
        for each in self._counts(kind):
            mirror.accept_counts(*each)

    def _counts(self, kind: str) -> list[tuple[str, int, int]]:
        """The store's and ours. Deleting an order, a refund or a product leaves no date behind."""
        live = self._mirror.live(kind)
        counts = [(f"{kind}s", self._api.count(f"{kind}s"), live.height)]
        if refunds := int(live["refunds"].sum()):
            with tolerating(404):  # older versions list refunds only by order
                counts.append(("refunds", self._api.count("refunds"), refunds))
        return counts

    def _put(self, kind: str, row: Json) -> None:
        try:
            (self._put_order if kind == ORDER else self._put_product)(row)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            said = f"{kind} {row['id']} is not as WooCommerce describes it ({type(error).__name__})"
            raise self._api.failure(f"{said}. A plug-in may have changed it") from error

    def _put_order(self, order: Json) -> None:
        record = read_order(order)
        digest = order_digest(record, [(refund["id"], refund["total"]) for refund in order["refunds"]])
        if self._mirror.holds(ORDER, record.id, digest):
            return
        if record.refunds and not record.is_deleted:
            refunds = self._parts(f"orders/{record.id}/refunds")
            add_refunds(record, order, refunds)
            # If they have changed in between, the order is to differ from whatever it is next seen as.
            digest += {refund["id"] for refund in refunds} != {refund["id"] for refund in order["refunds"]}
        self._restocked.update(filter(None, (item["product_id"] for item in order["line_items"])))
        self._mirror.put_order(record, digest)

    def _put_product(self, product: Json) -> None:
        path, is_variable = f"products/{product['id']}/variations", "variable" in product["type"]
        variations = self._parts(path, _fields=PRODUCT_FIELDS) if is_variable else []
        self._mirror.put_product(read_product(product, variations))
        self._restocked.discard(product["id"])

    def _parts(self, path: str, **query: object) -> list[Json]:
        """Refunds or variations. There are none if their order or product was deleted a moment ago."""
        with tolerating(404):
            return self._api.all(path, **query)
        return []

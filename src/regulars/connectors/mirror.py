"""What the shop knows of a connected store, and what a sync has found changed since.

A sync reads overlapping windows, so it sees most things more than once. A digest of each order, product and
customer says whether it is news. The digests and the cursor are stored in the import that holds the rows.
"""

import time
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import orjson
import polars as pl

from regulars.connectors.records import Customer, Order, Product
from regulars.identity.ids import clean_id
from regulars.schema import TABLES, conform

ORDER, PRODUCT, CUSTOMER = "order", "product", "customer"
OVERLAP_SECONDS = 600  # a change may show in a list some time after its date
BATCH = 10_000  # records in one import, which bounds the memory
_BATCH_SECONDS = 60  # the most work that an interruption loses
_DAY = 86_400
# A store does not date every change, so everything is read again this often.
_REREAD_SECONDS = {ORDER: 7 * _DAY, PRODUCT: _DAY, CUSTOMER: _DAY}
_SCHEMA = pl.Schema({name: kind for name, kind in TABLES["synced"].items() if name != "store"})


def digest_of(*values: object) -> int:
    return int.from_bytes(blake2b(orjson.dumps(values), digest_size=8).digest(), signed=True)


def order_digest(order: Order, *refunds: object) -> int:
    """Of an order before its refunds are fetched. One that was merely touched has not changed."""
    names = (name for name in Order.__slots__ if name not in ("updated_at", "customer"))
    return digest_of([getattr(order, name) for name in names], *refunds)


@dataclass
class Changes:
    """Each is by the store's id. None stands for one that was deleted."""

    orders: dict[int, Order | None] = field(default_factory=dict)
    products: dict[int, Product | None] = field(default_factory=dict)
    customers: dict[int, Customer | None] = field(default_factory=dict)
    rows: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)  # of the table `synced`

    def table(self) -> pl.DataFrame:
        rows = [{"kind": kind, "id": id, **row} for (kind, id), row in self.rows.items()]
        # Spelt as the import does, so that `forget` finds them.
        key = clean_id(pl.col("customer_id").str.strip_chars().str.normalize("NFC"))
        return pl.DataFrame(rows, _SCHEMA).with_columns(customer_id=key)


class Mirror:
    def __init__(
        self,
        known: pl.DataFrame,
        cursor: dict[str, Any],
        commit: Callable[["Mirror"], None],
        announced: Set[str] = frozenset(),
        deadline: float = float("inf"),
    ) -> None:
        """`commit` stores the `changes` with the `cursor`."""
        self.cursor, self.changes = cursor, Changes()
        self._announced = announced
        self.wanted_orders = set[int]()  # to be fetched although they have not changed
        self._commit, self._deadline, self._committed_at = commit, deadline, time.monotonic()
        self._index(conform(known, _SCHEMA))

    def announced(self, kind: str) -> set[int]:
        """The ids that webhooks have named since the last sync."""
        return {int(name.split()[1]) for name in self._announced if name.startswith(f"{kind} ")}

    def holds(self, kind: str, id: int, digest: int) -> bool:
        if row := self.changes.rows.get((kind, id)):
            return bool(row.get("digest") == digest)
        at = self._position(kind, id)
        return at is not None and self._known[kind]["digest"][at] == digest

    def stored(self, kind: str, id: int) -> dict[str, Any] | None:
        """Its row as of the last commit."""
        at = self._position(kind, id)
        return None if at is None else self._known[kind].row(at, named=True)

    def live(self, kind: str) -> pl.DataFrame:
        """The rows of all that the store is known to have now."""
        changed = self.changes.table().filter(kind=kind)
        return pl.concat([self._known[kind].join(changed, on="id", how="anti"), changed]).remove("is_deleted")

    def ids_between(self, kind: str, after: int, until: float) -> set[int]:
        """Of those that are `live`."""
        start, stop = self._ids[kind].searchsorted([after, until], "right")
        known = self._known[kind][int(start) : int(stop)].remove("is_deleted")["id"]
        rows = self.changes.rows.items()
        changed = {id: row.get("is_deleted") for (of, id), row in rows if of == kind and after < id <= until}
        return {id for id in (*known, *changed) if not changed.get(id)}

    def put_order(self, order: Order, digest: int, created_at: float | None = None) -> None:
        # With a customer's key, `forget` removes the row too, and the order is news when it is next read.
        key = (
            (order.email or "").lower()
            or order.phone
            or (self.stored(ORDER, order.id) or {}).get("customer_id")
        )
        before = self.changes.rows.get((ORDER, order.id)) or self.stored(ORDER, order.id) or {}
        if (before.get("refunds") or 0) > order.refunds:
            self._record_deletion("refunds")
        self.changes.orders[order.id] = order
        self.changes.rows[ORDER, order.id] = {
            "digest": digest,
            "is_deleted": order.is_deleted,
            "created_at": created_at,
            "refunds": order.refunds,
            "customer_id": key,
        }

    def put_product(self, product: Product, created_at: float | None = None) -> None:
        if not self.holds(PRODUCT, product.id, digest := digest_of(product)):
            codes = [variant.product_id for variant in product.variants if product.is_listed]
            self.changes.products[product.id] = product
            self.changes.rows[PRODUCT, product.id] = {
                "digest": digest,
                "created_at": created_at,
                "codes": codes,
            }

    def put_customer(self, customer: Customer, created_at: float | None = None) -> None:
        if not self.holds(CUSTOMER, customer.id, digest := digest_of(customer)):
            self.changes.customers[customer.id] = customer
            self.changes.rows[CUSTOMER, customer.id] = {
                "digest": digest,
                "created_at": created_at,
                "customer_id": customer.email or customer.phone,
                "answer": digest_of(customer.email, customer.accepts_marketing, customer.answered_at),
            }

    def drop_customers(self, keys: Set[str]) -> None:
        """As `forget` does to the stored rows."""
        self._index(pl.concat(self._known.values()).remove(pl.col("customer_id").is_in(keys)))

    def delete(self, kind: str, id: int) -> None:
        self._record_deletion(f"{kind}s")
        self._record_deletion("refunds")
        records: dict[int, Any] = getattr(self.changes, f"{kind}s")
        if (row := self.stored(kind, id)) and not row["is_deleted"]:
            records[id], self.changes.rows[kind, id] = None, {"is_deleted": True}
        elif records.get(id) and not self.changes.rows[kind, id].get("is_deleted"):
            del records[id], self.changes.rows[kind, id]

    def is_reread_due(self, kind: str, now: float) -> bool:
        return bool(now - self.cursor.get(f"{kind}s read at", 0) >= _REREAD_SECONDS[kind])

    def record_reread(self, kind: str, now: float) -> None:
        self.cursor[f"{kind}s read at"] = now

    def request_reread(self, kind: str) -> None:
        self.cursor.pop(f"{kind}s read at", None)

    def counts_differ(self, name: str, there: int, here: int) -> bool:
        """Whether everything should be read again, by the store's count (`there`) and the mirror's (`here`).

        No list shows what was deleted, but the count does.
        """
        state = self.cursor.setdefault(f"{name} counted", {"accepted": 0})
        more, had_more = there - here - state["accepted"], state.get("had more", False)
        state.update({"seen": there - here, "had more": more > 0, "mended": False})
        return bool(more < 0 or (more > 0 and had_more))  # once, it may just be newer than the last page

    def accept_counts(self, name: str, there: int, here: int) -> None:
        """Call it after everything was read. A difference that remains causes no further reading."""
        state = self.cursor.setdefault(f"{name} counted", {"accepted": 0})
        is_lasting = there - here == state.get("seen") and not state.get("mended")
        state.update({"accepted": there - here if is_lasting else 0, "had more": False})

    @property
    def is_out_of_time(self) -> bool:
        """Work that can wait should stop, and let other jobs run."""
        return time.monotonic() > self._deadline

    def checkpoint(self) -> None:
        """Commits if enough has gathered. Call it only where all that the cursor has passed was put."""
        is_late = self.changes.rows and time.monotonic() - self._committed_at > _BATCH_SECONDS
        if is_late or len(self.changes.rows) >= BATCH:
            self.commit()

    def commit(self) -> None:
        self._commit(self)
        if self.changes.rows:
            self._index(pl.concat([*self._known.values(), self.changes.table()]))
        self.changes, self._committed_at = Changes(), time.monotonic()

    def _record_deletion(self, name: str) -> None:
        self.cursor.setdefault(f"{name} counted", {"accepted": 0})["mended"] = True

    def _index(self, rows: pl.DataFrame) -> None:
        rows = rows.unique(["kind", "id"], keep="last").sort("id")
        self._known = {kind: rows.filter(kind=kind).rechunk() for kind in (ORDER, PRODUCT, CUSTOMER)}
        self._ids = {kind: known["id"].to_numpy() for kind, known in self._known.items()}

    def _position(self, kind: str, id: int) -> int | None:
        ids = self._ids[kind]
        at = int(ids.searchsorted(id))
        return at if at < len(ids) and ids[at] == id else None

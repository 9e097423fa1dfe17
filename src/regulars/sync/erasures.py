"""Forgets whom a store has erased, lets them back in if they order again, and keeps the forgotten out."""

from datetime import datetime

import polars as pl

from regulars.connectors.mirror import CUSTOMER, ORDER, Mirror
from regulars.identity.ids import stored_id
from regulars.privacy.forgetting import forget, forget_listed
from regulars.store.database.blocklist import block, erased_by_store, id_in_store, read_blocklist, unblock
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports

_CUSTOMER = pl.col("customer_id")


def forget_erased(folder: ShopFolder, mirror: Mirror, anonymized: pl.DataFrame, notes: list[str]) -> int:
    """`anonymized` has the stored copies of the orders from which the store has now removed the buyer."""
    erased, deleted = set[str](), set[str]()
    for id, customer in mirror.changes.customers.items():
        key = (mirror.stored(CUSTOMER, id) or {}).get("customer_id")
        if key and (not customer or customer.is_erased):
            (erased if customer else deleted).add(key)
    if buyers := {*anonymized["customer_id"].drop_nulls(), *deleted}:
        lines = StoredImports(folder.imports()).lines_where(_CUSTOMER.is_in(buyers))
        latest = lines.group_by(_CUSTOMER.cast(pl.String)).agg(pl.max("ordered_at"))
        # A store may clear old orders by age. Only with their latest order has it erased the customer.
        erased.update(latest.join(anonymized, on=["customer_id", "ordered_at"])["customer_id"])
        # Someone with orders cannot be deleted, so they were merged into another customer.
        deleted -= {*latest["customer_id"], *mirror.live(CUSTOMER)["customer_id"]}
    for key in sorted(erased):
        for mailer in forget(folder, key, even_if_unknown=True, by_the_store=True).unreached:
            note = f"Left to do: {mailer} still has what campaigns wrote on someone whom the store erased."
            notes += [note] * (note not in notes)
        mirror.request_reread(ORDER)  # for those of their orders that the store keeps as a guest's
    if deleted:
        forget_listed(folder, sorted(deleted))
    if erased or deleted:
        mirror.drop_customers(erased | deleted)
    return len(erased | deleted)


def keep_out_forgotten(folder: ShopFolder, mirror: Mirror, store: str) -> None:
    """Takes those whom the owner has forgotten out of the changes, whatever address they have now."""
    blocklist, changes = read_blocklist(folder.manifest), mirror.changes
    if not blocklist.digests:
        return
    blocked = set[str]()
    for customer in list(filter(None, changes.customers.values())):
        store_id, email = id_in_store(store, customer.id), stored_id(customer.email or "")
        # They may have been forgotten before their id was known.
        if store_id in blocklist or (email in blocklist and erased_by_store(email) not in blocklist):
            blocked.update(filter(None, [store_id, email]))
            del changes.customers[customer.id]
            changes.rows[CUSTOMER, customer.id] |= {"customer_id": None, "answer": None}
    for order in list(filter(None, changes.orders.values())):
        store_id = id_in_store(store, order.customer) if order.customer else ""
        if store_id and (store_id in blocked or store_id in blocklist):
            key = (mirror.stored(ORDER, order.id) or {}).get("customer_id")
            if not key or key in blocklist:  # one that the shop holds under another address stays up to date
                del changes.orders[order.id]
                changes.rows[ORDER, order.id]["customer_id"] = None
    if blocked:
        with folder.manifest.transaction() as database:
            block(database, blocked)


def readmit(folder: ShopFolder, mirror: Mirror, since: float) -> None:
    """Those whom the store erased, and who have ordered `since`. The owner's own `forget` holds for good."""
    blocklist = read_blocklist(folder.manifest)
    orders = filter(None, mirror.changes.orders.values() if blocklist.digests else ())
    new = (order for order in orders if datetime.fromisoformat(order.ordered_at).timestamp() >= since)
    keys = {key.lower() for order in new if (key := order.email or order.phone)}
    if back := [stored_id(key) for key in keys if erased_by_store(key) in blocklist]:
        unblock(folder.manifest, [*back, *map(erased_by_store, back)])

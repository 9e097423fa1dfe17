"""The few rows that cannot be understood within the shard that they are stored in.

They are those of merged customers, of customers who share an email, and returns that name no customer.
"""

from datetime import datetime

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.history.people import email_links, merged, people_tables, stated_contacts
from regulars.store.imports import StoredImports

_CUSTOMER, _EMAIL = pl.col("customer_id"), pl.col("email")
_NUMBER = ["source", "order_id"]


def counts_before(before: datetime | None) -> pl.Expr:
    return ~pl.col("void") & (pl.col("ordered_at") < before if before else True)


def find_cross_shard_rows(
    stored: StoredImports, chosen: dict[str, str], before: datetime | None, shards: int
) -> dict[str, pl.DataFrame]:
    """The `linked` ids with their `people_tables`, and the `lines` that move, each under its new hash."""
    linked = _linked_ids(stored, [*chosen, *chosen.values()], shards)

    def read(name: str) -> pl.DataFrame:
        if not linked:
            return StoredImports([]).table(name)
        # In an order that does not depend on how the import is sharded.
        return stored.table(name, _CUSTOMER.is_in(linked)).sort("import", "customer_id", maintain_order=True)

    counts = counts_before(before)
    merge = _merges(stored, merged(stated_contacts(read("contacts"), before), chosen), chosen, counts)
    tables = {**people_tables(read, merge, before), "lines": _moving_lines(stored, merge, counts)}
    hashed = {name: t.with_columns(shard_hash=shard_hash(t["customer_id"])) for name, t in tables.items()}
    return {**hashed, "linked": pl.DataFrame({"customer_id": linked}, {"customer_id": pl.String})}


def _linked_ids(stored: StoredImports, merged_ids: list[str], shards: int) -> list[str]:
    """Emails are compared by hash, to save memory. An id too many does no harm."""
    hashes = pl.concat(
        stored.table_shard("contacts", shard, shards)
        .drop_nulls("email")
        .select(hash=_EMAIL.hash(), is_key=_EMAIL == _CUSTOMER)
        for shard in range(shards)
    )
    keys, others = hashes.filter("is_key")["hash"], hashes.remove("is_key")["hash"]
    shared = others.filter(others.is_in(keys.implode()))
    if shared.is_empty() and not merged_ids:
        return []
    holders = stored.table("contacts", _EMAIL.hash().is_in(shared.implode()) | _EMAIL.is_in(merged_ids))
    return sorted({*merged_ids, *holders["customer_id"]})


def _merges(
    stored: StoredImports, contacts: pl.DataFrame, chosen: dict[str, str], counts: pl.Expr
) -> dict[str, str]:
    """The owner's merges, and the id of whoever orders under an email in one import and an id in another."""
    links = email_links(contacts).filter(_EMAIL.is_unique())
    if links.height:
        keys = pl.concat(links.get_columns()).implode()
        buyers = stored.lines_where(counts & _CUSTOMER.is_in(keys))["customer_id"].unique()
        links = links.filter(pl.all_horizontal(pl.all().is_in(buyers.implode())))
    found = dict(links.select("email", "customer_id").rows())
    return {old: found.get(new, new) for old, new in chosen.items()} | found


def _moving_lines(stored: StoredImports, merge: dict[str, str], counts: pl.Expr) -> pl.DataFrame:
    nameless = _CUSTOMER.is_null() & pl.col("credit")
    lines = stored.lines_where(counts & (nameless | _CUSTOMER.is_in(list(merge))))
    numbers = lines.filter(nameless)["order_id"].unique()
    if len(numbers):  # a file of returns may give the sale's number and no customer
        named = pl.col("order_id").is_in(numbers.implode()) & ~pl.col("credit")
        buyers = stored.lines_where(counts & named).select(*_NUMBER, buyer=_CUSTOMER).unique()
        buyers = buyers.filter(pl.len().over(_NUMBER) == 1)
        lines = lines.join(buyers, on=_NUMBER, how="left", maintain_order="left")
        lines = lines.with_columns(_CUSTOMER.fill_null(pl.col("buyer"))).drop("buyer")
    # In an order that does not depend on the shards that they come from.
    return merged(lines.drop_nulls("customer_id").sort("order_key", maintain_order=True), merge)

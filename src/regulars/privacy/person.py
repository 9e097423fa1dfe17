"""What belongs to one person: all that they may ask to see, and all that goes when they are forgotten."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.identity.order_numbers import (
    ORDER_NUMBER,
    ORDER_REFERENCE,
    order_references,
    return_reference,
)
from regulars.ingest.parsers.texts import id_spellings, stored_id
from regulars.ingest.posted import posted_orders, stated_contacts
from regulars.messages import some_of
from regulars.schema import DAY
from regulars.store.database.answers import answers_of
from regulars.store.database.audiences import AudienceStore
from regulars.store.database.journal import ORDER, Journal
from regulars.store.folder import ShopFolder
from regulars.store.imports import BY_CUSTOMER, LINES, StoredImports

_CUSTOMER = pl.col("customer_id")


@dataclass(frozen=True)
class Person:
    id: str
    keys: list[str]  # every id and email of theirs
    shared_emails: dict[str, list[str]]  # with the other customers who have them
    names: list[str]  # those that no other customer has
    marks: list[str]
    rows: dict[str, pl.Expr]  # picks their rows of each table
    tables: dict[str, pl.DataFrame]  # those rows


def known_person(folder: ShopFolder, typed: str) -> Person | None:
    """The person that an id or email stands for, if the shop holds anything on them."""
    settings = folder.settings().customers
    in_settings = {*settings.exclude, *settings.merge, *settings.merge.values()}
    for key in dict.fromkeys([*id_spellings(typed), stored_id(typed)]):
        person = person_under(folder, key)
        has_rows = any(table.height for table in person.tables.values())
        if has_rows or key in in_settings or any(database_rows(folder, person).values()):
            return person
    return None


def person_under(folder: ShopFolder, key: str) -> Person:
    posted = stated_contacts(posted_orders(Journal(folder.manifest).table([ORDER])))
    return _find_person(key, StoredImports(folder.imports()), folder.settings().customers.merge, posted)


def database_rows(folder: ShopFolder, person: Person) -> dict[str, list[dict[str, Any]]]:
    store = AudienceStore(folder.manifest)
    return {
        "exports": [export for key in person.keys for export in store.exports_of(key)],
        "posted": Journal(folder.manifest).of_customers(person.keys),
        "answers": answers_of(folder.manifest, person.keys, set(person.keys) - set(person.shared_emails)),
        "experiments": [found for key in person.keys for found in store.exposures_of(key)],
    }


def _find_person(
    key: str, stored: StoredImports, merge: Mapping[str, str], posted_contacts: pl.DataFrame
) -> Person:
    """An id or email as it is stored. Nobody need have it; then the tables are empty."""

    def contacts(keep: pl.Expr) -> pl.DataFrame:
        return pl.concat([stored.table("contacts", keep), posted_contacts.filter(keep)], how="diagonal")

    keys, former = set[str](), {key}
    while former:
        keys, shared = _linked_keys(keys | former, contacts, merge)
        lines, marks = _lines_of(keys, stored)
        # A replaced copy may be under an earlier key, which is theirs if nothing else is under it.
        former = set(lines["customer_id"].drop_nulls()) - keys
        if former:
            rest = _CUSTOMER.is_in(former) & ~pl.col("order_key").is_in(lines["order_key"].implode())
            former -= set(stored.copies_where(rest)["customer_id"])
    named = _CUSTOMER.is_in(keys)
    numbers = lines.filter(return_reference(pl.col("source")).is_in(marks))["order_id"]
    rows = {
        **dict.fromkeys(BY_CUSTOMER, named),
        "returns": return_reference(pl.col("source")).is_in(marks),
        "set_aside": named | (_CUSTOMER.is_null() & pl.col("order_id").is_in(numbers.implode())),
    }
    tables = {LINES: lines} | {name: stored.table(name, theirs) for name, theirs in rows.items()}
    rows[LINES] = pl.col("order_key").is_in(lines["order_key"].implode())
    names = contacts(named)["customer_name"].drop_nulls().unique()
    namesakes = contacts(~named & pl.col("customer_name").is_in(names.implode()))["customer_name"]
    return Person(
        id=min((merge.get(k, k) for k in keys), key=lambda k: ("@" in k, k != key, k)),
        keys=sorted(keys),
        shared_emails=shared,
        names=sorted(set(names) - set(namesakes)),
        marks=marks,
        rows=rows,
        tables=tables,
    )


def _linked_keys(
    keys: set[str], contacts: Callable[[pl.Expr], pl.DataFrame], merge: Mapping[str, str]
) -> tuple[set[str], dict[str, list[str]]]:
    """Follows merges and emails. An email of two customers, such as a household's, does not join them."""
    asked, shared = keys, dict[str, list[str]]()
    while True:
        finals = {merge.get(key, key) for key in keys}
        found = keys | finals | {old for old, new in merge.items() if new in finals}
        emails = {key for key in found if "@" in key}
        emails.update(contacts(_CUSTOMER.is_in(found))["email"].drop_nulls())
        for email in sorted(emails):
            ids = contacts((pl.col("email") == email) & (email != _CUSTOMER))["customer_id"].unique()
            holders = {merge.get(id, id) for id in ids}
            others = sorted(holders - found)
            shared[email] = []
            if not others or (len(holders) == 1 and email in found):
                found |= {email, *others}
            elif found == asked == {email}:
                raise RegularsError(
                    f"{len(others)} customers have the email {email}: {some_of(others)}. Name each by id."
                )
            else:
                shared[email] = others
        if found == keys:
            return keys, {email: others for email, others in shared.items() if others}
        keys = found


def _lines_of(keys: set[str], stored: StoredImports) -> tuple[pl.DataFrame, list[str]]:
    """Every stored copy of their orders, and the marks of those orders."""
    own = stored.copies_where(_CUSTOMER.is_in(keys))
    numbers = pl.concat([own["order_id"], own["refund_id"]]).drop_nulls().unique()
    strangers = ~_CUSTOMER.is_in(keys).fill_null(False)
    near = stored.copies_where(pl.col("order_id").is_in(numbers.implode()) & strangers)
    # An order that has no standing copy under its key was replaced by one under another key.
    passed_on = pl.col("replaced").all().over(*ORDER_NUMBER, DAY, _CUSTOMER)
    near = near.with_columns(unclaimed=_CUSTOMER.is_null() | passed_on)
    marks = order_references(own, near, pl.col("unclaimed"))
    copies = near.filter((pl.col("unclaimed") & ORDER_REFERENCE.is_in(marks)).any().over("order_key"))
    return pl.concat([own, copies.drop("unclaimed")]).sort("ordered_at", "import", maintain_order=True), marks

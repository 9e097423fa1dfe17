"""The verbs that a customer's rights call for."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.parsers.texts import id_spellings, stored_id
from regulars.messages import some_of
from regulars.schema import from_money
from regulars.shop.base import Id
from regulars.shop.marketing import Marketing
from regulars.store.database.audiences import AudienceStore
from regulars.store.database.blocklist import read_blocklist
from regulars.store.database.erasure import erase
from regulars.store.database.journal import ORDER, Journal
from regulars.store.imports import LINES, StoredImports
from regulars.store.mentions import Mentions

if TYPE_CHECKING:
    from regulars.privacy.person import Person

_MONEY = "^(amount|discount|refund|cost)$"


@dataclass(frozen=True)
class Forgotten:
    """What `forget` did."""

    keys: list[str]
    removed: dict[str, int] = field(default_factory=dict)  # rows of each table
    notes: list[str] = field(default_factory=list)
    already: bool = False

    def __str__(self) -> str:
        who = ", ".join(self.keys)
        if self.already:
            return f"{who} is already forgotten."
        counts = ", ".join(f"{name.replace('_', ' ')}: {rows:,}" for name, rows in self.removed.items())
        lines = [f"Forgot {who}. Later imports will leave them out."]
        lines.append(f"Rows removed ({counts})." if counts else "No imported row was theirs.")
        if LINES in self.removed:
            lines.append("Their orders have left the shop, so its totals will fall.")
        lines.append("Earlier results and report.html are deleted. `regulars report` makes them again.")
        return "\n".join([*lines, *self.notes, "Files that you exported, and backups, are not changed."])


def as_json(data: dict[str, Any]) -> bytes:
    """`customer_data` as a file."""
    return (json.dumps(data, indent=2, ensure_ascii=False, default=lambda at: at.isoformat()) + "\n").encode()


class Privacy(Marketing):
    def forget(self, customer: Id, *, even_if_unknown: bool = False) -> Forgotten:
        """Remove a customer, found by id or email, from the whole shop folder, and keep them out of imports.

        It cannot be undone. `even_if_unknown` also takes someone who has not been imported.
        """
        from regulars.ingest.posted import posted_copies

        key = stored_id(str(customer))
        if not key:
            raise RegularsError("Give the id or email of the customer to forget.")
        if not even_if_unknown:
            self._require_folder()
        with self._folder.turn_to_write():
            person = self._known_person(customer)
            if person is None and key in read_blocklist(self._folder.manifest):
                return Forgotten([key], already=True)
            if person is None and not even_if_unknown:
                raise RegularsError(
                    f"The shop holds nothing on {key!r}, so nothing was removed. Check the spelling. "
                    "To keep someone out who has not been imported, add --even-if-unknown."
                )
            person = person or self._person(key)
            removed = {name: table.height for name, table in person.tables.items()}
            removed |= {name: len(rows) for name, rows in self._records_of(person).items()}
            numbers = {mark.split("\x00")[1] for mark in person.marks}
            mentions = Mentions(person.keys, [*person.names, *numbers])
            blocked = [*(key for key in person.keys if key not in person.shared_emails), *person.marks]
            self._let_go()
            self._advisor = self._libraries = self._purchases = None
            copies = posted_copies(Journal(self._folder.manifest).table([ORDER]), person.tables[LINES])
            erase(self._folder, person.rows, mentions, blocked, copies)
        notes = [
            f"The email {email} stays, because it is also that of {some_of(others)}."
            for email, others in person.shared_emails.items()
        ]
        audience_store = AudienceStore(self._folder.manifest)
        for name in (*audience_store.definitions("tags"), *audience_store.definitions("audiences")):
            if mentions.without(name) != name:
                notes.append(f"The tag or audience {name} may be named after them. Its name stays.")
        return Forgotten(person.keys, {name: rows for name, rows in removed.items() if rows}, notes)

    def customer_data(self, customer: Id) -> dict[str, Any]:
        """All that the shop holds on a customer, found by id or email: their portrait, if any, and their rows."""
        self._require_folder()
        person = self._known_person(customer)
        if person is None:
            raise RegularsError(f"The shop holds nothing on {str(customer)!r}.")
        tables = {
            name: table.drop("order_key", "shard_hash", strict=False)
            .with_columns(from_money(pl.col(_MONEY)))
            .to_dicts()
            for name, table in person.tables.items()
        }
        return {
            "customer_id": person.id,
            "known_as": person.keys,
            "audiences": [],
            **self._results_on(person),
            **tables,
            **self._records_of(person),
        }

    def _results_on(self, person: "Person") -> dict[str, Any]:
        """The portrait and audiences. Without a sale there are none, and the shop may not even build."""
        if person.tables[LINES].filter(~pl.any_horizontal("void", "credit", "replaced")).is_empty():
            return {}
        build = self._current()
        row = next((row for key in (person.id, *person.keys) if (row := build.row_of(key)) is not None), None)
        if row is None:
            return {}
        id, library = build.portraits["customer_id"][row], self._library()
        working = self.audiences().filter(pl.col("problem").is_null()).select("audience", "expression")
        audiences = [name for name, expression in working.rows() if library.where(expression)[row]]
        return {"customer_id": id, **self.customer(id), "audiences": audiences}

    def _known_person(self, typed: Id) -> "Person | None":
        settings = self.settings().customers
        in_settings = {*settings.exclude, *settings.merge, *settings.merge.values()}
        for key in dict.fromkeys([*id_spellings(str(typed)), stored_id(str(typed))]):
            person = self._person(key)
            has_rows = any(table.height for table in person.tables.values())
            if has_rows or key in in_settings or any(self._records_of(person).values()):
                return person
        return None

    def _person(self, key: str) -> "Person":
        from regulars.ingest.posted import posted_orders, stated_contacts
        from regulars.privacy.person import find_person

        posted = stated_contacts(posted_orders(Journal(self._folder.manifest).table([ORDER])))
        return find_person(
            key, StoredImports(self._folder.imports()), self.settings().customers.merge, posted
        )

    def _records_of(self, person: "Person") -> dict[str, list[dict[str, Any]]]:
        """What the database holds on them."""
        audience_store = AudienceStore(self._folder.manifest)
        return {
            "exports": [export for key in person.keys for export in audience_store.exports_of(key)],
            "posted": Journal(self._folder.manifest).of_customers(person.keys),
            "experiments": [found for key in person.keys for found in audience_store.exposures_of(key)],
        }

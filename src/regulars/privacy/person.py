"""What belongs to one person: all that they may ask to see, and all that goes when they are forgotten."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.identity.customers import SHARED, Customers, exported_customers
from regulars.identity.exported_lines import ScannedLines
from regulars.identity.ids import id_spellings, stored_id
from regulars.identity.orders.numbers import (
    ORDER_NUMBER,
    ORDER_REFERENCE,
    order_references,
    return_reference,
)
from regulars.identity.postings import journal_numbers, match_postings, posted_orders
from regulars.identity.visit_orders import sessions_of
from regulars.messages import some_of
from regulars.schema import DAY
from regulars.store.database.answers import answers_of
from regulars.store.database.blocklist import hashing_secret, phone_hashes
from regulars.store.database.marketing.deliveries import Deliveries
from regulars.store.database.marketing.mailings import Mailings
from regulars.store.database.storefront.experiments import Experiments, visitor_key
from regulars.store.database.storefront.journal import ORDER, Journal
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.store.folder import ShopFolder
from regulars.store.imports import BY_CUSTOMER, LINES, StoredImports

_CUSTOMER = pl.col("customer_id")


@dataclass(frozen=True)
class Person:
    id: str
    keys: list[str]  # every id and email of theirs
    shared_emails: dict[str, list[str]]  # with the other customers who have them
    names: list[str]  # those that no other customer has
    phone_hashes: list[str]  # likewise
    references: list[str]  # to their orders, as `order_references` gives them
    rows: dict[str, pl.Expr]  # picks their rows of each table
    tables: dict[str, pl.DataFrame]  # those rows
    posted_copies: list[int]  # the journal's numbers of the postings of their exported orders
    posted_visits: list[int]  # and of the anonymous events in their sessions
    sessions: list[str]


def known_person(folder: ShopFolder, typed: str) -> Person | None:
    """The person that an id or email stands for, if the shop holds anything on them."""
    settings, finder = folder.settings().customers, _Finder(folder)
    in_settings = {*settings.exclude, *settings.merge, *settings.merge.values()}
    for key in dict.fromkeys([*id_spellings(typed), stored_id(typed)]):
        person = finder.person(key)
        has_rows = any(table.height for table in person.tables.values())
        if has_rows or key in in_settings or any(database_rows(folder, person).values()):
            return person
    return None


def person_under(folder: ShopFolder, key: str) -> Person:
    """An id or email as it is stored. Nobody need have it; then the tables are empty."""
    return _Finder(folder).person(key)


def database_rows(folder: ShopFolder, person: Person) -> dict[str, list[dict[str, Any]]]:
    experiments, participants = (
        Experiments(folder.manifest),
        [*person.keys, *map(visitor_key, person.sessions)],
    )
    links = VisitLinks(folder.manifest).of_sessions(person.sessions)
    # Others may have used the same browser.
    own_links = links.filter(_CUSTOMER.is_in(["", *person.keys])).drop("customer_id", "buyer_hash")
    return {
        "deliveries": Deliveries(folder.manifest).of_person(person.keys),
        "exports": [export for key in person.keys for export in Mailings(folder.manifest).of_customer(key)],
        "posted": Journal(folder.manifest).of_customers(person.keys, person.posted_visits),
        "answers": answers_of(folder.manifest, person.keys, set(person.keys) - set(person.shared_emails)),
        "experiments": [found for key in participants for found in experiments.exposures_of(key)],
        "visits": own_links.to_dicts(),
    }


class _Finder:
    def __init__(self, folder: ShopFolder) -> None:
        self._stored, merge = StoredImports(folder.imports()), folder.settings().customers.merge
        self._posted = posted_orders(Journal(folder.manifest).table([ORDER]))
        self._customers = Customers(exported_customers(self._stored, merge), merge)
        self._customers.add(self._posted)
        self._manifest = folder.manifest
        matches = match_postings(self._posted, ScannedLines(self._stored).near(self._posted), self._customers)
        self._matches = matches.join(self._posted.select("order_key", "key"), on="order_key")

    def person(self, key: str) -> Person:
        stored, customers = self._stored, self._customers
        if "@" in key and customers.holder(key) == SHARED:
            holders = sorted(self._having(key))
            raise RegularsError(
                f"{len(holders)} customers have the email {key}: {some_of(holders)}. Name each by id."
            )
        ids, former = set[str](), {customers.of_name(key)}
        while former:
            ids |= set(map(customers.of_key, former))
            keys, shared = self._keys_of(ids)
            posted_as_theirs = self._matches.filter(pl.col("key").is_in(keys))["stored_order_key"]
            lines, references = _lines_of(keys, posted_as_theirs, stored)
            # A replaced copy may be under an earlier key, which is theirs if nothing else is under it.
            former = set(lines["customer_id"].drop_nulls()) - keys
            if former:
                rest = _CUSTOMER.is_in(former) & ~pl.col("order_key").is_in(lines["order_key"].implode())
                former -= set(stored.copies_where(rest)["customer_id"])
            phones, under_phones = self._phones_of(keys)
            former |= under_phones - keys
        named = _CUSTOMER.is_in(keys)
        numbers = lines.filter(return_reference(pl.col("source")).is_in(references))["order_id"]
        sessions = self._sessions_of(keys)
        rows = {
            **dict.fromkeys(BY_CUSTOMER, named),
            "events": named | (_CUSTOMER.is_null() & pl.col("session_id").is_in(sessions)),
            "returns": return_reference(pl.col("source")).is_in(references),
            "set_aside": named | (_CUSTOMER.is_null() & pl.col("order_id").is_in(numbers.implode())),
        }
        tables = {LINES: lines} | {name: stored.table(name, theirs) for name, theirs in rows.items()}
        rows[LINES] = pl.col("order_key").is_in(lines["order_key"].implode())
        rows |= {"copies": rows[LINES], "matched_payments": rows[LINES], "synced": named}
        payments = stored.table("copies", rows[LINES]).select("other_number", "payment_reference")
        if (payments := payments.remove(pl.all_horizontal(pl.all().is_null()))).height:
            tables["order_references"] = payments.unique(maintain_order=True)
        if (synced := stored.table("synced", named)).height:
            tables["store_ids"] = synced.select("store", "kind", "id").unique(maintain_order=True)
        names = self._contacts(named)["customer_name"].drop_nulls().unique()
        namesakes = self._contacts(~named & pl.col("customer_name").is_in(names.implode()))["customer_name"]
        return Person(
            id=customers.of_name(key),
            keys=sorted(keys),
            shared_emails=shared,
            names=sorted(set(names) - set(namesakes)),
            phone_hashes=phones,
            references=references,
            rows=rows,
            tables=tables,
            posted_copies=self._posted_copies(lines),
            posted_visits=Journal(self._manifest).anonymous_in(sessions),
            sessions=sessions,
        )

    def _sessions_of(self, keys: set[str]) -> list[str]:
        """Those in which they signed in or ordered. What came before they signed in, or after, is theirs too."""
        posted = {posting.get("session_id") for posting in Journal(self._manifest).of_customers(keys)}
        imported = self._stored.table("events", _CUSTOMER.is_in(keys))["session_id"]
        orders = ScannedLines(self._stored).find(keys, ()), self._posted.filter(pl.col("key").is_in(keys))
        linked = sessions_of(VisitLinks(self._manifest), keys, *orders)
        return sorted(filter(None, {*posted, *imported, *linked}))

    def _keys_of(self, ids: set[str]) -> tuple[set[str], dict[str, list[str]]]:
        """The customers' keys and the emails that they hold; and who else has each of their emails."""
        keys = {key for id in ids for key in self._customers.keys_of(id)}
        emails = {key for key in keys if "@" in key}
        emails.update(self._contacts(_CUSTOMER.is_in(keys))["email"].drop_nulls())
        keys |= {
            email
            for email in emails
            if self._customers.holder(email) is None or self._customers.of_name(email) in ids
        }
        others = {email: self._having(email) - ids - keys for email in sorted(emails)}
        return keys, {email: sorted(found) for email, found in others.items() if found}

    def _phones_of(self, keys: set[str]) -> tuple[list[str], set[str]]:
        """The hashes of the phones that no other customer gave, and the keys that are just those phones."""
        phone = pl.col("phone_hash")
        hashes = set(self._stored.table("contacts", _CUSTOMER.is_in(keys))["phone_hash"].drop_nulls())
        if not hashes:
            return [], set()
        secret, buyers = hashing_secret(self._manifest), self._stored.buyer_keys()
        ids = buyers.filter(~buyers.str.contains("@", literal=True))
        ids = ids.filter(phone_hashes(ids, secret).is_in(hashes))
        alike = set(ids)
        contacts = self._stored.table("contacts", phone.is_in(hashes) | _CUSTOMER.is_in(alike))
        is_own_phone = phone == phone_hashes(contacts["customer_id"], secret)
        # An id may happen to be the same number as a phone.
        is_an_id = _CUSTOMER.is_in(alike) & (pl.col("email").is_not_null() | ~is_own_phone)
        others = contacts.filter(~_CUSTOMER.is_in(keys), ~_CUSTOMER.is_in(alike) | is_an_id)
        hashes -= {*others["phone_hash"], *phone_hashes(others["customer_id"], secret)}
        return sorted(hashes), set(ids.filter(phone_hashes(ids, secret).is_in(hashes)))

    def _having(self, email: str) -> set[str]:
        """The customers who hold an email or have named it."""
        named = self._contacts((pl.col("email") == email) & (email != _CUSTOMER))["customer_id"]
        return set(map(self._customers.of_key, filter(None, [*named, self._customers.holder(email)])))

    def _contacts(self, keep: pl.Expr) -> pl.DataFrame:
        posted = self._posted.select("email", "customer_name", customer_id="key").drop_nulls("customer_id")
        return pl.concat([self._stored.table("contacts", keep), posted.filter(keep)], how="diagonal")

    def _posted_copies(self, lines: pl.DataFrame) -> list[int]:
        """Whatever id these were posted under, they would count again once the imports lack them."""
        copies = self._matches.filter(pl.col("stored_order_key").is_in(lines["order_key"].implode()))
        return journal_numbers(copies["order_key"])


def _lines_of(
    keys: set[str], posted_as_theirs: pl.Series, stored: StoredImports
) -> tuple[pl.DataFrame, list[str]]:
    """Every stored copy of their orders, and the references to those orders."""
    as_a_guest = _CUSTOMER.is_null() & pl.col("order_key").is_in(posted_as_theirs.implode())
    is_own = _CUSTOMER.is_in(keys).fill_null(False) | as_a_guest
    own = stored.copies_where(is_own)
    # A payment for their order is theirs, whomever its report names.
    payments = stored.matched_payments.filter(pl.col("by").is_in(own["order_key"].implode()))["order_key"]
    if len(payments):
        is_own |= pl.col("order_key").is_in(payments.implode())
        own = stored.copies_where(is_own)
    numbers = pl.concat([own["order_id"], own["refund_id"]]).drop_nulls().unique()
    near = stored.copies_where(pl.col("order_id").is_in(numbers.implode()) & ~is_own)
    # An order that has no standing copy under its key was replaced by one under another key.
    passed_on = pl.col("replaced").all().over(*ORDER_NUMBER, DAY, _CUSTOMER)
    near = near.with_columns(unclaimed=_CUSTOMER.is_null() | passed_on)
    references = order_references(own, near, pl.col("unclaimed"))
    copies = near.filter((pl.col("unclaimed") & ORDER_REFERENCE.is_in(references)).any().over("order_key"))
    lines = pl.concat([own, copies.drop("unclaimed")])
    return lines.sort("ordered_at", "import", maintain_order=True), references

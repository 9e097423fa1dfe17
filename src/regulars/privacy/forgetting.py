"""Removes a customer from the whole shop folder.

Guest copies of their orders go too, and returns that give only their order numbers. A phone that another
customer also gave stays. Builds, waiting uploads and the report are deleted, and the database is rewritten.
If it is killed, the next command deletes what is left.
"""

from dataclasses import dataclass, field

import polars as pl

from regulars.campaigns.delivery.erasure import removing_from_destinations
from regulars.connectors.mirror import CUSTOMER
from regulars.errors import RegularsError
from regulars.identity.ids import stored_id
from regulars.messages import Action, Hint, Message, Option, some_of
from regulars.privacy.person import database_rows, known_person, person_under
from regulars.store.database.blocklist import erased_by_store, id_in_store, read_blocklist, unblock
from regulars.store.database.copying import customer_keys
from regulars.store.database.erasure import erase
from regulars.store.database.marketing.audiences import AudienceStore
from regulars.store.database.storefront.journal import EVENT_KINDS, ORDER, Journal
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.store.folder import ShopFolder
from regulars.store.imports import BY_CUSTOMER, LINES, StoredImports
from regulars.store.mentions import Mentions

_WITH_CUSTOMERS = (*BY_CUSTOMER, "set_aside", "synced")


@dataclass(frozen=True)
class Forgotten:
    """What `forget` did."""

    keys: list[str]
    removed: dict[str, int] = field(default_factory=dict)  # rows of each table
    notes: list[str] = field(default_factory=list)
    already: bool = False
    unreached: list[str] = field(default_factory=list)  # the mailers that still hold what campaigns wrote

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> Message:
        who = ", ".join(self.keys)
        if self.already:
            return Message(f"{who} is already forgotten.")
        counts = ", ".join(f"{name.replace('_', ' ')}: {rows:,}" for name, rows in self.removed.items())
        lines = [f"Forgot {who}. Later imports will leave them out."]
        lines.append(f"Rows removed ({counts})." if counts else "No imported row was theirs.")
        if LINES in self.removed:
            lines.append("Their orders have left the shop, so its totals will fall.")
        lines.append(
            Message(
                "Earlier results and report.html are deleted.",
                Hint(" ", Action("report"), " makes them again."),
            )
        )
        return Message.of_lines(
            [*lines, *self.notes, "Files that you exported, and backups, are not changed."]
        )


def forget(
    folder: ShopFolder, customer: str, *, even_if_unknown: bool, by_the_store: bool = False
) -> Forgotten:
    """A connected store keeps the orders of someone whom it has erased, as a guest's. Those may then come again."""
    key = stored_id(customer)
    if not key:
        raise RegularsError("Give the id or email of the customer to forget.")
    if not even_if_unknown:
        folder.database()
    with folder.write_lock():
        person = known_person(folder, customer)
        if person is None and key in read_blocklist(folder.manifest):
            if not by_the_store:
                unblock(folder.manifest, [erased_by_store(key)])
            return Forgotten([key], already=True)
        if person is None and not even_if_unknown:
            raise RegularsError(
                f"The shop holds nothing on {key!r}, so nothing was removed. Check the spelling.",
                Hint(
                    " To keep someone out who has not been imported, add ",
                    Option("even_if_unknown", True),
                    ".",
                ),
            )
        person = person or person_under(folder, key)
        removed = {name: table.height for name, table in person.tables.items()}
        removed |= {name: len(rows) for name, rows in database_rows(folder, person).items()}
        numbers = {reference.split("\x00")[1] for reference in person.references}
        mentions = Mentions(person.keys, [*person.names, *numbers])
        blocked = [key for key in person.keys if key not in person.shared_emails]
        if by_the_store:
            blocked += list(map(erased_by_store, blocked))
        else:
            blocked += [*person.references, *_ids_in_stores(folder, blocked)]
        postings = [*person.posted_copies, *person.posted_visits]
        with removing_from_destinations(folder, person.keys) as removal:
            erase(folder, person.rows, mentions, blocked, postings, person.sessions, person.phone_hashes)
    notes = removal.notes + [
        f"The email {email} stays, because it is also that of {some_of(others)}."
        for email, others in person.shared_emails.items()
    ]
    store = AudienceStore(folder.manifest)
    for name in (*store.definitions("tags"), *store.definitions("audiences")):
        if mentions.without(name) != name:
            notes.append(f"The tag or audience {name} may be named after them. Its name stays.")
    return Forgotten(
        person.keys,
        {name: rows for name, rows in removed.items() if rows},
        notes,
        unreached=removal.unreached,
    )


def _ids_in_stores(folder: ShopFolder, keys: list[str]) -> list[str]:
    """Of the stores' customers who have one of these keys now."""
    synced = StoredImports(folder.imports()).table("synced", pl.col("kind") == CUSTOMER)
    theirs = synced.unique(["store", "id"], keep="last").filter(pl.col("customer_id").is_in(keys))
    return [id_in_store(store, id) for store, id in theirs.select("store", "id").rows()]


def forget_listed(folder: ShopFolder, keys: list[str]) -> None:
    """People without orders, whom their store has deleted. A store may delete thousands at once."""
    rows = dict.fromkeys(_WITH_CUSTOMERS, pl.col("customer_id").is_in(keys))
    with folder.write_lock():
        journal, blocked = Journal(folder.manifest), [*keys, *map(erased_by_store, keys)]
        sessions = {
            posting["session_id"] for posting in journal.of_customers(keys) if "session_id" in posting
        }
        sessions.update(VisitLinks(folder.manifest).of_customers(keys)["session_id"])
        erase(folder, rows, Mentions(keys, []), blocked, journal.anonymous_in(sessions), sessions)


def forget_blocked(folder: ShopFolder) -> int:
    """Forgets everyone whom the shop holds although its blocklist has them, as after a restore. Gives how many."""
    blocklist, stored = read_blocklist(folder.manifest), StoredImports(folder.imports())
    if not blocklist.digests:
        return 0
    postings, settings = Journal(folder.manifest).table([ORDER, *EVENT_KINDS]), folder.settings().customers
    buyers = {*stored.buyer_keys(), *postings.filter(kind=ORDER)["customer_id"]}
    held = {*buyers, *postings["customer_id"].unique(), *customer_keys(folder.manifest)}
    held.update(settings.exclude, settings.merge, settings.merge.values())
    for name in _WITH_CUSTOMERS:
        held.update(stored.table(name)["customer_id"].unique())
    keys = sorted((key for key in held if key and key in blocklist), key=lambda key: ("@" in key, key))
    deleted = [key for key in keys if key not in buyers and erased_by_store(key) in blocklist]
    people, done = 0, set(deleted)
    for key in keys:  # ids come first, since an email may have been shared
        if key not in done:
            gone = forget(folder, key, even_if_unknown=True, by_the_store=erased_by_store(key) in blocklist)
            people += not gone.already
            done.update(gone.keys)
    if deleted:
        forget_listed(folder, deleted)
    return people + len(deleted)

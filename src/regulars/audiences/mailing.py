"""An audience as a list for a mailing tool."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from regulars.audiences.content import DUE, check_products, missing_site, offers, with_content, with_offers
from regulars.audiences.holdout import small_holdout_warning
from regulars.audiences.names import plain_name
from regulars.audiences.policy import (
    IS_FREE,
    ConcurrentChangeError,
    Contacts,
    count_reasons,
    describe_reasons,
    utc_now,
)
from regulars.audiences.reordering import due_period
from regulars.audiences.selection import library_of, members, or_look_alikes
from regulars.days import span_of
from regulars.errors import NotFoundError, RegularsError
from regulars.identity.consent import DECLINED
from regulars.messages import Message, Option
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.manifest import Manifest
from regulars.store.database.marketing.mailings import MailingRecord, Mailings, record_mailing
from regulars.store.listings import write_listing

_EXPORTED = ("email", "customer_name", "customer_id", "country", "segment", "accepts_marketing")
_DETAILS = ("first_name", "value", "risk", "next_order", "currency")
_NO_EMAILS = "The shop knows no emails, so the list goes by id. Import a list of customers to add them."


@dataclass(frozen=True)
class Mailing:
    """An exported list. `members` is the rows of `table` plus all who were `left_out`, counted by reason."""

    table: pl.DataFrame
    left_out: dict[str, int]
    held_out: list[str]
    warnings: list[str]
    number: int = 0  # by which it is fetched again or withdrawn

    declined = property(lambda self: self.left_out.get("declined", 0))
    relay_address = property(lambda self: self.left_out.get("relay_address", 0))
    recently_mailed = property(lambda self: self.left_out.get("recently_mailed", 0))
    same_address = property(lambda self: self.left_out.get("same_address", 0))

    @property
    def members(self) -> int:
        return self.table.height + sum(self.left_out.values())

    def __str__(self) -> str:
        summary = f"{self.table.height:,} of {self.members:,} customers were exported"
        left_out = describe_reasons(self.left_out)
        return Message.of_lines([f"{summary}; {left_out}." if left_out else f"{summary}.", *self.warnings])


def export_audience(
    snapshot: Snapshot,
    name: str,
    path: Path | None,
    *,
    where: str | None,
    look_alikes: int | None,
    among: str | None,
    products: int,
    goal: str | None,
    skip_recent: int,
) -> Mailing:
    check_products(products, goal)
    if skip_recent < 0:
        raise RegularsError("Give ", Option("skip_recent"), " a number of days, 0 or more.")
    library = library_of(snapshot)
    audience, name = library.audience(name), plain_name(name)
    flags = or_look_alikes(snapshot, members(snapshot, where, name), name, look_alikes, among)
    conditions = (audience.expression, where) if look_alikes is None else (among,)
    # Without a goal, those who were chosen for being due get the products that are.
    periods = [period for period in map(due_period, conditions) if period is not None]
    goal, due = goal or (DUE if periods else "any"), periods[-1] if periods else ()
    asked = (audience, where, look_alikes, among, products, goal, skip_recent)
    record = MailingRecord(
        name if look_alikes is None else f"{name} (look-alikes)",
        utc_now(),
        snapshot.info.history.now,
        audience.holdout,
        products * snapshot.recommends,
        request=sha256(ascii(asked).encode()).hexdigest(),
        format=path.suffix.lower() if path else "",
    )
    while True:  # until no other mailing or answer comes between choosing and recording
        contacts = Contacts(snapshot)
        chosen = contacts.reachable(flags, is_about_recency=library.is_about_recency(*conditions))
        own = (pl.col("name") == record.name) & ~pl.col("is_campaign")
        # An audience's exports of one day are drafts of one mailing, or its parts.
        today = own & (pl.col("at").dt.date() == contacts.now.date())
        repeated = today & (pl.col("request") == record.request)
        recent = contacts.within_gap() & ~today
        if skip_recent:
            repeated &= pl.col("format") != record.format
            recent |= (pl.col("at") > contacts.now - span_of(skip_recent)) & ~repeated
        chosen = contacts.with_sides(chosen, recent, own, audience.holdout, audience.seed)
        offered = offers(snapshot, chosen.filter(IS_FREE)["customer_id"], products, goal, due=due)
        with suppress(ConcurrentChangeError):
            return _write(contacts, with_offers(chosen, offered), record, repeated, path)


def fetch_export(snapshot: Snapshot, number: int, path: Path | None) -> Mailing:
    """The same people and products with today's details, less those who have declined since."""
    while True:
        contacts = Contacts(snapshot)
        record = _find(contacts.store, number)
        rows = contacts.store.recipients([number], with_products=True)
        rows = rows.with_columns(customer_id=snapshot.ids_of(rows["customer_id"]))
        mailed = rows.filter(~pl.col("held_out")).unique("customer_id", keep="first", maintain_order=True)
        mailed = mailed.select("customer_id", "product_ids").join(
            contacts.people, on="customer_id", maintain_order="left"
        )
        table = _flat(mailed.filter(~DECLINED), snapshot, record["products"])
        held = rows.filter("held_out")["customer_id"].to_list()
        counts = {"declined": mailed.height - table.height, "held_out": len(held)}
        with suppress(ConcurrentChangeError):
            if path is not None:
                write_listing(table, path, guard=partial(contacts.recording, table["customer_id"]))
            return Mailing(table, {why: count for why, count in counts.items() if count}, held, [], number)


def withdraw_export(manifest: Manifest, number: int) -> None:
    if _find(Mailings(manifest), number)["is_campaign"]:
        raise RegularsError(
            f"Number {number} is a campaign's run, which has gone out. Pause the campaign instead."
        )
    Mailings(manifest).withdraw(number, utc_now())


def export_table(manifest: Manifest) -> pl.DataFrame:
    exports = Mailings(manifest).with_counts().filter(~pl.col("is_campaign"))
    names = {"name": "audience", "at": "exported_at_utc", "withdrawn_at": "withdrawn_at_utc"}
    return exports.select("export", "name", "at", "as_of", "recipients", "held_out", "withdrawn_at").rename(
        names
    )


def update_export(path: Path, declined: pl.Series) -> None:
    """Takes the customers who have `declined` out of an export that has waited to be fetched."""
    table = pl.read_excel(path) if path.suffix == ".xlsx" else pl.read_csv(path, infer_schema=False)
    # A CSV file has an apostrophe before an id such as +4930123.
    ids = table["customer_id"].cast(pl.String).str.strip_prefix("'")
    has_declined = ids.is_in(declined.str.strip_prefix("'").implode())
    if has_declined.any():
        write_listing(table.filter(~has_declined), path)


def _find(store: Mailings, number: int) -> dict[str, Any]:
    found = [row for row in store.all().to_dicts() if row["export"] == number]
    if not found:
        raise NotFoundError(f"There is no export number {number}.")
    if found[0]["withdrawn_at"]:
        raise RegularsError(f"Export {number} was withdrawn.")
    return found[0]


def _write(
    contacts: Contacts, chosen: pl.DataFrame, record: MailingRecord, repeated: pl.Expr, path: Path | None
) -> Mailing:
    """One of the `repeated` exports that has the same rows is not recorded a second time."""
    table = _flat(chosen.filter(IS_FREE), contacts.snapshot, record.products)
    recorded = chosen.filter("is_recorded").select("customer_id", "held_out", "chance", "product_ids")
    numbers = [
        number
        for number in contacts.mailings.filter(repeated)["export"].tail(1)
        if contacts.store.recipients([number], with_products=True).drop("export").equals(recorded)
    ]

    @contextmanager
    def recording() -> Iterator[None]:
        with contacts.recording(table["customer_id"]) as database:
            if not numbers:
                numbers.append(record_mailing(database, replace(record, at=contacts.utc), recorded))
            yield

    if path is None:
        with recording():
            pass
    else:
        write_listing(table, path, guard=recording)
    held = chosen.filter(left_out="held_out")["customer_id"].to_list()
    warnings = [] if contacts.knows_emails else [_NO_EMAILS]
    if record.products and (missing := missing_site(contacts.snapshot)):
        warnings.append(missing)
    if record.holdout and recorded.height:
        drawn = chosen.filter("is_recorded")
        rate = drawn.select(pl.mean("p_order_next_90d")).item() if "p_order_next_90d" in drawn else None
        warnings += filter(None, [small_holdout_warning(table.height, len(held), rate)])
    return Mailing(table, count_reasons(chosen), held, warnings, numbers[0])


def _flat(recipients: pl.DataFrame, snapshot: Snapshot, products: int) -> pl.DataFrame:
    """A column for each field of each product, as a mailing tool imports them."""

    def fields(**endings: str) -> Iterator[pl.Expr]:
        for rank in range(products):
            product = pl.col("products").list.get(rank, null_on_oob=True).struct
            yield from (product[field].alias(f"product_{rank + 1}{end}") for field, end in endings.items())

    return with_content(recipients, snapshot).select(
        *_EXPORTED,
        *fields(name="", product_id="_id"),
        *_DETAILS,
        *fields(url="_url", image_url="_image_url", price="_price"),
    )

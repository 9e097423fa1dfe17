"""Sends what is due. Each step is recorded so that, wherever it is interrupted, nobody joins twice."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from regulars.campaigns.delivery.consent import ConsentCheck, read_unsubscribes_of
from regulars.campaigns.delivery.files import FILE, write_file
from regulars.campaigns.delivery.opening import opened
from regulars.connectors.destination import Change, Destination, Rejections, key_of
from regulars.connectors.http import Json
from regulars.errors import RegularsError
from regulars.messages import Message
from regulars.store.database.marketing.deliveries import (
    FAILED,
    JOIN,
    LEAVE,
    PENDING,
    SENT,
    UPDATE,
    Deliveries,
    with_products,
)
from regulars.store.folder import ShopFolder

_ACTION = pl.col("action")


@dataclass(frozen=True)
class Sent:
    """How the deliveries that were due stand now. `problems` are failures of a whole destination."""

    sent: int = 0
    failed: int = 0
    pending: int = 0
    problems: list[Message] = field(default_factory=list)
    is_cut_short: bool = False  # the time ran out

    def __str__(self) -> str:
        counts = f"{self.sent:,} sent, {self.failed:,} failed, {self.pending:,} pending."
        return "\n".join([f"Deliveries: {counts}", *self.problems])


def send(folder: ShopFolder, campaign: str | None = None, *, seconds: float = math.inf) -> Sent:
    """Sends what is pending or can be retried. One destination's failure does not keep the others back.

    After `seconds`, each list gets at most one more batch, and the rest stays pending.
    """
    store, consent = Deliveries(folder.database()), ConsentCheck(folder)
    numbers, problems, deadline = set[int](), list[Message](), time.monotonic() + seconds
    if not store.has_members():
        return Sent()
    is_cut_short = False
    with store.lock():
        consent.apply()
    for name, destination in store.lists_due():
        if campaign not in (None, name):
            continue
        numbers.update(due := store.numbers_due(name, destination))
        try:
            if destination == FILE:
                _send_file(folder, name, consent)
            else:
                is_cut_short |= not _send_list(folder, name, destination, consent, deadline, numbers)
        except RegularsError as error:
            store.record_failed(dict.fromkeys(due, str(error)), is_final=False)
            problems.append(error.message)
    states = Counter(store.states_of(numbers | consent.failed))
    return Sent(states[SENT], states[FAILED], states[PENDING], list(dict.fromkeys(problems)), is_cut_short)


def _send_file(folder: ShopFolder, campaign: str, consent: ConsentCheck) -> None:
    store = Deliveries(folder.manifest)
    with store.lock():
        consent.apply()
        store.record_adding(numbers := store.numbers_due(campaign, FILE))
        write_file(folder, campaign)
        store.record_sent(numbers)


def _send_list(
    folder: ShopFolder, campaign: str, name: str, consent: ConsentCheck, deadline: float, tried: set[int]
) -> bool:
    """False if time ran out. The lock is given up between batches, so `stage` and `forget` need not wait for all."""
    store, last = Deliveries(folder.manifest), 0
    with opened(folder, name) as destination:
        destination.settle()
        read_unsubscribes_of(folder, name, destination)
        while True:
            with store.lock():
                consent.apply()
                rows = store.due(campaign, name, after=last, limit=destination.batch)
                if rows.is_empty():
                    return True
                if last and time.monotonic() >= deadline:
                    return False
                last = rows["number"][-1]
                tried.update(rows["number"])
                _Batch(store, destination, consent, rows).send()


class _Batch:
    """Deliveries of one campaign. Those that fail or are stopped drop out of the later steps."""

    def __init__(
        self, store: Deliveries, destination: Destination, consent: ConsentCheck, rows: pl.DataFrame
    ) -> None:
        self._store, self._destination, self._consent, self._rows = store, destination, consent, rows
        self._campaign, self._changes = rows["campaign"][0], dict[int, Change]()
        unreachable = rows.filter(pl.col("email").is_null())["number"]
        store.record_failed(dict.fromkeys(unreachable, "They have no email."), is_final=True)
        name, rows, products = rows["destination"][0], rows.drop_nulls("email"), store.products()
        joined = store.latest_joins(name, rows["email"]) if destination.has_one_set_of_products else {}
        columns = ("number", "action", "customer_id", "email", "run", "properties")
        for number, action, customer, email, run, stored in rows.select(columns).iter_rows():
            properties: Json = with_products(stored, products)
            owner, is_recent = joined.get(email, (self._campaign, False))
            if owner != self._campaign and action == JOIN and is_recent:
                continue  # the other campaign's mail may not have gone out yet, and would show these products
            if owner != self._campaign and action == UPDATE:
                del properties["products"]
            has_agreed = customer in consent.agreed
            self._changes[number] = Change(str(number), action, customer, email, run, properties, has_agreed)

    def send(self) -> None:
        """A mail starts when someone is added, so that comes last: after the properties, and a look at consent."""
        store, destination = self._store, self._destination
        # Someone who is still on the list from an earlier run must leave it, or joining would start nothing.
        joins_again = (_ACTION == JOIN) & (pl.col("listed_run") != pl.col("run"))
        leaving = self._rows.filter((_ACTION == LEAVE) | joins_again)["number"]
        store.record_removed(self._call(destination.remove, leaving))
        store.record_sent(self._remaining(LEAVE))
        store.record_start(writing := self._remaining(JOIN, UPDATE))
        self._call(destination.write, writing)
        store.record_sent(self._remaining(UPDATE))
        store.record_adding(joining := self._remaining(JOIN))
        joined = self._call(destination.add, joining)
        self._send_amendments(joined)
        store.record_sent(joined)

    def _send_amendments(self, joined: list[int]) -> None:
        """A destination that has had a join may skip it when it comes again, and with it the newer properties."""
        amended = self._rows.filter(pl.col("amendments") > 0, pl.col("number").is_in(joined))
        updates = [
            replace(self._changes[number], id=f"{number}.{count}", action=UPDATE)
            for number, count in amended.select("number", "amendments").iter_rows()
        ]
        if updates:
            self._destination.write(key_of(self._campaign), updates)

    def _call(self, step: Callable[[str, Sequence[Change]], Rejections], numbers: Iterable[int]) -> list[int]:
        """The deliveries that the destination accepted. The others have failed for good."""
        changes = {number: self._changes[number] for number in numbers if number in self._changes}
        rejections = step(key_of(self._campaign), list(changes.values())) if changes else {}
        errors = {number: rejections[own.email] for number, own in changes.items() if own.email in rejections}
        self._store.record_failed(errors, is_final=True)
        for number in errors:
            del self._changes[number]
        return [number for number in changes if number not in errors]

    def _remaining(self, *actions: str) -> list[int]:
        self._consent.apply()
        stopped = self._consent.stopped
        return [
            number for number, own in self._changes.items() if own.action in actions and number not in stopped
        ]

"""What was posted since a build, laid over its histories and its stock.

Taking in a posting only notes whose history it changes. That history is worked out when it is next asked for.
"""

import json
import threading
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regulars.identity.customers import first_known
from regulars.pipeline.live_sales import LiveSales
from regulars.pipeline.own_histories import OWN, histories_from
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.arrays import Ints
from regulars.recommend.histories import (
    EVENTS,
    BuyerHistory,
    Events,
    country_number,
    customer_key,
    event_day,
    history_in,
    stacked,
)
from regulars.serving.id_map import Buyer, IdMap
from regulars.store.database.storefront.journal import STOCK, TRAINING_EVENTS, Journal
from regulars.store.imports import StoredImports
from regulars.store.sorted_runs import look_up_one

_Event = tuple[int, int, float]  # a row of `Events`
_TAKEN_ALONG = 50


class View(NamedTuple):
    """Whose history a list is made from."""

    id: str
    linked: bool = True  # the whole customer; otherwise only what came under this own key


class LiveOverlay:
    def __init__(self, snapshot: Snapshot, id_map: IdMap, stored: StoredImports) -> None:
        self._snapshot, self._id_map, self._stored = snapshot, id_map, stored
        self._posted, self._signals = snapshot.posted, snapshot.files.folder("signals")
        self._position, self._changes_seen = snapshot.info.history.journal_position, 0
        self._lock = threading.Lock()
        self._events: dict[str, list[_Event]] = {}  # by key
        self._changed_at: dict[str, int] = {}  # by key: how many of `_posted.changes` there were then
        self._unseen: set[str] = set()  # of those keys, the ones that `find_each` has not yet taken along
        self._purchases: dict[View, tuple[int, BuyerHistory]] = {}  # as of that count
        self._is_excluded: dict[tuple[str, int], bool] = {}  # by id and that count
        self._buyers: dict[View, tuple[object, Buyer]] = {}
        self._revisions = count(1)
        self.stock: dict[int, bool] = {}  # by variant; a new object after each change

    def catch_up(self, journal: Journal) -> None:
        with self._lock:
            self._posted.catch_up(journal)
            self._note_changes()
            stock = {}
            for number, kind, key, at, _, body in journal.rows(
                (STOCK, *TRAINING_EVENTS), after=self._position, needs_anonymous=False
            ):
                details = json.loads(body)
                if kind == STOCK:
                    if (variant := self._id_map.variant(details["product_id"])) is not None:
                        stock[variant] = details["available"]
                elif key and (product := self._id_map.merchandise(details["product_id"])) is not None:
                    event = _event(product, TRAINING_EVENTS[kind], datetime.fromisoformat(at))
                    self._events.setdefault(key, []).append(event)
                self._position = number
            if not stock.items() <= self.stock.items():
                self.stock = self.stock | stock

    def postings(self) -> tuple[Any, ...]:
        """What a cluster's worker passes to `restore`."""
        return self._posted.recent, self._events, self.stock

    def restore(self, postings: tuple[Any, ...]) -> None:
        orders, self._events, self.stock = postings
        self._posted.add(orders)
        self._note_changes()

    def load(self) -> None:
        """Opens and compiles all that a posting may call for."""
        look_up_one(self._listed_countries, "")
        self._built_under("")
        _ = self._events_left_out
        histories_from(self._sales.sales(()), self._snapshot.history.now)

    def changed_customers(self) -> set[str]:
        with self._lock:
            return set(map(self._posted.customers.of_key, self._changed_at.keys() | self._events.keys()))

    def view_of(self, typed: str, *, signed: bool = False) -> View:
        """A signature vouches for one id or email, and not for what a checkout linked to it."""
        customers = self._posted.customers
        if not signed:
            return View(customers.find(typed, self._is_known))
        return View(first_known(typed, customers.own_key, self._is_known), linked=False)

    def find_if_ready(self, view: View) -> Buyer | None:
        """`find`, unless that takes more than a look-up."""
        if not (self._changed_at or self._events):
            return self._built(view)
        return self.find(view) if self._is_ready(view) else None

    def find(self, view: View) -> Buyer:
        """The customer as the next build will know them."""
        keys = self._keys(view)
        version = self._last_change(view), sum([len(self._events.get(key, ())) for key in keys])
        if not any(version):
            return self._built(view)
        if self._buyers.get(view, (None,))[0] != version:
            self._buyers[view] = version, self.find_all([view])[0]
        return self._buyers[view][1]

    def find_each(self, views: Sequence[View]) -> list[Buyer]:
        """For a server. Many histories take little longer than one, so others that have changed are taken along."""
        customers = self._posted.customers
        with self._lock:
            others = [self._unseen.pop() for _ in range(min(len(self._unseen), _TAKEN_ALONG))]
        for linked in {view.linked for view in views}:
            ids = map(customers.of_key if linked else customers.own_key, others)
            self._work_out(
                [*(view for view in views if view.linked == linked), *(View(id, linked) for id in ids)]
            )
        return list(map(self.find, views))

    def find_all(self, views: Sequence[View]) -> list[Buyer]:
        """Rows of one `Histories`. The views are all `linked`, or none is."""
        self._work_out(views)
        excluded = self._excluded(views)
        visitor = history_in(self._id_map.visitor.histories, self._id_map.visitor.row)
        buyers = [visitor if view.id in excluded else self._history(view) for view in views]
        histories = stacked([customer_key(view.id) for view in views], buyers)
        return [
            Buyer(
                view.id, histories, row if _has_anything(buyer) else histories.nobody, next(self._revisions)
            )
            for row, (view, buyer) in enumerate(zip(views, buyers, strict=True))
        ]

    def excluded_keys(self, keys: Collection[str]) -> set[str]:
        """Those under which an excluded customer has posted."""
        ids = {
            key: self._posted.customers.of_key(key)
            for key in keys
            if self._snapshot.settings.customers.exclude
        }
        excluded = self._excluded([View(id) for id in ids.values()])
        return {key for key, id in ids.items() if id in excluded}

    def _is_ready(self, view: View) -> bool:
        changed_at = self._last_change(view)
        return not changed_at or self._purchases.get(view, (0,))[0] == changed_at

    def _work_out(self, views: Sequence[View]) -> None:
        """The purchases of those whose orders have changed since they were last worked out."""
        if due := {view: self._last_change(view) for view in views if not self._is_ready(view)}:
            sales = self._sales.sales([view.id for view in due], linked=views[0].linked)
            found = histories_from(sales, self._snapshot.history.now)
            for view, changed_at in due.items():
                self._purchases[view] = changed_at, history_in(found, found.row_of(customer_key(view.id)))

    def _excluded(self, views: Sequence[View]) -> set[str]:
        """Only an order can change the answer, so a customer's events do not cost a look at their emails."""
        if not self._snapshot.settings.customers.exclude:
            return set()
        asked = [(view.id, self._last_change(view)) for view in views]
        if new := [question for question in asked if question not in self._is_excluded]:
            excluded = self._sales.excluded([id for id, _ in new])
            self._is_excluded |= {question: question[0] in excluded for question in new}
        return {question[0] for question in asked if self._is_excluded[question]}

    def _note_changes(self) -> None:
        if changes := self._posted.changes[self._changes_seen :]:
            keys = self._sales.changed_keys(changes)
            self._changes_seen += len(changes)
            self._changed_at |= dict.fromkeys(keys, self._changes_seen)
            self._unseen |= keys

    def _is_known(self, customer: str) -> bool:
        keys = self._posted.customers.keys_of(customer)
        return (
            any(key in self._changed_at or key in self._events for key in keys)
            or self._id_map.find(customer).is_known
        )

    def _keys(self, view: View) -> list[str]:
        customers = self._posted.customers
        return customers.keys_of(view.id) if view.linked else customers.keys_under(view.id)

    def _last_change(self, view: View) -> int:
        """A link changes which copy of an order counts, so the whole customer is asked."""
        customers = self._posted.customers
        return max([self._changed_at.get(key, 0) for key in customers.keys_of(customers.of_key(view.id))])

    def _built(self, view: View) -> Buyer:
        return self._id_map.find(view.id) if view.linked else self._built_under(view.id)

    def _built_under(self, own_key: str) -> Buyer:
        """What the build has under one own key."""
        key = customer_key(own_key)
        if not len(self._mixed):
            return self._id_map.find(own_key)
        histories = self._id_map.histories(OWN)
        row = histories.row_of(key)
        at = min(int(self._mixed.searchsorted(key)), len(self._mixed) - 1)
        is_mixed = row != histories.nobody or self._mixed[at] == key
        return Buyer(own_key, histories, row, is_partial=True) if is_mixed else self._id_map.find(own_key)

    def _history(self, view: View) -> BuyerHistory:
        own_keys = self._posted.customers.own_keys(view.id) if view.linked else [view.id]
        built = [history_in(buyer.histories, buyer.row).events for buyer in map(self._built_under, own_keys)]
        further = (self._events, self._events_left_out)
        events = _with_events(
            built, [event for key in self._keys(view) for each in further for event in each.get(key, ())]
        )
        if not self._last_change(view):
            buyer = self._built(view)
            return history_in(buyer.histories, buyer.row)._replace(events=events)
        bought = self._purchases[view][1]
        country = bought.country or country_number(look_up_one(self._listed_countries, view.id))
        return bought._replace(country=country, events=events)

    @cached_property
    def _sales(self) -> LiveSales:
        snapshot = self._snapshot
        return LiveSales(
            self._posted, snapshot.exported_lines, snapshot.history, self._stored, snapshot.settings
        )

    @cached_property
    def _events_left_out(self) -> dict[str, list[_Event]]:
        """By key, of those whom the build may have excluded by an email. A posting can give them another."""
        events: dict[str, list[_Event]] = {}
        if self._snapshot.settings.customers.exclude:
            for key, product, kind, at in self._sales.events_of_the_excluded().iter_rows():
                events.setdefault(key, []).append(_event(product, kind, at))
        return events

    @cached_property
    def _mixed(self) -> Ints:
        return self._signals.arrays("mixed-customers")["keys"]

    @cached_property
    def _listed_countries(self) -> pl.DataFrame:
        return self._signals.mapped_table("listed-countries")


def _event(product: int, kind: str, at: datetime) -> _Event:
    return product, EVENTS.index(kind), event_day(at)


def _has_anything(buyer: BuyerHistory) -> bool:
    return bool(buyer.country or len(buyer.lines.day) or len(buyer.events.day))


def _with_events(built: list[Events], posted: list[_Event]) -> Events:
    """As in a build: in order of time, and the same event at the same moment counts once."""
    if len(built) == 1 and not posted:
        return built[0]
    rows = np.concatenate([*map(np.column_stack, built), np.reshape(posted, (-1, 3))])
    day, product, kind = np.unique(rows[:, [2, 0, 1]], axis=0).T
    return Events(product.astype(np.int32), kind.astype(np.int32), np.array(day))

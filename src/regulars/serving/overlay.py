"""What was posted since a build, laid over its histories and its stock."""

import json
import threading
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from regulars.recommend.histories import EVENTS, Events, Histories, Lines, as_day, country_number
from regulars.serving.id_map import Buyer, IdMap
from regulars.store.database.journal import ORDER, STOCK, TRAINING_EVENTS, TRAINING_KINDS, Journal

# Of one customer's events since the build, the latest this many count.
_MOST_EVENTS = 200


class _Order(NamedTuple):
    day: float
    country: str | None
    returned: bool
    lines: dict[int, tuple[float, float]]  # quantity and amount of each product


class LiveOverlay:
    def __init__(self, id_map: IdMap, position: int) -> None:
        self._id_map = id_map
        self._position = position
        self._lock = threading.Lock()
        self._orders: dict[str, dict[tuple[str, str], _Order]] = {}
        self._events: dict[str, list[tuple[int, int, float]]] = {}
        self._buyer_of_order: dict[tuple[str, str], str] = {}
        self._also_known_as: dict[str, str] = {}
        self.stock: dict[int, bool] = {}  # a new object after each change

    def catch_up(self, journal: Journal) -> None:
        with self._lock:
            stock = {}
            for number, kind, customer, at, _, body in journal.rows(TRAINING_KINDS, after=self._position):
                details, day = json.loads(body), as_day(datetime.fromisoformat(at))
                if kind == ORDER:
                    self._add_order(customer, day, details)
                elif (product := self._id_map.merchandise(details["product_id"])) is not None:
                    if kind == STOCK:
                        stock[product] = details["available"]
                    elif customer:
                        events = self._events.setdefault(self._id(customer), [])
                        events.append((product, EVENTS.index(TRAINING_EVENTS[kind]), day))
                        del events[:-_MOST_EVENTS]
                self._position = number
            if not stock.items() <= self.stock.items():
                self.stock = self.stock | stock

    def postings(self) -> dict[str, Any]:
        """The attributes that hold postings."""
        return {name: value for name, value in vars(self).items() if isinstance(value, dict)}

    def customers(self) -> list[str]:
        with self._lock:
            return list(self._orders.keys() | self._events.keys())

    def find(self, customer: str) -> Buyer:
        """The customer as the build knows them, with what they have done since."""
        buyer = self._id_map.find(customer)
        if buyer.id in self._also_known_as:
            buyer = self._id_map.find(self._also_known_as[buyer.id])
        if buyer.id not in self._orders and buyer.id not in self._events:
            return buyer
        with self._lock:
            orders, events = (
                list(self._orders.get(buyer.id, {}).values()),
                list(self._events.get(buyer.id, ())),
            )
        return Buyer(buyer.id, _extended(buyer, sorted(orders, key=lambda order: order.day), events), 0)

    def _id(self, customer: str) -> str:
        id = self._id_map.find(customer).id
        return self._also_known_as.get(id, id)

    def _add_order(self, customer: str | None, day: float, details: dict[str, Any]) -> None:
        number = details["source"], details["order_id"]
        if number in self._buyer_of_order:
            del self._orders[self._buyer_of_order.pop(number)][number]
        if customer is None or details["status"] == "cancelled":
            return
        # An order may give an id for somebody whom the exports know by email, or the other way round.
        names = [self._id_map.find(name) for name in (customer, details.get("email")) if name]
        id = self._id(max(names, key=lambda buyer: buyer.is_known).id)
        self._also_known_as.update({name.id: id for name in names if not name.is_known and name.id != id})
        lines: dict[int, tuple[float, float]] = {}
        for line in details["lines"]:
            product = self._id_map.merchandise(line["product_id"])
            if product is not None and line["line_total"]:
                quantity, amount = lines.get(product, (0, 0))
                lines[product] = quantity + line["quantity"], amount + line["line_total"]
        order = _Order(day, details.get("country"), details["status"] == "refunded", lines)
        self._orders.setdefault(id, {})[number] = order
        self._buyer_of_order[number] = id


def _extended(buyer: Buyer, orders: list[_Order], events: list[tuple[int, int, float]]) -> Histories:
    """The histories of this one customer."""
    held = buyer.histories
    line_start, line_stop, event_start, event_stop = held.spans[buyer.row]
    own = Lines._make(column[line_start:line_stop] for column in held.lines)
    first_number = int(own.order.max(initial=0)) + 1
    new_lines = [
        (product, number, order.day, order.day if order.returned else np.inf, quantity, amount)
        for number, order in enumerate(orders, first_number)
        if not _is_held(order, own)
        for product, (quantity, amount) in order.lines.items()
    ]
    lines = _joined(Lines._make, own, new_lines)
    seen = _joined(Events._make, Events._make(c[event_start:event_stop] for c in held.events), events)
    dated = [order for order in orders if order.country and order.day >= own.day.max(initial=0)]
    country = country_number(dated[-1].country) if dated else held.countries[buyer.row]
    return Histories(
        keys=np.array([buyer.key], np.int64),
        guest_keys=np.zeros(0, np.int64),
        countries=np.array([country, 0], np.int32),
        spans=np.array([[0, len(lines.day), 0, len(seen.day)], [0, 0, 0, 0]], np.int64),
        lines=lines,
        events=seen,
    )


def _is_held(order: _Order, own: Lines) -> bool:
    """Histories have no order numbers, so the same goods on the same day stand for the same order."""
    near = np.abs(own.day - order.day) < 1
    held = set(zip(own.product[near].tolist(), own.quantity[near].tolist(), strict=True))
    return all(
        (product, np.float32(quantity).item()) in held for product, (quantity, _) in order.lines.items()
    )


def _joined(make: Callable[[Any], Any], old: tuple[Any, ...], new: list[Any]) -> Any:
    """In order of time."""
    added = zip(*new, strict=True) if new else [()] * len(old)
    whole = make(
        np.append(column, np.array(more, column.dtype)) for column, more in zip(old, added, strict=True)
    )
    in_order = np.argsort(whole.day, kind="stable")
    return make(column[in_order] for column in whole)

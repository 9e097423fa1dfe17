"""Keeps crawlers, and one address that repeats itself, from steering lists and experiments.

An address can make up any number of session ids, so it gets about one shopper's say a day, whatever ids it uses.
"""

import re
import threading
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address

from starlette.types import Scope

from regulars.ingest.postings import Event
from regulars.store.database.keys import quota_day
from regulars.web.api.limits import subscriber

# Those that say what they are. Cubot makes phones.
_CRAWLER = re.compile(
    rb"(?<!cu)bot\b|crawl|spider|slurp|scrapy|lighthouse|pagespeed|gtmetrix|pingdom|bingpreview|externalhit|"
    rb"externalagent|googleother|google-inspection|mediapartners|\+https?://",
    re.IGNORECASE,
)
# For one address in a day.
_VISITORS_OF_A_PRODUCT, _CUSTOMERS_OF_A_PRODUCT = 1, 3
_REPEATS = 3  # of one kind of event, on one product, by each of those
_PRODUCTS = 100
_CLICKS_ON_A_PRODUCT = 20  # of visitors: these are counted, but teach the lists nothing
_MEMBERS, _PURCHASES = 50, 20
_MOST_COUNTS = 500_000


class TrafficFilter:
    """It holds only hashes, and only in memory."""

    def __init__(self) -> None:
        self._lock, self._day = threading.RLock(), quota_day()
        self._counts = Counter[int]()
        self._earlier = Counter[int]()  # when memory is full, an address that goes on is still known
        self.left_out = Counter[str]()  # today's events, by cause
        self.is_unproxied = False  # whether any of those came from this machine or a private network

    def counts(self, event: Event, product: Hashable, scope: Scope) -> bool:
        """`product` is the same for all of a product's variants and spellings."""
        if _is_crawler(scope):
            self.left_out["crawler"] += 1
            return False
        if self._is_within_limits(event, product, _network(scope)):
            return True
        self.left_out["repeat"] += 1
        with suppress(ValueError):
            self.is_unproxied |= not ip_address(_address(scope)).is_global
        return False

    def admits(self, session: str, scope: Scope) -> bool:
        """Whether a visitor may be recorded in an experiment."""
        return not _is_crawler(scope) and self._is_among_first(
            (_network(scope), "members"), session, _MEMBERS
        )

    def may_purchase(self, scope: Scope) -> bool:
        return not _is_crawler(scope) and self._take((_network(scope), "purchases"), _PURCHASES)

    def _is_within_limits(self, event: Event, product: Hashable, network: str) -> bool:
        customer = event.customer_id
        if event.event == "impression":
            return True
        if event.event == "click" and not customer:
            return self._take((network, "clicks", product), _CLICKS_ON_A_PRODUCT)
        who = customer, event.session_id
        most = _CUSTOMERS_OF_A_PRODUCT if customer else _VISITORS_OF_A_PRODUCT
        return (
            self._is_among_first((network, "products"), product, _PRODUCTS)
            and self._is_among_first((network, product, bool(customer)), who, most)
            and self._take((network, product, who, event.event, "repeats"), _REPEATS)
        )

    def _is_among_first(self, group: Hashable, member: Hashable, most: int) -> bool:
        if not self._used((group, member)) and self._take(group, most):
            self._take((group, member), 1)
        return bool(self._used((group, member)))

    def _take(self, what: Hashable, most: int) -> bool:
        """Counts it, unless it has been counted `most` times today."""
        with self._lock:
            used = self._used(what)
            self._counts[hash(what)] = min(used + 1, most)
            return used < most

    def _used(self, what: Hashable) -> int:
        with self._lock:
            if self._day != quota_day():
                self._day, self._counts, self._earlier = quota_day(), Counter(), Counter()
                self.left_out, self.is_unproxied = Counter(), False
            elif len(self._counts) >= _MOST_COUNTS:
                self._counts, self._earlier = Counter(), self._counts
            return self._counts[hash(what)] or self._earlier[hash(what)]


def _address(scope: Scope) -> str:
    """Uvicorn has put a trusted proxy's `X-Forwarded-For` here."""
    return str((scope["client"] or ("",))[0])


def _network(scope: Scope) -> str:
    return subscriber(_address(scope), 48)


def _is_crawler(scope: Scope) -> bool:
    return _names_a_crawler(dict(scope["headers"]).get(b"user-agent", b"")[:500])


@lru_cache(1024)
def _names_a_crawler(agent: bytes) -> bool:
    return bool(_CRAWLER.search(agent))

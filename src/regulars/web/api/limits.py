"""How much one caller may ask for.

A day begins at midnight UTC. The shares of an address and of a customer start afresh with the server. An IPv6
/48 network is one address.
"""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_network

from fastapi import HTTPException

from regulars.store.database.keys import Keys, quota_day, seconds_until_next_quota

MAX_BODY_BYTES = 2**20
MAX_PUBLIC_BODY_BYTES = 2**15
MAX_QUERY_BYTES = 2**13
MAX_QUERY_VALUES = 500
LONGEST_LIST, LONGEST_PUBLIC_LIST = 200, 50
MAX_POSTED, MAX_PUBLIC_POSTED = 1_000, 50

_BURST_SECONDS = 5
_ADDRESSES_KEPT = 100_000
_ADDRESSES_PER_QUOTA = 10  # one address may use a tenth: a mobile network puts many shoppers behind it
_CUSTOMER_DAILY_EVENTS = 2_000


class RateLimit:
    """A leaky bucket for each IP address, which allows a burst of a few seconds' requests."""

    def __init__(self) -> None:
        self._used_until: dict[str, float] = {}

    def allows(self, address: str, rate: float) -> bool:
        address, now = subscriber(address, 64), time.monotonic()
        used_until = max(self._used_until.get(address, now), now)
        if used_until - now >= _BURST_SECONDS:
            return False
        if len(self._used_until) >= _ADDRESSES_KEPT:
            self._used_until.clear()
        self._used_until[address] = used_until + 1 / rate
        return True


class EventQuota:
    """What public keys may post in a day. Only a key's own count is stored, since the others name people."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._day = quota_day()
        self._used = Counter[tuple[str, str, str]]()  # by key, limit, and address or customer
        self.refused = Counter(key=0, address=0, customer=0)  # events, by the limit that they met

    def spend(self, key_id: str, address: str, customers: Sequence[str | None], quota: int) -> None:
        """Counts one event for each of `customers`, or refuses them all. One thread calls at a time."""
        if self._day != quota_day():
            self._day, self._used = quota_day(), Counter()
        elif len(self._used) >= _ADDRESSES_KEPT:
            self._used = Counter(dict(self._used.most_common(_ADDRESSES_KEPT // 2)))
        wanted = Counter((key_id, "customer", customer) for customer in customers if customer)
        wanted[key_id, "address", subscriber(address, 48)] = len(customers)
        allowed = {"address": quota // _ADDRESSES_PER_QUOTA, "customer": _CUSTOMER_DAILY_EVENTS}
        limit = next((who[1] for who in wanted if self._used[who] + wanted[who] > allowed[who[1]]), "key")
        if limit != "key" or not self._keys.spend_quota(key_id, len(customers), quota):
            self.refused[limit] += len(customers)
            raise HTTPException(
                429,
                f"This {limit} has used up its events for today. Lists are not affected.",
                {"Retry-After": str(seconds_until_next_quota())},
            )
        self._used.update(wanted)


def subscriber(address: str, prefix: int) -> str:
    """One IPv6 subscriber has a whole network."""
    if address.count(":") > 1 and "." not in address:
        with suppress(ValueError):
            return str(ip_network((address, prefix), strict=False))
    return address

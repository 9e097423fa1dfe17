"""How much one caller may ask for."""

import time
from contextlib import suppress
from ipaddress import ip_network

MAX_BODY_BYTES = 2**20
MAX_PUBLIC_BODY_BYTES = 2**15
MAX_QUERY_BYTES = 2**13
MAX_QUERY_VALUES = 500
LONGEST_LIST, LONGEST_PUBLIC_LIST = 200, 50
MAX_POSTED, MAX_PUBLIC_POSTED = 1_000, 50

_BURST_SECONDS = 5
_ADDRESSES_KEPT = 100_000


class RateLimit:
    """A leaky bucket for each IP address, which allows a burst of a few seconds' requests."""

    def __init__(self) -> None:
        self._used_until: dict[str, float] = {}

    def allows(self, address: str, rate: float) -> bool:
        if address.count(":") > 1 and "." not in address:  # one IPv6 subscriber has a whole network
            with suppress(ValueError):
                address = str(ip_network((address, 64), strict=False))
        now = time.monotonic()
        used_until = max(self._used_until.get(address, now), now)
        if used_until - now >= _BURST_SECONDS:
            return False
        if len(self._used_until) >= _ADDRESSES_KEPT:
            self._used_until.clear()
        self._used_until[address] = used_until + 1 / rate
        return True

"""Finished lists, kept until anything that they were made from changes."""

from collections import OrderedDict
from collections.abc import Hashable

from regulars.serving.service import BuyerRequest

_ENTRY_BYTES = 600  # beside the list's own
_NUMBER_BYTES = 40


class ListCache:
    """For one `RecommendationService.scoring_version`. The least recently used lists make room.

    A posting gives its customer a new `revision`, and a change of rules makes a new `ListRequest`. Both are
    part of the key, so their lists are never found again. All visitors of whom nothing is known count as one.
    """

    def __init__(self, version: object) -> None:
        self.version = version
        self._lists = OrderedDict[Hashable, tuple[bytes, int]]()
        self._bytes = 0

    def get(self, wanted: BuyerRequest) -> bytes | None:
        if (found := self._lists.get(key := _key(wanted))) is None:
            return None
        self._lists.move_to_end(key)
        return found[0]

    def put(self, wanted: BuyerRequest, encoded: bytes, most_bytes: float) -> None:
        filters = wanted.request.filters
        named = filters.products, filters.exclude_products, filters.variants
        size = (
            len(encoded)
            + _ENTRY_BYTES
            + _NUMBER_BYTES * sum(map(len, (wanted.cart, wanted.trail, wanted.picked, *named)))
        )
        entry = encoded, size
        if self._lists.setdefault(_key(wanted), entry) is entry:
            self._bytes += size
        while self._bytes > most_bytes:
            self._bytes -= self._lists.popitem(last=False)[1][1]


def _key(wanted: BuyerRequest) -> Hashable:
    buyer = wanted.buyer
    who = (buyer.id, buyer.is_partial, buyer.revision) if buyer.is_known else None
    return who, *wanted[1:]

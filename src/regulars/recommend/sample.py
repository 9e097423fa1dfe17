"""The buyers that product-side models learn from: all of a small shop, and a sample by hash of a large one."""

from collections.abc import Callable, Iterable

import numpy as np

from regulars.recommend.histories import NO_COUNTRY, Events, Histories, Ints, Lines, spans_of
from regulars.recommend.interface import expand

MOST_LINES = 3_000_000


def sample_buyers(shards: Callable[[], Iterable[Histories]]) -> Histories:
    """One set of histories, in an order that does not depend on the sharding."""
    share = MOST_LINES / max(1, sum(len(histories.lines.day) for histories in shards()))
    parts = [_Part(histories, share) for histories in shards()]
    keys, is_guest, countries, line_counts, event_counts = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("keys", "is_guest", "countries", "line_counts", "event_counts")
    )
    order = np.lexsort((keys, is_guest))
    line_starts, line_order = _reordered(line_counts, order)
    event_starts, event_order = _reordered(event_counts, order)
    lines = Lines(
        *(np.concatenate(column)[line_order] for column in zip(*(p.lines for p in parts), strict=True))
    )
    events = Events(
        *(np.concatenate(column)[event_order] for column in zip(*(p.events for p in parts), strict=True))
    )
    # Each shard counted its orders from zero.
    begins_order = np.diff(lines.order, prepend=-1) != 0
    begins_order[line_starts[line_starts < len(begins_order)]] = True
    customers = np.count_nonzero(~is_guest)
    return Histories(
        keys[order][:customers],
        keys[order][customers:],
        np.append(countries[order], np.int32(NO_COUNTRY)),
        spans_of(np.append(line_starts, line_starts[-1]), np.append(event_starts, event_starts[-1])),
        lines._replace(order=begins_order.cumsum(dtype=np.int32) - 1),
        events,
    )


class _Part:
    def __init__(self, histories: Histories, share: float) -> None:
        keys = np.concatenate([histories.keys, histories.guest_keys])
        rows = np.flatnonzero(keys % 2**20 < share * 2**20)
        spans = histories.spans[rows]
        self.keys, self.is_guest, self.countries = (
            keys[rows],
            rows >= len(histories.keys),
            histories.countries[rows],
        )
        self.line_counts, self.event_counts = spans[:, 1] - spans[:, 0], spans[:, 3] - spans[:, 2]
        lines, events = expand(spans[:, 0], spans[:, 1])[1], expand(spans[:, 2], spans[:, 3])[1]
        self.lines = [column[lines] for column in histories.lines]
        self.events = [column[events] for column in histories.events]


def _reordered(counts: Ints, order: Ints) -> tuple[Ints, Ints]:
    stops = counts.cumsum()
    return expand((stops - counts)[order], stops[order])

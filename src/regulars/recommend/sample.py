"""The buyers that product-side models learn from: all of a small shop, and a sample by hash of a large one."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Ints, expand
from regulars.recommend.histories import NO_COUNTRY, Events, Histories, Lines, spans_of

MOST_LINES = 3_000_000


def sample_buyers(shards: Callable[[], Iterable[Histories]]) -> Histories:
    """The histories of about MOST_LINES lines at most, in an order that does not depend on the sharding."""
    share = MOST_LINES / max(1, sum(len(histories.lines.day) for histories in shards()))
    parts = zip(*(_sampled_columns(histories, share) for histories in shards()), strict=True)
    keys, is_guest, countries, line_counts, event_counts, *columns = map(np.concatenate, parts)
    order = np.lexsort((keys, is_guest))
    line_starts, line_order = _reordered(line_counts, order)
    event_starts, event_order = _reordered(event_counts, order)
    lines = Lines._make(column[line_order] for column in columns[: len(Lines._fields)])
    events = Events._make(column[event_order] for column in columns[len(Lines._fields) :])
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


def _sampled_columns(histories: Histories, share: float) -> list[NDArray[Any]]:
    """Five columns by sampled buyer, then the columns of their lines, then those of their events."""
    keys = np.concatenate([histories.keys, histories.guest_keys])
    rows = np.flatnonzero(keys % 2**20 < share * 2**20)
    starts, stops = histories.spans[rows, 0::2].T, histories.spans[rows, 1::2].T
    columns = [keys[rows], rows >= len(histories.keys), histories.countries[rows], *(stops - starts)]
    for table, (_, at) in zip((histories.lines, histories.events), map(expand, starts, stops), strict=True):
        columns += [column[at] for column in table]
    return columns


def _reordered(counts: Ints, order: Ints) -> tuple[Ints, Ints]:
    stops = counts.cumsum()
    return expand((stops - counts)[order], stops[order])

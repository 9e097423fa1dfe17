"""Reasons from a buyer's own purchases of a product, such as "bought 6 times, last 34 days ago"."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from regulars.jit import kernel
from regulars.messages import counted
from regulars.recommend.arrays import Ints, Products
from regulars.recommend.histories import Lines
from regulars.recommend.interface import Batch, ListedItems

# A rhythm is at least three gaps over three weeks, with three in four of the latest near their median.
_FEWEST_GAPS, _LATEST_GAPS, _SHORTEST_RHYTHM = 3, 8, 21
_LEEWAY = 1.5
_SHORTEST_GAP = 0.5  # days
_GAPS_UNTIL_BROKEN = 3


def repurchase_reasons(batch: Batch, listed: ListedItems, now: float) -> list[str | None]:
    """A reason for each item, or None where the buyer has never bought and kept the product."""
    times, gap, last = _purchase_counts(batch.lines, batch.spans, listed.row, listed.product).T
    days = (now - last).astype(np.int64)
    rhythm = np.where((gap >= 1) & (days <= _GAPS_UNTIL_BROKEN * gap), np.rint(gap), 0)
    return list(map(_reason, times.tolist(), rhythm.tolist(), days.tolist()))


@lru_cache(8192)
def _reason(times: float, gap: float, days: int) -> str | None:
    if not times:
        return None
    ago = f"{counted(days, 'day')} ago" if days > 0 else "within the last day"
    rhythm = f", usually every {counted(int(gap), 'day')}" if gap else ""
    return f"bought once, {ago}" if times == 1 else f"bought {times:.0f} times{rhythm}, last {ago}"


@kernel
def _purchase_counts(lines: Lines, spans: Ints, rows: Ints, products: Products) -> NDArray[np.float64]:
    """(items, 3): the number of orders, the usual gap in days (0 without a rhythm), and the last day."""
    habits = np.zeros((len(rows), 3))
    gaps = np.empty(_LATEST_GAPS)
    for item in range(len(rows)):
        found = 0
        for line in range(spans[rows[item], 0], spans[rows[item], 1]):
            if lines.product[line] == products[item] and lines.undone[line] == np.inf:
                gap = lines.day[line] - habits[item, 2]
                if habits[item, 0] and gap >= _SHORTEST_GAP:
                    gaps[found % _LATEST_GAPS] = gap
                    found += 1
                habits[item, 0] += 1
                habits[item, 2] = lines.day[line]
        if found >= _FEWEST_GAPS:
            count = min(found, _LATEST_GAPS)
            order = np.argsort(gaps[:count], kind="mergesort")
            usual, alike = (gaps[order[(count - 1) // 2]] + gaps[order[count // 2]]) / 2, 0
            for at in range(count):
                alike += usual / _LEEWAY <= gaps[at] <= usual * _LEEWAY
            if 4 * alike >= 3 * count and found * usual >= _SHORTEST_RHYTHM:
                habits[item, 1] = usual
    return habits

"""Reasons from a buyer's own purchases of a product, such as "bought 6 times, last 34 days ago"."""

import numpy as np
from numpy.typing import NDArray

from regulars.jit import kernel
from regulars.recommend.arrays import Ints, Products
from regulars.recommend.histories import Lines
from regulars.recommend.interface import Batch, ListedItems
from regulars.recommend.popularity import counted


def repurchase_reasons(batch: Batch, listed: ListedItems, now: float) -> list[str | None]:
    """A reason for each item, or None where the buyer has never bought and kept the product."""
    reasons: list[str | None] = []
    for times, gap, last in _purchase_counts(batch.lines, batch.spans, listed.row, listed.product).tolist():
        if not times:
            reasons.append(None)
            continue
        days = int(now - last)
        ago = f"{counted(days, 'day')} ago" if days > 0 else "within the last day"
        rhythm = f", usually every {counted(round(gap), 'day')}" if gap >= 1 else ""
        reasons.append(
            f"bought once, {ago}" if times == 1 else f"bought {times:.0f} times{rhythm}, last {ago}"
        )
    return reasons


@kernel
def _purchase_counts(lines: Lines, spans: Ints, rows: Ints, products: Products) -> NDArray[np.float64]:
    """(items, 3): the number of orders, the median gap in days (0 under two gaps), and the last day."""
    habits = np.zeros((len(rows), 3))
    for item in range(len(rows)):
        start, stop = spans[rows[item], 0], spans[rows[item], 1]
        gaps = np.empty(stop - start)
        found = 0
        for line in range(start, stop):
            if lines.product[line] == products[item] and lines.undone[line] == np.inf:
                gap = lines.day[line] - habits[item, 2]
                if habits[item, 0] and gap >= 0.5:
                    gaps[found] = gap
                    found += 1
                habits[item, 0] += 1
                habits[item, 2] = lines.day[line]
        if found >= 2:
            order = np.argsort(gaps[:found], kind="mergesort")
            habits[item, 1] = (gaps[order[(found - 1) // 2]] + gaps[order[found // 2]]) / 2
    return habits

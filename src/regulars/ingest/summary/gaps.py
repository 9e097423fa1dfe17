"""Finds periods for which an export may be missing."""

from datetime import date
from itertools import pairwise
from statistics import median

_GAP_DAYS = 7


def find_gaps(earlier: list[list[date]], new: list[list[date]]) -> list[tuple[date, date]]:
    """Unusually long runs of days without an order, in or beside the new files. A list is one file's days."""
    days = sorted({day for file in (*earlier, *new) for day in file})
    if len(days) < 2 or not new:
        return []
    spans = [(min(file), max(file)) for file in (*earlier, *new)]
    inside = [(b - a).days for file in (*earlier, *new) for a, b in pairwise(sorted(file))] or [1]
    first, last = min(map(min, new)), max(map(max, new))
    # Between two files, anything longer than the pauses within the files is suspect.
    between_files = sorted(inside)[int(0.95 * (len(inside) - 1) + 0.5)] + 1
    long_pause = max(_GAP_DAYS + 1, 8 * median(inside))
    gaps = []
    for before, after in pairwise(days):
        if after >= first and before <= last and (after - before).days >= min(between_files, long_pause):
            covered = any(start <= before and after <= end for start, end in spans)
            if not covered or (after - before).days >= long_pause:
                gaps.append(
                    (date.fromordinal(before.toordinal() + 1), date.fromordinal(after.toordinal() - 1))
                )
    return gaps


def within_a_file(gap: tuple[date, date], files: list[list[date]]) -> bool:
    return any(min(file) < gap[0] and gap[1] < max(file) for file in files)

"""Whether the data begins in the middle of the shop's life, so that its first buyers are not all new."""

import polars as pl

from regulars.analytics.periods import Calendar, Period
from regulars.days import month_end, month_number, month_of, month_start

_OLDER_SHARE = 0.2
_STANDARD_ERRORS = 2
_EAGER_DAYS = 60
_DAYS_TO_TELL = 21  # a shorter first month may be too small to show anything


def month_flows(days: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """One shard's `purchase_days`, counted by `month` and the month of the customer's purchase `before`.

    Of first purchases, `seen` counts those with 60 days after them, and `again` those followed by another by then.
    """
    is_same = pl.col("customer_id") == pl.col("customer_id").shift(-1)
    is_seen = (calendar.last - pl.col("day")).dt.total_days() >= _EAGER_DAYS
    flows = days.sort(pl.col("customer_id").to_physical(), "day").select(
        month=month_of("day"),
        before=pl.when(pl.col("age") > 0).then(month_of("day").shift()),
        seen=is_seen,
        again=is_seen & is_same & (pl.col("age").shift(-1) <= _EAGER_DAYS),
    )
    return flows.group_by("month", "before").agg(pl.sum("seen", "again"), purchases=pl.len())


def mixed_months(flows: pl.DataFrame, calendar: Calendar) -> int:
    """For how many months a fifth or more of the first-seen buyers seem to have bought before the data begins.

    That must be possible: had the data begun halfway, as many would have been mistaken for new. And it must show:
    they outnumber the later months' newcomers, or come back more often.
    """
    start, end = month_number(calendar.first), month_number(calendar.last)
    middle, month = (start + end + 1) // 2, pl.col("month")
    firsts = flows.filter(pl.col("before").is_null())

    def days_of(number: int) -> int:
        period = calendar.covered(Period(month_start(number), month_end(month_start(number))))
        return max(period.days - calendar.gap_days(period), 1)

    def total(rows: pl.DataFrame, column: str = "purchases") -> float:
        return float(rows[column].sum())

    later = firsts.filter(month >= middle)
    later_daily = total(later) / sum(map(days_of, range(middle, end + 1)))
    mixed = 0
    for passed in range(middle - start):
        own, days = firsts.filter(month == start + passed), days_of(start + passed)
        older = total(flows.filter(month == middle + passed, pl.col("before") < middle))
        is_possible = older > _OLDER_SHARE * (older + total(firsts.filter(month == middle + passed)))
        usual_again = total(own, "seen") * (total(later, "again") + 1) / (total(later, "seen") + 1)
        if is_possible and (
            _exceeds(total(own), later_daily * days) or _exceeds(total(own, "again"), usual_again)
        ):
            mixed = passed + 1
        elif days >= _DAYS_TO_TELL:
            break
    return mixed


def _exceeds(count: float, expected: float) -> bool:
    return count - expected > max(_OLDER_SHARE * count, _STANDARD_ERRORS * (expected + 1) ** 0.5)

"""A snapshot's segments on earlier days, and who moved between them."""

from datetime import date, datetime, timedelta

import polars as pl

from regulars.audiences.periods import end_of, start_of
from regulars.customers.methods import segment_customers
from regulars.customers.segmentation import NO_CUSTOMER, transition_totals, transitions
from regulars.errors import RegularsError
from regulars.ingest.import_log import day_before_last_import
from regulars.pipeline.snapshot import Snapshot

MOVEMENT_DAYS = 90
LAST_IMPORT = "last-import"
Day = date | str | None


def movement(
    snapshot: Snapshot, since: Day = None, until: Day = None, *, summary: bool = True
) -> pl.DataFrame:
    days = movement_days(snapshot, since, until)

    def moved() -> pl.DataFrame:
        return transitions(*(_segments_before(snapshot, end_of(day)) for day in days))

    if not summary:
        return moved().filter(pl.col("from_segment") != pl.col("to_segment")).sort("customer_id")
    if since or until:
        return transition_totals(moved())
    return snapshot.stored(snapshot.info.segments, "movement", lambda: transition_totals(moved()))


def movement_days(snapshot: Snapshot, since: Day, until: Day) -> tuple[date, date]:
    today = snapshot.info.history.now.date()
    if since == LAST_IMPORT and not (since := day_before_last_import(snapshot.folder)):
        raise RegularsError("No import has added later orders to an earlier one. Give a day instead.")
    last = start_of(until or today).date()
    first = start_of(since).date() if since else last - min(timedelta(MOVEMENT_DAYS), last - date.min)
    if first >= min(last, today):
        raise RegularsError("The first day must come before the second, and before the latest order.")
    return first, last


def segment_on(snapshot: Snapshot, *when: str | float) -> pl.Series:
    """The function of that name in conditions: each portrait's segment at the end of an earlier day."""
    if len(when) != 1:
        raise RegularsError("segment_on() takes a day such as '2024-01-31', or a number of days ago.")
    [day], today = when, snapshot.info.history.now.date()
    then = _segments_before(
        snapshot, end_of(day if isinstance(day, str) else today - timedelta(min(day, 36_500)))
    )
    then = snapshot.portraits.select("customer_id").join(
        then, on="customer_id", how="left", maintain_order="left"
    )
    return then["segment"].fill_null(NO_CUSTOMER)


def _segments_before(snapshot: Snapshot, moment: datetime) -> pl.DataFrame:
    """`customer_id, segment, monetary` as the shop would have shown them at that moment."""

    def segments() -> pl.DataFrame:
        customers, settings = snapshot.segmentation().customers, snapshot.settings.segments
        if moment <= snapshot.info.history.first:
            customers = customers.clear()
        elif moment <= snapshot.info.history.now:
            customers = segment_customers(snapshot.profiles_before(moment, settings), settings).customers
        return customers.select("customer_id", "segment", "monetary")

    return snapshot.cached(("segments before", moment), segments)

"""A snapshot's segments on earlier days, and who moved between them."""

from datetime import date, datetime, timedelta

import polars as pl

from regulars.customers.methods import segment_customers
from regulars.customers.segmentation import NO_CUSTOMER, transition_totals, transitions
from regulars.days import Day, end_of, span_of, start_of
from regulars.errors import RegularsError
from regulars.history.history import history_of
from regulars.identity.coverage import Coverage
from regulars.ingest.import_log import before_last_import
from regulars.messages import Hint, Option
from regulars.pipeline.snapshot import Snapshot
from regulars.store.files import Files
from regulars.store.imports import StoredImports

MOVEMENT_DAYS = 90
LAST_IMPORT = "last-import"


def movement(
    snapshot: Snapshot, since: Day = None, until: Day = None, *, summary: bool = True
) -> pl.DataFrame:
    first, last = movement_days(snapshot, since, until)

    def moved() -> pl.DataFrame:
        then = _segments_at(snapshot, LAST_IMPORT if since == LAST_IMPORT else first)
        return transitions(then, _segments_at(snapshot, last))

    if not summary:
        return moved().filter(pl.col("from_segment") != pl.col("to_segment")).sort("customer_id")
    if since or until:
        return transition_totals(moved())

    def usual_totals() -> pl.DataFrame:
        """These are stored, so each customer's earlier segment need not stay in memory."""
        return transition_totals(
            transitions(*(_segments_before(snapshot, end_of(day)) for day in (first, last)))
        )

    return snapshot.stored(snapshot.info.segments, "movement", usual_totals)


def movement_days(snapshot: Snapshot, since: Day, until: Day) -> tuple[date, date]:
    today = snapshot.info.history.now.date()
    last = start_of(until or today).date()
    if since == LAST_IMPORT:
        first = _before_last_import(snapshot)[0].now.date()
    else:
        first = start_of(since).date() if since else last - min(timedelta(MOVEMENT_DAYS), last - date.min)
    # The last import may have brought only the rest of a day.
    if first > last or (first >= min(last, today) and since != LAST_IMPORT):
        raise RegularsError(
            "Give ",
            Option("since"),
            " a day before the end of the data",
            Hint(", and before ", Option("until")),
            ".",
        )
    return first, last


def segment_on(snapshot: Snapshot, *when: str | float) -> pl.Series:
    """The function of that name in conditions: each portrait's segment at the end of an earlier day."""
    if len(when) != 1:
        raise RegularsError(
            "segment_on() takes a day such as '2024-01-31', a number of days ago, or 'last-import'."
        )
    [day], today = when, snapshot.info.history.now.date()
    then = _segments_at(snapshot, day if isinstance(day, str) else today - span_of(day))
    then = snapshot.portraits.select("customer_id").join(
        then, on="customer_id", how="left", maintain_order="left"
    )
    return then["segment"].fill_null(NO_CUSTOMER)


def _segments_at(snapshot: Snapshot, day: date | str) -> pl.DataFrame:
    """`customer_id, segment, monetary` as the shop would have shown them at the end of a day, or at LAST_IMPORT."""
    moment = None if day == LAST_IMPORT else end_of(day)
    return snapshot.cached(("segments before", moment), lambda: _segments_before(snapshot, moment))


def _segments_before(snapshot: Snapshot, moment: datetime | None) -> pl.DataFrame:
    customers, settings = snapshot.segmentation().customers, snapshot.settings.segments
    if moment is None:
        customers = segment_customers(_profiles_before_last_import(snapshot), settings).customers
    elif moment <= snapshot.info.history.first:
        customers = customers.clear()
    elif moment <= snapshot.info.history.now:
        customers = segment_customers(snapshot.profiles_before(moment, settings), settings).customers
    return customers.select("customer_id", "segment", "monetary")


def _before_last_import(snapshot: Snapshot) -> tuple[Coverage, StoredImports]:
    def find() -> tuple[Coverage, StoredImports]:
        *imports, posted = snapshot.imports().imports
        if not (found := before_last_import(imports)):
            raise RegularsError("No import has added later orders to an earlier one. Give a day instead.")
        return found[0], StoredImports([*found[1], posted])

    return snapshot.cached("before the last import", find)


def _profiles_before_last_import(snapshot: Snapshot) -> pl.DataFrame:
    from regulars.customers.portrait_table import portraits_with

    (coverage, stored), settings = _before_last_import(snapshot), snapshot.settings
    with snapshot.folder.scratch() as scratch:
        earlier = history_of(coverage, snapshot.history, stored, settings, Files(scratch))
        return portraits_with(earlier, settings.segments.columns)

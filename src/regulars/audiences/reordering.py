"""`due()`, with which an audience asks who is about to run out of something."""

from datetime import date
from hashlib import sha256

import polars as pl

from regulars.conditions.evaluation import Argument
from regulars.conditions.parsing import parse
from regulars.days import span_of, start_of
from regulars.errors import RegularsError
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.storefront.journal import ORDER, STOCK, Journal
from regulars.store.database.storefront.merchandising import RuleStore

_USUAL_DAYS = 14.0


def is_due(snapshot: Snapshot, *when: Argument) -> pl.Series:
    """Flags the portraits. They are stored, since every listing of audiences asks, and the answer is slow."""
    folder, customers = snapshot.folder, snapshot.portraits["customer_id"]
    first, last = _days(when, snapshot.info.history.now.date())
    settings, posted = folder.settings(), Journal(folder.manifest).latest((ORDER, STOCK))
    rules = RuleStore(folder.manifest).rules()
    inputs = (
        snapshot.entry.path.name,
        posted,
        settings.restrictions,
        rules and (rules, settings.clock().date()),
    )

    def flags() -> pl.DataFrame:
        return customers.is_in(_due(snapshot, when, customers)["customer_id"].implode()).to_frame()

    name, version = f"due from {first} to {last}", sha256(repr(inputs).encode()).hexdigest()
    return snapshot.stored(snapshot.info.history, name, flags, version).to_series()


def due_period(expression: str | None) -> tuple[Argument, ...] | None:
    """The arguments of the `due()` that a valid condition requires, if it requires one."""
    for term in parse(expression).terms("and") if expression else ():
        if (term.kind, term.name) == ("call", "due"):
            return tuple(
                str(given.value) if given.number is None else float(given.number) for given in term.operands
            )
    return None


def reminders(snapshot: Snapshot, when: tuple[Argument, ...], customers: pl.Series) -> pl.DataFrame:
    """Each customer's due products with a `rank`, the likeliest first."""
    found = _due(snapshot, when, customers).sort("chance", descending=True, maintain_order=True)
    return found.with_columns(rank=pl.int_range(1, pl.len() + 1).over("customer_id"))


def _due(snapshot: Snapshot, when: tuple[Argument, ...], customers: pl.Series) -> pl.DataFrame:
    from regulars.serving.due import due_between

    return due_between(snapshot, *_days(when, snapshot.info.history.now.date()), customers)


def _days(when: tuple[Argument, ...], today: date) -> tuple[date | None, date]:
    match when or (_USUAL_DAYS,):
        case (float(days),):
            return None, today + span_of(days)
        case (str(first), str(last)) if start_of(first) <= start_of(last):
            return start_of(first).date(), start_of(last).date()
    raise RegularsError("due() takes a number of days ahead, or a first and a last day such as '2024-01-31'.")

"""What an import came to, as its account and as the manifest's entry."""

import time
from dataclasses import dataclass
from datetime import date

from regulars.ingest.intake import Intake
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.repeats.copies import Doubt, doubt_notes
from regulars.ingest.summary.account import Account, Charge, FileAccount
from regulars.ingest.summary.gaps import find_gaps, within_a_file
from regulars.ingest.summary.refunded import Refunded
from regulars.schema import MONEY_UNIT
from regulars.store.folder import Draft
from regulars.store.imports import StoredImports


@dataclass(frozen=True, kw_only=True)
class Outcome:
    plans: list[Plan]
    files: list[FileAccount]
    currency: str | None
    charges: list[Charge]
    refunded: Refunded
    days: list[list[date]]  # of each export that has lines
    orders: list[tuple[int, int, int]]  # added, replaced and unchanged; they are summed
    doubts: list[list[Doubt]]  # of each export


def next_number(held: StoredImports) -> int:
    return held.imports[-1].number + 1 if held.imports else 1


def record(draft: Draft, intake: Intake, outcome: Outcome) -> Account:
    days = outcome.days
    held_days = [list(map(date.fromordinal, file)) for e in intake.held.imports for file in e.details["days"]]
    gaps = find_gaps(held_days, days)
    added, replaced, unchanged = map(sum, zip((0, 0, 0), *outcome.orders, strict=True))
    account = Account(
        number=next_number(intake.held),
        files=outcome.files,
        source=intake.context.options.source,
        currency=outcome.currency,
        charges=outcome.charges,
        refunded=outcome.refunded.money / MONEY_UNIT,
        orders_added=added,
        orders_replaced=replaced,
        orders_unchanged=unchanged,
        first_day=min(map(min, days), default=None),
        last_day=max(map(max, days), default=None),
        gaps=gaps,
        gaps_between_files=[gap for gap in gaps if not within_a_file(gap, held_days + days)],
        notes=outcome.refunded.notes() + [note for doubts in outcome.doubts for note in doubt_notes(doubts)],
    )
    draft.details.update(
        account=account.model_dump(mode="json"),
        layouts={plan.layout: plan.choices.model_dump() for plan in outcome.plans if plan.kind},
        currency=outcome.currency,
        imported_at=time.time(),
        rates=intake.given_rates,
        days=[[day.toordinal() for day in file] for file in days],
    )
    return account

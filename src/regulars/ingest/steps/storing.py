"""The sixth step: writes each shard into the import's folder, and records the account."""

import time
from collections import Counter
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from regulars.identity.orders.exports import stored_exports
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.orders import latest_statements
from regulars.ingest.readers.table import POSITION
from regulars.ingest.steps.applying import LISTED, Applied
from regulars.ingest.steps.blocks import Block, receive, sorted_by
from regulars.ingest.steps.comparing import Changes, covering
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.ingest.summary.account import Account
from regulars.ingest.summary.gaps import find_gaps, within_a_file
from regulars.reference.exchange_rates import gross_money
from regulars.schema import MONEY_UNIT, ORDER_LINES, TABLES
from regulars.store.database.blocklist import phone_hashes
from regulars.store.folder import Draft
from regulars.store.imports import LINES, list_lines, list_parts, write_import, write_part

_UNSHARDED = ("copies", "superseded")
# A file of these kinds that is imported again takes the place of what it brought before.
_REREAD = ("products", "events", "ratings", "returns")


def store(
    draft: Draft, applied: Applied, changes: Changes, shop: ShopState, shuffle: Shuffle, secret: bytes
) -> Account:
    """Phones are stored as hashes under the `secret`."""
    write_import(draft, None, applied.side_tables, shop.settings.lines_per_shard)
    tables = {
        LINES: [lines.block for lines in changes.lines],
        "contacts": applied.contacts,
        "set_aside": applied.set_aside,
        **changes.tables,
    }
    tables = {name: blocks for name, blocks in tables.items() if blocks}
    gross = sum(
        shuffle.in_pairs(partial(_write, draft.path, tables, shuffle, secret), shuffle.shards, "Storing")
    )
    list_parts(draft, {name: shuffle.shards for name in tables if name != LINES})
    if changes.lines:
        count = sum(lines.count for lines in changes.lines)
        list_lines(draft, count, shuffle.shards, covering(lines.span for lines in changes.lines))

    found = [{d for b in applied.orders if n in b for d in b[n].days} for n in range(len(applied.exports))]
    days = [sorted(each) for each in found if each]
    account = _account(applied, changes, days, shop)
    draft.details.update(
        account=account.model_dump(mode="json"),
        layouts={plan.layout: _choices(plan, changes) for plan in applied.plans if plan.kind},
        exports=[export.model_dump(mode="json") for export in changes.exports],
        digests={kind: [p.digest for p in applied.plans if p.kind == kind and p.digest] for kind in _REREAD},
        currency=applied.currency,
        gross_money=float(gross),
        imported_at=time.time(),
        utc_offsets={day: minutes for plan in applied.plans for day, minutes in plan.utc_offsets.items()},
        rates=shop.given_rates,
        days=[[day.toordinal() for day in export] for export in days],
    )
    return account


def _choices(plan: Plan, changes: Changes) -> dict[str, object]:
    return plan.choices.model_dump() | {
        "answers": plan.choices.answers | changes.answers.get(plan.layout, {})
    }


def _write(
    folder: Path, tables: dict[str, list[Block]], shuffle: Shuffle, secret: bytes, shard: int
) -> float:
    """Gives the gross money of the shard's lines."""
    gross = 0.0
    for name, blocks in tables.items():
        rows = receive(blocks[shard :: shuffle.shards], 0) if name in _UNSHARDED else receive(blocks, shard)
        if rows is None:
            rows = (ORDER_LINES if name == LINES else TABLES[name]).to_frame()
        elif name == "contacts" and shuffle.buckets > 1:  # a customer's orders were in several buckets
            is_listed = pl.col("export") == LISTED
            stated = latest_statements(rows.remove(is_listed)).sort("export", maintain_order=True)
            rows = pl.concat([rows.filter(is_listed), stated], how="diagonal")
        elif name in (LINES, "set_aside"):
            rows = sorted_by(rows, POSITION).drop(POSITION)
        if "phone" in rows:
            rows = rows.with_columns(phone_hash=phone_hashes(rows["phone"], secret))
        write_part(folder, name, shard, rows)
        gross += gross_money(rows) if name == LINES else 0
    return gross


def _account(applied: Applied, changes: Changes, days: list[list[date]], shop: ShopState) -> Account:
    """`days` are those of each export that has lines."""
    earlier = [list(map(date.fromordinal, export)) for e in shop.imports for export in e.details["days"]]
    gaps, counts = find_gaps(earlier, days), Counter[str]()
    for findings in changes.findings.values():
        counts.update(findings.counts)
    if shop.store and any(export.store == shop.store for export in stored_exports(shop.imports)):
        gaps = []  # between the orders that happen to have changed
    # Orders that were misread before come back under other numbers or days.
    reread = min(counts["withdrawn"], counts["added"])
    return Account(
        number=shop.next_number,
        files=applied.files,
        source=shop.options.source,
        currency=applied.currency,
        charges=applied.charges,
        grouping=applied.grouping,
        refunded=changes.refunded.money / MONEY_UNIT,
        orders_added=counts["added"] - reread,
        orders_replaced=counts["replaced"] + reread,
        orders_unchanged=counts["unchanged"],
        orders_outdated=counts["outdated"],
        orders_removed=counts["removed"] + counts["withdrawn"] - reread,
        money_changed=(counts["money"] + counts["added_money"] * bool(counts["withdrawn"])) / MONEY_UNIT,
        first_day=min(map(min, days), default=None),
        last_day=max(map(max, days), default=None),
        gaps=gaps,
        gaps_between_files=[gap for gap in gaps if not within_a_file(gap, earlier + days)],
        notes=changes.refunded.notes(),
    )

"""Takes a large import through its steps. Only plans, counts and the lists beside the orders are held here."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from regulars.engine.shards import shard_count, shard_hash
from regulars.errors import RegularsError
from regulars.ingest.intake import Intake
from regulars.ingest.large.job import Job
from regulars.ingest.large.lines import Bucket, find_exports, make_lines
from regulars.ingest.large.overlay import overlay
from regulars.ingest.large.parsing import ParsedFile, parse_files
from regulars.ingest.large.planning import FEWEST_ROWS, OrderFile, plan_call, without_cells
from regulars.ingest.large.shuffle import Parcel, discard
from regulars.ingest.large.storing import LISTED, store
from regulars.ingest.mapping.joins import Part
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.orders import STATED
from regulars.ingest.normalize.restated import without_restated
from regulars.ingest.normalize.side_tables import read_lists
from regulars.ingest.readers.table import ROW, ROWS_PER_FILE
from regulars.ingest.summary.account import Account, FileAccount
from regulars.ingest.summary.outcome import Outcome, record
from regulars.ingest.summary.tally import (
    account_of,
    file_account,
    refuse_if_unusable,
    rows_set_aside,
    tally_charges,
)
from regulars.ingest.whole import Whole
from regulars.schema import conform
from regulars.store.folder import Draft
from regulars.store.imports import write_import


@dataclass(frozen=True)
class _Lists:
    """What came of the tables beside the orders."""

    accounts: dict[int, tuple[Plan, FileAccount]]  # by the file's position
    contacts: list[Parcel]
    set_aside: list[Parcel]
    returns: list[pl.DataFrame]


def import_in_pieces(sources: Sequence[list[Any]], intake: Intake, scratch: Path, draft: Draft) -> Account:
    files, lists = plan_call(sources, intake, scratch)
    job = _job(intake, scratch, files, lists)
    learnt = set(screen.learnt) if (screen := intake.screen(lists)) else set()
    # As bytes, the lists' columns do not make Polars keep every text of the orders; see `plain`.
    waiting = pickle.dumps(lists)
    del lists, screen

    parsed = parse_files(job, files)
    pieces = [piece for file in parsed for piece in file.pieces]
    learnt.update(id for piece in pieces for id in piece.forgotten_ids)
    exports = find_exports(job, parsed)
    buckets, heads, currency = make_lines(job, exports, sorted(learnt))
    discard(piece.rows for piece in pieces)
    accounts = _accounts(parsed, heads, buckets)
    del heads

    learnt.update(found for bucket in buckets for found in bucket.learnt)
    listed = _store_lists(job, draft, pickle.loads(waiting), sorted(learnt))
    accounts = dict(sorted((accounts | listed.accounts).items()))
    refuse_if_unusable([account for _, account in accounts.values()])

    contacts = listed.contacts + [parcel for bucket in buckets for parcel in bucket.contacts]
    laid = overlay(job, exports, buckets, contacts, listed.returns)
    set_aside = chain(listed.set_aside, *(p.set_aside for p in pieces), *(b.set_aside for b in buckets))
    store(job, draft, laid, contacts, list(set_aside))
    days = [{d for b in buckets if n in b.lines for d in b.lines[n].days} for n in range(len(exports))]
    outcome = Outcome(
        plans=[plan for plan, _ in accounts.values()],
        files=[account for _, account in accounts.values()],
        currency=currency,
        charges=tally_charges(tally.charges for bucket in buckets for tally in bucket.tallies.values()),
        refunded=laid.refunded,
        days=[sorted(found) for found in days if found],
        orders=laid.orders,
        doubts=list(laid.doubts.values()),
    )
    return record(draft, intake, outcome)


def _job(intake: Intake, scratch: Path, files: list[OrderFile], lists: list[Part]) -> Job:
    lines_per_shard = intake.settings.lines_per_shard
    rows = sum(file.source.rows for file in files)
    if rows + len(files) >= ROWS_PER_FILE:  # an order's key has 32 bits for its row
        raise RegularsError(f"The files have more than the limit of {ROWS_PER_FILE // 10**6:,} million rows.")
    # A bucket may meet as many of the shop's lines as it has new ones.
    buckets = -(-max(rows, intake.held.line_count, 1) // max(FEWEST_ROWS, lines_per_shard // 2))
    places = rows + len(files) + sum(part.plan.table.cells.height + 1 for part in lists)
    return Job(intake, scratch, places, buckets, shard_count(rows, lines_per_shard))


def _accounts(
    files: list[ParsedFile], heads: list[Part], buckets: list[Bucket]
) -> dict[int, tuple[Plan, FileAccount]]:
    trimmed = {file.position: pl.concat(piece.left_out for piece in file.pieces) for file in files}
    accounts = {}
    for head in heads:
        tallies = [bucket.tallies[head.position] for bucket in buckets if head.position in bucket.tallies]
        totals = pl.concat(tally.totals for tally in tallies) if tallies else pl.DataFrame()
        forgotten = [counts for tally in tallies for counts in tally.forgotten]
        left_out = [trimmed[head.position], *([pl.concat(forgotten)] if forgotten else [])]
        accounts[head.position] = without_cells(head.plan), account_of(head, totals, left_out)
    return accounts


def _store_lists(job: Job, draft: Draft, parts: list[Part], learnt: list[str]) -> _Lists:
    intake = job.intake
    if screen := intake.screen(parts, learnt):
        screen.apply([], Whole())
    tables = read_lists(parts)
    contacts = [without_restated(table, intake.held) for table in tables.pop("contacts", [])]
    whole = {name: pl.concat(found, how="diagonal") for name, found in tables.items() if found}
    write_import(draft, None, whole, intake.settings.lines_per_shard)
    stated = [conform(pl.concat(contacts).with_row_index(ROW), STATED)] if contacts else []
    return _Lists(
        {part.position: (without_cells(part.plan), file_account(part)) for part in parts},
        [
            job.to_shards(table.with_columns(export=LISTED, shard_hash=shard_hash(table["customer_id"])))
            for table in stated
            if table.height
        ],
        [parcel for part in parts for parcel in job.set_aside(rows_set_aside(part), part.position)],
        tables["returns"],
    )

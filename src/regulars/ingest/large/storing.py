"""The last step: each shard's lines and contacts are written into the import's folder."""

from functools import partial
from pathlib import Path

import polars as pl

from regulars.ingest.large.job import Job
from regulars.ingest.large.overlay import Laid
from regulars.ingest.large.rounds import in_pairs
from regulars.ingest.large.shuffle import Parcel, receive
from regulars.ingest.normalize.orders import latest_statements
from regulars.ingest.readers.table import ROW
from regulars.ingest.repeats.overlap import covering
from regulars.schema import ORDER_LINES, TABLES
from regulars.store.folder import Draft
from regulars.store.imports import LINES, list_lines, list_parts, write_part

LISTED = -1  # in place of an export's number, for contacts from a list of customers


def store(job: Job, draft: Draft, laid: Laid, contacts: list[Parcel], set_aside: list[Parcel]) -> None:
    tables = {
        LINES: [lines.parcel for lines in laid.lines],
        "contacts": contacts,
        "set_aside": set_aside,
        "superseded": laid.superseded,
    }
    tables = {name: parcels for name, parcels in tables.items() if parcels}
    list(in_pairs(partial(_write, draft.path, tables, job.shards), job.shards, "Storing"))
    list_parts(draft, {name: job.shards for name in tables if name != LINES})
    if laid.lines:
        count = sum(lines.count for lines in laid.lines)
        list_lines(draft, count, job.shards, covering(lines.span for lines in laid.lines))


def _write(folder: Path, tables: dict[str, list[Parcel]], shards: int, shard: int) -> None:
    for name, parcels in tables.items():
        rows = receive(parcels[shard::shards], 0) if name == "superseded" else receive(parcels, shard)
        if rows is None:
            rows = pl.DataFrame(schema=ORDER_LINES if name == LINES else TABLES[name])
        elif name == "contacts":
            is_listed = pl.col("export") == LISTED
            stated = latest_statements(rows.filter(~is_listed)).sort("export", maintain_order=True)
            rows = pl.concat([rows.filter(is_listed).sort(ROW), stated], how="diagonal")
        elif "place" in rows:
            rows = rows.sort("place", maintain_order=True).drop("place")
        write_part(folder, name, shard, rows)

"""The second step: each bucket's rows become order lines, which go to the shard of their customer."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl

from regulars.engine.running import over_shards
from regulars.ingest.large.job import Job
from regulars.ingest.large.parsing import ParsedFile
from regulars.ingest.large.rounds import Share, in_rounds
from regulars.ingest.large.shuffle import Parcel
from regulars.ingest.large.survey import Survey, survey
from regulars.ingest.mapping.joins import Part
from regulars.ingest.normalize.orders import storable
from regulars.ingest.normalize.splits import shared_orders, split_exports
from regulars.ingest.readers.table import ROW
from regulars.ingest.repeats.overlap import Span, span_of
from regulars.ingest.summary.outcome import next_number
from regulars.ingest.summary.refunded import Refunded, refunded
from regulars.ingest.summary.tally import charge_totals, left_out_counts, line_totals, rows_set_aside


@dataclass(frozen=True)
class Export:
    """Files that are read as one."""

    files: list[ParsedFile]
    survey: Survey

    @property
    def places(self) -> int:
        return sum(file.height + 1 for file in self.files)


@dataclass(frozen=True)
class Lines:
    """What one bucket has of one export. Each line has its `place` in the export."""

    parcel: Parcel
    count: int
    orders: int
    days: list[date]
    span: Span


@dataclass(frozen=True)
class FileTally:
    totals: pl.DataFrame
    charges: pl.DataFrame
    forgotten: list[pl.DataFrame]


@dataclass(frozen=True)
class Bucket:
    lines: dict[int, Lines]  # by the export's number
    tallies: dict[int, FileTally]  # by the file's position
    contacts: list[Parcel]
    set_aside: list[Parcel]
    refunded: Refunded  # without the lists of returns
    learnt: list[str]  # about forgotten customers


def find_exports(job: Job, files: list[ParsedFile]) -> list[Export]:
    by_position = {file.position: file for file in files}

    def compare(alike: list[Part]) -> pl.DataFrame:
        work = partial(_shared_orders, [by_position[part.position] for part in alike])
        return pl.concat(over_shards(work, job.buckets, "Comparing the files"))

    groups = [
        [part.position for part in group] for group in split_exports([f.part() for f in files], compare)
    ]
    exports = [[by_position[position] for position in group] for group in groups]
    return [Export(export, survey(job, export)) for export in exports]


def _shared_orders(files: list[ParsedFile], bucket: int) -> pl.DataFrame:
    return shared_orders([file.part(file.rows(bucket)) for file in files])


def make_lines(
    job: Job, exports: list[Export], learnt: list[str]
) -> tuple[list[Bucket], list[Part], str | None]:
    """Also gives each file with its final plan, and the shop's currency."""
    buckets, verdicts = in_rounds(partial(_bucket, job, exports, learnt), job.buckets, "Making order lines")
    share = Share(verdicts)
    heads = [_parts(export, None, share) for export in exports]
    _, currency = job.intake.make_lines(heads, None, share)
    return buckets, [part for export in heads for part in export], currency


def _parts(export: Export, bucket: int | None, share: Share) -> list[Part]:
    share = share.knowing(export.survey.verdicts(export.files[0].position, bucket))
    return [
        file.part(None if bucket is None else file.rows(bucket), share.about(file.position))
        for file in export.files
    ]


def _bucket(job: Job, exports: list[Export], learnt: list[str], bucket: int, share: Share) -> Bucket:
    loaded = {number: _parts(export, bucket, share) for number, export in enumerate(exports)}
    loaded = {number: parts for number, parts in loaded.items() if any(part.rows.height for part in parts)}
    files = [part for parts in loaded.values() for part in parts]
    screen = job.intake.screen(files, learnt)
    buyers, _ = job.intake.make_lines(list(loaded.values()), screen, share, adjacent=False)
    new = {number: _placed(job, exports[number], parts) for number, parts in loaded.items()}
    new = {number: lines for number, lines in new.items() if lines.height}
    stated = [table.with_columns(export=number) for number, table in zip(loaded, buyers, strict=True)]
    return Bucket(
        lines={number: send_lines(job, lines) for number, lines in new.items()},
        tallies={
            part.position: FileTally(
                line_totals(part.rows), charge_totals(part), list(map(left_out_counts, part.left_out))
            )
            for part in files
        },
        contacts=[job.to_shards(table) for table in stated if table.height],
        set_aside=[parcel for part in files for parcel in job.set_aside(rows_set_aside(part), part.position)],
        refunded=refunded(list(new.values()), [], job.intake.held),
        learnt=sorted(screen.learnt) if screen else [],
    )


def _placed(job: Job, export: Export, parts: list[Part]) -> pl.DataFrame:
    """An order's key comes from the place of its first line, so it does not depend on the buckets."""
    found, before = [], 0
    for file, part in zip(export.files, parts, strict=True):
        found.append(part.rows.with_columns(place=pl.col(ROW).cast(pl.Int64) + before))
        before += file.height + 1
    key = pl.min("place").over("order_key") + (next_number(job.intake.held) << 32)
    return storable(pl.concat(found, how="diagonal").with_columns(order_key=key), "place")


def send_lines(job: Job, lines: pl.DataFrame) -> Lines:
    days = lines["ordered_at"].dt.date().unique().to_list()
    return Lines(job.to_shards(lines), lines.height, lines["order_key"].n_unique(), days, span_of(lines))

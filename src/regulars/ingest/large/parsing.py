"""The first step: each piece is parsed, and its rows go to the bucket of their order number."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from regulars.ingest.large.job import Job
from regulars.ingest.large.pieces import Piece
from regulars.ingest.large.planning import OrderFile, copy_of, without_cells
from regulars.ingest.large.rounds import Share, in_rounds
from regulars.ingest.large.shuffle import Parcel, plain, send, stacked
from regulars.ingest.mapping.joins import Part
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.keys import is_bare, with_numbers_from_above
from regulars.ingest.normalize.orders import paid_lines, require_order_fields
from regulars.ingest.summary.tally import left_out_counts, rows_left_out
from regulars.ingest.whole import Whole
from regulars.schema import DAY, TEXT

_HEAD_ROWS = 20


@dataclass(frozen=True)
class ParsedPiece:
    rows: Parcel  # an extra slot holds the first rows, if they continue an order of the piece before
    last_number: tuple[str | None] | None  # None if every row does
    products: Parcel
    in_doubt_of_customers: bool
    set_aside: list[Parcel]
    left_out: pl.DataFrame
    forgotten_ids: list[str]


@dataclass(frozen=True)
class ParsedFile:
    plan: Plan
    position: int
    height: int
    head: pl.DataFrame
    categorical: list[str]
    pieces: list[ParsedPiece]
    continued: list[tuple[str | None, int]]  # the order number above each piece, and its bucket

    def part(self, rows: pl.DataFrame | None = None, whole: Whole | None = None) -> Part:
        """With the file's first rows, unless others are given."""
        rows = self.head.cast(dict.fromkeys(self.categorical, TEXT)) if rows is None else rows
        return Part(copy_of(self.plan, self.plan.table, whole or Whole()), rows, position=self.position)

    def rows(self, bucket: int) -> pl.DataFrame:
        """In the order of the file."""
        found = []
        for piece, (number, its_bucket) in zip(self.pieces, self.continued, strict=True):
            if its_bucket == bucket and (first := piece.rows.rows(piece.rows.slots - 1)) is not None:
                found.append(first.with_columns(order_id=pl.lit(number, pl.String)))
            if (own := piece.rows.rows(bucket)) is not None:
                found.append(own)
        rows = stacked(found)
        return self.part().rows.clear() if rows is None else rows


def parse_files(job: Job, files: list[OrderFile]) -> list[ParsedFile]:
    tasks = [(file, piece) for file in files for piece in file.source.pieces]
    results, verdicts = in_rounds(partial(_parse, job, tasks), len(tasks), "Reading")
    parsed, done = [], iter(results)
    above: dict[str, str | None] = {}  # an export that was cut by row count goes on in the next file like it
    for file in files:
        # The head, parsed as all the pieces have agreed, gives the file's mapping, formats and notes.
        head = file.parse(file.source.head, job.intake, Share(verdicts, file.position))
        pieces, numbers = [next(done) for _ in file.source.pieces], []
        for piece in pieces:
            numbers.append(above.get(file.plan.layout))
            if piece.last_number:
                above[file.plan.layout] = piece.last_number[0]
        parsed.append(
            ParsedFile(
                without_cells(head.plan),
                file.position,
                file.source.rows,
                plain(head.rows.head(_HEAD_ROWS)),
                [name for name, dtype in head.rows.schema.items() if dtype == pl.Categorical],
                pieces,
                list(zip(numbers, job.bucket_of(pl.Series(numbers, dtype=pl.String)), strict=True)),
            )
        )
    return parsed


def _parse(job: Job, tasks: list[tuple[OrderFile, Piece]], task: int, share: Share) -> ParsedPiece:
    file, piece = tasks[task]
    part = file.parse(piece, job.intake, share.about(file.position))
    require_order_fields(part.plan, set(part.rows.columns))
    rows = with_numbers_from_above(part.rows)
    numbers = pl.col("order_id") if "order_id" in rows else pl.lit(None, pl.String)
    # Without a number, a line belongs with the others of its day.
    all_numbered = "order_id" in rows and not rows["order_id"].has_nulls()
    keys = rows.select(numbers if all_numbered else numbers.fill_null(DAY.cast(pl.String)))
    slots, last_number = job.bucket_of(keys.to_series()), None
    if "order_id" in rows:
        leading = part.rows.select(is_bare(rows).cum_min()).to_series()
        slots = slots.set(leading, job.buckets)
        last_number = None if leading.all() else (rows["order_id"][-1],)
    screen = job.intake.screen([part])
    return ParsedPiece(
        rows=send(job.scratch, rows, slots, job.buckets + 1),
        last_number=last_number,
        products=send(job.scratch, plain(paid_lines(rows)), 0, 1),
        in_doubt_of_customers=_in_doubt_of_customers(rows),
        set_aside=job.set_aside(rows_left_out(part), file.position),
        left_out=left_out_counts(part.left_out[0]),
        forgotten_ids=sorted(screen.learnt) if screen else [],
    )


def _in_doubt_of_customers(rows: pl.DataFrame) -> bool:
    """Whether a row's customer depends on other orders: its id is 0, or it has only an email."""
    if "customer_id" not in rows:
        return False
    by_email = pl.col("customer_id").is_null() & pl.col("email").is_not_null() if "email" in rows else False
    return bool(rows.select(((pl.col("customer_id") == "0") | by_email).any()).item())

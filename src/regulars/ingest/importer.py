"""One import: read the files, lay them over what the shop holds, and publish it all or not at all."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from regulars.engine.running import current_engine
from regulars.engine.spark import SparkEngine
from regulars.errors import RegularsError
from regulars.ingest.intake import Intake
from regulars.ingest.large.files import File, is_large, is_spark_frame, members
from regulars.ingest.normalize.orders import storable
from regulars.ingest.normalize.restated import without_restated
from regulars.ingest.normalize.side_tables import read_lists
from regulars.ingest.normalize.splits import shared_orders, split_exports
from regulars.ingest.options import ImportOptions
from regulars.ingest.reading import parse_plans, plan_sources
from regulars.ingest.repeats.overlap import lay_over
from regulars.ingest.summary.account import Account
from regulars.ingest.summary.outcome import Outcome, next_number, record
from regulars.ingest.summary.refunded import refunded
from regulars.ingest.summary.tally import (
    charge_totals,
    file_account,
    refuse_if_unusable,
    rows_set_aside,
    tally_charges,
)
from regulars.ingest.whole import NotInPiecesError, Whole
from regulars.store.database.blocklist import read_blocklist
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports, write_import

log = logging.getLogger("regulars")


def run_import(folder: ShopFolder, sources: Sequence[Any], options: ImportOptions) -> Account:
    if not sources:
        raise RegularsError("Name at least one file to import.")
    found = [members(source) for source in sources]
    on_spark = any(map(is_spark_frame, sources)) or (
        isinstance(current_engine(), SparkEngine) and any(map(_is_a_file, chain(*found)))
    )
    if on_spark or is_large(found, folder.settings().lines_per_shard):
        from regulars.ingest.large.importing import import_in_pieces

        try:
            with folder.publishing("imports") as draft, folder.scratch() as scratch:
                return import_in_pieces(found, Intake.of(folder, options), scratch, draft)
        except NotInPiecesError as shape:
            if on_spark:
                raise RegularsError(
                    f"Spark cannot import {shape}. Give it one table of order lines, as CSV, Parquet or a Spark "
                    "data frame, or import the files without Spark."
                ) from None
            log.info("The files are read into memory whole, since they hold %s.", shape)
    return _import_whole(folder, sources, options)


def _is_a_file(member: Any) -> bool:
    return isinstance(member, File) or (isinstance(member, Path) and member.exists())


def _import_whole(folder: ShopFolder, sources: Sequence[Any], options: ImportOptions) -> Account:
    intake = Intake.of(folder, options)
    parts = parse_plans(plan_sources(sources, options, intake.remembered), intake.context, intake.remembered)
    order_files = [part for part in parts if part.holds_lines]
    exports = split_exports(order_files, shared_orders)
    buyers, currency = intake.make_lines(exports, intake.screen(parts), Whole())
    tables = read_lists(parts)
    files = [file_account(part) for part in parts]
    refuse_if_unusable(files)
    tables["set_aside"] = [rows_set_aside(part) for part in parts]
    new = [pl.concat([storable(part.rows) for part in export], how="diagonal") for export in exports]
    new = [lines for lines in new if lines.height]

    with folder.publishing("imports") as draft:
        if read_blocklist(folder.manifest) != intake.blocklist:
            raise RegularsError("A customer was forgotten while the files were read. Import them again.")
        held = StoredImports(folder.imports())
        intake = replace(intake, held=held)
        tables["contacts"] = [without_restated(contacts, held) for contacts in tables["contacts"]] + buyers
        aliases = partial(intake.aliases, tables["contacts"])
        steps = lay_over(new, held, aliases, first_key=next_number(held) << 32)
        tables["superseded"] = [step.superseded for step in steps]
        write_import(
            draft,
            pl.concat([step.lines for step in steps], how="diagonal") if steps else None,
            {name: pl.concat(found, how="diagonal") for name, found in tables.items() if found},
            intake.settings.lines_per_shard,
        )
        outcome = Outcome(
            plans=[part.plan for part in parts],
            files=files,
            currency=currency,
            charges=tally_charges(map(charge_totals, order_files)),
            refunded=refunded(new, tables["returns"], held),
            days=[lines["ordered_at"].dt.date().unique().sort().to_list() for lines in new],
            orders=[(step.added, step.replaced, step.unchanged) for step in steps],
            doubts=[step.unpaired.doubts() for step in steps if step.unpaired],
        )
        return record(draft, intake, outcome)

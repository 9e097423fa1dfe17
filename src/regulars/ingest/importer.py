"""Drives an import through its steps, and publishes all of it or nothing."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

from regulars.engine.running import LOCAL, Engine
from regulars.engine.spark import SparkEngine
from regulars.errors import RegularsError
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.files import find_inputs, is_large, is_spark_frame
from regulars.ingest.steps.applying import Applied, OtherTables, apply_plans
from regulars.ingest.steps.blocks import KeptTexts, discard
from regulars.ingest.steps.comparing import compare_with_stored
from regulars.ingest.steps.matching_payments import match_with_payments
from regulars.ingest.steps.opening import NeedsWholeFilesError, map_inputs, open_tables, size_shuffle
from regulars.ingest.steps.planning import plan_exports
from regulars.ingest.steps.scanning import scan_files
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.ingest.steps.storing import store
from regulars.ingest.summary.account import Account
from regulars.store.currencies import shop_currency
from regulars.store.database.blocklist import hashing_secret
from regulars.store.folder import Draft, ShopFolder
from regulars.store.money import limit_imported, require_catalogue_rates

log = logging.getLogger("regulars")


def run_import(
    folder: ShopFolder, sources: Sequence[Any], options: ImportOptions, engine: Engine = LOCAL
) -> Account:
    if not sources:
        raise RegularsError("Name at least one file to import.")
    inputs = find_inputs(sources)
    has_files = any(isinstance(item, os.PathLike) for item in chain(*inputs))
    on_spark = any(map(is_spark_frame, sources)) or (has_files and isinstance(engine, SparkEngine))
    if on_spark or is_large(inputs, folder.settings().lines_per_shard):
        try:
            with folder.write_lock(), folder.scratch() as scratch:
                texts = KeptTexts() if type(engine) is Engine else None
                return _import(folder, inputs, options, Shuffle(scratch, engine, texts=texts))
        except NeedsWholeFilesError as shape:
            if on_spark:
                raise RegularsError(
                    f"Spark cannot import {shape}. Give it one table of order lines, as CSV, Parquet or a Spark "
                    "data frame, or import the files without Spark."
                ) from None
            log.info("The files are read into memory whole, since they hold %s.", shape)
    # Taking the lock makes the shop's folder, which a first import that is refused must not leave behind.
    with folder.manifest.kept_open(), folder.write_lock() if folder.manifest.exists() else nullcontext():
        return _import(folder, inputs, options, Shuffle())


def import_synced(
    folder: ShopFolder,
    tables: Sequence[Any],
    store: str,
    source: str | None,
    complete: Callable[[Draft], None],
) -> Account:
    """Imports what has changed in a connected store. `complete` adds what is to be published with the rows."""
    # The store was asked a moment ago, so its copies win. Its figures need no checking against each other.
    options = ImportOptions(source=source, repeats="replace", totals="ignore")
    with folder.write_lock():
        # Earlier files that name no currency are taken to be in the store's.
        if not shop_currency(folder.settings(), folder.imports()):
            named = (
                table["currency"].drop_nulls().mode().min() for _, table in tables if "currency" in table
            )
            options = replace(options, shop_currency=next(filter(None, named), None))
        return _import(folder, [[table] for table in tables], options, Shuffle(), store, complete)


def _import(
    folder: ShopFolder,
    inputs: list[list[Any]],
    options: ImportOptions,
    unsized: Shuffle,
    synced_from: str | None = None,
    complete: Callable[[Draft], None] = lambda draft: None,
) -> Account:
    """Without a scratch folder, each file is one chunk in memory."""
    shop = ShopState.read(folder, options, synced_from)
    applied, shuffle = _read(inputs, shop, unsized)
    with folder.write_lock():
        # Another first import may have taken the lock before this one.
        if ShopState.read(folder, options, synced_from) != shop:
            del applied
            return _import(folder, inputs, options, unsized, synced_from, complete)
        changes = compare_with_stored(applied, shop, shuffle)
        with folder.publishing("imports") as draft:
            account = store(draft, applied, changes, shop, shuffle, hashing_secret(folder.manifest))
            account = match_with_payments(draft, account, shop)
            complete(draft)
            require_catalogue_rates(draft, shop.settings, shop.imports, shop.next_number)
            limit_imported(draft, folder.manifest, shop.settings, shop.imports)
        return account


def _read(inputs: list[list[Any]], shop: ShopState, unsized: Shuffle) -> tuple[Applied, Shuffle]:
    tables = open_tables(map_inputs(inputs, shop, unsized), shop)
    shuffle = size_shuffle(tables, shop, unsized)
    files, parsed = scan_files(tables, shop, shuffle)
    others = OtherTables.of(parsed, shop, shuffle)
    scanned = [block for file in files for block in file.blocks]
    del parsed
    exports, currency = plan_exports(files, shop, shuffle)
    del files  # in memory, each step's rows go as soon as the next step has its own
    applied = apply_plans(exports, others, currency, shop, shuffle)
    discard(scanned)
    return applied, shuffle

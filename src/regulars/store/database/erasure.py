"""Takes one person out of the imports and the database, in one step for readers."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

import polars as pl

from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.answers import erase_answers
from regulars.store.database.blocklist import block
from regulars.store.database.connections import erase_from_connections
from regulars.store.database.jobs import erase_from_jobs
from regulars.store.database.manifest import IN_LIST, as_list, drop_builds, relist_import
from regulars.store.database.marketing.deliveries import erase_deliveries
from regulars.store.database.storefront.journal import erase_postings
from regulars.store.database.storefront.visit_links import erase_visitors
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import copy_without
from regulars.store.mentions import Mentions

# The parts of an import's account that can quote its files.
_FREE_TEXT = {"name", "notes", "parts", "product_id", "product_name"}


def erase(
    folder: ShopFolder,
    rows: Mapping[str, pl.Expr],
    mentions: Mentions,
    blocked: Collection[str],
    postings: Collection[int],
    sessions: Collection[str],
    phone_hashes: Collection[str] = (),
) -> None:
    """The caller holds the write lock. The old files are deleted when it is released.

    `rows` picks what goes from each table of the imports. `blocked` and `phone_hashes` go on the blocklist.
    `postings` are the journal's numbers of those that are the person's under another id, or under none.
    """
    imports = []
    for entry in folder.imports():
        details = {**entry.details, "account": _account_without(entry.details["account"], mentions)}
        draft = Draft(entry.path, details)
        if changed := copy_without(entry, rows, mentions.without, lambda: folder.new_folder("imports")):
            draft.path, draft.details["lines"] = changed
            draft.seal()
        imports.append((entry.number, draft.path.name, draft.details))
    with folder.manifest.transaction() as database:
        for listed in imports:
            relist_import(database, *listed)
        drop_builds(database)
        database.execute("UPDATE campaign_states SET problem = NULL")  # it may quote a condition
        for table in ("recipients", "exposures"):
            database.execute(f"DELETE FROM {table} WHERE customer_id {IN_LIST}", (as_list(mentions.keys),))
        erase_visitors(database, sessions)
        erase_answers(database, mentions.keys, blocked)
        erase_deliveries(database, mentions)
        # A guest's order under one of their order numbers is a copy of theirs. Of the texts that are blocked,
        # only a `return_reference` has two parts: the source and the order's number.
        order_keys = [text.replace("\x00", "\n") for text in blocked if text.count("\x00") == 1]
        # Whatever id the copies were posted under, they would count again once the imports lack them.
        erase_postings(database, mentions.keys, postings, order_keys)
        _blank_definitions(database, mentions)
        erase_from_jobs(database, mentions)
        erase_from_connections(database, mentions)
        block(database, blocked, phone_hashes)
        database.execute("INSERT INTO unswept VALUES (?)", (json.dumps(asdict(mentions)),))


def _account_without(part: Any, mentions: Mentions, field: str = "") -> Any:
    if isinstance(part, dict) and field != "columns":
        return {name: _account_without(value, mentions, name) for name, value in part.items()}
    if isinstance(part, list):
        return [_account_without(value, mentions, field) for value in part]
    return mentions.without(part) if isinstance(part, str) and field in _FREE_TEXT else part


def _blank_definitions(database: sqlite3.Connection, mentions: Mentions) -> None:
    for table in ("tags", "audiences", "campaigns"):
        for name, stored in database.execute(f"SELECT name, definition FROM {table}").fetchall():
            definition = json.loads(checked_json(stored, name))
            if "expression" in definition:
                definition["expression"] = mentions.condition_without(definition["expression"])
            definition["description"] = mentions.without(definition["description"])
            database.execute(
                f"UPDATE {table} SET definition = ? WHERE name = ?",
                (with_checksum(json.dumps(definition), name), name),
            )

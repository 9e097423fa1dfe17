"""The database's side of a backup: what a copy leaves out, and what a restored shop takes from the one it replaces."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from regulars.store.checksums import CHECKED_COLUMNS, verify_rows
from regulars.store.database.keys import Keys
from regulars.store.database.manifest import Manifest

# Results that can be made again; work that must not resume; and the addresses of the forgotten.
_LEFT_OUT = ("builds", "kept", "jobs", "connections", "announced_changes", "owed_removals", "unswept")


def copy_without_credentials(source: Manifest, copy: Manifest) -> None:
    """As of one moment, while others go on writing."""
    copy.path.touch(mode=0o600)
    with source.transaction() as database, closing(sqlite3.connect(copy.path)) as target:
        database.backup(target)
    with copy.transaction() as database:
        for table in _LEFT_OUT:
            database.execute(f"DELETE FROM {table}")
    Keys(copy).remove_credentials()


def replace_tables(source: Manifest, target: Manifest, tables: Sequence[str]) -> None:
    """All or none."""
    with target.transaction() as new, source.transaction() as old:
        old.execute("BEGIN")
        verify_rows(old, *(table for table in tables if table in CHECKED_COLUMNS))
        for table in tables:
            rows = old.execute(f"SELECT * FROM {table}")
            names = [column[0] for column in rows.description]
            new.execute(f"DELETE FROM {table}")
            new.executemany(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", rows
            )


def customer_keys(manifest: Manifest) -> set[str]:
    """The ids and emails in the tables beside the journal."""
    tables = ("recipients", "exposures", "answers", "deliveries", "visit_links")
    queries = [f"SELECT customer_id FROM {table}" for table in tables]
    queries += [f"SELECT email FROM {table}" for table in ("answers", "deliveries")]
    return set(filter(None, manifest.column(" UNION ".join(queries))))

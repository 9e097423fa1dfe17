"""Ties a visitor's `session_id` to an order that they placed, or to the customer whom they signed in as."""

import sqlite3
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import insert_checked
from regulars.store.database.blocklist import is_blocked
from regulars.store.database.manifest import IN_LIST, Manifest, as_list
from regulars.store.database.storefront.experiments import read_experiments, visitor_key


class VisitLink(NamedTuple):
    session_id: str
    at: datetime  # on the shop's clock
    customer_id: str = ""  # as the shop itself named them
    order_number: str = ""  # a `plain_number`; blank for a sign-in
    buyer_hash: str = ""  # only where the shop did not vouch for the order; see `identity.visit_orders`


LINKS = pl.Schema({name: TIME if name == "at" else pl.String() for name in VisitLink._fields})


class VisitLinks:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def add(self, links: Sequence[VisitLink], megabytes: float = inf) -> dict[str, int]:
        """Those of an experiment's period are kept for its readout. None is added beyond `megabytes`."""
        with self._manifest.writing() as database:
            experiments = read_experiments(database)
            has_room = megabytes == inf or _has_room(database, megabytes)
            rows = [
                (
                    *link._replace(at=link.at.isoformat()),  # type: ignore[arg-type]
                    time.time(),
                    int(any(known.includes(link.at) for known in experiments)),
                )
                for link in links
                if has_room and not is_blocked(database, [link.customer_id])
            ]
            before = database.total_changes
            insert_checked(database, "visit_links", rows, "OR IGNORE")
            added = database.total_changes - before
        return {
            "added": added,
            "replaced": 0,
            "unchanged": len(rows) - added,
            "dropped": len(links) - len(rows),
        }

    def has_room(self, megabytes: float) -> bool:
        with self._manifest.transaction() as database:
            return _has_room(database, megabytes)

    def all(self) -> pl.DataFrame:
        return self._where("1")

    def of_sessions(self, sessions: Collection[str]) -> pl.DataFrame:
        return self._where(f"session_id {IN_LIST}", as_list(sessions))

    def of_customers(self, keys: Collection[str]) -> pl.DataFrame:
        return self._where(f"customer_id {IN_LIST}", as_list(keys))

    def of_orders(self, numbers: Collection[str]) -> pl.DataFrame:
        return self._where(f"order_number {IN_LIST}", as_list(numbers))

    def latest_order(self) -> float | None:
        """When an order was last tied to a visit, in Unix seconds."""
        query = "SELECT received FROM visit_links WHERE +order_number <> '' ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._manifest.column(query)), None)

    def _where(self, where: str, *values: object) -> pl.DataFrame:
        """Oldest first."""
        if not values:
            self._manifest.verify("visit_links")
        query = f"SELECT {', '.join(LINKS)} FROM visit_links WHERE {where} ORDER BY rowid"
        return self._manifest.table(query, values, LINKS)


def erase_visitors(database: sqlite3.Connection, sessions: Collection[str]) -> None:
    """Their links, and their part in experiments."""
    database.execute(f"DELETE FROM visit_links WHERE session_id {IN_LIST}", (as_list(sessions),))
    keys = as_list(map(visitor_key, sessions))
    database.execute(f"DELETE FROM exposures WHERE customer_id {IN_LIST}", (keys,))


def _has_room(database: sqlite3.Connection, megabytes: float) -> bool:
    """Those that are kept for stopped experiments do not count. The indexes repeat each text."""
    since = next(
        (known.started_at for known in read_experiments(database) if not known.stopped_at), datetime.max
    )
    query = """
        SELECT TOTAL(3 * LENGTH(CAST(session_id || customer_id || order_number || buyer_hash AS BLOB)) + 150)
        FROM visit_links WHERE is_kept = 0 OR at >= ?"""
    return bool(database.execute(query, (since.isoformat(),)).fetchone()[0] < megabytes * 1e6)

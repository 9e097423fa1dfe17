"""Removes what was done in a shop from a moment on."""

import sqlite3
from datetime import UTC, datetime

from regulars.store.database.storefront.experiments import remove_experiments_since
from regulars.store.database.storefront.journal import remove_postings_since
from regulars.store.settings import Settings


def remove_activity_since(database: sqlite3.Connection, since: float, settings: Settings) -> None:
    """Postings, experiments, exports and campaigns' runs since that Unix time, and all finished jobs."""
    moment = datetime.fromtimestamp(since, UTC)
    for table in ("answers", "visit_links"):
        database.execute(f"DELETE FROM {table} WHERE received >= ?", (since,))
    remove_postings_since(database, since)
    # An experiment is dated by the shop's clock, which was the machine's until `timezone` was set.
    local = moment.astimezone()
    remove_experiments_since(database, min(settings.clock(local), local.replace(tzinfo=None)))
    exports = "SELECT number FROM exports WHERE created_at >= ?"
    for table, column in (("deliveries", "run"), ("recipients", "export"), ("exports", "number")):
        database.execute(
            f"DELETE FROM {table} WHERE {column} IN ({exports})", (f"{moment:%Y-%m-%d %H:%M:%S}",)
        )
    database.execute("DELETE FROM offered_products WHERE NOT EXISTS (SELECT 1 FROM deliveries)")
    # A campaign that was tried on the demo must not mail the real customers who come next.
    database.execute("DELETE FROM campaign_states")
    database.execute("DELETE FROM jobs WHERE finished_at IS NOT NULL")

"""The shop's imports: listing them, taking the latest back, and filling an empty shop with the demo."""

import logging
from collections.abc import Sequence
from datetime import UTC, date, datetime

import polars as pl

from regulars.errors import RegularsError
from regulars.identity.coverage import Coverage, find_coverage, imported_days
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.summary.account import Account
from regulars.messages import Hint, Option, some_of
from regulars.schema import from_money
from regulars.store.database.activity import remove_activity_since
from regulars.store.database.manifest import Entry
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports
from regulars.store.uploads import Uploads

log = logging.getLogger("regulars")
_LISTED = {"source", "first_day", "last_day", "orders_added", "orders_replaced", "orders_unchanged"}


def accounts(folder: ShopFolder) -> list[Account]:
    return [Account(**entry.details["account"]) for entry in folder.imports()]


def import_table(folder: ShopFolder) -> pl.DataFrame:
    listed = ((entry, Account(**entry.details["account"])) for entry in folder.require_imports())
    return pl.DataFrame(
        {
            "import": account.number,
            "imported_at_utc": datetime.fromisoformat(entry.created_at),
            "files": ", ".join(file.name for file in account.files),
            "rows": sum(file.rows for file in account.files),
            **account.model_dump(include=_LISTED),
        }
        for entry, account in listed
    )


def set_aside_rows(folder: ShopFolder) -> pl.DataFrame:
    rows = StoredImports(folder.require_imports()).table("set_aside")
    rows = rows.drop("ordered_at", "paid", "payment_reference")
    return rows.select("import", pl.exclude("import")).with_columns(from_money(pl.col("amount")))


def before_last_import(imports: Sequence[Entry]) -> tuple[Coverage, list[Entry]] | None:
    """What the data covered until an import last brought later orders, and the imports that tell of that time."""
    if sum(bool(entry.details["lines"]) for entry in imports) < 2:
        return None
    days = imported_days(StoredImports(imports))
    after = find_coverage(days, days)
    for at in reversed(range(1, len(imports))):
        known = days.filter(pl.col("import") < imports[at].number)
        before = find_coverage(known, known)
        if before and after and before.now < after.now:
            older = (entry for entry in imports[at + 1 :] if _only_adds_before(entry, before.now))
            return before, [*imports[:at], *older]
    return None


def _only_adds_before(entry: Entry, moment: datetime) -> bool:
    details = entry.details
    return "superseded" not in details["tables"] and details.get("last", "") <= moment.isoformat()


def day_before_last_import(folder: ShopFolder) -> date | None:
    found = before_last_import(folder.imports())
    return found[0].now.date() if found else None


def import_to_undo(folder: ShopFolder, number: int | None = None) -> str:
    """The name of the latest import's folder, which is never used again. Refuses any other `number`."""
    if not (imports := folder.imports()):
        raise RegularsError(f"{folder.path} has no import to undo. Nothing was undone.")
    if number not in (None, imports[-1].number):
        raise _not_the_latest(f"Import {number}", imports[-1])
    return imports[-1].path.name


def require_latest(folder: ShopFolder, import_id: str) -> Entry:
    """The latest import, if its folder has that name."""
    if import_to_undo(folder) != import_id:
        raise _not_the_latest("The import to take back", folder.imports()[-1])
    return folder.imports()[-1]


def undo_import(folder: ShopFolder, import_id: str) -> Account:
    """Takes back the import with that folder name, and all that holds it. Refuses unless it is the latest."""
    with folder.write_lock():
        entry = require_latest(folder, import_id)
        account = Account(**entry.details["account"])
        is_made_up = account.source == DEMO_SOURCE
        _delete_results(folder, is_made_up=is_made_up)  # first, so that a crash leaves none behind
        with folder.manifest.transaction() as database:
            folder.drop_latest_import(database)
            if is_made_up:
                listed_at = datetime.fromisoformat(entry.created_at).replace(tzinfo=UTC).timestamp()
                remove_activity_since(
                    database, entry.details.get("imported_at", listed_at), folder.settings()
                )
        _delete_results(folder, is_made_up=is_made_up)  # readers take no lock, so one may have just finished
    if is_made_up:
        log.info("Removed the demo, with its postings, experiments, exports and campaigns' lists.")
    return account


def demo_sources(folder: ShopFolder, customers: int, seed: int) -> list[tuple[str, pl.DataFrame]]:
    """Takes back an earlier demo, and gives the named tables of a new one."""
    from regulars.demo import generate_shop

    shop = generate_shop(customers, seed=seed, variants=True)
    with folder.write_lock():  # or a real import could arrive after the check, and be taken back
        if not all(account.source == DEMO_SOURCE for account in accounts(folder)):
            raise RegularsError(
                f"{folder.path} holds real imports.",
                Hint(" Give the demo a folder of its own with ", Option("path"), "."),
            )
        for entry in reversed(folder.imports()):
            undo_import(folder, entry.path.name)
    return [
        ("made-up orders", shop.orders),
        ("made-up catalogue", shop.products),
        ("made-up events", shop.events),
    ]


def _not_the_latest(wanted: str, latest: Entry) -> RegularsError:
    files = some_of([file["name"] for file in latest.details["account"]["files"]])
    return RegularsError(
        f"{wanted} is not the latest: that is import {latest.number} ({files}). Nothing was undone."
    )


def _delete_results(folder: ShopFolder, *, is_made_up: bool) -> None:
    folder.delete_report()
    Uploads(folder).delete_downloads()
    if is_made_up:
        folder.delete_campaign_files()


def is_demo(folder: ShopFolder) -> bool:
    return any(account.source == DEMO_SOURCE for account in accounts(folder))

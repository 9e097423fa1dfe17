"""The shop's imports: listing them, taking the latest back, and filling an empty shop with the demo."""

import logging
from contextlib import nullcontext
from datetime import UTC, date, datetime
from itertools import accumulate

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.summary.account import Account
from regulars.messages import Hint, Option
from regulars.schema import from_money
from regulars.store.database.experiments import Experiments
from regulars.store.database.journal import Journal
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports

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
    return rows.select("import", pl.exclude("import")).with_columns(from_money(pl.col("amount")))


def day_before_last_import(folder: ShopFolder) -> date | None:
    ends = sorted(set(accumulate(filter(None, (account.last_day for account in accounts(folder))), max)))
    return ends[-2] if len(ends) > 1 else None


def undo_latest(folder: ShopFolder) -> Account:
    with folder.write_lock() if folder.imports() else nullcontext():
        imports = folder.imports()
        if imports and imports[-1].details["account"]["source"] == DEMO_SOURCE:
            _drop_demo_activity(folder, datetime.fromisoformat(imports[-1].created_at).replace(tzinfo=UTC))
        return Account(**folder.drop_latest_import().details["account"])


def demo_sources(folder: ShopFolder, customers: int, seed: int) -> list[tuple[str, pl.DataFrame]]:
    """Takes back an earlier demo, and gives the named tables of a new one."""
    from regulars.demo import generate_shop

    shop = generate_shop(customers, seed=seed)
    with folder.write_lock():  # or a real import could arrive after the check, and be taken back
        if not all(account.source == DEMO_SOURCE for account in accounts(folder)):
            raise RegularsError(
                f"{folder.path} holds real imports.",
                Hint(" Give the demo a folder of its own with ", Option("path"), "."),
            )
        while folder.imports():
            undo_latest(folder)
    return [
        ("made-up orders", shop.orders),
        ("made-up catalogue", shop.products),
        ("made-up events", shop.events),
    ]


def _drop_demo_activity(folder: ShopFolder, since: datetime) -> None:
    """Otherwise made-up orders and participants would count among the real ones that follow."""
    if dropped := Journal(folder.manifest).drop_since(since.timestamp()):
        log.info(
            "Removed what was posted to the demo: %s orders, events or changes of stock.", f"{dropped:,}"
        )
    experiments = Experiments(folder.manifest)
    if running := experiments.running():
        experiments.stop(running.name, folder.settings().clock())
        log.info("Stopped the demo's experiment %s.", running.name)

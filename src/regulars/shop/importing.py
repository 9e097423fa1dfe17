"""The verbs that put data in, and take it out again."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.options import DEMO_SOURCE, ImportOptions
from regulars.ingest.summary.account import Account
from regulars.schema import from_money
from regulars.shop.base import Base, log
from regulars.store.database.experiments import Experiments
from regulars.store.database.journal import Journal
from regulars.store.imports import StoredImports
from regulars.store.uploads import Uploads

if TYPE_CHECKING:
    from regulars.ingest.preview import Preview

_ORDER_COUNTS = ("orders_added", "orders_replaced", "orders_unchanged")


class Importing(Base):
    def import_(self, *sources: Any, **options: Any) -> Account:
        """Import files, folders, data frames or a database. The options are those of `ImportOptions`."""
        from regulars.ingest.importer import run_import

        self._let_go()
        return run_import(self._folder, sources, ImportOptions(**options))

    def preview(self, *sources: Any, **options: Any) -> "Preview":
        """The columns that `import_` would recognise, with sample values, and what it would ask. Changes nothing."""
        from regulars.ingest.preview import preview

        return preview(self._folder, sources, ImportOptions(**options))

    def _preview_upload(self, id: str, **options: Any) -> None:
        upload = Uploads(self._folder).get(id)
        upload.keep_note("preview", self.preview(*upload.files(), **options).model_dump())

    def _import_upload(self, id: str, **options: Any) -> Account:
        """The files go as soon as they are in, whether or not the browser is still there."""
        upload = Uploads(self._folder).get(id)
        try:
            account = self.import_(*upload.files(), **options)
        except RegularsError as error:
            found = self.preview(*upload.files(), **options)
            upload.keep_note("preview", {**found.model_dump(), "problem": str(error)})
            raise
        upload.delete()
        return account

    def demo(self, customers: int = 3000, *, seed: int = 0) -> Account:
        """Fill an empty shop with a made-up outdoor-sports shop."""
        from regulars.demo import generate_shop

        if not all(account.source == DEMO_SOURCE for account in self.accounts()):
            raise RegularsError(
                f"{self.path} holds real imports. Give the demo a folder of its own with --shop."
            )
        made_up = generate_shop(customers, seed=seed)
        while self._folder.imports():
            self.undo()
        tables = {
            "made-up orders": made_up.orders,
            "made-up catalogue": made_up.products,
            "made-up events": made_up.events,
        }
        return self.import_(*tables.items(), source=DEMO_SOURCE)

    def accounts(self) -> list[Account]:
        """The account of every import, oldest first."""
        return [Account(**entry.details["account"]) for entry in self._folder.imports()]

    def imports(self) -> pl.DataFrame:
        """One row for each import."""
        entries, accounts = self._imported(), self.accounts()
        return pl.DataFrame(
            {
                "import": account.number,
                "imported_at_utc": datetime.fromisoformat(entry.created_at),
                "files": ", ".join(file.name for file in account.files),
                "rows": sum(file.rows for file in account.files),
                **account.model_dump(include={"source", "first_day", "last_day", *_ORDER_COUNTS}),
            }
            for entry, account in zip(entries, accounts, strict=True)
        )

    def undo(self) -> Account:
        """Take back the latest import. The demo takes with it what was posted while it was there."""
        self._let_go()
        self._leave_the_demo()
        return Account(**self._folder.drop_latest_import().details["account"])

    def _leave_the_demo(self) -> None:
        """Or made-up orders and participants would count among the real ones that follow."""
        accounts, manifest = self.accounts(), self._folder.manifest
        if not accounts or accounts[-1].source != DEMO_SOURCE:
            return
        began = datetime.fromisoformat(self._imported()[-1].created_at).replace(tzinfo=UTC)
        if dropped := Journal(manifest).drop_since(began.timestamp()):
            log.info(
                "Removed what was posted to the demo: %s orders, events or changes of stock.", f"{dropped:,}"
            )
        if running := Experiments(manifest).running():
            Experiments(manifest).stop(running.name, self.settings().clock())
            log.info("Stopped the demo's experiment %s.", running.name)

    def set_aside(self) -> pl.DataFrame:
        """Every row that an import did not use, and why."""
        rows = StoredImports(self._imported()).table("set_aside")
        return rows.select("import", pl.exclude("import")).with_columns(from_money(pl.col("amount")))

"""What the shop brings to an import, and the steps that are the same for whole files and for pieces of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.joins import Part
from regulars.ingest.mapping.plan import Choices
from regulars.ingest.normalize.conversion import commonest_currency, convert, stated_currency
from regulars.ingest.normalize.keys import with_numbers_from_above
from regulars.ingest.normalize.orders import order_lines
from regulars.ingest.normalize.screen import Screen
from regulars.ingest.options import DEMO_SOURCE, ImportOptions
from regulars.ingest.parsers.currencies import currency_code
from regulars.ingest.parsers.parse import Context
from regulars.ingest.readers.table import ROW, ROWS_PER_FILE
from regulars.ingest.repeats.copies import find_aliases
from regulars.ingest.whole import Whole
from regulars.messages import Action, Hint, Option
from regulars.store.database.blocklist import Blocklist, read_blocklist
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports, shop_currency, user_rates
from regulars.store.settings import Settings


@dataclass(frozen=True)
class Intake:
    """It holds no lock and no database, so that workers can be given it."""

    shop: str
    settings: Settings
    held: StoredImports
    blocklist: Blocklist
    context: Context
    remembered: Mapping[str, Choices]  # what was settled for the layouts that the shop has seen
    given_rates: Mapping[str, float]

    @classmethod
    def of(cls, folder: ShopFolder, options: ImportOptions) -> "Intake":
        settings, earlier = folder.settings(), folder.imports()
        currency = stated_currency(shop_currency(settings, earlier), options.shop_currency)
        return cls(
            str(folder.path),
            settings,
            StoredImports(earlier),
            read_blocklist(folder.manifest),
            Context(options, settings.timezone, currency),
            {layout: Choices(**c) for entry in earlier for layout, c in entry.details["layouts"].items()},
            {currency_code(code): rate for code, rate in options.rates.items()},
        )

    def screen(self, parts: Sequence[Part], learnt: Sequence[str] = ()) -> Screen | None:
        return Screen(self.blocklist, parts, learnt) if self.blocklist.digests else None

    def make_lines(
        self, exports: list[list[Part]], screen: Screen | None, whole: Whole, *, adjacent: bool = True
    ) -> tuple[list[pl.DataFrame], str | None]:
        """Turn the files' rows into order lines. Gives each export's contacts, and the shop's currency.

        `adjacent`: the rows follow each other as they do in the files.
        """
        buyers = [self._lines_of(export, adjacent) for export in exports]
        buyers = screen.apply(buyers, whole) if screen else buyers
        files = [part for export in exports for part in export]
        self._refuse_to_join_the_demo(files)
        currency = self.context.shop_currency or commonest_currency(
            files, whole, shop_has_lines=self.held.line_count > 0
        )
        if currency:
            for part in files:
                convert(part, currency, {**user_rates(self.settings, self.held.imports), **self.given_rates})
        return buyers, currency

    def _lines_of(self, export: list[Part], adjacent: bool) -> pl.DataFrame:
        first, row = export[0], pl.col(ROW).cast(pl.Int64)
        rows = first.rows
        if len(export) > 1:
            # Read as one table, so that an order's own fields and discount reach its lines in the next file.
            files = [part.rows.with_columns(row + file * ROWS_PER_FILE) for file, part in enumerate(export)]
            rows = pl.concat(files, how="diagonal_relaxed")
        rows = with_numbers_from_above(rows) if adjacent else rows
        lines, contacts = order_lines(rows, first.plan, self.settings.products)
        if len(export) == 1:
            first.rows = lines
            return contacts
        for file, part in enumerate(export):
            part.rows = lines.filter(row // ROWS_PER_FILE == file).with_columns(row % ROWS_PER_FILE)
            if file:
                name = first.plan.table.name
                part.plan.notes.append(f"Read as one export with {name}: an order goes on here.")
        return contacts

    def _refuse_to_join_the_demo(self, files: list[Part]) -> None:
        """Real orders would be added up with made-up ones. Orders of the demo's own products are welcome."""
        if any(entry.details["account"]["source"] == DEMO_SOURCE for entry in self.held.imports):
            made_up = self.held.table("products")["product_id"].implode()
            for part in files:
                evidence = part.rows.select(pl.col("product_id").cast(pl.String).is_in(made_up).any())
                part.plan.table.whole.settle("demo", evidence, partial(_refuse_other_products, self.shop))

    def aliases(self, contacts: list[pl.DataFrame], customers: pl.Series) -> pl.DataFrame:
        theirs = pl.col("customer_id").is_in(customers.implode())
        known = [self.held.table("contacts", theirs), *(table.filter(theirs) for table in contacts)]
        return find_aliases(pl.concat(known, how="diagonal"), self.settings.customers.merge)


def _refuse_other_products(shop: str, is_made_up: pl.DataFrame) -> None:
    if not is_made_up["product_id"].any():
        raise RegularsError(
            f"{shop} holds the made-up demo. Remove it first with ",
            Action("undo"),
            Hint(", or give your own orders another folder with ", Option("path")),
            ".",
        )

"""All that an import reads from the shop before it stores anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from regulars.ingest.mapping.plan import Choices
from regulars.ingest.normalize.conversion import stated_currency
from regulars.ingest.options import ImportOptions
from regulars.ingest.parsers.currencies import currency_code
from regulars.store.currencies import at_current_rates, shop_currency
from regulars.store.database.blocklist import Blocklist, read_blocklist
from regulars.store.database.connections import Connections, cursors_by_kind
from regulars.store.database.manifest import Entry
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings


@dataclass(frozen=True)
class ShopState:
    """With the import's options. It holds no lock and no database, so that workers can be given it."""

    path: str
    settings: Settings
    imports: list[Entry]
    blocklist: Blocklist
    options: ImportOptions
    currency: str | None  # None if this import is to decide it
    given_rates: Mapping[str, float]
    store: str | None  # the connected store that the rows are from
    syncs: list[Entry]  # the imports from stores that are still connected

    @classmethod
    def read(cls, folder: ShopFolder, options: ImportOptions, store: str | None = None) -> "ShopState":
        settings, imports = folder.settings(), folder.imports()
        currency = stated_currency(shop_currency(settings, imports), options.shop_currency)
        rates = {currency_code(code): rate for code, rate in options.rates.items()}
        syncs = [entry for entry in imports if "cursors" in entry.details]
        connected = Connections(folder.manifest).all() if syncs else {}
        return cls(
            str(folder.path),
            settings,
            imports,
            read_blocklist(folder.manifest),
            options,
            currency,
            rates,
            store,
            [entry for entry in syncs if cursors_by_kind([entry]).keys() & connected.keys()],
        )

    @cached_property
    def stored(self) -> StoredImports:
        return StoredImports(self.imports)

    @cached_property
    def as_imported(self) -> StoredImports:
        return StoredImports(self.imports, as_imported=True)

    @cached_property
    def remembered(self) -> dict[str, Choices]:
        return {
            layout: Choices(**c) for entry in self.imports for layout, c in entry.details["layouts"].items()
        }

    @cached_property
    def kept_attributes(self) -> set[str]:
        files = (file for entry in self.imports for file in entry.details["account"]["files"])
        return {name for file in files for name in file.get("attributes", ())}

    def revalued(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Stored lines with the `rate` that a build would give them now."""
        return lines.with_columns(
            at_current_rates(lines, self.settings, self.imports, self.given_rates)["rate"]
        )

    @property
    def next_number(self) -> int:
        return self.imports[-1].number + 1 if self.imports else 1

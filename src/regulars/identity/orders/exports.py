"""An export: one file of orders, or several that are read as one table."""

from collections.abc import Iterable
from datetime import datetime, time

import polars as pl
from pydantic import BaseModel

from regulars.store.database.manifest import Entry


class Export(BaseModel, frozen=True):
    id: int  # the least key that one of its orders can have
    layout: str
    source: str | None
    digests: tuple[str, ...]  # of its files' contents
    first: datetime
    last: datetime
    known_at: datetime  # its latest time of any kind: it was taken no earlier
    has_cancelled: bool  # so its platform does not leave such orders out
    has_status: bool = True  # so it can say that an order is no longer cancelled
    is_report: bool = False  # of payments or settlements

    def rereads(self, earlier: "Export") -> bool:
        """Whether it has a file of that one. Under two names of stores, equal files are two stores' orders."""
        other_store = bool(self.source and earlier.source and self.source != earlier.source)
        return not other_store and not set(self.digests).isdisjoint(earlier.digests)


def stored_exports(imports: Iterable[Entry]) -> list[Export]:
    """Oldest first. Formats 1 and 2 did not record theirs."""
    return [Export.model_validate(export) for entry in imports for export in entry.details.get("exports", ())]


def listed_in(exports: Iterable[Export]) -> pl.Expr:
    """Whether one of these is among an order's `exports`."""
    ids = [export.id for export in exports]
    return (
        pl.col("exports").list.eval(pl.element().is_in(ids)).list.any().fill_null(False)
        if ids
        else pl.lit(False)
    )


def end_of_export(latest: datetime, imported_at: datetime) -> datetime:
    """An export with dates and no times may hold all of its last day, as far as that had passed."""
    if latest.time() != time.min:
        return latest
    return max(latest, min(datetime.combine(latest, time.max), imported_at))

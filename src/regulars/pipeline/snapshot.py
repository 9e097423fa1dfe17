"""A published build, opened for reading. Each part is loaded when it is first used."""

from bisect import bisect_left
from datetime import datetime
from functools import cached_property
from string import ascii_uppercase

import polars as pl

from regulars.customers.movement import NO_CUSTOMER
from regulars.customers.portraits import PRICE_BANDS
from regulars.customers.segmentation import Segmentation
from regulars.customers.segments import CLUSTERINGS, segment_customers
from regulars.errors import RegularsError
from regulars.history.history import History, open_history
from regulars.ingest.parsers.texts import id_spellings
from regulars.pipeline.customers import open_customers
from regulars.store.database.manifest import Entry
from regulars.store.files import Files
from regulars.store.settings import SegmentSettings, Settings


class Snapshot:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.files = Files(entry.path, entry.details.get("checksums"))
        self.earlier_segments: dict[datetime, pl.DataFrame] = {}
        self.settings = Settings.model_validate(entry.details["settings"])

    @cached_property
    def history(self) -> History:
        return open_history(self.files, self.entry.details["history"])

    def segmentation(self, settings: SegmentSettings | None = None) -> Segmentation:
        """The shop's own, or another one of the same customers."""
        if settings is None or settings == self.settings.segments:
            return self._segmentation
        return segment_customers(self._segmentation.customers, settings)

    @cached_property
    def portraits(self) -> pl.DataFrame:
        """One row for each customer, in order of id."""
        return self._segmentation.portraits()

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The columns and functions that have a closed set of values."""
        segments = [segment.name for segment in self._segmentation.segments]
        codes = [first + second for first in ascii_uppercase for second in ascii_uppercase]
        renamed = self.settings.segments.method in CLUSTERINGS  # an earlier day's clusters have other names
        return {
            "segment": segments,
            **({} if renamed else {"segment_on": [*segments, NO_CUSTOMER]}),
            "price_band": list(PRICE_BANDS),
            "country": [code for code in codes if code not in ("UK", "EL", "EU")],  # common, but not ISO
        }

    @cached_property
    def merge(self) -> dict[str, str]:
        """The customer that an id stands for: by the settings, or by the email that it was posted with."""
        chosen = self.settings.customers.merge
        return {id: chosen.get(email, email) for id, email in self.files.table("aliases").rows()} | chosen

    def require_customers(self) -> None:
        if not self.entry.details["customers"]:
            raise RegularsError("There are no segments: no named customer has a purchase that stands.")

    def row_of(self, customer: str) -> int | None:
        """The portrait of an id or an email as a user typed it."""
        ids, merge = self.portraits["customer_id"], self.merge
        for spelling in id_spellings(customer):
            row = ids.search_sorted(merge.get(spelling, spelling))
            if row < len(ids) and ids[row] == merge.get(spelling, spelling):
                return row
        known_as = self.id_of_email(customer) if "@" in customer else None
        return ids.search_sorted(known_as) if known_as else None

    def ids_of(self, customers: pl.Series) -> pl.Series:
        """The ids that a file's ids and emails stand for. An email counts if just one customer has it."""
        known, email = self._segmentation.customers, pl.col("email")
        merged = customers.replace(self.merge)
        links = known.filter(email.is_in(merged.drop_nulls().implode()), email.is_unique())
        return merged.replace(dict(links.select(email, "customer_id").rows()))

    def id_of_email(self, email: str) -> str | None:
        """The one customer who has this email."""
        emails, ids = self._by_email
        wanted = email.strip().lower()
        at = bisect_left(emails, wanted)
        return ids[at] if at < len(emails) and emails[at] == wanted else None

    @cached_property
    def _by_email(self) -> list[pl.Series]:
        known = self._segmentation.customers.select(pl.col("email").cast(pl.String), "customer_id")
        return known.drop_nulls().filter(pl.col("email").is_unique()).sort("email").get_columns()

    @cached_property
    def _segmentation(self) -> Segmentation:
        return open_customers(self.files, self.entry.details)

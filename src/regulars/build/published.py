"""A published build, opened for reading. Each part is loaded when it is first used."""

from functools import cached_property

from regulars.customers.segmentation import Segment, Segmentation
from regulars.customers.segments import segment_customers
from regulars.history.history import History, open_history
from regulars.store.files import Files
from regulars.store.manifest import Entry
from regulars.store.settings import SegmentSettings, Settings


class Build:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.files = Files(entry.path)
        self.settings = Settings.model_validate(entry.details["settings"])

    @cached_property
    def history(self) -> History:
        return open_history(self.files, self.entry.details["history"])

    def segmentation(self, settings: SegmentSettings | None = None) -> Segmentation:
        """The shop's own, or another one of the same customers."""
        if settings is None or settings == self.settings.segments:
            return self._segmentation
        return segment_customers(self._segmentation.customers.drop("segment"), settings)

    def id_of_email(self, email: str) -> str | None:
        """The one customer who has this email."""
        ids = self._segmentation.customers.filter(email=email.strip().lower())["customer_id"]
        return ids.item() if len(ids) == 1 else None

    @cached_property
    def _segmentation(self) -> Segmentation:
        details = self.entry.details
        return Segmentation(
            [Segment(**segment) for segment in details["segments"]],
            self.files.table("customers"),
            details["segment_notes"],
            self.files.table("trials") if details["has_trials"] else None,
        )

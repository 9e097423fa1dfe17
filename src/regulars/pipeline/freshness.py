"""Gives the snapshot that matches the shop's imports and settings, and builds it if need be."""

import logging
import time

from regulars.engine.running import Engine
from regulars.errors import NotReadyError
from regulars.pipeline.snapshot import Snapshot
from regulars.pipeline.stages import HistoryStage, fingerprints, readable_build
from regulars.store.database.manifest import Entry
from regulars.store.database.storefront.journal import TRAINING_KINDS, Journal
from regulars.store.folder import ShopFolder

log = logging.getLogger("regulars")


class Snapshots:
    """Opens the shop's latest build. A server passes `may_build=False`, since its builds run in another process."""

    def __init__(self, folder: ShopFolder, engine: Engine, *, may_build: bool = True) -> None:
        self._folder, self._engine, self._may_build = folder, engine, may_build
        self._opened: tuple[object, Snapshot] | None = None

    def current(self) -> Snapshot:
        stamp, opened = self._folder.stamp(), self._opened
        if opened and opened[0] == stamp:
            return opened[1]
        with self._folder.manifest.kept_open():
            entry, is_final = self._current_entry()
        snapshot = (
            opened[1] if opened and opened[1].entry == entry else Snapshot(self._folder, entry, self._engine)
        )
        self._opened = stamp if is_final else None, snapshot
        return snapshot

    def latest(self) -> Snapshot | None:
        """The latest build, however outdated. Nothing is built."""
        entry, opened = readable_build(self._folder), self._opened
        if entry is None:
            return None
        if not (opened and opened[1].entry == entry):
            opened = self._opened = None, Snapshot(self._folder, entry, self._engine)
        return opened[1]

    def close(self) -> None:
        """Frees the open snapshot's files and memory, before a change that outdates it."""
        self._opened = None

    def build(self, *, full: bool, with_postings: bool = False) -> None:
        from regulars.pipeline.builder import make_build

        with self._folder.manifest.kept_open():
            self._folder.require_imports()
            self.close()
            make_build(self._folder, self._engine, full=full, with_postings=with_postings)

    def wanted(self) -> dict[str, str] | None:
        """The fingerprints that the imports and settings call for, unless the latest build has them."""
        imports, entry = self._folder.imports(), self._folder.latest_build()
        wanted = fingerprints(imports, self._folder.settings())
        return wanted if imports and not (entry and entry.details.get("fingerprints") == wanted) else None

    def overdue(self, hours: float) -> str | None:
        """Names the latest build's history if it is that old, and lacks something that was posted."""
        entry = readable_build(self._folder)
        if not (hours and entry):
            return None
        history = HistoryStage.model_validate(entry.details["history"])
        is_behind = Journal(self._folder.manifest).latest(TRAINING_KINDS) > history.journal_position
        return history.run if is_behind and time.time() - history.made_at > hours * 3600 else None

    def _current_entry(self) -> tuple[Entry, bool]:
        """The build to answer from, and whether that stays the right one until the folder changes."""
        usable = readable_build(self._folder)
        if not self._may_build:
            if usable:
                return usable, True
            raise NotReadyError(
                "The shop's results are being worked out. Try again in a moment."
                if self._folder.imports()
                else "The shop has no orders yet. Import an order export first."
            )
        wanted = fingerprints(self._folder.require_imports(), self._folder.settings())
        if usable and usable.details["fingerprints"] == wanted:
            return usable, True
        if usable and self._folder.is_being_written():
            log.info("The shop is being updated. These results are from before that.")
            return usable, False
        self.build(full=False)
        return self._current_entry()  # an `undo` or `forget` may have come in between

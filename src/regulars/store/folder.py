"""The folder itself: its layout, whose turn it is to write, and publishing all or nothing."""

import json
import logging
import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from filelock import FileLock, Timeout

from regulars.errors import RegularsError
from regulars.messages import Action, Hint, Option
from regulars.native import offer_for_kernel_cache
from regulars.store.checksums import checksums_of
from regulars.store.database.manifest import FOLDER_NAME_GLOB, Entry, Kind, Manifest, drop_builds
from regulars.store.mentions import Mentions
from regulars.store.settings import TEMPLATE, Settings, read_settings
from regulars.store.writing import explaining_full_disk, remove_unfinished, replace_file, sync
from regulars.threads import in_threads

log = logging.getLogger("regulars")

# The build before the latest stays, for readers that opened it a moment ago.
BUILDS_KEPT = 2
# Files that are written twice within this time may show one time of change.
_CLOCK_TICK_NS = 16_000_000


@dataclass
class Draft:
    """A folder being written, and what the manifest will say about it."""

    path: Path
    details: dict[str, Any] = field(default_factory=dict)

    def clear(self) -> None:
        shutil.rmtree(self.path)
        self.path.mkdir(mode=0o700)

    def seal(self) -> None:
        """Syncs the files to disk, and records their checksums."""
        for leftover in self.path.rglob("*.unfinished"):
            leftover.unlink(missing_ok=True)
        self.details["checksums"] = checksums_of(self.path)
        in_threads(sync, [*self.path.rglob("*"), self.path, self.path.parent])  # so that they wait together


class ShopFolder:
    def __init__(self, path: Path, overrides: Mapping[str, Any]) -> None:
        self.path = path
        self._overrides = overrides
        self.settings_path = path / "regulars.toml"
        self.report_path = path / "report.html"
        self.rates_path = path / "ecb-rates.zip"
        self.address_path = path / "address.txt"  # where a server last listened
        self.uploads_path = path / "uploads"
        self.campaigns_path = path / "campaigns"
        self.manifest = Manifest(path / "regulars.db")
        self.lock_path = path / "regulars.lock"
        self._lock = FileLock(self.lock_path, mode=0o600)
        self.settings_lock = FileLock(path / "settings.lock", mode=0o600)  # or one edit would undo another
        self._watched = [
            str(self.settings_path),
            str(self.manifest.path),
            str(self.manifest.log_path),
            str(self.rates_path),
        ]
        offer_for_kernel_cache(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return ShopFolder, (self.path, self._overrides)

    def settings(self) -> Settings:
        return read_settings(self.settings_path, self._overrides).with_rates_from(self.rates_path)

    def create(self) -> None:
        """Starts an empty shop where there is none. A server may be set up before the first import."""
        if not self.manifest.exists():
            with self.write_lock():
                log.info("Started an empty shop in %s.", self.path)

    def database(self) -> Manifest:
        """The shop's database, even before the first import. Refuses a folder that holds no shop."""
        if not self.manifest.exists():
            self.require_imports()
        return self.manifest

    def require_imports(self) -> list[Entry]:
        if imports := self.imports():
            return imports
        start = Action("analyze", "FILE")
        raise RegularsError(
            f"There is no shop in {self.path}.",
            Hint(" Start one with ", start, ", or name another folder with ", Option("path"), "."),
        )

    def imports(self) -> list[Entry]:
        with self.manifest.kept_open():
            if not self._lock.is_locked and self.manifest.unswept():  # a `forget` was interrupted
                with explaining_full_disk(self.path), suppress(Timeout), self._lock.acquire(blocking=False):
                    self._sweep()
            return self.manifest.entries("imports")

    def latest_build(self) -> Entry | None:
        builds = self.manifest.entries("builds")
        return builds[-1] if builds and builds[-1].path.is_dir() else None  # a backup may leave them out

    def stamp(self) -> tuple[object, ...]:
        """Changes whenever the manifest, the settings or the rates may have. It costs microseconds."""
        stamps: list[object] = []
        for path in self._watched:
            try:
                found = os.stat(path)  # noqa: PTH116
                is_settled = abs(time.time_ns() - found.st_mtime_ns) > _CLOCK_TICK_NS
                stamps.append((found.st_mtime_ns, found.st_size, found.st_ino) if is_settled else object())
            except OSError:
                stamps.append((0, 0, 0))
        return tuple(stamps)

    def is_being_written(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Imports and builds take turns. The system frees the lock of a process that is killed."""
        if self.path.exists() and not self.path.is_dir():
            raise RegularsError(f"{self.path} is a file. Give ", Option("path"), " a folder.")
        with explaining_full_disk(self.path), self._locked(), self.manifest.kept_open():
            if not self.manifest.exists():
                self.manifest.create()
                if not self.settings_path.exists():
                    replace_file(self.settings_path, TEMPLATE.encode())
            if self._lock.lock_counter == 1:
                self.manifest.check()  # a sweep deletes whatever it fails to list
            self._sweep()  # what a killed writer left may take the room that this one needs
            try:
                yield
            finally:
                self._sweep()

    def _locked(self) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        if all(child == self.settings_path for child in self.path.iterdir()):
            self.path.chmod(0o700)
        if self.is_being_written():
            log.info("Waiting for another import or build of this shop to finish.")
        return self._lock

    @contextmanager
    def publishing(self, kind: Kind) -> Iterator[Draft]:
        """A new folder that joins the shop, in one transaction, only if the block succeeds."""
        with self.write_lock():
            draft = Draft(self.new_folder(kind))
            try:
                yield draft
                draft.seal()
            except BaseException:
                shutil.rmtree(draft.path, ignore_errors=True)  # on a full disk, the sweep cannot even start
                raise
            self.manifest.add(kind, draft.path.name, draft.details)
            old_builds = self.manifest.entries("builds")[:-BUILDS_KEPT]
            self.manifest.remove("builds", [build.number for build in old_builds])
            if kind == "builds":
                self._add_missing_checksums()

    def _add_missing_checksums(self) -> None:
        """Imports of format 1 get theirs once a build has shown that they can be read."""
        for entry in self.imports():
            if "checksums" not in entry.details:
                checksums = checksums_of(entry.path)
                with self.manifest.editing_imports() as details:
                    details[entry.path.name]["checksums"] = checksums

    def drop_latest_import(self, database: sqlite3.Connection) -> None:
        """Unlists the import, all builds and all cached figures. The files go when the write lock is freed."""
        database.execute("DELETE FROM imports WHERE number = (SELECT MAX(number) FROM imports)")
        drop_builds(database)

    def delete_report(self) -> None:
        if (report := self.report_path.resolve()).is_file():
            report.unlink(missing_ok=True)

    def delete_campaign_files(self) -> None:
        for path in self.campaigns_path.glob("*.csv"):
            path.unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder for a reader's intermediate files."""
        with explaining_full_disk(self.path), _holding(path := self._new_name("scratch")):
            path.mkdir(mode=0o700)
            yield path

    def new_folder(self, parent: str) -> Path:
        path = self._new_name(parent)
        path.mkdir(mode=0o700)
        return path

    def _new_name(self, parent: str) -> Path:
        (self.path / parent).mkdir(mode=0o700, exist_ok=True)
        return (self.path / parent).resolve() / uuid.uuid4().hex

    def _sweep(self) -> None:
        """Remove what is no longer listed, or was left by a process that failed."""
        if self._lock.lock_counter > 1:
            return
        for path in self._unlisted():
            shutil.rmtree(path, ignore_errors=True)
        for path in (self.path / "scratch").glob(FOLDER_NAME_GLOB):
            with suppress(Timeout, OSError), _holding(path):
                pass
        if unswept := self.manifest.unswept():
            self._sweep_forgotten([Mentions(**json.loads(found)) for found in unswept if found])

    def _unlisted(self) -> list[Path]:
        listed = {entry.path for kind in get_args(Kind) for entry in self.manifest.entries(kind)}
        folders = [(self.path / kind).resolve() for kind in get_args(Kind)]
        return [path for folder in folders for path in folder.glob(FOLDER_NAME_GLOB) if path not in listed]

    def _sweep_forgotten(self, people: list[Mentions]) -> None:
        """Every step can be repeated, and the last one records that all are done."""
        report, settings = self.report_path.resolve(), self.settings_path.resolve()
        self.delete_report()
        for upload in self.uploads_path.glob(FOLDER_NAME_GLOB):
            shutil.rmtree(upload, ignore_errors=True)
        for path in (report, settings):
            remove_unfinished(path)
        if settings.is_file():
            self.settings()  # says what is wrong with a file that cannot be edited
            with self.settings_lock:
                written = edited = settings.read_bytes().decode("utf-8-sig")
                for mentions in people:
                    edited = mentions.settings_without(edited)
                if edited != written:
                    replace_file(settings, edited.encode())
        in_use = self._unlisted() or any((self.path / "scratch").glob(f"{FOLDER_NAME_GLOB}/*"))
        if in_use or not self.manifest.finish_sweep():
            log.warning(
                "Some old files in %s are in use or cannot be deleted, and may hold a forgotten customer. "
                "The next command tries again.",
                self.path,
            )


@contextmanager
def _holding(scratch: Path) -> Iterator[None]:
    """Locks a scratch folder against sweeps during the block, and then removes the folder."""
    marker = scratch.with_suffix(".in-use")
    with FileLock(marker, blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):  # Windows deletes it on release
                marker.unlink()

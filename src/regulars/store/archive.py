"""A backup's file: a zip of the database, the settings, the rates and the imports. Builds can be made again."""

import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from filelock import FileLock

from regulars.errors import RegularsError
from regulars.messages import Hint, Option
from regulars.store.folder import ShopFolder
from regulars.store.imports import verified_files
from regulars.store.writing import explaining_full_disk, sync

_ABOUT = "backup.json"
_MEMBER = re.compile(r"regulars\.(db|toml)|ecb-rates\.zip|imports/[0-9a-f]{32}/\w[\w.-]*")


def write_archive(file: BinaryIO, folder: ShopFolder, database: Path, about: dict[str, Any]) -> None:
    """`database` stands in for the shop's own. The caller holds the write lock, so that the imports stay."""
    files = {path.name: path for path in (folder.settings_path, folder.rates_path) if path.is_file()}
    for entry in folder.imports():
        files |= {f"imports/{entry.path.name}/{path.name}": path for path in verified_files(entry)}
    with ZipFile(file, "w", strict_timestamps=False) as archive:
        # A zip has no checksum for its own list of names.
        archive.writestr(
            _ABOUT, json.dumps({**about, "files": [folder.manifest.path.name, *files]}, indent=2)
        )
        archive.write(database, folder.manifest.path.name, ZIP_DEFLATED, compresslevel=1)
        for name, path in files.items():
            archive.write(path, name)


@contextmanager
def unpacking(backup: Path, target: ShopFolder) -> Iterator[tuple[ShopFolder, dict[str, Any]]]:
    """The backup as a shop, and what it says about itself. It moves into `target` only if the block succeeds."""
    draft = ShopFolder(target.path / ".regulars-restoring", {})
    if not backup.is_file():
        raise RegularsError(f"There is no file {backup}.")
    with explaining_full_disk(target.path):
        _require_unused(target, draft.path)
        target.path.mkdir(parents=True, exist_ok=True)
        target.path.chmod(0o700)
        with FileLock(target.lock_path, mode=0o600):
            _require_unused(target, draft.path)
            for left in (target.path / "imports", draft.path):  # by a restore that was killed
                shutil.rmtree(left, ignore_errors=True)
            try:
                about = _extract(backup, draft.path)
                for path in [*draft.path.rglob("*")]:
                    path.chmod(0o700 if path.is_dir() else 0o600)
                    sync(path)
                yield draft, about
            except BaseException:
                shutil.rmtree(draft.path, ignore_errors=True)
                raise
            _move(draft, target)


def _move(draft: ShopFolder, target: ShopFolder) -> None:
    """The database goes last, since it makes the folder a shop."""
    draft.manifest.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for path in (draft.path / "imports", draft.settings_path, draft.rates_path, draft.manifest.path):
        if path.exists():
            path.replace(target.path / path.name)
            sync(target.path)
    shutil.rmtree(draft.path)


def _require_unused(target: ShopFolder, draft: Path) -> None:
    names = set(os.listdir(target.path)) if target.path.exists() else set()  # noqa: PTH208
    was_killed = draft.name in names and target.manifest.path.name not in names
    if names - {target.lock_path.name, "lost+found"} and not was_killed:
        raise RegularsError(
            f"{target.path} is not empty, and a backup is restored only into a new folder.",
            Hint(" If it holds the shop to replace, rename it, and give it as ", Option("old_shop"), "."),
        )


def _extract(backup: Path, into: Path) -> dict[str, Any]:
    try:
        with ZipFile(backup) as archive:
            about: dict[str, Any] = json.loads(archive.read(_ABOUT))
            archive.extractall(into, [name for name in about["files"] if _MEMBER.fullmatch(name)])
    except (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise RegularsError(f"{backup} is damaged, or is not a backup of Regulars ({error}).") from None
    return about

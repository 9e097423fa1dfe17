"""Files that a browser uploads or downloads. They hold personal data, so they are soon deleted."""

import json
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from regulars.errors import RegularsError
from regulars.store.folder import ShopFolder
from regulars.store.writing import replace_file

KEPT_SECONDS = 2 * 3600
_ID = "[0-9a-f]{32}"
_DOWNLOAD = "download"
_LONGEST_NAME = 200  # bytes


class Upload:
    """The files of one upload. Each lies in a numbered folder, which keeps their order and lets names repeat."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.id = path.name

    def new_file(self, name: str) -> Path:
        """A new empty file, with as much of `name` as is safe. The importer reads meaning from names."""
        last = re.split(r"[/\\]", name)[-1]
        safe = re.sub(r"[^\w .,&+()-]", "_", last).encode()[-_LONGEST_NAME:].decode(errors="ignore")
        place = self._path / f"{len(self.files()):04}"
        place.mkdir(mode=0o700)
        path = place / (safe.strip(". ") or "file")
        path.touch(mode=0o600)
        return path

    def files(self) -> list[Path]:
        return sorted(self._path.glob("[0-9][0-9][0-9][0-9]/*"))

    def read_json(self, name: str) -> Any:
        """What `write_json` stored under that name, or None."""
        with suppress(FileNotFoundError):
            return json.loads((self._path / f"{name}.json").read_bytes())
        return None

    def write_json(self, name: str, value: Any) -> None:
        replace_file(self._path / f"{name}.json", json.dumps(value).encode())

    def mark_as_download(self) -> None:
        (self._path / _DOWNLOAD).touch(mode=0o600)

    def delete(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)


class Uploads:
    def __init__(self, folder: ShopFolder) -> None:
        self._folder = folder
        self._path = folder.uploads_path

    def create(self) -> Upload:
        return Upload(self._folder.new_folder(self._path.name))

    def find(self, id: str) -> Upload | None:
        return Upload(self._path / id) if re.fullmatch(_ID, id) and (self._path / id).is_dir() else None

    def get(self, id: str) -> Upload:
        upload = self.find(id)
        if upload is None:
            raise RegularsError(
                "That file is no longer here: it was imported, discarded, "
                f"or left for more than {KEPT_SECONDS // 3600} hours."
            )
        return upload

    def delete_downloads(self) -> None:
        """Delete what was made from the shop's results. Files that wait to be imported stay."""
        for mark in list(self._path.glob(f"*/{_DOWNLOAD}")):
            Upload(mark.parent).delete()

    def delete_expired(self) -> None:
        """Delete the uploads that have not changed for `KEPT_SECONDS`."""
        for path in self._path.glob("*"):
            with suppress(OSError):
                if re.fullmatch(_ID, path.name) and time.time() - path.stat().st_mtime >= KEPT_SECONDS:
                    Upload(path).delete()

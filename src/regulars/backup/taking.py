"""Takes a backup. It waits for an import, a build or `forget`; the server goes on answering and taking postings."""

import glob
from datetime import UTC, datetime
from pathlib import Path

from regulars.campaigns.running import pause_without_sending
from regulars.connectors.connections import connected
from regulars.connectors.kinds import find_kind
from regulars.errors import RegularsError
from regulars.store.archive import write_archive
from regulars.store.database.copying import copy_without_credentials
from regulars.store.folder import ShopFolder
from regulars.store.writing import remove_unfinished, replacing, sync


def backup_name(folder: ShopFolder) -> str:
    return f"{folder.path.name}-backup-{datetime.now(UTC):%Y-%m-%d-%H%M%S}.zip"


def take_backup(folder: ShopFolder, path: Path) -> Path:
    """`path` is the file, or the folder for it."""
    folder.database()
    if path.is_dir():
        path, pattern = path / backup_name(folder), f"{glob.escape(folder.path.name)}-backup-*.zip"
    else:
        pattern = glob.escape(path.name)
    if path.suffix.lower() != ".zip" or path.resolve() == folder.rates_path.resolve():
        raise RegularsError(
            f"Cannot write a backup to {path}. Name a folder, or a new file that ends in .zip."
        )
    with folder.write_lock(), folder.scratch() as scratch:
        remove_unfinished(path.with_name(pattern))
        copy, taken_at = ShopFolder(scratch, {}), datetime.now(UTC)
        connections = [find_kind(name).title for name in connected(folder)]
        copy_without_credentials(folder.manifest, copy.manifest)
        about = {
            "taken_at": taken_at.isoformat(timespec="seconds"),
            "connections": connections,
            "campaigns": pause_without_sending(copy),
        }
        copy.manifest.execute("VACUUM")  # or the free pages would still hold what was deleted
        with replacing(path) as file:
            write_archive(file, folder, copy.manifest.path, about)
    sync(path.resolve().parent)
    return path

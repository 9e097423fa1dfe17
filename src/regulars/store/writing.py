"""Writes files so that nobody sees half of one, and says so when the disk is full."""

import errno
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from regulars.errors import RegularsError, StorageError

Guard = Callable[[], AbstractContextManager[object]]

# Polars, Arrow and XlsxWriter each raise an error of their own, which only quotes the system's words.
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_NO_ROOM += [
    "Invalid thrift: transport error"
]  # all that Polars says if a Parquet file's metadata does not fit


def no_room(path: Path, cause: object) -> StorageError:
    return StorageError(
        f"The disk has no room for {path} ({cause}). Nothing is damaged. Free some space, and try again."
    )


@contextmanager
def explaining_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = next((words for words in _NO_ROOM if words in str(error)), None)
        if cause is None or isinstance(error, RegularsError):
            raise
        raise no_room(path, cause) from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """The name to write under, in a draft or scratch folder. A cluster may kill a task, or run it twice."""
    unfinished = path.with_name(f"{uuid.uuid4().hex}.unfinished")
    yield unfinished
    unfinished.replace(path)


def replace_file(path: Path, content: bytes, guard: Guard = nullcontext) -> None:
    with replacing(path, guard) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, guard: Guard = nullcontext) -> Iterator[BinaryIO]:
    """For a file that users see. It is private to its owner, and on disk when the block ends.

    The finished file takes its place within the `guard`, which may refuse it.
    """
    if not path.parent.is_dir():
        raise RegularsError(f"Cannot write {path}: there is no folder {path.parent}.")
    with explaining_full_disk(path):
        if path.exists() and not path.is_file():
            with guard():  # a pipe may be slow, so the guard is not held while it is written
                pass
            with path.open("wb") as file:  # a pipe or a device is written to, never replaced
                yield file
            return
        path = path.resolve()
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            with guard():
                Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)


def remove_unfinished(path: Path) -> None:
    """What a process left that was killed while `replacing` this file."""
    for leftover in path.parent.glob(f".{path.name}.{'?' * 8}"):
        leftover.unlink(missing_ok=True)


def sync(path: Path) -> None:
    if path.is_dir() and os.name == "nt":
        return  # Windows cannot open a folder
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""Named tables and arrays in a build's folder, or in a scratch folder."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.messages import Action, Message
from regulars.store.checksums import Checksums, reading
from regulars.store.writing import atomic_path

Arrays = Mapping[str, NDArray[Any]]
Nested = TypeVar("Nested")

REBUILD = Message("Make it again with ", Action("build"), ".")
# A look-up uses a few pages of a large shop's portraits, and must not wait for all of them to be read.
_TRUSTED_TABLE_BYTES = 2**24


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Polars would take a `*` or an `=` in the path for a pattern or a partition."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    """As one row group, since each group's dictionaries would be looked up again when it is read."""
    with atomic_path(path) as unfinished:
        table.write_parquet(
            unfinished, compression="lz4", statistics=False, row_group_size=max(table.height, 1)
        )


class Files:
    """Reads and writes one folder. A file that has a checksum is checked against it when it is read."""

    def __init__(self, path: Path, checksums: Checksums | None = None) -> None:
        self._path = path
        self._checksums = checksums or {}

    def folder(self, name: str) -> "Files":
        inside = {file.removeprefix(f"{name}/"): self._checksums[file] for file in self._listed_in(name)}
        return Files(self._path / name, inside)

    def new_folder(self, name: str) -> "Files":
        (self._path / name).mkdir()
        return self.folder(name)

    def link_folder(self, name: str, parent: Path) -> None:
        """Hard-links a folder's files under `parent`, after checking them for damage."""
        (parent / name).mkdir()
        for file in self._listed_in(name):
            with self._reading(file):
                (parent / file).parent.mkdir(parents=True, exist_ok=True)
            try:
                (parent / file).hardlink_to(self._path / file)
            except OSError:  # not every file system has links
                shutil.copyfile(self._path / file, parent / file)

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        write_parquet(self._path / f"{name}.parquet", table)

    def table(self, name: str) -> pl.DataFrame:
        with self._reading(file := f"{name}.parquet"):
            return pl.read_parquet(self._path / file, glob=False, hive_partitioning=False)

    def write_mapped_table(self, name: str, table: pl.DataFrame) -> None:
        with atomic_path(self._path / f"{name}.arrow") as path:
            table.rechunk().write_ipc(path, record_batch_size=max(table.height, 1))

    def mapped_table(self, name: str) -> pl.DataFrame:
        """A memory-mapped table: the system reads the pages that are used, and drops them when memory is short."""
        import pyarrow

        with self._reading(file := f"{name}.arrow", _TRUSTED_TABLE_BYTES):
            mapped = pyarrow.ipc.open_file(pyarrow.memory_map(str(self._path / file))).read_all()
            return cast(pl.DataFrame, pl.from_arrow(mapped, rechunk=False))

    def write_blocks(self, name: str, table: pl.DataFrame, rows: int) -> None:
        """Compressed, in blocks of so many rows that can be read singly."""
        with atomic_path(self._path / f"{name}.arrow") as path:
            table.rechunk().write_ipc(
                path, compression="lz4", record_batch_size=rows, compat_level=pl.CompatLevel.oldest()
            )

    def blocks(self, name: str, key: str) -> Callable[[list[int], NDArray[Any]], pl.DataFrame]:
        """Maps the file. The function reads some blocks' rows whose `key` has one of some values.

        Categoricals come as strings.
        """
        import pyarrow

        with self._reading(file := f"{name}.arrow", _TRUSTED_TABLE_BYTES):
            options = pyarrow.ipc.IpcReadOptions(use_threads=False)
            reader = pyarrow.ipc.open_file(pyarrow.memory_map(str(self._path / file)), options=options)
        # Polars would convert a categorical's whole dictionary for each block.
        plain = pyarrow.schema((f.name, getattr(f.type, "value_type", f.type)) for f in reader.schema)

        def read(numbers: list[int], values: NDArray[Any]) -> pl.DataFrame:
            batches = map(reader.get_batch, numbers)
            found = [batch.filter(np.isin(batch[key].to_numpy(), values, kind="sort")) for batch in batches]
            return pl.DataFrame(pyarrow.Table.from_batches(found).cast(plain).combine_chunks())

        return read

    def remove_mapped_table(self, name: str) -> None:
        (self._path / f"{name}.arrow").unlink()

    def write_arrays(self, name: str, arrays: Arrays) -> None:
        (self._path / name).mkdir(exist_ok=True)
        for key, array in arrays.items():
            with atomic_path(self._path / name / f"{key}.npy") as path, path.open("wb") as file:
                # Given the file itself, NumPy does not say why a write failed.
                np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)

    def arrays(self, name: str) -> Arrays:
        """Memory-mapped. Copy-on-write, because Numba would compile again for read-only arrays."""
        files = self._listed_in(name)
        if not self._checksums:  # a draft
            with self._reading(name):
                files = [f"{name}/{path.name}" for path in (self._path / name).iterdir()]
        return {Path(file).stem: self._array(file) for file in files if file.endswith(".npy")}

    def _listed_in(self, folder: str) -> list[str]:
        return [file for file in self._checksums if file.startswith(f"{folder}/")]

    def _array(self, file: str) -> NDArray[Any]:
        with self._reading(file):
            return np.asarray(np.load(self._path / file, mmap_mode="c"))

    def _reading(self, file: str, trusted_from: int | None = None) -> AbstractContextManager[None]:
        return reading(self._path / file, self._checksums.get(file), REBUILD, trusted_from=trusted_from)


def flattened(value: Any, name: str) -> Arrays:
    """The arrays in a named tuple, however nested, under names such as `name-field-field`."""
    if not isinstance(value, tuple):
        return {name: np.asarray(value)}
    parts = (flattened(part, f"{name}-{field}") for field, part in value._asdict().items())  # type: ignore[attr-defined]
    return {key: array for part in parts for key, array in part.items()}


def restored(kind: type[Nested], arrays: Arrays, name: str) -> Nested:
    """The inverse of `flattened`."""

    def part(field: str, annotation: Any) -> Any:
        return arrays[field] if field in arrays else restored(annotation, arrays, field)

    return kind(*(part(f"{name}-{field}", annotation) for field, annotation in get_type_hints(kind).items()))

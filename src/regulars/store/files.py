"""Named tables and arrays in a build's folder, or in a scratch folder."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.errors import StorageError

Arrays = Mapping[str, NDArray[Any]]

_REBUILD = "Run `regulars build` to make it again."


@contextmanager
def reading(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.ComputeError, OSError, ValueError, EOFError) as error:
        raise StorageError(f"The stored file {path} is missing or damaged ({error}). {remedy}") from None


@contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[Path]:
    """The name to write under. A cluster may kill a task, or run it twice at once."""
    unfinished = path.with_name(f"{uuid.uuid4().hex}.unfinished")
    yield unfinished
    unfinished.replace(path)


class Files:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        with whole_or_not_at_all(self._path / f"{name}.parquet") as path:
            table.write_parquet(path, compression="lz4", statistics=False)

    def table(self, name: str) -> pl.DataFrame:
        path = self._path / f"{name}.parquet"
        with reading(path, _REBUILD):
            return pl.read_parquet(path, glob=False, hive_partitioning=False)

    def write_mapped_table(self, name: str, table: pl.DataFrame) -> None:
        with whole_or_not_at_all(self._path / f"{name}.arrow") as path:
            table.rechunk().write_ipc(path, record_batch_size=max(table.height, 1))

    def mapped_table(self, name: str) -> pl.DataFrame:
        """It takes no memory of its own: the system reads what is used, and drops it when room is short."""
        import pyarrow

        path = self._path / f"{name}.arrow"
        with reading(path, _REBUILD):
            mapped = pyarrow.ipc.open_file(pyarrow.memory_map(str(path))).read_all()
            return cast(pl.DataFrame, pl.from_arrow(mapped, rechunk=False))

    def remove_mapped_table(self, name: str) -> None:
        (self._path / f"{name}.arrow").unlink()

    def write_arrays(self, name: str, arrays: Arrays) -> None:
        (self._path / name).mkdir(exist_ok=True)
        for key, array in arrays.items():
            with whole_or_not_at_all(self._path / name / f"{key}.npy") as path, path.open("wb") as file:
                np.save(file, array, allow_pickle=False)

    def arrays(self, name: str) -> Arrays:
        """Memory-mapped. Copy-on-write, because Numba would compile again for read-only arrays."""
        with reading(self._path / name, _REBUILD):
            paths = [path for path in (self._path / name).iterdir() if path.suffix == ".npy"]
            return {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in paths}

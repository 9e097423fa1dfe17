"""Named tables and arrays in a build's folder, or in a scratch folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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


class Files:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        table.write_parquet(self._path / f"{name}.parquet", compression="lz4", statistics=False)

    def table(self, name: str) -> pl.DataFrame:
        path = self._path / f"{name}.parquet"
        with reading(path, _REBUILD):
            return pl.read_parquet(path, glob=False, hive_partitioning=False)

    def write_arrays(self, name: str, arrays: Arrays) -> None:
        (self._path / name).mkdir()
        for key, array in arrays.items():
            np.save(self._path / name / f"{key}.npy", array, allow_pickle=False)

    def arrays(self, name: str) -> Arrays:
        """Memory-mapped. Copy-on-write, because Numba would compile again for read-only arrays."""
        with reading(self._path / name, _REBUILD):
            return {
                path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in (self._path / name).iterdir()
            }

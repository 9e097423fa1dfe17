"""Puts a table that was written in pieces into order of customer, with only a piece's worth in memory."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from regulars.store.files import Files

_MARKS_PER_PIECE = 200


def write_run(files: Files, name: str, piece: int, table: pl.DataFrame) -> list[str]:
    """Store rows that are in order of `customer_id`. Returns evenly spaced ids, for `SortedRuns.of`."""
    files.write_mapped_table(f"{name}-{piece}", table)
    rows = np.linspace(0, table.height - 1, min(_MARKS_PER_PIECE, table.height)).astype(np.int64)
    return table["customer_id"].gather(rows).to_list()


def sorted_by_text(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """On one thread, which takes a third of the processor time and is no slower."""
    return table.sort(column, maintain_order=True, multithreaded=False)


def look_up(table: pl.DataFrame, keys: pl.Series) -> pl.Series:
    """In a table of two columns that is sorted by the first, the second's value for each key, or null."""
    sorted_keys, values = table
    if table.is_empty() or keys.is_empty():
        return values.clear(len(keys))
    at = sorted_keys.search_sorted(keys).clip(upper_bound=table.height - 1)
    return values.gather(at).set(sorted_keys.gather(at).ne_missing(keys), None)


def look_up_one(table: pl.DataFrame, key: str) -> str | None:
    sorted_keys, values = table
    at = bisect_left(sorted_keys, key)
    return values[at] if at < table.height and sorted_keys[at] == key else None


@dataclass(frozen=True)
class SortedRuns:
    """Sorted pieces of a table, read back as one sorted range of ids at a time. There is a range for each piece."""

    files: Files
    name: str
    firsts: list[str]  # of each range

    @classmethod
    def of(cls, files: Files, name: str, marks: Iterable[list[str]]) -> "SortedRuns":
        by_piece = list(marks)
        ids = sorted(id for piece in by_piece for id in piece) or [""]
        cuts = [ids[len(ids) * at // len(by_piece)] for at in range(1, len(by_piece))]
        return cls(files, name, ["", *cuts])

    def __len__(self) -> int:
        return len(self.firsts)

    def range(self, number: int) -> pl.DataFrame:
        parts = []
        for piece in range(len(self)):
            table = self.files.mapped_table(f"{self.name}-{piece}")
            ids = table["customer_id"]
            start, stop, *_ = *(bisect_left(ids, id) for id in self.firsts[number : number + 2]), None
            parts.append(table[start:stop])
        return sorted_by_text(pl.concat(parts), "customer_id") if len(parts) > 1 else parts[0]

    def remove(self) -> None:
        for piece in range(len(self)):
            self.files.remove_mapped_table(f"{self.name}-{piece}")

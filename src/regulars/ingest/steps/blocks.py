"""One task's rows, each in the slot of the task that will read it: in memory, or in a scratch file."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from regulars.schema import TEXT

_OFFSET = np.dtype("<u8")
_CODES_OF = "\x00codes of "  # before the name of a categorical column that is written without its texts
MOST_KEPT_TEXTS = 8_000_000  # about 650 MB


@dataclass(frozen=True)
class MemoryBlock:
    frame: pl.DataFrame
    slot_of_row: pl.Series | pl.Expr | None  # None for a single slot

    def rows(self, slot: int) -> pl.DataFrame | None:
        rows = self.frame if self.slot_of_row is None else self.frame.filter(self.slot_of_row == slot)
        return rows if rows.height else None

    def all_rows(self) -> pl.DataFrame | None:
        return self.frame


@dataclass(frozen=True)
class FileBlock:
    """The file holds where each slot begins and the last one ends, followed by the slots' rows as Arrow."""

    path: Path
    slots: int

    @classmethod
    def write(
        cls, scratch: Path, rows: pl.DataFrame, to: pl.Series | pl.Expr | None, slots: int
    ) -> "FileBlock":
        by_slot = (
            {(0,): rows}
            if to is None
            else rows.with_columns(slot=to).partition_by("slot", as_dict=True, include_key=False)
        )
        block = cls(scratch / uuid.uuid4().hex, slots)
        block.fill(by_slot.pop((slot,), None) for slot in range(slots))
        return block

    def fill(self, slots: Iterable[pl.DataFrame | None]) -> None:
        with self.path.open("wb", buffering=0) as file:
            offsets = [file.seek((self.slots + 1) * _OFFSET.itemsize)]
            for rows in slots:
                if rows is not None and rows.height:
                    # In the oldest layout, a slot does not carry along the text of the rows that it was cut from.
                    rows.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
                offsets.append(file.tell())
            file.seek(0)
            file.write(np.array(offsets, _OFFSET).tobytes())

    def rows(self, slot: int) -> pl.DataFrame | None:
        with self.path.open("rb") as file:
            file.seek(slot * _OFFSET.itemsize)
            start, end = np.frombuffer(file.read(2 * _OFFSET.itemsize), _OFFSET).tolist()
            file.seek(start)
            return _decoded(pl.read_ipc_stream(file.read(end - start))) if end > start else None

    def all_rows(self) -> pl.DataFrame | None:
        return stacked(map(self.rows, range(self.slots)))


Block = MemoryBlock | FileBlock


class KeptTexts:
    """Lets the blocks that this process both writes and reads hold categorical columns as bare codes.

    Writing the texts and looking them up again is most of what a block costs. While any categorical column lives,
    Polars keeps every text with its code. So the texts take ever more memory, and are let go once they are too many.
    """

    def __init__(self) -> None:
        self._keeper: pl.Series | None = pl.Series(dtype=TEXT)
        self._blocks: list[FileBlock] = []
        self._are_too_many = False

    def write(
        self, scratch: Path, rows: pl.DataFrame, to: pl.Series | pl.Expr | None, slots: int
    ) -> FileBlock:
        if self._keeper is None:
            return FileBlock.write(scratch, rows, to, slots)
        codes = [column.to_physical() for column in rows if column.dtype == TEXT]
        if any((column >= MOST_KEPT_TEXTS).any() for column in codes):
            self._are_too_many = True
        coded = rows.with_columns(codes).rename({column.name: _CODES_OF + column.name for column in codes})
        self._blocks.append(block := FileBlock.write(scratch, coded, to, slots))
        return block

    def limit(self) -> None:
        """If the texts are too many, writes them into the blocks. Call while no task is running."""
        if not self._are_too_many:
            return
        while self._blocks:
            if (block := self._blocks.pop()).path.exists():
                block.fill(list(map(block.rows, range(block.slots))))
        self._keeper = None


def _decoded(rows: pl.DataFrame) -> pl.DataFrame:
    names = {name: name.removeprefix(_CODES_OF) for name in rows.columns if name.startswith(_CODES_OF)}
    return rows.with_columns(pl.col(list(names)).cat.to(TEXT)).rename(names) if names else rows


def each_of(blocks: Iterable[Block], slot: int) -> Iterator[pl.DataFrame]:
    return (rows for block in blocks if (rows := block.rows(slot)) is not None)


def receive(blocks: Iterable[Block], slot: int) -> pl.DataFrame | None:
    return stacked(each_of(blocks, slot))


def stacked(frames: Iterable[pl.DataFrame | None]) -> pl.DataFrame | None:
    found = [frame for frame in frames if frame is not None]
    return (
        pl.concat(found, how="diagonal_relaxed", rechunk=True) if len(found) > 1 else next(iter(found), None)
    )


def sorted_by(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    return rows if rows[name].is_sorted() else rows.sort(name, maintain_order=True)


def discard(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, FileBlock):
            block.path.unlink(missing_ok=True)

"""How rows get from the tasks of one step to those of the next: through files in the shop's scratch folder.

A task writes one file for all who will read from it, under a name that no other attempt has. Only the files of
attempts that finished are ever named to a reader.
"""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

_OFFSET = np.dtype("<u8")


@dataclass(frozen=True)
class Parcel:
    """Where each slot begins and the last one ends, followed by the slots' rows as Arrow."""

    path: Path
    slots: int

    def rows(self, slot: int) -> pl.DataFrame | None:
        with self.path.open("rb") as file:
            file.seek(slot * _OFFSET.itemsize)
            start, end = np.frombuffer(file.read(2 * _OFFSET.itemsize), _OFFSET).tolist()
            file.seek(start)
            return pl.read_ipc_stream(file.read(end - start)) if end > start else None


def send(scratch: Path, rows: pl.DataFrame, to: pl.Series | pl.Expr | int, slots: int) -> Parcel:
    """`to` gives each row's slot. Within a slot, rows keep their order."""
    slot = pl.lit(to) if isinstance(to, int) else to
    by_slot = rows.with_columns(slot=slot).partition_by("slot", as_dict=True, include_key=False)
    parcel = Parcel(scratch / uuid.uuid4().hex, slots)
    with parcel.path.open("wb", buffering=0) as file:
        offsets = [file.seek((slots + 1) * _OFFSET.itemsize)]
        for number in range(slots):
            if (found := by_slot.pop((number,), None)) is not None:
                # In the oldest layout, a slot does not carry along the text of the rows that it was cut from.
                found.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
            offsets.append(file.tell())
        file.seek(0)
        file.write(np.array(offsets, _OFFSET).tobytes())
    return parcel


def each_of(parcels: Iterable[Parcel], slot: int) -> Iterator[pl.DataFrame]:
    return (rows for parcel in parcels if (rows := parcel.rows(slot)) is not None)


def receive(parcels: Iterable[Parcel], slot: int) -> pl.DataFrame | None:
    return stacked(each_of(parcels, slot))


def unpack(parcel: Parcel) -> pl.DataFrame | None:
    return stacked(rows for slot in range(parcel.slots) if (rows := parcel.rows(slot)) is not None)


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
    found = list(frames)
    return pl.concat(found, how="diagonal_relaxed", rechunk=True) if found else None


def discard(parcels: Iterable[Parcel]) -> None:
    for parcel in parcels:
        parcel.path.unlink(missing_ok=True)


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    """For what outlasts a task: while any categorical column lives, Polars keeps every text that one has had."""
    return frame.with_columns(pl.col(pl.Categorical).cast(pl.String))

"""The changes of segment, summed up."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from regulars.customers.movement import NO_CUSTOMER

_SHOWN = 5


@dataclass(frozen=True)
class Moves:
    changed: int
    arrived: int
    largest: list[dict[str, Any]]


def moves(movement: pl.DataFrame | None) -> Moves | None:
    """None where nobody was a customer at the start."""
    if movement is None:
        return None
    known = movement.filter(pl.col("from_segment") != NO_CUSTOMER)
    if known.is_empty():
        return None
    changed = known.filter(pl.col("from_segment") != pl.col("to_segment"))
    arrived = int(movement["customers"].sum()) - int(known["customers"].sum())
    return Moves(int(changed["customers"].sum()), arrived, changed.head(_SHOWN).to_dicts())

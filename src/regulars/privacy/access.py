"""All that a shop holds on a customer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from regulars.audiences.portrait import portrait_of
from regulars.audiences.selection import library_of
from regulars.errors import RegularsError
from regulars.pipeline.snapshot import Snapshot
from regulars.privacy.person import Person, database_rows, known_person
from regulars.schema import from_money
from regulars.store.folder import ShopFolder
from regulars.store.imports import LINES

_MONEY = "^(amount|discount|refund|cost|paid)$"


@dataclass(frozen=True)
class PersonSummary:
    """Enough to recognise someone before they are forgotten."""

    id: str
    keys: list[str]
    names: list[str]
    orders: int
    last_order_at: datetime | None


def summary_of(folder: ShopFolder, customer: str) -> PersonSummary:
    person = _required_person(folder, customer)
    lines = person.tables[LINES].filter(~pl.any_horizontal("credit", "replaced"))
    names = person.tables["contacts"]["customer_name"].drop_nulls().unique(maintain_order=True).to_list()
    orders = lines.select(pl.col("order_key").n_unique(), pl.max("ordered_at")).row(0)
    return PersonSummary(person.id, person.keys, names or person.names, *orders)


def customer_data(folder: ShopFolder, snapshot: Callable[[], Snapshot], customer: str) -> dict[str, Any]:
    """`snapshot` is called only for someone with a sale: a shop without any cannot be built."""
    person = _required_person(folder, customer)
    tables = {
        name: table.drop("order_key", "shard_hash", "imported_at", strict=False)
        .with_columns(from_money(pl.col(_MONEY)))
        .to_dicts()
        for name, table in person.tables.items()
    }
    for line in tables[LINES]:
        line["attributes"] = json.loads(line["attributes"] or "{}")
    has_sales = person.tables[LINES].filter(~pl.any_horizontal("void", "credit", "replaced")).height
    return {
        "customer_id": person.id,
        "known_as": person.keys,
        "audiences": [],
        **(_results_on(snapshot(), person) if has_sales else {}),
        **tables,
        **database_rows(folder, person),
    }


def as_json(data: dict[str, Any]) -> bytes:
    """`customer_data` as a file."""
    return (json.dumps(data, indent=2, ensure_ascii=False, default=lambda at: at.isoformat()) + "\n").encode()


def _required_person(folder: ShopFolder, customer: str) -> Person:
    folder.database()
    person = known_person(folder, customer)
    if person is None:
        raise RegularsError(f"The shop holds nothing on {customer!r}.")
    return person


def _results_on(snapshot: Snapshot, person: Person) -> dict[str, Any]:
    """The portrait and audiences."""
    row = next((row for key in (person.id, *person.keys) if (row := snapshot.row_of(key)) is not None), None)
    if row is None:
        return {}
    id, library = snapshot.portraits["customer_id"][row], library_of(snapshot)
    working = library.audience_table().filter(pl.col("problem").is_null()).select("audience", "expression")
    audiences = [name for name, expression in working.rows() if library.where(expression)[row]]
    return {"customer_id": id, **portrait_of(snapshot, id), "audiences": audiences}

"""Makes a row for each item that a row holds. Presets use these too."""

import re
from collections.abc import Callable, Iterable, Mapping

import polars as pl

from regulars.ingest.readers.table import ROW, Table
from regulars.reference.words import fold

Slots = dict[int, dict[str, str]]  # for each item's number, its header for each header without the number

_NUMBERED = re.compile(r"(\D*?)[\s_.#(\[-]*([0-9]{1,3})(?:st|nd|rd|th)?[)\]]?(\D*)")


def numbered_slots(header: Iterable[str], is_of_an_item: Callable[[str], bool]) -> Slots:
    """Finds columns such as "Item 1", "Qty 1", "Item 2" and "Qty 2". The first may lack its number."""
    spelled: dict[str, str] = {}
    series: dict[str, dict[int, str]] = {}
    for name in header:
        parts = _NUMBERED.fullmatch(name)
        stem = (parts[1] + parts[3]).strip(" _.-:") if parts else name
        series.setdefault(spelled.setdefault(fold(stem), stem), {})[int(parts[2]) if parts else -1] = name
    series = {
        stem: found for stem, found in series.items() if max(found) >= 0 and stem and is_of_an_item(stem)
    }
    # Headers that a file repeats were numbered by their position, so only their order counts.
    by_order = len({len(found) for found in series.values()}) == 1
    slots: Slots = {}
    for stem, found in series.items():
        for place, number in enumerate(sorted(found)):
            slots.setdefault(place if by_order else abs(number), {})[stem] = found[number]
    return dict(sorted(slots.items()))


def unpack_slots(table: Table, slots: Slots, is_filled: pl.Expr | None = None) -> Table:
    """A row for each slot that `is_filled`, by default with anything, under the headers without their numbers."""
    if not slots:
        return table
    items = pl.concat(
        (
            table.cells.select(ROW, **{stem: table.text(name) for stem, name in slot.items()})
            for slot in slots.values()
        ),
        how="diagonal",
    )
    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null()) if is_filled is None else is_filled
    return _with_items(
        table, items.filter(filled), [name for slot in slots.values() for name in slot.values()]
    )


def unpack_lists(table: Table, lists: Mapping[str, pl.Expr | pl.Series]) -> Table:
    """A row for each place in these lists, which are equally long within a row."""
    items = table.cells.select(ROW, **lists).filter(pl.col(next(iter(lists))).list.len() > 0)
    return _with_items(table, items.explode(list(lists)), [])


def labelled(item: pl.Expr, label: str, until: str) -> pl.Expr:
    """The value in an item such as "name:Mug|quantity:2". `label` and `until` are regular expressions."""
    return item.str.extract(rf"(?s){label}\s*(.*?)\s*(?:{until}|$)").replace("", None)


def _with_items(table: Table, items: pl.DataFrame, packed: list[str]) -> Table:
    """A row without items stays, so that the account can say what became of it."""
    others = table.cells.drop(*{*packed, *items.columns} - {ROW}, strict=False)
    return table.with_cells(others.join(items, on=ROW, how="left", maintain_order="left_right"))

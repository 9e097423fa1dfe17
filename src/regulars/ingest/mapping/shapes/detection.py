"""Finds a table's shape in its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import CUSTOMER_FIELDS, PRODUCT_FIELDS, headers_in
from regulars.ingest.mapping.header_words import Fit, fits, is_about_something_else, meanings
from regulars.ingest.mapping.recognition import Columns, usual_columns, vague_headers
from regulars.ingest.mapping.sample import Sample
from regulars.ingest.mapping.shapes.item_lists import SEPARATORS, ListStyle, find_style
from regulars.ingest.mapping.shapes.unpacking import Slots, numbered_slots, unpack_lists, unpack_slots
from regulars.ingest.readers.table import ROW, Table
from regulars.reference.words import fold

_NUMBERS = {"quantity", "unit_price", "line_total"}
_OF_AN_ITEM = {*PRODUCT_FIELDS, *_NUMBERS, "discount", "discount_rate", "unit_cost"}
_FEWEST_CONTINUING = 0.05  # of the rows; fewer are more likely to have lost their date


@dataclass(frozen=True)
class NumberedColumns:
    """Item 1, Qty 1, Price 1, Item 2, ..."""

    slots: Slots
    columns: Mapping[str, str]  # of the fields that each item has for itself
    description = "numbered columns"

    @property
    def headers(self) -> set[str]:
        return {stem for slot in self.slots.values() for stem in slot}

    def unpack(self, table: Table) -> Table:
        named = [pl.col(h).is_not_null() for name, h in self.columns.items() if name in PRODUCT_FIELDS]
        # A form may fill its unused slots with zeros, or with a quantity of 1.
        numbers = [pl.col(h).str.contains("[1-9]") for name, h in self.columns.items() if name in _NUMBERS]
        is_priced = not self.columns.keys().isdisjoint(_NUMBERS - {"quantity"})
        return unpack_slots(
            table, self.slots, pl.any_horizontal(*named, pl.all_horizontal(is_priced, *numbers))
        )


@dataclass(frozen=True)
class ListedItems:
    """A cell such as "2x Green tea, 1x Mug"."""

    header: str
    style: ListStyle
    columns: Mapping[str, str]
    description = "lists of items"

    @property
    def headers(self) -> set[str]:
        return set(self.columns.values())

    def unpack(self, table: Table) -> Table:
        cells = table.cells.select(table.text(self.header)).to_series()
        distinct = cells.drop_nulls().unique()
        lists = [self.style.items(cell) for cell in distinct]
        prices = [[item.price for item in items] for items in lists]
        parts: dict[str, list[list[Any]]] = {
            "quantity": [[item.units or "1" for item in items] for items in lists],
            "unit_price": prices,
            "line_total": prices,
        }
        names = [[item.name for item in items] for items in lists]
        found = pl.DataFrame(
            pl.Series(header, parts.get(name, names), pl.List(pl.String))
            for name, header in self.columns.items()
        )
        rows = cells.to_frame(ROW).join(
            found.with_columns(distinct.alias(ROW)), on=ROW, how="left", maintain_order="left"
        )
        return unpack_lists(table, {header: rows[header] for header in found.columns})


@dataclass(frozen=True)
class ParallelLists:
    """Cells such as "Mug; Tea", "2; 1" and "7.50; 4.00"."""

    separator: str
    headers: set[str]
    columns: Mapping[str, str]
    description = "lists of items"

    def unpack(self, table: Table) -> Table:
        lists = {
            header: table.text(header).str.replace_all(self.separator, "\x00").str.split("\x00")
            for header in sorted(self.headers)
        }
        lengths = [parts.list.len() for parts in lists.values()]
        uneven = table.cells.filter(pl.min_horizontal(lengths) != pl.max_horizontal(lengths))
        if uneven.height:
            raise RegularsError(
                f"{table.name}, row {uneven[ROW][0]}: the lists under {', '.join(lists)} differ in length."
            )
        blanks = pl.lit(None, pl.String).repeat_by(pl.max_horizontal(lengths))
        return unpack_lists(table, {header: parts.fill_null(blanks) for header, parts in lists.items()})


Packing = NumberedColumns | ListedItems | ParallelLists


def find_packing(sample: Sample, columns: Columns, mapped: Mapping[str, str]) -> Packing | None:
    """How rows hold several items, if they do. `columns` are those that the table has as it is."""
    if "ordered_at" not in columns:
        return None
    return (
        _numbered_columns(sample, columns)
        or _parallel_lists(sample)
        or _listed_items(sample, columns, mapped)
    )


def continuing_rows(sample: Sample, columns: Columns) -> dict[int, bool]:
    """The places of the rows that name a product and go on with the order above.

    True marks those that `keys.with_numbers_from_above` cannot join to it, in a chunk by itself.
    """
    products = [sample.texts(columns[name][0]) for name in PRODUCT_FIELDS if name in columns]
    keys = [sample.texts(columns[name][0]) for name in ("order_id", "ordered_at") if name in columns]
    if not products or "ordered_at" not in columns:
        return {}
    people = [sample.texts(columns[name][0]) for name in CUSTOMER_FIELDS if name in columns]
    found, first = {}, 0
    for at in range(1, len(keys[0])):
        is_same = all(texts[at] in (None, texts[first]) for texts in (*keys, *people))
        is_numbered = "order_id" in columns and keys[0][at] is not None
        # Guests of one day share a blank customer, but no order.
        is_of_one_person = keys[-1][at] is None or any(texts[at] or texts[first] for texts in people)
        if (
            not is_same
            or not keys[0][first]
            or not (is_numbered or (keys[0][at] is None and is_of_one_person))
        ):
            first = at
        elif any(texts[at] for texts in products):
            found[at] = not is_numbered and (len(keys) == 1 or any(t[at] for t in (*keys, *people)))
    return found if len(found) >= _FEWEST_CONTINUING * len(keys[0]) else {}


def _is_of_an_item(stem: str) -> bool:
    """Also if the header is too doubtful to name a field. That is asked about once the items are unpacked."""
    return bool(_item_field(stem)) or any(fits(stem).get(name) == Fit.DOUBTFUL for name in _NUMBERS)


def _item_fields(stems: Iterable[str]) -> dict[str, str]:
    """The fields that just one of these headers names. The others are left to the usual recognition."""
    fields = {stem: name for stem in stems if (name := _item_field(stem))}
    rivals = Counter(fields.values())
    return {name: stem for stem, name in fields.items() if rivals[name] == 1 or name in PRODUCT_FIELDS}


@lru_cache(4096)
def _item_field(stem: str) -> str | None:
    named = [name for name, fit in fits(stem).items() if fit <= Fit.QUALIFIED and name in _OF_AN_ITEM]
    usual = [name for name in usual_columns([stem], "orders", {}) if name in _OF_AN_ITEM]
    return next(iter([*usual, *named]), "line_total" if vague_headers([stem]) else None)


def _numbered_columns(sample: Sample, columns: Columns) -> NumberedColumns | None:
    slots = numbered_slots(sample.header, _is_of_an_item)
    every_stem = list(dict.fromkeys(stem for slot in slots.values() for stem in slot))
    stems = _item_fields(reversed(every_stem))
    if PRODUCT_FIELDS.isdisjoint(stems):
        return None
    # "Description 1" and "Description 2" may describe one product.
    if all(_item_field(stem) in PRODUCT_FIELDS for stem in every_stem):
        packed = {name for slot in slots.values() for name in slot.values()}
        beside = [
            name
            for name in (*PRODUCT_FIELDS, "quantity", "unit_price")
            if columns.get(name, ("",))[0] not in {"", *packed}
        ]
        if beside or len(slots) < 2 or not packed.isdisjoint(stems.values()):
            return None
    if "quantity" not in stems and fold(stems.get("line_total", "")) == "amount":
        amounts = [slot[stems["line_total"]] for slot in slots.values() if stems["line_total"] in slot]
        if "unit_price" in stems or not any(sample.holds(name, "decimal") for name in amounts):
            del stems["line_total"]  # money or units, which is asked
    return NumberedColumns(slots, stems)


def _parallel_lists(sample: Sample) -> ParallelLists | None:
    of_items = {header: set(sample.values(header)) for header in filter(_is_of_an_item, sample.header)}
    for separator in (SEPARATORS[0], r"\s*;\s*", SEPARATORS[2], r",\s+"):
        listed = [h for h, texts in of_items.items() if any(map(re.compile(separator).search, texts))]
        fields = _item_fields(reversed(listed))
        has_numbers = any(_item_field(header) not in PRODUCT_FIELDS for header in listed)
        if has_numbers and not PRODUCT_FIELDS.isdisjoint(fields):
            return ParallelLists(separator, set(listed), fields)
    return None


def _listed_items(sample: Sample, columns: Columns, mapped: Mapping[str, str]) -> ListedItems | None:
    products = {columns[name][0]: name for name in ("product_name", "product_id") if name in columns}
    if not products and PRODUCT_FIELDS.isdisjoint(mapped):
        used = headers_in(columns)
        unused = [h for h in sample.header if h not in used and not is_about_something_else(h)]
        products = dict.fromkeys(unused, "product_name")
    elif len(products) > 1 or "quantity" in mapped:
        return None
    for header, name in products.items():
        cells = sample.values(header)
        style = find_style(cells, is_plural="products" in meanings(header)) if cells else None
        if not style or not _agrees_with_units(sample, header, style, columns):
            continue
        items = [item for cell in cells for item in style.items(cell)]
        if name in columns or any(item.units for item in items):
            price = _field_of_prices(sample, header, style) if all(item.price for item in items) else None
            prices = {price: f"{header} (price)"} if price else {}
            return ListedItems(header, style, {name: header, "quantity": f"{header} (quantity)", **prices})
    return None


def _field_of_prices(sample: Sample, header: str, style: ListStyle) -> str | None:
    """Whether a list's prices are of a unit or of a line: by an @, or by another column that holds their sum."""
    if all("@" in cell for cell in sample.values(header)):
        return "unit_price"
    lists = [style.items(cell or "") for cell in sample.texts(header)]
    sums = {
        "line_total": [sum(_size(item.price) for item in items) for items in lists],
        "unit_price": [sum(_size(item.price) * float(item.units or 1) for item in items) for items in lists],
    }
    agreeing = {
        name: max(
            sum(
                total > 0 and abs(total - _size(text)) < 0.01
                for total, text in zip(totals, sample.texts(h), strict=True)
            )
            for h in sample.header
        )
        for name, totals in sums.items()
    }
    best = max(agreeing, key=lambda name: agreeing[name])
    return best if 2 * agreeing[best] > len(sample.values(header)) else None


def _size(money: str | None) -> float:
    """Roughly, since the file's decimal mark is not decided yet."""
    found = re.fullmatch(r"\D{0,4}([0-9][0-9.,]{0,15}?)(?:[.,]([0-9]{1,2}))?\D{0,4}", money or "")
    return float(f"{re.sub('[.,]', '', found[1])}.{found[2] or 0}") if found else 0


def _agrees_with_units(sample: Sample, header: str, style: ListStyle, columns: Columns) -> bool:
    """A column of quantities must hold each list's sum or length. Otherwise "2 x Socks" is a product's name."""
    if "quantity" not in columns:
        return True
    ones, others = list[bool](), list[bool]()
    for cell, units in zip(sample.texts(header), sample.texts(columns["quantity"][0]), strict=True):
        if cell and units:
            counts = [float(item.units or 1) for item in style.items(cell)]
            sums = {f"{sum(counts):g}", *([str(len(counts))] if len(counts) > 1 else [])}
            (ones if counts == [1] else others).append(units.removesuffix(".0") in sums)
    agreeing = others or ones  # a single unit agrees with any name
    return 2 * sum(agreeing) > len(agreeing)

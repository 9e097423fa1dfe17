"""Decides what a table is and which column holds which field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import polars as pl
from pydantic import BaseModel

from regulars.errors import RegularsError, did_you_mean
from regulars.ingest.fields import BARE_HEADERS, FIELDS, HEADERS, VAGUE_TOTALS, spellings
from regulars.ingest.options import ImportOptions
from regulars.ingest.presets import find_preset
from regulars.ingest.presets.preset import Preset
from regulars.ingest.table import Table
from regulars.ingest.words import fold

PRICE_FIELDS = {"unit_price", "line_total", "order_total", "order_subtotal"}
PRODUCT_FIELDS = {"product_id", "product_name"}
CUSTOMER_FIELDS = {"customer_id", "email", "phone"}


class Choices(BaseModel):
    """What was settled for a layout, and is remembered for the next file like it."""

    map: dict[str, str] = {}
    kind: str | None = None
    source: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    currency: str | None = None
    tax_included: bool | None = None


@dataclass
class Plan:
    table: Table
    kind: str | None
    layout: str  # the same for every file with these headers
    choices: Choices
    columns: dict[str, tuple[str, ...]]
    preset: Preset | None = None
    vague_total: bool = False  # `line_total` has a header such as "Total"
    notes: list[str] = field(default_factory=list)

    def header(self, name: str) -> str | None:
        return self.columns[name][0] if name in self.columns else None

    def has_any(self, names: set[str]) -> bool:
        return not names.isdisjoint(self.columns)

    def guessed(self, name: str) -> bool:
        """Whether only the header's wording speaks for this field."""
        return name in self.columns and self.preset is None and name not in self.choices.map


def make_plan(table: Table, options: ImportOptions, remembered: Mapping[str, Choices]) -> Plan:
    layout = sha256("\n".join(sorted(map(fold, table.header))).encode()).hexdigest()[:16]
    earlier = remembered.get(layout, Choices())
    preset = find_preset(table.header)
    if preset and options.kind not in (None, preset.kind):
        preset = None
    if preset:
        spelled = {fold(name): name for name in preset.headers}
        # Several headers may fold alike; the first takes the preset's spelling.
        renamed = {name: spelled.pop(fold(name)) for name in table.header if fold(name) in spelled}
        table = table.with_cells(
            table.cells.rename({a: b for a, b in renamed.items() if b not in table.header})
        )
        table = preset.prepare(table) if preset.prepare else table

    given = {
        name: found for name, wanted in options.map.items() if (found := _find(table, wanted)) is not None
    }
    kept = {
        name: found
        for name, wanted in earlier.map.items()
        if (found := _find(table, wanted)) is not None and (not found or found not in given.values())
    }
    choices = earlier.model_copy(
        update={
            "map": kept | given,
            "kind": options.kind or earlier.kind,
            "source": options.source,
            "currency": options.currency or (earlier.currency if earlier.source == options.source else None),
            "tax_included": earlier.tax_included if options.tax_included is None else options.tax_included,
        }
    )
    kind = choices.kind or (preset.kind if preset else _likely_kind(table, choices.map))
    plan = Plan(table, kind, layout, choices, _columns(table, kind or "orders", choices.map, preset), preset)
    if kept.keys() - given.keys():
        plan.notes.append(f"Remembered from an earlier file like it: --map for {', '.join(kept)}.")
    if preset:
        plan.notes.extend(preset.notes)
    return plan


def _find(table: Table, wanted: str) -> str | None:
    """The header that the user means. An empty one says that no column holds the field."""
    if not wanted or wanted in table.header:
        return wanted
    return next((name for name in table.header if fold(wanted) and fold(name) == fold(wanted)), None)


def _columns(
    table: Table, kind: str, mapped: Mapping[str, str], preset: Preset | None
) -> dict[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {
        name: (header,) for name, header in mapped.items() if header and name in FIELDS[kind]
    }
    free = [name for name in table.header if name not in mapped.values()]
    if preset:
        declared = {name: tuple(h for h in preset.headers_of(name) if h in free) for name in preset.columns}
        found = {name: headers for name, headers in declared.items() if headers and name not in mapped}
    else:
        found = _recognise(free, kind, [name for name in FIELDS[kind] if name not in mapped])
    if "unit_price" in columns:  # the user's word outranks a total that was only recognised
        found.pop("line_total", None)
    return {name: (columns | found)[name] for name in FIELDS[kind] if name in columns or name in found}


def _recognise(header: list[str], kind: str, wanted: list[str]) -> dict[str, tuple[str, ...]]:
    spelled = {name: spellings(name) for name in header if not name.startswith("\x00")}
    found: dict[str, tuple[str, ...]] = {}
    # Whole headers go first, so that "Discount (%)" is a rate before "Discount" can be an amount.
    for spelling in range(3):
        for name in wanted:
            usual = (*HEADERS[name], *BARE_HEADERS.get(kind, {}).get(name, ()))
            ranked = [
                (usual.index(forms[spelling]), h) for h, forms in spelled.items() if forms[spelling] in usual
            ]
            if ranked and name not in found:
                best = min(ranked, key=lambda match: match[0])[1]
                found[name] = (best,)
                del spelled[best]
    # A bare "id" beside products numbers the lines, not the orders.
    if "order_id" in found and fold(found["order_id"][0]) == "id" and not PRODUCT_FIELDS.isdisjoint(found):
        del found["order_id"]
    return found


def _likely_kind(table: Table, mapped: Mapping[str, str]) -> str | None:
    def fields(kind: str) -> set[str]:
        return set(_columns(table, kind, mapped, None))

    orders = fields("orders")
    has_money = bool(orders & PRICE_FIELDS or vague_headers(table.header))
    has_customer = bool(orders & CUSTOMER_FIELDS)
    if not has_money and not has_customer and "order_id" in orders:
        says_return = any(word in fold(table.name) for word in ("return", "retour", "devoluc", "退货"))
        dated_as_return = any("return" in fold(name) or "refund" in fold(name) for name in table.header)
        if "ordered_at" not in orders and (says_return or dated_as_return):
            return "returns"
    if not has_money and "order_id" not in orders:
        for kind, telling in (("ratings", "rating"), ("events", "event")):
            if {telling, "product_id"} <= fields(kind):
                return kind
    numbered_orders = (
        "order_id" in orders and fold(_columns(table, "orders", mapped, None)["order_id"][0]) != "id"
    )
    if numbered_orders or ("quantity" in orders and has_customer):
        return "orders"
    if "ordered_at" in orders and has_customer and (has_money or orders & PRODUCT_FIELDS):
        return "orders"
    if "ordered_at" in orders and orders & PRODUCT_FIELDS and "quantity" in orders:
        return "orders"
    if not has_customer and "product_id" in fields("products") and "ordered_at" not in orders:
        return "products"
    if fields("customers") & CUSTOMER_FIELDS and not orders & PRODUCT_FIELDS and not has_money:
        return "customers"
    return None


def vague_headers(header: list[str]) -> list[str]:
    ranks = {name: [VAGUE_TOTALS.index(s) for s in spellings(name) if s in VAGUE_TOTALS] for name in header}
    return sorted((name for name in header if ranks[name]), key=lambda name: min(ranks[name]))


def settle_vague_header(plan: Plan) -> None:
    """Give a column such as "Amount" or "Total" its meaning, or ask for it."""
    taken = {name for names in plan.columns.values() for name in names}
    vague = vague_headers([name for name in plan.table.header if name not in taken])
    if (
        plan.preset
        or not vague
        or "line_total" in plan.choices.map
        or plan.has_any(PRICE_FIELDS - {"unit_price"})
    ):
        return
    if {"unit_price", "quantity"} <= set(plan.columns):
        return
    may_be_units = [name for name in vague if fold(name) in ("amount", "value")]
    name = (may_be_units if "unit_price" in plan.columns and may_be_units else vague)[0]
    if name in may_be_units and "quantity" not in plan.columns and plan.has_any(PRODUCT_FIELDS):
        column = plan.table.column(name)
        if not column.derive(pl.col("v").str.contains(r"\p{Sc}|[.,][0-9]{2}\b|[.,][1-9]\b")).any():
            column.fail(
                f'it could hold money or units. Say which: --map "line_total={name}" or --map "quantity={name}"'
            )
    plan.columns["line_total"] = (name,)
    plan.vague_total = True


def check_map(plans: list[Plan], wanted: Mapping[str, str]) -> None:
    """Every --map must name a field and a column that exist."""
    known = sorted({name for plan in plans for name in FIELDS[plan.kind or "orders"]})
    for name, header in wanted.items():
        if name not in known:
            raise RegularsError(
                f"--map {name}={header}: there is no field {name!r}.{did_you_mean(name, known)} "
                f"The fields are: {', '.join(known)}."
            )
        if all(_find(plan.table, header) is None for plan in plans):
            headers = [h for plan in plans for h in plan.table.header]
            raise RegularsError(
                f"{plans[0].table.name} has no column {header!r}.{did_you_mean(header, headers)} "
                f"Its columns are: {listed_columns(plans[0].table)}."
            )


def require(plan: Plan, present: set[str], *choices: str, what: str) -> None:
    if present.isdisjoint(choices):
        raise RegularsError(
            f"{plan.table.name}: no column was recognised as {what} ({choices[0]}). "
            f"Name it with --map {choices[0]}=COLUMN. The columns are: {listed_columns(plan.table)}."
        )


def listed_columns(table: Table) -> str:
    return ", ".join(name[:40] for name in table.header[:100] if not name.startswith("\x00"))

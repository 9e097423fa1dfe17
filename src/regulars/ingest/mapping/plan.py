"""Decides what a table is and which column holds which field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256

import polars as pl
from pydantic import BaseModel

from regulars.errors import QuestionError, RegularsError, did_you_mean
from regulars.ingest.mapping.fields import FIELDS, PRICE_FIELDS, PRODUCT_FIELDS
from regulars.ingest.mapping.kinds import Signs
from regulars.ingest.mapping.presets import find_preset
from regulars.ingest.mapping.presets.preset import Preset
from regulars.ingest.mapping.recognition import find_columns, vague_headers
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.table import Place, Table
from regulars.messages import Message, Option
from regulars.reference.words import fold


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
    all_returns: bool = False  # its lines are returns, although their numbers may be positive
    notes: list[str] = field(default_factory=list)

    def header(self, name: str) -> str | None:
        return self.columns[name][0] if name in self.columns else None

    @property
    def holds(self) -> str | None:
        """The kind as the user would name it."""
        return "returns" if self.all_returns else self.kind

    def has_any(self, names: set[str]) -> bool:
        return not names.isdisjoint(self.columns)

    def guessed(self, name: str) -> bool:
        """Whether only the header's wording speaks for this field."""
        return name in self.columns and self.preset is None and name not in self.choices.map


def make_plan(
    table: Table, options: ImportOptions, remembered: Mapping[str, Choices], *, among_others: bool = False
) -> Plan:
    layout = sha256("\n".join(sorted(map(fold, table.header))).encode()).hexdigest()[:16]
    earlier = remembered.get(layout, Choices())
    preset = find_preset(table.header)
    if preset and options.kind not in (None, preset.kind):
        preset = None
    if preset:
        table = as_preset_wants(table, preset)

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
            # Returns often come in the layout of the orders, so neither kind says what the next file is.
            "kind": None if options.kind in ("orders", "returns") else options.kind or earlier.kind,
            "source": options.source,
            "currency": options.currency or (earlier.currency if earlier.source == options.source else None),
            "tax_included": earlier.tax_included if options.tax_included is None else options.tax_included,
        }
    )
    signs = Signs(table, choices.map)
    kind = options.kind or choices.kind or (preset.kind if preset else signs.kind(among_others=among_others))
    as_lines = signs.as_credit_lines() if kind == "returns" and not preset else None
    if as_lines is not None:
        kind = "orders"
    columns = find_columns(table.header, kind or "orders", (as_lines or {}) | choices.map, preset)
    plan = Plan(table, kind, layout, choices, columns, preset, all_returns=as_lines is not None)
    if table.encoding and not table.encoding.startswith(("ascii", "utf")):
        plan.notes.append(
            Message(
                f"The text was read as {table.encoding}. If letters come out wrong, name another with ",
                Option("encoding"),
                ".",
            )
        )
    if kept.keys() - given.keys():
        plan.notes.append(f"Remembered from an earlier file like it: the columns for {', '.join(kept)}.")
    if preset:
        plan.notes.extend(preset.notes)
    return plan


def as_preset_wants(table: Table, preset: Preset) -> Table:
    spelled = {fold(name): name for name in preset.headers}
    # Several headers may fold alike; the first takes the preset's spelling.
    renamed = {name: spelled.pop(fold(name)) for name in table.header if fold(name) in spelled}
    table = table.with_cells(table.cells.rename({a: b for a, b in renamed.items() if b not in table.header}))
    return preset.prepare(table) if preset.prepare else table


def _find(table: Table, wanted: str) -> str | None:
    """The header that the user means. An empty one says that no column holds the field."""
    if not wanted or wanted in table.header:
        return wanted
    return next(
        (name for name in table.header if (fold(name) or name.strip()) == (fold(wanted) or wanted)), None
    )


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
        is_money = column.derive(pl.col("v").str.contains(r"\p{Sc}|[.,][0-9]{2}\b|[.,][1-9]\b"))
        evidence = pl.DataFrame({"is_money": [is_money.any()]})
        plan.table.whole.settle("money or units", evidence, partial(_refuse_unless_money, column.place))
    plan.columns["line_total"] = (name,)
    plan.vague_total = True


def _refuse_unless_money(place: Place, evidence: pl.DataFrame) -> None:
    if not evidence["is_money"].any():
        raise QuestionError(
            f"{place.table}, column {place.column!r}: it could hold money or units. Say which with ",
            Option("map", {"line_total": place.column}, {"quantity": place.column}),
            ".",
        )


def check_map(plans: list[Plan], wanted: Mapping[str, str]) -> None:
    """Every entry of `map` must name a field and a column that exist."""
    known = sorted({name for plan in plans for name in FIELDS[plan.kind or "orders"]})
    for name, header in wanted.items():
        if name not in known:
            raise RegularsError(
                Option("map", {name: header}),
                f": there is no field {name!r}.{did_you_mean(name, known)} "
                f"The fields are: {', '.join(known)}.",
            )
        if all(_find(plan.table, header) is None for plan in plans):
            headers = [h for plan in plans for h in plan.table.header]
            raise RegularsError(
                f"{plans[0].table.name} has no column {header!r}.{did_you_mean(header, headers)} "
                f"Its columns are: {listed_columns(plans[0].table)}."
            )


def require(plan: Plan, present: set[str], *choices: str, what: str) -> None:
    if present.isdisjoint(choices):
        raise QuestionError(
            f"{plan.table.name}: no column was recognised as {what} ({choices[0]}). Name it with ",
            Option("map", {choices[0]: "COLUMN"}),
            f". The columns are: {listed_columns(plan.table)}.",
        )


def listed_columns(table: Table) -> str:
    return ", ".join(name[:40] for name in table.header[:100] if not name.startswith("\x00"))

"""Decides what each table holds, and which column holds which field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from regulars.errors import QuestionError, RegularsError, did_you_mean
from regulars.ingest.mapping.fields import CUSTOMER_FIELDS, FIELDS, PRICE_FIELDS, PRODUCT_FIELDS, headers_in
from regulars.ingest.mapping.headers import HeaderRow, with_header
from regulars.ingest.mapping.kinds import KindDetector, detect_kind
from regulars.ingest.mapping.other_reports import find_report
from regulars.ingest.mapping.plan import Choices, Plan, listed_columns
from regulars.ingest.mapping.presets import find_preset, report_without_types
from regulars.ingest.mapping.presets.preset import Preset
from regulars.ingest.mapping.recognition import find_columns, look_alikes, usual_columns, vague_headers
from regulars.ingest.mapping.sample import Sample
from regulars.ingest.mapping.shapes.detection import find_packing
from regulars.ingest.mapping.shapes.figures import with_shape_of_figures
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.table import Table
from regulars.messages import Message, Option, some_of
from regulars.reference.words import fold

MONEY_OR_UNITS = ("amount", "value")  # vague headers that may also be a quantity's
_LOOKS_LIKE = {
    "ordered_at": ("the date", {"ordered_at"}),
    "customer_id": ("the customer", CUSTOMER_FIELDS),
    "email": ("the customer's email", CUSTOMER_FIELDS),
    "unit_price": ("the price", PRICE_FIELDS),
    "quantity": ("the quantity", {"quantity"}),
}
Remembered = Mapping[str, Choices]  # by layout


@dataclass(frozen=True)
class MappedTable:
    table: Table
    header_row: HeaderRow
    plan: Plan
    notes: tuple[str, ...]

    def as_kind(self, kind: str | None) -> "MappedTable":
        return replace(self, plan=replace(self.plan, kind=kind))


def map_tables(tables: list[Table], options: ImportOptions, remembered: Remembered) -> list[MappedTable]:
    """The tables of one source. It may hold other sheets and files too, but at least one must be of use."""
    named = [*options.map.values(), *(name for c in remembered.values() for name in c.map.values())]
    headed = [found for table in tables if (found := with_header(table, named))]
    if not headed:
        raise RegularsError(f"{tables[0].name if tables else 'The workbook'} is empty.")
    filled = [table for table in headed if table.cells.height]
    if not filled:
        raise RegularsError(f"{headed[0].name} has a header but no rows.")
    several = len(filled) > 1
    if several and options.kind:
        # The option picks the tables of that kind, and does not force the others into it.
        guessed = [map_table(t, replace(options, kind=None), remembered, among_others=True) for t in filled]
        if any(found.plan.named_kind == options.kind for found in guessed):
            return [t if options.kind in (t.plan.named_kind, "orders") else t.as_kind(None) for t in guessed]
    mapped = [map_table(table, options, remembered, among_others=several) for table in filled]
    if all(found.plan.kind is None for found in mapped):
        likeliest = max(mapped, key=lambda found: len(found.plan.columns))  # its error names what is missing
        return [found.as_kind("orders") if found is likeliest else found for found in mapped]
    return mapped


def map_table(
    table: Table, options: ImportOptions, remembered: Remembered, *, among_others: bool
) -> MappedTable:
    header_row = HeaderRow.of(table)
    layout = sha256("\n".join(sorted(map(fold, table.header))).encode()).hexdigest()[:16]
    earlier = remembered.get(layout, Choices())
    preset = find_preset(table.header) or find_report(table, {**earlier.map, **options.map})
    if preset and options.kind not in (None, preset.kind):
        preset = None
    if preset:
        table = prepared_for(table, preset)

    given = {
        name: found
        for name, wanted in options.map.items()
        if (found := _find(table.header, wanted)) is not None
    }
    kept = {
        name: found
        for name, wanted in earlier.map.items()
        if (found := _find(table.header, wanted)) is not None and (not found or found not in given.values())
    }
    choices = earlier.model_copy(
        update={
            "map": kept | given,
            # Returns often come in the layout of the orders, so neither kind says what the next file is.
            "kind": None if options.kind in ("orders", "returns") else options.kind or earlier.kind,
            "source": options.source,
            "totals": options.totals or earlier.totals,
            "types": {**earlier.types, **options.types},
            "currency": options.currency or (earlier.currency if earlier.source == options.source else None),
            "tax_included": earlier.tax_included if options.tax_included is None else options.tax_included,
        }
    )
    sample, mapped = Sample(table), choices.map
    kind = options.kind or choices.kind or (preset and preset.kind) or None
    packing = None
    if not preset and kind in (None, "orders"):
        packing = find_packing(sample, find_columns(sample, "orders", mapped).columns, mapped)
    if packing:
        packed, table = table, packing.unpack(table)
        mapped = {name: h for name, h in packing.columns.items() if h not in mapped.values()} | mapped
        sample = Sample(table)
    kind = kind or detect_kind(table, sample, mapped, among_others=among_others)
    if packing and kind not in ("orders", "returns"):
        table, sample, mapped, packing = packed, Sample(packed), choices.map, None
    as_lines = (
        KindDetector(table, mapped, sample).as_credit_lines() if kind == "returns" and not preset else None
    )
    if as_lines is not None:
        kind = "orders"
    recognised = find_columns(sample, kind or "orders", (as_lines or {}) | mapped, preset)
    plan = Plan(
        name=table.name,
        header=tuple(table.header),
        digest=table.digest,
        encoding=table.encoding,
        numbers_are_typed=table.numbers_are_typed,
        kind=kind,
        layout=layout,
        choices=choices,
        columns=recognised.columns,
        undecided=recognised.undecided,
        packing=packing,
        preset=preset,
        is_returns_file=as_lines is not None,
    )
    notes: list[str] = []
    if plan.has_legacy_encoding:
        read_as = f"The text was read as {table.encoding}. If letters come out wrong, name another with "
        notes.append(Message(read_as, Option("encoding"), "."))
    if kept.keys() - given.keys():
        notes.append(f"Remembered from an earlier file like it: the columns for {', '.join(kept)}.")
    if packing:
        notes.append(f"The rows hold {packing.description}, and each item became a line of its own.")
    return MappedTable(table, header_row, plan, (*notes, *(preset.notes if preset else ())))


def prepared_for(table: Table, preset: Preset) -> Table:
    """The table with the preset's spelling of the headers, and reshaped by its `prepare`."""
    spelled = {fold(name): name for name in preset.headers}
    # Several headers may fold alike; the first takes the preset's spelling.
    renamed = {name: spelled.pop(fold(name)) for name in table.header if fold(name) in spelled}
    table = table.with_cells(table.cells.rename({a: b for a, b in renamed.items() if b not in table.header}))
    return preset.prepare(table) if preset.prepare else table


def _find(header: Sequence[str], wanted: str) -> str | None:
    """The header that the user means. An empty one says that no column holds the field."""
    if not wanted or wanted in header:
        return wanted
    return next((name for name in header if (fold(name) or name.strip()) == (fold(wanted) or wanted)), None)


def settled(found: MappedTable, plans: list[Plan]) -> tuple[Plan, tuple[str, ...]]:
    """The table's plan and notes, once the `plans` of all tables are known. Asks where columns fit equally."""
    _refuse_report_without_types(found.plan)
    _ask_about_namesakes(found.plan)
    if found.plan.preset and found.plan.preset.ask:
        found.plan.preset.ask(found.table, {*found.plan.columns, *found.plan.choices.map})
    sample = Sample(found.table)
    plan = _without_guessed_date(_with_customer_link(found.plan, plans), plans)
    plan = with_shape_of_figures(_with_vague_total(plan), sample)
    if plan.kind and plan.undecided:
        headers = list(dict.fromkeys(repr(h) for choice in plan.undecided for h in choice.values() if h))
        fields = " or ".join(dict.fromkeys(name for choice in plan.undecided for name in choice))
        said = f"{plan.name}: {' or '.join(headers)} could hold {fields}. Say which with "
        raise QuestionError(said, Option("map", *plan.undecided), ".")
    return plan, (*found.notes, *_notes_on_unused_columns(plan, sample))


def _refuse_report_without_types(plan: Plan) -> None:
    """Read as orders, its fees and payouts would be returns."""
    if plan.kind != "orders" or plan.preset or "row_type" in plan.choices.map:
        return
    if report := report_without_types(plan.header):
        raise QuestionError(
            f"{plan.name} looks like a payment report ({report.name}), but lacks the column "
            f"{report.headers_of('row_type')[0]!r}, which tells sales from fees and payouts. "
            "Export it again with that column, or name the column of types with ",
            Option("map", {"row_type": "COLUMN"}),
            ". If every row is a sale or a refund, say ",
            Option("map", {"row_type": ""}),
            ".",
        )


def _ask_about_namesakes(plan: Plan) -> None:
    """A platform that never exports an id has only what the buyers called themselves."""
    if not plan.preset or not plan.has_any({"customer_name"}) or "customer_name" in plan.choices.map:
        return
    if CUSTOMER_FIELDS.isdisjoint([*plan.preset.columns, *plan.columns]):
        header = plan.header_of("customer_name")
        raise QuestionError(
            f"{plan.name}: its buyers have only a name ({header!r}), so people of one name cannot be told apart. "
            "Take each name for one customer, or import the orders without customers, with ",
            Option("map", {"customer_id": header}, {"customer_name": ""}),
            ".",
        )


def _notes_on_unused_columns(plan: Plan, sample: Sample) -> list[str]:
    if plan.kind != "orders":
        return []
    notes: list[str] = []
    for name, headers in look_alikes(sample, plan.columns).items():
        what, fields = _LOOKS_LIKE[name]
        # A preset knows its platform's other columns, and a row of several items states their sum.
        if not ((plan.preset or (plan.packing and name == "quantity")) and plan.has_any(fields)):
            said = f"Not used, but may hold {what}: {some_of([repr(h) for h in headers])}. To use one, say "
            notes.append(Message(said, Option("map", *({name: header} for header in headers[:3])), "."))
    return notes


def _with_vague_total(plan: Plan) -> Plan:
    """Where orders have no other money, takes a column such as "Amount" or "Total" for `line_total`."""
    taken = headers_in(plan.columns)
    vague = vague_headers([name for name in plan.header if name not in taken])
    is_priced = plan.has_any(PRICE_FIELDS - {"unit_price"}) or {"unit_price", "quantity"} <= set(plan.columns)
    if plan.kind != "orders" or plan.preset or not vague or is_priced or "line_total" in plan.choices.map:
        return plan
    may_be_units = [name for name in vague if fold(name) in MONEY_OR_UNITS]
    name = (may_be_units if "unit_price" in plan.columns and may_be_units else vague)[0]
    return replace(plan, columns={**plan.columns, "line_total": (name,)}, vague_total=True)


def _without_guessed_date(plan: Plan, plans: list[Plan]) -> Plan:
    """Lines take their date from a table of their orders, rather than from a column that merely holds dates."""
    has_orders = any(
        other.kind == "orders"
        and {"order_id", "ordered_at"} <= other.columns.keys()
        and not other.has_any(PRODUCT_FIELDS)
        for other in plans
    )
    is_usual = "ordered_at" in usual_columns(plan.header, "orders", plan.choices.map)
    if (
        not has_orders
        or is_usual
        or plan.preset
        or not plan.has_any(PRODUCT_FIELDS)
        or "order_id" not in plan.columns
    ):
        return plan
    undecided = tuple(choice for choice in plan.undecided if "ordered_at" not in choice)
    return replace(plan.without_column("ordered_at"), undecided=undecided)


def _with_customer_link(plan: Plan, plans: list[Plan]) -> Plan:
    """A table of customers may give the person behind the ids that the orders among `plans` use."""
    used = {other.header_of("customer_id") for other in plans if other.kind == "orders"}
    links = [name for name in plan.header if name in used and name != plan.header_of("customer_id")]
    if plan.kind == "customers" and links and "customer_id" in plan.columns:
        return replace(plan, columns={**plan.columns, "customer_id_in_orders": (links[0],)})
    return plan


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
        if all(_find(plan.header, header) is None for plan in plans):
            headers = [h for plan in plans for h in plan.header]
            raise RegularsError(
                f"{plans[0].name} has no column {header!r}.{did_you_mean(header, headers)} "
                f"Its columns are: {listed_columns(plans[0].header)}."
            )

"""Turns the form on an upload's columns into the importer's options, and says what the file lacks."""

import re
from typing import Any

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import CUSTOMER_FIELDS, FIELDS, PRICE_FIELDS, PRODUCT_FIELDS
from regulars.ingest.options import ImportOptions
from regulars.ingest.preview import Preview, TablePreview
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.labels import title_of
from regulars.web.dashboard.messages import question_in

_PLAIN_OPTIONS = ("kind", "date_order", "decimal", "currency", "shop_currency", "encoding", "sheet", "source")


def missing_columns(table: TablePreview) -> list[str]:
    """What an order file lacks. The importer accepts most such files, but a newcomer has likelier missed a column."""
    found = {column.field for column in table.columns}
    needs = (
        ({"ordered_at"}, "the order date, which every order needs"),
        (CUSTOMER_FIELDS, "the customer, so there would be no segments or audiences"),
        (PRODUCT_FIELDS, "the product, so there would be no recommendations"),
        (PRICE_FIELDS, "a price or total, so all money would be 0"),
    )
    return [f"No column was recognised as {what}." for fields, what in needs if found.isdisjoint(fields)]


def lacks_currency(preview: Preview) -> bool:
    orders = [table for table in preview.tables if table.kind == "orders" and not table.preset]
    return any(all(column.field != "currency" for column in table.columns) for table in orders)


def options_from(context: RequestContext, preview: Preview, earlier: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {name: context.text(name) for name in _PLAIN_OPTIONS if context.text(name)}
    options["tax_included"] = {"included": True, "added": False}.get(context.text("tax"))
    options["rates"] = _rates(context.text("rate"))
    options["map"] = _map(context, preview, _still_fitting(earlier.get("map", {}), preview))
    ImportOptions(**options)
    return options


def form_values(options: dict[str, Any]) -> dict[str, str]:
    """The options as their controls show them."""
    return {
        **{name: options.get(name, "") for name in _PLAIN_OPTIONS},
        "tax": {True: "included", False: "added", None: ""}[options.get("tax_included")],
        "rate": ", ".join(f"{code}={rate}" for code, rate in options.get("rates", {}).items()),
    }


def _map(context: RequestContext, preview: Preview, earlier: dict[str, str]) -> dict[str, str]:
    """Only what was changed, so that the importer still checks what it guessed."""
    changes = [
        (column, chosen)
        for t, table in enumerate(preview.tables)
        for c, column in enumerate(table.columns)
        if (chosen := context.fields.get(f"column-{t}-{c}")) not in (None, column.field or "")
    ]
    given: dict[str, str] = {}
    for column, chosen in changes:
        if chosen and given.setdefault(chosen, column.header) != column.header:
            raise RegularsError(f"Two columns were chosen as “{title_of(chosen)}”. Choose one.")
    dropped = {column.field: "" for column, _ in changes if column.field}
    for name, header in question_in(preview.problem).meanings:
        if name == context.text("meaning"):
            given[name] = header
    return (
        {name: header for name, header in earlier.items() if header not in given.values()} | dropped | given
    )


def _still_fitting(mapped: dict[str, str], preview: Preview) -> dict[str, str]:
    """Another kind, sheet or encoding changes the fields or the headers, and no control could undo the rest."""
    fields = {name for table in preview.tables for name in FIELDS[table.kind or "orders"]}
    headers = {"", *(column.header for table in preview.tables for column in table.columns)}
    return {name: header for name, header in mapped.items() if name in fields and header in headers}


def _rates(text: str) -> dict[str, float]:
    try:
        pairs = (entry.split("=") for entry in re.split("[,;]", text) if entry.strip())
        return {code.strip(): float(rate) for code, rate in pairs}
    except ValueError:
        raise RegularsError("Write exchange rates like AED=0.25, SAR=0.24.") from None

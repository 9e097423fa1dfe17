"""Turns the form on an upload's columns into the importer's options, and its problems into questions."""

import re
from dataclasses import dataclass
from typing import Any

from regulars.errors import RegularsError
from regulars.ingest.options import ImportOptions
from regulars.ingest.preview import Preview
from regulars.web.dashboard.labels import IMPORT_OPTIONS, title_of
from regulars.web.dashboard.visit import Visit

_PLAIN_OPTIONS = ("kind", "date_order", "decimal", "currency", "shop_currency", "encoding", "sheet", "source")


@dataclass(frozen=True)
class Question:
    options: list[str]  # the controls that answer it
    meanings: list[tuple[str, str]]  # or the fields that a column could hold, each with its header


def question_in(problem: str | None) -> Question:
    """The importer's messages name the options that would settle them."""
    flags = [flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", problem or "")]
    meanings = re.findall(r'--map "(\w+)=(.*?)"(?= or |\.$)', problem or "")
    return Question([name for name in IMPORT_OPTIONS if name in flags], meanings)


def options_from(visit: Visit, preview: Preview, earlier: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {name: visit.text(name) for name in _PLAIN_OPTIONS if visit.text(name)}
    options["tax_included"] = {"included": True, "added": False}.get(visit.text("tax"))
    options["rates"] = _rates(visit.text("rate"))
    # Another kind of file or sheet has other fields, so what was said of the columns no longer holds.
    same_tables = all(options.get(name) == earlier.get(name) for name in ("kind", "sheet", "encoding"))
    options["map"] = _map(visit, preview, earlier.get("map", {})) if same_tables else {}
    ImportOptions(**options)
    return options


def typed(options: dict[str, Any]) -> dict[str, str]:
    """The options as their controls show them."""
    return {
        **{name: options.get(name, "") for name in _PLAIN_OPTIONS},
        "tax": {True: "included", False: "added", None: ""}[options.get("tax_included")],
        "rate": ", ".join(f"{code}={rate}" for code, rate in options.get("rates", {}).items()),
    }


def _map(visit: Visit, preview: Preview, earlier: dict[str, str]) -> dict[str, str]:
    """Only what was changed, so that the importer still checks what it guessed."""
    changes = [
        (column, chosen)
        for t, table in enumerate(preview.tables)
        for c, column in enumerate(table.columns)
        if (chosen := visit.fields.get(f"column-{t}-{c}")) not in (None, column.field or "")
    ]
    given: dict[str, str] = {}
    for column, chosen in changes:
        if chosen and given.setdefault(chosen, column.header) != column.header:
            raise RegularsError(f"Two columns were chosen as “{title_of(chosen)}”. Choose one.")
    dropped = {column.field: "" for column, _ in changes if column.field}
    for name, header in question_in(preview.problem).meanings:
        if name == visit.text("meaning"):
            given[name] = header
    return (
        {name: header for name, header in earlier.items() if header not in given.values()} | dropped | given
    )


def _rates(text: str) -> dict[str, float]:
    try:
        pairs = (entry.split("=") for entry in re.split("[,;]", text) if entry.strip())
        return {code.strip(): float(rate) for code, rate in pairs}
    except ValueError:
        raise RegularsError("Write exchange rates like AED=0.25, SAR=0.24.") from None

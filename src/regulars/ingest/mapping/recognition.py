"""Recognises which column holds which field, by the headers alone."""

from collections.abc import Mapping

from regulars.ingest.mapping.fields import (
    BARE_HEADERS,
    FIELDS,
    HEADERS,
    PRODUCT_FIELDS,
    VAGUE_TOTALS,
    spellings,
)
from regulars.ingest.mapping.presets.preset import Preset
from regulars.reference.words import fold

Columns = dict[str, tuple[str, ...]]


def find_columns(
    header: list[str], kind: str, mapped: Mapping[str, str], preset: Preset | None = None
) -> Columns:
    """The headers of each field that the table has. What the user has `mapped` comes first."""
    columns: Columns = {name: (title,) for name, title in mapped.items() if title and name in FIELDS[kind]}
    free = [name for name in header if name not in mapped.values()]
    if preset:
        declared = {name: tuple(h for h in preset.headers_of(name) if h in free) for name in preset.columns}
        found = {name: headers for name, headers in declared.items() if headers and name not in mapped}
    else:
        found = _recognise(free, kind, [name for name in FIELDS[kind] if name not in mapped])
    if "unit_price" in columns:  # the user's word outranks a total that was only recognised
        found.pop("line_total", None)
    return {name: (columns | found)[name] for name in FIELDS[kind] if name in columns or name in found}


def _recognise(header: list[str], kind: str, wanted: list[str]) -> Columns:
    spelled = {name: spellings(name) for name in header if not name.startswith("\x00")}
    found: Columns = {}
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
    if fold(found.get("order_id", ("",))[0]) == "id" and found.keys() & PRODUCT_FIELDS:
        del found["order_id"]
    return found


def vague_headers(header: list[str]) -> list[str]:
    """Those such as "Amount" or "Total", likeliest to be a line's money first."""
    ranks = {name: [VAGUE_TOTALS.index(s) for s in spellings(name) if s in VAGUE_TOTALS] for name in header}
    return sorted((name for name in header if ranks[name]), key=lambda name: min(ranks[name]))

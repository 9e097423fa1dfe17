"""What the presets of payment and settlement reports have in common."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from regulars.ingest.mapping.presets.preset import SET_ASIDE, Headers, Preset, cell
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import FAILED, REFUNDED
from regulars.reference.words import folded_list

# Columns that `with_references` adds.
ORDER_NUMBER, REFERENCES = "Order named in the text", "All references"

_UNPAID = (
    "pending, open, unpaid, uncaptured, incomplete, blocked, unclaimed, authorized, authorised, removed, "
    "requires payment method, requires action, requires capture, requires confirmation, ausstehend, offen, "
    "entfernt, en attente, en cours, non réclamé, pendiente, denegado"
)
_STATUSES = {**dict.fromkeys(folded_list(_UNPAID), FAILED), "charged back": REFUNDED}
_NUMBER_IN_TEXT = (
    r"(?i)(?:\b(?:order|invoice|bestell(?:ung)?|rechnungs?|bestelling|commande|facture|pedido|factura)"
    r"[\s._-]*(?:id|no|nr|n°|n\.?º|num(?:ber|mer|[eé]ro)?)?[\s.:#]*|^#)((?:[a-z]+-?)?[0-9][0-9a-z-]+[0-9a-z])"
)
_METADATA = re.compile("metadata", re.IGNORECASE)
_ABOUT_THE_ORDER = re.compile(r"(order|invoice)[ _-]?(id|no|nr|number|name|ref\w*)?(\W|$)", re.IGNORECASE)


def one_of(headers: str) -> tuple[str, ...]:
    return tuple(header.strip() for header in headers.split(","))


def payment_report(
    name: str,
    *,
    signature: tuple[Headers, ...],
    columns: Mapping[str, Headers],
    types: Mapping[str, str] | None = None,
    prepare: Callable[[Table], Table] | None = None,
) -> Preset:
    """`line_total` is the goods, where the report has them apart; `gross_amount` is all that the buyer paid.

    `other_number` is the payment's own id. `types` has the words that this platform uses in its own way.
    """
    preset = Preset(name=name, signature=signature, columns=columns, statuses=_STATUSES, compares_rows=True)
    return replace(preset, row_types=types or {}, prepare=partial(_prepare, prepare))


def _prepare(own: Callable[[Table], Table] | None, table: Table) -> Table:
    """Reports write two dashes in an empty cell."""
    texts = (pl.when(pl.col(name) != "--").then(pl.col(name)) for name in table.header if table.is_text(name))
    table = table.with_columns(*texts)
    return own(table) if own else table


def set_aside(table: Table, condition: pl.Expr, reason: str) -> Table:
    earlier = [pl.col(SET_ASIDE)] if SET_ASIDE in table.cells else []
    return table.with_columns(pl.coalesce(*earlier, pl.when(condition).then(pl.lit(reason))).alias(SET_ASIDE))


def is_negative(amount: pl.Expr) -> pl.Expr:
    """Of an amount as it is written. That needs no decision on the decimal mark."""
    return (amount.str.replace(r"[.,]--?$", "").str.contains(r"[-−–－(]") & is_money(amount)).fill_null(False)


def is_money(amount: pl.Expr) -> pl.Expr:
    return amount.str.contains(r"[\d&&[^0０]]").fill_null(False)


def with_references(table: Table, *, texts: tuple[str, ...], ids: tuple[str, ...] = ()) -> Table:
    """Adds the order's number, from metadata or else from the `texts`; and all numbers, with the other `ids`."""
    metadata = [name for name in table.header if _METADATA.search(name) and _ABOUT_THE_ORDER.search(name)]
    metadata.sort(key=lambda name: "order" not in name.lower())
    numbers = [
        *(cell(table, name) for name in metadata),
        *(cell(table, name).str.extract(_NUMBER_IN_TEXT) for name in texts),
    ]
    # These may be anything's number, so they only help to find the order in an export.
    patterns = (r"^(\S*[0-9]\S*)$", r"#([0-9]{3,})", r"\b((?:ch|py|tr)_\w+)")
    others = (cell(table, name).str.extract(pattern) for name in texts for pattern in patterns)
    references = [*numbers, *others, *(cell(table, name) for name in ids)]
    joined = pl.concat_str(references, separator=" ", ignore_nulls=True).replace("", None)
    return table.with_columns(**{ORDER_NUMBER: pl.coalesce(numbers), REFERENCES: joined})

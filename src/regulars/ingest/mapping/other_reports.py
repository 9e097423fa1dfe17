"""Recognises a payment report that has no preset, by its headers and by the types of its rows."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from regulars.ingest.mapping.fields import PRODUCT_FIELDS, spellings
from regulars.ingest.mapping.presets.payment_reports import (
    ORDER_NUMBER,
    REFERENCES,
    payment_report,
    with_references,
)
from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.mapping.recognition import find_columns
from regulars.ingest.mapping.sample import Sample
from regulars.ingest.readers.table import ROW, Table
from regulars.reference.row_types import CONVERSION, FEE, HOLD, TRADING, TRANSFER, meaning_of_type
from regulars.reference.words import fold, folded_list, words

_TYPES = folded_list(
    "transaction type, type, record type, event type, entry type, activity type, reporting category, kind, "
    "transaction category, category, typ, art, transaktionstyp, transaktionsart, buchungsart, "
    "type de transaction, type d'opération, tipo, tipo de transacción, tipo de operación, tipo de movimiento"
)
_HEADERS = {
    "gross_amount": "gross, gross amount, amount gross, gross transaction amount, transaction amount, amount, "
    "total amount, total, brutto, bruttobetrag, betrag, brut, montant brut, montant, bruto, importe bruto, "
    "importe, monto",
    "line_total": "product sales, item subtotal, net sales, line total, item total, subtotal, zwischensumme, "
    "sous-total",
    "payout_amount": "net, net amount, amount net, net total, payout amount, settlement amount, netto, "
    "nettobetrag, montant net, neto, importe neto",
    "gross_shipping": "shipping, shipping amount, shipping and handling, versand, versandkosten, livraison, "
    "frais de port, frais de livraison, envío, gastos de envío",
    "gross_tax": "tax, tax amount, sales tax, steuer, umsatzsteuer, taxe, impuesto",
    "other_number": "transaction id, payment id, charge id, psp reference, transaction reference, "
    "transaction code, id, transaktionsnummer, transaktionscode, transaktions-id, id de transaction, "
    "numéro de transaction, id de transacción",
    "order_id": "merchant reference, merchant order id, reference, referenz, référence, referencia",
    "customer_name": "name, payer name, payer, nom, nombre",
    "email": "payer email, from email address",
}
_TEXTS = folded_list(
    "description, details, title, info, memo, note, subject, beschreibung, verwendungszweck, libellé, "
    "descripción, concepto"
)
_DESCRIBING = (
    *("order_id", "ordered_at", "time_of_day", "customer_id", "email", "customer_name", "first_name"),
    *("last_name", "country", "channel", "product_id", "product_name", "quantity", "currency", "status"),
    *("refund", "category", "brand"),
)


def find_report(table: Table, mapped: Mapping[str, str]) -> Preset | None:
    """A column of types alone is no sign of a report: an order file may have one for anything."""
    own = {name: _best(table.header, folded_list(usual)) for name, usual in _HEADERS.items()}
    has_money = own["gross_amount"] or own["line_total"] or mapped.keys() & {"gross_amount", "line_total"}
    if not has_money or mapped.get("row_type") == "":
        return None
    texts = tuple(name for name in table.header if fold(name) in _TEXTS)
    rest = [name for name in table.header if name not in texts and name != own["other_number"]]
    sample = Sample(table.with_cells(table.cells.select(ROW, *rest)))
    usual = {name: found[0] for name, found in find_columns(sample, "orders", {}).columns.items()}
    fees = [name for name in table.header if meaning_of_type(name) == FEE and len(words(name)) < 4]
    is_itemised = "unit_price" in usual or ("quantity" in usual and not PRODUCT_FIELDS.isdisjoint(usual))
    shows_fees = any(name != own["gross_shipping"] for name in fees) and not is_itemised
    typed = (name for name in table.header if fold(name) in _TYPES)
    types = mapped.get("row_type") or next(
        (name for name in typed if _has_types(table, name, shows_fees)), None
    )
    lists_payments = shows_fees and own["payout_amount"] and own["other_number"] and "order_id" not in usual
    if not types and not (lists_payments and PRODUCT_FIELDS.isdisjoint(usual)):
        return None
    taken = {types, *own.values()}
    columns = {name: header for name, header in own.items() if header}
    columns |= {name: usual[name] for name in _DESCRIBING if name in usual and usual[name] not in taken}
    numbers = (*([columns["order_id"]] if "order_id" in columns else []), ORDER_NUMBER)
    return payment_report(
        "payment report",
        signature=(),
        columns={**columns, "row_type": types or (), "order_id": numbers, "payment_reference": REFERENCES},
        prepare=partial(with_references, texts=texts or ("description",), ids=numbers[:-1]),
    )


def _best(header: list[str], usual: tuple[str, ...]) -> str | None:
    for form in range(2):
        if fitting := {usual.index(s): name for name in header if (s := spellings(name)[form]) in usual}:
            return fitting[min(fitting)]
    return None


def _has_types(table: Table, header: str, shows_fees: bool) -> bool:
    """Whether the column tells trading from the moves of a balance."""
    if not table.is_text(header):
        return False
    texts = table.cells.select(cell(table, header).drop_nulls().unique().head(100)).to_series()
    meanings = set(map(meaning_of_type, texts))
    moves_a_balance = not meanings.isdisjoint((TRANSFER, HOLD, CONVERSION))
    is_a_method = {"cash", "card", "creditcard"} & set(map(fold, texts.cast(pl.String)))
    return not meanings.isdisjoint(TRADING) and (shows_fees or moves_a_balance) and not is_a_method

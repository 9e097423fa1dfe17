"""Etsy's export of sold order items, and its monthly statement.

Neither has met a real file. The statement follows several parsers in English. Its other languages, and
`Delivery Country`, are assumed.
"""

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import (
    ORDER_NUMBER,
    one_of,
    payment_report,
    with_references,
)
from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.readers.table import Table
from regulars.reference.row_types import DEDUCTION, FEE, LABEL, SHIPPING_OR_TAX, TRANSFER, meaning_of_type

_TYPE, _TITLE = one_of("Type, Art, Typ, Tipo"), one_of("Title, Titel, Titre, Título")
_INFO = one_of("Info, Infos, Informationen, Información")


def _split_buyer(table: Table) -> Table:
    """`Buyer` is "Name (username)". The name can change or be shared, and the username cannot."""
    if "Buyer" not in table.header:
        return table
    buyer = cell(table, "Buyer").str.extract_groups(r"^(?P<name>.*?)\s*\((?P<username>[^()]+)\)$")
    parts = {f"Buyer's {part}": buyer.struct[part] for part in ("name", "username")}
    return table.with_columns(**parts)


def _prepare_statement(table: Table) -> Table:
    """A sale's amount holds the buyer's sales tax, which a later row takes out again."""
    header = next(name for name in _TYPE if name in table.header)
    names = table.cells[header].drop_nulls().unique().cast(pl.String)
    is_tax = cell(table, header).is_in([name for name in names if meaning_of_type(name) == SHIPPING_OR_TAX])
    is_the_buyers = is_tax & cell(table, *_TITLE).str.contains("(?i)buyer|käufer|acheteur|comprador")
    types = pl.when(is_the_buyers).then(pl.lit("buyer's tax")).otherwise(cell(table, header))
    return with_references(table, texts=(*_TITLE, *_INFO)).with_columns(types.alias(header))


PRESETS = [
    payment_report(
        "Etsy statement",
        signature=(
            *(_TYPE, _TITLE),
            one_of(
                "Fees & Taxes, Gebühren & Steuern, Gebühren und Steuern, Frais et taxes, Tarifas e impuestos"
            ),
        ),
        columns={
            "row_type": _TYPE,
            "order_id": ORDER_NUMBER,
            "ordered_at": one_of("Date, Datum, Fecha"),
            "gross_amount": one_of("Amount, Betrag, Montant, Importe"),
            "payout_amount": one_of("Net, Netto, Neto"),
            "currency": one_of("Currency, Währung, Devise, Moneda, Divisa"),
        },
        types={
            **dict.fromkeys(("buyer's tax", "Buyer Fee"), DEDUCTION),
            **dict.fromkeys(("Payment", "Zahlung", "Paiement", "Pago"), TRANSFER),  # of the seller's bill
            **dict.fromkeys(("Listing", "Transaction", "Subscription"), FEE),
            **dict.fromkeys(("Shipping", "Delivery", "Postage"), LABEL),
        },
        prepare=_prepare_statement,
    ),
    Preset(
        name="Etsy order items",
        signature=(
            *("Sale Date", "Item Name", "Listing ID"),
            ("Item Total", "Listings Type", "VAT Paid by Buyer", "Ship Zipcode", "Delivery Zipcode"),
        ),
        columns={
            "order_id": "Order ID",
            "ordered_at": "Sale Date",
            "customer_id": ("Buyer's username", "Buyer"),
            "customer_name": ("Buyer's name", "Ship Name", "Delivery Name"),
            "country": ("Ship Country", "Delivery Country"),
            "product_id": "Listing ID",  # titles change, and SKUs are mostly empty
            "product_name": "Item Name",
            "variant": "Variations",
            "quantity": "Quantity",
            "unit_price": "Price",
            "line_total": "Item Total",
            "order_discount": "Discount Amount",
            "currency": "Currency",
        },
        date_order="mdy",
        decimal=".",
        prepare=_split_buyer,
        notes=("Etsy's export shows no cancellations or refunds.",),
    ),
]

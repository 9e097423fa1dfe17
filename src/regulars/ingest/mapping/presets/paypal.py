"""PayPal's activity download and monthly statement.

They have met no real file. English and German headers and the commoner types follow several parsers, and some
Spanish headers two. French, and the Spanish types, are assumed.
"""

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import (
    ORDER_NUMBER,
    REFERENCES,
    is_negative,
    one_of,
    payment_report,
    set_aside,
    with_references,
)
from regulars.ingest.mapping.presets.preset import cell
from regulars.ingest.readers.table import Table
from regulars.reference.row_types import MEMO, OWN_PURCHASE, REFUND, meaning_of_type

_TYPE = one_of("Type, Typ, Tipo, Description, Beschreibung, Descripción")
_GROSS = one_of("Gross, Brutto, Brut, Avant commission, Bruto")
_ID = one_of(
    "Transaction ID, Transaktionscode, Numéro de transaction, Id. de transacción, Id. de la transacción"
)
_FROM = one_of(
    "From Email Address, Absender E-Mail-Adresse, De l'adresse email, Adresse email de l'expéditeur, "
    "Correo electrónico del remitente"
)
_TO = one_of(
    "To Email Address, Empfänger E-Mail-Adresse, À l'adresse email, Adresse email du destinataire, "
    "Correo electrónico del destinatario"
)
_IMPACT = one_of(
    "Balance Impact, Auswirkung auf Guthaben, Impact sur le solde, Repercusiones en el saldo, Impacto en el saldo"
)
_EARLIER_ID = one_of(
    "Reference Txn ID, Zugehöriger Transaktionscode, Numéro de la transaction de référence, "
    "Id. de referencia de trans., Id. de referencia de la transacción"
)
_TITLE = one_of("Item Title, Artikelbezeichnung, Titre de l'objet, Nombre del artículo, Título del artículo")


def _prepare(table: Table) -> Table:
    goes_out, types = is_negative(cell(table, *_GROSS)), cell(table, *_TYPE)
    names = table.cells.select(types).to_series().drop_nulls().unique()
    is_refund = types.is_in([name for name in names if meaning_of_type(name) == REFUND])
    table = set_aside(table, cell(table, *_IMPACT).str.contains("(?i)^m[eé]mo"), MEMO)
    table = set_aside(table, is_refund & ~goes_out, OWN_PURCHASE)
    table = with_references(
        table, texts=(*_TITLE, *one_of("Subject, Betreff, Objet, Asunto")), ids=_EARLIER_ID
    )
    buyer = pl.when(goes_out).then(cell(table, *_TO)).otherwise(cell(table, *_FROM))
    # A shop's checkout may send the order's number, or "Shopping Cart", for a title.
    title = cell(table, *_TITLE)
    is_product = ~title.str.contains(
        r"(?i)^(shopping cart|warenkorb|panier)$|^(order|bestellung|commande|pedido)\b"
    )
    return table.with_columns(
        **{"Buyer's email": buyer, "Product in the title": pl.when(is_product).then(title)}
    )


PRESETS = [
    payment_report(
        "PayPal activity",
        signature=(_TYPE, _GROSS, _ID, (*_FROM, *_IMPACT, *_EARLIER_ID)),
        columns={
            "row_type": _TYPE,
            "order_id": (
                *one_of("Invoice Number, Invoice ID, Rechnungsnummer, Numéro de facture, Número de factura"),
                *one_of("Id. de factura"),
                ORDER_NUMBER,
            ),
            "other_number": _ID,
            "payment_reference": REFERENCES,
            "ordered_at": one_of("Date, Datum, Fecha"),
            "time_of_day": one_of("Time, Uhrzeit, Heure, Hora"),
            "email": "Buyer's email",
            "customer_name": one_of("Name, Nom, Nombre"),
            "country": one_of("Country Code, Country, Land, Pays, País"),
            "product_id": one_of("Item ID, Artikelnummer, Numéro de l'objet, Id. del artículo"),
            "product_name": "Product in the title",
            "quantity": one_of("Quantity, Anzahl, Quantité, Cantidad"),
            "gross_amount": _GROSS,
            "gross_shipping": one_of(
                "Shipping and Handling Amount, Postage and Packaging Amount, Versand- und Bearbeitungsgebühr, "
                "Montant des frais d'expédition et de traitement, Montant des frais de livraison, "
                "Importe de envío y manipulación"
            ),
            "gross_tax": one_of("Sales Tax, VAT, GST, Umsatzsteuer, TVA, Impuesto sobre las ventas, IVA"),
            "currency": one_of("Currency, Währung, Devise, Divisa"),
            "status": one_of("Status, État, Estado"),
        },
        prepare=_prepare,
    )
]

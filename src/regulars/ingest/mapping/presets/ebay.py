"""The orders report and the transaction report of eBay's Seller Hub.

Neither has met a real file. The transaction report follows several parsers in English, and in its main
headers three in German. French, Spanish and most German types are assumed.
"""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import one_of, payment_report, set_aside
from regulars.ingest.mapping.presets.preset import SET_ASIDE, Preset, cell
from regulars.ingest.readers.table import Table
from regulars.reference.row_types import ADJUSTMENT, OWN_PURCHASE, TRANSFER

_FOOTER = r"record\(s\) downloaded|^Seller ID ?:"


def _mark_summaries_and_footer(table: Table) -> Table:
    """An order of several items starts with a row that sums them up. It stays, since it names the buyer."""
    has_item = cell(table, "Item Number", "Item Title").is_not_null()
    summary = ~has_item & has_item.any().over(cell(table, "Order Number", "Sales Record Number"))
    footer = pl.any_horizontal(cell(table, name).str.contains(_FOOTER) for name in table.header[:2])
    reason = pl.when(footer).then(pl.lit("footer")).when(summary).then(pl.lit("summary of an order's lines"))
    # The footer's words would be read as an order number and a buyer.
    emptied = [pl.when(~footer.fill_null(False)).then(pl.col(name)) for name in table.header]
    cells = table.cells.with_columns(*emptied, reason.alias(SET_ASIDE))
    # A summary's `Sold For` is no unit price, and its money is in the lines.
    return table.with_cells(cells.with_columns(pl.when(~summary).then(pl.col("^Sold For$"))))


_ANY_SITE = Preset(
    name="eBay orders report",
    signature=("Sold For", ("Sales Record Number", "Buyer Username"), ("Item Number", "Item Title")),
    columns={
        "order_id": ("Order Number", "Sales Record Number"),
        "ordered_at": ("Sale Date", "Paid On Date"),
        "customer_id": "Buyer Username",  # `Buyer Email` is a relay address, which is not for marketing
        "customer_name": "Buyer Name",
        "country": ("Ship To Country", "Post To Country", "Buyer Country"),
        "product_id": ("Custom Label", "Item Number"),
        "product_name": "Item Title",
        "parent_id": "Item Number",
        "variant": "Variation Details",
        "quantity": "Quantity",
        "unit_price": "Sold For",
        "payment_reference": "PayPal Transaction ID",
    },
    decimal=".",
    prepare=_mark_summaries_and_footer,
    compares_rows=True,
    notes=("eBay's report shows no cancellations or refunds.",),
)

# Each site has its own word for postage, and that tells which dollar a bare "$" is.
_SITES = {
    "US": ("Shipping And Handling", "USD"),
    "UK": ("Postage And Packaging", "GBP"),
    "Australia": ("Postage And Handling", "AUD"),
}

_TYPE = one_of("Type, Typ, Tipo")
_GROSS = one_of(
    "Gross transaction amount, Transaktionsbetrag (inkl. Kosten), Montant brut de la transaction, "
    "Importe bruto de la transacción"
)
_SUBTOTAL = one_of("Item subtotal, Zwischensumme Artikel, Sous-total de l'objet, Subtotal del artículo")
_OF_THE_ORDER = {
    "customer_id": one_of(
        "Buyer username, Nutzername des Käufers, Pseudo de l'acheteur, Seudónimo del comprador"
    ),
    "customer_name": one_of("Buyer name, Name des Käufers, Nom de l'acheteur, Nombre del comprador"),
    "country": one_of(
        "Ship to country, Post to country, Versandziel - Land, Pays de livraison, País de envío"
    ),
    "currency": one_of(
        "Transaction currency, Transaktionswährung, Devise de la transaction, Divisa de la transacción, "
        "Payout currency, Auszahlungswährung"
    ),
}
_TRANSACTION_COLUMNS = {
    **_OF_THE_ORDER,
    "row_type": _TYPE,
    "order_id": one_of("Order number, Bestellnummer, Numéro de commande, Número de pedido"),
    "payment_reference": one_of("Legacy order ID, Alte Bestellnummer"),
    "ordered_at": one_of(
        "Transaction creation date, Transaction date, Datum der Transaktionserstellung, Transaktionsdatum, "
        "Date de création de la transaction, Fecha de creación de la transacción"
    ),
    "product_id": one_of(
        "Custom label, Bestandseinheit, Libellé personnalisé, Etiqueta personalizada, "
        "Item ID, Artikelnr., Numéro de l'objet, Número de artículo"
    ),
    "product_name": one_of("Item title, Angebotstitel, Titre de l'objet, Título del artículo"),
    "quantity": one_of("Quantity, Stückzahl, Quantité, Cantidad"),
    "line_total": _SUBTOTAL,
    "gross_amount": _GROSS,
    "gross_shipping": one_of(
        "Shipping and handling, Postage and packaging, Postage and handling, Verpackung und Versand, "
        "Livraison et expédition, Envío y manipulación"
    ),
    "gross_tax": one_of("Seller collected tax, Vom Verkäufer eingezogene Steuer"),
    "payout_amount": one_of("Net amount, Betrag abzügl. Kosten, Montant net, Importe neto"),
}


def _prepare_transactions(table: Table) -> Table:
    """An order of several items has a row with its buyer and its gross, and a row for each item's money."""
    number, type_, day = (
        cell(table, *_TRANSACTION_COLUMNS[n]) for n in ("order_id", "row_type", "ordered_at")
    )
    has_item = cell(
        table, *_TRANSACTION_COLUMNS["product_id"], *_TRANSACTION_COLUMNS["product_name"]
    ).is_not_null()
    is_item = has_item & cell(table, *_SUBTOTAL).is_not_null() & cell(table, *_GROSS).is_null()
    is_summary = ~has_item & number.is_not_null() & is_item.any().over(number, type_, day)
    shared = [name for headers in _OF_THE_ORDER.values() for name in headers if name in table.header]
    filled = {
        name: cell(table, name).fill_null(cell(table, name).first(ignore_nulls=True).over(number))
        for name in shared
    }
    return set_aside(table, is_summary, "summary of an order's lines").with_columns(**filled)


PRESETS = [
    payment_report(
        "eBay transaction report",
        signature=(
            *(_TYPE, _TRANSACTION_COLUMNS["order_id"], (*_GROSS, *_SUBTOTAL)),
            (*_OF_THE_ORDER["customer_id"], *_TRANSACTION_COLUMNS["ordered_at"][:1], "Payout currency"),
        ),
        columns=_TRANSACTION_COLUMNS,
        types={
            **dict.fromkeys(("Charge", "Belastung"), TRANSFER),
            **dict.fromkeys(("Purchase", "Kauf", "Achat", "Compra"), OWN_PURCHASE),
            **dict.fromkeys(("Credit", "Gutschrift"), ADJUSTMENT),
        },
        prepare=_prepare_transactions,
    ),
    _ANY_SITE,
    *(
        replace(
            _ANY_SITE,
            name=f"{_ANY_SITE.name}, {site}",
            signature=(*_ANY_SITE.signature, postage),
            currency=currency,
        )
        for site, (postage, currency) in _SITES.items()
    ),
]

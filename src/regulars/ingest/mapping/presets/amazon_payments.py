"""Amazon Seller Central: the date-range transaction report, and the flat file of a settlement.

Neither has met a real file. The transaction report follows a third party's table of its headers in eight
languages, and the settlement (V1 and V2) two other parsers.
"""

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import (
    is_money,
    one_of,
    payment_report,
    set_aside,
)
from regulars.ingest.mapping.presets.preset import cell
from regulars.ingest.readers.table import Table
from regulars.reference.row_types import DEDUCTION, FEE, SHIPPING_OR_TAX, TRADING, meaning_of_type

_SITES = {
    "EUR": "de fr es it nl ie com.be", "USD": "com", "CAD": "ca", "MXN": "com.mx", "BRL": "com.br", "GBP": "co.uk",
    "SEK": "se", "PLN": "pl", "TRY": "com.tr", "JPY": "co.jp jp", "AUD": "com.au", "INR": "in", "SGD": "sg",
}  # fmt: skip
_CURRENCY_OF_SITE = {site: currency for currency, sites in _SITES.items() for site in sites.split()}
_DATE = one_of("date/time, Datum/Uhrzeit, date/heure, fecha y hora, fecha/hora, Data/Ora, datum/tijd")
_TYPE = one_of("type, Typ, tipo")
_SITE = one_of("marketplace, web de Amazon")
_SALES = one_of(
    "product sales, Umsätze, ventes de produits, ventas de productos, Vendite, verkoop van producten"
)
_SHIPPING = one_of(
    "shipping credits, postage credits, Gutschrift für Versandkosten, crédits d'expédition, abonos de envío, "
    "créditos de envío, Accrediti per le spedizioni, Verzendtegoeden"
)
_PROMOTIONS = one_of(
    "promotional rebates, Rabatte aus Werbeaktionen, Rabais promotionnels, devoluciones promocionales, "
    "descuentos promocionales, Sconti promozionali, promotiekortingen"
)


def _prepare_transactions(table: Table) -> Table:
    """Only the lines above the header name the currency, but each site has its own."""
    site = cell(table, *_SITE).str.to_lowercase().str.extract(r"amazon\.([a-z.]+)$")
    currency = site.replace_strict(_CURRENCY_OF_SITE, default=None).forward_fill().backward_fill()
    table = set_aside(table, cell(table, *_TYPE).is_null() & ~is_money(cell(table, *_SALES)), FEE)
    # Free shipping is written as a charge and an equal promotion.
    promotion, shipping = (
        cell(table, *names).str.replace_all(r"\D", "") for names in (_PROMOTIONS, _SHIPPING)
    )
    on_goods = pl.when(promotion.ne_missing(shipping)).then(cell(table, *_PROMOTIONS))
    return table.with_columns(**{"Currency of the site": currency, "Promotions on goods": on_goods})


def _prepare_settlement(table: Table) -> Table:
    """Each part of a line's money has its own row. The first row sums up the settlement, and has its currency."""
    type_, group = cell(table, "transaction-type"), cell(table, "amount-type").str.to_lowercase()
    part = cell(table, "amount-description", "price-type", "promotion-type").str.to_lowercase()
    is_promotion = (group == "promotion").fill_null(False) | cell(table, "promotion-type").is_not_null()
    names = table.cells.select(type_).to_series().drop_nulls().unique()
    is_trading = type_.is_in([name for name in names if meaning_of_type(name) in TRADING])
    is_goods = part.is_in(["principal", "goodwill"]).fill_null(False)
    table = set_aside(table, type_.is_null(), "summary of the settlement")
    is_fee = group.str.contains("fee").fill_null(False) | part.str.contains("fee").fill_null(True)
    table = set_aside(table, is_trading & is_fee, FEE)
    table = set_aside(table, is_trading & ~is_goods, SHIPPING_OR_TAX)
    # The older layout has the units on a row of their own.
    item = [
        cell(table, name)
        for name in ("transaction-type", "order-id", "order-item-code", "sku", "posted-date")
    ]
    units = cell(table, "quantity-purchased")
    columns = {
        "transaction-type": pl.when(is_trading & is_promotion).then(pl.lit("promotion")).otherwise(type_),
        "amount": cell(table, "amount", "price-amount", "promotion-amount", "other-amount"),
        "quantity-purchased": units.fill_null(units.forward_fill().over(item)),
        "currency": cell(table, "currency").forward_fill(),
    }
    return table.with_columns(**columns)


PRESETS = [
    payment_report(
        "Amazon transaction report",
        signature=(_DATE, _TYPE, _SALES),
        columns={
            "row_type": _TYPE,
            "order_id": one_of(
                "order id, Bestellnummer, numéro de la commande, número de pedido, Id. del pedido, Numero ordine, "
                "bestelnummer"
            ),
            "ordered_at": _DATE,
            "product_id": "sku",
            "product_name": one_of("description, Beschreibung, descripción, Descrizione, beschrijving"),
            "quantity": one_of("quantity, Menge, quantité, cantidad, Quantità, aantal"),
            "channel": _SITE,
            "line_total": _SALES,
            "discount": "Promotions on goods",
            "gross_shipping": _SHIPPING,
            "gross_tax": one_of(
                "product sales tax, Produktumsatzsteuer, Taxes sur la vente des produits, "
                "impuesto de ventas de productos"
            ),
            "payout_amount": one_of("total, Gesamt, totale, totaal"),
            "currency": "Currency of the site",
        },
        prepare=_prepare_transactions,
    ),
    payment_report(
        "Amazon settlement report",
        signature=("settlement-id", "transaction-type", "order-id", ("amount-description", "price-type")),
        columns={
            "row_type": "transaction-type",
            "order_id": "order-id",
            "payment_reference": "merchant-order-id",
            "ordered_at": ("posted-date-time", "posted-date"),
            "product_id": "sku",
            "quantity": "quantity-purchased",
            "channel": "marketplace-name",
            "line_total": "amount",
            "currency": "currency",
        },
        types={"promotion": DEDUCTION},
        prepare=_prepare_settlement,
    ),
]

"""Finds the unused columns that say something about an order's money: its totals, extras and payment.

They are read as far as they can be, so a value in one of them never stops an import.
"""

import re
from dataclasses import replace
from itertools import chain

import polars as pl

from regulars.ingest.mapping.fields import PRICE_FIELDS, PRODUCT_FIELDS, STATUS_FIELDS, headers_in, spellings
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.readers.table import Table
from regulars.reference.words import fold, folded_list

_HEADERS = {
    "stated_total": "total, total price, total amount, total paid, amount paid, paid amount, total charged, "
    "total due, total value, gesamtbetrag, gesamtsumme, gesamtpreis, gesamt, summe, prix total, montant total, "
    "precio total, importe total, totale, totaal, 总价, 总金额, 合计",
    "stated_subtotal": "subtotal, order subtotal, subtotal price, subtotal amount, items subtotal, items total, "
    "merchandise total, zwischensumme, warenwert, sous total, subtotale, subtotaal",
    "stated_tax": "taxes, total tax, tax total, total taxes, total vat, vat total, gst, steuern, ust, impuestos, btw, "
    "gst included, vat included, included gst, included vat, included tax",
    "stated_shipping": "shipping fee, shipping amount, shipping charge, shipping charges, shipping price, "
    "total shipping, shipping and handling, postage, delivery, delivery fee, delivery charge, delivery cost, "
    "freight, versand, frais de port, frais de livraison, livraison, gastos de envío, envío, 运费, 邮费",
    "stated_discount": "discounts, total discount, total discounts, discount total, coupon amount, coupon discount, "
    "coupon value, promo discount, promotion discount, voucher amount, voucher value",
    "stated_tip": "tip, tips, tip amount, total tip, gratuity, trinkgeld, pourboire, propina",
    "stated_fee": "fee, fees, fee total, total fees, order fee, service fee, service charge, handling, handling fee, "
    "payment fee, cod fee, surcharge, gift wrap, gebühr, gebühren, frais",
    "stated_duty": "duties, duty, total duties, import duties, customs, zoll",
    "stated_gift_card": "gift card, gift cards, gift card amount, gift card used, gift certificate, store credit, "
    "store credit used, gutschein, carte cadeau",
    "payment_method": "payment method, payment method title, payment type, payment mode, payment gateway, gateway, "
    "payment, zahlungsart, zahlungsmethode, zahlart, mode de paiement, moyen de paiement, método de pago, "
    "forma de pago, forma de pagamento, metodo di pagamento, betaalmethode, 支付方式, 付款方式",
    "fulfilment": "fulfillment status, fulfilment status, shipping status, delivery status, shipment status, "
    "lieferstatus, versandstatus",
}
_AMOUNTS = folded_list("amount, value, betrag, montant, importe, monto, 金额")
HEADERS = {role: folded_list(names) for role, names in _HEADERS.items()}
HEADERS["stated_total"] += _AMOUNTS
UNSURE_TOTALS = frozenset(_AMOUNTS)
STATED_FIGURES = tuple(role for role in HEADERS if role.startswith("stated_"))
# Whether these say that a total is no longer what the goods came to.
REMARKS = ("remark_in_status", "remark_in_payment_status", "remark_in_payment_method")
EXTRAS = ("stated_tip", "stated_fee", "stated_duty", "stated_gift_card")

_ROWS_SAMPLED = 200
_MONEY_WORD = re.compile(
    "^(gross|net|brutto|netto)$|price|amount|total|revenue|sales|paid|spen[dt]|cost|charge|preis|betrag|summe|umsatz|prix|montant|precio|"
    "importe|preco|valor|prezzo|importo|prijs|bedrag|pris|cena|kwota|цена|сумма|价|金额|価格|金額"
)
_OTHER_WORD = re.compile(
    "discount|tax|vat|ship|freight|fee|refund|qty|quantity|count$|items|units$|orders|points|rat(e|ing)|score|"
    "percent|weight|kg|lbs?$|size|length|width|height|lat(itude)?$|lo?ng|date|time|(id|no|number|code|rep)$"
)
_CURRENCY = re.compile(r"\b(?!VAT|TTC|GST|NET)[A-Z]{3}\b")
_NUMBER = r"^\D{0,4}[0-9][0-9.,'’ ]*\D{0,4}$"
_LIKE_MONEY = r"\p{Sc}|[0-9][.,][0-9]{2}$"


def with_side_columns(plan: Plan, table: Table) -> Plan:
    if plan.kind != "orders":
        return plan
    plan = _with_amount_of_line(plan, table)
    taken = headers_in(plan.columns)
    # The user may have said of a field that no column holds it.
    refused = {name.removeprefix("order_") for name, header in plan.choices.map.items() if not header}
    free = [
        name
        for name in plan.header
        if name not in taken and name in table.cells and not name.startswith("\x00") and "%" not in name
        if table.is_text(name) or table.cells[name].dtype.is_numeric()
    ]
    roles = ["payment_method", "fulfilment"] if plan.has_any(set(STATUS_FIELDS)) else []
    if plan.has_any({"order_total"} if plan.preset else PRICE_FIELDS):
        figures = ("stated_subtotal", *EXTRAS) if plan.preset else STATED_FIGURES
        roles += [role for role in figures if role.removeprefix("stated_") not in refused]
    priced_in = {code for name in PRICE_FIELDS for code in _CURRENCY.findall(plan.header_of(name) or "")}
    alike = [name for name in free if not priced_in or priced_in.issuperset(_CURRENCY.findall(name))]
    spelled = {form: name for name in reversed(alike) for form in spellings(name)}
    found = {role: next((spelled[h] for h in HEADERS[role] if h in spelled), None) for role in roles}
    if "payment_status" in plan.columns:  # then the order's own status tells how far its goods have come
        found["fulfilment"] = found["fulfilment"] or plan.header_of("status")
    if found.get("stated_total") or "order_total" in plan.columns:
        method = next((spelled[h] for h in HEADERS["payment_method"] if h in spelled), None)
        found |= dict(
            zip(REMARKS, (plan.header_of("status"), plan.header_of("payment_status"), method), strict=True)
        )
    is_priced = plan.has_any(PRICE_FIELDS) or not PRICE_FIELDS.isdisjoint(plan.choices.map)
    return replace(
        plan,
        side_columns={role: header for role, header in found.items() if header},
        unread_money=None if is_priced or plan.preset or plan.is_returns_file else _money_column(table, free),
    )


def _with_amount_of_line(plan: Plan, table: Table) -> Plan:
    """Beside a quantity and a total, a column such as "Amount" holds the lines' money."""
    is_open = "unit_price" not in plan.columns and (plan.vague_total or "line_total" not in plan.columns)
    has_lines = "quantity" in plan.columns and plan.has_any(PRODUCT_FIELDS) and plan.has_any(PRICE_FIELDS)
    if plan.preset or plan.packing or not is_open or not has_lines or "line_total" in plan.choices.map:
        return plan
    if not UNSURE_TOTALS.isdisjoint(spellings(plan.header_of("line_total") or "")):
        return plan
    taken = headers_in(plan.columns)
    names = UNSURE_TOTALS | ({"total"} if "order_total" in plan.columns else set())
    amounts = [h for h in plan.header if h not in taken and not names.isdisjoint(spellings(h))]
    if found := next((header for header in amounts if _holds_numbers(table, header, _NUMBER)), None):
        return replace(plan, columns={**plan.columns, "line_total": (found,)}, vague_total=True)
    return plan


def _holds_numbers(table: Table, header: str, pattern: str) -> bool:
    """Whether most of the first values fit the pattern, and not all are 0."""
    if not (table.is_text(header) or table.cells[header].dtype.is_numeric()):
        return False
    texts = table.cells[header].head(_ROWS_SAMPLED).cast(pl.String).str.strip_chars()
    texts = texts.filter(texts != "")
    return 2 * texts.str.contains(pattern).sum() > len(texts) and texts.str.contains("[1-9]").any()


def _money_column(table: Table, headers: list[str]) -> str | None:
    """The likeliest to hold what was paid: by its header, or else by how its numbers are written."""
    numbers = [h for h in headers if not _OTHER_WORD.search(fold(h)) and _holds_numbers(table, h, _NUMBER)]
    by_header = (header for header in numbers if _MONEY_WORD.search(fold(header)))
    return next(chain(by_header, (h for h in numbers if _holds_numbers(table, h, _LIKE_MONEY))), None)

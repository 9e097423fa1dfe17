"""Amazon Seller Central: the order report, the All Orders report, and the reports of returns.

None has met a real file. The headers of the reports of returns are assumed.
"""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import FAILED


def _only_tax_within_prices(rows: pl.DataFrame) -> pl.DataFrame:
    """North America's sales tax comes on top of `item-price`; VAT and GST are in it."""
    if "tax" not in rows or "currency" not in rows:
        return rows.drop("tax", strict=False)
    return rows.with_columns(pl.when(~pl.col("currency").is_in(["USD", "CAD"])).then("tax"))


def _mark_returned(table: Table) -> Table:
    """A request counts once it is approved or refunded. Amazon's own warehouses list only what came back."""
    is_granted = cell(table, "Return request status").str.contains(
        "(?i)^(auto.?)?(approved|authori[sz]ed|completed)"
    )
    is_refunded = cell(table, "Refunded Amount").str.contains("[1-9]").fill_null(False)
    return table.with_columns((is_granted.fill_null(True) | is_refunded).alias("Granted"))


_ORDER_REPORT = Preset(
    name="Amazon order report",
    signature=(
        *("order-id", "purchase-date", "quantity-purchased"),
        ("payments-date", "ship-service-level", "buyer-phone-number", "item-promotion-discount"),
    ),
    columns={
        "order_id": ("amazon-order-id", "order-id"),
        "ordered_at": "purchase-date",
        "customer_id": "buyer-email",  # a relay address, which is not for marketing
        "customer_name": "buyer-name",
        "country": "ship-country",
        "product_id": ("sku", "asin"),
        "product_name": "product-name",
        "quantity": ("quantity-purchased", "quantity"),
        "line_total": "item-price",
        "discount": "item-promotion-discount",
        "tax": "item-tax",
        "currency": "currency",
        "status": "order-status",
        "line_status": "item-status",
        "channel": "sales-channel",
    },
    statuses={"Unfulfillable": FAILED},
    discount_is_separate=True,
    tax_included=True,
    decimal=".",
    adjust=_only_tax_within_prices,
    notes=("Amazon's order reports hold no refunds.",),
)

PRESETS = [
    _ORDER_REPORT,
    Preset(
        name="Amazon returns report",
        kind="returns",
        signature=("Order ID", "ASIN", ("Return request date", "return-date")),
        columns={
            "order_id": "Order ID",
            "product_id": ("Merchant SKU", "sku", "ASIN"),
            "quantity": ("Return quantity", "quantity"),
            "returned_at": ("Return request date", "return-date"),
            "returned": "Granted",
        },
        prepare=_mark_returned,
    ),
    replace(
        _ORDER_REPORT,
        name="Amazon All Orders report",
        signature=("amazon-order-id", "purchase-date", "item-price", "quantity"),
    ),
]

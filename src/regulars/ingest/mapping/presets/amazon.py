"""Amazon Seller Central: the order report, and the All Orders report."""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset
from regulars.reference.statuses import FAILED


def _only_tax_within_prices(rows: pl.DataFrame) -> pl.DataFrame:
    """North America's sales tax comes on top of `item-price`; VAT and GST are in it."""
    if "tax" not in rows or "currency" not in rows:
        return rows.drop("tax", strict=False)
    return rows.with_columns(pl.when(~pl.col("currency").is_in(["USD", "CAD"])).then("tax"))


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
    replace(
        _ORDER_REPORT,
        name="Amazon All Orders report",
        signature=("amazon-order-id", "purchase-date", "item-price", "quantity"),
    ),
]

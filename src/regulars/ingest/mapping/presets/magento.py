"""The export of Magento 2's order grid, which has a row for each order and no products."""

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import FAILED, REFUNDED


def _refund_in_base_currency(table: Table) -> Table:
    """`Total Refunded` is in the currency that the customer paid in; the other figures are in the shop's."""
    base, purchased, refunded = (
        cell(table, name).str.replace_all(r"^[^0-9]+|,([0-9]{3})\b", "$1").cast(pl.Float64, strict=False)
        for name in ("Grand Total (Base)", "Grand Total (Purchased)", "Total Refunded")
    )
    converted = pl.when((base != purchased) & (purchased > 0)).then((refunded * base / purchased).round(2))
    refund = converted.cast(pl.String).fill_null(cell(table, "Total Refunded"))
    return table.with_cells(table.cells.with_columns(refund.alias("Total Refunded")))


PRESETS = [
    Preset(
        name="Magento order grid",
        signature=("Purchase Date", "Grand Total (Base)"),
        columns={
            "order_id": "ID",
            "ordered_at": "Purchase Date",
            "status": "Status",
            "email": "Customer Email",
            "customer_name": "Bill-to Name",  # `Customer Name` is "Guest" for guests
            "order_subtotal": "Subtotal",
            "order_shipping": "Shipping and Handling",
            "order_tax": ("Tax Amount", "Tax", "Base Tax Amount", "Total Tax"),  # only in an extended grid
            "order_discount": ("Discount Amount", "Discount", "Base Discount Amount"),
            "order_total": "Grand Total (Base)",
            "order_refund": "Total Refunded",
        },
        statuses={"closed": REFUNDED, "pending_payment": FAILED, "pending_paypal": FAILED},
        decimal=".",
        prepare=_refund_in_base_currency,
        notes=(
            "The grid shows no discounts or tax, so an order counts with its subtotal, or with its total "
            "less shipping if that is lower.",
        ),
    )
]

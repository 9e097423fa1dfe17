"""The order exports of Squarespace, Wix, BigCommerce and PrestaShop.

None has met a real file. Squarespace's was compared with its headers only. Of Wix's, the older headers come
from three parsers and the newer from one script; the newer ones for tax, shipping and refunds are assumed.

BigCommerce's header and `Product Details` come from several parsers; its statuses, and how store credit
enters the total, are assumed. PrestaShop's English headers come from its source code; the French ones and the
statuses are assumed.
"""

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell, figure
from regulars.ingest.mapping.shapes.unpacking import labelled, unpack_lists
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import FAILED

_UNPAID_IN_PRESTASHOP = (
    *("Payment error", "Awaiting check payment", "Awaiting bank wire payment", "On backorder (not paid)"),
    *("Erreur de paiement", "En attente du paiement par chèque", "En attente de virement bancaire"),
)


def _goods_from_total(rows: pl.DataFrame) -> pl.DataFrame:
    """Only the total shows an order's discount. Without its tax, it is also right for prices that hold the tax."""
    others = pl.sum_horizontal(figure(rows, "order_shipping"), figure(rows, "order_tax"))
    return rows.with_columns(order_subtotal=figure(rows, "order_total") - others)


def _unpack_product_details(table: Table) -> Table:
    """Items are "Product ID: 1, Product Qty: 2, ...", joined by a | that names may also hold."""
    details = (
        cell(table, "Product Details").str.replace_all(r"\|\s*(Product ID:)", "\x00$1").str.split("\x00")
    )
    table = unpack_lists(table, {"Product Details": details})
    fields = {
        label: labelled(pl.col("Product Details"), f"{label}:", r",\s*(?:Product|Peachtree) [A-Za-z ]+:")
        for label in (
            *("Product ID", "Product SKU", "Product Name"),
            *("Product Variation Details", "Product Qty", "Product Total Price"),
        )
    }
    guests = [cell(table, name).replace("0", None) for name in table.header if name == "Customer ID"]
    return table.with_columns(*guests, **fields)


PRESETS = [
    Preset(
        name="Squarespace orders",
        signature=(
            *("Order ID", ("Lineitem variant", "Amount Refunded")),
            *(("Lineitem quantity", "Lineitem price"), ("Lineitem name", "Lineitem sku")),
        ),
        columns={
            "order_id": "Order ID",
            "ordered_at": ("Created at", "Paid at"),
            "email": "Email",
            "customer_name": ("Billing Name", "Shipping Name"),
            "country": ("Shipping Country", "Billing Country"),
            "product_id": "Lineitem sku",
            "product_name": "Lineitem name",
            "variant": "Lineitem variant",
            "quantity": "Lineitem quantity",
            "unit_price": "Lineitem price",
            "order_discount": "Discount Amount",  # `Subtotal` is before it
            "order_shipping": "Shipping",
            "order_tax": "Taxes",
            "order_total": "Total",
            "order_refund": "Amount Refunded",
            "currency": "Currency",
            "payment_status": "Financial Status",
            "cancelled_at": "Cancelled at",
            "channel": "Channel Type",
        },
        decimal=".",
    ),
    Preset(
        name="Wix orders",
        signature=(
            *(("Order number", "Order #"), "Qty", ("Item", "Item's Name")),
            ("Total order quantity", "Quantity refunded", "Item's Variant", "Item's Custom Text"),
            ("Contact email", "Buyer's Email"),
        ),
        columns={
            "order_id": ("Order number", "Order #"),
            "ordered_at": ("Date created", "Date"),
            "time_of_day": "Time",
            "email": ("Contact email", "Buyer's Email"),
            "customer_name": ("Billing name", "Billing Customer", "Recipient name"),
            "country": ("Delivery country", "Shipping Country", "Billing country"),
            "product_id": "SKU",
            "product_name": ("Item", "Item's Name"),
            "variant": ("Variant", "Item's Variant"),
            "quantity": "Qty",
            "unit_price": ("Price", "Item's Price"),
            "order_shipping": ("Shipping rate", "Shipping"),
            "order_tax": ("Total tax", "Tax"),
            "order_total": "Total",
            "order_refund": ("Refunded amount", "Refund"),
            "currency": "Currency",
            "payment_status": ("Payment status", "Payment"),
            "status": ("Fulfillment status", "Fulfillment"),
        },
        tax_included=False,
        adjust=_goods_from_total,
    ),
    Preset(
        name="BigCommerce orders",
        signature=("Order ID", "Product Details", ("Order Total (inc tax)", "Order Total (ex tax)")),
        columns={
            "order_id": "Order ID",
            "ordered_at": "Order Date",
            "time_of_day": "Order Time",
            "status": "Order Status",
            "customer_id": "Customer ID",
            "email": ("Customer Email", "Billing Email"),
            "customer_name": "Customer Name",
            "country": ("Shipping Country", "Billing Country"),
            "product_id": ("Product SKU", "Product ID"),
            "product_name": "Product Name",
            "parent_id": "Product ID",
            "variant": "Product Variation Details",
            "quantity": "Product Qty",
            "line_total": "Product Total Price",
            "order_shipping": "Shipping Cost (ex tax)",
            "order_tax": "Tax Total",
            "order_total": "Order Total (inc tax)",
            "order_refund": "Refund Amount",
            "currency": "Order Currency Code",
            "channel": "Channel Name",
        },
        statuses=dict.fromkeys(("Incomplete", "Pending"), FAILED),
        tax_included=False,
        prepare=_unpack_product_details,
        adjust=_goods_from_total,
    ),
    Preset(
        name="PrestaShop order list",
        signature=("Reference", ("New client", "Nouveau client"), "Total", ("Payment", "Paiement")),
        columns={
            "order_id": ("ID", "Reference"),
            "ordered_at": "Date",
            "status": ("Status", "État"),
            "customer_name": ("Customer", "Client"),
            "country": ("Delivery", "Livraison"),
            "order_total": "Total",
        },
        statuses=dict.fromkeys(_UNPAID_IN_PRESTASHOP, FAILED),
        notes=("PrestaShop's list has only each order's total, so shipping and tax are in the revenue.",),
    ),
]

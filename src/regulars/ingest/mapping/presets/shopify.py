"""Shopify's export of orders."""

from regulars.ingest.mapping.presets.preset import Preset

PRESETS = [
    Preset(
        name="Shopify orders",
        signature=("Name", ("Lineitem quantity", "Lineitem price"), ("Lineitem name", "Lineitem sku")),
        columns={
            "order_id": "Name",
            "other_number": "Id",
            "payment_reference": ("Payment References", "Payment Reference", "Payment ID"),
            "ordered_at": ("Created at", "Paid at"),
            "email": "Email",
            "phone": "Phone",
            "customer_name": ("Billing Name", "Shipping Name"),
            "accepts_marketing": "Accepts Marketing",
            "country": ("Shipping Country", "Billing Country"),
            "product_id": "Lineitem sku",
            "product_name": "Lineitem name",
            "brand": "Vendor",
            "quantity": "Lineitem quantity",
            "unit_price": "Lineitem price",
            "discount": "Lineitem discount",
            "order_subtotal": "Subtotal",
            "order_discount": "Discount Amount",
            "order_shipping": "Shipping",
            "order_tax": "Taxes",
            "order_total": "Total",
            "order_refund": "Refunded Amount",
            "currency": "Currency",
            "payment_status": "Financial Status",
            "cancelled_at": "Cancelled at",
            "channel": "Source",
        },
        decimal=".",
    ),
]

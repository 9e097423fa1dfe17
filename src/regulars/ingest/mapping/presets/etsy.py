"""Etsy's export of sold order items."""

from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.readers.table import Table


def _split_buyer(table: Table) -> Table:
    """`Buyer` is "Name (username)". The name can change or be shared, and the username cannot."""
    if "Buyer" not in table.header:
        return table
    buyer = cell(table, "Buyer").str.extract_groups(r"^(?P<name>.*?)\s*\((?P<username>[^()]+)\)$")
    parts = {f"Buyer's {part}": buyer.struct[part] for part in ("name", "username")}
    return table.with_cells(table.cells.with_columns(**parts))


PRESETS = [
    Preset(
        name="Etsy order items",
        signature=(
            *("Sale Date", "Item Name", "Listing ID"),
            ("Item Total", "Listings Type", "VAT Paid by Buyer", "Ship Zipcode"),
        ),
        columns={
            "order_id": "Order ID",
            "ordered_at": "Sale Date",
            "customer_id": ("Buyer's username", "Buyer"),
            "customer_name": ("Buyer's name", "Ship Name"),
            "country": "Ship Country",
            "product_id": "Listing ID",  # titles change, and SKUs are mostly empty
            "product_name": "Item Name",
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
    )
]

"""Shopify's exports of products and customers."""

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell
from regulars.ingest.readers.table import Table


def _one_row_for_each_variant(table: Table) -> Table:
    """A product's own fields are on its first row only, and some rows hold nothing but a picture."""

    def of_product(*headers: str) -> pl.Expr:
        return cell(table, *headers).first().over(cell(table, "Handle"))

    options = [cell(table, f"Option{number} Value").replace("Default Title", None) for number in (1, 2, 3)]
    variant = pl.concat_str(options, separator=" / ", ignore_nulls=True).replace("", None)
    # As `Lineitem name` has it, since that is the product's id where there is no SKU.
    name = pl.concat_str(of_product("Title"), variant, separator=" - ", ignore_nulls=True)
    withdrawn = of_product("Status").str.to_lowercase().is_in(["draft", "archived"])
    hidden = of_product("Published").str.to_lowercase() == "false"
    sold_out = (
        cell(table, "Variant Inventory Tracker").is_not_null()
        & cell(table, "Variant Inventory Policy").ne_missing("continue")
        & (cell(table, "Variant Inventory Qty").cast(pl.Float64, strict=False) <= 0)
    )
    picture = cell(table, "Image Src").drop_nulls().first().over(cell(table, "Handle"))
    cells = table.cells.with_columns(
        pl.when(cell(table, "Variant Price").is_not_null()).then(name).alias("Title"),
        of_product("Vendor").alias("Vendor"),
        of_product("Type", "Product Category").alias("Type"),
        (~(withdrawn | hidden | sold_out).fill_null(False)).alias("Status and stock"),
        ("/products/" + cell(table, "Handle")).alias("Page of the handle"),
        pl.coalesce(cell(table, "Variant Image"), picture).alias("Image Src"),
    )
    return table.with_cells(cells)


PRESETS = [
    Preset(
        name="Shopify products",
        kind="products",
        signature=("Handle", "Title", "Variant Price"),
        columns={
            "product_id": "Variant SKU",
            "product_name": "Title",
            "category": "Type",
            "brand": "Vendor",
            "price": "Variant Price",
            "available": "Status and stock",
            "url": "Page of the handle",
            "image_url": "Image Src",
        },
        decimal=".",
        prepare=_one_row_for_each_variant,
    ),
    Preset(
        name="Shopify customers",
        kind="customers",
        signature=(
            "Email",
            "Accepts Email Marketing",
            ("Accepts SMS Marketing", "Default Address Country Code"),
        ),
        # Not `Customer ID`, which the orders do not have.
        columns={
            "email": "Email",
            "phone": "Phone",
            "first_name": "First Name",
            "last_name": "Last Name",
            "accepts_marketing": "Accepts Email Marketing",
            "country": ("Default Address Country Code", "Country Code"),
        },
    ),
]

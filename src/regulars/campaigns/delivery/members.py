"""The members of a campaign's list, and their properties as they are stored."""

import polars as pl

from regulars.schema import conform
from regulars.store.database.marketing.deliveries import Deliveries

PRODUCT = pl.Struct(
    {**dict.fromkeys(("product_id", "name", "url", "image_url"), pl.String()), "price": pl.Float64()}
)
MEMBERS = pl.Schema(
    {
        "customer_id": pl.String(),
        "email": pl.String(),
        "first_name": pl.String(),
        "segment": pl.String(),
        "value": pl.Float64(),
        "risk": pl.Float64(),  # from 0 to 1
        "next_order": pl.Date(),
        "currency": pl.String(),
        "products": pl.List(PRODUCT),
        "run": pl.Int64(),  # the number of the run that chose them
    }
)
PROPERTIES = ("first_name", "segment", "value", "risk", "next_order", "currency", "products")
ADDRESS = pl.coalesce("email", "customer_id").alias("address")  # what a destination knows someone by


def encoded(members: pl.DataFrame, store: Deliveries) -> pl.DataFrame:
    """One row for each address, with `properties` as JSON. Figures are rounded, so that noise is no change."""
    members = (
        conform(members, MEMBERS)
        .with_columns(pl.col("email").str.strip_chars().str.to_lowercase().replace("", None))
        .with_columns(ADDRESS, pl.col("value", "risk").fill_nan(None).round(2))
        .unique("address", keep="first", maintain_order=True)
        .with_row_index()
    )
    offers = members.select("index", "products").explode("products").drop_nulls()
    offers = offers.with_columns(pl.col("products").struct.json_encode())
    distinct = offers["products"].unique().sort()
    numbers = pl.DataFrame(
        [distinct, pl.Series("number", store.product_numbers(distinct.to_list()), pl.Int64)]
    )
    lists = (
        offers.join(numbers, on="products", maintain_order="left").group_by("index").agg(products="number")
    )
    members = members.drop("products").join(lists, on="index", how="left", maintain_order="left")
    properties = pl.struct(*PROPERTIES[:-1], pl.col("products").fill_null([])).struct.json_encode()
    return members.select("address", "customer_id", "email", "run", properties=properties)

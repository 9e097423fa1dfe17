"""Applies lists of returned orders to the sales that they name."""

import polars as pl

from regulars.identity.order_numbers import ORDER_NUMBER
from regulars.schema import TEXT, scale_money


def without_repeats(returns: pl.DataFrame, by: str) -> pl.DataFrame:
    """Lists overlap from one export to the next, so an entry counts in the last of them that has it."""
    listing, undated, goods = pl.col(by), pl.col("returned_at").is_null(), [*ORDER_NUMBER, "product_id"]
    # An entry without a date may be any of those with one.
    last_dated = pl.max_horizontal(
        listing.max().over(*goods, "returned_at"), listing.filter(undated).max().over(goods)
    )
    return returns.filter(
        listing == pl.when(undated).then(listing.max().over(goods)).otherwise(last_dated)
    ).drop(by)


def with_product_ids_as_sold(returns: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """A product id that its order has only in another case takes the order's spelling."""
    goods, code = [*ORDER_NUMBER, "product_id"], pl.col("product_id").cast(pl.String)
    if not returns["product_id"].count():
        return returns
    sold = lines.select(goods).join(returns, on=ORDER_NUMBER, how="semi")
    spellings = sold.group_by(*ORDER_NUMBER, capitals=code.str.to_uppercase()).agg(spellings=code)
    known = returns.with_columns(capitals=code.str.to_uppercase()).join(
        spellings, on=[*ORDER_NUMBER, "capitals"], how="left", maintain_order="left"
    )
    as_sold = pl.when(~pl.col("spellings").list.contains(code)).then(
        pl.col("spellings").list.sort().list.first()
    )
    return known.with_columns(product_id=as_sold.fill_null(code).cast(TEXT)).select(returns.columns)


def mark_listed_returns(lines: pl.DataFrame, returns: pl.DataFrame) -> pl.DataFrame:
    """Sets `returned`, `refund` and `refunded_at` on the sales, and adds `units_listed`.

    A list may name whole orders, or products with or without their units.
    """
    returns = with_product_ids_as_sold(returns, lines)
    if "import" in returns:
        returns = without_repeats(returns, "import")
    units = pl.when(pl.col("quantity").has_nulls()).then(float("inf")).otherwise(pl.sum("quantity"))
    listed = returns.group_by(*ORDER_NUMBER, "product_id").agg(listed=units, listed_at=pl.max("returned_at"))
    whole = listed.filter(pl.col("product_id").is_null()).select(
        *ORDER_NUMBER, whole=True, whole_at="listed_at"
    )
    marked = lines.join(whole, on=ORDER_NUMBER, how="left", maintain_order="left").join(
        listed.drop_nulls("product_id"), on=[*ORDER_NUMBER, "product_id"], how="left", maintain_order="left"
    )
    is_sale = ~pl.col("credit")
    sold = pl.when(is_sale).then("quantity").otherwise(0)
    before = (sold.cum_sum() - sold).over("order_key", "product_id")
    back = pl.min_horizontal((pl.col("listed").fill_null(0) - before).clip(0), sold)
    marked = marked.with_columns(units_listed=back)
    back = pl.col("units_listed")
    all_back = is_sale & (pl.col("whole").fill_null(False) | ((back > 0) & (back == sold)))
    share = pl.when(back > 0).then(scale_money(pl.col("amount"), back / sold))
    return marked.with_columns(
        returned=pl.col("returned").fill_null(False) | all_back,
        refund=pl.max_horizontal("refund", share),
        refunded_at=pl.coalesce("refunded_at", "whole_at", "listed_at"),
    ).drop("whole", "whole_at", "listed", "listed_at")

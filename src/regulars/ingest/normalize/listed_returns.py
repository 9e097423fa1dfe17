"""Applies lists of returned orders, and payment reports' refunds, to the sales that they name."""

import polars as pl

from regulars.identity.ids import without_zeros
from regulars.identity.orders.numbers import ORDER_NUMBER
from regulars.schema import TEXT, scale_money, spread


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
    """A product id that its order has only in another case, or with leading zeros, takes the order's spelling."""
    goods, code = [*ORDER_NUMBER, "product_id"], pl.col("product_id").cast(pl.String)
    if not returns["product_id"].count():
        return returns
    plain = without_zeros(code).str.to_uppercase()
    sold = lines.select(goods).join(returns, on=ORDER_NUMBER, how="semi")
    spellings = sold.group_by(*ORDER_NUMBER, plain=plain).agg(spellings=code)
    known = returns.with_columns(plain=plain).join(
        spellings, on=[*ORDER_NUMBER, "plain"], how="left", maintain_order="left"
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


def with_reported_refunds(sales: pl.DataFrame, returns: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    """Raises the sales' `refund` by what the `matched_payments` paid back beyond all that their orders show.

    The sales have the `net_amount` that return lines left of them, and `returns` what those found no sale for.
    """
    refunds = matched.drop("order_key").rename({"by": "order_key"}).filter(pl.col("refund") > 0)
    if refunds.is_empty():
        return sales
    sales = sales.with_row_index("line").with_columns(
        units_listed=pl.col("units_listed") if "units_listed" in sales else 0.0
    )
    of_orders = refunds.group_by("order_key").agg(
        reported=pl.sum("refund"), reported_at=pl.max("refunded_at")
    )
    of_products = refunds.group_by("order_key", "product_id").agg(
        named=pl.sum("refund"), units=pl.sum("quantity")
    )
    unmatched = returns.group_by(ORDER_NUMBER).agg(unmatched=pl.sum("net_amount"))
    found = (
        sales.join(of_orders, on="order_key")
        .join(of_products, on=["order_key", "product_id"], how="left")
        .join(unmatched, on=ORDER_NUMBER, how="left")
        .sort("line")
    )
    amount, back, left = pl.col("amount"), pl.col("back"), pl.col("amount") - pl.col("back")
    known = pl.max_horizontal("refund", amount - pl.col("net_amount"), pl.when("returned").then(amount))
    found = found.with_columns(
        back=known.clip(0, amount),
        before=known,
        goods=pl.struct("order_key", "product_id").rank("dense"),
        reported=pl.col("reported") - pl.col("unmatched").fill_null(0),
    )
    rest = (pl.col("reported") - back.sum().over("order_key")).clip(0)
    # The products that the report names come first, and the order's other lines share what is left.
    found = found.with_columns(
        due=(pl.col("named").fill_null(0) - back.sum().over("goods")).clip(0), left=left
    )
    found = found.with_columns(pl.col("due").clip(0, pl.col("left").sum().over("goods")))
    found = found.with_columns(left=spread(pl.col("due"), pl.col("left"), "goods"))
    for weight in (pl.col("left"), left):
        found = found.with_columns(left=weight, rest=rest)
        found = found.with_columns(pl.col("rest").clip(0, pl.col("left").sum().over("order_key")))
        found = found.with_columns(back=back + spread(pl.col("rest"), pl.col("left"), "order_key"))
    # As for a return line, less than half the price back is an allowance on goods that the customer keeps.
    units = pl.min_horizontal(
        pl.col("units").fill_null(0), "quantity", (back / amount * pl.col("quantity")).round()
    )
    raised = found.filter(back > pl.col("before")).select(
        "line",
        refund=back,
        refunded_at=pl.max_horizontal("refunded_at", "reported_at"),
        units_listed=pl.max_horizontal("units_listed", units),
    )
    return sales.update(raised, on="line", maintain_order="left").drop("line")

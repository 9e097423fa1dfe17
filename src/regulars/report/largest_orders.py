"""The few orders that are large enough to make a finding by themselves."""

import polars as pl

from regulars.history.history import History, Shard
from regulars.schema import from_money

_KEPT = 200  # of the orders, and of the returns


def largest_orders(history: History) -> pl.DataFrame:
    """Rows with an order's `month, country, is_guest, net`, its money that came back (`returned`), or the part of
    that for one `product_id` (`product_returned`). Each amount is among the shop's largest of its kind."""
    amounts = ("net", "returned", "product_returned")

    def largest(table: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(
            table.filter(pl.col(name) > 0)
            .top_k(_KEPT, by=name)
            .with_columns(pl.col(set(amounts) - {name}) * 0)
            for name in amounts
        )

    def of_shard(shard: Shard) -> pl.DataFrame:
        back = pl.col("amount") - pl.col("net_amount")
        orders = (
            shard.sales.lazy()
            .group_by("order_key")
            .agg(
                pl.first("ordered_at", "country"),
                is_guest=pl.first("customer_id").is_null(),
                net=pl.sum("net_amount"),
                returned=back.sum(),
            )
            .collect()
        )
        products = (
            shard.sales.filter(back > 0).group_by("order_key", "product").agg(product_returned=back.sum())
        )
        unmatched = shard.returns.select(
            "product", returned="unmatched_amount", product_returned="unmatched_amount"
        )
        table = pl.concat([orders, products, unmatched], how="diagonal_relaxed")
        return largest(table.drop("order_key").with_columns(pl.col(amounts).fill_null(0)))

    table = largest(pl.concat(history.map(of_shard)))
    return table.select(
        history.products.table["product_id"].gather(table["product"]),
        pl.col("country").cast(pl.String),
        "is_guest",
        from_money(pl.col(amounts)),
        month=pl.col("ordered_at").dt.to_string("%Y-%m"),
    )

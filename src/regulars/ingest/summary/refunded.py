"""Sums up, for the account, how much of an import's sales came back."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from regulars.identity.orders.numbers import ORDER_NUMBER
from regulars.ingest.normalize.listed_returns import mark_listed_returns, with_product_ids_as_sold
from regulars.reference.exchange_rates import in_shop_currency
from regulars.schema import ORDER_LINES, conform
from regulars.store.imports import StoredImports


@dataclass(frozen=True)
class Refunded:
    """What statuses, refund columns and lists of returns take back."""

    money: int = 0
    unknown_orders: int = 0
    unknown_products: int = 0

    def __add__(self, other: "Refunded") -> "Refunded":
        return Refunded(
            self.money + other.money,
            self.unknown_orders + other.unknown_orders,
            self.unknown_products + other.unknown_products,
        )

    def notes(self) -> list[str]:
        counts = {
            "returned orders match no sale yet. They count once their sales are imported.": self.unknown_orders,
            "returns name a product id that their order lacks, and count for nothing.": self.unknown_products,
        }
        return [f"{count:,} {text}" for text, count in counts.items() if count]


def refunded(
    files: list[pl.DataFrame],
    lists: list[pl.DataFrame],
    stored: StoredImports,
    revalued: Callable[[pl.DataFrame], pl.DataFrame],
) -> Refunded:
    unknown = strays = 0
    if not lists:
        files = [lines for lines in files if "refund" in lines or "returned" in lines]
    sales = [conform(lines.filter(~pl.col("void") & ~pl.col("credit")), ORDER_LINES) for lines in files]
    if lists:
        returns = pl.concat(lists)
        earlier = stored.lines_where(
            pl.col("order_id").is_in(returns["order_id"].implode()) & ~pl.col("void")
        )
        earlier = revalued(earlier)
        for lines in sales:
            earlier = earlier.join(lines, on=ORDER_NUMBER, how="anti")
        sales = [mark_listed_returns(pl.concat([*sales, earlier.filter(~pl.col("credit"))]), returns)]
        unknown = returns.join(sales[0], on=ORDER_NUMBER, how="anti")["order_id"].n_unique()
        products = (
            with_product_ids_as_sold(returns, sales[0])
            .drop_nulls("product_id")
            .join(sales[0], on=ORDER_NUMBER, how="semi")
        )
        strays = products.join(sales[0], on=[*ORDER_NUMBER, "product_id"], how="anti").height
    back = pl.when("returned").then("amount").otherwise("refund").alias("back")
    backs = [lines.with_columns(back) for lines in sales]
    money = sum(lines.select(in_shop_currency(lines, "back").sum()).item() for lines in backs)
    return Refunded(money, unknown, strays)

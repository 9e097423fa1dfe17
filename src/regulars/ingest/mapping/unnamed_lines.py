"""Tells an order's further line that names no product from a row of totals, by its figures."""

import polars as pl

from regulars.ingest.readers.table import ROW, Table

_CENTS = r"[.,]([0-9]{1,2}|[0-9]{4,})$"


def lines_among(
    table: Table, rows: pl.Series, money: list[str], quantity: str, shipping: str | None
) -> pl.Series:
    """Of these `rows`, those that have a line's figures and repeat no sum or shipping from above."""
    figures = table.cells.select(
        ROW,
        *(_figure(name).alias(f"money {at}") for at, name in enumerate(money)),
        units=_figure(quantity),
        shipping=_figure(shipping).forward_fill() if shipping else pl.lit(None, pl.Float64),
        is_open=pl.col(ROW).is_in(rows.implode()),
    )
    is_open, units = pl.col("is_open"), pl.col("units")
    amounts = [pl.col(f"money {at}") for at in range(len(money))]

    def adds_up(amount: pl.Expr, parts: pl.Expr) -> pl.Expr:
        """Whether the amount is the sum of some run of rows that ends just above."""
        running = pl.when(~is_open).then(parts * 100).round().fill_null(0).cum_sum()
        start = running - (amount * 100).round()
        return (amount != 0) & ((start == 0) | start.is_in(running.implode()))

    def is_largest(figure: pl.Expr) -> pl.Expr:
        return figure > figure.filter(~is_open).max()

    is_last = pl.col(ROW) == pl.col(ROW).max()
    sums = [adds_up(amount, parts) for amount in amounts for parts in (amount, amount * units)]
    # A grand total may leave out some rows, or give their mean price.
    is_grand_total = is_last & pl.any_horizontal(map(is_largest, [*amounts, units]))
    found = figures.select(
        ROW,
        is_last=is_last,
        is_total=pl.any_horizontal(*sums, is_grand_total).fill_null(False),
        is_shipping=pl.any_horizontal(amount == pl.col("shipping") for amount in amounts).fill_null(False),
        is_priced=units.is_not_null() & pl.any_horizontal(amount.is_not_null() for amount in amounts),
    ).filter(figures["is_open"])
    # In a file of subtotals, one that does not add up has a discount or a charge within it.
    within = found.filter(~pl.col("is_last"))["is_total"]
    has_subtotals = 2 * within.sum() > within.len()
    return found.filter("is_priced", ~pl.col("is_total"), ~pl.col("is_shipping"), not has_subtotals)[ROW]


def _figure(name: str) -> pl.Expr:
    """A number as it is most likely meant. The column's decimal mark is not yet decided."""
    text = pl.col(name).cast(pl.String)
    digits = text.str.replace_all(r"^\D+|\D+$", "")
    size = digits.str.replace(_CENTS, "_$1").str.replace_all("[^0-9_]", "").str.replace("_", ".")
    return size.cast(pl.Float64, strict=False) * pl.when(text.str.contains("[-−(]")).then(-1).otherwise(1)

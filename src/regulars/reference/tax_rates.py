"""What a rate of VAT or sales tax looks like."""

import polars as pl

HIGHEST_RATE = 0.28


def is_round_rate(tax: pl.Expr, net: pl.Expr, cent: float) -> pl.Expr:
    """Whether the tax is a whole or half percentage of the net amount. An average of several rates seldom is."""
    rate = (200 * tax / net).round() / 200
    return (rate.is_between(0.005, HIGHEST_RATE) & ((rate * net - tax).abs() <= cent)).fill_null(False)

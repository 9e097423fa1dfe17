"""Packs the attributes of a bucket's orders into the one column that is stored."""

import polars as pl

from regulars.ingest.parsers.attributes import ATTRIBUTE
from regulars.reference.attributes import CODE_SEPARATOR, DISCOUNT_CODE, packed
from regulars.schema import TEXT


def with_packed_attributes(rows: pl.DataFrame) -> pl.DataFrame:
    """A blank takes its order's value, since many exports write that on the first row only."""
    names = {name: name.removeprefix(ATTRIBUTE) for name in rows.columns if name.startswith(ATTRIBUTE)}
    if not names:
        return rows
    values, orders = rows.select(list(names)).rename(names), rows["order_key"]
    values = pl.DataFrame(
        _all_codes(column, orders) if column.name == DISCOUNT_CODE else _filled(column, orders)
        for column in values
    )
    distinct = values.unique()
    lookup = distinct.with_columns(packed(distinct).alias(ATTRIBUTE))
    found = values.join(lookup, on=values.columns, how="left", nulls_equal=True, maintain_order="left")
    return rows.drop(list(names)).with_columns(attributes=found[ATTRIBUTE])


def _filled(column: pl.Series, orders: pl.Series) -> pl.Series:
    if not column.has_nulls():
        return column
    value = pl.col("value")
    rows = pl.DataFrame({"value": column, "order": orders})
    return rows.select(
        value.fill_null(value.first(ignore_nulls=True).over("order")).alias(column.name)
    ).to_series()


def _all_codes(column: pl.Series, orders: pl.Series) -> pl.Series:
    """An export may repeat an order's lines for each of its coupons."""
    rows = pl.DataFrame({"code": column, "order": orders})
    stated = rows.drop_nulls().unique().cast({"code": pl.String})
    codes = stated.group_by("order").agg(pl.col("code").sort().str.join(CODE_SEPARATOR)).cast({"code": TEXT})
    return (
        rows.drop("code")
        .join(codes, on="order", how="left", maintain_order="left")["code"]
        .alias(column.name)
    )

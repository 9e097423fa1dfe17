"""The ways to read a column of money other than as its header suggests. A plan's `readings` name them."""

import polars as pl

from regulars.ingest.mapping.plan import Plan

# Besides these, a reading may be the name of a field, or `summed` of one.
PRICE_OF_LINE, BEFORE_DISCOUNT = "price of the whole line", "line total before its discount"
PERCENT, UNIT_DISCOUNT = "discount in percent", "discount on each unit"
UNUSED = "unused"
LISTED_TOTAL = "listed_total"  # repeats quantity times price, and serves only to check them
_SUMMED = "line's part of the "


def summed(field: str) -> str:
    """The reading of a column in which each line has its own part of an order's figure."""
    return _SUMMED + field


def field_of(reading: str) -> str:
    fields = {
        PRICE_OF_LINE: "unit_price",
        PERCENT: "discount_rate",
        UNIT_DISCOUNT: "discount",
        BEFORE_DISCOUNT: "line_total",
    }
    return fields.get(reading, reading.removeprefix(_SUMMED))


def header_read_as(plan: Plan, field: str) -> str | None:
    names = [name for name in (*plan.readings, field) if field_of(plan.readings.get(name, name)) == field]
    return (plan.header_of(names[0]) or plan.side_columns.get(names[0])) if names else None


def with_readings(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The rows with each of these columns as the field that it was found to hold."""
    readings = {name: way for name, way in plan.readings.items() if name in rows and way != name}
    read = {field_of(way): _values(pl.col(name), way) for name, way in readings.items() if way != UNUSED}
    return rows.with_columns(**read).drop(readings.keys() - read.keys())


def _values(column: pl.Expr, reading: str) -> pl.Expr:
    if reading.startswith(_SUMMED):
        return pl.when(column.count().over("order_key") > 0).then(column.sum().over("order_key"))
    units = pl.col("quantity").abs().replace(0, 1)
    return {PRICE_OF_LINE: column / units, PERCENT: column / 100, UNIT_DISCOUNT: column * units}.get(
        reading, column
    )

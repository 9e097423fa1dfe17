"""Makes money count once, where a row's is for several items or an order's first row sums up its lines."""

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE, figure
from regulars.ingest.readers.table import ROW
from regulars.schema import TEXT, from_money, spread, to_money

_ITEMS = "\x00items"


def share_figures_of_rows(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Gives each item its part of its row's figures: by its value if that is known, or else by its units."""
    if not (names := [name for name in plan.shared_by_items if name in rows]):
        return rows
    units = figure(rows, "quantity").fill_null(1).abs()
    own_total = pl.lit(None) if "line_total" in names else figure(rows, "line_total")
    weight = pl.coalesce(own_total, units * figure(rows, "unit_price"), units).abs()
    # Several files may each have a row of that number.
    rows = rows.with_columns(
        pl.struct(ROW, "ordered_at", "^(order_id|customer_id|email)$", *names).rle_id().alias(_ITEMS),
        weight=weight,
    )
    rows = rows.with_columns(weight=pl.when(pl.sum("weight").over(_ITEMS) > 0).then("weight").otherwise(1))
    shares = {
        name: from_money(spread(to_money(pl.col(name).abs()), pl.col("weight"), _ITEMS)) * pl.col(name).sign()
        for name in names
    }
    return rows.with_columns(**shares).drop(_ITEMS, "weight")


def mark_summaries(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Sets aside an order's first row if it has no product, and about the money of the lines below it."""
    if plan.preset or not plan.has_products or "line_total" not in rows or not rows["product_id"].has_nulls():
        return rows
    is_line, total = pl.col("product_id").is_not_null(), pl.col("line_total")
    of_lines = (total * is_line).sum().over("order_key")
    sums_up = (of_lines > 0) & (2 * total > of_lines) & figure(rows, "unit_price").is_null()
    is_summary = pl.col("order_key").is_first_distinct() & ~is_line & sums_up
    is_summary &= figure(rows, "quantity").is_null() if "quantity" in rows else (total >= of_lines)
    reason = pl.when(is_summary).then(pl.lit("summary of an order's lines", TEXT))
    return rows.with_columns(reason.alias(SET_ASIDE))

"""Says which order, customer and product each row belongs to."""

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.ingest.mapping.fields import STATUS_FIELDS
from regulars.ingest.normalize.order_numbers import ORDER_IDENTITY, with_made_up_numbers
from regulars.ingest.whole import Whole
from regulars.schema import DAY, TEXT

_OF_THE_ORDER = ("customer_id", "email", "phone", "customer_name", "country", "currency", "channel", "source")
# These can differ between an order's lines, so only a row that continues another takes them over.
_OF_THE_FIRST_ROW = (*STATUS_FIELDS[:2], "cancelled_at", "refunded_at")
_CONTINUES = "\x00continues"
ZERO_IS_A_GUEST, IDS_OF_EMAILS, CODES_OF_NAMES = "zero is a guest", "ids of emails", "codes of names"


def identify(
    rows: pl.DataFrame, *, source: str | None, status_is_the_orders: bool, notes: list[str], whole: Whole
) -> pl.DataFrame:
    """Fill in `source`, `order_id`, `customer_id` and `product_id`, and number the orders as `order_key`."""
    rows = fill_within_orders(rows, status_is_the_orders)
    rows = rows.with_columns(
        _customer(rows, notes, whole).alias("customer_id"),
        product_key(rows, whole).alias("product_id"),
        (pl.col("source") if "source" in rows else pl.lit(None, TEXT))
        .fill_null(source or "")
        .alias("source"),
    )
    return _with_order_keys(with_made_up_numbers(rows, notes))


def is_bare(rows: pl.DataFrame) -> pl.Expr:
    """A row without a date, a number or a customer continues the order above it."""
    names = [name for name in ("ordered_at", "order_id", "customer_id", "email") if name in rows]
    return pl.all_horizontal(pl.col(names).is_null())


def with_numbers_from_above(rows: pl.DataFrame) -> pl.DataFrame:
    if "order_id" not in rows or "ordered_at" not in rows or not rows["ordered_at"].has_nulls():
        return rows
    above = pl.when(~is_bare(rows)).then(pl.int_range(pl.len())).forward_fill()
    return rows.with_columns(pl.col("order_id").gather(above))


def fill_within_orders(rows: pl.DataFrame, status_is_the_orders: bool) -> pl.DataFrame:
    """Many exports write an order's own fields on its first row only."""
    if "order_id" not in rows:
        return rows
    fields = [name for name in _OF_THE_ORDER if name in rows]
    undated = pl.col("ordered_at").is_null()
    rows = rows.with_columns(undated.alias(_CONTINUES))
    if rows["ordered_at"].has_nulls():
        dated = pl.col("ordered_at").forward_fill().backward_fill().over("order_id")
        rows = rows.with_columns(
            pl.when(pl.col("order_id").is_not_null()).then(dated).otherwise("ordered_at")
        )
    for name in fields:
        if _is_patchy(rows, name):
            field = pl.col(name)
            # One number can serve two customers; then a blank stays a blank.
            only_value = pl.when(field.drop_nulls().n_unique() == 1).then(field.drop_nulls().first())
            filled = field.fill_null(
                pl.when(pl.col("order_id").is_not_null()).then(only_value.over("order_id", DAY))
            )
            rows = rows.with_columns(filled, pl.col(_CONTINUES) | (field.is_null() & filled.is_not_null()))
    for name in _OF_THE_FIRST_ROW:
        if name in rows and _is_patchy(rows, name):
            first = pl.col(name).drop_nulls().first().over("order_id", DAY)
            inherits = (pl.col(_CONTINUES) | status_is_the_orders) & pl.col("order_id").is_not_null()
            rows = rows.with_columns(pl.col(name).fill_null(pl.when(inherits).then(first)))
    return rows.drop(_CONTINUES)


def _is_patchy(rows: pl.DataFrame, name: str) -> bool:
    """Whether some order number has both blank and filled rows."""
    if rows[name].null_count() in (0, rows.height):
        return False
    blank = rows[name].is_null()
    numbers = rows["order_id"]
    return bool(numbers.filter(~blank).is_in(numbers.filter(blank).unique().implode()).any())


def _customer(rows: pl.DataFrame, notes: list[str], whole: Whole) -> pl.Expr:
    keys = [name for name in ("customer_id", "email", "phone") if name in rows]
    if not keys:
        return pl.col("customer_name") if "customer_name" in rows else pl.lit(None, TEXT)
    best = pl.col(keys[0])
    if keys[0] == "customer_id" and whole.surveyed(
        ZERO_IS_A_GUEST, lambda: _has_guest_zero(rows["customer_id"])
    ):
        notes.append("The customer id 0 was taken to mean a guest.")
        best = pl.when(best != "0").then(best)
    for key in keys[1:]:
        if rows.select((best.is_null() & pl.col(key).is_not_null()).any()).item():
            if key == "email":  # a phone may be a whole household's
                best = best.fill_null(_known_as(rows, best, key, whole, IDS_OF_EMAILS))
            best = best.fill_null(pl.col(key))
    return best


def _has_guest_zero(ids: pl.Series) -> bool:
    return (ids == "0").any() and zero_is_a_guest(ids.value_counts())


def zero_is_a_guest(counts: pl.DataFrame) -> bool:
    """Platforms write 0 for a guest, but a file whose ids count 0, 1, 2, ... has a customer 0."""
    lines = dict(counts.drop_nulls().iter_rows())
    zeros = lines.pop("0", 0)
    return bool(zeros) and (not {"1", "2"} <= lines.keys() or zeros > 2 * max(lines.values()))


def agreed(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each `key` with the `better` id that rows give for it, where they agree on one."""
    return pairs.drop_nulls().unique().filter(pl.col("key").is_unique())


def _known_as(rows: pl.DataFrame, best: pl.Expr, key: str, whole: Whole, question: str) -> pl.Expr:
    pairs = whole.surveyed(question, lambda: agreed(rows.select(key=key, better=best))).cast(TEXT)
    return pl.lit(rows.select(key=key).join(pairs, on="key", how="left", maintain_order="left")["better"])


def product_key(rows: pl.DataFrame, whole: Whole) -> pl.Expr:
    keys = [name for name in ("product_id", "product_name") if name in rows]
    if len(keys) == 2 and rows["product_id"].has_nulls():
        code = pl.col("product_id")
        return pl.coalesce(code, _known_as(rows, code, "product_name", whole, CODES_OF_NAMES), "product_name")
    return pl.col(keys[0]) if keys else pl.lit(None, TEXT)


def _with_order_keys(rows: pl.DataFrame) -> pl.DataFrame:
    # An order's lines are nearly always next to each other, so only the first of each run is looked up.
    identity = rows.select("source", "order_id", DAY, "customer_id")
    changes = identity.select(
        pl.any_horizontal(pl.all().to_physical().ne_missing(pl.all().to_physical().shift()))
    )
    starts = changes.to_series()
    runs = identity.filter(starts).with_row_index("run")
    guests = runs.select(pl.when(pl.col("customer_id").is_null()).then("order_id")).to_series()
    hashed = shard_hash(runs["customer_id"]).fill_null(shard_hash(guests))
    first_run = pl.col("run")
    if runs["order_id"].hash().n_unique() < runs.height:
        first_run = first_run.min().over(ORDER_IDENTITY)
    keys = runs.select(order_key=first_run.cast(pl.Int64), shard_hash=hashed)
    return rows.hstack(keys[starts.cum_sum() - 1])

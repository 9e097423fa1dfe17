"""Says which order, customer and product each row belongs to."""

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.identity.orders.numbers import ORDER_IDENTITY, with_made_up_numbers
from regulars.ingest.mapping.fields import STATUS_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.readers.table import POSITION
from regulars.schema import DAY, TEXT

_OF_THE_ORDER = ("customer_id", "email", "phone", "customer_name", "country", "currency", "channel", "source")
# These can differ between an order's lines, so only a row that continues another takes them over.
_OF_THE_FIRST_ROW = (*STATUS_FIELDS[:2], "cancelled_at", "refunded_at")
_CONTINUES = "\x00continues"


def with_keys(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Fills in `source`, `order_id`, `customer_id` and `product_id`, and adds `order_key` and `shard_hash`."""
    rows = fill_within_orders(rows, status_is_the_orders=plan.preset is not None)
    source = pl.col("source") if "source" in rows else pl.lit(None, TEXT)
    rows = rows.with_columns(
        customer_id=_customer_key(plan, rows),
        product_id=product_key(rows, plan.product_codes),
        source=source.fill_null(plan.choices.source or ""),
    )
    return _with_order_keys(with_made_up_numbers(rows))


def continues_order(rows: pl.DataFrame) -> pl.Expr:
    """A row without a date, a number or a customer continues the order above it."""
    names = [name for name in ("ordered_at", "order_id", "customer_id", "email") if name in rows]
    return pl.all_horizontal(pl.col(names).is_null())


def with_numbers_from_above(rows: pl.DataFrame) -> pl.DataFrame:
    if "order_id" not in rows or "ordered_at" not in rows or not rows["ordered_at"].has_nulls():
        return rows
    above = pl.when(~continues_order(rows)).then(pl.int_range(pl.len())).forward_fill()
    return rows.with_columns(pl.col("order_id").gather(above))


def with_orders_from_above(rows: pl.DataFrame) -> pl.DataFrame:
    """A row without a number, whose date and customer are blank or those above it, takes over that order's fields."""
    keys = [name for name in ("ordered_at", "customer_id", "email", "phone") if name in rows]
    is_numbered = (
        pl.col("order_id").is_not_null() if "order_id" in rows else pl.col("ordered_at").is_not_null()
    )
    above = pl.when(is_numbered).then(pl.int_range(pl.len())).forward_fill()
    agrees = [pl.col(name).is_null() | pl.col(name).eq_missing(pl.col(name).gather(above)) for name in keys]
    found = rows.select(above=above, agrees=pl.all_horizontal(agrees))
    first = found.select(pl.when(pl.col("agrees").cum_min().over("above")).then("above")).to_series()
    names = [name for name in ("order_id", "ordered_at", *_OF_THE_ORDER, *_OF_THE_FIRST_ROW) if name in rows]
    return rows.with_columns(rows[name].fill_null(rows[name].gather(first)) for name in names)


def fill_within_orders(rows: pl.DataFrame, *, status_is_the_orders: bool) -> pl.DataFrame:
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
        if _is_partly_blank(rows, name):
            field = pl.col(name)
            # One number can serve two customers; then a blank stays a blank.
            only_value = pl.when(field.drop_nulls().n_unique() == 1).then(field.drop_nulls().first())
            filled = field.fill_null(
                pl.when(pl.col("order_id").is_not_null()).then(only_value.over("order_id", DAY))
            )
            rows = rows.with_columns(filled, pl.col(_CONTINUES) | (field.is_null() & filled.is_not_null()))
    for name in _OF_THE_FIRST_ROW:
        if name in rows and _is_partly_blank(rows, name):
            first = pl.col(name).drop_nulls().first().over("order_id", DAY)
            inherits = (pl.col(_CONTINUES) | status_is_the_orders) & pl.col("order_id").is_not_null()
            rows = rows.with_columns(pl.col(name).fill_null(pl.when(inherits).then(first)))
    return rows.drop(_CONTINUES)


def _is_partly_blank(rows: pl.DataFrame, name: str) -> bool:
    """Whether some order number has both blank and filled rows."""
    if rows[name].null_count() in (0, rows.height):
        return False
    blank = rows[name].is_null()
    numbers = rows["order_id"]
    return bool(numbers.filter(~blank).is_in(numbers.filter(blank).unique().implode()).any())


def _customer_key(plan: Plan, rows: pl.DataFrame) -> pl.Expr:
    keys = [pl.col(name) for name in ("customer_id", "email", "phone") if name in rows]
    if not keys:
        return pl.col("customer_name") if "customer_name" in rows else pl.lit(None, TEXT)
    best = pl.when(keys[0] != "0").then(keys[0]) if plan.zero_is_a_guest else keys[0]
    # A guest stays under the email. Only a link, which signed requests do not follow, leads from there to an id.
    return pl.coalesce(best, *keys[1:])


def product_key(rows: pl.DataFrame, codes: pl.DataFrame | None) -> pl.Expr:
    """The code, or else the code that other lines give for the name, or else the name."""
    keys = [name for name in ("product_id", "product_name") if name in rows]
    if len(keys) == 2 and rows["product_id"].has_nulls():
        return pl.coalesce("product_id", pl.lit(_code_of_name(rows, codes), TEXT), "product_name")
    return pl.col(keys[0]) if keys else pl.lit(None, TEXT)


def _code_of_name(rows: pl.DataFrame, codes: pl.DataFrame | None) -> pl.Series | None:
    if codes is None or codes.is_empty():
        return None
    names = rows.select("product_name")
    return names.join(codes.cast(TEXT), on="product_name", how="left", maintain_order="left")["product_id"]


def unambiguous(rows: pl.DataFrame, key: str, value: str) -> pl.DataFrame:
    """Each `key` with its `value`, where the rows agree on one."""
    return rows.select(key, value).drop_nulls().unique().filter(pl.col(key).is_unique())


def zero_is_a_guest(counts: pl.DataFrame) -> bool:
    """From each id's count of lines. Platforms write 0 for a guest, but ids that go 0, 1, 2, ... have a customer 0."""
    lines = dict(counts.drop_nulls().iter_rows())
    zeros = lines.pop("0", 0)
    return bool(zeros) and (not {"1", "2"} <= lines.keys() or zeros > 2 * max(lines.values()))


def _with_order_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """An order's key is the position of its first line, so the key does not depend on the buckets."""
    # An order's lines are nearly always next to each other, so only the first of each run is looked up.
    identity = rows.select("source", "order_id", DAY, "customer_id")
    changes = identity.select(
        pl.any_horizontal(pl.all().to_physical().ne_missing(pl.all().to_physical().shift()))
    )
    starts = changes.to_series()
    runs = identity.with_columns(rows[POSITION]).filter(starts)
    hashed = shard_hash(runs["customer_id"])
    if hashed.has_nulls():
        guests = runs.select(pl.when(pl.col("customer_id").is_null()).then("order_id")).to_series()
        hashed = hashed.fill_null(shard_hash(guests))
    first_run = pl.col(POSITION)
    if runs["order_id"].hash().n_unique() < runs.height:
        first_run = first_run.min().over(ORDER_IDENTITY)
    keys = runs.select(order_key=first_run.cast(pl.Int64), shard_hash=hashed)
    return rows.hstack(keys[starts.cum_sum() - 1])

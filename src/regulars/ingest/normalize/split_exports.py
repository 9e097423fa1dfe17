"""Finds the files of one export that was cut by row count, so that an order may go on in the next file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.schema import DAY

_ORDER = ["order", "day"]

_PAIRS = pl.Schema(dict.fromkeys(("file", "file_right", "shared", "differing"), pl.Int64()))

SharedOrders = Callable[[list[int]], pl.DataFrame]


def group_into_exports(plans: Sequence[Plan], shared: SharedOrders) -> list[list[int]]:
    """The files' indexes in groups, each to be read as one file. `shared` gives the `shared_orders` of some files."""
    alike: dict[object, list[int]] = defaultdict(list)
    for index, plan in enumerate(plans):
        alike[plan.layout, plan.is_returns_file, *plan.columns].append(index)
    return [group for files in alike.values() for group in _groups(files, shared)]


def _groups(files: list[int], shared_by: SharedOrders) -> list[list[int]]:
    if len(files) == 1:
        return [files]
    groups = [[number] for number in range(len(files))]
    pairs = shared_by(files).group_by("file", "file_right").sum()
    continues = {(first, second): 2 * differing > shared for first, second, shared, differing in pairs.rows()}
    for pair in sorted(pair for pair, verdict in continues.items() if verdict):
        first, second = (next(group for group in groups if number in group) for number in pair)
        if first is second:
            continue
        if not any(continues.get((min(two), max(two))) is False for two in product(first, second)):
            first += second
            groups.remove(second)
    return [[files[number] for number in sorted(group)] for group in groups]


def shared_orders(files: list[pl.DataFrame]) -> pl.DataFrame:
    """For two files, how many orders they share, and how many of those go on with other lines."""
    fields = files[0].columns
    order = next((name for name in ("order_id", "customer_id", "email") if name in fields), None)
    money = () if order == "order_id" else ("line_total", "unit_price", "order_total")
    line = next((name for name in ("product_id", "product_name", *money) if name in fields), None)
    if line is None or "ordered_at" not in fields:
        return pl.DataFrame(schema=_PAIRS)
    rows = pl.concat(
        file.select(file=number, order=order or pl.lit(0), day=DAY, line=line)
        for number, file in enumerate(files)
    )
    if rows["day"].has_nulls():  # such a row continues the one above
        above = pl.when(pl.col("day").is_not_null()).then(pl.int_range(pl.len())).forward_fill()
        rows = rows.with_columns(pl.col(_ORDER).fill_null(pl.col(_ORDER).gather(above)))
    days = rows.select("file", "day").unique().filter(pl.col("day").is_duplicated())
    shared = rows.join(days, on=["file", "day"], how="semi").filter(
        pl.col("file").n_unique().over(_ORDER) > 1
    )
    parts = shared.group_by("file", *_ORDER).agg(pl.col("line").to_physical())
    own, other = pl.col("line"), pl.col("line_right")
    differs = (own.list.set_difference(other).list.len() > 0) & (
        other.list.set_difference(own).list.len() > 0
    )
    both = parts.join(parts, on=_ORDER, nulls_equal=True).filter(pl.col("file") < pl.col("file_right"))
    counts = both.with_columns(differs=differs).group_by("file", "file_right")
    return counts.agg(shared=pl.len(), differing=pl.sum("differs")).cast(_PAIRS)

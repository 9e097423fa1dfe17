"""Finds the files of one export that was cut by row count, so that an order may go on in the next file."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, product

import polars as pl

from regulars.ingest.joins import Part

_ORDER = ["order", "day"]


def split_exports(parts: Sequence[Part]) -> list[list[Part]]:
    """The parts in groups, each to be read as one file."""
    alike: dict[object, list[Part]] = defaultdict(list)
    for part in parts:
        alike[part.plan.layout, part.plan.all_returns, *part.plan.columns].append(part)
    return [group for files in alike.values() for group in _groups(files)]


def _groups(files: list[Part]) -> list[list[Part]]:
    groups = [[number] for number in range(len(files))]
    continues = _continuations(files) if len(files) > 1 else {}
    for pair in sorted(pair for pair, verdict in continues.items() if verdict):
        first, second = (next(group for group in groups if number in group) for number in pair)
        repeats = any(continues.get((min(two), max(two))) is False for two in product(first, second))
        if first is not second and not repeats:
            first += second
            groups.remove(second)
    return [[files[number] for number in sorted(group)] for group in groups]


def _continuations(files: list[Part]) -> dict[tuple[int, int], bool]:
    """For two files that share orders: whether most of those go on with other lines, instead of coming again."""
    fields = files[0].rows.columns
    order = next((name for name in ("order_id", "customer_id", "email") if name in fields), None)
    money = () if order == "order_id" else ("line_total", "unit_price", "order_total")
    line = next((name for name in ("product_id", "product_name", *money) if name in fields), None)
    if line is None or "ordered_at" not in fields:
        return {}
    rows = pl.concat(
        part.rows.select(file=number, order=order or pl.lit(0), day=pl.col("ordered_at").dt.date(), line=line)
        for number, part in enumerate(files)
    )
    if rows["day"].has_nulls():  # such a row continues the one above
        above = pl.when(pl.col("day").is_not_null()).then(pl.int_range(pl.len())).forward_fill()
        rows = rows.with_columns(pl.col(_ORDER).fill_null(pl.col(_ORDER).gather(above)))
    days = rows.select("file", "day").unique().filter(pl.col("day").is_duplicated())
    shared = rows.join(days, on=["file", "day"], how="semi").filter(
        pl.col("file").n_unique().over(_ORDER) > 1
    )
    pieces = shared.group_by("file", *_ORDER).agg(pl.col("line").to_physical())
    verdicts = {}
    own, other = pl.col("line"), pl.col("line_right")
    differs = (own.list.set_difference(other).list.len() > 0) & (
        other.list.set_difference(own).list.len() > 0
    )
    for (first,), (second,) in combinations(sorted(by_file := pieces.partition_by("file", as_dict=True)), 2):
        both = by_file[first,].join(by_file[second,], on=_ORDER, nulls_equal=True)
        if both.height:
            verdicts[first, second] = both.select(differs.mean() > 0.5).item()
    return verdicts

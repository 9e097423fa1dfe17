"""Lists the stored orders that an import changed."""

import polars as pl

from regulars.errors import NotFoundError
from regulars.identity.orders.comparing import NET_MONEY
from regulars.schema import CANCELLED, RESTORED, from_money
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports

_KEY, _BY, _BECOMES = pl.col("order_key"), pl.col("by"), pl.col("becomes")


def changed_orders(folder: ShopFolder, number: int | None) -> pl.DataFrame:
    """`order_id, ordered_at, customer_id, change, before, after, difference`, for the latest import by default."""
    imports = folder.require_imports()
    entry = next((entry for entry in reversed(imports) if number in (None, entry.number)), None)
    if entry is None:
        raise NotFoundError(f"There is no import {number}. The latest is {imports[-1].number}.")
    own = StoredImports([entry])
    rows = own.table("superseded").select("order_key", "credit", "by", "becomes")
    old = (
        StoredImports(imports)
        .copies_where(_KEY.is_in(rows["order_key"].implode()))
        .join(rows, on=["order_key", "credit"])
    )
    # Where nothing says which order took a copy's place, any of the import's may have.
    is_open = rows.select((_BY.is_null() & _BECOMES.is_null()).any()).item()
    new = own.copies_where(pl.lit(True) if is_open else _KEY.is_in(rows["by"].implode()))
    is_back = _BECOMES.eq_missing(RESTORED)
    lines = pl.concat(
        [
            old.with_columns(
                order=_BY.fill_null(_KEY), before=NET_MONEY * ~is_back, after=NET_MONEY * is_back
            ),
            new.with_columns(order=_KEY, after=NET_MONEY, is_new=True),
        ],
        how="diagonal",
    )
    gone = pl.when(pl.count("is_new") == 0).then(pl.first("becomes").fill_null("removed"))
    change = gone.when(pl.count("before") == 0).then(pl.lit("added")).otherwise(pl.lit("replaced"))
    orders = lines.group_by("order").agg(
        pl.last("order_id", "ordered_at", "customer_id"), change.alias("change"), pl.sum("before", "after")
    )
    orders = orders.with_columns(
        pl.col("change").replace(CANCELLED, "removed"), difference=pl.col("after") - pl.col("before")
    )
    orders = orders.with_columns(
        from_money(pl.col("before", "after", "difference")), pl.col("customer_id").cast(pl.String)
    )
    return orders.sort("ordered_at", "order_id", "order").drop("order")

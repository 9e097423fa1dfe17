"""Puts orders on the clock that dates experiments, where their source said how far from UTC its own was."""

from collections.abc import Callable
from datetime import UTC, date, datetime

import polars as pl

from regulars.schema import DAY, TIME
from regulars.store.database.storefront.journal import ORDER, Journal
from regulars.store.folder import ShopFolder
from regulars.store.imports import POSTED, import_of

_ORDERED_AT = pl.col("ordered_at")
_OFFSETS = pl.Schema({"import": pl.Int64(), "day": pl.Date(), "minutes": pl.Int64()})


def on_one_clock(orders: pl.DataFrame, folder: ShopFolder) -> pl.DataFrame:
    """`orders` has `order_key` and `ordered_at`. Without `timezone`, a time is stored as it was written."""
    imported = [
        (entry.number, date.fromisoformat(day), minutes)
        for entry in folder.imports()
        for day, minutes in entry.details.get("utc_offsets", {}).items()
    ]
    offset = pl.col("body").str.json_path_match("$.utc_offset").cast(pl.Int64)
    posted = Journal(folder.manifest).table([ORDER]).select(ordered_at="at", posted=offset).drop_nulls()
    dated = (
        orders.with_columns(DAY, import_of(pl.col("order_key")).alias("import"))
        .join(pl.DataFrame(imported, _OFFSETS, orient="row"), on=["import", "day"], how="left")
        .join(posted.unique("ordered_at"), on="ordered_at", how="left")
    )
    minutes = pl.when(pl.col("import") == POSTED).then("posted").otherwise("minutes")
    dated = dated.with_columns(utc=_ORDERED_AT - pl.duration(minutes=minutes))
    dated = dated.join(_clock_times(dated["utc"], folder.settings().clock), on="utc", how="left")
    return dated.with_columns(ordered_at=pl.coalesce("local", _ORDERED_AT)).select(orders.columns)


def _clock_times(utc: pl.Series, clock: Callable[[datetime], datetime]) -> pl.DataFrame:
    moments = utc.drop_nulls().unique()
    local = [clock(moment.replace(tzinfo=UTC).astimezone()) for moment in moments]
    return pl.DataFrame([moments, pl.Series("local", local, TIME)])

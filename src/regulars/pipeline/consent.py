"""Who may not be written to. What holds for one customer holds for any other with their email."""

import polars as pl

from regulars.pipeline.snapshot import Snapshot

_CUSTOMER = pl.col("customer_id")
ADDRESS = pl.col("email").fill_null(pl.when(_CUSTOMER.str.contains("@")).then(_CUSTOMER))


def declined(snapshot: Snapshot) -> pl.Series:
    """Flags the portraits of those who said no to marketing."""
    return or_same_address(snapshot, ~pl.col("accepts_marketing").fill_null(True))


def or_same_address(snapshot: Snapshot, flag: pl.Expr) -> pl.Series:
    """Flags portraits. The address may be shared with someone who has none, because they never bought."""
    people = pl.concat(snapshot.history.map(lambda shard: shard.people.filter(flag)))
    addresses = people.with_columns(_CUSTOMER.cast(pl.String)).select(ADDRESS).to_series().drop_nulls()
    return snapshot.portraits.select(flag | ADDRESS.is_in(addresses.implode()).fill_null(False)).to_series()

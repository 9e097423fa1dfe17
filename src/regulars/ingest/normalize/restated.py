"""A list of customers has no date, so what it only repeats must not pass for news."""

import polars as pl

from regulars.store.imports import StoredImports

_DETAILS = ("email", "customer_name", "accepts_marketing", "country")


def without_restated(contacts: pl.DataFrame, held: StoredImports) -> pl.DataFrame:
    """Blanks each detail that an earlier list already gave, so that it keeps its earlier time."""
    # A repeated no may be a second opt-out, which must never be lost.
    theirs = pl.col("listed") & pl.col("customer_id").is_in(contacts["customer_id"].implode())
    earlier = held.table("contacts", theirs).with_columns(
        pl.when("accepts_marketing").then("accepts_marketing")
    )
    for detail in _DETAILS:
        said = earlier.select("customer_id", detail, repeated=True).unique()
        contacts = contacts.join(said, on=["customer_id", detail], how="left", maintain_order="left")
        contacts = contacts.with_columns(pl.when(pl.col("repeated").is_null()).then(detail)).drop("repeated")
    return contacts

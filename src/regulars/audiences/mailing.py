"""An audience as a list for a mailing tool."""

from dataclasses import dataclass

import polars as pl

from regulars.audiences.consent import ADDRESS, declined, or_same_address
from regulars.audiences.definitions import Audience
from regulars.audiences.holdout import held_out, warning
from regulars.pipeline.snapshot import Snapshot

_EXPORTED = ("email", "customer_name", "customer_id", "country", "segment", "accepts_marketing")
_USED = (*_EXPORTED, "monetary", "p_order_next_90d")


@dataclass(frozen=True)
class Mailing:
    """`members` is the sum of the four counts after it and the rows of `table`."""

    table: pl.DataFrame
    members: int
    declined: int
    recently_mailed: int
    same_address: int
    held_out: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        counts = {
            "declined marketing": self.declined,
            "were in a recent export": self.recently_mailed,
            "share an address with another": self.same_address,
            "are held out": len(self.held_out),
        }
        left_out = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
        summary = f"{self.table.height:,} of {self.members:,} customers were exported"
        return "\n".join([f"{summary}; {left_out}." if left_out else f"{summary}.", *self.warnings])


def plan_mailing(
    build: Snapshot, members: pl.Series, name: str, audience: Audience, recent: list[str]
) -> Mailing:
    """`recent` has the ids of those who were mailed too lately."""
    portraits, customer, email = build.portraits, pl.col("customer_id"), pl.col("email")
    chosen = (
        portraits.select(name for name in _USED if name in portraits)
        .with_columns(
            email=ADDRESS,
            declined=declined(build),
            recent=or_same_address(build, customer.is_in(recent)) if recent else False,
            # One draw for an address, whichever of its customers a condition picks.
            drawn_as=pl.when(ADDRESS.is_null()).then(customer).otherwise(customer.min().over(ADDRESS)),
        )
        .filter(members)
    )
    willing = chosen.filter(~pl.col("declined"))
    fresh = willing.filter(~pl.col("recent")).sort("monetary", "customer_id", descending=[True, False])
    distinct = fresh.filter(email.is_null() | email.is_first_distinct())
    is_held = held_out(distinct["drawn_as"], name, audience.holdout, audience.seed)
    table = distinct.filter(~is_held)
    warnings: list[str] = []
    if audience.holdout:
        rate = distinct.select(pl.mean("p_order_next_90d")).item() if "p_order_next_90d" in distinct else None
        warnings += filter(None, [warning(table.height, int(is_held.sum()), rate)])
    if missing := table["email"].null_count():
        warnings.append(f"{missing:,} of them have no email. Import a list of customers to add it.")
    counts = (chosen.height - willing.height, willing.height - fresh.height, fresh.height - distinct.height)
    return Mailing(
        table.select(_EXPORTED),
        chosen.height,
        *counts,
        distinct.filter(is_held)["customer_id"].to_list(),
        warnings,
    )


def with_products(table: pl.DataFrame, lists: pl.DataFrame, count: int) -> pl.DataFrame:
    """Adds `product_1, product_1_id, ...` from the customers' recommendations."""
    for rank in range(1, count + 1):
        names = {f"product_{rank}": "product_name", f"product_{rank}_id": "product_id"}
        ranked = lists.filter(rank=rank).select("customer_id", **names)
        table = table.join(ranked, on="customer_id", how="left", maintain_order="left")
    return table

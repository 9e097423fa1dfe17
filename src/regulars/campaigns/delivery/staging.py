"""Turns who should be on a campaign's list into deliveries of what has changed."""

import polars as pl

from regulars.campaigns.delivery.files import FILE
from regulars.campaigns.delivery.members import ADDRESS, encoded
from regulars.connectors.kinds import all_kinds
from regulars.errors import require_choice
from regulars.store.database.blocklist import read_blocklist
from regulars.store.database.marketing.deliveries import JOIN, LEAVE, SENT, UPDATE, Deliveries
from regulars.store.folder import ShopFolder

_ACTION = pl.col("action")


def deliveries(folder: ShopFolder, campaign: str) -> pl.DataFrame:
    """The joins and leaves of the last 30 days, and each member's latest delivery, oldest first. Times are in UTC."""
    return Deliveries(folder.database()).history(campaign)


def stage(folder: ShopFolder, campaign: str, destination: str, members: pl.DataFrame) -> None:
    """Records that these `MEMBERS` are the whole of the campaign's list. Whoever has a new `run` joins again."""
    require_choice(
        "destination", destination, [FILE, *(k.name for k in all_kinds().values() if k.destination)]
    )
    store = Deliveries(folder.database())
    with store.lock():
        if (blocklist := read_blocklist(folder.manifest)).digests:  # forgotten since they were chosen
            members = members.filter(
                pl.Series([id not in blocklist for id in members["customer_id"]], dtype=pl.Boolean)
            )
        held, keys = store.latest(campaign).with_columns(ADDRESS), ["destination", "address"]
        if destination != FILE:
            members = _under_listed_emails(members, held.filter(destination=destination))
        wanted = encoded(members, store).with_columns(
            campaign=pl.lit(campaign), destination=pl.lit(destination)
        )
        gone = held.join(wanted, on=keys, how="anti").filter(_ACTION != LEAVE)
        both = wanted.join(held, on=keys, how="left", suffix="_held", maintain_order="left")
        joins = _ACTION.is_null() | (_ACTION == LEAVE) | (pl.col("run") != pl.col("run_held"))
        differs = pl.any_horizontal(pl.col(c) != pl.col(f"{c}_held") for c in ("properties", "customer_id"))
        changed, has_joined = both.filter(~joins, differs), (_ACTION == UPDATE) | (pl.col("state") == SENT)
        new = pl.concat(
            [
                leaves_of(gone),
                both.filter(joins).with_columns(action=pl.lit(JOIN)),
                changed.filter(has_joined).with_columns(action=pl.lit(UPDATE)),
            ],
            how="diagonal",
        )
        store.amend(changed.remove(has_joined))
        old = pl.concat([gone.select("number"), new.select("number").drop_nulls()])
        store.replace(old, new, "The campaign moved on before this was sent.")


def _under_listed_emails(members: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """A member whose email changes keeps the old one for that run. Joining under the new would mail them again."""
    keys = ["customer_id", "run"]
    listed = held.filter(_ACTION != LEAVE, pl.col("listed_run") == pl.col("run")).select(*keys, "email")
    return members.update(listed.unique(keys), on=keys)


def leaves_of(latest: pl.DataFrame) -> pl.DataFrame:
    """The deliveries that take these people off their lists. Whoever never got there needs none."""
    listed = latest.drop_nulls("listed_run")
    return listed.with_columns(action=pl.lit(LEAVE), properties=pl.lit(None, pl.String))

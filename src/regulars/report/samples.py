"""Sample recommendations, labelled by segment because a customer's id is often an email."""

import polars as pl

Offers = tuple[tuple[str, str], ...]  # each product's name, and the reason for it


def distinct_lists(samples: pl.DataFrame) -> dict[Offers, list[str]]:
    """Each list once, with the segments that get it."""
    lists: dict[Offers, list[str]] = {}
    for sample in samples.partition_by("segment") if samples.height else ():
        offers = tuple(sample.select(pl.coalesce("product_name", "product_id"), "reason").rows())
        lists.setdefault(offers, []).append(sample["segment"][0] or "a new visitor")
    return lists

"""Sample recommendations, labelled by segment because a customer's id is often an email."""

import polars as pl

Offers = tuple[tuple[str, str], ...]  # each product's name, and the reason for it


def distinct_lists(samples: pl.DataFrame) -> dict[Offers, list[str]]:
    """Each list once, with the segments that get it."""
    name = pl.coalesce("product_name", "product_id")
    if "category" in samples:  # says what a product without a name is
        with_category = pl.format("{} ({})", "product_id", "category")
        name = pl.coalesce(pl.when(name == pl.col("product_id")).then(with_category), name)
    lists: dict[Offers, list[str]] = {}
    for sample in samples.partition_by("segment") if samples.height else ():
        offers = tuple(sample.select(name, "reason").rows())
        lists.setdefault(offers, []).append(sample["segment"][0] or "a new visitor")
    return lists

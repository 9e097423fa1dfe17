"""Names and describes clusters, and orders them by value so that their numbering does not matter."""

from dataclasses import replace

import polars as pl

from regulars.customers.lifecycle import active_days
from regulars.customers.portraits import DIMENSION_OF
from regulars.customers.rfmq import INDICATORS, INTERNAL_COLUMNS
from regulars.customers.segmentation import Segment
from regulars.reference.money_text import Money

# Of Cai and Li (2022), the most valuable first.
FOUR_CLASSES = [
    ("key maintenance", "Protect them: personal service, early access and no mass discounts."),
    ("key development", "Invest in them: recommend more of the range, and reward the next order."),
    ("ordinary", "Keep in touch at low cost, and watch for those who start to grow."),
    ("low value", "Spend little on them: one seasonal offer."),
]
_DEMOGRAPHIC = ("country", "favourite_category", "favourite_brand", "price_band", "main_channel")
_MIN_TRAIT_CUSTOMERS = 10
_LESS_AND_MORE = {
    "recency": ("more recent", "less recent"),
    "frequency": ("fewer orders", "more orders"),
    "monetary": ("lower spend", "higher spend"),
    "quantity": ("fewer units", "more units"),
}
_ACTIONS = {
    ("active", True): "Keep them close: early access, and reminders when it is time to reorder.",
    ("active", False): "Grow them: recommend products that go with what they bought.",
    ("slipping", True): "Write to them now, with the products they used to buy.",
    ("slipping", False): "Show them what is new, with a small, dated offer.",
    ("dormant", True): "Make your best win-back offer, and ask why they left.",
    ("dormant", False): "Try one last offer, then mail them less.",
}


def describe_clusters(
    some: pl.DataFrame, everyone: pl.DataFrame, columns: list[str], money: Money
) -> tuple[list[int], list[Segment]]:
    """The labels in the column `cluster`, the most valuable first, and a `Segment` for each."""
    centres = everyone.group_by("cluster").agg(pl.col(INDICATORS).clip(0).log1p().mean().exp().round(6) - 1)
    centres = centres.sort(
        "monetary", "frequency", "recency", "cluster", descending=[True, True, False, False]
    )
    order, segments = centres["cluster"].to_list(), _name_by_rfmq(centres.drop("cluster"), some, money)
    chosen = [name for name in columns if name not in INDICATORS]
    attributes = [
        name
        for name in some.columns
        if name not in DIMENSION_OF and name not in ("cluster", *INTERNAL_COLUMNS)
    ]
    descriptive = [
        name for name in dict.fromkeys([*_DEMOGRAPHIC, *attributes]) if name in some and name not in chosen
    ]
    spaced = [name.replace("_", " ") for name in descriptive]
    in_words = some.select("cluster", **dict(zip(spaced, descriptive, strict=True)))
    names: list[str] = []
    for at, cluster in enumerate(order):
        defining = _traits(some, cluster, columns, 1)[:2] if chosen else []
        name = ", ".join(defining) or segments[at].name
        names.append(name if name not in names else f"{name} {at + 1}")
        others = _traits(in_words, cluster, spaced, _MIN_TRAIT_CUSTOMERS)[:3]
        traits = f" More often than others: {'; '.join(others)}." if others else ""
        segments[at] = replace(segments[at], name=names[-1], description=segments[at].description + traits)
    return order, segments


def _traits(customers: pl.DataFrame, cluster: int, columns: list[str], min_customers: int) -> list[str]:
    """A cluster's distinguishing traits, the strongest first, by difference of shares or of mean ranks."""
    inside, found = pl.col("cluster") == cluster, []
    for name in columns:
        column, dtype = pl.col(name), customers.schema[name]
        if dtype in (pl.String, pl.Boolean):
            counts = customers.group_by(value=column).agg(members=inside.sum(), everyone=pl.len())
            excess = pl.col("members") / pl.sum("members") - pl.col("everyone") / pl.sum("everyone")
            shares = counts.drop_nulls().with_columns(excess=excess)
            common = shares.filter(pl.col("members") >= min_customers)
            for value, strength in common.sort("excess", "value").tail(1).select("value", "excess").rows():
                trait = f"{name} {value}" if dtype == pl.String else f"{'' if value else 'not '}{name}"
                found.append((strength, trait))
        else:
            rank = (column.rank() - 0.5) / column.count()
            shift, known = customers.select(
                shift=rank.filter(inside).mean() - 0.5, known=column.filter(inside).count()
            ).row(0)
            if known >= min_customers:
                found.append((abs(shift), f"{'high' if shift > 0 else 'low'} {name}"))
    return [trait for strength, trait in sorted(found, reverse=True) if strength >= 0.15]


def _name_by_rfmq(centres: pl.DataFrame, customers: pl.DataFrame, money: Money) -> list[Segment]:
    active, priced = active_days(customers), customers["monetary"].sum() > 0
    # The share of customers below each centre. Equal ones count half, so a shop of equals is in the middle.
    ranks = pl.concat(
        customers.select(
            (centre[name] - pl.col(name)).round(4).sign().mean().alias(name) / 2 + 0.5 for name in INDICATORS
        )
        for centre in centres.iter_rows(named=True)
    )
    names, texts = [], []
    for centre, rank in zip(
        centres.iter_rows(named=True), ranks["monetary" if priced else "frequency"], strict=True
    ):
        tier = "top" if rank >= 0.9 else "high" if rank >= 0.65 else "mid" if rank >= 0.35 else "low"
        recency, frequency, monetary, quantity = (abs(centre[name]) for name in INDICATORS)
        state = "active" if recency <= active else "slipping" if recency <= 2 * active else "dormant"
        spent = f" for {money(monetary)}" if priced else ""
        description = (
            f"Typically {_counted(round(frequency, 1), 'order')}{spent} and {_counted(round(quantity), 'unit')}, "
            f"the last {_counted(round(recency), 'day')} ago."
        )
        names.append(f"{state}, {tier} value")
        texts.append((description, _ACTIONS[state, rank >= 0.65]))
    distinct = _disambiguate(ranks.with_columns(name=pl.Series(names)).with_row_index(), INDICATORS)
    return [Segment(name, *text) for name, text in zip(distinct.sort("index")["name"], texts, strict=True)]


def _counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def _disambiguate(clusters: pl.DataFrame, indicators: list[str]) -> pl.DataFrame:
    """Make duplicate names unique with a suffix for the indicator on which the clusters differ most."""
    name, parts = pl.col("name"), []
    for alike in clusters.partition_by("name"):
        steps = {
            indicator: alike.select(pl.col(indicator).sort().diff().max()).item() for indicator in indicators
        }
        if any(steps.values()):
            widest = max(steps, key=steps.__getitem__)
            rank, (less, more) = pl.col(widest), _LESS_AND_MORE[widest]
            above = rank >= rank.sort().get(rank.sort().diff().arg_max())
            alike = alike.with_columns(
                name + pl.when(above).then(pl.lit(f", {more}")).otherwise(pl.lit(f", {less}"))
            )
            alike = _disambiguate(alike, [other for other in indicators if other != widest])
        elif alike.height > 1:
            alike = alike.with_columns(name + " " + pl.int_range(1, pl.len() + 1).cast(pl.String))
        parts.append(alike)
    return pl.concat(parts)

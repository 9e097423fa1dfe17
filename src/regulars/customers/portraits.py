"""A customer's portrait: descriptive features in four dimensions (Cai and Li, 2022), where data allows."""

import re
from collections.abc import Callable, Container
from datetime import timedelta

import polars as pl

from regulars.days import month_number, month_of
from regulars.history.history import History, Shard
from regulars.reference.attributes import attribute_values
from regulars.reference.words import words
from regulars.schema import from_money

BASIC, DOMAIN, SOCIAL, POWER, FORECAST = "basic", "domain", "social", "purchasing power", "forecast"
DIMENSIONS = (BASIC, DOMAIN, SOCIAL, POWER)
PRICE_BANDS = ("budget", "mid", "premium")

_COLUMNS = {
    BASIC: "customer_id segment country email customer_name accepts_marketing first_order_at last_order_at "
    "tenure_days",
    DOMAIN: "favourite_category favourite_brand favourite_product top_categories top_brands top_products "
    "categories products",
    SOCIAL: "main_channel channels views_90d carts_90d favourites_90d last_seen_at",
    POWER: "recency frequency monetary quantity r_score f_score m_score q_score order_value price_band "
    "discount_share return_rate profit growth later_spend later_profit loyalty usual_gap_days",
    FORECAST: "p_order_next_90d expected_spend_90d expected_spend_365d next_order_on churn_risk",
}
DIMENSION_OF = {name: dimension for dimension, names in _COLUMNS.items() for name in names.split()}
_SOCIAL_WORDS = re.compile(
    "social|follower|friend|referr|review|like|share|instagram|facebook|tiktok|twitter|wechat|influenc|engage"
)
_RESERVED = r"shard_hash|covered_rfmq|confidence|cluster|tags|membership_\d+"
_FAVOURITES = (
    ("category", "favourite_category", "top_categories", "categories"),
    ("brand", "favourite_brand", "top_brands"),
    ("name", "favourite_product", "top_products", "products"),
    ("channel", "main_channel", "channels"),
)
_COUNTS_OF_EVENTS = ("views_90d", "carts_90d", "favourites_90d")
_CUSTOMER, _NET, _TIME = pl.col("customer_id"), pl.col("net_amount"), pl.col("ordered_at")


def dimension_of(column: str) -> str:
    """An imported attribute is social if its name says so, and otherwise basic."""
    return DIMENSION_OF.get(column) or (SOCIAL if _SOCIAL_WORDS.search(column) else BASIC)


def trait_builder(history: History) -> Callable[[Shard], pl.DataFrame]:
    """A function from a shard to `customer_id` and the portrait's columns other than RFMQ and forecasts."""
    products = history.products.table.select(
        pl.col("category", "brand").cast(pl.String),
        name=pl.coalesce("product_name", "product_id").cast(pl.String),
        # Within the category where there is one: a dear mug is premium, and a cheap tent is not.
        price_rank=((pl.col("price").rank() - 0.5) / pl.col("price").count()).over("category"),
    )
    attributes, order_attributes = _attribute_columns(history), history.attributes

    def traits_of(shard: Shard) -> pl.DataFrame:
        traits = _traits(shard, products, history).with_columns(pl.col(_COUNTS_OF_EVENTS).fill_null(0))
        for title, value in attributes.items():
            values = shard.attributes.filter(attribute=title).select("customer_id", value)
            traits = traits.join(values, on="customer_id", how="left")
        for name in order_attributes:
            traits = _with_latest(traits, shard.purchases, name)
        return traits

    return traits_of


def attribute_column(name: str, taken: Container[str] = ()) -> str:
    """The portrait's column for an imported attribute."""
    while name in DIMENSION_OF or name in taken or re.fullmatch(_RESERVED, name):
        name = f"own_{name}"
    return name


def _with_latest(traits: pl.DataFrame, purchases: pl.DataFrame, name: str) -> pl.DataFrame:
    """With the value of the latest purchase that has this attribute, unless a list of customers gives one."""
    column = attribute_column(name)
    if traits.schema.get(column, pl.String) != pl.String:
        return traits
    stated = purchases.select(
        "customer_id", _TIME, "order_key", value=attribute_values(purchases["attributes"], name)
    )
    stated = stated.drop_nulls().sort(_TIME, "order_key", maintain_order=True)
    latest = stated.group_by("customer_id").agg(pl.last("value"))
    values = traits.select("customer_id").join(latest, on="customer_id", how="left", maintain_order="left")[
        "value"
    ]
    return traits.with_columns(
        (traits[column].fill_null(values) if column in traits else values).alias(column)
    )


def drop_empty_traits(traits: pl.DataFrame) -> pl.DataFrame:
    blank = [
        name
        for name in traits.columns
        if DIMENSION_OF.get(name, FORECAST) != FORECAST and not traits[name].count()
    ]
    return traits.drop(*blank, *(_COUNTS_OF_EVENTS if "last_seen_at" in blank else ()))


def shard_profits(shard: Shard, cost: pl.Expr) -> pl.DataFrame:
    """`customer_id, profit`, without the work of the other traits. It is null unless all costs are known."""
    profit = pl.when(pl.count("net_cost") == pl.len()).then(from_money(_NET.sum() - pl.sum("net_cost")))
    purchases = shard.purchases.select("customer_id", _NET, cost).lazy().drop_nulls("customer_id")
    return purchases.group_by("customer_id").agg(profit=profit).collect()


def _traits(shard: Shard, products: pl.DataFrame, history: History) -> pl.DataFrame:
    purchases = shard.purchases.drop_nulls("customer_id").with_columns(history.products.line_cost())
    purchases = purchases.with_columns(products["price_rank"].gather(purchases["product"]))
    traits = _purchasing_power(purchases, history)
    returns = (
        shard.sales.lazy()
        .group_by("customer_id")
        .agg(return_rate=(1 - _NET.sum() / pl.sum("amount")).clip(0, 1).fill_nan(None))
        .collect()
    )
    for part in (returns, _favourites(purchases, products), _engagement(shard.events, history)):
        traits = traits.join(part, on="customer_id", how="left")
    return traits


def _purchasing_power(purchases: pl.DataFrame, history: History) -> pl.DataFrame:
    now, middle = history.now, history.first + (history.now - history.first) / 2
    is_later = middle <= _TIME
    month = month_of("ordered_at")
    sums = (
        purchases.with_columns(
            month=month, day=_TIME.dt.date(), later=_NET * is_later, later_cost=pl.col("net_cost") * is_later
        )
        .group_by("customer_id")
        .agg(
            pl.sum("net_amount", "amount", "discount", "later", "net_cost", "later_cost"),
            pl.n_unique("order_key", "month", "day").name.suffix("s"),
            pl.count("discount", "net_cost").name.suffix("_known"),
            lines=pl.len(),
            first_month=pl.min("month"),
            last_month=pl.max("month"),
            first=_TIME.min(),
            last=_TIME.max(),
            price_rank=pl.mean("price_rank").round(6),
        )
    )
    earlier, rank = _NET - pl.col("later"), pl.col("price_rank")
    budget, mid, premium = map(pl.lit, PRICE_BANDS)
    band = pl.when(rank < 0.4).then(budget).when(rank <= 0.6).then(mid).when(rank > 0.6).then(premium)
    has_costs = pl.col("net_cost_known") == pl.col("lines")
    span = (pl.col("last").dt.date() - pl.col("first").dt.date()).dt.total_days()
    return sums.select(
        "customer_id",
        tenure_days=(pl.lit(now) - pl.col("first")).dt.total_days().clip(0),
        order_value=pl.when(pl.col("amount") > 0).then(from_money(_NET / pl.col("order_keys")).round(2)),
        price_band=band,
        discount_share=pl.when(pl.col("discount_known") > 0).then(
            (pl.col("discount") / (pl.col("amount") + pl.col("discount"))).fill_nan(None)
        ),
        profit=pl.when(has_costs).then(from_money(_NET - pl.col("net_cost"))),
        later_spend=from_money(pl.col("later")),
        later_profit=pl.when(has_costs).then(from_money(pl.col("later") - pl.col("later_cost"))),
        growth=pl.when(earlier > 0).then(pl.col("later") / earlier),
        loyalty=pl.col("months") / (pl.col("last_month").clip(month_number(now)) - pl.col("first_month") + 1),
        usual_gap_days=pl.when(pl.col("days") > 1).then((span / (pl.col("days") - 1)).round(1)),
    )


def _favourites(purchases: pl.DataFrame, products: pl.DataFrame) -> pl.DataFrame:
    from regulars.customers.favourites import Favourites  # loads Numba, which readers of a build do not need

    favourites, channels = Favourites(purchases), purchases["channel"].unique().drop_nulls()
    channel = purchases["channel"].to_physical()
    choices = {
        **{name: (products[name], purchases["product"]) for name in ("category", "brand", "name")},
        "channel": (
            channels.cast(pl.String),
            channel.replace_strict(channels.to_physical(), range(len(channels)), return_dtype=pl.UInt32),
        ),
    }
    columns = {"customer_id": favourites.customers}
    for of, *names in _FAVOURITES:
        columns |= zip(names, favourites.of(*choices[of]), strict=False)
    return pl.DataFrame(columns)


def _engagement(events: pl.DataFrame, history: History) -> pl.DataFrame:
    is_recent = (pl.col("occurred_at") >= history.now - timedelta(days=90)).fill_null(False)
    counts = {
        f"{kind}s_90d": (is_recent & (pl.col("event") == kind)).sum().cast(pl.Int64)
        for kind in ("view", "cart", "favourite")
    }
    return events.group_by("customer_id").agg(**counts, last_seen_at=pl.max("occurred_at"))


def _attribute_columns(history: History) -> dict[str, pl.Expr]:
    """An expression for each imported attribute, named as a valid identifier and cast to its inferred type."""
    value = pl.col("value")
    shapes = {
        # A postcode's leading zero, like a long id's last digits, would not survive as a number.
        "numbers": value.str.contains(r"^-?(0|[1-9][0-9]{0,11})(\.[0-9]+)?$").all(),
        "whole": ~value.str.contains(".", literal=True).any(),
        "flags": value.str.to_lowercase().is_in(["true", "false", "yes", "no"]).all(),
    }
    parts = history.map(lambda shard: shard.attributes.group_by("attribute").agg(**shapes))
    found = pl.concat(parts).group_by("attribute").agg(pl.all().all()).sort("attribute")
    columns, names = {}, set[str]()
    for title, are_numbers, are_whole, are_flags in found.rows():
        name = attribute_column("_".join(words(title)) or "attribute", names)
        names.add(name)
        if are_numbers:
            columns[title] = value.cast(pl.Int64 if are_whole else pl.Float64).alias(name)
        elif are_flags:
            columns[title] = value.str.to_lowercase().is_in(["true", "yes"]).alias(name)
        else:
            columns[title] = value.alias(name)
    return columns

"""The shop's products, from its order lines and its catalogue."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import polars as pl

from regulars.history.assortment import Assortment, assortment_of
from regulars.history.cross_shard import counts_before
from regulars.history.records import Records
from regulars.identity.descriptions import DESCRIBED, count_descriptions, describe_products
from regulars.identity.ids import without_zeros
from regulars.reference.charges import OrderCounts, charge_kinds, count_orders, usual_names
from regulars.reference.exchange_rates import gross_money, require_within_limit
from regulars.store.imports import POSTED, StoredImports
from regulars.store.money import listed_products

_PRICE_HALF_LIFE = 14  # days


class _Counts(NamedTuple):
    described: pl.DataFrame  # lines and their prices, by description
    prices: pl.DataFrame  # `product_id, price, weight`: a later line weighs more
    costs: pl.DataFrame  # the same, for what a unit cost the shop
    gross: float


def find_products(records: Records, lines_of: Callable[[int], pl.DataFrame]) -> Assortment:
    """The first pass over all lines, and so also where too much money is refused before any of it is summed."""
    parts = records.engine.map(lambda shard: _counts(lines_of(shard)), records.shards, "Listing the products")
    counts, prices, costs, gross = reduce(_added, parts)
    require_within_limit(gross, records.currency)
    counts = counts.cast(dict.fromkeys(DESCRIBED, pl.String))
    sold_codes = _sold_codes(records, counts)
    listed = listed_products(records.stored, records.settings)
    # Stock may be posted for an id that the shop has neither sold nor listed. That makes no product.
    is_imported, code = pl.col("import") != POSTED, pl.col("product_id")
    is_known = code.is_in(counts["product_id"].implode()) | is_imported.any().over(code)
    if not listed.select(is_imported.any()).item():
        browsed = _only_browsed(records, sold_codes["product_id"].unique())
        listed = pl.concat([browsed.with_columns(**{"import": 0}), listed], how="diagonal_relaxed")
    listed = listed.filter(is_known)
    if records.before:  # today's stock says nothing about an earlier day
        listed = listed.with_columns(available=pl.lit(None, pl.Boolean))

    spellings = _spellings(counts, _latest(listed))
    counts, listed = _respelled(counts, spellings), _respelled(listed, spellings)
    products = describe_products(counts)
    for name, weighted in (("current_price", prices), ("current_cost", costs)):
        weighted = _respelled(weighted.cast({"product_id": pl.String}), spellings)
        products = products.join(_current(weighted, name), on="product_id", how="left")
    first_listings = _first_listings(listed, records.stored)
    listed = _latest(listed).drop("import").with_columns(current_price="price", current_cost="cost")
    products = products.update(listed, on="product_id", how="full")
    products = products.join(first_listings, on="product_id", how="left").sort("product_id")

    def counted(ids: list[str]) -> Iterator[OrderCounts]:
        return records.engine.map(
            lambda shard: count_orders(lines_of(shard).remove("credit"), ids),
            records.shards,
            "Finding charges",
        )

    products = products.with_columns(charge=charge_kinds(products, records.settings.products, counted))
    sold = _respelled(sold_codes, spellings)["product_id"].implode()
    codes = spellings.join(products.select("charge", usual="product_id"), on="usual")
    merchandise = products.filter(pl.col("charge").is_null()).drop("charge")
    return assortment_of(
        merchandise, codes.with_columns(sold=pl.col("usual").is_in(sold)), records.settings.products
    )


def _only_browsed(records: Records, sold: pl.Series) -> pl.DataFrame:
    """Without a catalogue, imported events name products too. Posted ones never do, since anyone can post them.

    Beside orders, only sessions do, and only if they go by the same ids as the orders.
    """
    events = records.stored.without_posted().table(
        "events", pl.col("session_id").is_not_null() if len(sold) else None
    )
    if records.before:
        events = events.filter(pl.col("occurred_at") < records.before)
    codes = events.select(pl.col("product_id").unique().cast(pl.String))
    is_sold = codes["product_id"].str.to_uppercase().is_in(sold.str.to_uppercase().implode())
    codes = codes.filter(~is_sold) if 2 * is_sold.sum() >= len(sold) else codes.clear()
    names = _latest(records.stored.table("browsed_names").drop("import"))
    return codes.join(names, on="product_id", how="left", maintain_order="left")


def _sold_codes(records: Records, counts: pl.DataFrame) -> pl.DataFrame:
    """What the imports sold, whatever was posted since: one customer's posting must not net another's returns anew."""
    sold = [counts.filter(pl.col("exported") > 0)]
    posted = StoredImports([entry for entry in records.stored.imports if entry.number == POSTED])
    if len(replaced := posted.table("superseded")["order_key"]):
        is_a_sale = (
            pl.col("order_key").is_in(replaced.implode()) & ~pl.col("credit") & counts_before(records.before)
        )
        sold.append(
            records.engine.on_a_worker(lambda: records.stored.without_posted().lines_where(is_a_sale))
        )
    return pl.concat(table.select(pl.col("product_id").cast(pl.String)) for table in sold)


def _first_listings(listed: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """The import that each `product_id` was first `listed_in`, and the day that it was `listed_on`."""
    days = {entry.number: entry.created_at[:10] for entry in stored.without_posted().imports}
    first = listed.filter(pl.col("import") != POSTED).group_by("product_id").agg(listed_in=pl.min("import"))
    day = pl.col("listed_in").replace_strict(days, default=None, return_dtype=pl.String)
    return first.with_columns(listed_on=day.str.to_date("%Y-%m-%d", strict=False))


def _latest(listed: pl.DataFrame) -> pl.DataFrame:
    return listed.group_by("product_id").agg(pl.all().last(ignore_nulls=True))


def _added(first: _Counts, second: _Counts) -> _Counts:
    return _Counts(
        pl.concat([first.described, second.described]).group_by(DESCRIBED).sum(),
        pl.concat([first.prices, second.prices]).group_by("product_id", "price").sum(),
        pl.concat([first.costs, second.costs]).group_by("product_id", "price").sum(),
        first.gross + second.gross,
    )


def _counts(lines: pl.DataFrame) -> _Counts:
    prices = _weighted_per_unit(lines, pl.col("amount") + pl.col("discount").fill_null(0))
    costs = _weighted_per_unit(lines if lines["cost"].count() else lines.clear(), pl.col("cost"))
    return _Counts(count_descriptions(lines), prices, costs, gross_money(lines))


def _weighted_per_unit(lines: pl.DataFrame, money: pl.Expr) -> pl.DataFrame:
    """The weights count from a fixed day, so that those of shards add up."""
    price = money * pl.col("rate").fill_null(1) / pl.col("quantity")
    periods = (pl.col("ordered_at").dt.epoch("d") - 20_000) // _PRICE_HALF_LIFE
    priced = lines.lazy().filter(~pl.col("credit"), pl.col("quantity") > 0, pl.col("amount") > 0)
    priced = priced.select(
        "product_id",
        price=price.round().cast(pl.Int64, strict=False),
        weight=2.0 ** periods.clip(-1000, 1000),
    )
    return priced.drop_nulls().group_by("product_id", "price").sum().collect()


def _current(prices: pl.DataFrame, name: str) -> pl.DataFrame:
    """The price that most of a product's latest lines have."""
    ranked = prices.group_by("product_id", "price").sum().sort("weight", "price")
    return ranked.group_by("product_id").agg(pl.last("price").alias(name))


def _spellings(counts: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Each `product_id` and its `usual` spelling. Ids that differ in case or leading zeros are one if names agree.

    Whatever the names, so are ids whose zeros only the orders or only the catalogue have, since Excel drops them.
    """
    names = usual_names(
        pl.concat([counts, listed.with_columns(lines=pl.lit(0, pl.Int64))], how="diagonal_relaxed")
    )
    code, name = pl.col("product_id"), pl.col("product_name").str.to_lowercase().str.replace_all(r"\W", "")
    plain = without_zeros(code)
    is_alone = (
        code.is_in(table["product_id"].implode()).sum().over(plain) <= 1 for table in (counts, listed)
    )
    lost_its_zeros = (pl.len().over(plain) > 1) & pl.all_horizontal(is_alone)
    # Capitals and zeros sort first.
    by_name = pl.when(name.is_null()).then(code).otherwise(code.min().over(plain.str.to_uppercase(), name))
    return names.select(code, usual=pl.when(lost_its_zeros).then(code.min().over(plain)).otherwise(by_name))


def _respelled(table: pl.DataFrame, spellings: pl.DataFrame) -> pl.DataFrame:
    if table.is_empty():
        return table
    joined = table.join(spellings, on="product_id", maintain_order="left")
    return joined.with_columns(product_id="usual").drop("usual")

"""What a product's order lines say of it, where they may disagree."""

import polars as pl

from regulars.identity.variant_names import read_names
from regulars.reference.charges import usual_names
from regulars.schema import TABLES, conform
from regulars.store.imports import IS_POSTED

DESCRIBED = ["product_id", "product_name", "category", "brand", "parent_id", "variant"]
_COLUMNS = pl.Schema(
    {name: kind for name, kind in TABLES["products"].items() if name not in ("currency", "imported_at")}
)
_NO_TITLES = pl.DataFrame(schema={"product_id": pl.String, "product_name": pl.String})


def count_descriptions(lines: pl.DataFrame) -> pl.DataFrame:
    """Lines and their prices, by description. The counts of several shards add up."""
    sold = ~pl.col("credit")
    unit_price = pl.when(sold & (pl.col("quantity") > 0)).then(
        # Tiny quantities give unit prices far beyond any amount.
        (pl.col("amount") * pl.col("rate").fill_null(1) / pl.col("quantity"))
        .round()
        .cast(pl.Int128, strict=False)
    )
    kinds = {"lines": sold, "exported": sold & ~IS_POSTED}
    described = lines.lazy().select(*DESCRIBED, price=unit_price, **kinds).drop_nulls("product_id")
    sums = pl.sum(*kinds).cast(pl.Int64), pl.sum("price"), pl.count("price").cast(pl.Int64).alias("priced")
    return described.group_by(DESCRIBED).agg(sums).collect()


def describe_products(counts: pl.DataFrame) -> pl.DataFrame:
    """The name, category and brand that most paid lines have, and the mean unit price."""
    price = (pl.sum("price") / pl.sum("priced")).fill_nan(None).round().cast(pl.Int64, strict=False)
    products = counts.group_by("product_id").agg(price=price)
    for column in (name for name in ("product_name", "category", "brand") if counts[name].count()):
        tallies = counts.group_by("product_id", product_name=column).agg(pl.sum("lines"))
        products = products.join(usual_names(tallies).rename({"product_name": column}), on="product_id")
    if "product_name" in products and (titles := titles_of_all_sizes(counts)).height:
        products = products.update(titles, on="product_id")
    if counts["parent_id"].count() or counts["variant"].count():
        products = products.join(_stated_variants(counts), on="product_id")
    return conform(products, _COLUMNS)


def titles_of_all_sizes(described: pl.DataFrame) -> pl.DataFrame:
    """`product_id, product_name` of the ids that serve several variants: "Tee", for "Tee - S" and "Tee - M"."""
    code, name = pl.col("product_id"), pl.col("name")
    names = described.select(code, "variant", name="product_name").cast(pl.String).drop_nulls("name").unique()
    if names["product_id"].n_unique() == names.height:
        return _NO_TITLES
    names = names.with_columns(names=pl.len().over(code), has_several=name.n_unique().over(code) > 1)
    names = names.with_row_index("row")
    if not read_names(names.filter("has_several"))["is_known"].any():
        return _NO_TITLES
    readings = read_names(names).join(names, on="row").filter("is_known", pl.col("title") != name)
    # An id that has siblings is one variant, whose option was renamed or translated.
    readings = readings.filter("has_several", code.n_unique().over("key") == 1)
    titles = readings.group_by(code, "title").agg(is_shared=2 * pl.n_unique("row") > pl.first("names"))
    return titles.filter("is_shared").group_by(code).agg(product_name=pl.min("title"))


def _stated_variants(counts: pl.DataFrame) -> pl.DataFrame:
    """The `parent_id` and `variant` on which a product's lines agree. An id for all sizes is no one variant."""
    parent, variant = pl.col("parent_id"), pl.col("variant")
    stated = counts.group_by("product_id").agg(
        pl.when(variant.str.to_lowercase().drop_nulls().n_unique() == 1).then(variant.min()),
        parent.sort_by("lines", parent).last(ignore_nulls=True),
        parents=parent.drop_nulls().n_unique(),
        lines=pl.col("lines").filter(parent.is_not_null()).sum(),
    )
    # A column whose value changes from one sale of a product to the next is about something else, such as orders.
    resold = stated.filter(pl.col("lines") > 1)
    is_believed = 2 * (resold["parents"] > 1).sum() <= resold.height
    return stated.select("product_id", pl.when(is_believed).then(parent), variant)

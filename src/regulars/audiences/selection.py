"""Chooses customers of a snapshot by condition, audience, segment or text."""

from functools import lru_cache, partial
from typing import Any

import polars as pl

from regulars.audiences.definitions import BUILT_IN_TAGS, ready_made_audiences
from regulars.audiences.library import TagsAndAudiences
from regulars.audiences.movement import segment_on
from regulars.audiences.other_segments import segment_by
from regulars.audiences.purchases import PurchaseFunctions
from regulars.audiences.reordering import is_due
from regulars.conditions.evaluation import ConditionInputs, SeriesSource
from regulars.customers.portraits import attribute_column
from regulars.errors import RegularsError, require_choice
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
from regulars.reference.text_search import holds_words, search_index
from regulars.store.database.marketing.audiences import AudienceStore
from regulars.store.settings import SegmentSettings


def library_of(snapshot: Snapshot) -> TagsAndAudiences:
    """Today's tags and audiences, on the snapshot's portraits."""
    return snapshot.cached("library", partial(new_library, snapshot), version=snapshot.folder.stamp())


def new_library(snapshot: Snapshot) -> TagsAndAudiences:
    """Tags and audiences that no other caller shares, for changing a definition."""
    purchases = snapshot.cached(
        "purchases", lambda: PurchaseFunctions(snapshot.history, snapshot.portraits["customer_id"])
    )
    functions: dict[str, SeriesSource] = {
        **purchases.functions,
        "segment_on": partial(segment_on, snapshot),
        "segment_by": partial(segment_by, snapshot),
        "found_by": partial(found_by, snapshot),
        "due": lru_cache(16)(partial(is_due, snapshot)),
    }
    store, portraits = AudienceStore(snapshot.folder.manifest), snapshot.portraits
    if columns := set(map(attribute_column, snapshot.history.attributes)):
        # A new column of an order file must not change what a tag's name means.
        portraits = portraits.drop(columns & {*BUILT_IN_TAGS, *store.definitions("tags")}, strict=False)
    of_tags = {"ordered_with": functions["ordered_with"]}
    scope = ConditionInputs(portraits, functions=of_tags, choices=snapshot.choices)
    ready_made = ready_made_audiences(
        snapshot.info.segments.active_days,
        has_due_dates=snapshot.recommends,
        has_profit="profit" in portraits,
    )
    return TagsAndAudiences(scope, functions, store, ready_made)


def members(snapshot: Snapshot, where: str | None, audience: str | None = None) -> pl.Series:
    """Flags the portraits that meet the condition and are in the audience."""
    flags = pl.repeat(True, snapshot.portraits.height, eager=True)
    if where is not None:
        flags &= library_of(snapshot).where(where)
    if audience is not None:
        library = library_of(snapshot)
        flags &= library.where(library.audience(audience).expression)
    return flags


def or_look_alikes(
    snapshot: Snapshot, chosen: pl.Series, audience: str | None, count: int | None, among: str | None
) -> pl.Series:
    """The `chosen` or, given a `count`, that many others who resemble them."""
    if count is None:
        if among is not None:
            raise RegularsError(
                Option("among"),
                " narrows look-alikes. Add ",
                Option("look_alikes"),
                ", or use ",
                Option("where"),
                ".",
            )
        return chosen
    from regulars.audiences.lookalikes import look_alikes

    # Members whom a condition left out may be in the hold-out, so they are no look-alikes either.
    others = ~(chosen if audience is None else members(snapshot, None, audience))
    return look_alikes(snapshot.portraits, chosen, others & members(snapshot, among), count)


def customers(
    snapshot: Snapshot,
    settings: SegmentSettings,
    *,
    segment: str | None,
    where: str | None,
    audience: str | None,
    look_alikes: int | None,
    among: str | None,
) -> pl.DataFrame:
    segmentation = snapshot.segmentation(settings)
    portraits, chosen = segmentation.portraits(), members(snapshot, where, audience)
    if segment is not None:
        require_choice("segment", segment, [known.name for known in segmentation.segments])
        chosen &= portraits["segment"] == segment
    return portraits.filter(or_look_alikes(snapshot, chosen, audience, look_alikes, among))


def search_customers(
    snapshot: Snapshot,
    text: str,
    *,
    segment: str | None,
    where: str | None,
    audience: str | None,
    by: str,
    page: slice,
) -> tuple[pl.DataFrame, int]:
    portraits, chosen = snapshot.portraits, members(snapshot, where, audience)
    require_choice("column", by, portraits.columns)
    if segment is not None:
        require_choice("segment", segment, snapshot.choices["segment"])
        chosen &= portraits["segment"] == segment
    if text:
        chosen &= found_by(snapshot, text)
    # Only the key is sorted, and only as far as the page.
    keys = portraits.select(key=by).with_row_index("row").filter(chosen)
    first = keys.top_k(min(page.stop, keys.height), by=["key", "row"], reverse=[False, True])
    rows = first.sort("key", "row", descending=[True, False], nulls_last=True)["row"][page]
    return portraits[rows], keys.height


def found_by(snapshot: Snapshot, *texts: str | float) -> pl.Series:
    """Flags the portraits that have each word in an id, name or email, also an earlier one. Conditions have it too."""
    if len(texts) != 1 or not isinstance(text := texts[0], str):
        raise RegularsError("found_by() takes what you would search for, such as 'ann miller'.")

    def index() -> pl.Series:
        own, columns = (
            snapshot.portraits.select("customer_id", "email", "customer_name"),
            ("key", "email", "customer_name"),
        )
        stated = snapshot.imports().table("contacts").select(*columns[1:], key="customer_id").unique()
        stated = stated.with_columns(customer_id=snapshot.ids_of(stated["key"]))
        stated = stated.join(own, on=own.columns, how="anti", nulls_equal=True)
        others = stated.group_by("customer_id").agg(
            others=pl.concat_str(columns, separator=" ", ignore_nulls=True).str.join(" ")
        )
        return search_index(
            own.join(others, on="customer_id", how="left", maintain_order="left"), *own.columns, "others"
        )

    found = holds_words(snapshot.cached("search index", index), text)
    row = snapshot.row_of(text) if text.strip() else None  # also an id that was merged away
    return found if row is None else found.scatter(row, True)


def search_products(snapshot: Snapshot, text: str, n: int) -> pl.DataFrame:
    named = ("product_id", "product_name")
    exact = pl.any_horizontal(pl.col(*named).str.to_lowercase() == text.lower()).fill_null(False)
    catalogue = snapshot.history.products
    by_product, by_variant = (
        holds_words(index, text)
        for index in snapshot.cached(
            "product search",
            lambda: [search_index(table, *named) for table in (catalogue.table, catalogue.variants)],
        )
    )
    of_variants = catalogue.variants["product"].filter(by_variant).implode()
    products = catalogue.table.filter(pl.lit(by_product) | pl.int_range(pl.len()).is_in(of_variants))
    as_typed = (
        pl.col("product_name").str.to_lowercase().str.contains(text.lower(), literal=True).fill_null(False)
    )
    ranked = products.sort(
        pl.col("product_id") == text, exact, as_typed, descending=True, maintain_order=True
    )
    return ranked.head(n).select(*named, "category", "brand")


def measure(snapshot: Snapshot, where: str) -> dict[str, Any]:
    portraits, chosen = snapshot.portraits, members(snapshot, where)
    spend = portraits.select(name for name in ("monetary", "expected_spend_90d") if name in portraits)
    return {
        "customers": chosen.sum(),
        "share": chosen.mean(),
        **spend.filter(chosen).sum().row(0, named=True),
    }

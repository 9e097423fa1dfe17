"""Chooses customers of a snapshot by condition, audience, segment or text."""

from functools import lru_cache, partial
from typing import Any

import polars as pl

from regulars.audiences.definitions import BUILT_IN_TAGS, ready_made_audiences
from regulars.audiences.library import TagsAndAudiences
from regulars.audiences.movement import segment_on
from regulars.audiences.purchases import PurchaseFunctions
from regulars.audiences.reordering import is_due
from regulars.conditions.evaluation import ConditionInputs, SeriesSource
from regulars.customers.portraits import attribute_column
from regulars.errors import RegularsError, require_choice
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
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
        chosen &= portraits.select(_contains(text, "customer_id", "email", "customer_name")).to_series()
    # Only the key is sorted, and only as far as the page.
    keys = portraits.select(key=by).with_row_index("row").filter(chosen)
    first = keys.top_k(min(page.stop, keys.height), by=["key", "row"], reverse=[False, True])
    rows = first.sort("key", "row", descending=[True, False], nulls_last=True)["row"][page]
    return portraits[rows], keys.height


def search_products(snapshot: Snapshot, text: str, n: int) -> pl.DataFrame:
    named = ("product_id", "product_name")
    exact = pl.any_horizontal(pl.col(*named).str.to_lowercase() == text.lower()).fill_null(False)
    catalogue = snapshot.history.products
    by_variant = catalogue.variants.filter(_contains(text, *named))["product"]
    products = catalogue.table.filter(
        _contains(text, *named) | pl.int_range(pl.len()).is_in(by_variant.implode())
    )
    ranked = products.sort(pl.col("product_id") == text, exact, descending=True, maintain_order=True)
    return ranked.head(n).select(*named, "category", "brand")


def measure(snapshot: Snapshot, where: str) -> dict[str, Any]:
    portraits, chosen = snapshot.portraits, members(snapshot, where)
    spend = portraits.select(name for name in ("monetary", "expected_spend_90d") if name in portraits)
    return {
        "customers": chosen.sum(),
        "share": chosen.mean(),
        **spend.filter(chosen).sum().row(0, named=True),
    }


def _contains(text: str, *columns: str) -> pl.Expr:
    texts = pl.col(*columns).cast(pl.String).str.to_lowercase()
    return pl.any_horizontal(texts.str.contains(text.lower(), literal=True)).fill_null(False)

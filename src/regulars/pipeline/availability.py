"""Takes in posted availability, and says which ids the shop does not know."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl

from regulars.history.assortment import Assortment
from regulars.identity.ids import find_product, product_spellings
from regulars.ingest.postings import Stock, post, validated
from regulars.pipeline.freshness import Snapshots
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings


def post_availability(
    folder: ShopFolder, settings: Settings, snapshots: Snapshots, available: Mapping[Any, bool]
) -> dict[str, int]:
    """A parent's id stands for all its variants. An unknown id is stored too, since an import may yet bring it."""
    items = validated(Stock, ({"product_id": id, "available": value} for id, value in available.items()))
    codes = {code for item in items for code in product_spellings(item.product_id)}
    meant = _meanings(folder, settings, snapshots, codes)
    changes, unknown = [], set[str]()
    for item in items:
        ids = find_product(item.product_id, meant)
        changes += [item.model_copy(update={"product_id": id}) for id in ids or [item.product_id]]
        if not ids:
            unknown.add(item.product_id)
    return post(folder, settings, Stock, changes, unknown=unknown) | {"unknown": len(unknown)}


def _meanings(
    folder: ShopFolder, settings: Settings, snapshots: Snapshots, codes: set[str]
) -> dict[str, list[str]]:
    """The ids that each known code stands for: by the latest build, and by the imports since."""
    snapshot, imports = snapshots.latest(), folder.imports()
    meant: dict[str, list[str]] = {}
    if snapshot:
        if snapshot.settings.products != settings.products:  # only a build regroups variants
            snapshot = snapshots.current()
        built = snapshot.cached("ids to stock", partial(_ids_to_stock, snapshot.history.products))
        meant = {code: built[code] for code in codes if code in built}
        imports = [entry for entry in imports if entry.path.name not in snapshot.info.history.imports]
    if imports:
        named = pl.col("product_id").is_in(codes) | pl.col("parent_id").is_in(codes)
        for code, parent in StoredImports(imports).product_codes().filter(named).rows():
            if parent in codes and code != parent:
                meant[parent] = [*(id for id in meant.get(parent, ()) if id not in (code, parent)), code]
            meant.setdefault(code, [code])
    return meant


def _ids_to_stock(assortment: Assortment) -> dict[str, list[str]]:
    by_parent = assortment.variants.filter("is_orderable").group_by("parent_id").agg("product_id")
    own = {code: [code] for code in assortment.codes["product_id"]}
    orderable = assortment.orderable_codes().select(pl.col("product_id").cast(pl.String)).to_series()
    return own | dict(by_parent.filter(~pl.col("parent_id").is_in(orderable.implode())).rows())

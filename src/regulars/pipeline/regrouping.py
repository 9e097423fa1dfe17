"""Lists the variants that were grouped, and writes the owner's corrections into the settings."""

from collections.abc import Sequence

import polars as pl

from regulars.errors import NotFoundError, RegularsError
from regulars.identity.products import ALL_VARIANTS
from regulars.pipeline.snapshot import Snapshot
from regulars.reference.text_search import holds_words, search_index
from regulars.reference.variants import OPTION_SEPARATOR
from regulars.store.settings import ProductSettings, read_settings, with_changes
from regulars.store.writing import replace_file

_IS_GROUPED = pl.col("grouped_by").is_not_null()


def list_variants(snapshot: Snapshot, search: str) -> pl.DataFrame:
    """A search, of terms between commas, also finds products that stand alone."""
    variants = snapshot.history.products.variants.filter("is_orderable")
    wanted = pl.col("parent_id").is_duplicated()
    if terms := [term for term in search.split(",") if term.strip()]:
        index = search_index(variants, "parent_id", "parent_name", "product_id", "product_name")
        found = variants.filter(pl.any_horizontal(pl.lit(holds_words(index, term)) for term in terms))
        wanted = pl.col("parent_id").is_in(found["parent_id"].implode())
    options = pl.col("options").list.join(OPTION_SEPARATOR).replace("", None)
    return variants.filter(wanted).select(
        "parent_id", "parent_name", "product_id", "product_name", options, "grouped_by"
    )


def regroup(snapshot: Snapshot, split: Sequence[str], merge: Sequence[str], restore: Sequence[str]) -> None:
    path, known = snapshot.folder.settings_path, snapshot.history.products.variants
    with snapshot.folder.settings_lock:
        changes = _regrouped(read_settings(path, {}).products, known, split, merge, restore)
        replace_file(path, with_changes(path, changes))


def _regrouped(
    written: ProductSettings,
    known: pl.DataFrame,
    split: Sequence[str],
    merge: Sequence[str],
    restore: Sequence[str],
) -> dict[str, object]:
    apart, merged = list(written.apart), dict(written.variants)
    ids = {
        *known["parent_id"],
        *known["product_id"],
        *apart,
        *merged,
        *(id for ids in merged.values() for id in ids),
    }
    if unknown := [id for id in (*split, *merge, *restore) if id not in ids]:
        raise NotFoundError(f"There is no product {unknown[0]!r}.")
    if len(set(merge)) == 1:
        raise RegularsError("Choose at least two products to merge.")

    def release(id: str) -> list[str]:
        """Takes the id out of what was merged, and gives those that were merged under it."""
        merged.update({parent: [other for other in ids if other != id] for parent, ids in merged.items()})
        return merged.pop(id, [])

    for id in restore:
        release(id)
        apart = [other for other in apart if other != id]
    for id in split:
        apart += [id, *release(id)]
    if merge:
        parents = set(known.filter(_IS_GROUPED)["parent_id"])
        parent = next((id for id in merge if id in parents), merge[0] + ALL_VARIANTS)
        members = [member for id in (parent, *merge) for member in (id, *release(id)) if member != parent]
        merged[parent] = list(dict.fromkeys(members))
    return {
        "products.apart": list(dict.fromkeys(apart)),
        "products.variants": {parent: ids for parent, ids in merged.items() if ids},
    }

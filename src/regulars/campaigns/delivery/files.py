"""The destination that needs no connection: a CSV file of the campaign's members, in the shop's folder."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from regulars.campaigns.delivery.members import MEMBERS, PRODUCT, PROPERTIES
from regulars.connectors.destination import key_of
from regulars.store.database.marketing.deliveries import LEAVE, Deliveries
from regulars.store.folder import ShopFolder
from regulars.store.listings import write_listing
from regulars.store.writing import remove_unfinished

FILE = "file"
_STORED = pl.Struct(
    {name: MEMBERS[name] for name in PROPERTIES} | {"next_order": pl.String(), "products": pl.List(pl.Int64)}
)


def file_of(folder: ShopFolder, campaign: str) -> Path:
    return folder.campaigns_path / f"{key_of(campaign)}.csv"


def write_file(folder: ShopFolder, campaign: str, without: Collection[str] = ()) -> None:
    """Writes the whole list anew. `without` has ids and emails."""
    store = Deliveries(folder.manifest)
    members = (
        store.latest(campaign)
        .filter(pl.col("destination") == FILE, pl.col("action") != LEAVE, pl.col("is_final") == 0)
        .remove(pl.any_horizontal(pl.col("customer_id", "email").is_in(list(without))))
        .select("email", "customer_id", "run", pl.col("properties").str.json_decode(_STORED))
        .unnest("properties")
    )
    products = store.products()
    details = pl.DataFrame(list(products.values()), PRODUCT.to_schema())
    details = details.with_columns(number=pl.Series(list(products), dtype=pl.Int64))
    for rank in range(1, (members.select(pl.col("products").list.len().max()).item() or 0) + 1):
        names = {"name": "", "product_id": "_id", "url": "_url", "image_url": "_image_url", "price": "_price"}
        ranked = details.select("number", **{f"product_{rank}{end}": name for name, end in names.items()})
        members = members.with_columns(number=pl.col("products").list.get(rank - 1, null_on_oob=True))
        members = members.join(ranked, on="number", how="left", maintain_order="left")
    folder.campaigns_path.mkdir(mode=0o700, exist_ok=True)
    remove_unfinished(path := file_of(folder, campaign))
    write_listing(members.drop("products", "number", strict=False), path)

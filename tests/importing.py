"""Shared by the tests of importing."""

from datetime import datetime

import polars as pl
import pytest

from regulars import Shop
from regulars.errors import RegularsError
from regulars.schema import TABLES, from_money
from regulars.store.folder import ShopFolder
from regulars.store.imports import BY_CUSTOMER, StoredImports

HEADER = "Order,Date,Customer,Product,Qty,Price\n"
ROWS = "1,2024-01-05 10:15,C1,Café mug,2,7.50\n2,2024-01-19 14:00,C2,Tent,1,1249.00\n"
CLEAN = HEADER + ROWS
CLEAN_LINES = [
    ("1", datetime(2024, 1, 5, 10, 15), "C1", "Café mug", 2, 15),
    ("2", datetime(2024, 1, 19, 14), "C2", "Tent", 1, 1249),
]


def saved(shop: Shop, content, name="export.csv"):
    """A file beside the shop."""
    path = shop.path.parent / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def imported(shop: Shop, content, name="export.csv", **options):
    return shop.import_(saved(shop, content, name), **options)


def batches(shop: Shop):
    return StoredImports(ShopFolder(shop.path, {}).imports())


def lines(shop: Shop, *columns):
    """The stored lines that count, sorted; with one column, its values. Reading them needs no build."""
    stored = batches(shop).shard(0, 1).filter(~pl.col("void")).with_columns(from_money(pl.col("amount")))
    stored = stored.with_columns(pl.col(pl.Categorical).cast(pl.String))
    usual = ("order_id", "ordered_at", "customer_id", "product_id", "quantity", "amount")
    rows = stored.sort(usual).select(columns or usual).rows()
    return [row[0] for row in rows] if len(columns) == 1 else rows


def table(shop: Shop, name, *columns):
    return batches(shop).table(name).select(columns).rows()


def counts(account):
    """The rows of each kind or, for those set aside, of each reason."""
    found = account.table().group_by(pl.col("detail").replace("", None).fill_null(pl.col("kind")))
    return dict(found.agg(pl.sum("rows")).rows())


def import_error(shop: Shop, content, name="export.csv", **options):
    """The error, after checking that nothing was stored."""
    before = len(shop.accounts())
    with pytest.raises(RegularsError) as refused:
        imported(shop, content, name, **options)
    assert len(shop.accounts()) == before
    return refused.value


def refusal(shop: Shop, content, name="export.csv", **options):
    return str(import_error(shop, content, name, **options))


def question(shop: Shop, content, name="export.csv", **options):
    """The option that the import asks for, and its choices."""
    error = import_error(shop, content, name, **options)
    assert error.kind == "question"
    return error.option, error.choices


def noted_options(account):
    """The options that the notes on the first file offer, with their choices."""
    return {option.name: option.choices for note in account.files[0].notes for option in note.options}


def contents(shop: Shop):
    """All that the imports hold, in stored order within a shard. Of the orders' keys, only their order counts."""
    held = batches(shop)
    stored = held.shard(0, 1).sort("shard_hash", maintain_order=True)
    tables = {"lines": stored.with_columns(pl.col("order_key").rank("dense"))}
    tables |= {name: held.table(name) for name in TABLES if name != "superseded"}
    tables["copies"] = tables["copies"].sort(pl.all())
    for name in BY_CUSTOMER:
        tables[name] = tables[name].sort("customer_id", maintain_order=True)
    tables["contacts"] = tables["contacts"].with_columns(
        pl.when(pl.col("listed").is_null()).then("stated_at")
    )
    details = [
        {name: e.details[name] for name in ("account", "layouts", "days", "lines")} for e in held.imports
    ]
    return {name: table.rows() for name, table in tables.items()} | {"details": details}

"""Damage is named, and the remedy that the message gives works. benchmarks/breaking.py does this at random."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from support import START, monetary, orders

from regulars import RegularsError, Shop
from regulars.store.database.storefront.experiments import Experiments

FIRST, SECOND = orders(("ann", "1", 0, "mug", 1, 2.0)), orders(("bob", "2", 1, "tent", 1, 50.0))
SPENT = {"ann": 2.0, "bob": 50.0, "cy": 7.0}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound")
    (path / "regulars.toml").write_text('[recommend]\nmethod = "most-bought"\n[forecasts]\nenabled = false')
    shop = Shop(path)
    shop.import_(FIRST, pl.DataFrame({"product_id": ["mug"], "category": ["Kitchen"], "available": [True]}))
    shop.import_(SECOND)
    line = {"product_id": "mug", "unit_price": 7}
    shop.post_orders([{"order_id": "3", "customer_id": "cy", "ordered_at": START, "lines": [line]}])
    shop.build()
    return path


@pytest.fixture(scope="module")
def busy(sound, tmp_path_factory):
    shop = Shop(shutil.copytree(sound, tmp_path_factory.mktemp("busy") / "shop"))
    shop.forget("bob")
    line = {"product_id": "mug", "unit_price": 7}
    shop.post_orders([{"order_id": "4", "customer_id": "cy", "accepts_marketing": False, "lines": [line]}])
    shop.set_audience("all", "true")
    shop.export_audience("all", None)
    shop.create_key("login")
    shop.start_experiment("spring", ["auto", "hold-out"])
    Experiments(shop._folder.manifest).expose("spring", [("ann", "auto", START)])
    return shop.path


@pytest.fixture
def shop(sound, tmp_path):
    return Shop(shutil.copytree(sound, tmp_path / "shop"))


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 9 // 10] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("portraits/0.arrow", flip),
        ("codes.parquet", flip),
        ("all-spans.npy", flip),
        ("all-keys.npy", os.remove),
    ],
)
def test_a_build_is_made_again(shop, name, spoil):
    spoil(next(shop.path.glob(f"builds/**/{name}")))
    with pytest.raises(RegularsError, match=rf"{name} is (damaged|missing).*shop.build"):
        shop.recommend(shop.customers()["customer_id"][0])
    shop.build()
    assert monetary(shop) == SPENT


def test_a_backup_needs_no_builds(shop):
    shutil.rmtree(shop.path / "builds")
    assert monetary(shop) == SPENT


def test_an_import_is_undone_and_made_again(shop):
    flip(shop._folder.imports()[1].path / "orders-0.parquet")
    with pytest.raises(RegularsError, match=r"orders-0\.parquet is damaged.*shop.undo\(\)` until import 2"):
        shop.build()
    shop.undo()
    shop.import_(SECOND)
    assert monetary(shop) == SPENT


def test_forgetting_does_not_copy_damage_under_a_new_checksum(shop):
    flip(next(shop.path.glob("imports/*/products.parquet")))
    with pytest.raises(RegularsError, match=r"products\.parquet is damaged"):
        shop.forget("ann")


@pytest.mark.parametrize("content", [None, b"", bytes(5000)], ids=["deleted", "empty", "zeros"])
def test_imports_outlast_their_database(shop, sound, content):
    database = shop.path / "regulars.db"
    database.unlink() if content is None else database.write_bytes(content)
    for verb in (
        shop.customers,
        lambda: shop.import_(SECOND),
        lambda: shop.forget("x", even_if_unknown=True),
    ):
        with pytest.raises(RegularsError, match=r"regulars\.db is (missing or empty|damaged).*backup"):
            verb()
    shutil.copy(sound / "regulars.db", database)
    shop.build()
    assert monetary(shop) == SPENT


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE postings SET body = replace(body, '7', '9')",
        "UPDATE postings SET customer_id = 'cx'",
        """UPDATE imports SET details = replace(details, '"lines": 1', '"lines": 0')""",
        "UPDATE imports SET folder = 'a' || folder",
    ],
)
def test_a_changed_record_is_noticed(shop, change):
    with closing(sqlite3.connect(shop.path / "regulars.db")) as database, database:
        database.execute(change)
    with pytest.raises(RegularsError, match=r"regulars\.db is damaged"):
        shop.build()
    assert len(list(shop.path.glob("imports/*"))) == 2


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("forgotten SET digest = randomblob(32)", lambda shop: shop.import_(SECOND)),
        ("secrets SET value = randomblob(32)", lambda shop: shop.set_available({"mug": True})),
        ("answers SET accepts_marketing = 1", lambda shop: shop.export_audience("all", None)),
        ("recipients SET held_out = 1", lambda shop: shop.export_audience("all", None, skip_recent=9)),
        ("exports SET audience = 'alm'", Shop.exports),
        ("exposures SET arm = 'hold-out'", Shop.experiments),
        ("keys SET expires = expires * 2", Shop.build),
    ],
)
def test_a_changed_row_is_noticed_by_its_reader(busy, tmp_path, change, read):
    path = shutil.copytree(busy, tmp_path / "shop")
    with closing(sqlite3.connect(path / "regulars.db")) as database, database:
        assert database.execute(f"UPDATE {change}").rowcount
    with pytest.raises(RegularsError, match=r"regulars\.db is damaged"):
        read(Shop(path))


def test_a_full_disk_leaves_no_draft(shop, monkeypatch):
    def fail(*_, **__):
        raise pl.exceptions.ComputeError(f"underlying IO error: {os.strerror(errno.ENOSPC)} (os error 28)")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fail)
    with pytest.raises(RegularsError, match="no room"):
        shop.build()
    assert (len(list(shop.path.glob("builds/*"))), monetary(shop)) == (1, SPENT)


def test_scratch_folders_are_swept_unless_in_use(shop):
    with shop._folder.scratch() as used:
        (left := used.with_name("0" * 32)).mkdir()
        (left / "rows").write_text("ann")
        shop.undo()
        assert (used.is_dir(), left.exists()) == (True, False)
    assert list(used.parent.iterdir()) == []

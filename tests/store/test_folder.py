import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import NO_MODELS, monetary, orders

from regulars import RegularsError, Shop
from regulars.audiences import selection
from regulars.campaigns.delivery import destinations
from regulars.store.database.connections import Connections
from regulars.store.folder import ShopFolder

FIRST = orders(("ann", "1", 0, "mug", 1, 2.0))
SECOND = orders(("ann", "1", 0, "mug", 5, 2.0), ("bob", "2", 1, "mug", 1, 2.0))

KILLED_BEFORE_THE_SWITCH = """
import os, sys
from regulars import Shop
from regulars.store.database.manifest import Manifest
Manifest.add = lambda *_: os._exit(9)
shop = Shop(sys.argv[1], settings={"forecasts": {"enabled": False}, "recommend": {"method": "none"}})
shop.import_(sys.argv[2]) if sys.argv[2:] else shop.build()
"""


@pytest.fixture
def shop_settings():
    return NO_MODELS


@pytest.mark.parametrize("step", ["import", "build"])
def test_a_killed_writer_leaves_the_shop_as_it_was(shop, tmp_path, step):
    shop.import_(FIRST)
    shop.build()
    SECOND.write_csv(tmp_path / "second.csv")
    arguments = [shop.path, tmp_path / "second.csv"] if step == "import" else [shop.path]
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_SWITCH, *arguments]).returncode == 9
    assert len(list((shop.path / f"{step}s").iterdir())) == 2
    assert monetary(Shop(shop.path, settings=NO_MODELS)) == {"ann": 2.0}
    shop.import_(SECOND)
    assert monetary(shop) == {"ann": 10.0, "bob": 2.0}
    assert [len(list((shop.path / kind).iterdir())) for kind in ("imports", "builds")] == [2, 2]


def test_undo_brings_back_the_replaced_order(shop):
    shop.import_(FIRST)
    shop.import_(SECOND)
    assert shop.imports()["orders_replaced"].to_list() == [0, 1]
    assert shop.undo().number == 2
    assert monetary(shop) == {"ann": 2.0}
    shop.import_(SECOND)
    assert monetary(shop) == {"ann": 10.0, "bob": 2.0}


def test_an_open_shop_sees_what_another_imports(shop):
    shop.import_(FIRST)
    assert monetary(shop) == {"ann": 2.0}
    Shop(shop.path).import_(SECOND)
    assert monetary(shop) == {"ann": 10.0, "bob": 2.0}


def test_writers_take_turns(shop):
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda _: Shop(shop.path).import_(SECOND).orders_added, range(4)))
    assert sorted(added) == [0, 0, 0, 2]
    assert monetary(shop) == {"ann": 10.0, "bob": 2.0}


def test_readers_do_not_wait_for_a_writer(shop):
    shop.import_(FIRST)
    shop.build()
    shop.import_(SECOND)
    with ShopFolder(shop.path, {}).write_lock():
        assert monetary(shop) == {"ann": 2.0}
    assert monetary(shop) == {"ann": 10.0, "bob": 2.0}


def test_nothing_is_open_to_others_even_in_a_shared_folder(tmp_path):
    (tmp_path / "imports").mkdir()
    (tmp_path / "imports" / "mine.csv").write_text("kept")
    tmp_path.chmod(0o755)
    Shop(tmp_path).analyze(FIRST)
    assert (tmp_path / "imports" / "mine.csv").read_text() == "kept"
    ours = {*tmp_path.glob("imports/*"), *tmp_path.iterdir()}
    assert {path.name for path in ours if path.stat().st_mode & 0o077} == {"imports", "mine.csv"}


def test_a_shop_from_a_newer_version_is_refused(shop):
    shop.import_(FIRST)
    with sqlite3.connect(shop.path / "regulars.db") as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(RegularsError, match="newer version"):
        shop.import_(SECOND)


def test_the_demo_never_touches_real_orders(shop):
    shop.import_(FIRST)
    with pytest.raises(RegularsError, match="holds real imports"):
        shop.demo(50)
    assert monetary(shop) == {"ann": 2.0}


def test_real_orders_never_join_the_demo(shop):
    shop.demo(50)
    with pytest.raises(RegularsError, match="holds the made-up demo"):
        shop.import_(FIRST)
    product = shop.sales("product")["product_id"][0]
    for kind in ("klaviyo", "webhook"):
        Connections(shop._folder.manifest).add(kind, "an account", [])
    assert list(destinations(shop._folder)) == ["file", "webhook"]
    with pytest.raises(RegularsError, match=r"not sent to Klaviyo\. Their addresses are invented"):
        shop.set_campaign("win_back", destination="klaviyo")
    shop.set_campaign("win_back", destination="webhook")
    assert shop.import_(orders(("ann", "1", 0, product, 1, 2.0))).orders_added == 1


def test_a_call_keeps_to_one_build(shop, monkeypatch):
    shop.import_(orders(("bob", "1", 0, "A", 1, 10)))
    members = selection.members

    def after_another_process_has_built(*arguments):
        other = Shop(shop.path)
        other.import_(orders(("ann", "2", 1, "A", 1, 99)))
        other.build()
        return members(*arguments)

    monkeypatch.setattr(selection, "members", after_another_process_has_built)
    assert shop.customers(where="monetary < 50")["customer_id"].to_list() == ["bob"]


def test_the_log_stays_short_and_no_writer_can_commit_during_a_checkpoint(tmp_path):
    folder = ShopFolder(tmp_path / "shop", {})
    folder.create()
    manifest, others = folder.manifest, []

    def try_to_write(statement):
        if "checkpoint" in statement:
            with closing(sqlite3.connect(manifest.path, timeout=0)) as other:
                try:
                    others.append(other.execute("BEGIN IMMEDIATE"))
                except sqlite3.OperationalError as error:
                    others.append(str(error))

    manifest.stay_open()
    with manifest.transaction() as database:
        database.set_trace_callback(try_to_write)
    for number in range(20):
        manifest.execute("INSERT INTO kept VALUES ('', ?, zeroblob(1000000))", number)
        assert manifest.log_path.stat().st_size < 5_500_000
    assert others == ["database is locked"] * 4
    assert [manifest.column(f"PRAGMA {name}") for name in ("wal_autocheckpoint", "fullfsync")] == [[0], [1]]

"""A compacted journal answers as a plain one does, and stays within its limits."""

import random
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from support import PLAIN_LISTS, START, copied_shop, monetary, orders

from regulars import RegularsError, Shop
from regulars.store.database.manifest import Manifest
from regulars.store.database.storefront import compaction
from regulars.store.database.storefront.compaction import compact, is_compaction_due
from regulars.store.database.storefront.experiments import Experiments
from regulars.store.database.storefront.journal import (
    EVENT_KINDS,
    ORDER,
    STOCK,
    Journal,
    Posting,
    erase_postings,
    remove_postings_since,
)
from regulars.store.database.storefront.journal_blocks import list_blocks, read_block
from regulars.store.settings import ServeSettings

KINDS = (ORDER, STOCK, *EVENT_KINDS)
DEFAULTS = ServeSettings()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for name, rows in {"FOLD_AT": 4, "_FULL_ORDERS": 3, "_FULL_EVENTS": 200}.items():
        monkeypatch.setattr(compaction, name, rows)


@pytest.fixture
def let_pass(monkeypatch):
    """Sets the clock to some days from now."""
    now = time.time()
    return lambda days: monkeypatch.setattr(time, "time", lambda: now + days * 86_400)


@pytest.fixture
def shop_settings():
    return PLAIN_LISTS


@copied_shop
def shop(shop):
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0), ("bob", "2", 1, "tent", 1, 50.0)))


def new_manifest(path):
    manifest = Manifest(path)
    manifest.create()
    manifest.stay_open()
    return manifest


def order(number, customer, price=1, **more):
    lines = [{"product_id": "mug", "unit_price": price}]
    return {"order_id": number, "customer_id": customer, "ordered_at": START, "lines": lines, **more}


def events(kind, customer, count=1, name=""):
    about = {"event": kind, "customer_id": customer, "product_id": "mug"}
    return [{"id": f"{name} {customer} {number}", **about} for number in range(count)]


def held(shop):
    table = Journal(shop._folder.manifest).table(EVENT_KINDS)
    return set(table.select("kind", "customer_id").rows())


@pytest.mark.parametrize("seed", range(3))
def test_a_compacted_journal_equals_a_plain_one(tmp_path, seed, let_pass):
    draw, people = random.Random(seed), ["ann", "bob", "cy", None]
    manifests = plain, folded = new_manifest(tmp_path / "plain"), new_manifest(tmp_path / "folded")

    def agreed(ask):
        first, second = (ask(Journal(manifest)) for manifest in manifests)
        assert first == second

    for step in range(40):
        let_pass(step / 100)
        postings = [
            Posting(
                draw.choice([ORDER, ORDER, STOCK, "view", "impression"]),
                str(draw.randrange(12)),
                draw.choice(people),
                draw.choice([None, START]),
                {"product_id": draw.choice("aé")},
            )
            for _ in range(draw.randrange(1, 8))
        ]
        for _ in range(2):  # the second time is a retry
            agreed(lambda journal, new=postings, day=step: journal.add(new, START + timedelta(days=day)))
            compact(folded, DEFAULTS)
        if step % 9 == 8:
            erased = [draw.choice(people[:3])], draw.sample(range(100), 9), ["1", "2", "3"]
            for manifest in manifests:
                with manifest.transaction() as database:
                    erase_postings(database, *erased)
                    remove_postings_since(database, time.time() - 2_000)
        agreed(lambda journal, after=step * 3: journal.rows(KINDS, after))
        agreed(lambda journal: [journal.latest([kind]) for kind in KINDS])
    agreed(lambda journal: journal.table(KINDS).rows())
    agreed(lambda journal: journal.events(["view"]).rows())
    agreed(lambda journal: journal.of_customers(["ann", "cy"]))
    with plain.transaction() as without, folded.transaction() as with_blocks:
        assert (len(list_blocks(without)), len(list_blocks(with_blocks)) > 1) == (0, True)


def test_folded_orders_reach_lists_and_builds_and_outlast_undo(shop, let_pass):
    shop.build()
    shop.post_orders([order(f"p{number}", "cy") for number in range(9)])
    assert shop.recommend("cy", goal="again")["product_id"].to_list() == ["mug"]
    counts = shop.post_orders(
        [order("p0", "cy"), order("p1", "cy", 5), order("p2", "cy", status="cancelled")]
    )
    assert (counts["unchanged"], counts["replaced"]) == (1, 2)
    shop.import_(orders(("dee", "3", 2, "mug", 1, 2.0)))
    shop.undo()
    let_pass(5_000)
    assert monetary(shop) == {"ann": 2.0, "bob": 50.0, "cy": 12.0}
    assert len(shop.customer_data("cy")["posted"]) == 9


def test_forgetting_leaves_nothing_in_a_block(shop):
    gone = "zelda@example.com"
    shop.post_orders([order(f"p{n}", name, customer_name=name) for n, name in enumerate([gone, "cy"] * 3)])
    shop.post_events([*events("view", gone, 3), *events("impression", gone, 3), *events("view", "cy")])
    manifest = shop._folder.manifest
    with manifest.transaction() as database:
        stored = database.execute("SELECT parquet FROM posting_blocks").fetchall()
        theirs = [parquet for (parquet,) in stored if gone in pl.read_parquet(parquet)["customer_id"]]
    assert len(theirs) == 3
    shop.forget(gone)
    with manifest.transaction() as database:
        rest = pl.concat(read_block(database, block) for block in list_blocks(database))
    assert rest["customer_id"].to_list() == ["cy"] * 4
    content = b"".join(path.read_bytes() for path in shop.path.glob("regulars.db*"))
    assert not any(trace in content for trace in (b"zelda", *(parquet[:400] for parquet in theirs)))


def test_events_expire_by_their_tier(shop, let_pass):
    shop.post_events([*events("view", "ann"), *events("view", None), *events("impression", "ann")])
    for days, kept in [
        (29, {("view", "ann"), ("view", None), ("impression", "ann")}),
        (32, {("view", "ann")}),
        (459, {("view", "ann")}),
        (462, set()),
    ]:
        let_pass(days)
        shop.set_available({"mug": True})
        assert held(shop) == kept


def test_a_flood_of_anonymous_events_pushes_out_only_older_ones(shop):
    shop = Shop(shop.path, settings={"serve": {"anonymous_megabytes": 0.03}})
    shop.post_events(events("view", "ann"))
    manifest, sizes = shop._folder.manifest, []
    for batch in range(30):
        shop.post_events([*events("impression", None, 250, batch), *events("click", None, 10, batch)])
        with manifest.transaction() as database:
            assert sum(block.size for block in list_blocks(database, "tier = 'anonymous'")) <= 30_000
        sizes.append(manifest.path.stat().st_size)
    assert sizes[-1] <= sizes[10] + 3 * 4096
    table = Journal(manifest).table(EVENT_KINDS)
    numbers = table.filter(pl.col("customer_id").is_null())["number"].to_list()
    assert len(numbers) > 1_000
    assert numbers == list(range(numbers[0], 30 * 260 + 2))
    assert [row[2] for row in Journal(manifest).rows(EVENT_KINDS, needs_anonymous=False)] == ["ann"]


def test_pruning_leaves_a_readout_as_it_was(shop, let_pass):
    store, now = Experiments(shop._folder.manifest), shop.settings().clock()
    store.start("test", {"trending": 0.5, "hold-out": 0.5}, now - timedelta(days=9))
    store.expose(
        "test", [("ann", "trending", now - timedelta(days=8)), ("bob", "hold-out", now - timedelta(days=8))]
    )
    store.stop("test", now - timedelta(days=2))
    for days in (10, 8.5, 7, 3, 1):
        at = now - timedelta(days=days)
        shop.post_events([{**event, "occurred_at": at} for event in events("click", "ann", 2, days)])
    before = shop.experiment("test").table
    assert before["clicks"].to_list() == [4, 0]
    let_pass(500)
    shop.build()
    assert held(shop) == set()
    assert shop.experiment("test").table.equals(before)
    shop.forget("ann")
    assert Journal(shop._folder.manifest).events(["click"]).is_empty()


def test_retention_of_an_upgraded_shop_counts_from_the_upgrade(tmp_path, let_pass):
    shutil.unpack_archive(Path(__file__).parents[2] / "format-2.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "shop" / "regulars.db")) as database, database:
        database.execute("UPDATE postings SET received = 1")
        stored = database.execute("SELECT number FROM postings ORDER BY number").fetchall()
    manifest = Manifest(tmp_path / "shop" / "regulars.db")
    tight = ServeSettings(event_days=30, event_megabytes=1e-6, anonymous_megabytes=1e-6)
    let_pass(29)
    compact(manifest, tight)
    assert Journal(manifest).table(KINDS).select("number").rows() == stored
    assert Journal(manifest).rows(EVENT_KINDS)
    let_pass(31)
    compact(manifest, tight)
    assert set(Journal(manifest).table(KINDS)["kind"]) == {ORDER, STOCK}


def test_free_pages_are_given_back(tmp_path):
    manifest = new_manifest(tmp_path / "db")
    Journal(manifest).add(
        [Posting("view", str(n), None, None, {"x": "y" * 3_000}) for n in range(3_000)], START
    )
    compact(manifest, DEFAULTS)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 500_000
    assert not is_compaction_due(manifest, DEFAULTS)


def test_an_interrupted_fold_loses_nothing(tmp_path, monkeypatch):
    manifest = new_manifest(tmp_path / "db")
    journal = Journal(manifest)
    journal.add([Posting(kind, str(n), "ann", None, {}) for kind in KINDS for n in range(3)], START)
    before = journal.rows(KINDS)
    with monkeypatch.context() as patch:
        patch.setattr(compaction, "remove_rows", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            compact(manifest, ServeSettings(anonymous_megabytes=1e-6))
    assert journal.rows(KINDS) == before
    compact(manifest, DEFAULTS)
    assert journal.rows(KINDS) == before


@pytest.mark.parametrize(
    "change", ["parquet = substr(parquet, 2)", "key_hashes = zeroblob(40)", "first_number = 2"]
)
def test_a_changed_block_is_noticed(shop, change):
    shop.post_orders([order(f"p{number}", "cy") for number in range(5)])
    with shop._folder.manifest.transaction() as database:
        database.execute(f"UPDATE posting_blocks SET {change}")
    with pytest.raises(RegularsError, match=r"regulars\.db is damaged"):
        shop.build()

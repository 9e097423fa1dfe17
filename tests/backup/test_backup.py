import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from zipfile import ZipFile

import polars as pl
import pytest
from stand_ins.delivery_trials import connected
from stand_ins.mailers import WebhookReceiver
from stand_ins.stores import Store
from stand_ins.trials import assert_as_exported
from stand_ins.woocommerce import SECRET, WooCommerceStore
from support import START, copied_shop, monetary, orders

from regulars import RegularsError, Shop
from regulars.audiences import policy
from regulars.store import archive
from regulars.store.database.keys import Keys
from regulars.store.database.manifest import relist_import

SETTINGS = 'timezone = "UTC"\nrecommend.method = "trending"\nforecasts.enabled = false'
LINES = [(f"c{n}", f"o{n}", n, f"p{n % 5}", 1, 20.0 + n) for n in range(30)]


def post(shop, customer, **details):
    order = {"order_id": f"w-{customer}", "customer_id": customer, "ordered_at": START, **details}
    return shop.post_orders([order | {"lines": [{"product_id": "p1", "unit_price": 5}]}])


def contents(backup):
    with ZipFile(backup) as zipped:
        return b"".join(map(zipped.read, zipped.namelist()))


def restored(backup, **options):
    shop = Shop(backup.with_name("restored"))
    return shop, shop.restore(backup, **options)


@copied_shop
def stocked(shop):
    shop.path.mkdir()
    (shop.path / "regulars.toml").write_text(SETTINGS)
    shop.import_(orders(*LINES).with_columns(email=pl.col("customer_id") + "@example.com"))
    post(shop, "posted")
    shop.forget("c0")
    shop.set_audience("all", "frequency > 0")
    shop.start_experiment("spring", ["trending", "hold-out"])
    shop.build()


@pytest.fixture(autouse=True)
def after_the_last_order(monkeypatch):
    monkeypatch.setattr(policy, "utc_now", lambda: START + timedelta(days=30))


def test_a_restored_shop_gives_equal_results_and_the_backup_has_no_credentials(stocked, tmp_path, run):
    keys = Keys(stocked._folder.manifest)
    secret, public, login = map(stocked.create_key, ("secret", "public", "login"))
    session = keys.redeem(stocked.create_key("login").token)
    with connected(WebhookReceiver, stocked._folder) as mailer:
        code, out, _ = run("backup")
    backup = tmp_path / out.strip()
    assert (code, backup.stat().st_mode & 0o777) == (0, 0o600)
    for text in (secret.token, public.signing_secret, mailer.secret, mailer.url, "c0@example.com"):
        assert text.encode() not in contents(backup)

    code, out, _ = run("restore", backup, "--shop", "restored")
    assert "Connect again: Webhook." in out and "`regulars keys enter`" in out
    shop = Shop(tmp_path / "restored")
    assert {path.stat().st_mode & 0o077 for path in [shop.path, *shop.path.rglob("*")]} == {0}
    for view in (Shop.customers, Shop.sales, Shop.imports, Shop.audiences, Shop.experiments, Shop.recommend):
        assert view(shop).equals(view(stocked))
    assert shop.forget("c0").already and post(shop, "c0")["dropped"] == 1
    keys = Keys(shop._folder.manifest)
    assert [bool(keys.find(key.token)) for key in (secret, public, login, session)] == [
        True,
        True,
        False,
        False,
    ]
    with pytest.raises(RegularsError, match="not the signing secret"):
        shop.enter_signing_secret("0" * 64)
    assert shop.enter_signing_secret(f"{public.signing_secret}\n") == public.id
    assert keys.latest_public() == public
    shop._folder.manifest.check()


def test_a_restored_shop_syncs_only_once_it_is_connected_again(shop, tmp_path, monkeypatch, pauses):
    with WooCommerceStore(Store(orders=6)) as woo:
        shop.connect("woocommerce", **woo.credentials)
        shop.sync()
        backup = shop.backup(tmp_path)
        assert SECRET.encode() not in contents(backup)
        woo.store.place()
        for name, value in woo.credentials.items():
            monkeypatch.setenv(f"REGULARS_WOOCOMMERCE_{name.upper()}", value)
        copy, _ = restored(backup)
        with pytest.raises(RegularsError, match="connect"):
            copy.sync()
        copy.connect("woocommerce")
        copy.sync()
        assert_as_exported(copy, woo, tmp_path / "exported")


def test_what_was_pending_is_not_sent_again_and_new_deliveries_get_new_ids(stocked, tmp_path):
    with connected(WebhookReceiver, stocked._folder) as mailer:
        stocked.set_campaign("news", audience="all", destination="webhook", holdout=0, on=True)
        mailer.fail("unavailable", times=100)
        assert stocked.run_campaign("news", yes=True).sent.sent == 0
        backup = stocked.backup(tmp_path)
        mailer.faults.clear()
        stocked.run_campaigns()
        stocked.pause_campaign("news")
        mails, seen = list(mailer.mails), set(mailer.seen)
        assert len(mails) > 20

        shop, said = restored(backup)
        assert "paused: news" in said and shop.run_campaigns() == [] and set(mailer.seen) == seen
        mailer.seen.clear()  # a mailer would not know them again
        shop.connect("webhook", **mailer.credentials)
        shop.set_campaign("news", on=True)
        assert shop.run_campaign("news", yes=True).mailed == 0
        shop.run_campaigns()
        assert mailer.mails == mails and mailer.seen and not seen & set(mailer.seen)


def test_the_old_shop_tells_who_was_forgotten_declined_or_mailed_since(stocked, tmp_path):
    revoked, public = stocked.create_key("secret"), stocked.create_key("public")
    stocked.post_events([{"id": "e", "customer_id": "browser", "product_id": "p1", "event": "view"}])
    backup = stocked.backup(tmp_path / "monday.zip")
    for customer in ("c1@example.com", "posted", "browser"):
        stocked.forget(customer)
    post(stocked, "c2", email="c2@example.com", accepts_marketing=False)
    stocked.revoke_key(revoked.id)
    stocked.set_campaign("news", audience="all", holdout=0, on=True)
    assert stocked.run_campaign("news", yes=True).mailed > 20

    shop, said = restored(backup, old_shop=stocked.path)
    assert "forgotten here too: 3." in said
    assert monetary(shop).keys() == monetary(stocked).keys()
    assert not any(
        word in (shop.path / "regulars.db").read_bytes() for word in (b"c1@example.com", b"browser")
    )
    assert shop.customers(where="NOT accepts_marketing")["customer_id"].to_list() == ["c2"]
    keys = Keys(shop._folder.manifest)
    assert (keys.find(revoked.token), keys.latest_public()) == (None, public)
    shop.set_campaign("news", audience="all", holdout=0, on=True)
    assert shop.run_campaign("news", yes=True).mailed == 0


def test_a_damaged_old_shop_gives_what_it_can_and_another_shop_is_refused(stocked, tmp_path):
    backup = stocked.backup(tmp_path)
    Shop(tmp_path / "other").import_(orders(*LINES[:2]))
    with pytest.raises(RegularsError, match="not of"):
        restored(backup, old_shop=tmp_path / "other")
    stocked.forget("c1")
    stocked.create_key("secret")
    with closing(sqlite3.connect(stocked.path / "regulars.db")) as database, database:
        database.execute("UPDATE keys SET name = 'decayed'")
    shop, said = restored(backup, old_shop=stocked.path)
    assert "too damaged to tell the keys." in said and "c1" not in monetary(shop)


def test_forget_waits_for_a_backup_and_postings_do_not(stocked, tmp_path, monkeypatch):
    forgetting, verified = (
        threading.Thread(target=Shop(stocked.path).forget, args=["c1"]),
        archive.verified_files,
    )

    def meanwhile(entry):
        forgetting.start()
        assert post(Shop(stocked.path), "late")["added"] == 1
        forgetting.join(0.2)
        assert forgetting.is_alive()
        return verified(entry)

    before = monetary(stocked)
    monkeypatch.setattr(archive, "verified_files", meanwhile)
    backup = stocked.backup(tmp_path)
    forgetting.join()
    assert monetary(restored(backup)[0]) == before


def test_nothing_is_left_half_written_or_overwritten(stocked, tmp_path):
    backup = stocked.backup(tmp_path / "good.zip")
    whole = backup.read_bytes()
    with pytest.raises(RegularsError, match=r"ends in \.zip"):
        stocked.backup(stocked.path / "regulars.db")
    with pytest.raises(RegularsError, match="is not empty"):
        stocked.restore(backup)
    next(stocked.path.glob("imports/*/*.parquet")).unlink()
    with pytest.raises(RegularsError, match="is missing"):
        stocked.backup(backup)
    assert backup.read_bytes() == whole and not list(tmp_path.glob(".good*"))

    flipped = whole.replace(b"PAR1", b"PAR2", 1)
    misnamed = b"regulars.tomm".join(whole.rsplit(b"regulars.toml", 1))
    for damaged in (b"", whole[:-100], flipped, misnamed):
        (tmp_path / "bad.zip").write_bytes(damaged)
        with pytest.raises(RegularsError, match=r"bad\.zip is damaged"):
            restored(tmp_path / "bad.zip")
    # As a restore leaves it that is killed while it moves the files into place.
    (tmp_path / "restored" / ".regulars-restoring").mkdir()
    shutil.copytree(stocked.path / "imports", tmp_path / "restored" / "imports")
    assert restored(backup)[0].imports().height == 1


def test_a_backup_that_lists_an_import_outside_itself_is_refused(stocked, tmp_path):
    with ZipFile(stocked.backup(tmp_path / "good.zip")) as zipped:
        zipped.extractall(tmp_path / "edited")
    with closing(sqlite3.connect(tmp_path / "edited" / "regulars.db")) as database, database:
        [entry] = stocked._folder.imports()
        relist_import(database, entry.number, str(entry.path), entry.details)
    shutil.make_archive(tmp_path / "edited", "zip", tmp_path / "edited")
    with pytest.raises(RegularsError, match="lies outside it"):
        restored(tmp_path / "edited.zip")

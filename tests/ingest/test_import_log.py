import sqlite3
from contextlib import closing

import pytest
from support import PLAIN_LISTS, orders, revenue

from regulars import RegularsError, Shop
from regulars.jobs.kinds import ExportJob
from regulars.jobs.worker import run_job
from regulars.report import sections
from regulars.store.database.jobs import JobQueue, Links
from regulars.store.database.storefront.experiments import Experiments
from regulars.store.folder import ShopFolder
from regulars.store.uploads import Uploads

FIRST, SECOND, THIRD = (orders((name, name, day, "mug", 1, 10**day)) for day, name in enumerate("abc"))
ACTIVITY = ("experiments", "exposures", "exports", "recipients", "postings", "jobs", "kept")
ACTIVITY += ("deliveries", "offered_products")


@pytest.fixture
def shop_settings():
    return PLAIN_LISTS


@pytest.fixture
def folder(shop):
    shop.create_key("secret")
    (shop.path / "regulars.toml").write_text('recommend.method = "trending"\nforecasts.enabled = false')
    return ShopFolder(shop.path, {})


def post(shop, number):
    shop.post_orders([{"order_id": number, "lines": [{"product_id": "mug", "unit_price": 100}]}])


def rows_of(folder):
    with closing(sqlite3.connect(folder.manifest.path)) as database:
        return {name: database.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in ACTIVITY}


def export_for_download(shop, folder):
    shop.set_audience("all", "frequency > 0", holdout=0.5)
    job = ExportJob(upload=Uploads(folder).create().id, audience="all", format="csv")
    run_job(shop.path, JobQueue(folder.manifest).add(job.spec(), Links()))
    assert Uploads(folder).get(job.upload).files()
    return job.upload


@pytest.mark.parametrize("number", [None, 2])
@pytest.mark.parametrize(("undone_too", "left"), [(False, 111), (True, 101)])
def test_undo_spares_an_import_that_finished_while_it_waited(shop, monkeypatch, number, undone_too, left):
    shop.import_(FIRST)
    shop.import_(SECOND)
    other, write_lock = Shop(shop.path), shop._folder.write_lock

    def after_another_import():
        if undone_too:  # the new import then has the same number
            other.undo()
        other.import_(THIRD)
        return write_lock()

    with monkeypatch.context() as waiting:
        waiting.setattr(shop._folder, "write_lock", after_another_import)
        with pytest.raises(RegularsError, match="Nothing was undone"):
            shop.undo(number)
    assert revenue(shop) == left


def test_undo_deletes_the_report_and_downloads_but_no_upload_or_record(shop, folder):
    shop.import_(FIRST)
    shop.import_(SECOND)
    post(shop, "real")
    report, download, upload = shop.report(), export_for_download(shop, folder), Uploads(folder).create()
    shop.undo(2)
    assert not report.exists()
    assert (Uploads(folder).find(download), Uploads(folder).find(upload.id).id) == (None, upload.id)
    assert (rows_of(folder)["kept"], shop.exports().height, revenue(shop)) == (0, 1, 101)


def test_a_report_that_an_undo_overtook_is_not_kept(shop, monkeypatch):
    shop.import_(FIRST)
    shop.import_(SECOND)
    monkeypatch.setattr(sections, "render_report", lambda contents: str(Shop(shop.path).undo()))
    with pytest.raises(RegularsError, match="changed in the meantime"):
        shop.report()
    assert not (shop.path / "report.html").exists()


def test_nothing_of_the_demo_remains_and_what_came_before_it_stays(shop, folder):
    shop.import_(FIRST)
    shop.start_experiment("real", ["trending", "hold-out"])
    shop.stop_experiment("real")
    post(shop, "real")
    shop.undo()
    before = rows_of(folder)

    shop.demo(20)
    post(shop, "made up")
    trial = shop.start_experiment("trial", ["trending", "hold-out"])
    exposure = "trial", [("C1", "trending", trial.started_at)]
    Experiments(folder.manifest).expose(*exposure)
    shop.set_audience("all", "frequency > 0")
    shop.set_campaign("everybody", audience="all", on=True)
    shop.run_campaign("everybody", yes=True)
    export_for_download(shop, folder)
    report = shop.report()
    assert all(count > before[name] for name, count in rows_of(folder).items())
    shop.undo()
    Experiments(folder.manifest).expose(*exposure)  # a server may write its last ones late

    assert rows_of(folder) == before
    assert not report.exists()
    for name in ("imports", "builds", "uploads", "campaigns"):
        assert list((shop.path / name).iterdir()) == []
    shop.import_(FIRST)
    assert (revenue(shop), shop.experiments().height) == (101, 1)

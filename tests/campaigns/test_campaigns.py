import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from stand_ins.delivery_trials import connected
from stand_ins.klaviyo import Klaviyo
from stand_ins.mailchimp import Mailchimp
from stand_ins.mailers import SUBSCRIBED, WebhookReceiver
from support import START, orders

from regulars import RegularsError, Shop
from regulars.audiences import policy
from regulars.campaigns.definitions import READY_MADE
from regulars.campaigns.schedule import has_work
from regulars.connectors.webhook import Webhook
from regulars.demo import generate_shop
from regulars.jobs import kinds
from regulars.store.database.connections import Connections
from regulars.store.database.marketing.campaigns import CampaignStates

SETTINGS = 'timezone = "UTC"\nrecommend.method = "trending"\nforecasts.enabled = false'
END = 300  # the day of the latest order


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Sixty regulars buy coffee every 30 days, and 300 others bought once."""
    shop = Shop(tmp_path_factory.mktemp("campaigns"))
    (shop.path / "regulars.toml").write_text(SETTINGS)
    lines = [
        (f"r{n}", f"r{n}-{day}", day, "coffee", 1, 10.0)
        for n in range(60)
        for day in range(n % 30, END + 1, 30)
    ]
    lines += [(f"c{n}", f"c{n}", n, f"p{n % 5}", 1, 20.0) for n in range(300)]
    frame = orders(*lines).with_columns(email=pl.col("customer_id") + "@example.com")
    shop.import_(frame, pl.DataFrame({"product_id": ["p1"], "cost": [4.0], "price": [20.0]}))
    shop.set_audience("once", "frequency = 1")
    return shop.path


@pytest.fixture
def on_day(monkeypatch):
    return lambda day: monkeypatch.setattr(policy, "utc_now", lambda: START + timedelta(days=day, hours=1))


@pytest.fixture
def shop(built, tmp_path, on_day):
    on_day(END)
    return Shop(shutil.copytree(built, tmp_path / "shop"))


def listed(shop, name):
    return set(pl.read_csv(shop.path / "campaigns" / f"{name}.csv")["customer_id"])


def post(shop, customers, day, **details):
    line, at = {"product_id": "p1", "unit_price": 20}, START + timedelta(days=day)
    shop.post_orders(
        {"order_id": f"{id}@{day}", "customer_id": id, "ordered_at": at, "lines": [line], **details}
        for id in customers
    )


def dump(shop):
    with closing(sqlite3.connect(shop.path / "regulars.db")) as database:
        return [line for line in database.iterdump() if '"kept"' not in line]


def test_a_preview_records_nothing_and_is_what_a_run_sends(shop):
    before, preview = dump(shop), shop.preview_campaign("win_back")
    assert dump(shop) == before
    assert preview.table.height + preview.left_out.height == shop.customers(audience="win_back").height
    assert (shop.run_campaigns(), has_work(shop._folder)) == ([], False)
    with pytest.raises(RegularsError, match="until it is switched on"):
        shop.run_campaign("win_back")
    shop.set_campaign("win_back", on=True)
    assert has_work(shop._folder)
    [run] = shop.run_campaigns()
    file = pl.read_csv(run.file)
    first = preview.table.select("customer_id", pl.col("products").list.first().struct["product_id"])
    assert sorted(file.select("customer_id", "product_1_id").rows()) == sorted(first.rows())
    assert shop.fetch_export(run.number, None).held_out == preview.left_out["customer_id"].to_list()
    assert (shop.exports().height, shop.experiments().height) == (0, 0)
    assert shop.customer_data(file["customer_id"][0])["exports"][0]["campaign"] == "win_back"


def test_earnings_count_an_order_once_though_several_mailings_went_before_it(shop, on_day):
    for name, day in (("first", END), ("second", END + 8)):
        on_day(day)
        shop.set_audience(name, "frequency = 1", holdout=0.2)
        mailed = shop.export_audience(name, None, products=0).table["customer_id"]
        post(shop, mailed[:5] if name == "first" else mailed[5:8], day + 1)
    assert shop.earnings().select("key", "revenue").rows()[:2] == [("first", 100), ("second", 60)]


def test_the_schedule_and_a_pause(shop, on_day):
    shop.set_campaign("DE: once (20%)", audience="once", schedule="daily", on=True)
    shop.run_campaigns()
    CampaignStates(shop._folder.manifest).record_check(policy.utc_now())
    assert (shop.run_campaigns(), has_work(shop._folder)) == ([], False)
    assert shop.campaign("de_once_20").next_run == (START + timedelta(END + 1)).replace(hour=9)
    assert listed(shop, "de_once_20")
    shop.pause_campaign("DE: once (20%)")
    on_day(END + 1)
    assert (shop.run_campaigns(), listed(shop, "de_once_20")) == ([], set())
    shop.set_campaign("de_once_20", on=True)
    [run] = shop.run_campaigns()
    assert (run.campaign, run.mailed <= 1, len(listed(shop, "de_once_20"))) == (
        "DE: once (20%)",
        True,
        run.mailed,
    )
    shop.remove_campaign("de_once_20")
    assert shop.campaigns()["campaign"].to_list() == list(READY_MADE)


def test_stale_data_and_a_far_larger_run_wait_for_a_yes(shop, on_day, run):
    shop.set_audience("some", "frequency = 1 AND recency > 290")
    shop.set_campaign("some", audience="some", on=True)
    assert shop.run_campaign("some").mailed == 9
    shop.set_audience("some", "frequency = 1")
    assert "the last one mailed 9" in shop.run_campaign("some").waiting
    on_day(END + 20)
    code, said, _ = run("campaigns", "run")
    assert (code, "20 days ago" in said, "campaigns run some --yes" in said) == (1, True, True)
    assert (shop.campaign("some").state, shop.campaign("some").runs.height) == ("waiting", 1)
    assert run("campaigns", "run", "some", "--yes")[0] == 0
    assert (shop.campaign("some").state, len(listed(shop, "some"))) == ("on", 261)


def test_the_higher_priority_wins_although_it_runs_later(shop):
    shop.set_campaign("everyone", audience="", priority=1, on=True)
    shop.set_campaign("win_back", on=True)
    wanted = shop.customers(audience="win_back").height
    assert shop.run_campaign("everyone").left_out["higher_priority"] == wanted
    run = shop.run_campaign("win_back")
    assert run.mailed + run.left_out["held_out"] == wanted


def test_whoever_orders_or_is_forgotten_leaves_the_list(shop):
    shop.set_campaign("win_back", on=True)
    shop.run_campaigns()
    buyer, forgotten, *others = listed(shop, "win_back")
    post(shop, [buyer], END + 0.5)
    shop.forget(forgotten)
    shop.run_campaigns()
    assert listed(shop, "win_back") == set(others)


def test_each_purchase_gets_one_reminder(shop, on_day):
    shop.set_campaign("replenishment", holdout=0, on=True)
    first = shop.fetch_export(shop.run_campaign("replenishment").number, None).table
    assert set(first["customer_id"]) == set(shop.due(within=7)["customer_id"]) != set()
    assert (set(first["product_1"]), first["product_2"].count()) == ({"coffee"}, 0)
    on_day(END + 8)
    assert shop.run_campaign("replenishment", yes=True).left_out == {"already_chosen": first.height}


def test_a_launch_goes_once_to_the_likeliest_buyers(shop, on_day):
    with pytest.raises(RegularsError, match="choose the products"):
        shop.set_campaign("launch", on=True)
    shop.contact_policy(after_order_days=0)
    shop.set_campaign("launch", offer="p3", size=20, holdout=0, on=True)
    table = shop.fetch_export(shop.run_campaign("launch").number, None).table
    assert set(table["customer_id"]) == set(shop.recommend(product="p3", buyers=True, n=20)["customer_id"])
    assert set(table["product_1_id"]) == {"p3"}
    on_day(END + 8)
    assert shop.run_campaign("launch", yes=True).mailed == 0


def test_a_result_counts_orders_after_the_mail(shop, on_day):
    shop.set_campaign("once", audience="once", holdout=0.5, on=True)
    mailing = shop.fetch_export(shop.run_campaign("once").number, None)
    assert "no order has come in" in shop.campaign("once").verdict
    mailed, held = mailing.table["customer_id"], mailing.held_out
    post(shop, [*mailed[:80], *held[:10]], END + 2)
    post(shop, held[10:], END + 29)
    report, extra = shop.campaign("once"), 80 - 10 * len(mailed) / len(held)
    assert (report.result.extra_buyers.value, report.result.extra_margin.value) == pytest.approx(
        (extra, 16 * extra)
    )
    assert report.verdict.startswith("once brought about 70 more buyers (")
    assert "1,120 more margin (" in report.verdict
    earned = shop.earnings().select("extra_revenue", "low", "high").row(0)
    quoted = re.search(r"([\d,]+) more revenue \(\D?([\d,]+) to \D?([\d,]+) more\)", report.verdict).groups()
    assert [int(text.replace(",", "")) for text in quoted] == pytest.approx(earned, rel=0.005)


def test_five_campaigns_at_once_keep_to_the_policy(tmp_path, monkeypatch):
    shop, start, days, controls = Shop(tmp_path), datetime(2025, 9, 1, 10), {}, set()
    (tmp_path / "regulars.toml").write_text(SETTINGS)
    made_up, declined = generate_shop(300, products=60, events=False), set()
    for week in range(3):
        now = start + timedelta(weeks=week)
        since = now - timedelta(weeks=1) if week else datetime.min
        shop.import_(made_up.orders.filter(pl.col("ordered_at").is_between(since, now)))
        declined = set(shop.customers(where="NOT accepts_marketing")["customer_id"])
        for day in (now, now + timedelta(days=2))[: 1 + (week == 1)]:
            monkeypatch.setattr(policy, "utc_now", lambda day=day: day)
            if not days:
                shop.set_campaign("launch", offer=shop.recommend()["product_id"][0])
                for name, share in zip(READY_MADE, (0.2, 0.1, 0.1, 0.3, 0.2), strict=True):
                    shop.set_campaign(name, holdout=share, on=True)
            for run in filter(lambda run: run.number, shop.run_campaigns()):
                controls.update(shop.fetch_export(run.number, None).held_out)
                for id in pl.read_csv(run.file)["customer_id"]:
                    assert id not in declined
                    days.setdefault(id, []).append(day)
    gaps = [(later - earlier).days for mails in days.values() for earlier, later in pairwise(mails)]
    assert (len(controls) > 20, len(declined) > 20, controls & days.keys(), min(gaps)) == (
        True,
        True,
        set(),
        7,
    )


@pytest.mark.parametrize(("kind", "reached"), [(Klaviyo, 21), (Mailchimp, 20)])
def test_non_subscribers_are_on_neither_side(shop, kind, reached):
    post(shop, ["c100"], 100, accepts_marketing=True, email="c100@example.com")
    shop.set_audience("early", "customer_id LIKE 'c%' AND recency > 100")
    with connected(kind, shop._folder, {f"c{n}@example.com": SUBSCRIBED for n in range(20)}) as mailer:
        shop.set_campaign("early", audience="early", destination=mailer.kind, holdout=0.5, on=True)
        before, preview = dump(shop), shop.preview_campaign("early")
        assert dump(shop) == before and {request.method for request in mailer.requests} == {"GET"}
        run = shop.run_campaign("early")
    assert run.left_out == preview.counts and run.left_out["not_subscribed"] > 150
    assert preview.time_to_result.startswith(f"With {reached} customers")
    assert (run.mailed + run.left_out["held_out"], len(mailer.mails)) == (reached, run.mailed)


def test_a_mailers_outage_stops_other_campaigns_only_after_a_day(shop):
    with connected(Mailchimp, shop._folder) as mailer:
        shop.set_campaign("win_back", destination="mailchimp", on=True)
        shop.set_campaign("once", audience="once", on=True)
        mailer.fail("unavailable", times=100)
        to_file, to_mailer = shop.run_campaigns()
        assert "Mailchimp cannot be reached" in to_file.waiting and "Mailchimp" in to_mailer.problem
        Connections(shop._folder.manifest).record_unsubscribes_read("mailchimp", time.time() - 3_600)
        to_file, to_mailer = shop.run_campaigns()
        assert to_file.sent.sent == to_file.mailed > 0 and to_mailer.problem


def test_the_gap_after_a_late_delivery_counts_from_then(shop, on_day):
    shop.set_campaign("once", audience="once", on=True)
    run = shop.run_campaign("once")
    shop._folder.manifest.execute("UPDATE deliveries SET at = ?", str(START + timedelta(days=END + 5)))
    shop.set_campaign("again", audience="once", priority=99)
    on_day(END + 11)
    counts = shop.preview_campaign("again").counts
    assert (counts["recently_mailed"], counts["held_out_earlier"]) == (run.mailed, run.left_out["held_out"])
    on_day(END + 12)
    assert "recently_mailed" not in shop.preview_campaign("again").counts


def test_a_server_sends_a_long_list_in_turns(shop, monkeypatch):
    monkeypatch.setattr(kinds, "_TURN_SECONDS", 0)
    monkeypatch.setattr(Webhook, "batch", 60)
    folder, sizes = shop._folder, []
    with connected(WebhookReceiver, folder) as mailer:
        shop.set_campaign("once", audience="once", destination="webhook", on=True)
        while has_work(folder):
            CampaignStates(folder.manifest).record_check(policy.utc_now())
            kinds.CampaignsJob().run(kinds.JobContext(shop, folder, lambda: None))
            sizes.append(len(mailer.mails))
    assert sizes == [120, 180, 240, shop.campaign("once").runs["recipients"][0]]


def test_running_again_sends_what_an_interrupted_run_had_recorded(shop, monkeypatch):
    shop.set_campaign("win_back", on=True)
    chosen = set(shop.preview_campaign("win_back").table["customer_id"])
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("regulars.campaigns.running.update_list", lambda *_: 1 / 0)
        shop.run_campaign("win_back")
    assert shop.run_campaign("win_back").sent.sent == len(chosen) > 0
    assert listed(shop, "win_back") == chosen

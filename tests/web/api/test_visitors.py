"""Visitors over HTTP: who may steer lists, who takes part in experiments, and whose order is whose."""

import hmac
import shutil
import time
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import count

import httpx
import polars as pl
import pytest
from support import orders

from regulars import Shop
from regulars.errors import RegularsError
from regulars.serving.trends import LiveTrends
from regulars.store.database.storefront.compaction import compact
from regulars.store.database.storefront.experiments import visitor_key
from regulars.store.database.storefront.journal import Journal

IDS = count()
LONG_ID = "6278078300337"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("visitors")
    settings = 'forecasts.enabled = false\nrecommend.method = "best-sellers"\nserve.rate = 10000'
    (path / "regulars.toml").write_text(settings)
    lines = [
        (f"c{n}@example.com", f"o{n}", n, product, 1, 5) for n in range(9) for product in "ABC"[: 1 + n // 3]
    ]
    shop = Shop(path)
    shop.import_(orders(*lines))
    shop.set_merchandising("Goes with all", "pin", products=["C"], on=False)
    shop.build()
    return path


class Browser:
    def __init__(self, served, client):
        self.shop, self.state, self.http = Shop(served.state.shop.path), served.state, client
        self.key = self.shop.create_key("public")
        client.params = {"key": self.key.token}

    def sign(self, message):
        return hmac.new(self.key.signing_secret.encode(), message.encode(), "sha256").hexdigest()

    def list(self, customer=None, **query):
        if customer:
            expires = int(time.time()) + 60
            query |= {
                "customer": customer,
                "expires": expires,
                "signature": self.sign(f"{expires}.{customer}"),
            }
        return "".join(
            item["product_id"] for item in self.http.get("/v1/recommendations", params=query).json()["items"]
        )

    def report(self, *events, **headers):
        body = [{"id": next(IDS), "event": "view", "product_id": "A", **event} for event in events]
        return self.http.post("/v1/events", json=body, headers=headers).json()["added"]

    def click(self, session, placement="home"):
        self.report({"event": "click", "session_id": session, "placement": placement})

    def claim(self, session, order_id, buyer=None, **proof):
        if buyer:
            proof["buyer_hash"] = sha256(f"{order_id}.{buyer}".encode()).hexdigest()
        body = {"order_id": order_id, "session_id": session, **proof}
        return self.http.post("/v1/purchases", json=body, headers={"Origin": "null"})

    def order(self, number, email, **more):
        lines = [{"product_id": "A", "unit_price": 10}, {"product_id": "B", "unit_price": 1}]
        self.shop.post_orders([{"order_id": number, "email": email, "lines": lines, **more}])

    def totals(self, *columns):
        return self.shop.experiment("test").table.select(pl.sum(*columns)).row(0)


@pytest.fixture
def browser(serve, built, tmp_path):
    served = serve(shutil.copytree(built, tmp_path / "shop"))
    with httpx.Client(base_url=served.url) as client:
        yield Browser(served, client)


def test_an_address_has_one_shoppers_say_whatever_ids_it_makes_up(browser):
    def behind(address):
        return {
            "X-Forwarded-For": f"198.51.100.{next(IDS) % 250}, {address}"
        }  # the first is the caller's own word

    minted = [browser.report({"session_id": f"s{n}"}, **behind("192.0.2.1")) for n in range(5)]
    assert minted == [1, 0, 0, 0, 0]
    assert browser.report(*[{"session_id": "s0", "product_id": "a"}] * 9, **behind("192.0.2.1")) == 2
    assert browser.report({"session_id": "s1"}, **behind("192.0.2.2")) == 1
    assert [browser.report({"session_id": n}, **behind(f"2001:db8:0:{n}::1")) for n in (7, 8)] == [1, 0]
    swept = [[{"session_id": n, "product_id": f"P{n}"} for n in range(at, at + 50)] for at in (0, 50, 100)]
    assert [browser.report(*events, **behind("192.0.2.3")) for events in swept] == [50, 50, 0]
    agents = {
        "Mozilla/5.0 (compatible; Googlebot/2.1)": 0,
        "Bytespider": 0,
        "Mozilla/5.0 (Android 9; CUBOT P30)": 1,
    }
    for agent, added in agents.items():
        assert browser.report({"event": "impression"}, **{"User-Agent": agent}) == added

    browser.shop.start_experiment("test", ["best-sellers", "hold-out"])
    assert {browser.list(session_id=f"m{n}") for n in range(55)} == {"", "ABC"}
    browser.http.headers = {"User-Agent": "bingbot/2.0", **behind("192.0.2.4")}
    browser.list(session_id="crawler")
    assert browser.totals("customers", "visitors") == (50, 50)


def test_visitors_keep_their_arm_when_they_sign_in_or_order(browser):
    with pytest.raises(RegularsError, match="would get the same lists"):
        browser.shop.start_experiment("test", ["best-sellers", "without goes with all"])
    with pytest.raises(RegularsError, match="no merchandising rule 'Goes'"):
        browser.shop.start_experiment("test", ["best-sellers", "with Goes"])
    browser.shop.start_experiment("test", ["best-sellers", "with Goes with all"])
    lists = [browser.list(session_id=f"s{n}") for n in range(24)]
    assert set(lists) == {"ABC", "CAB"}
    for n in range(8):
        assert browser.list(f"new{n}@example.com", session_id=f"s{n}") == lists[n]
    for n in range(8, 16):
        browser.order(n, f"new{n}@example.com", session_id=f"s{n}")
    for n in range(16, 24):
        assert browser.claim(f"s{n}", f"#{n}", signature=browser.sign(f"order.#{n}")).json()["added"] == 1
        browser.order(n, f"new{n}@example.com")
    assert [browser.list(f"new{n}@example.com") for n in range(24)] == lists
    readout = browser.shop.experiment("test")
    expected = [
        (lists.count(arm), 0, *(lists[8:].count(arm) * each for each in (1, 1, 11))) for arm in ("ABC", "CAB")
    ]
    assert readout.table.select("customers", "visitors", "buyers", "orders", "revenue").rows() == expected
    assert readout.warnings == []


def test_a_public_key_cannot_claim_or_read_anothers_order(browser):
    browser.shop.start_experiment("test", ["best-sellers", "trending"])
    for session, placement in (("thief", "cart"), ("hers", "product"), ("hers", "home")):
        browser.list(session_id=session)
        browser.click(session, placement)
    refused = [
        browser.claim("thief", "1042"),
        browser.claim("thief", "1042", "ann@example.com"),
        browser.claim("thief", "1042", signature=browser.sign("order.1041")),
        browser.http.post("/v1/events", json={"id": "1", "event": "impression"}, headers={"Origin": "null"}),
    ]
    assert {answer.status_code for answer in refused} == {403}
    guessed, own = (
        browser.claim("thief", LONG_ID, "bob@example.com"),
        browser.claim("hers", LONG_ID, "ann@example.com"),
    )
    assert guessed.json() == own.json()

    # Posted under its name, which only the export ties to the id.
    browser.order("#1042", "ann@example.com", ordered_at=datetime.now() + timedelta(seconds=9))
    export = {
        "Name": ["#1042"],
        "Id": LONG_ID,
        "Email": "ann@example.com",
        "Created at": f"{datetime.now():%F}",
    }
    browser.shop.import_(
        pl.DataFrame(export | {"Lineitem sku": "A", "Lineitem quantity": 1, "Lineitem price": 10})
    )
    credited = browser.shop.attribution().select(
        "placement", "clicks", "attributed_orders", "clicked_product_revenue"
    )
    assert credited.rows() == [("home", 1, 1, 10), ("product", 1, 0, 0), ("cart", 1, 0, 0)]
    assert browser.totals("customers", "clicks", "orders") == (2, 3, 1)
    assert browser.list(session_id="hers", goal="again") == ""

    manifest = browser.shop._folder.manifest
    manifest.execute("UPDATE postings SET received = received - 40 * 86400 WHERE kind = 'click'")
    compact(manifest, browser.shop.settings().serve)
    assert Journal(manifest).rows(["click"]) == []
    assert browser.totals("customers", "clicks", "orders") == (2, 3, 1)

    data = browser.shop.customer_data("ann@example.com")
    assert [(link["session_id"], link["order_number"]) for link in data["visits"]] == [("hers", LONG_ID)]
    assert (len(data["experiments"]), [row["kind"] for row in data["posted"]]) == (1, ["order"])
    browser.shop.forget("ann@example.com")
    browser.order("#1043", "ann@example.com", customer_id="77", session_id="hers")
    assert b"hers" not in b"".join(path.read_bytes() for path in browser.shop.path.glob("regulars.db*"))
    assert browser.totals("customers", "clicks") == (1, 1)


def test_a_browser_that_signed_in_before_is_one_member_of_the_next_experiment(browser):
    for name in ("first", "test"):
        browser.shop.start_experiment(name, ["best-sellers", "trending"])
        browser.list("c1@example.com", session_id="hers")
        browser.shop.stop_experiment(name)
    assert browser.totals("customers", "visitors") == (1, 0)


def test_visitors_ids_expire_and_the_readout_stays(browser, monkeypatch):
    browser.claim("before", LONG_ID, "nobody@example.com")
    browser.shop.start_experiment("test", ["best-sellers", "trending"])
    for n in range(6):
        browser.list(session_id=f"s{n}")
        for _ in range(n % 3):
            browser.click(f"s{n}")
    browser.click("no member")
    browser.claim("no member", LONG_ID, "nobody@example.com")
    browser.order("7", "ann@example.com")
    ordered_at = browser.shop.settings().clock()
    browser.shop.stop_experiment("test")
    browser.order("8", "bob@example.com", session_id="s2", ordered_at=ordered_at)  # it is posted late
    before, manifest, now = browser.shop.experiment("test").table, browser.shop._folder.manifest, time.time()
    assert browser.totals("customers", "visitors", "clicks", "buyers") == (6, 5, 6, 1)
    monkeypatch.setattr(time, "time", lambda: now + 33 * 86_400)
    compact(manifest, browser.shop.settings().serve)
    assert browser.shop.experiment("test").table.equals(before)
    assert manifest.column("SELECT session_id FROM visit_links") == ["s2"]
    assert manifest.column("SELECT customer_id FROM exposures") == [visitor_key("s2")]
    assert Journal(manifest).events(["click"]).is_empty()


def test_visitors_and_ties_stay_within_their_allowance(browser):
    with (browser.shop.path / "regulars.toml").open("a") as file:
        file.write("\nserve.anonymous_megabytes = 0.001")
    browser.state.storefront.load_latest_build()
    browser.shop.start_experiment("test", ["best-sellers", "trending"])
    assert all(browser.list(session_id=f"s{n}") for n in range(20))
    browser.list("c1@example.com")
    customers, visitors = browser.totals("customers", "visitors")
    assert 5 < visitors == customers - 1 < 15
    assert "Further visitors are not counted" in str(browser.shop.experiment("test"))
    added = [browser.claim(f"s{n}", LONG_ID, "ann@example.com").json()["added"] for n in range(5)]
    assert added == [1, 1, 1, 0, 0]
    assert "not tied" in str(browser.shop.experiment("test"))
    browser.order("7", "ann@example.com", session_id="s4")
    assert browser.totals("buyers") == (1,)


def test_a_guests_order_counts_and_recently_viewed_follows_stock(browser):
    browser.shop.start_experiment("test", ["best-sellers", "hold-out"])
    browser.list(session_id="guest")
    browser.click("guest", "recent")
    browser.order("7", None, session_id="guest")
    browser.shop.set_available({"B": False})
    assert browser.list(recent=True, viewed="A,B,new,C,A", session_id="other") == "AC"
    assert browser.list(recent=True, viewed="A,C", product="4711|C|Mug") == "A"
    browser.shop.build()
    assert browser.totals("customers", "visitors", "buyers", "revenue") == (1, 1, 1, 11)
    assert browser.shop.attribution().rows() == [("recent", 0, 1, 1, 1, 11, 10)]


def test_clicks_under_made_up_ids_start_no_trend(browser):
    for n in range(5):
        browser.click(f"s{n}")
        browser.report({"session_id": f"s{n}"})
    service = browser.state.storefront.service
    trends = LiveTrends(service.snapshot, service.id_map, lambda keys: set())
    assert trends.count(Journal(browser.shop._folder.manifest)).viewers.sum() == 1

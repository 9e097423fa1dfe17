"""A public key's daily quota of events, and the server's upkeep of what was posted."""

import time
from uuid import uuid4

import httpx
import pytest
from fastapi import HTTPException

from regulars import Shop
from regulars.store.database.keys import Keys
from regulars.store.database.storefront.journal import Journal
from regulars.web.api.limits import EventQuota


def test_a_key_has_a_quota_that_outlasts_the_server(serve, live_shop, monkeypatch):
    monkeypatch.setattr("regulars.store.database.keys.quota_day", lambda: 1)
    (live_shop / "regulars.toml").write_text("[serve]\ndaily_events = 500")
    key, first = Shop(live_shop).create_key("public"), serve(live_shop)

    def post(served, address, client):
        events = [{"id": uuid4().hex, "event": "impression"} for _ in range(50)]
        headers = {"X-Forwarded-For": address, "Authorization": f"Bearer {key.token}"}
        return client.post(f"{served.url}/v1/events", json=events, headers=headers)

    with httpx.Client() as client:
        assert [post(first, "192.0.2.1", client).status_code for _ in range(2)] == [200, 429]
        assert {post(first, f"192.0.2.{n}", client).status_code for n in range(2, 11)} == {200}
        second = serve(live_shop)
        refused = post(second, "192.0.2.11", client)
        assert refused.status_code == 429
        assert 0 < int(refused.headers["retry-after"]) <= 86_400
        assert client.get(f"{second.url}/v1/recommendations", params={"key": key.token}).json()["items"]
        with second.client() as owner:
            assert owner.post("/v1/events", json={"id": "1", "event": "impression"}).json()["added"] == 1
            metrics = owner.get("/metrics").text
        assert f'regulars_event_quota_used{{key="{key.id}"}} 500.0' in metrics
        assert 'regulars_events_refused_total{limit="key"} 50.0' in metrics
        assert len(Journal(second.state.folder.manifest).rows(["impression"])) == 501
        monkeypatch.setattr("regulars.store.database.keys.quota_day", lambda: 2)
        assert post(second, "192.0.2.11", client).status_code == 200


def test_a_network_and_a_customer_each_have_a_share(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    key, quota = shop.create_key("public").id, EventQuota(Keys(shop._folder.manifest))
    quota.spend(key, "2001:db8:0:1::1", ["ann"] * 2_000 + [None] * 8_000, 100_000)
    for address, customer, limit in [("2001:db8:0:2::1", None, "address"), ("192.0.2.1", "ann", "customer")]:
        with pytest.raises(HTTPException, match=f"This {limit} has used up"):
            quota.spend(key, address, [customer], 100_000)
    quota.spend(key, "192.0.2.1", ["bob"], 100_000)
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    quota.spend(key, "2001:db8:0:1::1", ["ann"], 100_000)
    assert Keys(shop._folder.manifest).quotas_used() == {key: 1}


def test_a_quiet_server_prunes_expired_events(serve, live_shop):
    shop = Shop(live_shop)
    shop.post_events([{"id": "1", "event": "impression"}])
    with shop._folder.manifest.transaction() as database:
        database.execute("UPDATE postings SET received = received - 40 * 86400")
    serve(live_shop)
    journal, deadline = Journal(shop._folder.manifest), time.monotonic() + 60
    while journal.rows(["impression"]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert journal.rows(["impression"]) == []

"""Lists that the server keeps are those that it would work out."""

from datetime import timedelta
from types import SimpleNamespace

from regulars import Shop
from regulars.recommend.lists import ListRequest
from regulars.serving.id_map import Buyer
from regulars.serving.list_cache import ListCache
from regulars.serving.service import BuyerRequest


def test_kept_lists_follow_every_change(serve, live_shop, monkeypatch):
    monkeypatch.setattr("regulars.web.state._REFRESH_SECONDS", 600)
    monkeypatch.setattr("regulars.serving.storefront.TREND_SECONDS", 0)
    served, shop = serve(live_shop), Shop(live_shop)
    client, front = served.client(), served.state.storefront
    first, second, third, *_ = shop.recommend("C1")["product_id"]
    rare = shop.products().sort("orders", "product_id")["product_id"][0]
    queries = [{"customer": f"C{number}"} for number in range(1, 6)]
    queries += [{}, {"customer": "C1", "n": 3}, {"customer": "C1", "goal": "again"}]
    queries += [{"basket": [first]}, {"basket": [second]}, {"viewed": [third]}, {"method": "trending"}]
    earlier = []

    def check(*, reloads=False):
        if reloads:
            front.load_latest_build()
        lists = [client.get("/v1/recommendations", params=query).json()["items"] for query in queries]
        assert lists not in earlier
        earlier.append(lists)
        with monkeypatch.context() as patched:
            patched.setattr(front._loaded, "_score", None)
            assert lists == [client.get("/v1/recommendations", params=q).json()["items"] for q in queries]
        for query, items in zip(queries, lists, strict=True):
            expected = served.state.shop.recommend(**query).select("product_id", "score", "reason")
            assert [(item["product_id"], item["score"], item["reason"]) for item in items] == expected.rows()

    def order(number, customer, product, days):
        at = shop.status()["as_of"] + timedelta(days=days)
        lines = [{"product_id": product, "unit_price": 5}]
        shop.post_orders([{"order_id": number, "customer_id": customer, "ordered_at": at, "lines": lines}])

    check()
    for number in ("N1", "N2"):  # too old to change the trends
        order(number, "C1", first, -int(number[1]))
        check()
    shop.set_available({first: False})
    check()
    shop.set_merchandising("Not that", "hide", products=[second])
    check()
    shop.post_events([{"id": "1", "event": "cart", "customer_id": "C2", "product_id": rare}])
    check(reloads=True)
    order("N3", "C9", third, 0.01)
    check(reloads=True)
    category = shop.products(f"product_id = '{rare}'")["category"][0]
    with (live_shop / "regulars.toml").open("a") as file:
        file.write(f'\n[[restrictions]]\ncategory = "{category}"\nships_to = ["JP"]\n')
    check(reloads=True)
    shop.refresh()
    check(reloads=True)
    shop.forget("C1")
    assert client.get("/v1/recommendations?customer=C1&goal=again").json()["items"] == []
    assert client.get("/v1/recommendations?customer=C1").json()["items"] == earlier[-1][5]


def asked_by(id, row=0, **details):
    return BuyerRequest(Buyer(id, SimpleNamespace(nobody=9), row, **details), (), ListRequest(), None)


def test_a_list_is_kept_for_its_customer_wherever_their_history_lies_in_memory():
    cache = ListCache(None)
    cache.put(asked_by("ann"), b"hers", 10_000)
    cache.put(asked_by("new", 9), b"anyone's", 10_000)
    others = asked_by("bob"), asked_by("ann", is_partial=True), asked_by("ann", revision=1)
    assert list(map(cache.get, others)) == [None] * 3
    assert (cache.get(asked_by("ann")), cache.get(asked_by("", 9))) == (b"hers", b"anyone's")


def test_the_least_recently_used_lists_make_room():
    cache = ListCache(None)
    asked = list(map(asked_by, "abcd"))
    for wanted in asked:
        cache.put(wanted, b"x" * 10_000, 25_000)
        cache.get(asked[0])
    assert [cache.get(wanted) is not None for wanted in asked] == [True, False, False, True]

"""Lists from a trail in a shop that has orders and a catalogue, but no events."""

from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regulars import Shop
from regulars.errors import RegularsError

KINDS = {"stove": "Cooking", "gas": "Fuel", "tent": "Sleeping", "rope": "Climbing", "ski": "Winter"}
STOVES = [f"stove-{number}" for number in range(4)]


@pytest.fixture(scope="module")
def outdoor(tmp_path_factory):
    """Stoves are bought with gas. Skis sell best."""
    catalogue = [
        {
            "product_id": f"{kind}-{n}",
            "product_name": f"{kind} model{kind}{n}",
            "category": category,
            "parent_id": None,
        }
        for kind, category in KINDS.items()
        for n in range(8)
    ]
    catalogue += [
        {
            "product_id": size,
            "product_name": f"tent modeltent0 {size}",
            "category": "Sleeping",
            "parent_id": "tent-0",
        }
        for size in ("small", "large")
    ]
    baskets = [[f"stove-{n % 7}", "gas-0"] for n in range(28)] + [[f"ski-{n % 8}"] for n in range(160)]
    orders = [
        {
            "order_id": n,
            "customer_id": f"C{n}",
            "ordered_at": f"2024-03-{1 + n % 20:02}",
            "product_id": product,
        }
        for n, basket in enumerate([*baskets, ["rope-0"]])
        for product in basket
    ]
    shop = Shop(tmp_path_factory.mktemp("outdoor") / "shop")
    shop.import_(
        pl.DataFrame(orders).with_columns(quantity=1, unit_price=10), ("products", pl.DataFrame(catalogue))
    )
    return shop


def test_four_stoves_lead_to_stoves_and_what_goes_with_them(outdoor):
    assert all(
        code.startswith("ski") for code in outdoor.recommend(n=5, exclude_products=["gas-0"])["product_id"]
    )
    reasons = dict(outdoor.recommend(viewed=STOVES, n=5).select("product_id", "reason").rows())
    assert reasons.pop("gas-0") == "often bought with stove modelstove3"
    assert set(reasons) == {f"stove-{n}" for n in range(4, 8)}  # the last has never sold
    assert all(reason.startswith("similar to stove") for reason in reasons.values())


@pytest.mark.parametrize("method", ["auto", "trending"])
def test_viewed_products_are_left_out_unless_asked_for(outdoor, method):
    everything = outdoor.recommend(viewed=STOVES, with_viewed=True, n=100, method=method)["product_id"]
    others = outdoor.recommend(viewed=STOVES, n=100, method=method)["product_id"]
    assert len(everything) == 40
    assert others.to_list() == [code for code in everything if code not in STOVES]


def test_the_latest_view_counts_most(outdoor):
    assert outdoor.recommend(viewed=["tent-1", "rope-1"], n=1)["product_id"].item().startswith("rope")
    assert outdoor.recommend(viewed=["rope-1", "tent-1"], n=1)["parent_id"].item().startswith("tent")


def test_a_variant_counts_as_its_product_and_unknown_ids_are_ignored(outdoor):
    listed = outdoor.recommend(viewed=["small", "no such"], n=100)
    assert_frame_equal(listed, outdoor.recommend(viewed=["tent-0"], n=100))
    assert "tent-0" not in listed["parent_id"]
    assert_frame_equal(outdoor.recommend(viewed=["no such"]), outdoor.recommend())


def test_the_cart_and_the_history_count_beside_the_trail(outdoor):
    with_cart = outdoor.recommend(viewed=["rope-1"], basket=["stove-1"], n=8)
    assert {"gas-0", "rope-2"} <= set(with_cart["product_id"])
    assert with_cart.filter(product_id="gas-0")["reason"].item() == "often bought with stove modelstove1"
    assert "gas-0" not in outdoor.recommend(viewed=["rope-1"], n=7)["product_id"]
    assert outdoor.recommend("C1", viewed=["rope-1"], goal="again")["product_id"].sort().to_list() == [
        "gas-0",
        "stove-1",
    ]


def test_a_file_of_sessions_gives_the_lists_of_single_requests(outdoor, run, tmp_path):
    visits = {"a": (None, ["tent-1", "rope-1", "tent-1"]), "b": ("C1", ["rope-1"]), "c": ("C2", ["no such"])}
    rows = [(id, code, customer) for id, (customer, codes) in visits.items() for code in codes]
    pl.DataFrame(rows, ["session_id", "product_id", "customer_id"], orient="row").write_csv(
        tmp_path / "visits.csv"
    )
    lists = outdoor.recommend(sessions=tmp_path / "visits.csv")
    for id, (customer, codes) in visits.items():
        alone = outdoor.recommend(customer, viewed=codes)
        assert_frame_equal(lists.filter(session_id=id).drop("session_id"), alone.drop("customer_id"))
    assert (
        run("recommend", "--shop", outdoor.path, "--sessions", "visits.csv", "--output", "lists.csv")[0] == 0
    )
    assert pl.read_csv(tmp_path / "lists.csv")["product_id"].equals(lists["product_id"])
    assert (
        "viewed before"
        in run("recommend", "--shop", outdoor.path, "--viewed", "ski-1,ski-2", "--with-viewed")[1]
    )
    with pytest.raises(RegularsError, match="one visitor's list"):
        outdoor.recommend(all=True, viewed=STOVES)


def test_products_without_names_are_similar_if_the_same_visitors_saw_them(tmp_path):
    visits = [["x1", "x2"]] * 3 + [["y1", "y2"]] * 9
    rows = [(f"s{n}", id, datetime(2024, 1, 1 + n), "view") for n, ids in enumerate(visits) for id in ids]
    shop = Shop(tmp_path / "shop", settings={"recommend": {"method": "trending"}})
    shop.import_(pl.DataFrame(rows, ["session_id", "product_id", "occurred_at", "event"], orient="row"))
    listed = shop.recommend(product="x1", similar=True, n=1)
    assert listed.select("product_id", "reason").row(0) == (
        "x2",
        "similar to x1",
    )
    assert (shop.status()["first_order_at"], shop.status()["first_event_at"]) == (None, datetime(2024, 1, 1))
    assert "from visits since 1 January 2024" in shop.report().read_text()

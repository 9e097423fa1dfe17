"""Which ids and emails are one customer: in live lists, after a build, in experiments and in `forget`."""

from datetime import timedelta

import polars as pl
import pytest
from support import NO_FORECASTS, START, Storefront, monetary, orders

ANN, BOB = "ann@example.com", "bob@example.com"
HISTORY = orders(
    ("C43", "1", 0, "A", 1, 10),
    ("C43", "2", 1, "B", 1, 20),
    ("C44", "3", 2, "C", 1, 5),
    email=[ANN, ANN, BOB],
    country=["DE"] * 3,
)
BY_EMAIL = [HISTORY.drop("customer_id"), HISTORY.with_columns(customer_id="email").drop("email")]


@pytest.fixture
def shop_settings():
    return {**NO_FORECASTS, "recommend": {"method": "most-bought"}}


def posted(number, customer, email, product="C", **fields):
    line = {"product_id": product, "unit_price": 100}
    at = START + timedelta(days=30)
    return {
        "order_id": number,
        "customer_id": customer,
        "email": email,
        "ordered_at": at,
        "lines": [line],
        **fields,
    }


def again(shop, customer):
    return sorted(shop.recommend(customer, goal="again")["product_id"])


def live_and_rebuilt(shop):
    yield Storefront(shop)
    shop.build()
    yield Storefront(shop)


@pytest.mark.parametrize("customer", ["C6001", None])
def test_another_customers_email_changes_nothing_of_theirs(shop, customer):
    shop.import_(HISTORY)
    shop.build()
    shop.post_orders([posted("9", customer, ANN, country="US", customer_name="Mallory")])
    for storefront in live_and_rebuilt(shop):
        assert storefront.bought("C6001") == (["C"] if customer else [])
        assert storefront.bought("C43") == again(shop, "C43") == again(shop, ANN) == ["A", "B"]
        assert storefront.bought(ANN) == []
        assert (
            shop.customer(ANN)["basic"].items()
            >= {"customer_id": "C43", "country": "DE", "email": ANN}.items()
        )
        assert "customer_name" not in shop.customer(ANN)["basic"]
    assert shop.sales()["net_revenue"].sum() == 135


def test_forgetting_does_not_join_two_ids_by_a_typed_email(shop):
    shop.import_(HISTORY)
    shop.post_orders([posted("8", "C6001", ANN), posted("9", "C6002", BOB)])
    assert shop.forget("C6001").keys == ["C6001"]
    assert shop.forget(BOB).keys == ["C44", BOB]
    assert monetary(shop) == {"C43": 30, "C6002": 100}


@pytest.mark.parametrize("export", BY_EMAIL)
def test_an_id_with_an_email_is_that_customer_but_a_signature_opens_only_its_own(shop, export):
    shop.import_(export)
    shop.build()
    shop.post_orders([posted("9", 77, ANN, country="US"), posted("10", 78, "cy@example.com", "A")])
    for storefront in live_and_rebuilt(shop):
        assert again(shop, 77) == again(shop, ANN) == ["A", "B", "C"]
        assert again(shop, 78) == again(shop, "cy@example.com") == ["A"]
        assert (storefront.bought("77"), storefront.bought(ANN)) == (["C"], ["A", "B"])
        assert (storefront.bought("78"), storefront.bought("cy@example.com")) == (["A"], [])
        baskets = pl.DataFrame({"basket_id": ["1"], "product_id": ["A"], "customer_id": ["77"]})
        one, many = (
            shop.recommend(77, basket=["A"], goal="again"),
            shop.recommend(baskets=baskets, goal="again"),
        )
        assert one["product_id"].to_list() == many["product_id"].to_list() != []
        assert shop.customer(77)["basic"]["country"] == "DE"
    assert monetary(shop) == {ANN: 130, BOB: 5, "cy@example.com": 100}
    assert shop.forget(77).keys == ["77", ANN]


def test_an_email_has_one_id_and_an_id_one_email(shop):
    shop.import_(BY_EMAIL[0])
    shop.build()
    for number, (id, email) in enumerate([(88, ANN), (77, ANN), (88, BOB)], 10):
        shop.post_orders([posted(number, id, email, "A")])
    shop.post_orders([{"order_id": 10, "order_refund": 1}])  # which does not cost 88 its place
    for _ in live_and_rebuilt(shop):
        assert [again(shop, key) for key in (88, 77, BOB)] == [["A", "B"], ["A"], ["C"]]
    assert monetary(shop) == {ANN: 229, "77": 100, BOB: 5}
    assert shop.customer(ANN)["basic"]["email"] == ANN


def test_a_link_between_exports_decides_no_country_and_a_merge_opens_both_histories(shop):
    shop.import_(HISTORY)
    shop.import_(orders((None, "4", 9, "C", 1, 5), email=[ANN], country=["US"]).drop("customer_id"))
    assert (monetary(shop)["C43"], shop.customer(ANN)["basic"]["country"]) == (35, "DE")
    assert [Storefront(shop).bought(key) for key in ("C43", ANN)] == [["A", "B"], ["C"]]
    (shop.path / "regulars.toml").write_text(f'[customers]\nmerge = {{"{ANN}" = "C43"}}')
    assert shop.customer(ANN)["basic"]["country"] == "US"
    assert [Storefront(shop).bought(key) for key in ("C43", ANN)] == [["A", "B", "C"]] * 2


def test_new_shoppers_stay_in_their_arms_and_their_orders_count(shop):
    shop.import_(BY_EMAIL[0])
    shop.start_experiment("test", ["most-bought", "hold-out"])
    storefront, ids = Storefront(shop), [str(id) for id in range(100, 120)]
    arms = [storefront.arm(id) for id in ids]
    shop.post_orders([posted(f"N{id}", id, f"{id}@example.com", ordered_at=None) for id in ids])
    for storefront in live_and_rebuilt(shop):
        assert (
            [storefront.arm(id) for id in ids] == [storefront.arm(f"{id}@example.com") for id in ids] == arms
        )
        table = shop.experiment("test").table
        expected = [(arm, arms.count(arm), arms.count(arm)) for arm in table["arm"]]
        assert table.select("arm", "customers", "buyers").rows() == expected
        assert set(table.filter(pl.col("buyers") > 0)["revenue_per_customer"]) == {100}


def test_a_guest_row_with_an_accounts_email_changes_no_country_or_signed_list(shop):
    guest = orders((None, "4", 9, "C", 1, 5), email=[ANN], country=["US"])
    shop.import_(pl.concat([HISTORY, guest], how="vertical_relaxed"))
    assert (monetary(shop)["C43"], shop.customer("C43")["basic"]["country"]) == (35, "DE")
    assert [Storefront(shop).bought(key) for key in ("C43", ANN)] == [["A", "B"], ["C"]]

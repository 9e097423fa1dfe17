"""What every recommender must do."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import NO_FORECASTS, orders

from regulars import Shop
from regulars.demo import generate_shop
from regulars.recommend.methods import NAMES

pytestmark = pytest.mark.parametrize("method", NAMES)

PAIR = ["customer_id", "product_id"]


@pytest.fixture(scope="module")
def made_up():
    return generate_shop(1500)


@pytest.fixture(scope="module")
def bought(made_up):
    return (
        made_up.orders.filter(pl.col("status") != "cancelled", pl.col("quantity") > 0).select(PAIR).unique()
    )


def test_lists_are_full_ranked_and_explained(demo_shop, method):
    lists = demo_shop.recommend(all=True, n=7, method=method)
    assert lists.columns == ["customer_id", "rank", "product_id", "product_name", "score", "reason"]
    assert lists["rank"].to_list() == list(range(1, 8)) * demo_shop.customers().height
    assert not lists.select(PAIR).is_duplicated().any()
    assert lists.select((pl.col("score").diff().over("customer_id") <= 0).all()).item()
    assert lists["score"].is_finite().all()
    assert lists["reason"].str.len_chars().min() > 5
    assert not lists["product_id"].is_in(["SHIPPING", "GIFT-CARD"]).any()


@pytest.mark.parametrize("goal", ["any", "new", "again"])
def test_one_customer_gets_the_same_list_as_in_a_batch(demo_shop, method, goal):
    lists = demo_shop.recommend(all=True, goal=goal, method=method)
    for customer in demo_shop.customers()["customer_id"].gather_every(150):
        assert_frame_equal(
            demo_shop.recommend(customer, goal=goal, method=method), lists.filter(customer_id=customer)
        )


def test_goals(demo_shop, bought, method):
    assert demo_shop.recommend(all=True, goal="new", method=method).join(bought, on=PAIR).is_empty()
    again = demo_shop.recommend(all=True, goal="again", method=method)
    assert again.height > 1000
    assert again.join(bought, on=PAIR, how="anti").is_empty()


def test_a_stranger_gets_a_full_list(demo_shop, method):
    assert demo_shop.recommend("nobody we know", method=method).height == 10
    assert demo_shop.recommend("nobody we know", goal="again", method=method).is_empty()


def test_a_cart_is_not_offered_back_and_unknown_products_are_ignored(demo_shop, method):
    cart = demo_shop.recommend(method=method)["product_id"].head(3).to_list()
    completed = demo_shop.recommend(basket=cart, method=method)
    assert completed.height == 10
    assert not completed["product_id"].is_in(cart).any()
    assert_frame_equal(completed, demo_shop.recommend(basket=[*cart, "no such", "SHIPPING"], method=method))
    from_file = demo_shop.recommend(
        baskets=pl.DataFrame({"basket_id": "b", "product_id": cart}), method=method
    )
    assert_frame_equal(from_file.drop("basket_id"), completed.drop("customer_id"))


def test_borders_and_stock_are_respected(demo_shop, made_up, method):
    lists = demo_shop.recommend(all=True, n=40, method=method)
    lists = lists.join(demo_shop.customers(), on="customer_id").join(made_up.products, on="product_id")
    assert lists["available"].all()
    assert lists["not_ships_to"].count() > 0
    for country, only, never in lists.select("country", "ships_to", "not_ships_to").unique().rows():
        assert country in (only or country).split(";")
        assert country not in (never or "").split(";")


def test_filters_apply_before_the_list_is_cut(demo_shop, made_up, method):
    anywhere = made_up.products.filter(
        "available", pl.col("ships_to").is_null(), pl.col("not_ships_to").is_null()
    )
    rare = anywhere["product_id"].tail(4).to_list()
    lists = demo_shop.recommend(all=True, products=rare, exclude_products=rare[:1], method=method)
    assert set(lists["product_id"]) == set(rare[1:])
    assert lists.height == 3 * demo_shop.customers().height


def test_a_cap_per_category_keeps_lists_full(demo_shop, made_up, method):
    lists = demo_shop.recommend(all=True, per_category=1, method=method).join(
        made_up.products, on="product_id"
    )
    assert not lists.select("customer_id", "category").is_duplicated().any()
    assert lists.height == 10 * demo_shop.customers().height


@pytest.fixture(scope="module", params=["ann", None])
def one_order(request, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("one order") / "shop", settings=NO_FORECASTS)
    shop.import_(orders((request.param, "1", 0, "mug", 1, 2.0), (request.param, "1", 0, "pot", 1, 3.0)))
    return shop


def test_a_shop_of_one_order(one_order, method):
    assert set(one_order.recommend("ann", method=method)["product_id"]) == {"mug", "pot"}
    assert one_order.recommend(basket=["mug"], method=method)["product_id"].to_list() == ["pot"]
    assert one_order.recommend(all=True, goal="new", method=method).is_empty()


@pytest.fixture(scope="module")
def shuffled(made_up, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shuffled") / "shop")
    shop.import_(made_up.orders.sample(fraction=1, shuffle=True, seed=1), made_up.products, made_up.events)
    return shop.path


def test_the_same_data_gives_the_same_lists(demo_shop, shuffled, method):
    again = Shop(shuffled, settings={**NO_FORECASTS, "recommend": {"method": method}})
    assert_frame_equal(again.recommend(all=True), demo_shop.recommend(all=True, method=method), abs_tol=1e-5)

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import PLAIN_LISTS, START, copied_shop, orders

from regulars import RegularsError, Shop
from regulars.demo.assortment import CATEGORIES
from regulars.serving.due import due_between

# A bag of coffee lasts 20 days, and a filter 60. The last day is 240.
REGULARS = [
    *(
        (f"c{n}", f"c{n}-{day}", day, product, 1, 9.0)
        for n in range(20)
        for day in range(n + 1, 241, 20)
        for product in ("coffee", "Misc items", "COUPON/MISC ITEMS")
    ),
    *((f"c{n}", f"c{n}-{day}", day, "filter", 1, 4.0) for n in range(20) for day in range(n + 1, 241, 60)),
    *((f"c{n}", f"c{n}-{n + 1}", n + 1, "grinder", 1, 90.0) for n in range(20)),
]
OTHERS = [
    *(("one bag", "1", 230, product, 1, 9.0) for product in ("coffee", "filter", "grinder", "Misc items")),
    ("two bags", "2", 230, "coffee", 2, 9.0),
    *(("slow", f"s{day}", day, "coffee", 1, 9.0) for day in range(70, 221, 30)),
    *(("gone", f"g{day}", day, "coffee", 1, 9.0) for day in range(0, 101, 20)),
    ("sent back", "3", 230, "coffee", 1, 9.0),
    ("sent back", "4", 232, "coffee", -1, 9.0),
]


@pytest.fixture
def shop_settings():
    return PLAIN_LISTS


@copied_shop
def roaster(shop):
    shop.import_(orders(*REGULARS, *OTHERS))
    shop.build()


def due_days(shop, customer, within=90):
    found = shop.due(customer, within=within).select("product_id", "due_on")
    return {product: (day - START.date()).days for product, day in found.rows()}


def test_a_due_date_follows_the_product_the_quantity_and_the_customer(roaster):
    assert due_days(roaster, "one bag") == pytest.approx({"coffee": 250, "filter": 290}, abs=1)
    assert due_days(roaster, "two bags") == pytest.approx({"coffee": 270}, abs=1)
    assert due_days(roaster, "slow") == pytest.approx({"coffee": 250}, abs=1)
    assert list(due_days(roaster, "one bag", within=14)) == ["coffee"]
    assert due_days(roaster, "gone") == due_days(roaster, "sent back") == {}
    everyone = roaster.due(within=90)
    assert set(everyone["product_id"]) == {"coffee", "filter"}
    assert_frame_equal(
        everyone.filter(customer_id="slow"), Shop(roaster.path, settings=PLAIN_LISTS).due("slow")
    )
    assert everyone.filter(customer_id="c5", product_id="coffee")["chance"].item() > 0.8


def test_postings_and_stock_count_at_once(roaster):
    at = (START + timedelta(days=241)).isoformat()
    line = {"product_id": "coffee", "quantity": 1, "unit_price": 9}
    roaster.post_orders(
        [{"order_id": who, "customer_id": who, "ordered_at": at, "lines": [line]} for who in ("c0", "new")]
    )
    assert due_days(roaster, "c0")["coffee"] == pytest.approx(261, abs=1)
    assert "new" in roaster.due(within=30)["customer_id"]
    roaster.set_available({"coffee": False})
    assert set(roaster.due(within=90)["product_id"]) == {"filter"}


def test_who_is_due_is_stored_until_something_changes(roaster, monkeypatch):
    def members():
        shop = Shop(roaster.path, settings=PLAIN_LISTS)
        return set(shop.customers(where="due(14)")["customer_id"])

    def check():
        found = members()
        assert found == set(roaster.due(within=14)["customer_id"])
        with monkeypatch.context() as patched:
            patched.setattr("regulars.audiences.reordering._due", None)
            assert members() == found
        return found

    before = check()
    at, lines = START + timedelta(days=241), [{"product_id": "coffee", "unit_price": 9, "quantity": 3}]
    roaster.post_orders([{"order_id": "new", "customer_id": "one bag", "ordered_at": at, "lines": lines}])
    assert before - check() == {"one bag"}
    roaster.set_available({"filter": False})
    assert check()
    roaster.set_merchandising("No coffee", "hide", products=["coffee"])
    assert not check()


def test_products_between_two_dates(roaster):
    first, last = (START.date() + timedelta(days=day) for day in (255, 280))
    found = due_between(
        roaster._snapshots.current(), first, last, pl.Series(["one bag", "two bags", "nobody"])
    )
    assert found.select("customer_id", "product_id").rows() == [("two bags", "coffee")]
    chosen = roaster.customers(where=f"due('{first}', '{last}')")["customer_id"]
    assert ("two bags" in chosen, "one bag" in chosen) == (True, False)


def test_the_reorder_audience_is_reminded_of_what_is_due_and_nothing_else(roaster):
    # c0 last had coffee on day 221, and c1 a day later. Their filters are of days 181 and 182.
    mailed = roaster.export_audience("due_to_reorder", None).table
    assert set(mailed["customer_id"]) == {f"c{n}" for n in range(7)}
    assert {*mailed["product_1"], *mailed["product_2"]} == {"coffee", "filter"}
    assert mailed["product_3"].is_null().all()
    assert roaster.export_audience("due_to_reorder", None, goal="any").table["product_3"].is_not_null().all()
    roaster.set_audience("soon", "frequency = 1 AND due(12)")  # a first bag has a due date too
    mailed = roaster.export_audience("soon", None).table
    assert mailed.select("customer_id", "product_1", "product_2").rows() == [("one bag", "coffee", None)]
    roaster.set_available({"coffee": False})
    assert roaster.customers(audience="soon").is_empty()


def test_a_shop_without_recommendations_goes_by_the_gap_between_orders(roaster):
    plain = Shop(roaster.path, settings={**PLAIN_LISTS, "recommend": {"method": "none"}})
    assert "c0" in plain.customers(audience="due_to_reorder")["customer_id"]


def test_the_customers_own_pack_falls_due_and_a_second_colour_does_not(shop):
    prices = {"beans-250g": 8.0, "beans-1kg": 32.0, **{f"dress-{n}": 50.0 for n in range(4)}}
    bought = [
        *((f"c{n}", day, "beans-250g") for n in range(20) for day in range(n + 1, 241, 20)),
        *((f"c{n}", n + 1 + 60 * colour, f"dress-{colour}") for n in range(20) for colour in range(4)),
        ("large", 230, "beans-1kg"),
    ]
    shop.import_(
        orders(*((who, f"{who}-{day}", day, id, 1, prices[id]) for who, day, id in bought)),
        pl.DataFrame({"product_id": list(prices), "parent_id": [id[:5] for id in prices], "available": True}),
    )
    assert set(shop.due(within=90)["parent_id"]) == {"beans"}
    assert due_days(shop, "large") == pytest.approx({"beans-1kg": 310}, abs=2)
    shop.set_available({"beans-1kg": False})
    assert list(due_days(shop, "large")) == ["beans-250g"]


def test_mistakes_are_named(roaster):
    with pytest.raises(RegularsError, match="takes a number of days ahead"):
        roaster.customers(where="due('coffee')")
    with pytest.raises(RegularsError, match="no customer 'nobody'"):
        roaster.due("nobody")
    with pytest.raises(RegularsError, match="from 0 to 3,650"):
        roaster.due(within=-1)


@pytest.mark.parametrize("customer", ["ann", None])
def test_nothing_is_due_in_a_shop_of_one_order(shop, customer):
    shop.import_(orders((customer, "1", 0, "mug", 1, 2.0)))
    assert shop.due().shape == (0, 8)


def test_a_shop_whose_rebuys_are_all_recent(shop):
    shop.import_(orders(*((f"c{n}", f"{n}-{day}", day, "milk", 1, 2.0) for n in range(4) for day in (0, 7))))
    assert due_days(shop, "c0") == pytest.approx({"milk": 14}, abs=1)


def test_what_falls_due_in_the_demo_is_its_consumables(demo_shop, demo_tables):
    due = demo_shop.due(within=60).join(demo_tables.products, on="product_id")
    assert due.height > 100
    refilled = {category.name for category in CATEGORIES if category.refill_days}
    assert set(due["category"]) == refilled
    assert due.select(pl.col("chance").is_between(0, 1).all()).item()

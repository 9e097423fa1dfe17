"""The frames are consistent with themselves and with each other, at any size."""

from datetime import date

import polars as pl
import pytest
from polars import col

from regulars.demo import generate_shop
from regulars.errors import RegularsError


def test_columns(demo):
    assert " ".join(demo.orders.columns) == (
        "order_id customer_id ordered_at product_id product_name category brand quantity unit_price discount "
        "unit_cost country currency status channel email customer_name accepts_marketing"
    )
    assert " ".join(demo.products.columns) == (
        "product_id product_name category brand price available ships_to not_ships_to"
    )
    assert demo.events.columns == ["customer_id", "product_id", "event", "occurred_at"]
    assert demo.complements.columns == ["product_id", "complement_id"]
    assert demo.orders.schema["ordered_at"] == pl.Datetime("us")


def test_the_seed_decides_everything():
    first, second = generate_shop(200), generate_shop(200)
    assert all(frame.equals(vars(second)[name]) for name, frame in vars(first).items())
    assert not first.orders.equals(generate_shop(200, seed=1).orders)


def test_leaving_out_events_changes_nothing_else():
    full, bare = generate_shop(200), generate_shop(200, events=False)
    assert bare.orders.equals(full.orders)
    assert bare.events.is_empty()
    assert bare.events.schema == full.events.schema


def test_default_size():
    shop = generate_shop(events=False)
    assert len(shop.products) == 400
    assert 27_000 < len(shop.orders) < 33_000
    assert shop.orders["ordered_at"].max().date() == date(2025, 10, 15)


@pytest.mark.parametrize("customers", [1, 3, 50])
@pytest.mark.parametrize("days", [1, 42, 730])
def test_small_shops(demo, customers, days):
    for seed in range(3):
        shop = generate_shop(customers, days=days, seed=seed)
        assert shop.orders.schema == demo.orders.schema
        assert shop.orders["customer_id"].drop_nulls().n_unique() == customers
        for moments in (shop.orders["ordered_at"], shop.events["occurred_at"]):
            assert (date(2025, 10, 15) - moments.dt.date()).dt.total_days().is_between(0, days - 1).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("customers", value) for value in (0, -1, 2.5, "3", True)],
        *[("products", 39), ("days", 0), ("days", 10**6), ("seed", -1)],
    ],
)
def test_bad_sizes_are_named(name, value):
    with pytest.raises(RegularsError, match=name):
        generate_shop(**{name: value})


@pytest.mark.parametrize("products", [40, 5000])
def test_products_are_unique(products):
    frame = generate_shop(3, products=products).products
    assert len(frame) == frame["product_id"].n_unique() == frame["product_name"].n_unique() == products


def test_lines_agree_with_their_order_and_product(demo, demo_sales):
    heads = demo.orders.select(
        "order_id", "customer_id", "ordered_at", "country", "status", "channel"
    ).unique()
    assert heads["order_id"].is_unique().all()
    listed = demo.products.rename({"price": "unit_price"})
    shared = ["product_id", "product_name", "category", "brand", "unit_price"]
    assert demo_sales.join(listed, on=shared, how="anti").is_empty()
    assert (demo_sales["unit_cost"] < demo_sales["unit_price"]).all()


def test_times_are_sorted_and_mostly_by_day(demo):
    for moments in (demo.orders["ordered_at"], demo.events["occurred_at"]):
        assert moments.is_sorted()
        assert moments.dt.hour().is_between(1, 5).mean() < 0.05


def test_people_are_plainly_made_up(demo, demo_sales):
    assert demo_sales["email"].str.ends_with("@example.com").all()
    assert demo_sales["customer_name"].str.starts_with("Demo customer ").all()
    assert 0.5 < demo_sales["accepts_marketing"].mean() < 0.8
    assert demo_sales["country"].n_unique() == 12
    guests = demo.orders.filter(col("customer_id").is_null())
    assert 0.03 < len(guests) / len(demo.orders) < 0.15
    assert guests["email"].is_null().all()


def test_charges_cancellations_and_discounts(demo):
    def share_of_orders(condition):
        return demo.orders.filter(condition)["order_id"].n_unique() / demo.orders["order_id"].n_unique()

    assert 0.25 < share_of_orders(col("product_id") == "SHIPPING") < 0.7
    assert 0 < share_of_orders(col("product_name") == "Gift card") < 0.02
    assert 0 < share_of_orders(col("status") == "cancelled") < 0.03
    assert 0.03 < share_of_orders(col("discount") > 0) < 0.15


def test_a_return_undoes_an_earlier_completed_sale(demo):
    returns = demo.orders.filter(col("quantity") < 0).with_columns(-col("quantity", "discount"))
    sales = demo.orders.filter(col("quantity") > 0)
    same = ["customer_id", "product_id", "unit_price", "quantity", "discount", "status"]
    matched = returns.with_row_index().join(sales, on=same, nulls_equal=True)
    assert matched.filter(col("ordered_at_right") < col("ordered_at"))["index"].n_unique() == len(returns) > 0
    assert returns.join(sales, on="order_id").is_empty()


def test_restrictions_are_never_broken(demo):
    lines = demo.orders.select("product_id", col("country").cast(pl.String)).join(
        demo.products, on="product_id"
    )
    allowed = lines.drop_nulls("ships_to").select(col("ships_to").str.contains(col("country"))).to_series()
    banned = (
        lines.drop_nulls("not_ships_to").select(col("not_ships_to").str.contains(col("country"))).to_series()
    )
    assert set(allowed) == {True}
    assert set(banned) == {False}


def test_products_come_and_go(demo, demo_sales):
    spans = demo_sales.group_by("product_id").agg(
        first=col("ordered_at").min().dt.date(), last=col("ordered_at").max().dt.date(), lines=pl.len()
    )
    products = demo.products.join(spans, on="product_id", how="left")
    assert products.filter(~col("available"))["last"].max() < date(2025, 9, 15)
    assert len(products.filter(col("first") > date(2024, 10, 15), col("lines") > 30)) > 5
    assert 0 < products["lines"].null_count() < 30

import polars as pl
import pytest
from support import orders

from regulars import RegularsError


def test_a_worked_portrait(shop):
    lines = [
        ("ann", "1", 0, "tent", 1, 110.0),
        ("ann", "1", 0, "mug", 4, 5.0),
        ("ann", "R", 3, "mug", -2, 5.0),
        ("ann", "2", 100, "stove", 1, 220.0),
        ("bob", "3", 120, "peg", 1, 1.0),  # 30 April
    ]
    columns = {
        "category": ["Camping", "Kitchen", "Kitchen", "Kitchen", "Camping"],
        "discount": [10.0, 0, 0, 0, 0],
        "unit_cost": [60.0, 2, 2, 100, 0.5],
        "channel": ["web", "web", "web", "app", "web"],
    }
    people = pl.DataFrame(
        {
            "customer_id": ["ann"],
            "email": ["Ann@example.com"],
            "Instagram followers": [120],
            "Zip": ["0123"],
            "Segment": ["B2B"],
        }
    )
    shop.import_(orders(*lines, **columns), people)
    portrait = shop.customer("ANN@example.com")
    assert portrait == shop.customer("ann")
    assert portrait["basic"].items() >= {"tenure_days": 120, "zip": "0123", "own_segment": "B2B"}.items()
    assert portrait["domain"]["top_categories"] == ["Kitchen", "Camping"]
    assert portrait["domain"]["top_products"] == ["stove", "tent", "mug"]
    assert portrait["social"] == {
        "main_channel": "app",
        "channels": ["app", "web"],
        "instagram_followers": 120,
    }
    expected = {
        "monetary": 330,
        "order_value": 165,
        "discount_share": 10 / 350,
        "return_rate": 10 / 340,
        "profit": 330 - 60 - 4 - 100,
        "growth": 220 / 110,
        "loyalty": 2 / 4,
        "usual_gap_days": 100,
    }
    assert {name: portrait["purchasing power"][name] for name in expected} == pytest.approx(expected)
    assert shop.customer("bob")["purchasing power"]["price_band"] == "budget"
    assert shop.customers(where="instagram_followers > 100")["customer_id"].to_list() == ["ann"]


def test_what_the_data_lacks_is_absent(shop):
    shop.import_(orders(("17", "1", 0, "mug", 1, 2.0)))
    portrait = shop.customer(17.0)
    assert "social" not in portrait
    assert portrait["purchasing power"].keys().isdisjoint({"profit", "discount_share", "growth"})
    assert "browsing" not in shop.tags()["tag"]
    with pytest.raises(RegularsError, match="no customer '18'"):
        shop.customer(18)


def test_engagement_counts_the_last_90_days(shop):
    days = orders(*(("ann", "", day, "mug", 0, 0) for day in (5, 150, 160, 170)))
    events = days.select(
        "customer_id", "product_id", occurred_at="ordered_at", event=pl.Series(["view"] * 3 + ["cart"])
    )
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0), ("bob", "2", 200, "mug", 1, 2.0)), events)
    assert shop.customers().select("views_90d", "carts_90d").rows() == [(2, 1), (0, 0)]

"""What was planted for recommenders and forecasts can be found in the frames."""

from datetime import datetime

import polars as pl
import pytest
from polars import col

from regulars.demo.assortment import CATEGORIES

ACTIVITY = col("category").cast(pl.String).replace_strict({each.name: each.activity for each in CATEGORIES})
YEAR_AGO = datetime(2024, 10, 16)


def agreement_over_chance(left, right, column):
    """How much more often two rows agree when they are one customer's than when they are strangers'."""
    pairs = left.join(right, on="customer_id").filter(col("product_id") != col("product_id_right"))
    chance = (left[column].value_counts(normalize=True)["proportion"] ** 2).sum()
    return (pairs[column] == pairs[f"{column}_right"]).mean() / chance


@pytest.mark.parametrize(("taste", "least"), [("activity", 1.8), ("brand", 1.2), ("dear", 1.05)])
def test_customers_keep_to_their_tastes(demo_sales, taste, least):
    bought = demo_sales.unique(["customer_id", "product_id"]).with_columns(
        activity=ACTIVITY, dear=col("unit_price") > col("unit_price").median().over("category")
    )
    assert agreement_over_chance(bought, bought, taste) > least


def test_popularity_and_activity_have_long_tails(demo_sales):
    lines = demo_sales["product_id"].value_counts()["count"]
    assert lines.top_k(len(lines) // 5).sum() > 0.5 * lines.sum()
    orders = demo_sales.group_by("customer_id").agg(col("order_id").n_unique())["order_id"]
    assert 0.35 < (orders == 1).mean() < 0.6
    assert orders.max() > 30


def test_the_strongest_pairs_in_orders_are_the_planted_ones(demo, demo_sales):
    lines = demo_sales.select("order_id", "product_id", orders=pl.len().over("product_id"))
    pairs = (
        lines.join(lines.select("order_id", complement_id="product_id"), on="order_id")
        .filter(col("product_id") != col("complement_id"), col("orders") >= 50)
        .group_by("product_id", "complement_id")
        .agg(confidence=pl.len() / col("orders").first())
    )
    planted = pairs.join(demo.complements, on=["product_id", "complement_id"])
    others = pairs.join(demo.complements, on=["product_id", "complement_id"], how="anti")
    assert len(planted) > 30
    assert planted["confidence"].quantile(0.1) > others["confidence"].quantile(0.99)


@pytest.mark.parametrize(("lead", "complement"), [("Tent", "Tent Pegs"), ("Stove", "Gas Cartridge")])
def test_complements_make_sense(demo, lead, complement):
    category = dict(demo.products.select("product_id", "category").iter_rows())
    assert {category[second] for first, second in demo.complements.rows() if category[first] == lead} == {
        complement
    }


def test_consumables_are_rebought_and_durables_rarely(demo_sales):
    def rebought(category):
        return (
            demo_sales.filter(category=category).group_by("customer_id", "product_id").len()["len"] > 1
        ).mean()

    assert rebought("Energy Gels") > 0.2
    assert rebought("Tent") < 0.04


def test_refills_follow_a_personal_rhythm(demo_sales):
    gap = col("ordered_at").sort().diff().dt.total_days()
    habits = (
        demo_sales.filter(category="Energy Gels")
        .group_by("customer_id", "product_id")
        .agg(pl.len(), period=gap.mean(), wobble=gap.std())
        .filter(col("len") >= 5)
    )
    assert habits["period"].std() > 2 * habits["wobble"].median()


def test_apparel_and_footwear_come_back_more(demo):
    def return_rate(category):
        return (demo.orders.filter(category=category)["quantity"] < 0).mean()

    assert min(return_rate("Running Shoes"), return_rate("Rain Jacket")) > 3 * return_rate("Tent") > 0


def test_seasons_are_reversed_in_the_south(demo_sales):
    def northern_winter_over_summer(activity, place):
        month = demo_sales.filter(activity == ACTIVITY, place)["ordered_at"].dt.month()
        return month.is_in([12, 1, 2]).sum() / month.is_in([6, 7, 8]).sum()

    south = col("country").is_in(["AU", "NZ"])
    assert northern_winter_over_summer("ski", ~south) > 3 > 1 / 3 > northern_winter_over_summer("ski", south)
    assert (
        northern_winter_over_summer("camping", south)
        > 2
        > 1 / 2
        > northern_winter_over_summer("camping", ~south)
    )


def test_the_shop_grows_while_regulars_leave(demo_sales):
    before = demo_sales.filter(col("ordered_at") < YEAR_AGO)
    after = demo_sales.filter(col("ordered_at") >= YEAR_AGO)
    assert 1.3 < len(after) / len(before) < 2.5
    regulars = before.filter(col("order_id").n_unique().over("customer_id") >= 4).unique("customer_id")
    assert 0.05 < len(regulars.join(after, on="customer_id", how="anti")) / len(regulars) < 0.5


def test_events_precede_purchases(demo, demo_sales):
    assert set(demo.events["event"]) == {"view", "cart", "favourite"}
    trails = demo_sales.with_row_index().join(demo.events, on=["customer_id", "product_id"])
    lead = col("ordered_at") - col("occurred_at")
    recent = trails.filter(lead.dt.total_seconds().is_between(1, 14 * 86_400))
    assert recent["index"].n_unique() > 0.4 * len(demo_sales)


def test_browsing_without_buying_follows_tastes(demo, demo_sales):
    idle = demo.events.join(demo_sales, on=["customer_id", "product_id"], how="anti")
    assert 0.2 < len(idle) / len(demo.events) < 0.6
    assert idle["customer_id"].null_count() == 0
    looked = idle.join(demo.products, on="product_id").with_columns(activity=ACTIVITY)
    assert agreement_over_chance(looked, demo_sales.with_columns(activity=ACTIVITY), "activity") > 1.8

from datetime import date, timedelta

import polars as pl
import pytest
from support import NO_MODELS, START, orders

from regulars import Shop
from regulars.report.findings import findings
from regulars.report.summaries import results_by_goal, uncounted_orders

# Day 400 is 4 February 2025. Few customers repeat, so a normal pause is 90 days.
LINES = [
    *[(f"fan{c}", f"f{c}-{d}", d, "tent", 1, 300) for c in range(4) for d in range(0, 401, 20)],
    *[(f"slipping{c}", f"s{c}-{d}", d, "stove", 2, 100) for c in range(3) for d in (200, 280)],
    *[("gone", f"g{d}", d, "stove", 1, 250) for d in (10, 50)],
    *[(f"once{c}", f"o{c}", 100, "mug", 1, 10) for c in range(30)],
    *[(f"fresh{c}", f"n{c}", 395, "mug", 1, 10) for c in range(5)],
    *[(None, f"guest{c}", 330, "boots", 2, 100) for c in range(25)],
    *[(None, f"back{n}", 335, "boots", -2, 100) for n in range(5)],
]


def worth(keep):
    return sum(
        quantity * price
        for customer, _, day, product, quantity, price in LINES
        if keep(customer, day, product)
    )


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("findings") / "shop")
    countries = ["FR" if line[3] == "boots" else "DE" for line in LINES]
    shop.import_(orders(*LINES, country=countries), currency="EUR")
    return shop


@pytest.fixture(scope="module")
def text(eventful, text_of):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regulars.report.findings._MOST", 20)
        return text_of(eventful)


def test_customers_and_their_money(text):
    assert "3 good customers are slipping away; they spent €1,200" in text
    assert "Typically they placed 2 orders, and last bought 120 days ago" in text
    assert "1 good customer has long been silent; they spent €500.00" in text
    assert f"4 champions spent €25,200 That is {25_200 / worth(lambda who, *_: who):.0%} of" in text


def test_one_time_buyers_leave_out_those_who_have_only_just_come(text):
    assert "30 customers ordered once and did not come back That is 79% of the 38 whose" in text
    assert "Those single orders came to €300.00." in text


def test_returns_and_markets(text):
    net = worth(lambda *_: True)
    assert f"took back €1,000 That is {1000 / (net + 1000):.1%} of sales" in text
    assert "“boots” stands out: €1,000 came back, 20% of its sales" in text
    assert "€5,000 came from buyers whom you cannot recognise" in text
    assert f"€4,000 came from outside your largest market That is {4000 / net:.0%}" in text


def test_the_trend_leaves_out_the_partial_month(text):
    august, november, february = (
        (day - date(2024, 1, 1)).days for day in (date(2024, 8, 1), date(2024, 11, 1), date(2025, 2, 1))
    )
    now = worth(lambda _, day, __: november <= day < february)
    before = worth(lambda _, day, __: august <= day < november)
    assert f"Revenue is up {now / before - 1:.0%} on the three months before" in text
    assert f"Nov 2024 to Jan 2025 brought €{now:,}, against €{before:,} in Aug 2024 to Oct 2024" in text
    # The rise was one day's, and the forecast does not expect it again.
    assert "Keep up what brought it" not in text


def test_a_rise_that_lasts_names_its_buyers(tmp_path):
    shop = shop_of(tmp_path, orders(*steady(182, lambda day: 1 + day // 91)))
    assert (
        by_topic(shop)["Revenue"].action == "Keep up what brought it: sales to new customers rose the most."
    )


def shop_of(path, lines):
    shop = Shop(path, settings=NO_MODELS)
    shop.import_(lines)
    return shop


def by_topic(shop):
    return {finding.topic: finding for finding in findings(shop.contents())}


def steady(days, orders_a_day=lambda day: 1):
    """Orders of 10, each by a new customer."""
    return [(f"c{d}-{n}", f"o{d}-{n}", d, "mug", 1, 10) for d in range(days) for n in range(orders_a_day(d))]


def test_at_most_six_findings_with_the_most_at_stake_first(eventful):
    stakes = [finding.stake for finding in findings(eventful.contents())]
    assert len(stakes) == 6
    assert stakes == sorted(stakes, reverse=True)


def test_one_order_makes_no_finding(tmp_path):
    large = [
        (None, "kept", 170, "mug", 500, 10),
        ("big", "sent", 20, "mug", 300, 10),
        ("big", "back", 30, "mug", -300, 10),
    ]
    lines = [*steady(182), *large]
    countries = ["FR" if line[1] == "kept" else "DE" for line in lines]
    assert list(by_topic(shop_of(tmp_path, orders(*lines, country=countries)))) == ["First orders"]


@pytest.mark.parametrize(("minutes", "returns"), [(16, 0), (3 * 24 * 60, 8000)])
def test_an_order_that_is_cancelled_at_once_is_no_return(tmp_path, minutes, returns):
    lines = orders(*steady(10), ("big", "sent", 2, "mug", 800, 10), ("big", "back", 2, "mug", -800, 10))
    times = {"sent": START + timedelta(hours=1), "back": START + timedelta(hours=1, minutes=minutes)}
    lines = lines.with_columns(
        ordered_at=pl.col("order_id").replace_strict(times, default=pl.col("ordered_at"))
    )
    figures = shop_of(tmp_path, lines).sales().select("net_revenue", "sales", "returns", "refunds_issued")
    assert figures.rows() == [(100, 100 + returns, returns, returns)]


def test_a_shop_whose_customers_buy_once_and_whose_growth_has_turned(tmp_path):
    # Day 456 is 1 April 2025, and day 517 is 1 June.
    lines = steady(547, lambda day: 1 if day < 300 else 4 if day < 517 else 2)
    shop = shop_of(tmp_path, orders(*lines, ("large", "large", 400, "mug", 9, 10)))
    found = by_topic(shop)
    assert list(found) == ["Revenue", "First orders"]
    assert found["Revenue"].headline == "Revenue is up 234% on a year earlier, but has fallen lately"
    assert "Against May 2025, Jun 2025 was 52% below" in found["Revenue"].detail
    assert "Keep up" not in found["Revenue"].action
    assert shop.segments()["segment"].to_list() == ["new", "cooling", "dormant"]
    assert "Few come back" in shop.segments()["action"][1]


def test_customers_at_a_loss_are_named_and_are_not_the_best(tmp_path):
    fans = [(f"fan{c}", f"f{c}-{d}", d, "tent", 1, 300) for c in range(5) for d in range(0, 200, 20)]
    lines = [*fans, *steady(200)[::10]]
    costs = [400.0 if line[0] in ("fan0", "fan1", "fan2") else 5.0 for line in lines]
    shop = shop_of(tmp_path, orders(*lines, unit_cost=costs))
    assert by_topic(shop)["Losses"].headline == "3 customers cost 3,000 more than they paid"
    assert shop.customers(where="loss_making")["customer_id"].to_list() == ["fan0", "fan1", "fan2"]
    for best in (
        shop.customers(where="segment = 'champions'"),
        shop.customers(where="segment_on(10) = 'champions'"),
        shop.customers(audience="best_customers"),
    ):
        assert best["customer_id"].to_list() == ["fan3", "fan4"]


def test_a_line_explains_orders_that_do_not_count(tmp_path):
    shop = shop_of(
        tmp_path, orders(*steady(13), *[("giver", f"g{n}", n, "Gift Card", 1, 25) for n in range(6)])
    )
    assert uncounted_orders(shop.contents()) == (
        "Of 19 imported orders, 13 count here. The others hold no goods, only a charge (gift card)."
    )


def test_a_missing_export_is_not_a_fall_in_revenue(shop, text_of):
    shop.import_(orders(*[(None, f"o{d}", d, "mug", 1, 10) for d in range(182) if not 130 < d < 165]))
    assert "Revenue is" not in text_of(shop)


@pytest.mark.parametrize(
    ("goal", "cases", "best_other", "standing"),
    [
        ("any", 100, 0.1, "ahead"),
        ("any", 100, 0.45, "level"),
        ("any", 100, 0.9, "behind"),
        ("any", 5, 0.1, "unknown"),
        ("basket", 100, 0.1, "ahead"),
    ],
)
def test_a_method_is_ahead_only_beyond_chance(goal, cases, best_other, standing):
    table = pl.DataFrame(
        {
            "goal": goal,
            "too_few_cases": cases < 30,
            "method": ["own", "best_other"],
            "cases": cases,
            "precision": [0.5, best_other],
        }
    )
    measures = pl.col("precision")
    table = table.with_columns((measures - 0.05).name.suffix("_low"), (measures + 0.05).name.suffix("_high"))
    [result] = results_by_goal(table, "own")
    assert (result.standing, result.own["hits"]) == (standing, 5 * cases)


def test_a_backtest_of_a_few_customers_claims_nothing(text):
    # The four fans, and in an earlier period the three who are slipping away.
    assert "Too few cases to tell Only 7 returning customers could be tested." in text
    assert "Ten suggestions" not in text


@pytest.mark.parametrize("days", [100, 300])
def test_one_large_order_is_no_habit_where_a_sixth_come_back(tmp_path, days):
    lines = [(f"c{n}", f"{n}", n * days // 240, "mug", 1, 200 if n % 6 == 1 else 10) for n in range(240)]
    lines += [(f"c{n}", f"{n}-2", n * days // 240 + 10, "mug", 1, 10) for n in range(0, 200, 6)]
    customers = shop_of(tmp_path, orders(*lines)).customers()
    assert customers.filter(pl.col("segment").is_in(["at risk", "lapsed"]))["frequency"].min() == 2


@pytest.mark.parametrize(("returned", "stands_out"), [(5, False), (14, True)])
def test_a_product_stands_out_for_its_returns_only_beyond_chance(tmp_path, returned, stands_out):
    lines = [(f"c{n}", f"{n}", n % 50, f"p{n // 40}", 1, 10) for n in range(400)]
    back = [*range(returned), *range(40, 400, 24)]
    lines += [(f"c{n}", f"r{n}", 55, f"p{n // 40}", -1, 10) for n in back]
    assert ("“p0” stands out" in by_topic(shop_of(tmp_path, orders(*lines)))["Returns"].detail) == stands_out

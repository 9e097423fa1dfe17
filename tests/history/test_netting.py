import random
from collections import Counter
from datetime import timedelta

import polars as pl
import pytest
from support import NO_MODELS, PLAIN_LISTS, START, monetary, orders, revenue

from regulars import RegularsError, Shop


def test_a_return_lowers_money_and_units(shop):
    shop.import_(orders(("ann", "1", 0, "mug", 5, 2.0), ("ann", "R1", 9, "mug", -2, 2.0)))
    assert shop.customers().select("frequency", "monetary", "quantity").row(0) == (1, 6.0, 3.0)


def test_an_order_undone_entirely_counts_for_nothing(shop):
    shop.import_(
        orders(
            ("ann", "1", 0, "mug", 1, 2.0),
            ("ann", "2", 40, "tent", 3, 100.0),
            ("ann", "R2", 41, "tent", -3, 100.0),
            ("bob", "3", 50, "tent", 1, 100.0),
            ("bob", "R3", 50, "tent", -1, 100.0),
        )
    )
    assert shop.customers().select("customer_id", "recency", "frequency", "monetary").rows() == [
        ("ann", 50, 1, 2.0)
    ]
    assert shop.sales()["orders"].to_list() == [1, 0]


def test_a_return_without_a_sale_counts_in_totals_and_makes_no_customer(shop):
    shop.import_(
        orders(
            ("ann", "1", 5, "mug", 10, 2.0),
            ("bob", "R1", 6, "mug", -1, 2.0),
            ("ann", "R0", 1, "mug", -3, 2.0),
        )
    )
    assert monetary(shop) == {"ann": 20.0}
    assert revenue(shop) == 12.0


def test_a_return_takes_from_the_sale_that_it_mirrors(shop):
    shop.import_(
        orders(
            ("ann", "1", 0, "mug", 6, 2.0), ("ann", "2", 10, "mug", 10, 3.0), ("ann", "R", 11, "mug", -6, 2.0)
        )
    )
    assert shop.customers().select("frequency", "monetary").row(0) == (1, 30.0)


def test_a_return_can_span_several_sales(shop):
    shop.import_(
        orders(
            ("ann", "1", 0, "mug", 4, 2.0), ("ann", "2", 10, "mug", 3, 2.0), ("ann", "R", 11, "mug", -5, 2.0)
        )
    )
    assert shop.customers().select("recency", "frequency", "monetary").row(0) == (10, 1, 4.0)


def test_a_small_amount_back_is_an_allowance_on_goods_that_are_kept(shop):
    shop.import_(orders(("ann", "1", 0, "tent", 1, 100.0), ("ann", "R", 3, "tent", -1, 15.0)))
    assert shop.customers().select("monetary", "quantity").row(0) == (85.0, 1.0)


@pytest.mark.parametrize(
    ("name", "amount", "day", "left"),
    [
        ("Manual", 30.0, 2, 12.0),  # one line
        ("Manual", 42.0, 2, None),  # the whole order
        ("Manual", 29.0, 2, 42.0),
        ("Manual", 30.0, 60, 42.0),
        ("Postage", 30.0, 2, 42.0),
    ],
)
def test_a_credit_under_another_code_undoes_only_an_exact_recent_match(shop, name, amount, day, left):
    lines = [
        ("ann", "1", 0, "tent", 2, 15.0),
        ("ann", "1", 0, "mug", 6, 2.0),
        ("ann", "C", day, "X", -1, amount),
    ]
    shop.import_(orders(*lines, product_name=["Tent", "Mug", name]))
    assert monetary(shop).get("ann") == left
    assert revenue(shop) == (left or 0)


def test_a_refunded_status_and_a_return_line_count_once(shop):
    lines = [
        ("ann", "1", 0, "tent", 1, 100.0),
        ("ann", "1", 4, "tent", -1, 100.0),
        ("bob", "2", 5, "mug", 1, 2.0),
    ]
    shop.import_(orders(*lines, status=["refunded", "refunded", "paid"]))
    assert monetary(shop) == {"bob": 2.0}
    assert revenue(shop) == 2.0


def test_a_return_that_names_only_the_order_finds_its_customer(tmp_path):
    shop = Shop(tmp_path / "shop", settings={**NO_MODELS, "lines_per_shard": 2})
    shop.import_(orders(*((f"c{n}", str(n), 0, "mug", 3, 2.0) for n in range(8))))
    shop.import_(orders(*((None, str(n), 5, "mug", -1, 2.0) for n in range(8))))
    assert monetary(shop) == {f"c{n}": 4.0 for n in range(8)}


def test_a_discount_line_comes_off_its_order(shop):
    lines = [
        ("ann", "1", 0, "tent", 1, 90.0),
        ("ann", "1", 0, "mug", 1, 10.0),
        ("ann", "1", 0, "D", 1, -10.0),
    ]
    shop.import_(orders(*lines, product_name=["Tent", "Mug", "Discount"]))
    assert shop.sales("product").select("product_id", "net_revenue").rows() == [("tent", 81.0), ("mug", 9.0)]


@pytest.mark.parametrize("shop_settings", [PLAIN_LISTS])
def test_guests_count_for_products_but_are_no_customers(shop):
    shop.import_(
        orders((None, "1", 0, "mug", 1, 2.0), (None, "2", 0, "mug", 1, 2.0), ("ann", "3", 0, "pot", 1, 5.0))
    )
    assert monetary(shop) == {"ann": 5.0}
    assert shop.recommend("ann", goal="new").select("product_id", "rank").rows() == [("mug", 1)]


def test_random_returns_agree_with_a_plain_count(shop):
    draw = random.Random(1)
    held, lines, unmatched = Counter(), [], 0
    for step in range(1500):
        customer, product, units = f"c{draw.randrange(25)}", draw.randrange(1, 9), draw.randrange(1, 6)
        units *= -1 if draw.random() < 0.35 else 1
        lines.append((customer, str(step), step / 7, f"p{product}", units, product * 1.1))
        unmatched += max(0, -units - held[customer, product]) * product * 1.1
        held[customer, product] = max(0, held[customer, product] + units)
    shop.import_(orders(*lines))
    expected = Counter()
    for (customer, product), units in held.items():
        expected[customer] += units * product * 1.1
    assert monetary(shop) == pytest.approx({customer: money for customer, money in expected.items() if money})
    assert revenue(shop) == pytest.approx(sum(expected.values()) - unmatched)


def test_online_retail(shop, online_retail):
    spent = monetary(shop)
    assert (spent["16446"], spent["15098"]) == (2.90, 649.50)
    assert "12346" not in spent
    segments = shop.segments()
    assert 6 <= segments.height <= 9
    assert segments["customer_share"].max() < 0.3
    products = shop.sales("product")
    assert products.filter(pl.col("product_id").is_in(["POST", "DOT", "M", "85123a"])).is_empty()
    assert products.filter(product_id="85123A")["product_name"].item() == "WHITE HANGING HEART T-LIGHT HOLDER"


def post(shop, number, day, product, price):
    order = {"order_id": number, "customer_id": "ann", "ordered_at": START + timedelta(day)}
    shop.post_orders([order | {"lines": [{"product_id": product, "unit_price": price}]}])
    shop.build()


ORDER = [("ann", "7", 0, "tee-M", 1, 50.0), ("ann", "7", 0, "cap", 1, 30.0)]
EXCHANGE = [("ann", "7", 40, "tee-M", -1, 50.0), ("ann", "7", 40, "tee-L", 1, 50.0)]
OTHERS = [("bob", f"b{day}", day, "cap", 1, 1.0) for day in range(0, 45, 4)]


@pytest.mark.parametrize("days_later", [3, 40])
@pytest.mark.parametrize("in_two_files", [False, True])
def test_an_exchange_is_no_further_order(shop, days_later, in_two_files):
    later = [(*line[:2], days_later, *line[3:]) for line in EXCHANGE]
    for lines in [ORDER + OTHERS, later] if in_two_files else [ORDER + OTHERS + later]:
        shop.import_(orders(*lines, parent_id=[line[3][:3] for line in lines]))
    ann = shop.customers().filter(customer_id="ann")
    assert ann.select("frequency", "monetary").row(0) == (1, 80)
    assert sorted(shop.purchases("ann")["product_id"]) == ["cap", "tee-L"]
    assert shop.sales("day")["net_revenue"].max() == 81


def test_an_exchange_for_something_dearer_keeps_its_date(shop):
    shop.import_(orders(*ORDER, EXCHANGE[0], ("ann", "7", 40, "coat", 1, 200.0)))
    months = shop.sales().sort("month")
    assert (months["sales"] - months["refunds_issued"]).to_list() == [80, 150]


def test_a_discount_line_makes_no_exchange_of_a_copy_under_another_date(shop):
    def copy(day, *more):
        return orders(
            *((*line[:2], day, *line[3:]) for line in (*ORDER, ("ann", "7", 0, "Discount", -1, 8.0), *more))
        )

    shop.import_(copy(2), orders(*OTHERS))
    with pytest.raises(RegularsError, match="replace"):
        shop.import_(copy(4, ("ann", "7", 0, "mug", 1, 5.0)))
    post(shop, "7", 1, "tee-M", 72)
    assert monetary(shop)["ann"] == 72


def test_a_sale_under_a_used_number_without_a_return_is_another_order(shop):
    shop.import_(orders(*ORDER, EXCHANGE[1]))
    assert shop.customers()["frequency"].to_list() == [2]


@pytest.mark.parametrize("status", ["refunded", "cancelled"])
def test_a_posted_status_takes_back_an_order_with_its_exchange(shop, status):
    shop.import_(orders(*ORDER, *OTHERS, *EXCHANGE))
    shop.post_orders([{"order_id": "7", "status": status}])
    shop.build()
    assert (monetary(shop), revenue(shop)) == ({"bob": 12}, 12)


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize(("refund", "left"), [(50, 30), (60, 20)])
def test_a_posted_refund_and_the_exported_return_count_once(shop, is_listed, refund, left):
    shop.import_(orders(*ORDER, *([] if is_listed else EXCHANGE[:1])))
    if is_listed:
        shop.import_(pl.DataFrame({"order_id": ["7"], "product_id": ["tee-M"]}), kind="returns")
    shop.post_orders([{"order_id": "7", "order_refund": refund}])
    shop.build()
    assert (monetary(shop), revenue(shop)) == ({"ann": left}, left)


@pytest.mark.parametrize(
    ("seconds", "product", "orders_known"),
    [([4], "cap", 1), ([-100], "cap", 1), ([600], "cap", 2), ([4], "mug", 2), ([0, 90], "cap", 2)],
)
def test_a_posting_under_another_kind_of_number_may_be_moments_off(shop, seconds, product, orders_known):
    shop.import_(orders(("ann", "#1001", 0.5, "cap", 1, 30.0)))
    for apart in seconds:
        post(shop, str(6630000000000 + apart), 0.5 + apart / 86_400, product, 30)
    assert shop.customers()["frequency"].to_list() == [orders_known]


def test_a_catalogue_and_returns_match_the_orders_without_their_leading_zeros(tmp_path):
    shop = Shop(tmp_path / "shop", settings=PLAIN_LISTS)
    lines = [("ann", "7", 0, code, 1, 10.0) for code in ("0041", "0042", "007", "7")]
    shop.import_(orders(*lines), pl.DataFrame({"product_id": ["41", "42"], "stock": [0, 3]}))
    shop.import_(pl.DataFrame({"order_id": ["7"], "product_id": ["42"]}), kind="returns")
    assert monetary(shop) == {"ann": 30}
    assert dict(shop.products().select("product_id", "stock").rows()) == {
        "0041": 0,
        "0042": 3,
        "007": None,
        "7": None,
    }

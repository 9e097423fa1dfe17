"""What a storefront posts, from the Python side."""

import pickle
from datetime import datetime, timedelta

import polars as pl
import pytest
from importing import imported
from support import NO_FORECASTS, PLAIN_LISTS, START, copied_shop, monetary, orders, revenue

from regulars import RegularsError, Shop
from regulars.evaluate.experiments.orders import orders_since
from regulars.recommend.lists import ListRequest
from regulars.serving.service import service_of
from regulars.store.database.storefront.journal import ORDER, Journal, Posting

HISTORY = [("ann", "1001", 0, "A", 1, 10), ("bob", "1002", 1, "B", 1, 20), ("bob", "1003", 2, "C", 1, 5)]


@pytest.fixture
def shop_settings():
    return {**NO_FORECASTS, "recommend": {"method": "most-bought"}}


@copied_shop
def shop(shop):
    emails = ["ann@example.com", "bob@example.com", "bob@example.com"]
    shop.import_(orders(*HISTORY, email=emails, currency=["EUR"] * 3))


@copied_shop
def already_built(shop):
    """What is posted then lies over the build."""
    shop.build()


def posted(number="1004", day=3, **fields):
    line = {"product_id": "B", "quantity": 2, "unit_price": 20}
    return {
        "order_id": number,
        "customer_id": "ann",
        "ordered_at": START + timedelta(days=day),
        "lines": [line],
        **fields,
    }


def again(shop, customer):
    return sorted(shop.recommend(customer, goal="again")["product_id"])


def test_a_posted_order_is_in_lists_at_once_and_in_totals_after_the_next_build(shop):
    assert revenue(shop) == 35
    shop.post_orders([posted(), posted("1005", customer_id=0), posted("1006", customer_id="cy")])
    assert (again(shop, "ann"), again(shop, "cy"), revenue(shop)) == (["A", "B"], ["B"], 35)
    assert sorted(shop.recommend(all=True, goal="again").filter(customer_id="ann")["product_id"]) == [
        "A",
        "B",
    ]
    shop.build()
    assert (monetary(shop), revenue(shop)) == ({"ann": 50, "bob": 25, "cy": 40}, 155)
    assert "bought once" in shop.recommend("cy", n=1)["reason"].item()


@pytest.mark.parametrize("export_first", [False, True])
@pytest.mark.parametrize(
    "exported",
    [
        ("ann", "1004", 3, "B", 2, 20),
        ("ann", "#1004", 3.6, "B", 2, 20),  # in another time zone
        ("ann", "1004", 40, "B", 2, 20),
        ("ann@example.com", "1004", 3, "B", 2, 20),
        ("ann", "S-77", 3, "B", 2, 20),
    ],
)
def test_an_order_that_is_posted_and_exported_counts_once(shop, exported, export_first):
    steps = [lambda: shop.post_orders([posted()]), lambda: shop.import_(orders(exported))]
    for step in reversed(steps) if export_first else steps:
        step()
    shop.build()
    assert revenue(shop) == 75


def test_an_export_that_is_known_later_wins_until_it_is_undone(shop):
    shop.post_orders([posted(updated_at=START + timedelta(days=3))])
    shop.import_(orders(("ann", "1004", 3, "B", 2, 20), status=["cancelled"]))
    assert revenue(shop) == 35
    shop.undo()
    assert revenue(shop) == 75


@pytest.mark.parametrize(
    ("customer", "day", "product", "spent"),
    [
        ("ann", 3, "A", {"ann": 50, "bob": 25}),
        ("gid-7", 3, "A", {"ann": 10, "bob": 5, "gid-7": 40}),  # the storefront has ids of its own
        ("ann", 3, "B", {"ann": 50, "bob": 5}),  # and they may be the same as the exports' for others
        ("ann", 1, "A", {"ann": 50, "bob": 5}),
    ],
)
def test_a_recent_number_is_another_order_if_all_else_differs(
    shop, already_built, customer, day, product, spent
):
    lines = [{"product_id": product, "unit_price": 40}]
    counts = shop.post_orders([posted("1002", day, customer_id=customer, lines=lines)])
    assert counts["added"] == (spent["bob"] == 25) == ("B" in again(shop, "bob"))
    shop.build()
    assert monetary(shop) == spent


def test_an_old_number_of_another_customer_is_another_order(shop):
    shop.post_orders([posted("1002", day=300)])
    assert revenue(shop) == 75


@pytest.mark.parametrize("status", ["cancelled", "refunded"])
def test_posting_again_replaces_the_order(shop, already_built, status):
    shop.post_orders([posted()])
    assert again(shop, "ann") == ["A", "B"]
    assert shop.post_orders([posted(status=status)])["replaced"] == 1
    assert again(shop, "ann") == ["A"]
    shop.build()
    assert revenue(shop) == 35


def test_a_retry_without_a_time_keeps_the_first_time(shop):
    assert [shop.post_orders([posted(ordered_at=None)])["unchanged"] for _ in range(2)] == [0, 1]


def test_money_is_converted_and_a_currency_without_a_rate_is_refused_before_it_can_fail_a_build(shop):
    with pytest.raises(RegularsError, match="no ECB rate from AED"):
        shop.post_orders([posted(), posted("1005", currency="AED")])
    (shop.path / "regulars.toml").write_text("[rates]\nAED = 0.25")
    shop.post_orders([posted("1005", currency="aed")])
    assert revenue(shop) == 45


def test_a_new_id_with_a_known_email_is_that_customer(tmp_path):
    shop = Shop(tmp_path, settings={"recommend": {"method": "most-bought"}})
    shop.import_(
        orders(*HISTORY).with_columns(email=pl.col("customer_id") + "@example.com").drop("customer_id")
    )
    shop.build()
    shop.post_orders([posted(customer_id=77, email="Ann@example.com")])
    assert again(shop, 77) == again(shop, "ann@example.com") == ["A", "B"]
    assert orders_since(shop._snapshots.current(), START + timedelta(days=3))["customer_id"].to_list() == [
        "ann@example.com"
    ]
    shop.build()
    assert monetary(shop) == {"ann@example.com": 50, "bob@example.com": 25}
    assert again(shop, 77) == again(shop, "ann@example.com") == ["A", "B"]


def test_the_latest_word_on_stock_holds(shop):
    def offered():
        return sorted(shop.recommend()["product_id"])

    assert offered() == ["A", "B", "C"]
    shop.set_available({"A": False, "typo": True})
    assert offered() == ["B", "C"]
    shop.build()
    assert offered() == ["B", "C"]
    shop.import_(pl.DataFrame({"product_id": ["A"], "available": [True]}), kind="products")
    assert offered() == ["A", "B", "C"]
    shop.set_available({"A": False})
    assert offered() == ["B", "C"]


def test_forgetting_reaches_what_was_posted(shop):
    shop.post_orders([posted(customer_id="zq-77", email="zelda@example.com", customer_name="Zelda Quux")])
    shop.post_events([{"id": "1", "event": "view", "customer_id": "zq-77", "product_id": "A"}])
    shop.build()
    assert [row["kind"] for row in shop.customer_data("zelda@example.com")["posted"]] == ["order", "view"]
    assert shop.forget("zelda@example.com").removed == {"posted": 2}
    assert shop.post_orders([posted(customer_id="new", email="zelda@example.com")])["dropped"] == 1
    stored = b"".join(path.read_bytes() for path in shop.path.rglob("*") if path.is_file()).lower()
    assert (b"zelda" in stored, b"zq-77" in stored, revenue(shop)) == (False, False, 35)


@pytest.mark.parametrize("customer", [None, "web-7"])
def test_a_forgotten_order_does_not_return_as_its_posted_copy(shop, customer):
    shop.post_orders([posted("#1001", day=0.2, customer_id=customer), posted("1005", customer_id="cy")])
    shop.forget("ann")
    assert revenue(shop) == 65


def test_an_export_need_not_name_the_store_that_was_posted(shop):
    assert shop.post_orders([posted("1001", day=0.2, source="web")])["replaced"] == 1
    assert revenue(shop) == 65


def test_stock_posted_in_small_letters_outlasts_a_build(shop):
    shop.set_available({"a": False})
    assert sorted(shop.recommend()["product_id"]) == ["B", "C"]


def test_blanks_are_guests_and_an_order_too_large_to_add_up_is_refused(shop):
    with pytest.raises(RegularsError, match="at most 10,000,000,000"):
        shop.post_orders([posted(lines=[{"product_id": "B", "unit_price": 1e10}] * 2)])
    shop.post_orders([posted(customer_id="N/A")])
    assert sorted(monetary(shop)) == ["ann", "bob"]


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize("status", ["refunded", "cancelled"])
def test_a_number_and_a_status_take_back_an_exported_order(shop, status, built):
    if built:
        shop.build()
    counts = shop.post_orders([{"order_id": "#1002", "status": status}])
    assert (counts["added"], counts["replaced"], again(shop, "bob")) == (0, 1, ["C"])
    assert shop.post_orders([{"order_id": "#1002", "status": status}])["unchanged"] == 1
    shop.build()
    assert (revenue(shop), monetary(shop)) == (15, {"ann": 10, "bob": 5})


def test_taking_back_waits_for_an_export_that_is_older(shop):
    assert shop.post_orders([{"order_id": "1004", "status": "refunded"}])["added"] == 1
    shop.import_(orders(("ann", "1004", 3, "B", 2, 20)))
    assert revenue(shop) == 35


def test_a_new_order_needs_lines_and_cannot_have_more_refunded_than_sold(shop):
    with pytest.raises(RegularsError, match="needs lines"):
        shop.post_orders([{"order_id": "1004"}])
    with pytest.raises(RegularsError, match="more refunded than"):
        shop.post_orders([posted(lines=[{"product_id": "B", "unit_price": 5, "refunded_quantity": 2}])])


@pytest.mark.parametrize(
    ("of_line", "of_order", "spent", "units", "kept"),
    [
        ({"refunded_quantity": 1}, None, 30, 2, ["B", "C"]),
        ({"refunded_quantity": 1, "refund": 15}, None, 35, 2, ["B", "C"]),
        ({"refunded_quantity": 2}, None, 10, 1, ["C"]),
        ({"refund": 5}, None, 45, 3, ["B", "C"]),
        ({"refund": 40}, None, 10, 1, ["C"]),
        ({}, 10, 40, 3, ["B", "C"]),
        ({"refunded_quantity": 1}, 26, 24, 2, ["B", "C"]),
    ],
)
def test_partial_refunds(shop, already_built, of_line, of_order, spent, units, kept):
    lines = [
        {"product_id": "B", "quantity": 2, "unit_price": 20, **of_line},
        {"product_id": "C", "unit_price": 10},
    ]
    shop.post_orders([posted(customer_id="cy", lines=lines, order_refund=of_order)])
    assert again(shop, "cy") == kept
    shop.build()
    assert shop.customers().filter(customer_id="cy").select("monetary", "quantity").row(0) == (spent, units)


def test_a_refund_alone_amends_a_posted_or_an_exported_order_on_its_own_day(shop):
    shop.post_orders([posted()])
    later = START + timedelta(days=40)
    shop.post_orders(
        [{"order_id": number, "order_refund": 4, "refunded_at": later} for number in ("1002", "1004")]
    )
    assert monetary(shop) == {"ann": 46, "bob": 21}
    assert shop.sales()["refunds_issued"].to_list() == [0, 8]


def test_an_exported_order_posted_again_and_a_true_second_one_each_count_once(shop, already_built):
    same_goods = [{"product_id": "A", "unit_price": 10}]
    shop.post_orders([posted("1002", day=1, customer_id=None), posted("1004", day=0.1, lines=same_goods)])
    live = [shop.recommend(customer, n=1)["reason"].item() for customer in ("ann", "bob")]
    shop.build()
    assert live == [shop.recommend(customer, n=1)["reason"].item() for customer in ("ann", "bob")]
    assert monetary(shop) == {"ann": 20, "bob": 45}


def test_an_older_posting_does_not_replace_a_newer_one(shop):
    shop.post_orders([posted(status="refunded", updated_at=START + timedelta(days=5))])
    assert shop.post_orders([posted(updated_at=START + timedelta(days=4))])["unchanged"] == 1
    assert revenue(shop) == 35


def test_a_posting_at_checkout_and_its_retry_yield_to_the_export_that_ends_with_that_order(shop):
    at = datetime.now().replace(microsecond=0) - timedelta(minutes=5)
    for _ in range(2):
        shop.post_orders([posted(ordered_at=at)])
    shop.import_(orders(("ann", "1004", 0, "B", 1, 20)).with_columns(ordered_at=at))
    assert revenue(shop) == 55
    shop.post_orders([posted(ordered_at=at, country="DE")])
    shop.build()
    assert revenue(shop) == 75


def test_a_posting_of_an_earlier_release_yields_to_an_export_imported_later(shop):
    line = {"product_id": "B", "quantity": 2.0, "unit_price": 20.0, "line_total": 40.0}
    body = {"order_id": "1004", "lines": [line], "customer_id": "ann", "status": "placed", "source": ""}
    held = Posting(ORDER, "\n1004", "ann", START + timedelta(days=3), body | {"currency": "EUR"})
    Journal(shop._folder.manifest).add([held], datetime.now())
    assert shop.post_orders([posted()])["unchanged"] == 1
    assert revenue(shop) == 75
    shop.import_(orders(("ann", "1004", 3, "B", 1, 20)))
    assert revenue(shop) == 55


@pytest.mark.parametrize("numbers", [["5550001"], ["5550001", "#1001"]])
def test_an_order_posted_under_shopifys_id_counts_once(tmp_path, numbers):
    shop = Shop(tmp_path / "shop", settings=PLAIN_LISTS)
    header = "Name,Id,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku"
    imported(shop, f"{header}\n#1001,5550001,ann@example.com,paid,2024-01-04 10:00:00,1,Bag,20,B\n")
    shop.build()
    counts = shop.post_orders(
        posted(number, day=3.1, customer_id=77, email="ann@example.com") for number in numbers
    )
    assert (counts["added"], counts["replaced"]) == (0, len(numbers))
    assert orders_since(shop._snapshots.current(), START)["revenue"].to_list() == [40]
    shop.build()
    assert revenue(shop) == 40


@pytest.mark.parametrize(("status", "total"), [("placed", 55), ("refunded", 35), ("cancelled", 35)])
@pytest.mark.parametrize("returned_on", [3.1, 8])
def test_an_exported_return_stays_with_its_order_when_that_is_posted_again(shop, returned_on, status, total):
    shop.import_(orders(("ann", "1004", 3, "B", 3, 20), ("ann", "1004", returned_on, "B", -1, 20)))
    shop.post_orders([posted(status=status)])
    assert revenue(shop) == total


def test_forgetting_takes_the_exported_guest_copy_of_their_posted_order(shop):
    shop.import_(orders((None, "1004", 3, "B", 2, 20)))
    shop.post_orders([posted(customer_id="cy")])
    assert monetary(shop)["cy"] == 40
    shop.forget("cy")
    assert revenue(shop) == 35


def test_a_clusters_worker_gets_the_same_live_lists(shop, already_built):
    shop.post_orders([posted(), {"order_id": "1002", "status": "refunded"}])
    worker = pickle.loads(pickle.dumps(service_of(shop._snapshots.current())))
    lists = worker.for_customers(pl.Series(["ann", "bob"]), ListRequest(goal="again"), None)
    assert sorted(lists.select("customer_id", "product_id").rows()) == [
        ("ann", "A"),
        ("ann", "B"),
        ("bob", "C"),
    ]


@pytest.mark.parametrize(
    ("change", "total"),
    [({"status": "refunded"}, 26), ({"status": "cancelled"}, 26), ({"order_refund": 4}, 32)],
)
def test_a_later_export_without_statuses_or_refunds_brings_no_sale_back(shop, change, total):
    shop.post_orders([{"order_id": "1001", "updated_at": START + timedelta(days=3), **change}])
    shop.import_(orders(*HISTORY, ("cy", "1009", 9, "A", 1, 1)))
    assert revenue(shop) == total


@pytest.mark.parametrize("numbers", [{}, {"order_id": ["WEB-7", "WEB-8"]}])
def test_a_posted_order_counts_once_beside_an_export_without_times(tmp_path, numbers):
    shop = Shop(tmp_path / "dated", settings=PLAIN_LISTS)
    lines = {"customer_id": ["ann", "bob"], "product_id": "B", "quantity": [2, 1], "unit_price": [20, 10]}
    shop.import_(pl.DataFrame({"ordered_at": ["2024-03-01", "2024-03-02"], **lines, **numbers}))
    shop.post_orders([posted(ordered_at=datetime(2024, 3, 1, 9))])
    assert revenue(shop) == 50

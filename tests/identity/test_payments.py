from itertools import permutations

import pytest
from support import NO_MODELS, monetary, revenue

from regulars import Shop
from regulars.errors import QuestionError

ORDERS = (
    "Order Number,Order Date,Email,SKU,Quantity,Price,Shipping,Order Total,Order Refund,Payment Reference"
)
PAYPAL = (
    "Date,Time,Type,Currency,Gross,From Email Address,To Email Address,Transaction ID,Invoice Number,"
    "Reference Txn ID"
)
STRIPE = "id,Created date (UTC),Amount,Amount Refunded,Currency,Status,Description,Customer Email"
ANN, BOB = "ann@example.com", "bob@example.com"


@pytest.fixture
def shop_settings():
    return {**NO_MODELS, "currency": "USD"}


@pytest.fixture
def file(tmp_path):
    def file(*lines):
        path = tmp_path / f"{len(list(tmp_path.glob('*.csv')))}.csv"
        path.write_text("\n".join([*lines, ""]))
        return path

    return file


def export(file, refund=0):
    return file(
        ORDERS,
        f"1001,2024-03-01 10:00:00,{ANN},MUG,2,30,10,110,{refund},ch_0000000001",
        f"1001,2024-03-01 10:00:00,{ANN},TEA,1,40,10,110,{refund},ch_0000000001",
        f"1002,2024-03-02 10:00:00,{BOB},TEA,1,40,0,40,0,",
    )


def paypal(at, gross, email=ANN, invoice="", id="T1", of=""):
    type_, emails = (
        ("Website Payment", f"{email},shop@x.com") if gross > 0 else ("Payment Refund", f"shop@x.com,{email}")
    )
    return f"2024-{at.replace(' ', ',')}:00,{type_},USD,{gross:.2f},{emails},{id},{invoice},{of}"


def orders_and_revenue(shop):
    return shop.sales("month")["orders"].sum(), revenue(shop)


@pytest.mark.parametrize(
    "report",
    [
        (
            PAYPAL,
            paypal("03-04 09:00", 110, "o@x.com", "WC-1001"),
            paypal("03-20 09:00", -20, "o@x.com", "", "T2", "T1"),
        ),
        (PAYPAL, paypal("03-01 03:02", 110), paypal("03-20 09:00", -20, id="T2")),
        (PAYPAL, paypal("03-20 09:00", -20, invoice="1001")),
        (STRIPE, "ch_0000000001,2024-03-09 10:00:00,110.00,20.00,usd,Paid,,"),
        (STRIPE, "ch_9,2024-03-02 01:00:00,110.00,20.00,usd,Paid,My shop - Order #1001,"),
    ],
    ids=["invoice", "customer and amount", "only the refund", "payment reference", "description"],
)
def test_an_order_and_its_refund_count_once_in_any_order(tmp_path, shop_settings, file, report):
    files = export(file), file(*report)
    for number, calls in enumerate([[files[:1], files[1:]], [files[1:], files[:1], files[1:]], [files]]):
        shop = Shop(tmp_path / str(number), settings=shop_settings)
        for call in calls:
            shop.import_(*call)
        assert (orders_and_revenue(shop), monetary(shop)) == ((2, 120), {ANN: 80, BOB: 40})
        assert dict(shop.sales("product").select("product_id", "net_revenue").rows()) == {
            "MUG": 48,
            "TEA": 72,
        }


@pytest.mark.parametrize(
    ("exported", "reported", "left"), [(20, 20, 80), (20, 50, 50), (50, 20, 50), (0, 110, 0), (0, 10, 100)]
)
def test_only_what_the_export_does_not_know_of_a_refund_comes_off(shop, file, exported, reported, left):
    shop.import_(export(file, exported))
    shop.import_(file(PAYPAL, paypal("03-01 10:01", 110), paypal("03-20 09:00", -reported, id="T2", of="T1")))
    assert revenue(shop) == left + 40


def test_amazons_orders_returns_and_transactions_in_any_order(tmp_path, shop_settings, file):
    number = "111-0000001-0000001"
    files = [
        file(
            "amazon-order-id,purchase-date,sku,quantity,currency,item-price",
            f"{number},2024-05-01T10:00:00+00:00,LAMP,3,USD,60.00",
            f"{number},2024-05-01T10:00:00+00:00,RUG,1,USD,50.00",
        ),
        file(
            "date/time,type,order id,sku,quantity,marketplace,product sales,total",
            f'"May 3, 2024 1:00:00 AM PDT",Order,{number},LAMP,3,amazon.com,60.00,51.00',
            f'"May 19, 2024 1:00:00 AM PDT",Order,{number},RUG,1,amazon.com,50.00,42.00',
            f'"May 20, 2024 1:00:00 AM PDT",Refund,{number},LAMP,2,amazon.com,-40.00,-34.00',
        ),
        file(
            "Order ID,ASIN,Return request date,Merchant SKU,Return quantity",
            f"{number},B1,10-May-2024,LAMP,1",
        ),
    ]
    for at, order in enumerate(permutations(files)):
        shop = Shop(tmp_path / str(at), settings=shop_settings)
        for path in order:
            shop.import_(path)
        assert dict(shop.sales("product").select("product_id", "net_revenue").rows()) == {
            "LAMP": 20,
            "RUG": 50,
        }
        assert orders_and_revenue(shop) == (1, 70)


def test_a_payment_of_its_own_counts_and_undo_brings_a_matched_one_back(shop, file):
    shop.import_(file(PAYPAL, paypal("03-01 10:01", 110), paypal("03-01 18:00", 110, id="T2")))
    account = shop.import_(export(file))
    assert (account.orders_added, account.orders_replaced, orders_and_revenue(shop)) == (1, 1, (3, 250))
    assert account.money_changed == -10
    shop.undo()
    assert orders_and_revenue(shop) == (2, 220)


@pytest.mark.parametrize(("answer", "net"), [("replace", 140), ("add", 250)])
def test_what_the_data_cannot_tell_is_asked_once(shop, file, answer, net):
    shop.import_(export(file))
    report = file(STRIPE, "ch_7,2024-03-01 15:00:00,110.00,0,usd,Paid,,")
    with pytest.raises(QuestionError) as asked:
        shop.import_(report)
    assert (asked.value.option, asked.value.choices, revenue(shop)) == ("repeats", ("replace", "add"), 140)
    shop.import_(report, repeats=answer)
    shop.import_(export(file))
    assert revenue(shop) == net


def test_a_refund_that_names_nothing_is_of_the_only_sale_with_its_amount(shop, file):
    shop.import_(export(file, 110))
    balance = "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)"
    shop.import_(file(balance, "txn_2,refund,re_1,-110.00,0.00,-110.00,usd,2024-03-05 10:00"))
    assert revenue(shop) == 40


def test_stripes_two_exports_count_a_charge_and_its_refund_once(shop, file):
    shop.import_(file(STRIPE, f"ch_0000000001,2024-03-01 10:00:05,110.00,20.00,usd,Paid,,{ANN}"))
    shop.import_(
        file(
            "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC)",
            "txn_1,charge,ch_0000000001,110.00,3.00,107.00,usd,2024-03-01 10:00",
            "txn_2,refund,ch_0000000001,-20.00,0.00,-20.00,usd,2024-03-05 10:00",
        )
    )
    assert orders_and_revenue(shop) == (1, 90)
    shop.import_(export(file))
    assert orders_and_revenue(shop) == (2, 120)


@pytest.mark.parametrize("posts_first", [True, False])
@pytest.mark.parametrize("description", ["Order 1001", ""])
def test_a_posted_order_stands_against_its_payment(shop, file, posts_first, description):
    lines = [{"product_id": "MUG", "quantity": 2, "unit_price": 50}]
    order = {"order_id": "1001", "email": ANN, "ordered_at": "2024-03-01T10:00:00", "lines": lines}
    report = file(STRIPE, f"ch_1,2024-03-01 10:00:30,110.00,20.00,usd,Paid,{description},{ANN}")
    shop.import_(file(ORDERS, f"900,2024-02-28 10:00:00,{BOB},MUG,1,40,0,40,0,"))
    steps = [lambda: shop.post_orders([order]), lambda: shop.import_(report)]
    for step in steps if posts_first else steps[::-1]:
        step()
    assert shop.sales("product").select("product_id", "net_revenue").rows() == [("MUG", 120)]
    assert (orders_and_revenue(shop), monetary(shop)) == ((2, 120), {ANN: 80, BOB: 40})


def test_forgetting_a_customer_takes_their_payment_under_another_email(shop, file):
    report = file(PAYPAL, paypal("03-01 10:01", 110, "other@x.com", "1001"))
    shop.import_(export(file), report)
    shop.forget(ANN)
    shop.import_(export(file), report)
    assert monetary(shop) == {BOB: 40}

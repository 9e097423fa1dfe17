import polars as pl
import pytest
from importing import noted_options
from support import monetary, revenue

from regulars import RegularsError


@pytest.fixture
def load(shop, tmp_path):
    """Imports rows that begin with their order's number, all of one customer and day."""

    def load(header, *rows, **options):
        path = tmp_path / "orders.csv"
        lines = [f"Customer,Date,Order,{header}", *(f"ann,2024-03-01,{row}" for row in rows)]
        path.write_text("\n".join(lines), encoding="utf-8")
        return shop.import_(path, **options)

    return load


def by_product(shop):
    return dict(shop.sales("product").select("product_id", "net_revenue").rows())


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Price,Discount", "10,4", 16),
        ("Price,Discount", "10,-4", 16),
        ("Price,Discount", "10,25%", 15),
        ("Price,Discount (%)", "10,25", 15),
        ("Price,Discount rate", "10,0.25", 15),
        ("Price,Discount,Discount rate", "10,4,", 16),
        ("Line total,Discount", "16,4", 16),
        ("Sales,Discount", "16,0.2", 16),
        ("Price,Line total,Discount", "10,16,4", 16),
        ("Price,Line total,Discount", "10,20,4", 16),
        ("Price,Tax", "10,4", 20),
        ("Price incl. VAT,VAT", "12,4", 20),
        ("Price,Line total,Tax", "10,24,4", 20),
        ("Price,Line total,Tax,Discount", "10,18,3,5", 15),
        ("Price incl. VAT,Line total incl. VAT,VAT", "12,24,4", 20),
        ("Price,Refund", "10,5", 15),
        ("Price,Refund", "10,-5", 15),
        ("Price,Shipping,Refund", "10,5,5", 20),
        ("Price,Shipping,Order tax,Order total,Refund", "10,5,5,30,6", 20),
        ("Price incl. VAT,VAT,Refund", "12,4,12", 10),
    ],
)
def test_two_units_of_a_line(shop, load, header, row, expected):
    load(f"SKU,Quantity,{header}", f"1,M,2,{row}")
    assert revenue(shop) == expected


@pytest.mark.parametrize(
    ("header", "figures", "expected"),
    [
        ("Order discount", "10", (16, 24)),
        ("Order subtotal", "40", (16, 24)),
        ("Order subtotal,Order discount", "40,10", (16, 24)),
        ("Order subtotal,Order discount", "50,10", (16, 24)),
        ("Order discount,Shipping,Order total", "10,5,45", (16, 24)),
        ("Order discount,Shipping,Order total", "10,5,55", (20, 30)),
        ("Order tax,Order total", "10,60", (20, 30)),
        ("Order tax,Order total", "10,50", (16, 24)),
        ("Order refund", "10", (16, 24)),
        ("Order refund", "55", (0, 0)),
        ("Order refund,Order tax,Order total", "12,10,60", (16, 24)),
    ],
)
@pytest.mark.parametrize("repeated", [True, False])
def test_an_orders_figures_are_spread_by_value(shop, load, header, figures, expected, repeated):
    again = figures if repeated else "," * figures.count(",")
    load(f"SKU,Quantity,Price,{header}", f"1,M,2,10,{figures}", f"1,P,1,30,{again}")
    assert by_product(shop) == dict(zip("MP", expected, strict=True))


def test_spreading_loses_nothing_and_leaves_postage_alone(shop, load):
    rows = [f"{order},{sku},1,3.33,1.00" for order in range(300) for sku in ("A", "B", "C", "Postage")]
    load("SKU,Quantity,Price,Order discount", *rows)
    assert revenue(shop) == 2697  # 300 times 8.99
    assert shop.sales()["charges"].sum() == 999


def test_a_discount_larger_than_its_line_is_the_orders(shop, load):
    load("SKU,Quantity,Price,Discount", "1,M,1,10,20", "1,P,1,30,")
    assert by_product(shop) == {"M": 5, "P": 15}


def test_a_lines_refund_with_its_tax_does_not_touch_other_lines(shop, load):
    load("SKU,Quantity,Price,Tax,Refund", "1,M,1,10,2,12", "1,P,1,30,6,0")
    assert by_product(shop) == {"M": 0, "P": 30}


@pytest.mark.parametrize("rows", [["1,M,1,10,returned,10"], ["1,M,1,10,,10", "1,M,-1,10,,10"]])
def test_an_orders_refund_is_not_added_to_the_returns_that_it_paid_for(shop, load, rows):
    load("SKU,Quantity,Price,Line status,Order refund", *rows, "1,P,1,30,shipped,10")
    assert by_product(shop) == {"M": 0, "P": 30}


def test_the_assumption_on_tax_is_told_and_can_be_overruled(shop, load):
    file = ("SKU,Quantity,Price,Tax", "1,M,2,12,4")
    assert noted_options(load(*file)) == {"tax_included": (True,)}
    load(*file, tax_included=True)
    assert revenue(shop) == 20


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Order total", "125", 125),
        ("Order total,Shipping,Order tax", "125,5,20", 100),
        ("Order total,Shipping,Tax", "125,5,20", 100),
        ("Total,Shipping,Tax,Discount", "125,5,20,7", 100),
        ("Order subtotal,Order discount", "110,10", 100),
        ("Order subtotal,Order total,Order tax", "110,120,20", 100),
        ("Order total,Tax,Refund", "120,20,60", 50),
    ],
)
def test_order_totals_only(shop, load, header, row, expected):
    load(header, f"1,{row}")
    assert monetary(shop) == {"ann": expected}


def test_a_negative_total_under_the_sales_number_is_a_refund(shop, load):
    load("Order total", "1,100", "1,-30")
    assert monetary(shop) == {"ann": 70}


def test_lines_without_prices_share_the_total_by_units(shop, load):
    load("SKU,Quantity,Order total", "1,M,3,100", "1,P,1,100")
    assert by_product(shop) == {"M": 75, "P": 25}


STATUSES = {
    "sale": "Completed; pending; partially_refunded; PartiallyRefunded; Refund requested; Refund declined; "
    "Return cancelled; Awaiting return; Failed delivery; not cancelled; teilweise erstattet; livré; 交易成功",
    "refunded": "Refunded; wc-refunded; Returned (no receipt); Erstattet; Remboursée; Reembolsado; 已退款",
    "cancelled": "Canceled; VOID; Cancelled at customer request; Cancelled - not paid; Storniert; Annulée; "
    "Cancelado; 交易关闭",
    "failed or never paid": "failed; PaymentFailed; Fehlgeschlagen; Échouée; Rechazado; 支付失败",
}


@pytest.mark.parametrize("meaning", STATUSES)
def test_statuses(shop, load, meaning):
    words = STATUSES[meaning].split("; ")
    load("SKU,Price,Status", "0,M,7,paid", *(f"{n},P,10,{word}" for n, word in enumerate(words, 1)))
    assert revenue(shop) == 7 + 10 * len(words) * (meaning == "sale")
    set_aside = 0 if meaning in ("sale", "refunded") else len(words)
    assert shop.set_aside()["reason"].to_list() == [meaning] * set_aside


@pytest.mark.parametrize(
    ("sale", "credit"),
    [("paid", "cancelled"), ("cancelled", "cancelled"), ("cancelled", "refunded"), ("refunded", "refunded")],
)
def test_a_sale_with_a_status_and_a_negative_line_is_undone_once(shop, load, sale, credit):
    load("SKU,Quantity,Price,Status", "1,M,1,7,paid", f"2,M,1,10,{sale}", f"2,M,-1,10,{credit}")
    assert monetary(shop) == {"ann": 7}
    assert revenue(shop) == 7


def twice(line):
    return [f"{order},{sku},{line}" for order in (1, 2, 3) for sku in "MP"]


@pytest.mark.parametrize(
    ("header", "rows", "answers"),
    [
        ("SKU,Quantity,Price,Discount", ["1,M,2,10,0.25"], {"discount": 19.75, "discount_rate": 15}),
        ("SKU,Quantity,Total", twice("1,10"), {"line_total": 60, "order_total": 30}),
        ("SKU,Quantity,Price,Discount", twice("1,10,2"), {"discount": 48, "order_discount": 54}),
        ("SKU,Quantity,Price,Refund", twice("1,10,2"), {"refund": 48, "order_refund": 54}),
        ("SKU,Price,Amount", ["1,M,10,3"], {"line_total": 3, "quantity": 30}),
    ],
)
def test_an_ambiguous_column_is_asked_about(shop, load, header, rows, answers):
    column = header.rpartition(",")[2]
    with pytest.raises(RegularsError) as question:
        load(header, *rows)
    assert (question.value.kind, question.value.option) == ("question", "map")
    assert question.value.choices == tuple({field: column} for field in answers)
    for field, expected in answers.items():
        load(header, *rows, map={field: column})
        assert revenue(shop) == expected


def test_a_list_of_returns_takes_back_units_or_whole_orders(shop, load):
    load("SKU,Quantity,Price", "1,M,3,10", "1,P,1,30", "2,P,2,30")
    returns = pl.DataFrame({"order_id": ["1", "2"], "product_id": ["M", None], "quantity": [1, None]})
    for _ in range(2):
        shop.import_(returns, kind="returns")
        assert by_product(shop) == {"M": 20, "P": 30}


def test_orders_that_await_payment_are_no_sales(shop, load):
    words = ["Awaiting payment", "pending_payment", "PaymentPending", "Unpaid", "Awaiting bank wire payment"]
    words += ["Zahlung ausstehend", "En attente de paiement", "Pendiente de pago", "Aguardando pagamento"]
    words += ["In attesa di pagamento", "待付款", "Chờ thanh toán"]
    sales = ["Paid", "Awaiting shipment", "Awaiting Cash On Delivery validation", "Shipped, unpaid"]
    load("SKU,Price,Status", *(f'{n},P,10,"{word}"' for n, word in enumerate([*sales, *words])))
    assert revenue(shop) == 10 * len(sales)


@pytest.mark.parametrize(
    ("cells", "is_sale"),
    [
        ("pending,Bank transfer,new", False),
        ("pending,,new", False),
        ("unpaid,Nachnahme,new", True),
        ("pending,COD,new", True),
        ("unpaid,Invoice,shipped", True),
    ],
)
def test_an_unpaid_order_is_a_sale_if_paid_on_delivery_or_shipped(shop, load, cells, is_sale):
    load("SKU,Price,Payment status,Payment method,Status", "1,M,7,paid,card,new", f"2,P,10,{cells}")
    assert revenue(shop) == 7 + 10 * is_sale


def test_totals_without_numbers_add_up_within_a_day(shop, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("Customer,Date,Order total,Shipping,Tip\nann,2024-03-01,27,5,2\nann,2024-03-01,35,5,0\n")
    shop.import_(path)
    assert monetary(shop) == {"ann": 50}

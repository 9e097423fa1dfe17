import csv
import re

import pytest
from support import monetary, revenue

from regulars.errors import QuestionError

HEADER = (
    'ID,"Purchase Date","Bill-to Name","Grand Total (Base)","Grand Total (Purchased)",Status,"Customer Email",'
    '"Customer Group",Subtotal,"Shipping and Handling","Customer Name","Total Refunded"'
)


def order(number, status, total, *, purchased=None, refunded="", email="ann@example.com"):
    """Goods of 100 before any discount, and shipping of 10."""
    return (
        f'00000000{number},"Jan 5, 2024 03:04:05 PM",Ann Example,{total},{purchased or total},{status},{email},'
        f"NOT LOGGED IN,100.0000,10.0000,Guest,{refunded}"
    )


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        pytest.param(order(1, "complete", "132.0000"), 100, id="tax"),
        pytest.param(order(1, "pending", "90.0000"), 80, id="discount"),
        pytest.param(order(1, "complete", "132.0000", refunded="24.0000"), 80, id="refund with 20% tax"),
        pytest.param(order(1, "complete", "110.0000", purchased=220, refunded=50), 75, id="foreign refund"),
        pytest.param(order(1, "closed", "110.0000", refunded="110.0000"), 0, id="closed"),
        pytest.param(order(1, "canceled", "110.0000"), 0, id="cancelled"),
        pytest.param(order(1, "PayPal Canceled Reversal", "110.0000"), 100, id="a reversal called off"),
        pytest.param(order(1, "Pending Payment", "110.0000"), 0, id="never paid"),
    ],
)
def test_an_order_counts_with_its_goods(shop, export, row, expected):
    account = shop.import_(export(HEADER, row, order(2, "processing", "110.0000", email="bob@example.com")))
    assert account.files[0].preset == "Magento order grid"
    assert revenue(shop) == 100 + expected
    assert monetary(shop).get("ann@example.com", 0) == expected


def test_it_is_not_joined_to_another_shops_lines_with_the_same_numbers(shop, export):
    other = export(
        "order_id,date,email,sku,price", "000000001,2024-02-01,bob@example.com,M,7", name="other.csv"
    )
    shop.import_(export(HEADER, order(1, "complete", "110.0000")), other)
    assert monetary(shop) == {"ann@example.com": 100, "bob@example.com": 7}


@pytest.mark.parametrize(("column", "value"), [("Tax Amount", 18), ("Discount Amount", -20)])
def test_a_further_column_tells_tax_from_discount(shop, export, column, value):
    shop.import_(export(f"{HEADER},{column}", f"{order(1, 'complete', '108.0000')},{value}"))
    assert revenue(shop) == 80


def test_a_total_that_may_hold_both_tax_and_a_discount_is_asked_about_once(shop, export):
    path = export(HEADER, order(1, "complete", "108.0000"), order(2, "complete", "132.0000"))
    with pytest.raises(QuestionError, match="row 2") as asked:
        shop.import_(path)
    assert {"order_tax": ""} in asked.value.choices
    shop.import_(path, map={"order_tax": ""})
    shop.import_(export(HEADER, order(3, "complete", "108.0000"), name="next.csv"))
    assert revenue(shop) == 98 + 100 + 98


def with_decimal_commas(*rows):
    """As a German spreadsheet saves them."""
    cells = csv.reader([HEADER, *rows])
    return [";".join(re.sub(r"^([0-9]+)\.([0-9]{2})00$", r"\1,\2", cell) for cell in row) for row in cells]


def test_decimal_commas_change_neither_a_foreign_refund_nor_the_question(shop, export):
    foreign = order(1, "complete", "110.0000", purchased="220.0000", refunded="50.5000")
    shop.import_(export(*with_decimal_commas(foreign, order(2, "complete", "110.0000", refunded="5.5000"))))
    assert revenue(shop) == 200 - 25.25 - 5.5
    doubtful = with_decimal_commas(order(3, "complete", "108.0000"), order(4, "complete", "132.0000"))
    with pytest.raises(QuestionError, match="row 2"):
        shop.import_(export(*doubtful, name="next.csv"))

import csv
import io
import zipfile
from collections import Counter
from decimal import Decimal
from itertools import permutations

import pytest
from support import monetary, public_file, revenue

from regulars import RegularsError

LINES = (
    "id,order_id,sku,quantity,price\n1,1,M,2,10\n2,1,P,1,30\n3,2,M,1,10\n4,3,P,1,30\n5,4,P,1,30\n6,9,M,1,10"
)
ORDERS = """id,customer_id,order_date,status,discount
1,a1,2024-03-01,shipped,5
2,a2,2024-03-02,shipped,0
3,b1,2024-03-03,cancelled,0
4,b2,2024-03-04,shipped,0
5,b2,2024-03-05,shipped,0"""
CUSTOMERS = """customer_id,customer_unique_id,email
a1,ann,ann@example.com
a2,ann,ann@example.com
b1,bob,bob@example.com
b2,bob,bob@example.com"""


@pytest.fixture
def write(tmp_path):
    def write(**tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return [tmp_path / f"{name}.csv" for name in tables]

    return write


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_lines_orders_and_customers_in_any_order(shop, write, order):
    files = write(lines=LINES, orders=ORDERS, customers=CUSTOMERS)
    shop.import_(*(files[at] for at in order))
    assert monetary(shop) == {"ann": 55, "bob": 30}
    assert set(shop.customers()["email"]) == {"ann@example.com", "bob@example.com"}


def test_every_row_of_every_table_is_accounted_for(shop, write):
    account = shop.import_(*write(lines=LINES, orders=ORDERS))
    assert [file.rows for file in account.files] == [6, 5]
    assert sorted(shop.set_aside().select("file", "row", "reason").rows()) == [
        ("lines.csv", 5, "cancelled"),
        ("lines.csv", 7, "no date"),
        ("orders.csv", 6, "order without lines"),
    ]


def test_an_orders_total_is_not_each_lines(shop, write):
    orders = "order_id,customer_id,order_date,total\n1,ann,2024-03-01,90.00"
    shop.import_(*write(lines="order_id,sku,quantity\n1,M,2\n1,P,1", orders=orders))
    assert dict(shop.sales("product").select("product_id", "net_revenue").rows()) == {"M": 60, "P": 30}


def test_later_tables_replace_an_order_that_was_cancelled(shop, write):
    shop.import_(*write(lines=LINES, orders=ORDERS))
    account = shop.import_(*write(lines=LINES, orders=ORDERS.replace("shipped,5", "cancelled,5")))
    assert (account.orders_replaced, account.orders_unchanged, revenue(shop)) == (1, 3, 40)


def test_a_file_with_other_orders_is_left_out_of_the_join(shop, write):
    other = "order_id,customer_id,order_date,sku,price\n77,cy,2024-03-01,M,12"
    account = shop.import_(*write(lines=LINES, orders=ORDERS, other=other))
    assert not any("Joined" in note for note in account.files[2].notes)
    assert monetary(shop)["cy"] == 12


def test_an_order_that_is_listed_twice_with_different_values_is_refused(shop, write):
    with pytest.raises(RegularsError, match=r"orders\.csv, row 7: order 1 is there twice"):
        shop.import_(*write(lines=LINES, orders=f"{ORDERS}\n1,b1,2024-03-09,shipped,0"))


def test_olist(shop):
    path = public_file("olist-sample.zip")

    def table(name):
        with zipfile.ZipFile(path) as archive:
            return csv.DictReader(io.StringIO(archive.read(f"olist_{name}_dataset.csv").decode()))

    person = {row["customer_id"]: row["customer_unique_id"] for row in table("customers")}
    sold = [row for row in table("orders") if row["order_status"] not in ("canceled", "unavailable")]
    buyer = {row["order_id"]: person[row["customer_id"]] for row in sold}
    spent = Counter()
    for line in table("order_items"):
        if line["order_id"] in buyer:
            spent[buyer[line["order_id"]]] += Decimal(line["price"])

    shop.import_(path)
    assert revenue(shop) == float(spent.total())
    assert monetary(shop) == {customer: float(amount) for customer, amount in spent.items()}

"""Columns are found by their headers' words and their values."""

import polars as pl
import pytest
from importing import CLEAN, CLEAN_LINES, HEADER, ROWS, imported, lines, question, refusal, saved

from regulars.ingest.mapping.recognition import find_columns
from regulars.ingest.mapping.sample import Sample
from regulars.ingest.readers.table import Table, numbered

VALUES = {
    "order_id": ["1001", "1001", "1002"],
    "ordered_at": ["2024-01-05", "2024-01-05", "2024-01-19"],
    "customer_id": ["C1", "C1", "C2"],
    "email": ["a@example.com", "a@example.com", "b@example.com"],
    "product_id": ["M1", "T1", "M1"],
    "product_name": ["Mug", "Tent", "Mug"],
    "quantity": ["2", "1", "1"],
    "unit_price": ["7.50", "99.00", "7.50"],
}
RIGHT = {
    "order_id": "Order Ref No; txn_id; Web order number; Nr ordine; Bestelnummer; Numer zamówienia; 注文番号",
    "ordered_at": "Date Order Was Placed; purchase_dt; Sold on; Verkaufsdatum; Data do pedido; 注文日; Col 7",
    "customer_id": "Member_number; custRef; Loyalty Card No; Klantnummer; Shopper; Ordered by; 고객번호",
    "email": "E-mail of the buyer; Contact; PayPal email",
    "product_id": "ASIN/ISBN (Product Code); Seller SKU; Article ref; Codice articolo; prod_id",
    "product_name": "Name of product; Goods; Item purchased; Nome do produto; Artikelomschrijving; Наименование товара",
    "quantity": "Lineitem_qty; No. of units; Number sold; Items sold; Bestellmenge; Quantidade; Ilość; Количество",
    "unit_price": "Purchase Price Per Unit; Price incl. GST; Verkaufspreis; Prezzo unitario; Cena jednostkowa; 単価",
}
WRONG = {
    "order_id": "Order line no; Order item id; Row ID; Tracking number; Parent order id; Number of orders",
    "ordered_at": "Ship Date; Date of Birth; due_date; Lieferdatum; Fecha de entrega; Date (shipped); Last login",
    "customer_id": "Seller ID; Staff number; Customer Segment; Customer agent id; Customer Tax ID; New customer",
    "email": "Seller email; Created by; Gift email; Gifted to; giftee_email; Recipients; Sellers email; "
    "Staff contact; Sales associate; Empfänger E-Mail; Destinataire; To Email Address",
    "product_id": "Line item id; Product category id; Supplier SKU",
    "product_name": "Product group; Store name",
    "quantity": "Weight; Qty in stock; Units per case; Quantity (returned); Lagermenge; Row count",
    "unit_price": "Shipping price; Cost Price Each; Wholesale price; Compare at price; Versandpreis; Price (cost)",
}


def cases(headers):
    return [(field, header) for field, listed in headers.items() for header in listed.split("; ")]


def found(field, header):
    cells = pl.DataFrame({header if name == field else name: values for name, values in VALUES.items()})
    recognised = find_columns(Sample(Table("orders", numbered(cells))), "orders", {})
    return recognised.columns.get(field), recognised.undecided


@pytest.mark.parametrize(("field", "header"), cases(RIGHT))
def test_an_unseen_spelling_is_found(field, header):
    assert found(field, header) == ((header,), ())


@pytest.mark.parametrize(("field", "header"), cases(WRONG))
def test_a_tempting_header_is_not_taken(field, header):
    assert found(field, header) == (None, ())


def with_column(content, header, *values):
    rows = content.splitlines()
    return "\n".join(f"{row},{value}" for row, value in zip(rows, (header, *values), strict=True))


def test_values_must_confirm_a_header(shop):
    content = with_column(CLEAN.replace("Qty", "Pcs sold"), "Qty of order", "some", "a few")
    imported(shop, with_column(content.replace("Date", "Sold on"), "Day", "Friday", "Friday"))
    assert lines(shop) == CLEAN_LINES


@pytest.mark.parametrize(
    ("usual", "field", "headers", "values"),
    [
        ("Date", "ordered_at", ("A", "B"), ("2024-02-01", "2024-02-02")),
        ("Price", "unit_price", ("Purchase price", "Retail price"), ("9.00", "1500.00")),
        ("Customer", "customer_id", ("Member no", "Buyer ref"), ("7", "8")),
    ],
)
def test_columns_that_fit_equally_are_asked_about(shop, usual, field, headers, values):
    content = with_column(CLEAN.replace(usual, headers[0]), headers[1], *values)
    assert question(shop, content) == ("map", tuple({field: header} for header in headers))
    imported(shop, content, map={field: headers[0]})
    assert lines(shop) == CLEAN_LINES


def test_a_doubtful_quantity_is_asked_about(shop):
    content = CLEAN.replace("Qty", "Qty picked")
    assert question(shop, content) == ("map", ({"quantity": "Qty picked"}, {"quantity": ""}))


def test_unused_columns_are_named_with_their_option(shop):
    content = with_column(with_column(CLEAN, "Ship date", "2024-02-01", "2024-02-02"), "List price", 9, 1300)
    notes = imported(shop, content).files[0].notes
    choices = [option.choices for note in notes for option in note.options]
    assert choices == [({"ordered_at": "Ship date"},), ({"unit_price": "List price"},)]
    assert lines(shop) == CLEAN_LINES


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("Member_number,Date,itemDescription\n1,21-07-2015,pears\n2,05-01-2015,milk", "orders"),
        ("SKU,Product name,Date sold,Price\nA,Mug,2024-01-05,5", "orders"),
        ("SKU,Product name,Date added,Price\nA,Mug,2024-01-05,5", "products"),
        ("Customer ID,Anniversary,Total revenue\n1,2024-01-05,50", "customers"),
        ("Member_number,Full name,Country\n1,Anna Lee,DE", "customers"),
    ],
)
def test_the_kind_follows_from_worded_headers_too(shop, content, kind):
    assert imported(shop, content).files[0].kind == kind


def test_a_worded_header_is_found_below_a_title(shop):
    header = "Order ref no,Date order was placed,Member no,Name of product,Lineitem qty,Price of unit\n"
    imported(shop, "Date,2024-02-01,Customer,all,,\n" + header + ROWS)
    assert lines(shop) == CLEAN_LINES


def test_orders_without_customers_or_products_are_sales(shop):
    imported(shop, "Order number,Date,Total\n1,2024-01-05,60\n2,2024-01-06,40\n")
    assert shop.sales()["net_revenue"].sum() == 100
    assert shop.customers().is_empty()
    shop.report()
    assert "100" in (shop.path / "report.html").read_text()


@pytest.mark.parametrize("price", ["50.000 ₫", '"50,000 VND"', "Rp 50.000"])
def test_a_currency_without_decimals_has_only_thousands_marks(shop, price):
    imported(shop, f"{HEADER}1,2024-01-05,C1,Tea,2,{price}")
    assert lines(shop, "amount") == [100_000]


def test_lines_take_the_date_of_their_orders_rather_than_a_guessed_one(shop):
    orders = saved(shop, "Order,Date,Customer\n1,2024-01-05 10:15,C1", "orders.csv")
    items = saved(shop, "Order,Product,Qty,Price,Picked on\n1,Café mug,2,7.50,2024-02-02", "items.csv")
    shop.import_(orders, items)
    assert lines(shop) == CLEAN_LINES[:1]


@pytest.mark.parametrize("width", [0, 18])
def test_columns_between_spaces_are_named_as_the_cause(shop, width):
    rows = [" ".join(cell.ljust(width) for cell in row.split(",")) for row in (HEADER + ROWS).splitlines()]
    assert "separated by spaces" in refusal(shop, "\n".join(rows))


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        (
            "Member_number,Date,itemDescription\n1,21-07-2015,pears\n1,21-07-2015,milk\n2,05-01-2015,milk",
            "customer_id",
            {"1", "2"},
        ),
        (
            "Order Date,Purchase Price Per Unit,Quantity,Title,ASIN/ISBN (Product Code),Survey ResponseID\n"
            "1/18/2020,10.00,2,Green tea,B000000001,R_1\n1/19/2020,5.00,1,Mug,B000000002,R_2",
            "amount",
            {20, 5},
        ),
    ],
)
def test_unusual_headers_give_customers_and_money(shop, content, column, expected):
    imported(shop, content)
    assert set(lines(shop, column)) == expected

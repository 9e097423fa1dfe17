from datetime import date, timedelta

import pytest
from importing import imported

from regulars import Shop
from regulars.errors import QuestionError
from regulars.ingest.reconciliation import verdict
from regulars.ingest.steps import opening


def export(header, rows_of, orders=range(20)):
    """`rows_of` gives an order's rows, from its SKU on."""
    rows = (f"{n},{date(2024, 1, 1) + timedelta(n)},C{n % 3},{row}\n" for n in orders for row in rows_of(n))
    return f"Order,Date,Customer,SKU,{header}\n{''.join(rows)}"


def sold(account):
    return round(sum(item.amount for file in account.files for item in file.items if item.kind == "sale"), 2)


def question(shop, text):
    with pytest.raises(QuestionError) as asked:
        imported(shop, text)
    return asked.value


def test_the_account_says_how_many_orders_agree(shop):
    account = imported(shop, export("Qty,Price,Order total", lambda n: [f"M,2,10,{20 + (n == 5)}"]))
    assert (account.files[0].orders_agreeing, account.files[0].orders_checked) == (19, 20)
    assert "19 of 20 orders agree with the file's own totals to the cent." in str(account)
    assert "only once" in str(imported(shop, export("Qty,Price", lambda n: ["M,2,10"], [30])))


@pytest.mark.parametrize(("answer", "expected"), [("follow", 12), ("ignore", 20)])
def test_totals_that_contradict_the_lines_are_asked_about_once(shop, answer, expected):
    def text(orders):
        return export("Qty,Unit price,Shipping,Order total", lambda n: ["M,2,10,5,17"], orders)

    asked = question(shop, text(range(20)))
    assert (asked.option, [option.choices for option in asked.message.options]) == (
        "totals",
        [("follow",), ("ignore",)],
    )
    assert (
        "order 0, the lines (2 × 10.00) come to 20.00, with shipping 5.00, but 'Order total' is 17.00"
        in str(asked)
    )
    assert sold(imported(shop, text(range(20)), totals=answer)) == 20 * expected
    assert sold(imported(shop, text(range(20, 30)))) == 10 * expected


@pytest.mark.parametrize(
    ("header", "row", "option"),
    [
        ("Qty,Unit price,Order total", lambda n: f"M,1,{10 + n},{100 * (10 + n)}", "totals"),
        ("Qty,Unit price,Order subtotal", lambda n: f"M,1,{10 + n},{3 * (10 + n)}", "totals"),
        ("Qty,Unit price,Total", lambda n: f"M,2,{10 + n},{15 + n}", "totals"),
        ("Qty,Unit price,Line total", lambda n: f"M,2,{10 + n},{70 + 9 * n}", "map"),
        ("Qty,Price,Order total", lambda n: f"P{n},3,{30 + n},{33 + 1.1 * n:.2f}", "map"),
    ],
)
def test_a_reading_that_fails_stops_the_import(shop, header, row, option):
    assert question(shop, export(header, lambda n: [row(n)])).option == option


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        pytest.param("Qty,Price,Total", lambda n: f"M,2,2,{8 + n * 0.37:.2f}", 80, id="unlisted shipping"),
        pytest.param("Qty,Price,Shipping,Total", lambda n: "M,2,50,5,129", 2000, id="unlisted tax"),
        pytest.param("Qty,Price,Total", lambda n: "M,100,0.03,2.70", 60, id="rounded prices"),
        pytest.param("Qty,Price,Order subtotal", lambda n: "M,100,0.03,3.49", 69.8, id="and their subtotal"),
        pytest.param(
            "Qty,Price,Order total", lambda n: f"M,2,10,{20 - 7 * (n in (3, 9))}", 400, id="a few edits"
        ),
        pytest.param("Qty,Price,Order refund,Order total", lambda n: "M,2,10,4,16", 400, id="refunds"),
        pytest.param("Qty,Price,Gift card,Order total", lambda n: "M,2,10,15,5", 400, id="gift cards"),
        pytest.param(
            "Qty,Price,Total,Payment method", lambda n: "M,2,10,5,Gift card", 400, id="named as the payment"
        ),
        pytest.param(
            "Qty,Price,Total,Status", lambda n: "M,2,10,5,Partially refunded", 400, id="a refund by status"
        ),
        pytest.param("Qty,Price (EUR),Total (USD)", lambda n: "M,2,10,18.3", 400, id="another currency"),
        pytest.param("Qty,Price,Total", lambda n: "M,2,10,0", 400, id="totals that are all 0"),
        pytest.param("Qty,Total,Order total", lambda n: "M,2,20,25", 400, id="two totals"),
        pytest.param("Qty,Price,Line total", lambda n: "M,2,10,17", 340, id="unlisted discounts"),
        pytest.param(
            "Qty,Price,Total,Discount", lambda n: "M,2,10,20,3", 340, id="a total before the discount"
        ),
        pytest.param("Qty,Price,Total,Tax", lambda n: "M,2,10,20,4", 400, id="a total before tax"),
        pytest.param("Qty,Price,Total,Tax", lambda n: "M,2,12,24,4", 400, id="a total with the tax"),
        pytest.param(
            "Qty,Price,VAT,Order total", lambda n: f"M,1,{100 + n},19,{100 + n}", 2190, id="a tax rate"
        ),
        pytest.param("Qty,Price,Value,Tip", lambda n: f"M,2,10,{n},none", 400, id="unrelated columns"),
        pytest.param("Qty,Subtotal,Shipping,Tax,Total", lambda n: "M,2,20,5,4,29", 400, id="no unit price"),
    ],
)
def test_usual_differences_raise_no_alarm(shop, header, row, expected):
    assert sold(imported(shop, export(header, lambda n: [row(n)]))) == expected


def test_orders_cut_at_the_edges_raise_no_alarm(shop):
    assert sold(imported(shop, export("Qty,Price,Order subtotal", lambda n: ["M,1,10,900"], [1, 2]))) == 20


def test_a_price_that_grows_with_the_quantity_is_the_lines_also_in_later_files(shop):
    assert sold(imported(shop, export("Qty,item-price", lambda n: [f"LAMP,{n},{20 * n}"], [1, 3]))) == 80
    assert sold(imported(shop, export("Qty,item-price", lambda n: ["RUG,2,100"], [4]))) == 100


def test_a_small_discount_is_money_once_a_file_has_shown_that(shop):
    daily = export("Qty,Price,Discount", lambda n: ["M,1,9,0.90"], [30])
    assert question(shop, daily).option == "map"
    imported(shop, export("Qty,Price,Discount", lambda n: ["M,1,9,2"]))
    assert sold(imported(shop, daily)) == 8.1


@pytest.mark.parametrize(
    ("header", "cells"), [("Price,Net worth", "0,5"), ("Price,Line total", "5,0"), ("Qty,Takings", "1,5.50")]
)
def test_no_money_stops_the_import(shop, header, cells):
    text = export(header, lambda n: [f"M,{cells}"])
    assert question(shop, text).option == "map"
    assert sold(imported(shop, text, totals="ignore")) == 0


def test_a_file_without_a_money_column_is_imported(shop):
    assert imported(shop, export("Qty,Weight,Rating", lambda n: ["M,1,1.25,4.50"])).orders_added == 20


def test_a_large_file_has_one_sample_whole_or_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict, "_SAMPLED_LINES", 40)
    monkeypatch.setattr(opening, "FEWEST_ROWS", 30)
    text = export("Qty,Price,Total", lambda n: [f"A{n},3,30,{40 + (n % 7 == 0)}", f"B{n},1,10,"], range(100))
    shops = Shop(tmp_path / "a" / "shop"), Shop(tmp_path / "b" / "shop", settings={"lines_per_shard": 30})
    for shop in shops:
        shop.path.parent.mkdir()
    whole, chunked = (imported(shop, text) for shop in shops)
    assert (shops[1].path / "scratch").is_dir()
    assert (whole, sold(whole)) == (chunked, 4000)
    assert 10 < whole.files[0].orders_checked < 30

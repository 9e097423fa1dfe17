"""Dates, numbers, ids and countries."""

from datetime import datetime

import polars as pl
import pytest
from importing import HEADER, counts, imported, lines, question, refusal

from regulars import Shop


def file_with(**columns):
    rows = len(next(iter(columns.values())))
    usual = {"Date": "2024-01-05", "Customer": "C1", "Product": "Mug", "Qty": "1", "Price": "5"}
    cells = {"Order": list(range(1, rows + 1))} | {name: [value] * rows for name, value in usual.items()}
    return pl.DataFrame(cells | columns).write_csv()


def test_spellings_of_a_moment(shop):
    spellings = [
        *(
            "2024-03-15 15:00",
            "2024-03-15T15:00:00Z",
            "2024-03-15T15:00:00.000-05:00",
            "2024/3/15 15:00:00,0",
        ),
        *("15.03.2024 15:00 Uhr", "15/03/24 3 PM", "15.3.2024 15.00.00", "15-MAR-24 15:00", "20240315150000"),
        *("March 15th, 2024 3:00 p.m.", "Fri, 15 Mar 2024 15:00:00 GMT", "Fri Mar 15 15:00:00 CET 2024"),
        *("15. März 2024 15:00", "vendredi 15 mars 2024 15h00", "15 de marzo de 2024 15:00"),
        *("2024年3月15日 下午3:00", "45366.625", "45366,625", "1710514800", "1710514800000"),
    ]
    imported(shop, file_with(Date=spellings))
    assert lines(shop, "ordered_at") == [datetime(2024, 3, 15, 15)] * len(spellings)


@pytest.mark.parametrize(
    ("dates", "options", "first"),
    [
        (["01/02/2024", "13/02/2024"], {}, datetime(2024, 2, 1)),
        (["01/02/2024", "02/13/2024"], {}, datetime(2024, 1, 2)),
        (["01.02.2024"], {}, datetime(2024, 2, 1)),
        (["01/02/2024"], {"date_order": "mdy"}, datetime(2024, 1, 2)),
        (["24/01/02"], {"date_order": "ymd"}, datetime(2024, 1, 2)),
    ],
)
def test_the_whole_column_decides_day_and_month(shop, dates, options, first):
    imported(shop, file_with(Date=dates), **options)
    assert lines(shop, "ordered_at")[0] == first


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["24/01/05", "24/01/06"], "could begin with the year"),
        (["13/02/2024", "02/13/2024"], "row 3, column 'Date': '02/13/2024' has the month first"),
        (["2024-05-01", "2024-05-02", "2/13/2024"], "with day and month swapped"),
        *(
            (["2024-01-05", text], "row 3, column 'Date'")
            for text in ("2024-02-30", "2024-W03-5", "Jan 2024", "5")
        ),
    ],
)
def test_doubtful_dates_are_refused(shop, dates, message):
    assert message in refusal(shop, file_with(Date=dates))


def test_the_order_of_day_and_month_is_asked_for(shop):
    assert question(shop, file_with(Date=["01/02/2024", "03/04/2024"])) == ("date_order", ("dmy", "mdy"))


def test_placeholder_and_future_dates_are_set_aside(shop):
    account = imported(shop, file_with(Date=["2024-01-05", "0000-00-00", "1970-01-01", "", "2999-01-01"]))
    assert counts(account) == {"sale": 1, "no date": 3, "dated in the future": 1}


def test_a_column_of_times(shop):
    imported(shop, file_with(Time=["9:30 PM", ""]))
    assert lines(shop, "ordered_at") == [datetime(2024, 1, 5, 21, 30), datetime(2024, 1, 5)]


def test_the_time_zone_moves_only_times_that_name_theirs(tmp_path):
    shop = Shop(tmp_path / "shop", settings={"timezone": "Europe/Berlin"})
    dates = ["2024-01-05T23:30:00-05:00", "2024-07-05 12:00:00 UTC", "1704448800", "2024-01-05 12:00"]
    imported(shop, file_with(Date=dates))
    assert [f"{moment:%d %H:%M}" for moment in lines(shop, "ordered_at")] == [
        *("06 05:30", "05 14:00", "05 11:00", "05 12:00")
    ]


@pytest.mark.parametrize(
    ("prices", "amounts"),
    [
        (
            ["1,234.50", "$1,234", "1'234.5", "1,23,456", "1.2e3", "５"],
            [1234.5, 1234, 1234.5, 123456, 1200, 5],
        ),
        (["1.234,50 €", "1.234", "1\u202f234,5", "EUR 12,-", "7,5 eur"], [1234.5, 1234, 1234.5, 12, 7.5]),
        (["(7.50)", "7.50-", "−7.50", "-£7.50", "£-7.50", "7.50"], [-7.5] * 5 + [7.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
    ],
)
def test_spellings_of_numbers(shop, prices, amounts):
    imported(shop, file_with(Price=prices))
    assert lines(shop, "amount") == amounts


def test_quantities_with_their_unit(shop):
    imported(shop, file_with(Qty=["2 PCS", "3x", "4 Stk.", "n/a"]))
    assert lines(shop, "quantity") == [2, 3, 4]


def test_a_doubtful_decimal_mark_is_asked_for_and_remembered(shop):
    assert question(shop, file_with(Price=["1.234"])) == ("decimal", (".", ","))
    assert "Write both alike" in refusal(shop, file_with(Price=["1.5", "2,5"]))
    imported(shop, file_with(Price=["1.234"]), decimal=",")
    assert "decimal comma" in str(imported(shop, file_with(Order=["2"], Price=["2.345"])))
    assert lines(shop, "amount") == [1234, 2345]


@pytest.mark.parametrize("text", ["abc", "inf", "#VALUE!", "1.2.3", "5%", "7 kg", "2 BOX"])
def test_text_in_a_number_column(shop, text):
    assert "export.csv, row 3, column 'Price'" in refusal(shop, file_with(Price=["5", text]))


def test_ids_are_text(shop):
    ids = ["00123", "123", "17850.0", '="007"', "Anna@Example.COM", "1E5", "Guest", "NULL"]
    imported(shop, file_with(Customer=ids))
    assert lines(shop, "customer_id") == [
        "00123",
        "123",
        "17850",
        "007",
        "anna@example.com",
        "1E5",
        None,
        None,
    ]


@pytest.mark.parametrize(
    "ids", [["1", "6.63E+12"], ["1", "6,63E+12"], [f"12345678901234{n}000" for n in "123"]]
)
def test_ids_that_excel_destroyed(shop, ids):
    message = refusal(shop, file_with(Order=ids))
    assert "column 'Order'" in message
    assert "Excel" in message


def test_countries(shop):
    account = imported(
        shop, file_with(Country=["NA", "N/A", "Deutschland", "EIRE", "usa", "中国", "Atlantis"])
    )
    assert lines(shop, "country") == ["NA", None, "DE", "IE", "US", "CN", None]
    assert "Atlantis" in str(account)


def test_amount_may_be_money_or_units(shop):
    content = HEADER.replace("Qty,Price", "Amount") + "1,2024-01-05,C1,Mug,3\n"
    assert question(shop, content) == ("map", ({"line_total": "Amount"}, {"quantity": "Amount"}))
    imported(shop, content, map={"quantity": "Amount"})
    assert lines(shop, "quantity", "amount") == [(3, None)]


def test_a_spreadsheets_formats_make_no_other_id(shop):
    ids = [
        ("1001", "Ann Lee"),
        ('"1,001"', "Ann\u00a0Lee"),
        ("1\u00a0001", "Ann Lee"),
        ("１００１", "Ann Lee"),
    ]
    rows = [f"{order},2024-01-05,{customer},Mug,1,5\n" for order, customer in [*ids, ("1.002", "#REF!")]]
    imported(shop, HEADER + "".join(rows))
    assert set(lines(shop, "order_id", "customer_id")) == {("1001", "Ann Lee"), ("1.002", None)}


def test_a_phone_or_a_second_number_that_excel_rounded_is_only_left_out(shop):
    rounded = {"Id": ["6.63E+12"] * 3, "Phone": ["4.91511E+12", "4.91511E+12", "030 1234567"]}
    account = imported(
        shop, file_with(Customer=["a", "b", "c"], **rounded), map={"other_number": "Id", "phone": "Phone"}
    )
    assert shop.customers()["frequency"].to_list() == [1, 1, 1]
    assert all(f"Left out of '{header}'" in str(account) for header in rounded)


def test_a_rounded_phone_is_refused_where_it_is_all_that_names_a_customer(shop):
    assert "Excel" in refusal(shop, file_with(Customer=["4.91511E+12"]), map={"phone": "Customer"})

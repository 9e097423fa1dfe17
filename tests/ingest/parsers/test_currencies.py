from datetime import date

import pytest
from currency_converter import CurrencyConverter
from importing import CLEAN, HEADER, import_error, imported, lines, question, refusal
from support import revenue

from regulars import Shop


@pytest.fixture(scope="module")
def ecb():
    return CurrencyConverter()


def paid_in(*currencies, day="2024-01-05"):
    rows = [f"{number},{day},C1,Mug,1,100,{currency}\n" for number, currency in enumerate(currencies, 1)]
    return HEADER.replace("\n", ",Currency\n") + "".join(rows)


def test_money_is_converted_at_the_rate_of_the_day(shop, ecb):
    account = imported(shop, paid_in("EUR", "eur", "USD", "£"))
    expected = 200 + sum(ecb.convert(100, code, "EUR", date(2024, 1, 5)) for code in ("USD", "GBP"))
    assert account.currency == "EUR"
    assert account.table()["amount"].sum() == pytest.approx(expected, abs=0.001)
    assert revenue(shop) == pytest.approx(expected, abs=0.001)


def test_a_sunday_takes_the_rate_of_the_friday(shop, ecb):
    imported(shop, paid_in("JPY", day="2024-01-07"), shop_currency="USD")
    assert lines(shop, "rate") == [pytest.approx(ecb.convert(1, "JPY", "USD", date(2024, 1, 5)))]


def test_orders_past_the_end_of_the_table_use_its_last_rate(shop, ecb):
    last = ecb.bounds["RUB"].last_date
    account = imported(shop, paid_in("RUB"), shop_currency="EUR")
    assert lines(shop, "rate") == [pytest.approx(ecb.convert(1, "RUB", "EUR", last))]
    assert f"The rate table ends on {last}" in str(account)


def test_a_currency_without_a_rate_asks_for_one_and_remembers_it(shop):
    error = import_error(shop, paid_in("EUR", "EUR", "AED"))
    assert (error.option, list(error.choices[0])) == ("rates", ["AED"])
    imported(shop, paid_in("EUR", "EUR", "AED"), rates={"aed": 0.25})
    assert imported(shop, paid_in("AED", day="2024-02-01")).table()["amount"].sum() == 25


def test_rates_by_date_in_the_settings(tmp_path):
    rates = {"USD": {date(2024, 1, 1): 0.5, date(2024, 1, 10): 2}}
    shop = Shop(tmp_path / "shop", settings={"currency": "EUR", "rates": rates})
    imported(shop, CLEAN, currency="USD")
    assert lines(shop, "rate") == [0.5, 2]


def test_the_currency_in_a_header_or_beside_the_sign(shop):
    imported(shop, CLEAN.replace("Price", "Price (GBP)"))
    imported(shop, HEADER + "3,2024-02-01,C1,Mug,1,$5 CAD\n")
    assert lines(shop, "currency") == ["GBP", "GBP", "CAD"]


def test_doubtful_currencies_are_never_added_up(shop):
    error = import_error(shop, HEADER + "1,2024-02-01,C1,Mug,1,€5\n2,2024-02-01,C1,Mug,1,$5\n")
    assert "row 3, column 'Price'" in error.message
    assert (error.kind, error.option, error.choices) == ("question", "currency", ("USD",))
    assert "row 3, column 'Currency': 'XYZ' is not a currency" in refusal(shop, paid_in("EUR", "XYZ"))
    imported(shop, CLEAN)
    assert question(shop, paid_in("USD")) == ("shop_currency", ("USD",))
    imported(shop, paid_in("USD"), shop_currency="EUR")
    assert "The shop's currency is EUR" in refusal(shop, paid_in("USD"), shop_currency="GBP")

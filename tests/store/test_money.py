"""A change of currency converts all that is stored, and no sum of money wraps around."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from currency_converter import CurrencyConverter
from support import PLAIN_LISTS, START, monetary, orders, revenue

from regulars import RegularsError, Shop
from regulars.evaluate.experiments.orders import orders_since
from regulars.schema import MONEY_UNIT

DAY = 2  # 3 January 2024, when the ECB gave these rates for a euro
YEN, RUPIAH = 156.16, 16_994.33
TOO_MUCH = "at most 400,000,000,000,000"


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop", settings=PLAIN_LISTS)


def configure(shop, text):
    shop.path.mkdir(exist_ok=True)
    (shop.path / "regulars.toml").write_text(text)


def sale(customer, price, **columns):
    return orders((customer, customer, DAY, "mug", 1, price), **{k: [v] for k, v in columns.items()})


def posted(number, price, **more):
    lines = [{"product_id": "mug", "unit_price": price}]
    return {
        "order_id": number,
        "customer_id": number,
        "ordered_at": START.replace(day=3),
        "lines": lines,
        **more,
    }


def huge(lines, first=0, price=9e11, **columns):
    rows = ((f"c{n}", f"o{n}", DAY, "mug", 1, price) for n in range(first, first + lines))
    return orders(*rows, **{name: [value] * lines for name, value in columns.items()})


def prices(shop):
    return dict(
        shop._snapshots.current().history.products.table.select("product_id", pl.col("price") / 1e4).rows()
    )


def test_a_change_of_currency_converts_every_stored_amount(shop):
    configure(shop, 'currency = "EUR"')
    catalogue = pl.DataFrame({"product_id": ["tent", "hat"], "category": "Gear", "price": [100.0, 5.0]})
    shop.import_(sale("ann", 10.0, unit_cost=4.0), catalogue)
    shop.post_orders([posted("bob", 20)])
    configure(shop, 'currency = "JPY"')
    shop.import_(sale("cy", 500.0), catalogue.tail(1).with_columns(price=900.0))
    shop.post_orders([posted("dee", 700)])
    assert monetary(shop) == pytest.approx({"ann": 10 * YEN, "bob": 20 * YEN, "cy": 500, "dee": 700})
    assert shop.customers().filter(customer_id="ann")["profit"].item() == pytest.approx(6 * YEN)
    today = CurrencyConverter(fallback_on_wrong_date=True, fallback_on_missing_rate=True)
    tent = today.convert(100, "EUR", "JPY", datetime.now(UTC).date())
    assert (prices(shop)["tent"], prices(shop)["hat"]) == (pytest.approx(tent, rel=0.02), 900)
    configure(shop, 'currency = "EUR"')
    assert monetary(shop) == pytest.approx(
        {"ann": 10, "bob": 20, "cy": 500 / YEN, "dee": 700 / YEN}, abs=0.01
    )
    assert prices(shop)["tent"] == 100


@pytest.mark.parametrize("use", [Shop.build, lambda shop: shop.post_orders([posted("cy", 1)])])
def test_amounts_from_before_any_currency_are_in_the_first(shop, use):
    shop.import_(sale("ann", 10.0))
    shop.post_orders([posted("bob", 20)])
    configure(shop, 'currency = "EUR"')
    use(shop)
    configure(shop, 'currency = "JPY"')
    assert (monetary(shop)["ann"], monetary(shop)["bob"]) == pytest.approx((10 * YEN, 20 * YEN))
    read_out = dict(orders_since(shop._snapshots.current(), START).select("customer_id", "revenue").rows())
    assert read_out["bob"] == pytest.approx(20 * YEN)


def test_what_is_imported_after_a_change_may_be_of_the_former_currency(shop):
    shop.import_(sale("ann", 10.0, currency="EUR"), sale("bob", 1.0, currency="EUR"))
    configure(shop, 'currency = "JPY"\n[rates]\nEUR = 160')
    shop.import_(pl.DataFrame({"product_id": ["tent"], "category": "Gear", "price": ["€100"]}))
    shop.import_(pl.DataFrame({"product_id": ["hat"], "category": "Gear", "price": [5], "currency": "EUR"}))
    assert shop.import_(pl.DataFrame({"order_id": ["ann"], "returned": ["Yes"]})).refunded == 1_600
    assert prices(shop) == {"tent": 16_000, "hat": 800, "mug": 880}
    assert shop.import_(sale("bob", 3.0, currency="EUR")).money_changed == 320


def test_a_rate_given_to_an_import_stays_in_its_currency(shop):
    shop.import_(sale("ann", 40.0, currency="AED"), shop_currency="EUR", rates={"AED": 0.25})
    configure(shop, 'currency = "JPY"')
    shop.import_(sale("bob", 4.0, currency="AED"))
    assert monetary(shop) == pytest.approx({"ann": 10 * YEN, "bob": YEN})
    configure(shop, 'currency = "AED"')
    assert monetary(shop) == {"ann": 40, "bob": 4}


def test_rates_in_the_settings_are_tied_to_a_currency(shop):
    configure(shop, 'currency = "EUR"\n[rates]\nAED = 0.25')
    shop.import_(sale("ann", 40.0, currency="AED"))
    configure(shop, 'currency = "JPY"\n[rates]\nAED = 0.25')
    for verb in (
        shop.customers,
        lambda: shop.import_(sale("bob", 4.0, currency="AED")),
        lambda: shop.post_orders([posted("bob", 4, currency="AED")]),
    ):
        with pytest.raises(RegularsError, match='rates_currency = "EUR" or rates_currency = "JPY"'):
            verb()
    shop.post_orders([posted("cy", 7)])
    configure(shop, 'currency = "JPY"\nrates_currency = "EUR"\n[rates]\nAED = 0.25')
    assert monetary(shop) == pytest.approx({"ann": 10 * YEN, "cy": 7})
    configure(shop, 'currency = "JPY"\nrates_currency = "JPY"\n[rates]\nAED = 39')
    assert monetary(shop)["ann"] == 40 * 39
    configure(shop, 'currency = "EUR"\n[rates]\nAED = 39')
    with pytest.raises(RegularsError, match="rates_currency"):
        shop.customers()


def test_a_rate_of_the_new_currency_converts_the_old(shop):
    configure(shop, 'currency = "EUR"\n[rates]\nAED = 0.25')
    shop.import_(sale("ann", 10.0))
    configure(shop, 'currency = "AED"\n[rates]\nAED = 0.25')
    assert monetary(shop) == {"ann": 40}


@pytest.mark.parametrize(
    "lines",
    [
        huge(1_100),
        huge(1_100, order_id="one", customer_id="ann", discount=1.0),
        huge(1_100, currency="JPY"),
        huge(1, currency="EUR"),
        huge(1_100, price=1.0, unit_cost=9e11),
    ],
)
def test_a_file_of_too_much_money_is_refused(shop, lines):
    if "currency" in lines:
        configure(shop, 'currency = "IDR"')
    shop.import_(sale("ann", 10.0))
    with pytest.raises(RegularsError, match=TOO_MUCH):
        shop.import_(lines)
    assert (revenue(shop), len(list(shop.path.glob("imports/*")))) == (10, 1)


def test_imports_and_postings_add_up_to_the_limit(shop):
    shop.import_(huge(222))
    shop.import_(huge(222, 222))
    with pytest.raises(RegularsError, match=TOO_MUCH):
        shop.import_(huge(1, 444))
    for price in (1e10, 9e9, 1e10):  # replaced orders do not add up
        shop.post_orders([posted(f"p{n}", price) for n in range(40)])
    for verb in (lambda: shop.post_orders([posted("more", 1)]), lambda: shop.import_(sale("ann", 1.0))):
        with pytest.raises(RegularsError, match=TOO_MUCH):
            verb()
    assert revenue(shop) == 4e14
    shop.post_orders([posted("p0", 1e10, status="cancelled")])
    assert shop.post_orders([posted("more", 1)])["added"] == 1


def test_conversion_cannot_pass_the_limit(shop):
    configure(shop, 'currency = "IDR"')
    shop.import_(sale("ann", 1e10, currency="EUR"))
    with pytest.raises(RegularsError, match=TOO_MUCH):
        shop.post_orders([posted(f"p{n}", 1e10, currency="EUR") for n in range(2)])
    assert revenue(shop) == pytest.approx(1e10 * RUPIAH)


@pytest.mark.parametrize("lines_per_shard", [2, 1_000])
def test_a_change_of_currency_cannot_pass_the_limit(tmp_path, lines_per_shard):
    shop = Shop(tmp_path, settings={**PLAIN_LISTS, "lines_per_shard": lines_per_shard})
    shop.import_(huge(12, price=5e9, currency="EUR"))
    configure(shop, 'currency = "IDR"')
    with pytest.raises(RegularsError, match=TOO_MUCH):
        shop.build()
    configure(shop, "")
    assert revenue(shop) == 6e10


def test_unit_prices_do_not_wrap(shop):
    shop.import_(huge(3, quantity=0.002).rename({"unit_price": "line_total"}))
    assert prices(shop) == {"mug": pytest.approx(4.5e14)}


def test_what_an_older_version_stored_counts_towards_the_limit(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), tmp_path)
    shop = Shop(tmp_path / "shop")
    for module in ("store.money", "reference.exchange_rates"):
        monkeypatch.setattr(f"regulars.{module}.MOST_MONEY", 100_000)
    with pytest.raises(RegularsError, match="at most 100,000"):
        shop.post_orders([posted("new", 80_000)])
    assert shop.post_orders([posted("new", 10_000)])["added"] == 1


@pytest.mark.parametrize("step", [1, -1])
def test_a_catalogue_without_a_rate_is_refused_at_the_import(shop, step):
    catalogue = pl.DataFrame(
        {"product_id": ["tent"], "product_name": "Tent", "price": 400, "currency": "AED"}
    )
    first, second = [orders(("ann", "1", DAY, "mug", 1, 5), currency=["EUR"]), catalogue][::step]
    shop.import_(first)
    with pytest.raises(RegularsError, match="no ECB rate from AED") as refused:
        shop.import_(second)
    assert (refused.value.option, len(shop.accounts())) == ("rates", 1)
    shop.import_(second, rates={"AED": 0.25})
    assert shop._snapshots.current().history.products.table["price"].to_list() == [
        5 * MONEY_UNIT,
        100 * MONEY_UNIT,
    ]

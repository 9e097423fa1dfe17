from operator import attrgetter

import polars as pl
import pytest
from importing import batches, imported
from polars.testing import assert_frame_equal
from support import NO_MODELS, PLAIN_LISTS, monetary, orders, revenue

from regulars import RegularsError, Shop
from regulars.demo import generate_shop
from regulars.history.history import write_history
from regulars.store.files import Files


def write_settings(shop, text):
    (shop.path / "regulars.toml").write_text(text)


def test_codes_that_differ_in_case_are_one_product_where_names_agree(shop):
    codes = ["85123A", "85123a", "xY1", "XY1"]
    lines = [("ann", str(n), 0, code, 1, 2.0) for n, code in enumerate(codes)]
    shop.import_(orders(*lines, product_name=["HEART HOLDER", "Heart holder", "Mug", "Tent"]))
    assert dict(shop.sales("product").select("product_id", "units").rows()) == {
        "85123A": 2,
        "xY1": 1,
        "XY1": 1,
    }


def test_a_posted_line_without_a_name_may_spell_its_product_in_small_letters(shop):
    shop.import_(orders(("ann", "1", 0, "T1", 1, 2.0), product_name=["Tent"]))
    line = {"product_id": "t1", "unit_price": 2}
    shop.post_orders([{"order_id": "2", "ordered_at": "2024-01-02T10:00:00", "lines": [line]}])
    assert shop.sales("product").select("product_id", "units").rows() == [("T1", 2)]


def test_names_come_from_paid_lines(shop):
    lines = [("ann", "1", 0, "7", 1, 2.0), (None, "2", 1, "7", -4, 0.0), (None, "3", 2, "7", 4, 0.0)]
    shop.import_(orders(*lines, product_name=["Blue mug", "damaged", "damaged"]))
    assert shop.sales("product")["product_name"].to_list() == ["Blue mug"]


def test_settings_overrule_charges_without_another_import(shop):
    lines = [("ann", "1", 0, "POST", 1, 5.0), ("ann", "1", 0, "77", 1, 2.0), ("ann", "1", 0, "78", 1, 1.0)]
    shop.import_(orders(*lines, product_name=["Postage", "Postage stamp mug", "Engraving"]))
    assert monetary(shop) == {"ann": 3.0}
    write_settings(shop, '[products]\nmerchandise = ["POST"]\ncharges = [78]')
    assert monetary(shop) == {"ann": 7.0}


@pytest.mark.parametrize("lines_per_shard", [1, 1000])
def test_customers_can_be_merged_and_excluded(tmp_path, lines_per_shard):
    shop = Shop(tmp_path / "shop", settings={**PLAIN_LISTS, "lines_per_shard": lines_per_shard})
    shop.import_(
        orders(
            ("old@example.com", "1", 0, "mug", 3, 2.0),
            ("mid@example.com", "2", 1, "mug", -1, 2.0),
            ("new@example.com", "3", 2, "pot", 1, 5.0),
            ("tester@example.org", "4", 2, "pot", 9, 5.0),
            ("17", "5", 2, "pot", 9, 5.0),
            email=[None, None, None, None, "Staff@example.org"],
        )
    )
    write_settings(
        shop,
        '[customers]\nexclude = ["*@example.org"]\n'
        'merge = {"Old@example.com" = "mid@example.com", "mid@example.com" = "new@example.com"}',
    )
    assert monetary(shop) == {"new@example.com": 9.0}
    assert revenue(shop) == 9.0
    assert shop.recommend("old@example.com", goal="again")["product_id"].sort().to_list() == ["mug", "pot"]
    write_settings(shop, '[customers]\nexclude = ["*"]')
    with pytest.raises(RegularsError, match="without the customers whom you exclude"):
        shop.customers()


@pytest.mark.parametrize("lines_per_shard", [2, 1000])
def test_of_merged_customers_equal_sales_a_return_undoes_the_later_in_the_file(tmp_path, lines_per_shard):
    settings = {**NO_MODELS, "lines_per_shard": lines_per_shard, "customers": {"merge": {"a": "z", "d": "z"}}}
    shop = Shop(tmp_path / "shop", settings=settings)
    sales = [("a", "1", 0, "mug", 1, 2.0), ("a", "1", 0, "tent", 1, 9.0), ("d", "2", 0, "mug", 1, 2.0)]
    shop.import_(orders(*sales, ("a", "R", 3, "mug", -1, 2.0)))
    assert shop.customers()["frequency"].to_list() == [1]


@pytest.mark.parametrize("shop_settings", [{"lines_per_shard": 10}, {}])
def test_a_sample_has_the_events_of_its_own_buyers_only(shop, tmp_path):
    lines = orders(*((f"c{n}", str(n), n, "mug", 1, 2.0) for n in range(40)))
    shop.import_(
        lines, lines.select("customer_id", "product_id", occurred_at="ordered_at", event=pl.lit("view"))
    )
    sample = write_history(batches(shop), shop.settings(), None, Files(tmp_path), one_in=4)
    viewers, buyers = (pl.concat(sample.map(attrgetter(name)))["customer_id"] for name in ("events", "sales"))
    assert 0 < len(buyers) < 20
    assert set(viewers) == set(buyers)


def test_a_change_of_currency_converts_what_is_stored(shop):
    shop.import_(
        orders(("ann", "1", 0, "mug", 1, 10.0), ("bob", "2", 0, "mug", 1, 40.0), currency=["EUR", "AED"]),
        shop_currency="EUR",
        rates={"AED": 0.25},
    )
    assert monetary(shop) == {"ann": 10.0, "bob": 10.0}
    write_settings(shop, 'currency = "AED"\n[rates]\nEUR = 5')
    assert monetary(shop) == {"ann": 50.0, "bob": 40.0}


def test_a_foreign_return_leaves_nothing_when_the_rate_has_moved(shop):
    lines = [
        ("ann", "1", 3, "mug", 1, 10.0),
        ("ann", "2", 90, "mug", -1, 10.0),
        ("bob", "3", 90, "mug", 1, 7.0),
    ]
    shop.import_(orders(*lines, currency=["USD", "USD", "EUR"]), shop_currency="EUR")
    assert revenue(shop) == 7.0


def test_a_mistake_in_the_settings_is_named(shop):
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0)))
    write_settings(shop, "[segments]\nmetod = 'kmeans'")
    with pytest.raises(RegularsError, match=r"segments\.metod: there is no such setting"):
        shop.segments()


def test_shards_do_not_change_results(tmp_path):
    made_up = generate_shop(500)
    one, many = Shop(tmp_path / "one"), Shop(tmp_path / "many", settings={"lines_per_shard": 700})
    early = made_up.orders["ordered_at"].dt.year() < 2025
    one.import_(made_up.orders, made_up.events)
    many.import_(made_up.orders.filter(early), made_up.events)
    many.import_(made_up.orders.filter(~early))
    assert many.status()["shards"] == 8
    for results in (
        Shop.customers,
        Shop.cohorts,
        Shop.sales,
        lambda shop: shop.sales("product"),
        lambda shop: shop.customers("kmeans"),
        lambda shop: shop.recommend(all=True),
        lambda shop: shop.recommend(all=True, method="segment-cf"),
        lambda shop: shop.due(within=60),
        lambda shop: shop.evaluate(["binary-cf"]),
    ):
        assert_frame_equal(results(one), results(many), abs_tol=1e-5)


BY_EMAIL = "Order,Date,Email,Product,Price,Newsletter\n1,2024-01-05,a@example.com,Mug,10,yes\n"
BY_ID = "Order,Date,Customer ID,Email,Product,Price,Newsletter\n2,2024-02-05,77,a@example.com,Peg,5,yes\n"


@pytest.mark.parametrize("lines_per_shard", [1, 1000])
def test_orders_under_an_email_follow_it_to_the_id_of_another_export(tmp_path, lines_per_shard):
    shop = Shop(tmp_path / "shop", settings={**NO_MODELS, "lines_per_shard": lines_per_shard})
    imported(shop, BY_EMAIL)
    imported(shop, BY_ID)
    assert monetary(shop) == {"77": 15}


@pytest.mark.parametrize(
    ("export", "listed", "customer"),
    [
        (BY_ID, "Email,Newsletter\na@example.com,no\n", "77"),
        (BY_EMAIL, "Customer ID,Email,Newsletter\n77,a@example.com,no\n", "a@example.com"),
    ],
)
def test_an_opt_out_reaches_the_customer_by_email(shop, export, listed, customer):
    imported(shop, export)
    imported(shop, listed, "customers.csv")
    assert shop.customers().select("customer_id", "accepts_marketing").rows() == [(customer, False)]


@pytest.mark.parametrize("shop_settings", [PLAIN_LISTS])
def test_the_latest_catalogue_decides_however_it_spells_the_id(shop):
    shop.import_(orders(("ann", "1", 0, "T1", 1, 2.0), product_name=["Tent"]))
    for row, offered in (("t1,Tent,no,", []), ("T1,Tent,yes,DE", []), ("T1,Tent,yes,", ["T1"])):
        imported(shop, f"SKU,Name,Available,Not ships to\n{row}\n", "products.csv")
        assert shop.recommend("ann", country="DE", method="trending")["product_id"].to_list() == offered


def test_events_may_name_products_and_count_once_however_often_imported(shop):
    imported(shop, BY_ID)
    for _ in range(2):
        imported(shop, "Customer,Product,Event,Timestamp\n77,Peg,view,2024-01-05 10:00\n", "events.csv")
    assert shop._snapshots.current().history.shard(0).events.height == 1

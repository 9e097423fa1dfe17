from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import httpx
import polars as pl
import pytest
from stand_ins.stores import Refund, Store
from stand_ins.trials import assert_as_exported, run_trial, standing, sync_through
from stand_ins.woocommerce import KEY, RECORDED, ROOT, SECRET, WooCommerce, WooCommerceStore
from support import monetary, revenue

from regulars import RegularsError
from regulars.audiences.policy import Contacts
from regulars.campaigns.planning import stale_data
from regulars.connectors.mirror import Mirror
from regulars.connectors.woocommerce.api import Api
from regulars.connectors.woocommerce.reading import add_refunds, read_order, read_product
from regulars.ingest.import_log import accounts
from regulars.schema import from_money
from regulars.store.database.connections import Connections
from regulars.store.imports import StoredImports
from regulars.store.money import listed_products
from regulars.web.state import ServedShop

EXPORTS = Path(__file__).parents[1] / "ingest/mapping/presets/woocommerce"
NET = {"plain": 90, "coupon": 90, "unitref": 50, "unitplusgoodwill": 30, "shipref": 100, "goodwill": 80}
NET |= {"vars": 100, "negfee": 70, "screws": 34.9, "reg": 50}


@pytest.fixture
def real(shop, pauses):
    """The recorded shop, connected."""
    with WooCommerce() as real:
        shop.connect("woocommerce", **real.credentials)
        yield real


def test_the_stand_in_answers_as_the_real_shop_did(real):
    with Api(real.credentials) as api:
        for reply in RECORDED["replies"]:
            if reply["path"] != f"{ROOT}customers":
                answer = httpx.get(
                    real.url + reply["path"], params=reply["query"], auth=api._sign, verify=False
                )
                assert answer.status_code == reply["status"]
                assert all(answer.headers[name] == value for name, value in reply["headers"].items())
                if answer.is_success:
                    assert [row | {"_links": 0} for row in answer.json()] == [
                        r | {"_links": 0} for r in reply["body"]
                    ]
    assert httpx.get(f"{real.url}{ROOT}orders", auth=(KEY, SECRET), verify=False).status_code == 401


def test_the_real_shop_comes_to_its_worked_total(run, shop, real):
    assert run("sync")[:2] == (0, "WooCommerce: new orders: 13; products: 7.\n")
    assert revenue(shop) == 694.90
    assert {id: money for id, money in monetary(shop).items() if money} == {
        f"{k}@example.com": v for k, v in NET.items()
    }
    assert run("sync")[1] == "WooCommerce: nothing is new.\n" and shop.imports().height == 1
    # A page knows a product by its SKU, its id, or the id of a variation.
    for alike in (
        ["SH-M", "SHIRT", "14", "16"],
        ["CAP", "17", "18", "19"],
        ["MUG", "10"],
        ["20", "21", "22"],
    ):
        assert len({tuple(shop.recommend(basket=[id], n=50)["parent_id"]) for id in alike}) == 1
    assert sorted(shop.search_products()["product_name"]) == [
        "Cap",
        "Mug",
        "NoSku",
        "Screw",
        "Shirt",
        "Sock",
        "Tea",
    ]
    # What sells out leaves a server's lists before the next build.
    real.tables["products"][-1] = real.tables["products"][-1] | {"stock_status": "outofstock"}
    Connections(shop._folder.manifest).announce("woocommerce", "product 10")
    shop.sync()
    offered = ServedShop(shop.path).recommend(n=50)["product_id"]
    assert "TEA" in offered and "MUG" not in offered
    # An old export of the products adds only what the store does not say.
    old = pl.DataFrame({"sku": ["MUG", "VASE"], "price": 1.0, "stock": 5, "cost": 0.5})
    assert "stand for 1 of these products" in str(shop.import_(old))
    listed = StoredImports(shop._folder.imports()[-1:]).table("products").sort("product_id")
    assert listed.select("price", "stock", "available", "cost").rows() == [
        (None, None, None, 5_000),
        (10_000, 5, True, 5_000),
    ]


def test_an_export_of_the_same_shop_is_not_counted_again(shop, real):
    shop.import_(EXPORTS / "webtoffee.csv", source="Berlin")
    shop.sync()
    assert round(sum(money for _, money in standing(shop).values()), 2) == 694.90
    assert {key[1] for key in standing(shop)} == {f"{name}@example.com" for name in (*NET, "fullref")}


def test_wrong_credentials_and_missing_rights_are_named(shop, real):
    real.forbidden = {"products"}
    with pytest.raises(RegularsError, match="not granted all that is needed: read products"):
        shop.connect("woocommerce")
    with pytest.raises(RegularsError, match="has no WooCommerce API"):
        shop.connect("woocommerce", **real.credentials | {"url": f"{real.url}/blog"})


def test_a_first_sync_that_is_killed_goes_on_where_it_was(shop, store, woo, small_pages, tmp_path):
    assert sync_through(shop, woo, "killed", 8) and standing(shop)
    assert "first sync with your store has not finished" in shop.status()["coverage_notes"][0]
    contacts = Contacts(shop._snapshots.current())
    assert "first sync" in stale_data(contacts)
    woo.requests.clear()
    shop.sync()
    assert stale_data(contacts) is None
    assert next(r.query["offset"] for r in woo.requests if "offset" in r.query) != "0"
    assert_as_exported(shop, woo, tmp_path / "exported")
    sync_through(shop, woo, "outage", 0)
    assert "The last sync with WooCommerce did not succeed" in stale_data(contacts)


@pytest.mark.parametrize("shop_settings", [{"rates": {"AED": 0.25}}])
def test_a_first_sync_takes_a_rate_from_the_settings(shop, real):
    orders = real.tables["orders"]
    [at] = [at for at, order in enumerate(orders) if order["billing"]["email"] == "plain@example.com"]
    orders[at] = orders[at] | {"currency": "AED"}
    # An order without a rate waits for one, and holds no other back.
    [at] = [at for at, order in enumerate(orders) if order["billing"]["email"] == "coupon@example.com"]
    orders[at] = orders[at] | {"currency": "BTC"}
    said = f"no exchange rate: {orders[at]['number']}. Say what one BTC is worth"
    assert said in str(shop.sync()[0]) and said in str(accounts(shop._folder)[-1])
    with patch.object(Mirror, "is_reread_due", return_value=True):  # it is then all that a sync finds
        assert said in str(shop.sync()[0])
    assert said in Connections(shop._folder.manifest).all()["woocommerce"].notes[0]
    assert not any("coupon" in key[1] for key in standing(shop))
    settings = shop.path / "regulars.toml"
    settings.write_text(settings.read_text().replace("AED = 0.25", "AED = 0.25\nBTC = 3"))
    assert str(shop.sync()[0]) == "WooCommerce: new orders: 1."
    assert sum(money for key, (_, money) in standing(shop).items() if "coupon" in key[1]) == NET["coupon"] * 3
    assert sum(money for key, (_, money) in standing(shop).items() if "plain" in key[1]) == NET["plain"] / 4


def test_a_refund_of_the_tax_alone_takes_nothing_from_the_goods(store):
    woo, order = WooCommerceStore(store), store.place()
    sold, refund = woo._order(order), woo._refund(order, Refund(1, store.now, order.lines[0]))
    [item] = refund["line_items"]
    refund |= {
        "amount": item["total_tax"].lstrip("-"),
        "line_items": [item | {"total": "0.00", "quantity": 0}],
    }
    add_refunds(record := read_order(sold), sold, [refund])
    assert record.lines == read_order(sold).lines


def test_deletions_are_found_by_the_counts_and_a_revoked_key_loses_nothing(
    run, shop, store, woo, tmp_path, caplog
):
    first, second, third = [order for order in store.orders.values() if order.state == "paid"][:3]
    store.refund(third)
    store.place(state="test")
    store.wait(hours=1)
    shop.sync()
    store.delete_refund(third)
    shop.sync()
    store.delete(first), store.trash(second)
    gone = store.products.pop(min(store.products))
    for variant in gone.variants:
        variant.stock = 0
    shop.sync()
    store.products[gone.id] = gone
    assert_as_exported(shop, woo, tmp_path / "exported")
    before, woo.secret = standing(shop), "other"
    code, _, said = run("sync")
    assert code == 2 and "refused the credentials" in said and "`regulars connect woocommerce`" in said
    assert standing(shop) == before and "revoked" in shop.connections()["problem"][0]
    holding = [p.name for p in shop.path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
    assert holding == ["credentials.json"] and KEY not in said + caplog.text


def test_a_changing_store_ends_as_its_export_whatever_fails(tmp_path, small_pages, pauses):
    troubles = [("killed", 7), ("repeated page", 1), ("short page", 2), ("outage", 4)]
    with WooCommerceStore(Store(1, orders=10, products=2)) as woo:
        assert run_trial(woo, tmp_path, 1, troubles) == len(troubles)


def test_a_catalogue_without_a_rate_stops_no_sync(shop, store, woo, monkeypatch):
    def in_dirhams(*given):
        product = read_product(*given)
        return replace(product, variants=[replace(variant, currency="AED") for variant in product.variants])

    monkeypatch.setattr("regulars.connectors.woocommerce.syncing.read_product", in_dirhams)
    unsold = store.add_product().variants[0]
    assert "new orders: 12" in str(shop.sync()[0])

    def price():
        listed = listed_products(StoredImports(shop._folder.imports()), shop.settings())
        return listed.filter(product_id=woo.code_of(unsold)).select(from_money(pl.col("price"))).item()

    assert price() is None
    shop.change_settings({"rates": {"AED": 0.25}})
    assert price() == float(unsold.price) / 4

import asyncio

import numpy as np
import orjson
import polars as pl
import pytest
from support import NO_FORECASTS, orders

from regulars import Shop
from regulars.recommend.methods import NAMES
from regulars.serving.requests import ListOptions
from regulars.serving.storefront import Storefront

SIZES = ("S", "M", "L")
PARENTS = ("tee", "cap", "coat")
CATALOGUE = pl.DataFrame(
    [
        {
            "product_id": f"{parent}-{size}-{colour}",
            "parent_id": parent,
            "product_name": f"{parent} - {size} / {colour}",
        }
        for parent in PARENTS
        for size in SIZES
        for colour in ("Red", "Blue")
    ]
    + [{"product_id": "mug", "parent_id": None, "product_name": "Mug"}]
)
LINES = [
    *((f"b{n}", f"b{n}", n, f"{parent}-M-Blue", 1, 10.0) for n in range(5) for parent in PARENTS),
    ("b0", "mug", 6, "mug", 1, 3.0),
    ("lars", "1", 7, "tee-L-Red", 1, 10.0),
    # Sam tried two sizes, and sent the larger back.
    ("sam", "2", 7, "tee-S-Blue", 1, 10.0),
    ("sam", "2", 7, "tee-M-Blue", 1, 10.0),
    ("sam", "3", 9, "tee-M-Blue", -1, 10.0),
    ("ray", "4", 7, "cap-M-Blue", 1, 10.0),
    ("ray", "5", 9, "cap-M-Blue", -1, 10.0),
]


@pytest.fixture
def shop_settings():
    return NO_FORECASTS


def filled(shop):
    shop.import_(orders(*LINES), CATALOGUE)
    return shop


@pytest.fixture(scope="module")
def sized(tmp_path_factory):
    return filled(Shop(tmp_path_factory.mktemp("sized") / "shop", settings=NO_FORECASTS))


def offered(shop, *arguments, **options):
    lists = shop.recommend(*arguments, **options)
    assert lists["parent_id"].is_unique().all()
    return dict(lists.select("parent_id", "product_id").rows())


@pytest.mark.parametrize("method", NAMES)
def test_a_list_has_each_product_once_in_the_best_selling_variant(sized, method):
    assert offered(sized, method=method) == {"mug": "mug", **{name: f"{name}-M-Blue" for name in PARENTS}}


def test_customers_get_their_own_size_and_shade_alone_and_in_batch(sized):
    assert offered(sized, "lars", goal="new") == {"cap": "cap-L-Red", "coat": "coat-L-Red", "mug": "mug"}
    assert offered(sized, "sam")["coat"] == "coat-S-Blue"
    everyone = sized.recommend(all=True)
    for customer in ("lars", "sam", "b1"):
        assert everyone.filter(customer_id=customer).equals(sized.recommend(customer))


def test_a_returned_size_is_not_offered(sized):
    assert all("-M-" not in variant for variant in offered(sized, "ray").values())
    assert offered(sized, "ray", products=["cap-M-Blue", "mug"]) == {"mug": "mug"}


@pytest.mark.parametrize("named", ["tee", "tee-S-Red"])
def test_the_product_in_view_or_in_the_cart_is_left_out_in_every_size(sized, named):
    for asked in (
        {"product": named},
        {"product": named, "similar": True},
        {"basket": [named]},
        {"exclude_products": [named]},
    ):
        assert set(offered(sized, **asked)) == {"cap", "coat", "mug"}


def test_the_size_in_view_or_in_the_cart_is_offered_unless_purchases_show_another(sized):
    for asked in (
        {"product": "tee-L-Red"},
        {"basket": ["mug", "tee-L-Red"]},
        {"viewed": ["cap-S-Red", "tee-L-Red"]},
        {"viewed": ["cap-S-Red"], "basket": ["tee-L-Red"]},
    ):
        assert offered(sized, **asked)["coat"] == "coat-L-Blue"
    assert offered(sized, product="tee")["coat"] == "coat-M-Blue"
    assert offered(sized, "sam", basket=["tee-L-Red"])["coat"] == "coat-S-Blue"
    for option, label in (("baskets", "basket_id"), ("sessions", "session_id")):
        lines = pl.DataFrame({label: ["1", "2", "3"], "product_id": ["tee-L-Red", "tee", "tee-S-Red"]})
        coats = sized.recommend(**{option: lines}).filter(parent_id="coat")["product_id"]
        assert coats.to_list() == ["coat-L-Blue", "coat-M-Blue", "coat-S-Blue"]


def test_the_storefront_offers_the_size_in_view(sized):
    storefront = Storefront(sized._folder, sized._snapshots)
    storefront.load_latest_build()
    for in_view, coat in (("tee-L-Red", "coat-L-Blue"), ("tee|tee-L-Red", "coat-M-Blue")):
        answer = asyncio.run(storefront.recommend(ListOptions(), None, [in_view], None, signed=False))
        assert coat in [item["product_id"] for item in orjson.loads(orjson.dumps(answer))["items"]]


def test_a_variant_or_its_parent_may_be_asked_for(sized):
    assert offered(sized, "lars", products=["cap"]) == {"cap": "cap-L-Red"}
    assert offered(sized, "lars", products=["cap-S-Blue"]) == {"cap": "cap-S-Blue"}
    buyers = sized.recommend(product="coat", buyers=True, n=20)
    assert buyers.filter(customer_id="lars")["product_id"].to_list() == ["coat-L-Red"]


def test_the_size_comes_before_the_shade_and_stock_before_both(shop):
    filled(shop)
    assert shop.set_available({"coat-L-Red": False, "nope": False}) == {
        "added": 1,
        "replaced": 0,
        "unchanged": 0,
        "dropped": 0,
        "unknown": 1,
    }
    assert offered(shop, "lars")["coat"] == "coat-L-Blue"
    shop.set_available({"coat-L-Blue": False, "cap": False})
    for _ in ("live", "rebuilt"):
        assert offered(shop, "lars", goal="new") == {"coat": "coat-M-Red", "mug": "mug"}
        shop.build()


def test_availability_needs_no_build(shop):
    counts = filled(shop).set_available({"cap": False, "mug": False, "nope": False})
    assert (counts["added"], counts["unknown"], shop._folder.latest_build()) == (7, 1, None)
    assert offered(shop).keys() == {"tee", "coat"}
    built = shop._folder.latest_build()
    shop.import_(pl.DataFrame({"product_id": ["coat-XL-Red"], "parent_id": ["coat"]}), kind="products")
    assert shop.set_available({"coat": False})["added"] == 7
    assert shop._folder.latest_build() == built
    assert offered(shop).keys() == {"tee"}


def test_availability_of_known_and_unknown_ids_is_stored_whole_or_not_at_all(shop, monkeypatch):
    def fail(*_):
        raise OSError("no room")

    filled(shop)
    monkeypatch.setattr("regulars.ingest.postings.limit_posted", fail)
    with pytest.raises(OSError, match="no room"):
        shop.set_available({"nope": False, "mug": False})
    assert shop._folder.manifest.column("SELECT key FROM postings") == []


def test_borders_hold_for_each_variant_and_a_parents_row_for_all(shop):
    rows = {"product_id": ["coat", "cap-M-Blue"], "not_ships_to": ["GB", "GB"], "url": ["/coat", None]}
    filled(shop).import_(pl.DataFrame(rows), kind="products")
    assert offered(shop, country="GB").keys() == {"tee", "cap", "mug"}
    assert offered(shop, country="GB")["cap"] != "cap-M-Blue"
    assert offered(shop, country="DE")["coat"] == "coat-M-Blue"


def test_a_posted_order_shows_the_size_at_once(shop):
    filled(shop).build()
    line = {"product_id": "tee-S-Red", "quantity": 1, "unit_price": 10}
    shop.post_orders([{"order_id": "9", "customer_id": "new", "lines": [line]}])
    assert offered(shop, "new", goal="new") == {"cap": "cap-S-Red", "coat": "coat-S-Red", "mug": "mug"}


def test_sales_audiences_and_purchases_go_by_product(sized):
    by_product = sized.sales("product")
    assert dict(by_product.select("product_id", "net_revenue").rows()) == {
        "tee": 70,
        "cap": 50,
        "coat": 50,
        "mug": 3,
    }
    by_variant = sized.sales("variant").filter(parent_id="tee")
    assert dict(by_variant.select("product_id", "returns").rows()) == {
        "tee-M-Blue": 10,
        "tee-L-Red": 0,
        "tee-S-Blue": 0,
    }
    assert (
        sized.measure("bought('tee')")["customers"] == sized.measure("bought('tee-L-Red')")["customers"] == 7
    )
    assert sized.purchases("sam")["product_id"].to_list() == ["tee-S-Blue"]
    assert sized.search_products("tee-L")["product_id"].to_list() == ["tee"]


def test_a_variant_that_has_stopped_selling_is_not_offered(shop):
    lines = [
        (f"c{n}", f"{n}", n / 2, "tee-L-Red" if n < 150 and n % 4 else "tee-S-Red", 1, 10.0)
        for n in range(220)
    ]
    shop.import_(orders(*lines), CATALOGUE.filter(pl.col("product_id").is_in(["tee-L-Red", "tee-S-Red"])))
    assert offered(shop) == offered(shop, "c1") == {"tee": "tee-S-Red"}


def test_splitting_products_into_sizes_changes_no_list(tmp_path):
    draw = np.random.default_rng(0)
    lines = [
        (f"c{order % 60}", str(order), order / 3, f"p{product:02}", 1, 5.0)
        for order in range(400)
        for product in {*(draw.zipf(1.5, 3) + order % 60) % 30}
    ]
    whole = orders(*lines)
    size = pl.Series(draw.choice(SIZES, whole.height))
    split = whole.with_columns(product_id=pl.col("product_id") + "-" + size)
    catalogue = split.select("product_id", parent_id=whole["product_id"], available=True).unique()
    unsplit, sized = (Shop(tmp_path / name, settings=NO_FORECASTS) for name in "ab")
    unsplit.import_(whole, whole.select("product_id", available=True).unique())
    sized.import_(split, catalogue)
    columns = ("customer_id", "parent_id", "score")
    assert sized.recommend(all=True).select(columns).equals(unsplit.recommend(all=True).select(columns))


def test_bundles_have_todays_prices_and_obey_stock_and_borders(shop):
    pairs = [("cup", "saucer"), ("knife", "sheath"), ("pen", "ink"), ("map", "compass")]
    lines = [
        (f"c{n}", str(n), n, product, 1, 6.0 if n < 120 else 2.95)
        for n in range(160)
        for product in pairs[n % 4]
    ]
    shop.import_(
        orders(*lines), pl.DataFrame({"product_id": ["knife"], "not_ships_to": ["GB"], "available": True})
    )
    assert shop.bundles()["price"].to_list() == [5.9] * 3
    shop.set_available({"pen": False})
    names = shop.contents().bundles.select("product", "partner").rows()
    assert sorted(map(sorted, names)) == [["compass", "map"], ["cup", "saucer"]]


@pytest.mark.parametrize(("small", "large", "first"), [("S", "L", "c-large"), ("250 g", "1 kg", "b-small")])
def test_what_is_sold_out_in_a_customers_size_gives_way_unless_that_is_an_amount(shop, small, large, first):
    catalogue = pl.DataFrame(
        {"product_id": f"{parent}-{id}", "parent_id": parent, "product_name": f"{parent} - {size}"}
        for parent in "abc"
        for id, size in {"small": small, "large": large}.items()
    )
    lines = [(f"c{n}", str(n), n, f"{'bbc'[n % 3]}-small", 1, 5.0) for n in range(9)]
    shop.import_(orders(*lines, ("lars", "L", 9, "a-large", 1, 5.0)), catalogue)
    shop.set_available({"b-large": False})
    listed = shop.recommend("lars", goal="new")["product_id"].to_list()
    assert listed[0] == first and sorted(listed) == ["b-small", "c-large"]
    assert shop.recommend("lars", goal="new", n=1)["product_id"].to_list() == [first]


@pytest.mark.parametrize("method", ["auto", "trending"])
def test_an_unsold_product_goes_first_to_recent_buyers_of_its_category(shop, method):
    catalogue = pl.DataFrame({"product_id": ["hat", "mug", "scarf"], "category": ["Wear", "Home", "Wear"]})
    bought = [("a", 0, "mug"), ("b", 0, "hat"), ("c", 300, "mug"), ("d", 300, "hat")]
    shop.import_(orders(*((who, who, day, product, 1, 5.0) for who, day, product in bought)), catalogue)
    first, *_, last = shop.recommend(product="scarf", buyers=True, method=method)["customer_id"]
    assert (first, last) == ("d", "a")


def test_other_sizes_fill_a_capped_list_follow_the_cart_and_are_never_mailed(shop):
    shop.import_(
        orders(*LINES), CATALOGUE.with_columns(category=pl.col("parent_id").is_null().cast(pl.String))
    )
    shop.set_available(
        {f"{parent}-L-{colour}": False for parent in ("cap", "coat") for colour in ("Red", "Blue")}
    )
    for lists in (shop.recommend("lars", goal="new"), shop.recommend(basket=["tee-L-Red"])):
        assert lists["parent_id"][0] == "mug" and lists["score"].to_list()[1:] == [0, 0]
    assert shop.recommend("lars", goal="new", per_category=1)["score"].to_list()[1:] == [0]
    assert "lars" not in shop.recommend(product="coat", buyers=True, n=20)["customer_id"]
    shop.set_audience("lars", "customer_id = 'lars'")
    shop.contact_policy(after_order_days=0)
    mail = shop.export_audience("lars", None, goal="new").table
    assert mail.select("product_1_id", "product_2_id").rows() == [("mug", None)]


def test_a_product_that_came_back_in_the_size_that_a_customer_keeps_comes_last(shop):
    kept = [("kim", "6", 7, f"{parent}-S-Red", 1, 10.0) for parent in PARENTS]
    shop.import_(orders(*LINES, *kept, ("kim", "6", 9, "cap-S-Red", -1, 10.0)), CATALOGUE)
    assert shop.recommend("kim").select("parent_id", "score").row(-1) == ("cap", 0)

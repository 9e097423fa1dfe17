"""The further columns of an order file: what is kept, what never is, and what can be asked of it."""

import json

import polars as pl
import pytest
from importing import HEADER, imported, lines, refusal
from support import NO_MODELS, public_file

from regulars import Shop
from regulars.errors import RegularsError

ORDERS = f"""{HEADER.strip()},Segment,Region,Coupon Code,City
1,2024-01-05,ann,Mug,1,10,Consumer,West,SAVE10,Ulm
1,2024-01-05,ann,Pot,1,20,,,,
2,2024-03-01,ann,Mug,1,40,Consumer,East,,Ulm
3,2024-02-01,bob,Mug,1,80,Corporate,West,"SAVE10;VIP",Bonn
4,2024-03-02,cy,Mug,1,160,Corporate,,,Jena
"""


def attributes(shop):
    return [json.loads(text or "{}") for text in lines(shop, "attributes")]


def with_column(shop, header, values, **options):
    frame = pl.DataFrame({"Order": range(len(values)), "Date": "2024-01-05", "Product": "Mug", "Price": 5})
    return shop.import_(frame.with_columns(pl.Series(header, values), Customer="Order"), **options)


def who(shop, where):
    return shop.customers(where=where)["customer_id"].to_list()


def by(shop, name):
    return dict(shop.sales(name).select(pl.first(), "net_revenue").rows())


def stored_text(shop):
    tables = (pl.read_parquet(path).write_csv() for path in (shop.path / "imports").rglob("*.parquet"))
    return "".join([*tables, *(account.model_dump_json() for account in shop.accounts())])


def test_conditions_and_breakdowns(shop):
    account = imported(shop, ORDERS)
    assert (
        "Kept for conditions and breakdowns: discount_code (Coupon Code), segment (Segment), region"
        in str(account)
    )
    assert account.files[0].unused_columns == ["City"]
    assert by(shop, "Region") == {"West": 110, "East": 40, None: 160}
    assert by(shop, "segment") == by(shop, "own_segment") == {"Consumer": 70, "Corporate": 240}
    assert by(shop, "discount_code") == {"SAVE10": 30, "SAVE10, VIP": 80, None: 200}
    assert who(shop, "region = 'West'") == ["bob"]
    assert (
        who(shop, "ordered_with('region', 'west')")
        == who(shop, "ordered_with('discount_code')")
        == ["ann", "bob"]
    )
    assert who(shop, "ordered_with('discount_code', 'SAVE10', 45)") == ["bob"]
    assert who(shop, "own_segment = 'Corporate'") == ["bob", "cy"]
    assert not {"Consumer", "Corporate"} & set(shop.customers()["segment"])
    shop.set_tag("insider", "ordered_with('discount_code', 'VIP') AND region = 'West'")
    shop.set_audience("others", "NOT insider")
    assert shop.customers(audience="others")["customer_id"].to_list() == ["ann", "cy"]
    with pytest.raises(RegularsError, match="Did you mean 'West'"):
        who(shop, "ordered_with('region', 'Wset')")
    with pytest.raises(RegularsError, match="Did you mean 'region'"):
        shop.sales("regoin")


def test_a_tag_and_a_list_of_customers_keep_their_meaning(shop):
    imported(shop, f"{HEADER}0,2024-01-01,dee,Mug,1,500\n", "first.csv")
    shop.set_tag("discount_code", "monetary > 400")
    imported(shop, ORDERS)
    imported(shop, "Customer ID,Region\nann,North\n", "customers.csv")
    assert who(shop, "discount_code") == ["dee"]
    assert shop.customers()["region"].to_list() == ["North", "West", None, None]


PRIVATE = {
    "streets": ["Hauptstraße 5", "12 High Street", "Mannerheimintie 7", "ul. Długa 3", "中山路8号"],
    "cities": ["Helsinki", "Espoo", "Helsinki", "Espoo", "Helsinki"],
    "postcodes": ["10115", "10115", "SW1A 1AA", "K1A 0B1", "10115"],
    "names": ["Aino Virtanen", "Jan Kowalski", "Ayşe Demir", "Li Wei", "Eva Berg"],
    "companies": ["Acme Oy"] * 5,
    "phones": ["+358 40 1234567", "(555) 010-9999"] * 2 + ["0171/2345678"],
    "notes": ["Leave it with the neighbour if I am not at home"] * 5,
    "addresses of machines": ["192.0.2.7", "2001:db8::7"] * 2 + ["192.0.2.7"],
    "tracking numbers": ["1Z999AA10123456784", "00340434161094042557"] * 2 + ["JD014600003"],
    "emails": ["pat@example.org"] * 5,
}
LIKE_LABELS = ("cities", "companies")  # only a header, or the column that they repeat, gives these away


@pytest.mark.parametrize("repeats", [1, 40])
def test_private_values_are_not_stored_under_any_header(shop, repeats):
    headers = [
        "Kaupunki",
        "Ulica",
        "Şirket",
        "お届け先",
        "Extra",
        "Address type",
        "Delivery zone",
        "Group name",
    ]
    columns = {f"{'x' * n} {header}": v for header in headers for n, v in enumerate(PRIVATE.values())}
    misleading = {kind: v for kind, v in PRIVATE.items() if kind not in LIKE_LABELS}
    columns |= {f"{'x' * n} region": values for n, values in enumerate(misleading.values())}
    columns |= {"Town": PRIVATE["cities"], "Market": PRIVATE["cities"], "Billing name": PRIVATE["names"]}
    columns |= {"Shipping method": PRIVATE["streets"], "Payment method": PRIVATE["tracking numbers"]}
    columns |= {"Traffic source": PRIVATE["addresses of machines"], "Coupon": PRIVATE["phones"]}
    frame = pl.DataFrame({"Customer": list("abcde"), "Date": "2024-01-05", "Price": 5, **columns})
    # A column of emails would be recognised by its values as the customer's own, which is stored.
    fields = {"customer_name": "Billing name", "email": ""}
    account = shop.import_(pl.concat([frame] * repeats).with_row_index("Order"), map=fields)
    assert account.files[0].attributes == []
    stored = stored_text(shop)
    assert [v for kind in PRIVATE.keys() - {"names"} for v in PRIVATE[kind] if v in stored] == []


@pytest.mark.parametrize(
    ("header", "name", "written", "kept"),
    [
        ("Zahlungsart", "payment_method", "Visa ending in 4242", "Visa"),
        ("Payment Method", "payment_method", "PayPal (pat@example.org)", "PayPal"),
        ("Payment Method", "payment_method", "Mastercard •••• 4444", "Mastercard"),
        ("Shipping Method", "shipping_method", "Pickup: Tabac, rue Haute", "Pickup"),
        ("Shipping Method", "shipping_method", "UPS 2nd Day Air", "UPS 2nd Day Air"),
        ("Referring Site", "traffic_source", "https://www.google.com/search?q=pat", "google.com"),
        ("meta:_wc_order_attribution_utm_source", "utm_source", 'say "hi"}', 'say "hi"}'),
        ("coupon_items", "discount_code", "code:ten|amount:10.00;code:bf2024|amount:5", "ten, bf2024"),
        ("Kundengruppe", "kundengruppe", "Händler", "Händler"),
        ("AgeGroup", "age_group", "18-24", "18-24"),
        ("Loyalty Tier", "loyalty_tier", "Tier 2", "Tier 2"),
        ("Asiakas", "asiakas", "B2B", "B2B"),
        ("Is gift", "is_gift", True, "true"),
    ],
)
def test_what_is_kept_of_a_value(shop, header, name, written, kept):
    with_column(shop, header, [written] * 2)
    assert attributes(shop) == [{name: kept}] * 2


def test_labels_are_few_and_codes_need_not_be(shop, tmp_path):
    words = [f"{a}{b}" for a in "abcdefgh" for b in "pqrstuvw"]
    assert with_column(shop, "Segment", words * 3).files[0].attributes == []
    assert with_column(Shop(tmp_path / "other"), "Promo code", words).files[0].attributes == ["discount_code"]


def test_a_column_can_be_named_refused_or_added(shop):
    account = imported(shop, ORDERS, map={"Region": "", "discount_code": "", "utm_source": "Segment"})
    assert account.files[0].attributes == ["utm_source"]
    assert imported(shop, ORDERS.replace("2024", "2023")).files[0].attributes == ["utm_source"]
    assert "no field 'regoin'" in refusal(shop, ORDERS, map={"regoin": ""})
    chosen = NO_MODELS | {"attributes": {"keep": ["City"], "ignore": ["UTM source"]}}
    shop = Shop(shop.path, settings=chosen)
    assert imported(shop, ORDERS).files[0].attributes == ["city"]
    assert "city" in shop.customers() and "utm_source" not in shop.customers()


def test_they_follow_the_copy_that_stands_and_go_with_the_customer(shop):
    imported(shop, "\n".join(",".join(line.split(",")[:6]) for line in ORDERS.splitlines()), "plain.csv")
    assert imported(shop, ORDERS).orders_replaced == 4
    later = ORDERS.replace("East", "South") + "5,2024-04-01,cy,Mug,1,1,Corporate,,,\n"
    account = imported(shop, later, "later.csv")
    assert (account.orders_replaced, account.orders_unchanged) == (1, 3)
    imported(shop, ORDERS + "0,2024-01-01,cy,Mug,1,1,,,,\n", "earlier.csv")
    assert by(shop, "region") == {"West": 110, "South": 40, None: 162}
    own = [line["attributes"] for line in shop.customer_data("bob")["order_lines"] if not line["replaced"]]
    assert own == [{"discount_code": "SAVE10, VIP", "region": "West", "segment": "Corporate"}]
    shop.forget("bob")
    assert "VIP" not in stored_text(shop) and "SAVE10" in stored_text(shop)


def test_superstore(shop):
    path = public_file("superstore.csv")
    assert shop.import_(path).files[0].attributes == ["ship_mode", "segment", "region"]
    rows = pl.read_csv(path, infer_schema=False, encoding="utf8-lossy", truncate_ragged_lines=True).head(9994)
    sold = rows.group_by("Region").agg(pl.col("Sales").cast(pl.Float64).sum())
    assert dict(shop.sales("region").select("region", "sales").rows()) == pytest.approx(dict(sold.rows()))

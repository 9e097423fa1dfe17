import polars as pl
import pytest
from importing import CLEAN, HEADER, counts, imported
from support import revenue

from regulars import Shop
from regulars.reference.charges import charge_kinds
from regulars.store.settings import ProductSettings

NAMES = {
    None: "POSTAGE STAMP MUG|Fitbit Charge 5|Charge 5|Gift card holder|Gift card box|Baby carriage|Royal carriage|"
    "Carriage clock|Shipping box|Shipping labels (100)|Free shipping T-shirt|Mug with free shipping|Owner's manual|"
    "Service manual|Manual coffee grinder|Fence post|Post-it notes|Seat post - 27.2mm|Pool cue tip|Small tip|"
    "USB fast charge|Heavy duty tarp|Special Delivery Teddy|Kiki's Delivery Service|Toffee|Zahnfee|Pirate ship|"
    "Air ship|Tax Handbook|Tea samples|Vat 69|Porto 10 ans|Credit card holder|Packing cubes|Gift wrap|UPS 1500 VA|"
    "Remise de jardin|Versandkarton|Gutschein-Box|运费险贴纸",
    "shipping": "Shipping (DHL)|POSTAGE|Standard Shipping|Shipping & Handling|Shipping to Germany|Delivery charge|"
    "Next Day Carriage|P&P|Postage & Packing|Royal Mail First Class Post|Flat rate|UPS Ground|Free shipping|"
    "Shipping Protection|Route Package Protection|Shipping refund|Versandkosten|Expressversand|Versand DHL Paket|"
    "Frais de port|Frais d'expédition|Gastos de envío|Envío estándar|运费|补运费",
    "fee": "PayPal fee|COD fee|Restocking fee|Bank Charges|Small order surcharge|Sales tax|VAT 20%|Gift wrapping|"
    "Nachnahmegebühr|Mindermengenzuschlag|手续费",
    "gift card": "Gift Card|Gift Card - $50|$25 Gift Card|E-Gift Card|Acme Outdoor Gift Card|Gift card 50 EUR|"
    "Geschenkgutschein 50 €|Wertgutschein|Carte cadeau 50€|礼品卡100元",
    "discount": "Discount|10% discount|Discount code SUMMER10|Coupon: SAVE10|Rabatt",
    "adjustment": "Manual|Rounding|Price adjustment|Store credit|Adjust bad debt|补差价",
}


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize("has_codes", [True, False])
def test_a_name_is_about_its_last_noun(kind, has_codes):
    names = NAMES[kind].split("|")
    products = pl.DataFrame({"product_id": "SKU-104" if has_codes else names, "product_name": names})
    found = charge_kinds(products, ProductSettings())
    assert dict(zip(names, found, strict=True)) == dict.fromkeys(names, kind)


@pytest.mark.parametrize(("name", "kind"), [("Post", "shipping"), ("Tip", "fee")])
def test_a_word_that_also_names_goods_is_merchandise_under_a_stock_code(name, kind):
    products = pl.DataFrame({"product_id": ["SKU-104", name, "X", f"{name.upper()}-1"], "product_name": name})
    assert charge_kinds(products, ProductSettings()).to_list() == [None, kind, kind, kind]


def test_porto_under_a_code():
    products = pl.DataFrame({"product_id": ["SKU-104", "X", "PORTO-1"], "product_name": "Porto"})
    assert charge_kinds(products, ProductSettings()).to_list() == [None, "shipping", "shipping"]


def baskets(*names, first=0):
    """An order for each text, with a line of 10 for each of its names."""
    orders = enumerate(names, first)
    return HEADER + "".join(f"{n},2024-01-05,C{n},{name},1,10\n" for n, o in orders for name in o.split("|"))


@pytest.mark.parametrize(
    ("orders", "charges"),
    [
        (["Porto", "Portrait Commission", "Membership Fee"], {}),
        (["Porto|Portrait Commission|Membership Fee|Mug"], {}),
        (["Porto - Tawny|Rioja", "Adoption Fee", "Logo design fee|Mug"], {}),
        (["Rioja|Porto", "Rioja|Porto", "Rioja|Porto", "Porto"], {}),
        (["Rioja|Porto"] * 3 + ["Rioja"] * 20, {}),
        (["Tasse|Porto"] * 3 + ["Tasse"] * 5, {"Porto": 3}),
        (
            ["Tasse|Porto (DHL)", "Mug|Twint fee", "PayPal fee"],
            {"Porto (DHL)": 1, "Twint fee": 1, "PayPal fee": 1},
        ),
    ],
)
def test_without_a_code_the_orders_show_whether_a_doubtful_name_is_a_charge(shop, orders, charges):
    account = imported(shop, baskets(*orders))
    assert {charge.product_id: charge.rows for charge in account.charges} == charges
    assert revenue(shop) == 10 * (len("|".join(orders).split("|")) - sum(charges.values()))


def test_postage_stays_a_charge_in_a_small_file(shop):
    imported(shop, baskets(*["Tasse|Porto"] * 3))
    assert counts(imported(shop, baskets("Teller|Porto", first=3), "next.csv")) == {"sale": 1, "shipping": 1}
    assert revenue(shop) == 40


def test_charges_are_shown_and_the_settings_overrule_them(shop, tmp_path):
    content = CLEAN + "2,2024-01-19 14:00,C2,Postage,1,4\n"
    account = imported(shop, content)
    assert counts(account) == {"sale": 2, "shipping": 1}
    assert "Not merchandise: Postage" in str(account)
    other = Shop(tmp_path / "other", settings={"products": {"merchandise": ["postage"], "charges": ["Tent"]}})
    assert [charge.product_id for charge in imported(other, content).charges] == ["Tent"]

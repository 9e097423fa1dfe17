import pytest
from support import monetary, revenue


def tabs(*lines):
    return [line.replace(",", "\t") for line in lines]


def test_amazon_order_report(shop, export, by_product):
    lines = tabs(
        "order-id,order-item-id,purchase-date,payments-date,buyer-email,buyer-name,sku,product-name,"
        "quantity-purchased,currency,item-price,item-tax,shipping-price,ship-country,item-promotion-discount",
        '111-1,1,2024-03-01T14:18:23-07:00,,x1@example.com,Ann,M,12" Mug,3,USD,30.00,2.40,4.99,US,-3.00',
        '111-1,2,2024-03-01T14:18:23-07:00,,x1@example.com,Ann,P,"Big" Pot,1,USD,25.00,2.00,0.00,US,',
        '111-2,3,2024-03-02T09:00:00+00:00,,x2@example.com,Bob,M,12" Mug,2,USD,20.00,0.00,0.00,CA,2.00',
    )
    assert shop.import_(export(*lines, name="report.txt")).files[0].preset == "Amazon order report"
    assert monetary(shop) == {"x1@example.com": 52, "x2@example.com": 18}
    assert by_product() == {"M": 45, "P": 25}
    assert shop.customers()["email"].to_list() == [None, None]


def test_amazon_all_orders_has_no_customers_and_prices_with_vat(shop, export, tally):
    lines = tabs(
        "amazon-order-id,purchase-date,order-status,product-name,sku,item-status,quantity,currency,item-price,"
        "item-tax,item-promotion-discount,ship-country",
        "302-1,2024-03-01T10:00:00+00:00,Shipped,Mug,M,Shipped,2,EUR,23.80,3.80,,DE",
        "302-1,2024-03-01T10:00:00+00:00,Shipped,Pot,P,Cancelled,0,,,,,DE",
        "302-2,2024-03-02T10:00:00+00:00,Cancelled,Pot,P,,1,EUR,35.70,5.70,,DE",
        "302-3,2024-03-02T11:00:00+00:00,Pending,Pot,P,Unshipped,1,EUR,35.70,5.70,,DE",
    )
    account = shop.import_(export(*lines, name="all.txt"))
    assert tally(account.files[0]) == {"sale": (2, 50), "cancelled": (2, 30)}
    assert (revenue(shop), shop.customers().height) == (50, 0)


def test_etsy(shop, export, by_product):
    path = export(
        '"Sale Date","Item Name",Buyer,Quantity,Price,"Discount Amount","Order Shipping","Order Sales Tax",'
        '"Item Total",Currency,"Transaction ID","Listing ID","Ship Name","Ship Country","Order ID",SKU',
        '03/01/24,Mug,"Ann Example (ann1)",2,10.00,5.00,4.50,3.60,20,USD,1,700,Kim,"United States",51,',
        '03/01/24,Pot,"Ann Example (ann1)",1,30.00,0,0,0,30,USD,2,701,Kim,"United States",51,',
        '03/02/24,"Mug, blue","Ann (ann1)",1,10.00,0.00,4.50,0,10,USD,3,700,Kim,"United States",52,',
        "03/03/24,Mug,bob2,1,10.00,0.00,4.50,0,10,USD,4,700,Bob Example,Germany,53,",
        "03/04/24,Pot,,1,30.00,0.00,4.50,0,30,USD,5,701,Cy Example,Canada,54,",
    )
    assert str(shop.import_(path).last_day) == "2024-03-04"
    details = (
        shop.customers().sort("customer_id").select("customer_id", "customer_name", "country", "monetary")
    )
    assert details.rows() == [("ann1", "Ann", "US", 55), ("bob2", "Bob Example", "DE", 10)]
    assert by_product() == {"700": 38, "701": 57}


@pytest.mark.parametrize(
    ("words", "sign", "day", "currency", "footer"),
    [
        (
            "Ship To Country,Shipping And Handling",
            "$",
            "Mar-05-24",
            "USD",
            "2,record(s) downloaded,from Mar-01-24",
        ),
        (
            "Post to country,Postage and packaging",
            "£",
            "05-Mar-24",
            "GBP",
            "2 record(s) downloaded,from 01-Mar-24",
        ),
        ("Post To Country,Postage And Handling", "AU $", "05-Mar-24", "AUD", "2,record(s) downloaded,"),
    ],
)
def test_ebay(shop, export, tally, by_product, words, sign, day, currency, footer):
    path = export(
        "," * 11,
        f"Sales record number,Order number,Buyer username,Buyer name,{words},Item number,Item title,"
        "Custom label,Quantity,Sold for,Sale date",
        ",".join(['""'] * 12),
        f"101,12-345,ann1,Ann Example,Ireland,{sign}4.00,,,,3,{sign}50.00,{day}",
        f"101,12-345,,,,,2001,Mug,M,2,{sign}10.00,{day}",
        f"101,12-345,,,,,2002,Pot,,1,{sign}30.00,",
        f'102,,bob2,Bob Example,Canada,{sign}9.00,2003,Kiln,,1,"{sign}1,018.50",{day}',
        "",
        footer,
        "Seller ID : example",
        encoding="utf-8-sig",
    )
    account = shop.import_(path)
    assert tally(account.files[0]) == {
        "sale": (3, 1068.5),
        "summary of an order's lines": (1, 0),
        "text outside the table": (2, 0),
    }
    assert (account.currency, str(account.last_day), account.orders_added) == (currency, "2024-03-05", 2)
    assert monetary(shop) == {"ann1": 50, "bob2": 1018.5}
    assert by_product() == {"M": 20, "2002": 30, "2003": 1018.5}
    assert set(shop.sales("country")["country"]) == {"IE", "CA"}

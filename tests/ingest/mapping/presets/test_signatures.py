import polars as pl
import pytest

from regulars.ingest.mapping.presets import all_presets
from regulars.ingest.mapping.tables import map_table
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.table import Table, numbered


@pytest.mark.parametrize(
    "header",
    [
        "order_id,purchase_date,buyer_email,product_name,quantity_purchased,item_price,order_item_id",
        "Order ID,Sale Date,Buyer,Item Name,Quantity,Price,Listing ID",
        "Order Number,Order Date,Email,Item Name,Quantity,Price,Item Cost",
        "order_id,order_date,billing_email,item_name,quantity,price,customer_id",
        "Order Number,Sale Date,Buyer Username,Item Title,Quantity,Price,Item Number",
        "Order,Purchase Date,Customer Email,Product,Quantity,Price,ID",
        "订单编号,订单创建时间,买家会员名,标题,购买数量,价格,备注",
    ],
)
def test_an_ordinary_file_with_a_platforms_words_is_not_taken_for_its_export(shop, export, header):
    file = shop.import_(export(header, "1,2024-03-01,ann@example.com,Mug,3,10.00,7")).files[0]
    assert (file.preset, file.items[0].amount) == (None, 30)


@pytest.mark.parametrize("preset", all_presets(), ids=lambda preset: preset.name)
def test_no_preset_fails_on_an_export_that_lacks_a_part_of_its_signature(preset):
    for gone in preset.signature:
        kept = [name for name in preset.headers if name not in ([gone] if isinstance(gone, str) else gone)]
        table = Table("export", numbered(pl.DataFrame({name: ["1"] for name in kept})))
        plan = map_table(table, ImportOptions(), {}, among_others=False).plan
        assert {header for headers in plan.columns.values() for header in headers} <= set(plan.header)

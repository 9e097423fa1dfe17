import pytest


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

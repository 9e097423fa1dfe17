import pytest
from support import monetary, revenue

from regulars import RegularsError

ORDERS = (
    '"订单编号","买家会员名","买家应付货款","买家应付邮费","总金额","买家实际支付金额","订单状态","收货地址 ",'
    '"订单创建时间","宝贝标题 ","宝贝总数量","退款金额"',
    '="35000000000000011","买家甲","80.00","6.00","86.00","86.00","交易成功","上海",'
    '"2024-03-01 10:00:00","杯子，茶壶","3","0元"',
    '="35000000000000012","买家乙","80.00","0.00","80.00","32.00","交易成功","北京",'
    '"2024-03-02 10:00:00","杯子，茶壶","3","48.00"',
    '="35000000000000013","买家丙","20.00","0.00","20.00","0.00","交易关闭","北京",'
    '"2024-03-03 10:00:00","杯子","1","20.00"',
    '="35000000000000014","买家丙","20.00","0.00","20.00","0.00","等待买家付款","北京",'
    '"2024-03-04 10:00:00","杯子","1","0"',
    '="35000000000000015","买家丁","60.00","0.00","60.00","55.00","交易成功","北京",'
    '"2024-03-05 10:00:00","茶壶","1","10.00"',
)
LINES = (
    '"订单编号","标题","价格","购买数量","外部系统编号","商品属性","订单状态","商家编码"',
    '="35000000000000011","杯子","20.00","2","null","颜色：白","交易成功","M",',
    '="35000000000000011","茶壶","60.00","1","null","颜色：白","交易成功","null",',
    '="35000000000000012","杯子","20.00","2","null","颜色：白","交易成功","M",',
    '="35000000000000012","茶壶","60.00","1","null","颜色：白","交易关闭","null",',
    '="35000000000000013","杯子","20.00","1","null","颜色：白","交易关闭","M",',
    '="35000000000000014","杯子","20.00","1","null","颜色：白","等待买家付款","M",',
    '="35000000000000015","茶壶","70.00","1","null","颜色：白","交易成功","null",',
)
# The second buyer's pot was refunded; the last buyer got 10 back from 60.
SPENT = {"买家甲": 80, "买家乙": 32, "买家丁": 50}


@pytest.fixture
def files(export):
    return export(*ORDERS, name="orders.csv", encoding="gbk"), export(
        *LINES, name="lines.csv", encoding="gbk"
    )


@pytest.mark.parametrize("step", [1, -1])
def test_list_prices_are_scaled_to_what_was_paid(shop, files, by_product, step):
    account = shop.import_(*files[::step])
    assert [file.rows for file in account.files] == [5, 7][::step]
    assert account.currency == "CNY"
    assert monetary(shop) == SPENT
    assert by_product() == {"M": 64, "茶壶": 98}


def test_the_orders_alone_give_customers_and_are_replaced_once_the_lines_come(shop, files):
    shop.import_(files[0])
    assert monetary(shop) == SPENT
    assert shop.import_(*files).orders_replaced == 5
    assert monetary(shop) == SPENT


def test_the_lines_alone_ask_for_the_other_file(shop, files):
    with pytest.raises(RegularsError, match="ExportOrderList"):
        shop.import_(files[1])


def test_orders_without_their_numbers(shop, export):
    rows = (
        "甲,110,100,10,2018-03-01 10:00:00,交易成功,0",
        "甲,25,30,5,2018-03-01 18:00:00,交易成功,10",
        "乙,0,80,0,2018-03-02 10:00:00,等待买家付款,0",
        "丙,0,50,0,2018-03-03 10:00:00,交易关闭,0",
    )
    shop.import_(
        export("买家会员名,买家实际支付金额,买家应付货款,买家应付邮费,订单创建时间,订单状态,退款金额", *rows)
    )
    assert monetary(shop) == {"甲": 120}


def test_orders_without_buyer_or_product_give_sales(shop, export):
    rows = ("1,100,100,上海,2020-02-21 00:00:00,2020-02-21 00:00:02,0", "2,40,0,北京,2020-02-22 00:00:00,,0")
    shop.import_(
        export("订单编号,总金额,买家实际支付金额,收货地址 ,订单创建时间,订单付款时间 ,退款金额", *rows)
    )
    assert revenue(shop) == 100

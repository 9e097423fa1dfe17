"""Taobao and Tmall: a file of orders and a file of their lines."""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell, figure
from regulars.ingest.readers.table import Table


def _goods_as_paid(rows: pl.DataFrame) -> pl.DataFrame:
    """Lines have list prices. What was paid includes postage, and may or may not be net of the refund."""
    refund, postage = (figure(rows, field).fill_null(0) for field in ("order_refund", "order_shipping"))
    paid = figure(rows, "order_total")
    # Where no status says that an order is still to be paid, or was closed, only the payment shows it.
    before_refund = pl.when((paid + refund > 0) | ("status" not in rows)).then(paid + refund - postage)
    goods = pl.min_horizontal(before_refund, figure(rows, "order_subtotal"))
    return rows.with_columns(order_subtotal=goods).drop("order_total", strict=False)


def _goods_of_each_row(rows: pl.DataFrame) -> pl.DataFrame:
    """Without numbers, a buyer's orders of one day count as one, so each row's figures must be a line's."""
    rows = _goods_as_paid(rows).drop("order_shipping", strict=False)
    return rows.rename({"order_subtotal": "line_total", "order_refund": "refund"}, strict=False)


def _refunds_as_numbers(table: Table) -> Table:
    refund = cell(table, "退款金额").replace("无退款申请", None)  # "none was asked for"
    return table.with_columns(refund.alias("退款金额"))


_ORDERS = Preset(
    name="Taobao orders",
    signature=("订单编号", "订单创建时间", ("买家实际支付金额", "买家应付货款")),
    columns={
        "order_id": "订单编号",
        "ordered_at": "订单创建时间",
        "customer_id": "买家会员名",
        "customer_name": "收货人姓名",
        "status": "订单状态",
        "quantity": "宝贝总数量",
        "order_subtotal": ("买家应付货款", "总金额"),
        "order_shipping": "买家应付邮费",
        "order_total": "买家实际支付金额",
        "order_refund": "退款金额",
    },
    decimal=".",
    currency="CNY",
    adjust=_goods_as_paid,
    if_alone="The products are in Taobao's file of order lines. Import both files in one command.",
)

PRESETS = [
    _ORDERS,
    replace(
        _ORDERS,
        name="Taobao order lines",
        signature=("订单编号", "标题", "购买数量", ("外部系统编号", "商品属性", "套餐信息", "商家编码")),
        columns={
            **_ORDERS.columns,  # there if the user has merged the two files
            "product_id": ("商家编码", "外部系统编号"),
            "product_name": "标题",
            "variant": "商品属性",
            "quantity": "购买数量",
            "unit_price": "价格",
        },
        if_alone="Taobao's order lines have no buyer, date or amount paid. Import this file and the "
        "ExportOrderList file of the same orders in one command.",
    ),
    # The newer file of lines, in which the money is each line's own.
    replace(
        _ORDERS,
        name="Taobao sub-orders",
        signature=("主订单编号", ("标题", "商品标题"), "购买数量"),
        columns={
            "order_id": "主订单编号",
            **{name: _ORDERS.columns[name] for name in ("ordered_at", "customer_id", "status")},
            "product_id": ("商家编码", "外部系统编号"),
            "product_name": ("标题", "商品标题"),
            "variant": "商品属性",
            "quantity": "购买数量",
            "unit_price": ("价格", "商品价格"),
            "line_total": ("买家应付货款", "买家实际支付金额", "买家实付金额"),
            "refund": "退款金额",
        },
        prepare=_refunds_as_numbers,
        if_alone="Taobao's order lines name no buyer. Import this file and the ExportOrderList file of the "
        "same orders in one command.",
    ),
    replace(
        _ORDERS,
        name="Taobao orders without numbers",
        signature=(*_ORDERS.signature[1:], ("买家应付邮费", "宝贝总数量", "宝贝标题")),
        adjust=_goods_of_each_row,
        if_alone=None,
    ),
]

"""The order exports of Shopee, TikTok Shop, Lazada and AliExpress.

None has met a real file. All follow other people's parsers. For Shopee, several gave the main English,
Vietnamese and Indonesian headers, and one each some Thai and Portuguese ones. The rest is assumed, as is that
the seller's voucher is the whole order's, and that the deal price is after a bundle discount.

TikTok Shop's and Lazada's headers and some statuses come from several parsers. AliExpress's come from one
family of parsers for an old layout; its columns for the order's time, goods, postage and items, and most
statuses, are assumed.
"""

from functools import partial

import polars as pl

from regulars.ingest.mapping.presets.preset import Preset, cell, number
from regulars.ingest.mapping.shapes.unpacking import labelled, unpack_lists
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import CANCELLED, FAILED, REFUNDED

_RETURNED = "money of the returned units"
_SELLERS_VOUCHER = "Discount Voucher Amount Sponsored by Seller"
_SHOPEE_VARIATION = ("Variation Name", "Tên phân loại hàng", "Nama Variasi", "ชื่อตัวเลือก", "Nome da variação")
_STATUSES = {
    **dict.fromkeys(("Unpaid", "Belum Bayar", "Belum dibayar", "Chờ thanh toán", "Chưa thanh toán"), FAILED),
    **dict.fromkeys(("ยังไม่ชำระ", "ยังไม่ได้ชำระ", "Não pago", "等待买家付款"), FAILED),
    **dict.fromkeys(("Batal", "Dibatalkan", "Đã hủy", "ยกเลิกแล้ว", "订单关闭"), CANCELLED),
    **dict.fromkeys(("Package Returned", "Shipped Back", "shipped_back_success", "Lost by 3PL"), CANCELLED),
    "In Transit: Returning to seller": CANCELLED,
    "Trả hàng/Hoàn tiền": REFUNDED,
}


def _without_thousands_marks(table: Table, *headers: str) -> Table:
    """Dong and rupiah have no decimals and no site has three, so 50.000 is fifty thousand, also in a workbook."""
    grouped = r"^\D*[1-9][0-9]{0,2}(?:[.,][0-9]{3})+\D*$"
    texts = {name: table.text(name) for name in headers if name in table.header and table.is_text(name)}
    plain = {
        name: pl.when(text.str.contains(grouped)).then(text.str.replace_all("[.,]", "")).otherwise(text)
        for name, text in texts.items()
    }
    return table.with_columns(**plain)


def _number(table: Table, *headers: str) -> pl.Expr:
    return number(table, *headers).abs()


def _prepare_shopee(price: str, voucher: str, returned: str, table: Table) -> Table:
    others = [name for name in table.header if name.startswith((f"{voucher}(", _SELLERS_VOUCHER))]
    if others and voucher not in table.header:
        table = table.with_cells(table.cells.rename({others[0]: voucher}))
    table = _without_thousands_marks(table, price, voucher)
    money = _number(table, price) * _number(table, returned, "Returned quantity")
    return table.with_columns(money.alias(_RETURNED))


def _shopee(site: str, currency: str | None, headers: str) -> Preset:
    order, date, status, buyer, sku, parent_sku, name, quantity, price, voucher, returned, country = (
        headers.split("|")
    )
    return Preset(
        name=f"Shopee orders{site}",
        signature=(order, date, price, name),
        columns={
            "order_id": order,
            "ordered_at": date,
            "status": status,
            "customer_id": buyer,
            "country": country,
            "product_id": (sku, parent_sku),
            "product_name": name,
            "parent_id": parent_sku,
            "variant": _SHOPEE_VARIATION,
            "quantity": quantity,
            "unit_price": price,
            "order_discount": voucher,
            "refund": _RETURNED,
        },
        statuses=_STATUSES,
        currency=currency,
        prepare=partial(_prepare_shopee, price, voucher, returned),
    )


def _prepare_tiktok(table: Table) -> Table:
    """The row below the header explains each column in a sentence."""
    explains = cell(table, "Quantity", "SKU Subtotal After Discount").str.contains(r"^\D+$").fill_null(False)
    explains &= cell(table, "Created Time").str.contains(r"^\D+$").fill_null(True)
    table = _without_thousands_marks(table.filter(~explains), "SKU Subtotal After Discount")
    share = _number(table, "Sku Quantity of return") / _number(table, "Quantity")
    money = (_number(table, "SKU Subtotal After Discount") * share).fill_nan(None).round(2)
    return table.with_columns(money.alias(_RETURNED))


def _prepare_lazada(table: Table) -> Table:
    """A row is one unit. Some sites count the unit's postage into `paidPrice`."""
    table = _without_thousands_marks(
        table, "paidPrice", "unitPrice", "sellerDiscountTotal", "platformDiscountTotal"
    )
    off = pl.sum_horizontal(_number(table, name) for name in ("sellerDiscountTotal", "platformDiscountTotal"))
    paid = pl.min_horizontal(_number(table, "paidPrice"), _number(table, "unitPrice") - off).round(2)
    return table.with_columns(paid.alias("paidPrice"), pl.lit(1).alias("one unit a row"))


_ALIEXPRESS_ITEMS = ("商品信息", "产品信息", "产品信息_（双击单元格展开所有产品信息！）")


def _prepare_aliexpress(table: Table) -> Table:
    """Each item is "【1】 title", with its code and quantity in brackets on the lines below."""
    items = (
        cell(table, *_ALIEXPRESS_ITEMS)
        .str.replace_all("【[0-9]+】", "\x00")
        .str.extract_all(r"[^\x00\s][^\x00]*")
    )
    table, item = unpack_lists(table, {"item": items}), pl.col("item")
    fields = {
        "item's title": labelled(item, "^", r"\n|\((?:产品|商品|商家)"),
        "item's 商家编码": labelled(item, "(?:商家|商品)编码[:：]", r"\)"),
        "item's 属性": labelled(item, "(?:产品|商品)属性[:：]", r"\)"),
        "item's 数量": labelled(item, "(?:产品|商品)数量[:：]", r"[^0-9\s]"),
    }
    return table.with_cells(table.cells.with_columns(**fields).drop("item"))


PRESETS = [
    _shopee(
        "",
        None,
        "Order ID|Order Creation Date|Order Status|Username (Buyer)|SKU Reference No.|Parent SKU Reference No.|"
        "Product Name|Quantity|Deal Price|Seller Voucher|Returned quantity|Country",
    ),
    _shopee(
        ", Vietnam",
        "VND",
        "Mã đơn hàng|Ngày đặt hàng|Trạng Thái Đơn Hàng|Người Mua|SKU phân loại hàng|SKU sản phẩm|"
        "Tên sản phẩm|Số lượng|Giá ưu đãi|Mã giảm giá của Shop|Số lượng sản phẩm được hoàn trả|Quốc gia",
    ),
    _shopee(
        ", Indonesia",
        "IDR",
        "No. Pesanan|Waktu Pesanan Dibuat|Status Pesanan|Username (Pembeli)|Nomor Referensi SKU|SKU Induk|"
        "Nama Produk|Jumlah|Harga Setelah Diskon|Voucher Ditanggung Penjual|Returned quantity|Negara",
    ),
    _shopee(
        ", Thailand",
        "THB",
        "หมายเลขคำสั่งซื้อ|วันที่ทำการสั่งซื้อ|สถานะการสั่งซื้อ|ชื่อผู้ใช้ (ผู้ซื้อ)|เลขอ้างอิง SKU (SKU Reference No.)|"
        "เลขอ้างอิง Parent SKU|ชื่อสินค้า|จำนวน|ราคาขาย|โค้ดส่วนลดชำระโดยผู้ขาย|จำนวนที่ส่งคืน|ประเทศ",
    ),
    _shopee(
        ", Brazil",
        "BRL",
        "ID do pedido|Data de criação do pedido|Status do pedido|Nome de usuário (comprador)|"
        "Número de referência SKU|Nº de referência do SKU principal|Nome do Produto|Quantidade|Preço acordado|"
        "Cupom do vendedor|Returned quantity|País",
    ),
    Preset(
        name="TikTok Shop orders",
        signature=("Order ID", "SKU Subtotal After Discount", "Created Time"),
        columns={
            "order_id": "Order ID",
            "ordered_at": "Created Time",
            "status": "Order Status",
            "customer_id": "Buyer Username",
            "country": "Country",
            "product_id": ("Seller SKU", "SKU ID"),
            "product_name": "Product Name",
            "variant": "Variation",
            "category": "Product Category",
            "quantity": "Quantity",
            "line_total": "SKU Subtotal After Discount",
            "refund": _RETURNED,
        },
        statuses=_STATUSES,
        prepare=_prepare_tiktok,
    ),
    Preset(
        name="Lazada orders",
        signature=(
            "orderNumber",
            ("createTime", "Created at"),
            "paidPrice",
            ("lazadaSku", "lazadaId", "orderItemId"),
        ),
        columns={
            "order_id": "orderNumber",
            "ordered_at": ("createTime", "Created at"),
            "line_status": "status",
            "customer_name": "customerName",
            "country": "shippingCountry",
            "product_id": ("sellerSku", "lazadaSku"),
            "product_name": "itemName",
            "variant": "variation",
            "quantity": "one unit a row",
            "line_total": "paidPrice",
        },
        statuses=_STATUSES,
        prepare=_prepare_lazada,
    ),
    Preset(
        name="AliExpress orders",
        signature=("订单号", "买家名称", "订单金额", _ALIEXPRESS_ITEMS),
        columns={
            "order_id": "订单号",
            "ordered_at": ("下单时间", "付款时间"),
            "status": "订单状态",
            "customer_name": "买家名称",
            "country": "收货国家",
            "product_id": "item's 商家编码",
            "product_name": "item's title",
            "variant": "item's 属性",
            "quantity": "item's 数量",
            "order_subtotal": "产品总金额",
            "order_shipping": "物流费用",
            "order_total": "订单金额",
        },
        statuses=_STATUSES,
        currency="USD",
        prepare=_prepare_aliexpress,
    ),
]

"""WooCommerce's orders and products as records, with the ids that its exports give them.

A customer is the billing email, else the phone; accounts without orders are not read. They are erased once
their latest order's personal data is removed. Variations that share a SKU are one product, and a negative fee
is a discount on the order's goods.
"""

from datetime import datetime, timezone
from html import unescape
from typing import Any

from regulars.connectors.http import Json
from regulars.connectors.records import Line, Order, Product, Variant, product_code, shares
from regulars.reference.attributes import CODE_SEPARATOR
from regulars.reference.variants import OPTION_SEPARATOR

_DATES = "date_created,date_created_gmt"
ORDER_FIELDS = (
    f"id,number,status,currency,{_DATES},date_modified,date_modified_gmt,total,total_tax,shipping_total,"
    "shipping_tax,billing,shipping,payment_method_title,transaction_id,meta_data,line_items,fee_lines,"
    "coupon_lines,shipping_lines,refunds"
)
PRODUCT_FIELDS = (
    f"id,name,type,status,sku,price,permalink,{_DATES},catalog_visibility,post_password,purchasable,stock_status,"
    "manage_stock,stock_quantity,backorders_allowed,categories,brands,images,image,attributes,meta_data,"
    "cost_of_goods_sold"
)
_ANONYMIZED = "deleted@site.invalid"  # what WordPress leaves of an erased email
_NEVER_PAID = ("pending", "checkout-draft", "auto-draft")
_CONSENT = "mailchimp_woocommerce_is_subscribed"  # WooCommerce itself does not ask
_COSTS = ("_wc_cog_cost", "_alg_wc_cog_cost")
_HALF_A_CENT = 0.005


def read_order(order: Json) -> Order:
    """Without its refunds."""
    billing, meta = order["billing"], _meta(order)
    is_anonymized = billing.get("email") == _ANONYMIZED or meta.get("_anonymized") == "yes"
    is_void = order["status"] in _NEVER_PAID or meta.get("_wcpay_mode") == "test"
    buyer = {} if is_anonymized or is_void else billing
    lines = list(map(_line, order["line_items"]))
    # A negative fee is a discount that no line shows.
    for line, share in shares(-sum(min(_number(fee["total"]), 0) for fee in order["fee_lines"]), lines):
        line.amount, line.discount = round(line.amount - share, 4), round(line.discount + share, 4)
    return Order(
        id=order["id"],
        number=str(order["number"]),
        ordered_at=_time(order, "date_created") or _time(order, "date_modified"),
        updated_at=_time(order, "date_modified") or _time(order, "date_created"),
        status="failed" if is_void else order["status"],
        currency=order["currency"] or None,
        email=buyer.get("email") or None,
        phone=buyer.get("phone") or None,
        customer_name=" ".join(filter(None, map(buyer.get, ("first_name", "last_name")))) or None,
        country=order["shipping"].get("country") or billing.get("country") or None,
        accepts_marketing={"1": True, "True": True, "0": False, "": False}.get(str(meta.get(_CONSENT))),
        discount_code=CODE_SEPARATOR.join(coupon["code"] for coupon in order["coupon_lines"]) or None,
        payment_method=order["payment_method_title"] or None,
        shipping_method=next((line["method_title"] for line in order["shipping_lines"]), None),
        payment_reference=order["transaction_id"] if buyer and order["transaction_id"] else None,
        total=_number(order["total"]),
        tax=_number(order["total_tax"]),
        shipping=_number(order["shipping_total"]),
        lines=lines,
        refunds=len(order["refunds"]),
        is_deleted=order["status"] == "trash",
        is_anonymized=is_anonymized,
    )


def add_refunds(record: Order, order: Json, refunds: list[Json]) -> None:
    lines = {item["id"]: line for item, line in zip(order["line_items"], record.lines, strict=True)}
    shipping = _number(order["shipping_total"]) + _number(order["shipping_tax"])
    unnamed = []
    for refund in refunds:
        at, rest = _time(refund, "date_created"), _number(refund["amount"])
        for item in (*refund.get("shipping_lines", ()), *refund.get("fee_lines", ())):
            rest += _number(item["total"]) + _number(item["total_tax"])
        for item in refund["line_items"]:
            line, money = lines.get(int(_meta(item).get("_refunded_item_id") or 0)), -_number(item["total"])
            if line is None:
                continue
            rest -= money - _number(item["total_tax"])
            if money <= 0:  # such as a refund of the tax alone
                continue
            units = -_number(item["quantity"])
            # All units for less than their price leave some money with the shop.
            if 0 < units < line.quantity or (units > 0 and money >= line.amount - _HALF_A_CENT):
                record.return_units(line, units, money, at)
            else:
                line.refund, line.refunded_at = line.refund + money, at
            line.refund = min(line.refund, line.amount)
        if rest > _HALF_A_CENT and abs(rest - shipping) > _HALF_A_CENT:
            unnamed.append((rest, at))
    for money, at in unnamed:
        record.refund_money(money, at)


def read_product(product: Json, variations: list[Json]) -> Product:
    is_listed = product["status"] == "publish" and product["catalog_visibility"] != "hidden"
    is_listed = is_listed and not product.get("post_password")
    name, variants = unescape(product["name"]), []
    for item in variations or [product]:
        options = [unescape(str(option["option"])) for option in item["attributes"] if "option" in option]
        is_counted = item["manage_stock"] is True and not item["backorders_allowed"]
        pictures = [item.get("image"), *product["images"]]
        variants.append(
            Variant(
                product_id=str(product_code(item["sku"], item["id"])),
                product_name=" - ".join(filter(None, [name, ", ".join(options)])),
                parent_id=str(product["id"]) if variations else None,
                variant=OPTION_SEPARATOR.join(options) or None,
                category=next((unescape(found["name"]) for found in product["categories"]), None),
                brand=next((unescape(found["name"]) for found in product.get("brands") or ()), None),
                price=_number(item["price"]) if item["price"] not in ("", None) else None,
                cost=_cost(item) or _cost(product),
                available=is_listed and _is_on_sale(item),
                stock=item["stock_quantity"] if is_counted else None,
                url=item["permalink"],
                image_url=next((picture["src"] for picture in pictures if picture and picture["src"]), None),
                added_at=_time(product, "date_created") or None,
                other_ids=tuple(
                    dict.fromkeys(filter(None, (str(item["id"]), str(product["id"]), product["sku"])))
                ),
            )
        )
    return Product(product["id"], name, variants, is_listed)


def _is_on_sale(item: Json) -> bool:
    return bool(item["status"] == "publish" and item["purchasable"] and item["stock_status"] != "outofstock")


def _line(item: Json) -> Line:
    total = _number(item["total"])
    return Line(
        product_code(item.get("sku"), item["variation_id"] or item["product_id"]),
        unescape(item["name"]),
        _number(item["quantity"]),
        total,
        round(max(_number(item["subtotal"]) - total, 0), 4),
        str(item["product_id"]) if item["variation_id"] and item["product_id"] else None,
    )


def _cost(item: Json) -> float | None:
    """WooCommerce's own field, or else that of one of two plug-ins."""
    stated = [(item.get("cost_of_goods_sold") or {}).get("total_value"), *map(_meta(item).get, _COSTS)]
    return next(filter(None, map(_number, stated)), None)


def _meta(item: Json) -> Json:
    return {entry["key"]: entry["value"] for entry in item.get("meta_data") or ()}


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return 0.0


def _time(item: Json, name: str) -> str:
    """WooCommerce gives each time on the shop's clock and in UTC, and no offset."""
    if not item.get(name):
        return ""
    local, utc = datetime.fromisoformat(item[name]), datetime.fromisoformat(item[f"{name}_gmt"])
    return local.replace(tzinfo=timezone(local - utc)).isoformat()

"""The fields of each kind of file, and the headers that usually hold them, best first."""

import re
from collections.abc import Mapping

from regulars.reference.attributes import ATTRIBUTE_FIELDS
from regulars.reference.words import fold, folded_list

_HEADERS = {
    "customer_id": "customer unique id, customer id, customer no, customer number, customer code, customer key, "
    "customer ref, cust id, cust no, client id, client no, user id, buyer id, household id, member id, "
    "shopper id, visitor id, account id, account number, buyer username, username, customer, client, buyer, "
    "user, kundennummer, kunden nr, kunden id, kd nr, kunde, id client, numéro client, numéro de client, "
    "n° client, no client, code client, id cliente, id de cliente, id del cliente, número de cliente, "
    "código de cliente, código cliente, cliente, 客户编号, 客户id, 客户号, 顾客编号, 用户id, 会员id, 会员编号, "
    "买家会员名, 买家, 客户",
    "order_id": "order id, order number, order no, order nr, order num, order ref, order reference, order code, "
    "invoice no, invoice number, invoice id, invoice, basket id, transaction id, transaction no, receipt id, "
    "receipt no, receipt number, sale id, purchase id, order name, order, bestellnummer, bestell nr, "
    "bestell id, auftragsnummer, rechnungsnummer, rechnungs nr, belegnummer, bestellung, numéro de commande, "
    "numéro commande, n° de commande, n° commande, no commande, id commande, référence commande, "
    "numéro de facture, n° facture, commande, facture, número de pedido, número pedido, nº de pedido, nº pedido, "
    "id pedido, id de pedido, id del pedido, número de factura, pedido, factura, 订单编号, 订单号, 订单id, "
    "主订单编号, 发票号",
    "ordered_at": "ordered at, order date, order datetime, order timestamp, order purchase timestamp, "
    "invoice date, purchase date, purchased at, transaction date, transaction timestamp, transaction time, "
    "sale date, sales date, date ordered, date of order, date of purchase, order created at, created at, "
    "date created, placed at, ordered on, date, datetime, timestamp, order time, created, paid at, day, time, "
    "bestelldatum, auftragsdatum, rechnungsdatum, kaufdatum, belegdatum, datum, date de commande, "
    "date de la commande, date commande, date de facture, date d'achat, fecha de pedido, fecha del pedido, "
    "fecha pedido, fecha de compra, fecha de factura, fecha, 订单创建时间, 下单时间, 下单日期, 订单日期, 订单时间, "
    "购买日期, 购买时间, 交易时间, 日期, 时间",
    "time_of_day": "order time, time of day, time, uhrzeit, heure, hora",
    "product_id": "product id, sku, product sku, item sku, variant sku, stock code, product code, item code, "
    "item id, item no, item number, product no, product number, article no, article number, article id, "
    "product key, variant id, movie id, asin, ean, upc, barcode, artikelnummer, artikel nr, art nr, artikel id, "
    "produktnummer, produkt id, référence produit, réf produit, code produit, code article, id produit, "
    "référence article, référence, id producto, id de producto, id del producto, código de producto, "
    "código producto, código de artículo, referencia, 商品编号, 商品编码, 商品id, 产品编号, 产品id, 商家编码, 货号",
    "product_name": "product name, item name, product title, item title, article name, lineitem name, "
    "product description, item description, description, title, product, item, article, artikelbezeichnung, "
    "artikelname, produktname, bezeichnung, beschreibung, artikel, produkt, nom du produit, nom produit, "
    "désignation, libellé, produit, nombre del producto, nombre de producto, nombre producto, descripción, "
    "producto, artículo, 商品名称, 产品名称, 商品标题, 商品, 产品, 标题",
    "parent_id": "parent id, parent product id, parent sku, parent asin, parent product, item group id, "
    "product group id, master sku, style id, style code, style number, product handle, vaterartikel, "
    "vaterartikelnummer, 父sku",
    "variant": "variant, variant title, variant name, product variant, product variant title, lineitem variant, "
    "variation, variations, variation name, variation details, product variation, variante, ausführung, "
    "déclinaison, variación, 规格, 商品规格, 商品属性",
    "size": "size, product size, item size, variant size, größe, groesse, taille, pointure, talla, taglia, "
    "tamanho, maat, 尺码",
    "colour": "colour, color, product colour, product color, item colour, item color, shade, farbe, couleur, "
    "colore, cor, kleur, 颜色",
    "quantity": "quantity, qty, quantity ordered, qty ordered, order quantity, order qty, quantity sold, "
    "quantity purchased, item quantity, product quantity, product qty, units, units sold, pieces, menge, anzahl, "
    "stückzahl, stück, quantité, qté, cantidad, unidades, 数量, 购买数量, 商品数量",
    "unit_price": "unit price, price per unit, price each, price per item, item price, product price, "
    "selling price, sale price, price, einzelpreis, stückpreis, preis, prix unitaire, prix, precio unitario, "
    "precio por unidad, precio, 单价, 商品单价, 价格",
    "line_total": "line total, line amount, line value, line price, line revenue, row total, item total, "
    "extended price, sales value, sales amount, net sales, net amount, net revenue, sales, revenue, "
    "positionssumme, zeilensumme, umsatz, total ligne, total de la ligne, montant ligne, total línea, "
    "total de línea, 销售额, 小计",
    "order_total": "order total, order amount, order value, grand total, invoice total, bestellwert, "
    "bestellsumme, total commande, total de la commande, total del pedido, total pedido, 订单金额, 实付金额",
    "order_subtotal": "order subtotal",
    "order_discount": "order discount, cart discount",
    "order_refund": "order refund, total refunded",
    "order_tax": "order tax",
    "order_shipping": "order shipping, shipping total, shipping cost, shipping, versandkosten",
    "discount": "discount, discount amount, line discount, item discount, rabatt, rabattbetrag, remise, "
    "descuento, 折扣, 优惠金额",
    "discount_rate": "discount rate, discount percent, discount percentage, discount pct, rabatt percent, "
    "remise percent, descuento percent",
    "tax": "tax, tax amount, line tax, item tax, sales tax, vat, vat amount, mwst, steuer, tva, iva, 税额",
    "refund": "refund, refund amount, refunded amount, amount refunded, erstattung, remboursement, reembolso, "
    "退款金额",
    "refunded_at": "refunded at, refund date",
    "unit_cost": "unit cost, cost per item, cost price, einkaufspreis, coût unitaire, coste unitario, 成本价",
    "profit": "profit, gross profit, gewinn, bénéfice, beneficio, 利润",
    "currency": "currency, currency code, order currency, währung, devise, moneda, divisa, 币种, 货币",
    "status": "status, order status, bestellstatus, statut de la commande, statut, état de la commande, "
    "estado del pedido, estado, 订单状态, 状态",
    "payment_status": "financial status, payment status, zahlungsstatus",
    "line_status": "item status, line status",
    "updated_at": "updated at, last updated, last updated date, last modified, modified at, date modified, "
    "modified date, order modified date, geändert am",
    "payment_reference": "payment reference, payment id, payment intent id, charge id, paypal transaction id, "
    "transaction id, invoice number, invoice no, zahlungsreferenz, rechnungsnummer",
    "cancelled_at": "cancelled at, canceled at, cancellation date",
    "returned": "returned, is returned, is return, retourniert",
    "line_type": "transaction type, line type, document type, order type, type, belegart",
    "country": "country, shipping country, shipping country code, ship country, ship to country, delivery country, "
    "country code, country region, customer country, billing country, lieferland, land, "
    "pays de livraison, pays, país de envío, país, 国家, 国家地区, 收货国家",
    "category": "category, product category, product category name, category name, item category, categories, "
    "product type, department, genres, kategorie, warengruppe, catégorie, categoría, 类别, 类目, 分类, 品类",
    "brand": "brand, brand name, vendor, manufacturer, marke, hersteller, marque, marca, 品牌",
    "channel": "channel, sales channel, kanal, canal, 渠道",
    "email": "email, customer email, email address, buyer email, billing email, contact email, mail, "
    "e-mail-adresse, adresse e-mail, courriel, correo electrónico, correo, 邮箱, 电子邮件",
    "customer_name": "customer name, client name, buyer name, billing name, full name, kundenname, "
    "nom du client, nombre del cliente, 客户名称, 客户姓名, 姓名",
    "first_name": "first name, billing first name, customer first name, vorname, prénom",
    "last_name": "last name, billing last name, customer last name, surname, nachname, apellidos",
    "accepts_marketing": "accepts marketing, accepts email marketing, email marketing consent, "
    "marketing consent, marketing opt in, email opt in, opt in, consent, newsletter, subscribed",
    "price": "price, unit price, variant price, regular price, list price, preis, prix, precio, 价格, 单价",
    "cost": "cost per item, unit cost, cost price, cost of goods, cost of goods sold, cogs, variant cost, "
    "purchase price, cost, einkaufspreis, prix d'achat, coût unitaire, coste unitario, precio de coste, 成本价",
    "available": "available, is available, availability, in stock, stock status, active, verfügbar, "
    "disponible, 有货",
    "stock": "stock, stock quantity, inventory, inventory quantity, variant inventory qty, stock qty, stock level, "
    "units in stock, quantity in stock, quantity on hand, qty on hand, on hand, bestand, lagerbestand, 库存",
    "added_at": "added at, date added, added on, added, launch date, launched at, release date, published at, "
    "date published, created at, date created, created on, created, erstellt am, date d'ajout, fecha de alta, 上架时间",
    "ships_to": "ships to",
    "not_ships_to": "not ships to, does not ship to",
    "url": "product url, product link, product page, permalink, url, link, page url, canonical url, produkt url, "
    "produktlink, lien, enlace, 商品链接, 链接",
    "image_url": "image url, image link, image src, product image url, product image, main image url, main image, "
    "featured image, image, images, image urls, picture url, picture, photo url, photo, thumbnail url, thumbnail, "
    "bild url, bild, bilder, imagen, imágenes, 商品图片, 图片",
    "session_id": "user pseudo id, session id, ga session id, visit id, user session, anonymous id, session key, "
    "session, sitzungs id, id de session, id de sesión, 会话id",
    "event": "event, event type, event name, action, behavior type, behaviour, type",
    "occurred_at": "occurred at, event timestamp, event time, event datetime, event date, rated at, "
    "timestamp, created at, datetime, date, time",
    "rating": "rating, stars, review score, score, bewertung, valoración, 评分",
    "returned_at": "returned at, return date, date returned, refund date, refunded at, retourendatum, rückgabedatum, "
    "date de retour, fecha de devolución, 退货日期, date, datum, fecha, 日期",
}
# A field's own name comes first, unless its list says otherwise.
HEADERS = {
    field: folded_list(names if fold(field) in folded_list(names) else f"{field}, {names}")
    for field, names in _HEADERS.items()
}
# These are read only where a preset or the user names the column.
HEADERS |= {"source": (), "phone": (), "parent_order_id": (), "other_number": (), "other_ids": ()}
# Those of payment reports. The gross amount has the shipping and the tax in it, and the payout is after fees.
REPORT_FIELDS = ("row_type", "gross_amount", "gross_shipping", "gross_tax", "payout_amount")
HEADERS |= dict.fromkeys(REPORT_FIELDS, ())

HEADERS |= dict.fromkeys(ATTRIBUTE_FIELDS, ())  # `mapping.attributes` finds these, also beside a preset

PHONE_HEADERS = folded_list(
    "customer phone, buyer phone, billing phone, phone, phone number, telephone, tel, mobile, mobile phone, "
    "telefon, telefonnummer, téléphone, teléfono, 电话, 手机号"
)
# What these hold depends on the file: money or units, a line or its whole order.
VAGUE_TOTALS = folded_list(
    "total price, total amount, total, subtotal, amount, value, amount paid, spend, gesamtpreis, gesamtbetrag, "
    "betrag, summe, gesamt, prix total, montant total, montant, precio total, importe total, importe, monto, "
    "金额, 总价, 总金额"
)

_CONTACT = ("email", "phone", "customer_name", "first_name", "last_name", "accepts_marketing", "country")
OPTION_FIELDS = ("variant", "size", "colour")  # together they make the stored `variant`
VARIANT_FIELDS = ("parent_id", *OPTION_FIELDS)
_PRODUCT = ("product_id", "product_name", "category", "brand", *VARIANT_FIELDS)
PRICE_FIELDS = {"unit_price", "line_total", "order_total", "order_subtotal"}
PRODUCT_FIELDS = {"product_id", "product_name"}
CUSTOMER_FIELDS = {"customer_id", "email", "phone"}
STATUS_FIELDS = ("status", "payment_status", "line_status")
URL_FIELDS = ("url", "image_url")
MONEY_FIELDS = (
    *("unit_price", "line_total", "discount", "tax", "refund", "unit_cost", "profit"),
    *("order_total", "order_subtotal", "order_discount", "order_refund", "order_tax", "order_shipping"),
)
FIELDS = {
    "orders": (
        *("customer_id", "order_id", "ordered_at", "time_of_day", *_PRODUCT, "quantity", *MONEY_FIELDS),
        *("discount_rate", "refunded_at", "currency", "status", "payment_status", "line_status"),
        *("cancelled_at", "returned", "line_type", "channel", "source", "parent_order_id", *_CONTACT),
        *("updated_at", "other_number", "payment_reference", *REPORT_FIELDS),
        *ATTRIBUTE_FIELDS,
    ),
    "products": (
        *_PRODUCT,
        "price",
        "cost",
        "currency",
        "available",
        "stock",
        "added_at",
        "other_ids",
        "ships_to",
        "not_ships_to",
        *URL_FIELDS,
    ),
    "customers": ("customer_id", *_CONTACT),
    "events": ("customer_id", "email", "session_id", "product_id", "event", "occurred_at"),
    "ratings": ("customer_id", "email", "product_id", "rating", "occurred_at"),
    "returns": ("order_id", "product_id", "quantity", "returned_at", "returned"),
}
# Headers whose meaning depends on the kind: a bare "id" or "name" is that of whatever the file lists.
BARE_HEADERS: dict[str, dict[str, tuple[str, ...]]] = {
    "products": {
        "product_id": ("id", "code", "handle"),
        "product_name": ("name", "nom", "nombre"),
        "parent_id": ("parent", "handle"),
    },
    "customers": {"customer_id": ("id",), "customer_name": ("name", "nom", "nombre")},
    "orders": {"order_id": ("id",)},
    **{
        kind: {"product_id": folded_list("product, product name, item, item name")}
        for kind in ("events", "ratings")
    },
    "returns": {
        "product_id": (*folded_list("merchant sku, seller sku, custom label"), *HEADERS["product_name"]),
        "returned_at": folded_list("return request date, return requested at"),
        "quantity": folded_list("return quantity, return qty, quantity returned, returned quantity"),
    },
}
# These show which row is the header. "Photo", "Link" or "Shade" could as well be a product or its category.
KNOWN_HEADERS = set(VAGUE_TOTALS).union(
    *(HEADERS[field] for field in HEADERS if field not in (*URL_FIELDS, *VARIANT_FIELDS, "added_at"))
)


def headers_in(columns: Mapping[str, tuple[str, ...]]) -> set[str]:
    """Those that hold any of the fields."""
    return {header for headers in columns.values() for header in headers}


def spellings(header: str) -> list[str]:
    """A header as it is, then without a remark such as "(EUR)", "net" or "incl. VAT"."""
    whole = fold(header)
    bare = fold(header.partition("(")[0].partition("[")[0])
    return [whole, bare, _REMARK.sub("", bare)]


_REMARK = re.compile(
    r"(in)?(eur|usd|gbp|chf|cny|utc)$|(net|netto|brutto|gross|ht|ttc|(incl?|excl?)(vat|tax))$"
)

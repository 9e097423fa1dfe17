"""WooCommerce: the plug-ins Advanced Order Export and WebToffee, and the shop's own analytics tables.

The plug-ins were run against the exports of WooCommerce 10.9.1. The export of Analytics was compared with its
headers only.
"""

import re

import polars as pl

from regulars.ingest.mapping.presets.preset import (
    REFUNDED_UNITS,
    SET_ASIDE,
    Preset,
    cell,
    code,
    figure,
    number,
)
from regulars.ingest.mapping.shapes.unpacking import labelled, numbered_slots, unpack_slots
from regulars.ingest.readers.table import Table
from regulars.reference.statuses import FAILED
from regulars.reference.tax_rates import is_round_rate
from regulars.reference.variants import OPTION_SEPARATOR
from regulars.reference.words import fold

# "Pending" waits for a payment that was never made. Bank transfers and cash on delivery have other statuses.
_STATUSES = dict.fromkeys(("pending", "wc-pending", "Pending payment"), FAILED)

# WebToffee's column in its layout with a row for each line: the key in a packed cell, and the label of a
# separate column.
_ITEM_COLUMNS = {
    "item_name": ("name", "name"),
    "item_product_id": ("product_id", "id"),
    "item_variation_id": ("_variation_id", "variation id"),
    "item_sku": ("sku", "sku"),
    "item_quantity": ("quantity", "quantity"),
    "item_total": ("total", "total"),
    "item_subtotal": ("sub_total", "subtotal"),
    "item_refunded": ("refunded", "refunded"),
}


_VARIATION, _PARENT = "id of the variation", "id of its product"


def _variation_columns(table: Table, product: str, variation: str) -> list[pl.Expr]:
    """A line has the id of its product, and that of its variation or else 0."""
    own = cell(table, variation).replace("0", None)
    return [own.alias(_VARIATION), pl.when(own.is_not_null()).then(cell(table, product)).alias(_PARENT)]


def _prepare_advanced(table: Table) -> Table:
    position = cell(table, "Item #")
    line = pl.struct(order=cell(table, "Order Number", "Order ID").forward_fill(), position=position)
    repeated = position.is_not_null() & ~line.is_first_distinct()
    reason = pl.when(repeated).then(pl.lit("line repeated for another coupon"))
    has_variations = "variationid" in map(fold, table.header)
    variations = _variation_columns(table, "Product Id", "Variation Id") if has_variations else []
    return table.with_columns(reason.alias(SET_ASIDE), *variations)


def _subtotal_of_kept_units(rows: pl.DataFrame) -> pl.DataFrame:
    """Prices are rounded and after coupons, refunded units are gone, and only the total shows a negative fee."""
    names = ("subtotal", "discount", "shipping", "tax", "total", "refund")
    units = figure(rows, "quantity") * pl.col(SET_ASIDE).is_null()
    orders = rows.select(
        **{name: figure(rows, f"order_{name}").abs().max().over("order_key") for name in names},
        kept=(units * figure(rows, "unit_price")).sum().over("order_key"),
        rounding=0.005 * units.sum().over("order_key") + 0.001,
    ).with_columns(pl.col("shipping", "tax", "refund").fill_null(0))
    subtotal, discount, shipping, tax, total, refund, kept, rounding = map(pl.col, orders.columns)
    # A negative fee lowers the tax too. A gift card lowers only the total.
    by_gift_card = is_round_rate(tax, subtotal - discount + shipping, 0.01) & ~is_round_rate(
        tax, total - tax, 0.01
    )
    paid = pl.min_horizontal(
        subtotal - discount.fill_null(0), pl.when(~by_gift_card).then(total - tax - shipping)
    )
    ordered = pl.coalesce(subtotal - discount, paid)
    paid_back = refund * (1 - tax / total)
    gone = (
        pl.when(ordered - kept <= rounding).then(0)
        .when((ordered - kept - paid_back).abs() <= rounding).then(paid_back.round(2))
        .otherwise(ordered - kept)
    )  # fmt: skip
    gone = gone * (paid / ordered).fill_nan(1)
    found = orders.select(order_subtotal=(paid - gone).clip(0), **{REFUNDED_UNITS: gone})
    if "order_subtotal" not in rows:  # nothing shows whether a refund is of units
        return rows.drop("order_discount", "order_refund", strict=False)
    return rows.drop("order_discount", strict=False).with_columns(found)


def _one_row_for_each_line(table: Table) -> Table:
    slots = numbered_slots(table.header, lambda stem: fold(stem).startswith(("lineitem", "productitem")))
    if slots:
        table = unpack_slots(table, slots)
        table = table.with_columns(**_item_columns(table))

    def of_refunds(key: str, pattern: str) -> pl.Expr:
        found = cell(table, "refund_items").str.extract_all(rf"(?:^|[;|]){key}:{pattern}")
        return found.list.eval(pl.element().str.extract(f":({pattern})"))

    discount = number(table, "item_subtotal") - number(table, "item_total")
    refunds = of_refunds("amount", r"-?[0-9]+(?:\.[0-9]+)?").cast(pl.List(pl.Float64))
    fees = cell(table, "fee_items").str.extract_all(r"\|total:-[0-9]+(?:\.[0-9]+)?")
    fees = fees.list.eval(pl.element().str.strip_prefix("|total:").cast(pl.Float64)).list.sum()
    return table.with_columns(
        pl.min_horizontal(fees, number(table, "fee_total"), 0).alias("negative fees"),
        cell(table, "item_product_id").replace("0", None).alias("item_product_id"),  # since deleted
        *_variation_columns(table, "item_product_id", "item_variation_id"),
        discount.alias("item_subtotal less item_total"),
        refunds.list.sum().alias("refund_items amount"),
        of_refunds("date", "[0-9]{4}-[-0-9 :]+").list.max().alias("refund_items date"),
    )


def _item_columns(table: Table) -> dict[str, pl.Expr]:
    """From separate columns, or else from the packed cell. A | in a name is not escaped."""
    ends = {"name": r"\|(?:product_id|sku|quantity|total):"}
    return {
        name: cell(table, f"line_item_{key}", f"Product Item {label}").fill_null(
            labelled(cell(table, "line_item"), rf"(?:^|\|){key}:", ends.get(key, r"\|"))
        )
        for name, (key, label) in _ITEM_COLUMNS.items()
    }


def _without_zero_ids(table: Table) -> Table:
    ids = [name for name in ("customer_id", "product_id") if name in table.header]
    variations = (
        _variation_columns(table, "product_id", "variation_id") if "variation_id" in table.header else []
    )
    return table.with_columns(*(cell(table, name).replace("0", None) for name in ids), *variations)


def _prepare_products(table: Table) -> Table:
    """`Parent` is the parent's SKU, or "id:12". Orders name a parent by its ID, so that is the parent's own parent."""
    id, parent = code(table, "ID"), cell(table, "Parent")
    is_variation = code(table, "Type").str.contains("variation")
    is_variable = code(table, "Type").str.contains("variable")
    ids = table.cells.select(id=pl.format("id:{}", id), code=cell(table, "SKU", "Name"))
    parent = parent.replace(dict(ids.drop_nulls().iter_rows())).str.strip_prefix("id:")
    values = [
        cell(table, name) for name in table.header if re.fullmatch(r"attribute[0-9]+values", fold(name))
    ]
    options = pl.concat_str(cell(table), *values, separator=OPTION_SEPARATOR, ignore_nulls=True)
    in_stock = code(table, "In stock?").replace("backorder", "1")
    can_sell_out = code(table, "Backorders allowed?").fill_null("0") == "0"
    return table.with_columns(
        pl.when(is_variation).then(parent).when(is_variable).then(id).alias("Parent"),
        pl.when(is_variation).then(options).alias("Attribute values"),
        pl.when(~code(table, "Published").is_in(["1", "true"]))
        .then(pl.lit("0"))
        .otherwise(in_stock)
        .alias("Published and in stock"),
        pl.when(can_sell_out)
        .then(cell(table, "Stock").replace("parent", None).str.strip_prefix("'"))
        .alias("Stock"),
    )


PRESETS = [
    Preset(
        name="WooCommerce products",
        kind="products",
        signature=("Type", "SKU", "Name", "Parent", "Regular price"),
        columns={
            "product_id": "SKU",
            "product_name": "Name",
            "parent_id": "Parent",
            "variant": "Attribute values",
            "category": "Categories",
            "brand": ("Brands", "Brand"),
            "price": "Regular price",
            "cost": ("Cost of goods", "Meta: _wc_cog_cost", "Meta: _alg_wc_cog_cost"),
            "available": "Published and in stock",
            "stock": "Stock",
            "image_url": "Images",
        },
        prepare=_prepare_products,
        compares_rows=True,
    ),
    Preset(
        name="WooCommerce, Advanced Order Export",
        signature=("Item Cost", ("Quantity (- Refund)", "Email (Billing)", "Order Total Tax Amount")),
        columns={
            "order_id": ("Order Number", "Order ID"),
            "other_number": "Order ID",
            "updated_at": "Modification Date",
            "ordered_at": ("Order Date", "Paid Date"),
            "status": "Order Status",
            "email": "Email (Billing)",
            "phone": "Phone (Billing)",
            "first_name": "First Name (Billing)",
            "last_name": "Last Name (Billing)",
            "country": ("Country Code (Shipping)", "Country Code (Billing)"),
            "product_id": ("SKU", _VARIATION, "Product Id"),
            "parent_id": _PARENT,
            "variant": "Product Variation",
            "product_name": ("Item Name", "Product Name", "Name"),
            "category": "Category",
            "quantity": ("Quantity (- Refund)", "Quantity"),
            "unit_price": "Item Cost",
            "order_subtotal": "Order Subtotal Amount",
            "order_discount": "Cart Discount Amount",
            "order_shipping": "Order Shipping Amount",
            "order_tax": "Order Total Tax Amount",
            "order_total": "Order Total Amount",
            "order_refund": "Order Refund Amount",
            "currency": "Currency",
        },
        statuses=_STATUSES,
        tax_included=False,
        prepare=_prepare_advanced,
        compares_rows=True,
        adjust=_subtotal_of_kept_units,
        notes=(
            "'Quantity (- Refund)' leaves out refunded units, so they count neither as sales nor as returns.",
        ),
    ),
    Preset(
        name="WooCommerce, WebToffee",
        signature=(
            "order_date",
            ("billing_email", "wt_import_key", "order_currency", "shipping_tax_total"),
            ("line_item_1", "line_item_1_name", "Product Item 1 Name", "item_product_id"),
        ),
        columns={
            "order_id": ("order_number", "order_id"),
            "other_number": "order_id",
            "payment_reference": "transaction_id",
            "ordered_at": "order_date",
            "status": "status",
            "email": ("billing_email", "customer_email"),  # every guest has the `customer_id` 0
            "phone": "billing_phone",
            "first_name": "billing_first_name",
            "last_name": "billing_last_name",
            "country": ("shipping_country", "billing_country"),
            "product_id": ("item_sku", _VARIATION, "item_product_id"),
            "parent_id": _PARENT,
            "product_name": "item_name",
            "quantity": "item_quantity",
            "line_total": "item_total",
            "discount": "item_subtotal less item_total",
            "refund": "item_refunded",
            "order_discount": "negative fees",
            "order_shipping": "shipping_total",
            "order_tax": "tax_total",
            "order_total": "order_total",
            "order_refund": "refund_items amount",
            "refunded_at": "refund_items date",
            "currency": "order_currency",
        },
        statuses=_STATUSES,
        tax_included=False,
        decimal=".",
        prepare=_one_row_for_each_line,
    ),
    Preset(
        name="WooCommerce, wc_order_product_lookup",
        signature=("order_id", "product_qty", "product_net_revenue"),
        columns={
            "order_id": "order_id",
            "ordered_at": "date_created",
            "customer_id": "customer_id",
            "product_id": (_VARIATION, "product_id"),
            "parent_id": _PARENT,
            "quantity": "product_qty",
            "line_total": "product_net_revenue",
            "discount": "coupon_amount",
            "status": "status",  # there if the user's query joined it
        },
        statuses=_STATUSES,
        decimal=".",
        prepare=_without_zero_ids,
        if_alone="Only wc_order_stats tells which orders failed or were cancelled. To use it, "
        "import both tables in one command.",
    ),
    Preset(
        name="WooCommerce, wc_order_stats",
        signature=("order_id", "parent_id", "net_total", ("num_items_sold", "total_sales")),
        columns={
            "order_id": "order_id",
            "parent_order_id": "parent_id",
            "ordered_at": "date_created",
            "customer_id": "customer_id",
            "status": "status",
            "quantity": "num_items_sold",
            "line_total": "net_total",
        },
        statuses=_STATUSES,
        decimal=".",
        prepare=_without_zero_ids,
        if_alone="The products are in wc_order_product_lookup. Import both tables in one command.",
    ),
]

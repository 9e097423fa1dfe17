"""Magento 2's exports: of products, and of the order grid, which has a row for each order and no products."""

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.presets.preset import SET_ASIDE, Preset, cell, code, number
from regulars.ingest.readers.table import ROW, Table
from regulars.messages import Option
from regulars.reference.statuses import FAILED, REFUNDED
from regulars.reference.tax_rates import is_round_rate
from regulars.reference.variants import OPTION_SEPARATOR


def _numbers(table: Table, *headers: str) -> list[pl.Expr]:
    return [number(table, name).abs() for name in headers]


def _ask_about_tax(table: Table, settled: set[str]) -> None:
    """A total holds the tax less the discount. Only a round rate of tax, or a shop without any, parts them."""
    if not settled.isdisjoint(("order_tax", "order_discount")):
        return
    total, subtotal, shipping = _numbers(table, "Grand Total (Base)", "Subtotal", "Shipping and Handling")
    extra = (total - subtotal - shipping.fill_null(0)).round(2)
    is_tax = is_round_rate(extra, subtotal, 0.02) | is_round_rate(extra, subtotal + shipping, 0.02)
    is_untaxed = extra.max() == 0
    doubtful = table.cells.filter((extra != 0) & ~is_tax & ~is_untaxed)
    if doubtful.height:
        raise QuestionError(
            f"{table.name}, row {doubtful[ROW][0]}: the grid does not show how much of the total is tax and how much "
            "was discounted. Export it with a column of tax and name that, or name none to leave the tax of "
            "discounted orders in the revenue, with ",
            Option("map", {"order_tax": "COLUMN"}, {"order_tax": ""}),
            ".",
        )


def _refund_in_base_currency(table: Table) -> Table:
    """`Total Refunded` is in the currency that the customer paid in; the other figures are in the shop's."""
    base, purchased, refunded = _numbers(
        table, "Grand Total (Base)", "Grand Total (Purchased)", "Total Refunded"
    )
    converted = pl.when((base != purchased) & (purchased > 0)).then((refunded * base / purchased).round(2))
    if not table.cells.select(converted.count()).item():
        return table
    return table.with_columns(converted.fill_null(refunded).alias("Total Refunded"))


def _prepare_products(table: Table) -> Table:
    """A parent lists its variants as "sku=A-M,size=M|sku=A-L,size=L". A store view's row repeats a product."""
    sku, listed = cell(table, "sku"), pl.col("listed")
    children = (
        table.cells.select(parent=sku, listed=cell(table, "configurable_variations").str.split("|"))
        .explode("listed", empty_as_null=False)
        .select(
            "parent",
            sku=listed.str.extract("^sku=([^,]+)"),
            options=listed.str.replace("^[^,]+,?", "")
            .str.replace_all(",[^,=]+=", OPTION_SEPARATOR)
            .str.replace("^[^=]+=", ""),
        )
        .drop_nulls("sku")
        .unique("sku", keep="first")
    )
    found = table.cells.select(sku=sku).join(children, on="sku", how="left", maintain_order="left")
    is_counted = ~code(table, "product_type").is_in(["configurable", "bundle", "grouped"]) & (
        code(table, "allow_backorders").fill_null("0") == "0"
    )
    is_counted &= (code(table, "manage_stock") != "0") | (code(table, "use_config_manage_stock") == "1")
    is_disabled = code(table, "product_online").is_in(["0", "2"])
    is_a_view = cell(table, "store_view_code").is_not_null() & sku.is_duplicated()
    return table.with_columns(
        found["parent"].alias("sku of the configurable product"),
        found["options"].alias("options in configurable_variations"),
        pl.when(is_counted.fill_null(True)).then(cell(table, "qty")).alias("qty"),
        pl.when(is_disabled).then(pl.lit("0")).otherwise(cell(table, "is_in_stock")).alias("is_in_stock"),
        pl.when(is_a_view).then(pl.lit("a store view's copy of a product")).alias(SET_ASIDE),
    )


PRESETS = [
    Preset(
        name="Magento products",
        kind="products",
        signature=("sku", "product_type", ("attribute_set_code", "configurable_variations")),
        columns={
            "product_id": "sku",
            "product_name": "name",
            "parent_id": "sku of the configurable product",
            "variant": "options in configurable_variations",
            "category": "categories",
            "brand": ("brand", "manufacturer"),
            "price": "price",
            "cost": "cost",
            "available": "is_in_stock",
            "stock": "qty",
            "added_at": "created_at",
        },
        decimal=".",
        prepare=_prepare_products,
        compares_rows=True,
    ),
    Preset(
        name="Magento order grid",
        signature=("Purchase Date", "Grand Total (Base)"),
        columns={
            "order_id": "ID",
            "ordered_at": "Purchase Date",
            "status": "Status",
            "email": "Customer Email",
            "customer_name": "Bill-to Name",  # `Customer Name` is "Guest" for guests
            "order_subtotal": "Subtotal",
            "order_shipping": "Shipping and Handling",
            "order_tax": ("Tax Amount", "Tax", "Base Tax Amount", "Total Tax"),  # only in an extended grid
            "order_discount": ("Discount Amount", "Discount", "Base Discount Amount"),
            "order_total": "Grand Total (Base)",
            "order_refund": "Total Refunded",
        },
        statuses={"closed": REFUNDED, "pending_payment": FAILED, "pending_paypal": FAILED},
        decimal=".",
        prepare=_refund_in_base_currency,
        ask=_ask_about_tax,
        notes=(
            "The grid shows no discounts or tax, so an order counts with its subtotal, or with its total "
            "less shipping if that is lower.",
        ),
    ),
]

"""The orders report of eBay's Seller Hub."""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.presets.preset import SET_ASIDE, Preset, cell
from regulars.ingest.readers.table import Table

_FOOTER = r"record\(s\) downloaded|^Seller ID ?:"


def _mark_summaries_and_footer(table: Table) -> Table:
    """An order of several items starts with a row that sums them up. It stays, since it names the buyer."""
    has_item = cell(table, "Item Number", "Item Title").is_not_null()
    summary = ~has_item & has_item.any().over(cell(table, "Order Number", "Sales Record Number"))
    footer = pl.any_horizontal(cell(table, name).str.contains(_FOOTER) for name in table.header[:2])
    reason = pl.when(footer).then(pl.lit("footer")).when(summary).then(pl.lit("summary of an order's lines"))
    # The footer's words would be read as an order number and a buyer.
    emptied = [pl.when(~footer.fill_null(False)).then(pl.col(name)) for name in table.header]
    cells = table.cells.with_columns(*emptied, reason.alias(SET_ASIDE))
    # A summary's `Sold For` is no unit price, and its money is in the lines.
    return table.with_cells(cells.with_columns(pl.when(~summary).then("Sold For")))


_ANY_SITE = Preset(
    name="eBay orders report",
    signature=("Sold For", ("Sales Record Number", "Buyer Username"), ("Item Number", "Item Title")),
    columns={
        "order_id": ("Order Number", "Sales Record Number"),
        "ordered_at": ("Sale Date", "Paid On Date"),
        "customer_id": "Buyer Username",  # `Buyer Email` is a relay address, which is not for marketing
        "customer_name": "Buyer Name",
        "country": ("Ship To Country", "Post To Country", "Buyer Country"),
        "product_id": ("Custom Label", "Item Number"),
        "product_name": "Item Title",
        "quantity": "Quantity",
        "unit_price": "Sold For",
    },
    decimal=".",
    prepare=_mark_summaries_and_footer,
    compares_rows=True,
    notes=("eBay's report shows no cancellations or refunds.",),
)

# Each site has its own word for postage, and that tells which dollar a bare "$" is.
_SITES = {
    "US": ("Shipping And Handling", "USD"),
    "UK": ("Postage And Packaging", "GBP"),
    "Australia": ("Postage And Handling", "AUD"),
}

PRESETS = [
    _ANY_SITE,
    *(
        replace(
            _ANY_SITE,
            name=f"{_ANY_SITE.name}, {site}",
            signature=(*_ANY_SITE.signature, postage),
            currency=currency,
        )
        for site, (postage, currency) in _SITES.items()
    ),
]

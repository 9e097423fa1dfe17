"""Reads a file of baskets to complete."""

from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.fields import HEADERS
from regulars.ingest.layout import with_header
from regulars.ingest.options import ImportOptions
from regulars.ingest.plan import listed_columns
from regulars.ingest.sources import open_source
from regulars.ingest.texts import read_ids
from regulars.ingest.words import fold

_HEADERS = {
    "basket_id": ("basketid", "basket", "cartid", "cart", *HEADERS["order_id"]),
    "product_id": HEADERS["product_id"],
    "customer_id": (*HEADERS["customer_id"], *HEADERS["email"]),
}


def read_baskets(source: Any) -> pl.DataFrame:
    """`basket_id, product_id, customer_id`; the customer is optional."""
    first = next(open_source(source, ImportOptions()), None)
    table = first and with_header(first)
    if table is None:
        raise RegularsError("The file of baskets is empty.")
    by_folded = {fold(header): header for header in table.header}
    columns = {"customer_id": pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)}
    for name, usual in _HEADERS.items():
        if header := next((by_folded[folded] for folded in usual if folded in by_folded), None):
            columns[name] = read_ids(table.column(header), of_people=name == "customer_id").cast(pl.String)
        elif name not in columns:
            raise RegularsError(
                f"{table.name} needs a column {name}. Its columns are: {listed_columns(table)}."
            )
    return pl.DataFrame(columns).drop_nulls("basket_id")

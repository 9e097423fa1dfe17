"""Reads a file of baskets to complete, or of sessions to continue."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import HEADERS
from regulars.ingest.mapping.headers import with_header
from regulars.ingest.mapping.plan import listed_columns
from regulars.ingest.mapping.trimming import trim
from regulars.ingest.options import ImportOptions
from regulars.ingest.parsers.texts import check_rounded_ids, read_ids
from regulars.ingest.readers.sources import list_inputs, read_tables
from regulars.ingest.readers.table import ColumnLocation, Table
from regulars.reference.words import fold

_Headers = Mapping[str, Sequence[str]]
_HEADERS = {
    "product_id": (*HEADERS["product_id"], "product", "item"),
    "customer_id": (*HEADERS["customer_id"], *HEADERS["email"]),
}


def read_baskets(source: Any) -> pl.DataFrame:
    """`basket_id, product_id, customer_id`; the customer is optional."""
    return _read(source, "basket", ("basketid", "basket", "cartid", "cart", *HEADERS["order_id"]))


def read_sessions(source: Any) -> pl.DataFrame:
    """Likewise with `session_id`, in the order of the file."""
    return _read(source, "session", ("sessionid", *HEADERS["session_id"]))


def _read(source: Any, group: str, group_headers: Sequence[str]) -> pl.DataFrame:
    label = f"{group}_id"
    wanted = {label: group_headers, **_HEADERS}
    usual = [header for headers in wanted.values() for header in headers]
    opened = [table for item in list_inputs(source) for table in read_tables(item, ImportOptions())]
    tables = [found for table in opened if (found := with_header(table, usual))]
    if not tables:
        raise RegularsError(f"The file of {group}s is empty.")
    table = max(tables, key=lambda table: len(_columns(table, wanted)))
    headers = _columns(table, wanted)
    for name in (label, "product_id"):
        if name not in headers:
            raise RegularsError(
                f"{table.name} needs a column {name}. Its columns are: {listed_columns(table.header)}."
            )
    table = trim(table, headers).body
    ids = {}
    for name, header in headers.items():
        ids[name], long_numbers = read_ids(table.column(header), of_people=name == "customer_id")
        if long_numbers is not None:
            check_rounded_ids(ColumnLocation(table.name, header), long_numbers)
    baskets = pl.DataFrame(ids).cast(pl.String).drop_nulls(label)
    if baskets.is_empty():
        raise RegularsError(f"{table.name} has a header but no {group}s.")
    return baskets if "customer_id" in baskets else baskets.with_columns(customer_id=pl.lit(None, pl.String))


def _columns(table: Table, wanted: _Headers) -> dict[str, str]:
    by_folded = {fold(header): header for header in reversed(table.header)}
    found = {name: [by_folded[h] for h in usual if h in by_folded] for name, usual in wanted.items()}
    return {name: headers[0] for name, headers in found.items() if headers}

"""The reports of Adyen, Mollie and Square, whose money the general reading of reports would miss.

They have met no real file, and follow the English headers and sample rows of several parsers.
"""

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import (
    ORDER_NUMBER,
    REFERENCES,
    is_money,
    one_of,
    payment_report,
    set_aside,
    with_references,
)
from regulars.ingest.mapping.presets.preset import cell
from regulars.ingest.readers.table import Table
from regulars.reference.row_types import FEE


def _with_signed_gross(table: Table) -> Table:
    debit, credit = cell(table, "Gross Debit (GC)"), cell(table, "Gross Credit (GC)")
    gross = pl.when(is_money(debit)).then("-" + debit.str.strip_prefix("-")).otherwise(credit)
    return table.with_columns(gross.alias("Gross credit or debit"))


def _prepare_mollie(table: Table) -> Table:
    """Rows have no type. Only fees lack an id."""
    table = set_aside(table, cell(table, "ID").is_null(), FEE)
    return with_references(table, texts=("Description",))


PRESETS = [
    payment_report(
        "Adyen settlement details",
        signature=("Psp Reference", "Type", "Gross Credit (GC)"),
        columns={
            "row_type": "Type",
            "order_id": "Merchant Reference",
            "other_number": "Psp Reference",
            "ordered_at": one_of("Creation Date, Booking Date"),
            "customer_id": "Shopper Reference",
            "gross_amount": "Gross credit or debit",
            "currency": "Gross Currency",
        },
        prepare=_with_signed_gross,
    ),
    payment_report(
        "Mollie payments",
        signature=("ID", "Amount", "Consumer name", one_of("Settlement amount, Consumer bank account")),
        columns={
            "order_id": ORDER_NUMBER,
            "other_number": "ID",
            "payment_reference": REFERENCES,
            "ordered_at": "Date",
            "customer_name": "Consumer name",
            "gross_amount": "Amount",
            "refund": "Amount refunded",
            "currency": "Currency",
            "status": "Status",
        },
        prepare=_prepare_mollie,
    ),
    payment_report(
        "Square transactions",
        signature=("Net Sales", "Total Collected", "Transaction ID"),
        columns={
            "row_type": "Event Type",
            "order_id": "Order Reference ID",
            "other_number": "Transaction ID",
            "payment_reference": "Payment ID",
            "ordered_at": "Date",
            "time_of_day": "Time",
            "customer_id": "Customer ID",
            "customer_name": "Customer Name",
            "channel": "Source",
            "line_total": "Net Sales",
            "gross_amount": "Total Collected",
            "gross_tax": "Tax",
            "status": "Transaction Status",
        },
    ),
]

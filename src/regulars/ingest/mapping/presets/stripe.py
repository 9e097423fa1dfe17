"""Stripe's exports of payments and of the balance.

They have met no real file, and follow the English headers and sample rows of several parsers.
"""

import polars as pl

from regulars.ingest.mapping.presets.payment_reports import (
    ORDER_NUMBER,
    REFERENCES,
    one_of,
    payment_report,
    with_references,
)
from regulars.ingest.mapping.presets.preset import Headers, cell
from regulars.ingest.readers.table import Table

_CREATED = one_of("Created date (UTC), Created (UTC), Created date, Created")
_TYPE = one_of("Reporting Category, Type")
_COMMON: dict[str, Headers] = {
    "order_id": ORDER_NUMBER,
    "payment_reference": REFERENCES,
    "ordered_at": _CREATED,
    "customer_id": "Customer ID",
    "email": "Customer Email",
    "customer_name": one_of("Customer Name, Shipping Name, Card Name"),
    "country": one_of("Shipping Address Country, Card Address Country, Customer Address Country"),
    "currency": "Currency",
}


def _with_references(table: Table) -> Table:
    ids = one_of("PaymentIntent ID, Charge ID, Invoice Number, Client Reference ID")
    return with_references(table, texts=("Description",), ids=ids)


def _prepare_payments(table: Table) -> Table:
    status = cell(table, "Status")
    is_uncaptured = cell(table, "Captured").str.to_lowercase() == "false"
    is_lost = cell(table, "Dispute Status").str.to_lowercase() == "lost"
    outcome = pl.when(is_uncaptured).then(pl.lit("uncaptured")).when(is_lost).then(pl.lit("charged back"))
    return _with_references(table).with_columns(outcome.otherwise(status).alias("Status"))


def _prepare_balance(table: Table) -> Table:
    """The older export files a dispute under `adjustment`."""
    is_dispute = cell(table, "Description").str.contains("(?i)^chargeback (withdrawal|reversal)")
    header = next(name for name in _TYPE if name in table.header)
    types = pl.when(is_dispute).then(pl.lit("dispute")).otherwise(cell(table, header))
    return _with_references(table).with_columns(types.alias(header))


PRESETS = [
    payment_report(
        "Stripe payments",
        signature=(
            *("id", "Amount", _CREATED),
            one_of("Amount Refunded, Captured, Converted Amount"),
            one_of("Fee, Captured, Converted Amount, Created date (UTC), Created (UTC)"),
        ),
        columns={
            **_COMMON,
            "other_number": "id",
            "gross_amount": "Amount",
            "refund": "Amount Refunded",
            "refunded_at": one_of("Refunded date (UTC), Refunded date"),
            "status": "Status",
        },
        prepare=_prepare_payments,
    ),
    payment_report(
        "Stripe balance",
        signature=(
            *(_TYPE, _CREATED, "Fee", "Net"),
            one_of("Source, Source ID, Balance Transaction ID, Available On (UTC), Reporting Category"),
        ),
        columns={
            **_COMMON,
            "row_type": _TYPE,
            "other_number": one_of("Source, Source ID, Balance Transaction ID, id"),
            "gross_amount": one_of("Gross, Amount"),
        },
        prepare=_prepare_balance,
    ),
]

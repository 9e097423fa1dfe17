"""What an order's status, or a row's type, means for its money."""

import polars as pl

from regulars.ingest.table import Column
from regulars.ingest.texts import translate
from regulars.ingest.words import fold, folded_list, words

SOLD, REFUNDED, CANCELLED, FAILED = range(4)  # where a row has several statuses, the highest counts

_MEANINGS = {
    REFUNDED: "refunded, refund, returned, return, chargeback, reversed, erstattet, rückerstattet, "
    "zurückerstattet, retourniert, retoure, remboursé, remboursée, retourné, retournée, reembolsado, "
    "reembolsada, devuelto, devuelta, rimborsato, terugbetaald, 已退款, 退款成功, 已退货",
    CANCELLED: "cancelled, canceled, cancel, cancellation, void, voided, storniert, storno, abgebrochen, "
    "annulé, annulée, cancelado, cancelada, anulado, anulada, annullato, geannuleerd, 已取消, 取消, "
    "交易关闭, 已关闭",
    FAILED: "failed, declined, rejected, denied, expired, abandoned, unavailable, fraud, trash, deleted, "
    "draft, fehlgeschlagen, abgelehnt, échoué, échouée, refusé, refusée, fallido, fallida, rechazado, "
    "失败, 支付失败",
}
_STATUS_OF_WORD = {word: status for status, listed in _MEANINGS.items() for word in folded_list(listed)}
# "Partially refunded" and "cancellation requested" are still sales.
_QUALIFIERS = folded_list(
    "partial, partially, partly, part, not, no, non, request, requested, pending, delivery, teilweise, nicht, "
    "partiellement, partiel, parcialmente, parcial"
)
_CREDITS = folded_list(
    "return, returns, returned, refund, refunded, credit, credit note, credit memo, retoure, gutschrift, "
    "erstattung, rückgabe, retour, avoir, remboursement, devolución, reembolso, abono, 退货, 退款"
)


def status_of(text: str) -> int:
    parts = words(text)
    meanings = {_STATUS_OF_WORD.get(word, SOLD) for word in parts}
    # "Refund declined" means that the sale stands.
    if set(parts) & set(_QUALIFIERS) or (
        {"refund", "return", "cancellation"} & set(parts) and FAILED in meanings
    ):
        return SOLD
    return max(meanings, default=SOLD)


def read_statuses(column: Column, overrides: dict[str, int], taken_as_sold: set[str]) -> pl.Series:
    special = {fold(word): status for word, status in overrides.items()}
    statuses = translate(column, lambda text: special.get(fold(text), status_of(text)), pl.UInt8())
    taken_as_sold.update(column.values.filter(statuses == SOLD))
    return column.expand(statuses)


def read_credit_types(column: Column) -> pl.Series:
    """Some files write a return with positive numbers, and say so in a column of types."""
    return column.expand(translate(column, lambda text: fold(text) in _CREDITS, pl.Boolean()))

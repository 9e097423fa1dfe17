"""What an order's status, or a row's type, means for its money."""

import re

from regulars.reference.words import by_word, fold, folded_list, words

SOLD, REFUNDED, CANCELLED, FAILED = range(4)  # where a row has several statuses, the highest counts

_MEANINGS = {
    REFUNDED: "refunded, refund, returned, return, chargeback, reversed, erstattet, rückerstattet, "
    "zurückerstattet, retourniert, retoure, remboursé, remboursée, retourné, retournée, reembolsado, "
    "reembolsada, devuelto, devuelta, rimborsato, rimborsata, terugbetaald, "
    "已退款, 退款成功, 已退货",
    CANCELLED: "cancelled, canceled, cancel, cancellation, void, voided, storniert, storno, abgebrochen, "
    "annulé, annulée, cancelado, cancelada, anulado, anulada, annullato, annullata, geannuleerd, "
    "已取消, 取消, 交易关闭, 已关闭",
    FAILED: "failed, declined, rejected, denied, expired, abandoned, unavailable, fraud, trash, deleted, "
    "draft, fehlgeschlagen, abgelehnt, échoué, échouée, refusé, refusée, fallido, fallida, rechazado, "
    "rechazada, fallito, mislukt, 失败, 支付失败",
}
_STATUS_OF_WORD = by_word(_MEANINGS)
_PARTLY = set(
    folded_list("partial, partially, partly, part, teilweise, partiellement, partiel, parcialmente, parcial")
)
# "Cancellation requested" and "failed delivery" are still sales.
_NOT_FINAL = set(
    folded_list(
        "not, no, non, nicht, request, requested, pending, awaiting, progress, initiated, delivery, angefragt, "
        "beantragt, demandé, solicitado"
    )
)
# These name a process, which may itself have been declined or called off.
_REFUNDING = set(folded_list("refund, return, retoure, chargeback"))
_PROCESSES = _REFUNDING | set(folded_list("cancel, cancellation, storno"))
_CREDITS = folded_list(
    "return, returns, returned, refund, refunded, credit, credit note, credit memo, retoure, gutschrift, "
    "erstattung, rückgabe, retour, avoir, remboursement, devolución, reembolso, abono, 退货, 退款"
)


def status_of(text: str) -> int:
    parts = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    meanings = [_STATUS_OF_WORD.get(word, SOLD) for word in parts]
    if not parts or _PARTLY.intersection(parts):
        return SOLD
    # In "cancelled, not paid", the rest only explains.
    if meanings[0] in (REFUNDED, CANCELLED) and parts[0] not in _PROCESSES:
        return CANCELLED if CANCELLED in meanings else REFUNDED
    declined = FAILED in meanings and _PROCESSES.intersection(parts)
    called_off = CANCELLED in meanings and parts[0] in _REFUNDING
    return SOLD if declined or called_off or _NOT_FINAL.intersection(parts) else max(meanings)


def is_credit_type(text: str) -> bool:
    """Some files write a return with positive numbers, and say so in a column of types."""
    return fold(text) in _CREDITS

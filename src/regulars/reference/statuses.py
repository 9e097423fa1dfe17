"""What an order's status and its way of paying, or a row's type, mean for its money."""

import re

from regulars.reference.words import by_word, camel_words, fold, folded_list, words

# Where a row has several statuses, the highest counts. An UNPAID order is a sale if it is paid on delivery or was
# shipped. A PENDING one is also a sale if nothing says how it is to be paid.
SOLD, PENDING, UNPAID, REFUNDED, CANCELLED, FAILED = range(6)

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
_AWAITS_PAYMENT = re.compile(
    "unpaid|not(yet)?paid|(awaiting|await|pending|waitingfor|waiting|needs|requires|no)"
    "(bank|wire|check|cheque|transfer)*payment|"
    "payment(is)?(pending|due|awaited|outstanding|required|notreceived)|"
    "^(topay|tobepaid|awaiting(bank|wire)+transfer)$|"
    "unbezahlt|nichtbezahlt|zahlung(ausstehend|offen|erwartet)|(ausstehende|offene|auf)zahlung|"
    "impaye|nonpaye|attente(de|du)?(paiement|reglement|virement)|paiementenattente|"
    "pendientedepago|pagopendiente|(esperando|espera)(de|del|el)?pago|nopagad|sinpagar|impagad|"
    "attesadipagamento|nonpagat|dapagare|pagamento(insospeso|pendente)|aguarda(ndo)?pagamento|naopago|"
    "onbetaald|nietbetaald|(wachtend?op|afwachtingvan)betaling|obetald|ubetalt|nieop[lł]acon|oczek.*p[lł]atnosc|"
    "odemebekl|belum(di)?bayar|menunggupembayaran|chothanhtoan|chuathanhtoan|неоплачен|ожида.*оплат|"
    "待付款|未付款|待支付|未支付|等待.*付款|未入金|入金待|支払.?待|未払"
)
_LOWERS_TOTAL = re.compile(
    "refund|return|erstatt|rembours|reembols|rimbors|退款|edited|amended|partiallypaid|"
    "gift|voucher|storecredit|gutschein|guthaben|cadeau|regalo|礼品卡"
)
_SHIPPED = folded_list(
    "fulfilled, shipped, delivered, dispatched, partial, partially fulfilled, partially shipped, "
    "in transit, versendet, versandt, geliefert, zugestellt, expédié, expédiée, livré, livrée, enviado, entregado, "
    "spedito, consegnato, verzonden, 已发货, 已签收"
)
_CREDITS = folded_list(
    "return, returns, returned, refund, refunded, credit, credit note, credit memo, retoure, gutschrift, "
    "erstattung, rückgabe, retour, avoir, remboursement, devolución, reembolso, abono, 退货, 退款"
)

IN_ADVANCE, ON_DELIVERY, TEST = range(3)  # ways of paying

_ON_DELIVERY = re.compile(
    r"\b(cod|c o d|cash|cashondelivery|pick ?up|collection|bar|barzahlung)\b|deliver|nachnahme|abholung|livraison|"
    "rembours|reembolso|entrega|contrassegno|consegna|pobrani|dobirk|dobierk|ramburs|utanvet|kap[ıi]da|postforskott|"
    "efterkrav|pouzec|di tempat|nhan hang|αντικαταβολ|наложен|получени|货到付款|貨到付款|取貨付款|代引|代金引換|착불|"
    "ปลายทาง|استلام"
)
_TEST = re.compile(r"\bbogus\b|for testing|^test( (gateway|payment|mode))?$|\btest mode\b")
# A shop's own method may be either.
_UNKNOWN_METHODS = {"", "manual", "custom", "other"}


def payment_kind(text: str) -> int | None:
    plain = " ".join(words(text))
    if _TEST.search(plain):
        return TEST
    if _ON_DELIVERY.search(plain) or _ON_DELIVERY.search(text.lower()):
        return ON_DELIVERY
    return None if plain in _UNKNOWN_METHODS else IN_ADVANCE


def status_of(text: str) -> int:
    parts = camel_words(text)
    meanings = [_STATUS_OF_WORD.get(word, SOLD) for word in parts]
    # A reversal that was cancelled leaves the payment with the shop.
    if not parts or _PARTLY.intersection(parts) or (CANCELLED in meanings and "reversal" in parts):
        return SOLD
    if (
        _AWAITS_PAYMENT.search("".join(parts))
        and payment_kind(text) != ON_DELIVERY
        and not any(map(is_shipped, parts))
    ):
        return max(UNPAID, *meanings)
    # In "cancelled, not paid", the rest only explains.
    if meanings[0] in (REFUNDED, CANCELLED) and parts[0] not in _PROCESSES:
        return CANCELLED if CANCELLED in meanings else REFUNDED
    declined = FAILED in meanings and _PROCESSES.intersection(parts)
    called_off = CANCELLED in meanings and parts[0] in _REFUNDING
    return SOLD if declined or called_off or _NOT_FINAL.intersection(parts) else max(meanings)


def unpaid_statuses(header: str) -> dict[str, int]:
    """The words that say "unpaid" only in a column on payment. Shopify also calls cash on delivery pending."""
    waiting = "pending, awaiting, waiting, open, due, outstanding, offen, ausstehend, en attente, pendiente, pendente"
    statuses = dict.fromkeys(waiting.split(", "), PENDING if fold(header) == "financialstatus" else UNPAID)
    denials = ("no", "n", "false", "0", "0.0", "nein", "nee", "non", "否")
    return statuses if status_of(header) == UNPAID else statuses | dict.fromkeys(denials, UNPAID)


def may_lower_total(text: str) -> bool:
    """Whether a status or a payment method speaks of a partial refund, an edit, a gift card or store credit."""
    return bool(_LOWERS_TOTAL.search(fold(text)))


def is_shipped(text: str) -> bool:
    return fold(text) in _SHIPPED


def is_credit_type(text: str) -> bool:
    """Some files write a return with positive numbers, and say so in a column of types."""
    return fold(text) in _CREDITS

"""What the way of paying says about an order that is not paid yet."""

import re

from regulars.reference.words import words

IN_ADVANCE, ON_DELIVERY, TEST = range(3)

_ON_DELIVERY = re.compile(
    r"\b(cod|c o d|cash|cashondelivery|pick ?up|collection|bar|barzahlung)\b|deliver|nachnahme|abholung|livraison|"
    "rembours|reembolso|entrega|contrassegno|consegna|pobrani|dobirk|dobierk|ramburs|utanvet|kap[ıi]da|postforskott|"
    "efterkrav|pouzec|di tempat|nhan hang|αντικαταβολ|наложен|получени|货到付款|貨到付款|取貨付款|代引|代金引換|착불|"
    "ปลายทาง|استلام"
)
_TEST = re.compile(r"\bbogus\b|for testing|^test( (gateway|payment|mode))?$|\btest mode\b")
# A shop's own method may be either.
_UNKNOWN = {"", "manual", "custom", "other"}


def payment_kind(text: str) -> int | None:
    plain = " ".join(words(text))
    if _TEST.search(plain):
        return TEST
    if _ON_DELIVERY.search(plain) or _ON_DELIVERY.search(text.lower()):
        return ON_DELIVERY
    return None if plain in _UNKNOWN else IN_ADVANCE

"""Sets aside the orders in a currency that has no rate, until it has one."""

from collections import Counter, defaultdict
from datetime import date, datetime
from functools import cache
from typing import Any

from regulars.connectors.mirror import ORDER, Mirror
from regulars.connectors.records import Order
from regulars.errors import RegularsError
from regulars.ingest.parsers.currencies import currency_code
from regulars.messages import Message, Setting, some_of
from regulars.reference.exchange_rates import has_rate, rate_on
from regulars.store.currencies import shop_currency, user_rates
from regulars.store.folder import ShopFolder

_WAITING = "orders without a rate"  # in the cursor: the number and currency of each, by its id in the store


def set_aside_without_rate(folder: ShopFolder, mirror: Mirror) -> list[str]:
    """Takes them out of the changes, and gives notes on them. Without a digest, each is news when next read."""
    changes, waiting = mirror.changes, mirror.cursor.setdefault(_WAITING, {})
    for kind, id in changes.rows:
        if kind == ORDER:
            waiting.pop(str(id), None)
    orders, new = [order for order in changes.orders.values() if order and order.currency], {}
    rates = _Rates(folder, orders)
    for order in orders:
        currency = str(order.currency)
        if rates.has(currency):
            if not _is_iso(currency):
                rates.convert(order)
        elif order.is_deleted:
            order.currency, order.lines = None, []  # it has only to replace an earlier copy
        else:
            new[str(order.id)] = [order.number, currency]
            changes.rows[ORDER, order.id]["digest"] = None
            del changes.orders[order.id]
    waiting.update(new)
    return rates.notes(new)


def orders_with_new_rate(folder: ShopFolder, cursor: dict[str, Any]) -> set[int]:
    rates = _Rates(folder, [])
    return {int(id) for id, (_, currency) in cursor.get(_WAITING, {}).items() if rates.has(currency)}


def missing_rate_notes(folder: ShopFolder, cursor: dict[str, Any]) -> list[str]:
    return _Rates(folder, []).notes(cursor.get(_WAITING, {}))


class _Rates:
    def __init__(self, folder: ShopFolder, orders: list[Order]) -> None:
        """A shop without a currency is about to take the commonest of these orders' lines."""
        settings, imports = folder.settings(), folder.imports()
        lines = Counter(str(order.currency) for order in orders for _ in range(len(order.lines) or 1))
        commonest = max(sorted(filter(_is_iso, lines)), key=lines.__getitem__, default=None)
        self._shop = shop_currency(settings, imports) or commonest
        self._rates = user_rates(settings.model_copy(update={"currency": self._shop}), imports)

    def has(self, currency: str) -> bool:
        return bool(self._shop and has_rate(currency, self._shop, self._rates))

    def convert(self, order: Order) -> None:
        """Money is stored with four decimals, which is too coarse for a currency such as BTC."""
        rate = self._on(str(order.currency), datetime.fromisoformat(order.ordered_at).date())
        for line in order.lines:
            line.amount, line.discount, line.refund = (
                round(money * rate, 4) for money in (line.amount, line.discount, line.refund)
            )
        order.total, order.tax, order.shipping = (
            money and round(money * rate, 4) for money in (order.total, order.tax, order.shipping)
        )
        order.currency = self._shop

    def notes(self, waiting: dict[str, list[str]]) -> list[str]:
        numbers = defaultdict(list)
        for number, currency in waiting.values():
            numbers[currency].append(number)
        return [
            Message(
                f"Orders in {currency} are set aside, because it has no exchange rate: {some_of(own)}. Say what "
                f"one {currency} is worth in {self._shop or 'the shop currency'} under ",
                Setting("[rates]", f"{currency} = 0.25"),
                ". The next sync then brings them in.",
            )
            for currency, own in numbers.items()
            if not self.has(currency)
        ]

    def _on(self, currency: str, day: date) -> float:
        return rate_on(currency, str(self._shop), day, self._rates)


@cache
def _is_iso(currency: str) -> bool:
    try:
        return bool(currency_code(currency))
    except RegularsError:
        return False

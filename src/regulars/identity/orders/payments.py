"""Finds the order that each payment of a report is for, and the sale that each of its refunds is of.

Every side is a table of `PARTS`. Pairs have the report's `order_key`, and the key `by` which the order counts.

A long shared number is enough. A short one also needs the same customer, or the same amount within a week.
Without a number, one customer and amount match within a day and a half. If the order states no total, the
payment may be up to twice as much, within an hour.

If one side names nobody, one amount matches within ten minutes.
"""

from datetime import timedelta

import polars as pl

from regulars.identity.orders.matching import NEAR, plain_number
from regulars.identity.orders.numbers import IS_UNNUMBERED
from regulars.schema import MONEY_UNIT, TIME

# One row for the sales of an order, or for its refunds. Money is in the shop's currency.
PARTS = pl.Schema(
    {
        "order_key": pl.Int64(),
        "source": pl.String(),
        "order_id": pl.String(),
        "other_number": pl.String(),
        "payment_reference": pl.String(),  # any number of them, between spaces
        "names": pl.List(pl.String()),  # the customer's key, emails and names, in small letters
        "ordered_at": TIME,
        "amount": pl.Int64(),
        "total": pl.Int64(),  # with shipping and tax, if known
    }
)
_WIDEST_ZONES = timedelta(hours=38)  # and one side may have only the day
_LATEST_PAYMENT, _LATEST_REFUND = timedelta(days=90), timedelta(days=400)
_AT_CHECKOUT, _AT_ONCE = timedelta(hours=1), timedelta(minutes=10)
_UNIQUE_LENGTH = 9  # two stores do not share so long a number by chance
_MOST_EXTRAS = 2  # shipping and tax hardly double an order

_LATER = pl.col("ordered_at") - pl.col("ordered_at_right")
_APART = _LATER.abs()
_SAME_PERSON = pl.col("names").list.set_intersection("names_right").list.len() > 0
_HAS_A_GUEST = (pl.col("names").list.len() == 0) | (pl.col("names_right").list.len() == 0)
_SAME_STORE = (
    (pl.col("source") == pl.col("source_right")) | (pl.col("source") == "") | (pl.col("source_right") == "")
)
_HAS_ORDER_NUMBER = pl.col("order_id").ne_missing(pl.col("other_number")) & ~IS_UNNUMBERED
_IS_TIMED = pl.all_horizontal(
    pl.col(name) != pl.col(name).dt.truncate("1d") for name in ("ordered_at", "ordered_at_right")
)
_ORDERS_TOTAL = pl.coalesce("total_right", "amount_right")
_SAME_MONEY = pl.any_horizontal(
    (pl.col(own) - other).abs() <= MONEY_UNIT // 100
    for own, other in (("total", _ORDERS_TOTAL), ("amount", pl.col("amount_right")))
).fill_null(False)
_MAY_HOLD_EXTRAS = (
    pl.col("total_right").is_null()
    & pl.col("total").is_between(pl.col("amount_right"), _MOST_EXTRAS * pl.col("amount_right"))
).fill_null(False)


def match_payments(payments: pl.DataFrame, orders: pl.DataFrame) -> pl.DataFrame:
    """`order_key, by, is_sure`. An order may be paid in parts only where they have its number."""
    numbered = _by_number(payments, orders, _LATEST_PAYMENT)
    is_close = (_APART <= _WIDEST_ZONES) & (_HAS_A_GUEST | _MAY_HOLD_EXTRAS)
    is_sure = pl.col("is_unique") | _SAME_PERSON | (_SAME_STORE & (_APART <= NEAR) & (_SAME_MONEY | is_close))
    is_possible = _SAME_STORE & (_SAME_MONEY | (_APART <= NEAR))
    numbered = _ranked(numbered, is_sure, is_possible).unique("order_key", keep="first", maintain_order=True)
    sure = numbered.filter("is_sure")
    payments = payments.join(sure, on="order_key", how="anti")
    orders = orders.join(sure, left_on="order_key", right_on="by", how="anti")
    rest = pl.concat([numbered.remove("is_sure"), _by_purchase(payments, orders)])
    return pl.concat([sure, _one_to_one(rest.sort("is_sure", descending=True, maintain_order=True))])


def match_refunds(refunds: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """`order_key, by`. A refund that names no sale is of its customer's latest that is large enough.

    If it names no customer either, it is of the only earlier sale with its amount.
    """
    numbered = _by_number(refunds, sales, _LATEST_REFUND)
    numbered = numbered.filter(pl.col("is_unique") | _SAME_PERSON | (_SAME_STORE & _HAS_A_GUEST))
    found = _best_sale(numbered)
    nameless = refunds.join(found, on="order_key", how="anti").remove(_HAS_ORDER_NUMBER)
    theirs = _sharing(nameless, sales, pl.col("names")).filter(
        _LATER.is_between(-_WIDEST_ZONES, _LATEST_REFUND), _SAME_MONEY | (pl.col("total") <= _ORDERS_TOTAL)
    )
    is_earlier = _LATER.is_between(timedelta(0), _LATEST_PAYMENT)
    alike = nameless.filter(pl.col("names").list.len() == 0).join(
        sales, left_on="total", right_on=pl.coalesce("total", "amount"), coalesce=False
    )
    only = alike.filter(is_earlier).filter(pl.col("order_key").is_unique())
    return pl.concat([found, _best_sale(theirs), _best_sale(only)])


def _best_sale(pairs: pl.DataFrame) -> pl.DataFrame:
    pairs = pairs.sort(~_SAME_PERSON, ~_SAME_MONEY, _APART, "order_key_right")
    return pairs.unique("order_key", keep="first").select("order_key", by="order_key_right")


def _by_number(own: pl.DataFrame, other: pl.DataFrame, latest: timedelta) -> pl.DataFrame:
    """The pairs that share a number; `is_unique` if that alone shows them to be one order."""
    order_id = pl.when(~IS_UNNUMBERED).then("order_id")
    # A shop's plug-in puts a prefix before the number that it sends along, as in WC-1001.
    digits = order_id.str.extract(r"^#?[A-Za-z]{1,8}[-_# ]?([0-9]{3,})$")
    references = pl.col("payment_reference").fill_null("").str.extract_all(r"[^\s,;+]+")
    numbers = pl.concat_list(order_id, digits, "other_number", references).list.eval(
        plain_number(pl.element())
    )
    is_unique = pl.col("shared").str.strip_chars_start("0").str.len_chars() >= _UNIQUE_LENGTH
    pairs = _sharing(own, other, numbers).with_columns(is_unique=is_unique)
    return pairs.filter(_LATER.is_between(-_WIDEST_ZONES, latest) | (pl.col("is_unique") & _SAME_STORE))


def _by_purchase(payments: pl.DataFrame, orders: pl.DataFrame) -> pl.DataFrame:
    """By customer, time and amount. Without the customer, only for a payment that names no order."""
    own, other = plain_number(pl.col("order_id")), plain_number(pl.col("order_id_right"))
    same_series = _HAS_ORDER_NUMBER & (
        own.str.replace_all("[0-9]", "0") == other.str.replace_all("[0-9]", "0")
    )
    at_once, at_checkout = (_IS_TIMED & (limit >= _APART) for limit in (_AT_ONCE, _AT_CHECKOUT))
    is_close = _APART <= _WIDEST_ZONES
    theirs = _ranked(
        _sharing(payments, orders, pl.col("names")).filter(_LATER.is_between(-_WIDEST_ZONES, NEAR)),
        (_SAME_MONEY & at_once)
        | (~same_series & ((_SAME_MONEY & is_close) | (_MAY_HOLD_EXTRAS & at_checkout))),
        (_SAME_MONEY & (is_close | ~same_series)) | (_MAY_HOLD_EXTRAS & is_close & ~same_series),
    )
    day, money = pl.col("ordered_at").dt.date().cast(pl.Int64), pl.coalesce("total", "amount")
    days = payments.remove(_HAS_ORDER_NUMBER).with_columns(money=money, day=pl.int_ranges(day - 1, day + 2))
    alike = days.explode("day", empty_as_null=False).join(
        orders.with_columns(money=money, day=day), on=["money", "day"]
    )
    anyones = _ranked(alike, _HAS_A_GUEST & at_once & _SAME_STORE, _SAME_STORE & (_HAS_A_GUEST | at_checkout))
    return pl.concat([theirs, anyones])


def _sharing(own: pl.DataFrame, other: pl.DataFrame, values: pl.Expr) -> pl.DataFrame:
    """The pairs whose lists of `values` have one that is `shared`."""
    own, other = (
        side.with_columns(shared=values.list.unique()).explode("shared", empty_as_null=False)
        for side in (own, other)
    )
    return own.join(other, on="shared")


def _ranked(pairs: pl.DataFrame, is_sure: pl.Expr, is_possible: pl.Expr) -> pl.DataFrame:
    """The likeliest pair comes first."""
    pairs = pairs.with_columns(is_sure=is_sure).filter(pl.col("is_sure") | is_possible)
    pairs = pairs.sort(~pl.col("is_sure"), ~_SAME_MONEY, _APART, "order_key", "order_key_right")
    return pairs.select("order_key", by="order_key_right", is_sure="is_sure")


def _one_to_one(pairs: pl.DataFrame) -> pl.DataFrame:
    """Takes the pairs in their order, each unless one of its two is taken."""
    taken, kept = set[int](), []
    for at, keys in enumerate(pairs.select("order_key", "by").iter_rows()):
        if taken.isdisjoint(keys):
            taken.update(keys)
            kept.append(at)
    return pairs[kept]

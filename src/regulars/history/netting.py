"""Nets one shard's returns, refunds and credits against its sales."""

from datetime import timedelta

import polars as pl

from regulars.history.matching import match_credits, match_returns
from regulars.history.records import DESCRIPTIONS
from regulars.identity.orders.exchanges import find_exchanges
from regulars.ingest.normalize.listed_returns import mark_listed_returns, with_reported_refunds
from regulars.reference.charges import ADJUSTMENT, DISCOUNT
from regulars.schema import DAY, TIME, scale_money, spread

_AMOUNT, _NET_AMOUNT, _NET_QUANTITY = pl.col("amount"), pl.col("net_amount"), pl.col("net_quantity")
_CANCELLED_WITHIN = timedelta(hours=1)
_RATE = pl.col("rate").fill_null(1)
_OF_A_LINE = ("customer_id", "ordered_at", "product", "variant", "country", "channel", "attributes")


def net(
    lines: pl.DataFrame, codes: pl.DataFrame, listed_returns: pl.DataFrame, reported: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """The tables `sales`, `returns` and `charges` of `history.Shard`, in the shop's currency.

    `reported` has rows of `matched_payments`.
    """
    lines = lines.drop(*DESCRIPTIONS, "void").with_columns(_AMOUNT.fill_null(0))
    lines = lines.join(codes, on="product_id", how="left", maintain_order="left")
    lines = lines.with_columns(stated_refund=pl.when(~pl.col("returned").fill_null(False)).then("refund"))
    if listed_returns.height:
        lines = mark_listed_returns(lines, listed_returns)
    lines = _discount_lines_spread(lines).with_columns(
        owner=_owner(),
        net_amount=_AMOUNT.abs(),
        net_quantity=pl.col("quantity").abs(),
        credited_at=pl.lit(None, TIME),
    )
    lines = _exchanges_in_their_orders(lines)
    is_charge, credit = pl.col("charge").is_not_null(), pl.col("credit")
    sales = lines.filter(~is_charge & ~credit)
    others = lines.filter(is_charge | credit).with_row_index("key")

    sales, returns = match_returns(sales, others.filter(~is_charge))
    # A code that the shop never sold is no product's return, whatever it is called.
    credits = [
        others.filter(credit & pl.col("charge").is_in([ADJUSTMENT, DISCOUNT])),
        returns.filter(~pl.col("sold")),
    ]
    sales, used = match_credits(sales, pl.concat(credits))
    undoes_a_sale = pl.col("key").is_in(used)
    returns = pl.concat([returns, others.filter(is_charge & undoes_a_sale)]).with_columns(
        pl.when(undoes_a_sale).then(0).otherwise(pl.col("net_amount", "net_quantity")).name.keep()
    )
    sales, refunds = _refunds_applied(
        with_reported_refunds(_refunds_given_to_returns(sales), returns, reported)
    )
    sales, cancellations = _without_cancelled(sales)
    returns = returns.select(
        *_OF_A_LINE,
        amount=scale_money(-_AMOUNT, _RATE),
        unmatched_amount=scale_money(_NET_AMOUNT, _RATE),
        unmatched_quantity=_NET_QUANTITY,
    )
    paid = pl.when("returned").then(0).otherwise(_AMOUNT - pl.col("refund").fill_null(0))
    charges = others.filter(is_charge & ~undoes_a_sale)
    return {
        "sales": _finished(sales),
        "returns": pl.concat([returns, refunds, cancellations], how="diagonal").with_columns(
            pl.col("^unmatched_.*$").fill_null(0)
        ),
        "charges": charges.select(
            "ordered_at",
            "country",
            "channel",
            "attributes",
            "product_id",
            "charge",
            amount=scale_money(paid, _RATE),
        ),
    }


def _owner() -> pl.Expr:
    """A number for whoever may return the goods: the customer, or for a guest the order's number."""
    customer, source = (pl.col(name).to_physical().cast(pl.Int64) for name in ("customer_id", "source"))
    # Not as a categorical: Polars would keep every shard's order numbers.
    number = pl.when(customer.is_null()).then("order_id").rank("dense")
    return customer.fill_null(-1 - (source * 2**32 + number))


def _discount_lines_spread(lines: pl.DataFrame) -> pl.DataFrame:
    """A discount that is written as a line of its order comes off that order's merchandise."""
    if not (lines["charge"] == DISCOUNT).any():
        return lines
    is_discount = ((pl.col("charge") == DISCOUNT) & pl.col("credit")).fill_null(False)
    discounted = pl.col("order_key").is_in(lines.filter(is_discount)["order_key"].implode())
    with_goods = lines.filter(discounted, pl.col("charge").is_null(), ~pl.col("credit"))["order_key"]
    if with_goods.is_empty():
        return lines
    affected = pl.col("order_key").is_in(with_goods.implode())
    others, lines = lines.filter(~affected), lines.filter(affected)
    value = pl.when(pl.col("charge").is_null() & ~pl.col("credit")).then(_AMOUNT).otherwise(0)
    off = pl.when(is_discount).then(-_AMOUNT).otherwise(0).sum().over("order_key")
    lines = lines.with_columns(off=pl.when(off <= value.sum().over("order_key")).then(off).otherwise(0))
    share = spread(pl.col("off"), value, "order_key")
    lines = lines.with_columns(amount=_AMOUNT - share, discount=pl.col("discount").fill_null(0) + share)
    return pl.concat([others, lines.filter(~is_discount | (pl.col("off") == 0)).drop("off")], rechunk=True)


def _exchanges_in_their_orders(lines: pl.DataFrame) -> pl.DataFrame:
    """A product that is exchanged for itself at one price, as in another size, is no further order.

    Both halves take the order's date. They cancel out, so a pivot table by date still agrees.
    """
    exchanges = find_exchanges(lines)
    if exchanges.is_empty():
        return lines
    halves = lines.select("order_key", DAY, "product", "amount", "credit").with_row_index("line")
    cancel_out = (_AMOUNT.sum() == 0) & (pl.col("credit").n_unique() == 2)
    moved = halves.drop_nulls("product").join(exchanges, on=["order_key", "day"])
    moved = moved.filter(cancel_out.over("order_key", "day", "product"))
    return lines.with_columns(
        lines["order_key"].clone().scatter(moved["line"], moved["first_key"]),
        lines["ordered_at"].clone().scatter(moved["line"], moved["first_at"]),
    )


def _refunds_given_to_returns(sales: pl.DataFrame) -> pl.DataFrame:
    """An order's refund was spread over all its lines. Where returns show what it was for, the others keep theirs."""
    if not sales["stated_refund"].max():
        return sales
    stated = pl.col("stated_refund").fill_null(0)
    listed = (
        scale_money(_AMOUNT, pl.col("units_listed") / pl.col("quantity")) if "units_listed" in sales else 0
    )
    shown = pl.max_horizontal(_AMOUNT - _NET_AMOUNT, listed, pl.when("returned").then(_AMOUNT))
    refunded = sales.with_row_index("line").filter(stated > 0)
    refunded = refunded.select("line", "order_key", "refund", beyond=shown - stated)
    surplus, unshown = pl.col("beyond").clip(0), (-pl.col("beyond")).clip(0)
    offset = pl.min_horizontal(part.sum().over("order_key") for part in (surplus, unshown))
    lowered = refunded.with_columns(offset=offset).filter(pl.col("offset") > 0)
    lowered = lowered.select("line", pl.col("refund") - spread(pl.col("offset"), unshown, "order_key"))
    return sales.with_columns(sales["refund"].clone().scatter(lowered["line"], lowered["refund"]))


def _refunds_applied(sales: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A status or a refund column says how much came back in all, so return lines are not counted twice."""
    whole = pl.col("returned").fill_null(False)
    kept = pl.when(whole).then(0).otherwise(_AMOUNT - pl.col("refund").fill_null(0))
    units = pl.col("quantity") - (pl.col("units_listed") if "units_listed" in sales else 0)
    sales = sales.with_columns(
        refunded=(_NET_AMOUNT - kept).clip(0),
        refunded_at=pl.coalesce("refunded_at", "ordered_at"),
        net_quantity=pl.min_horizontal(_NET_QUANTITY, pl.when(whole).then(0).otherwise(units)),
    )
    refunded = pl.col("refunded")
    refunds = sales.filter(refunded > 0).with_columns(ordered_at="refunded_at")
    sales = sales.with_columns(
        net_amount=_NET_AMOUNT - refunded,
        credited_at=pl.max_horizontal("credited_at", pl.when(whole | (refunded > 0)).then("refunded_at")),
    )
    return sales, refunds.select(*_OF_A_LINE, amount=scale_money(refunded, _RATE))


def _without_cancelled(sales: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A line that is credited in full at once never left the shop. Also gives rows that offset those credits."""
    # A refund without a date has its order's, so no delay at all says nothing.
    delay = pl.col("credited_at") - pl.col("ordered_at")
    is_cancelled = (_NET_AMOUNT == 0) & delay.is_between(timedelta(0), _CANCELLED_WITHIN, "right")
    cancelled = sales.filter(is_cancelled).with_columns(ordered_at="credited_at")
    offsets = cancelled.select(*_OF_A_LINE, amount=-scale_money(_AMOUNT, _RATE))
    return sales.remove(is_cancelled) if cancelled.height else sales, offsets


def _finished(sales: pl.DataFrame) -> pl.DataFrame:
    all_money_back = (_NET_AMOUNT <= 0) & (_AMOUNT > 0)
    undone = all_money_back | ((_NET_QUANTITY <= 0) & (pl.col("quantity") > 0))
    kept_share = pl.when(undone).then(0).otherwise((_NET_QUANTITY / pl.col("quantity")).fill_nan(1))
    return sales.select(
        "order_key",
        "shard_hash",
        *_OF_A_LINE,
        "linked",
        "quantity",
        *(scale_money(pl.col(name), _RATE) for name in ("amount", "net_amount", "discount")),
        net_quantity=pl.when(undone).then(0).otherwise(_NET_QUANTITY),
        net_cost=scale_money(pl.col("cost"), _RATE * kept_share),
        undone_at=pl.when(undone).then("credited_at"),
    )

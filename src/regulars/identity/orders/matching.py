"""Finds the stored copies of numbered orders.

Two copies with one number are one order if they have the same day, and the same customer, a guest, or
customers with a shared email, phone or name. So they are with the same minute and amount under a corrected
email, or with the same customer and times a time zone apart.

Under numbers of different series they need the same customer, minute and amount.
"""

from collections.abc import Callable, Mapping
from datetime import time, timedelta

import polars as pl

from regulars.schema import DAY, TEXT, TIME, conform

# One row for each copy of an order.
ORDERS = pl.Schema(
    {
        "order_key": pl.Int64(),
        "source": TEXT,
        "order_id": pl.String(),
        "other_number": pl.String(),  # such as Shopify's `id` beside its `name`
        "customer_id": TEXT,
        "ordered_at": TIME,
        "amount": pl.Int64(),
        "has_sales": pl.Boolean(),  # otherwise it holds only returns
        "known_at": TIME,  # the copy shows the order as it stood then
    }
)
# How a pair matches. All but the first leave it open whether the two are one order.
SAME, OTHER_DAY, OTHER_CUSTOMER, OTHER_NUMBER = "same", "other day", "other customer", "other number"

# For some customers, `customer_id, alias`: the emails, names and merged ids under which each is also known.
Aliases = Callable[[pl.Series], pl.DataFrame]

_TIME, _STORED_TIME = pl.col("ordered_at"), pl.col("stored_ordered_at")
_APART = (_TIME - _STORED_TIME).abs()
_CUSTOMER, _STORED_CUSTOMER = pl.col("customer_id"), pl.col("stored_customer_id")
HAS_TIME_OF_DAY = _TIME.dt.time() != time.min
_WIDEST_ZONES = timedelta(hours=26)
_MOST_SHARING = 4
NEAR = timedelta(days=7)  # an order may be dated by its payment
_SAME_AMOUNT = pl.col("amount").eq_missing(pl.col("stored_amount"))
_NO_COPIES = pl.DataFrame(
    schema={
        "order_key": pl.Int64,
        "stored_order_key": pl.Int64,
        "match": pl.String,
        "same_amount": pl.Boolean,
    }
)


def orders_of(lines: pl.DataFrame) -> pl.DataFrame:
    """Sums order lines up as `ORDERS`."""
    lines = conform(lines, pl.Schema({**ORDERS, "credit": pl.Boolean()}))
    orders = (
        lines.lazy()
        .group_by("order_key")
        .agg(
            pl.first("source", "order_id", "other_number", "customer_id", "known_at"),
            pl.min("ordered_at"),
            pl.sum("amount"),
            has_sales=~pl.all("credit"),
        )
    )
    return orders.select(ORDERS.names()).collect()


def plain_number(number: pl.Expr) -> pl.Expr:
    """`#1001a` and `1001A` are one number."""
    return number.str.strip_chars_start("#").str.to_uppercase()


def find_copies(new: pl.DataFrame, stored: pl.DataFrame, aliases: Aliases | None = None) -> pl.DataFrame:
    """Pairs of `ORDERS` that are or may be one order: `order_key, stored_order_key, match, same_amount`.

    An order that has a sure match has no doubtful ones. The caller compares only orders of one store.
    """
    if new.is_empty() or stored.is_empty():
        return _NO_COPIES
    new, stored = new[ORDERS.names()], stored[ORDERS.names()]
    found = _best_ranked(_by_number(new, stored, aliases))
    new, stored = (
        orders.filter(~pl.col("order_key").is_in(found[key].implode()))
        for orders, key in ((new, "order_key"), (stored, "stored_order_key"))
    )
    return pl.concat([found, _best_ranked(_by_purchase(new, stored))]) if len(new) and len(stored) else found


def find_aliases(contacts: pl.DataFrame, merge: Mapping[str, str]) -> pl.DataFrame:
    """`customer_id, alias`: whatever else the files or the settings call a customer."""
    known_by = [name for name in ("email", "phone", "customer_name") if name in contacts]
    stated = contacts.unpivot(known_by, index="customer_id", value_name="alias").drop("variable")
    merged = pl.DataFrame(list(merge.items()), schema=stated.schema, orient="row")
    return pl.concat([stated, merged]).drop_nulls().unique().cast(TEXT)


def _best_ranked(pairs: pl.DataFrame) -> pl.DataFrame:
    """Without the pairs of which one order has a pair of a better rank."""
    found = pairs.clear()
    for rank in pairs["rank"].unique().sort():
        free = pairs.filter(rank=rank).join(found, on="order_key", how="anti")
        found = pl.concat([found, free.join(found, on="stored_order_key", how="anti")])
    return found.drop("rank").unique(["order_key", "stored_order_key"], maintain_order=True)


def _by_number(new: pl.DataFrame, stored: pl.DataFrame, aliases: Aliases | None) -> pl.DataFrame:
    pairs = _sharing_a_number(_numbered(new), _numbered(stored))
    same_key = _CUSTOMER.eq_missing(_STORED_CUSTOMER)
    same_person = (same_key & _CUSTOMER.is_not_null()) | _share_an_alias(pairs, aliases)
    has_a_guest = _CUSTOMER.is_null() | _STORED_CUSTOMER.is_null()
    same_day = _TIME.dt.date() == _STORED_TIME.dt.date()
    alike = pl.col("has_sales") == pl.col("stored_has_sales")
    both_sales = pl.col("has_sales") & pl.col("stored_has_sales")
    # Time zones differ by whole quarters of an hour, and a daily habit by whole days.
    minutes = _APART.dt.total_seconds() / 60
    other_zone = alike & _APART.le(_WIDEST_ZONES) & (minutes % 15 == 0) & (minutes != 24 * 60)
    # An email is edited, or replaced by an id; the number, minute and amount stay.
    has_an_email = pl.any_horizontal(
        pl.col("customer_id", "stored_customer_id").cast(pl.String).str.contains("@")
    )
    rekeyed = has_an_email & (_TIME == _STORED_TIME) & HAS_TIME_OF_DAY & _SAME_AMOUNT
    return _ranked(
        pairs,
        (SAME, same_day & same_key),
        (SAME, same_day & same_person),
        (SAME, (same_day & has_a_guest) | rekeyed),
        (SAME, other_zone & (same_person | (has_a_guest & _SAME_AMOUNT))),
        (OTHER_DAY, both_sales & same_person),
        (
            OTHER_CUSTOMER,
            both_sales & ((_APART <= NEAR) | (has_a_guest & _SAME_AMOUNT & _same_clock_time())),
        ),
    )


def _sharing_a_number(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A number that serves many orders, as where it restarts each day or for each customer, says little alone."""
    pairs = []
    for keys in (["number"], ["number", "day"], ["number", "day", "customer_id"]):
        common = pl.concat(
            side.group_by(keys).len().filter(pl.col("len") > _MOST_SHARING) for side in (new, stored)
        )
        common = common.clear() if "customer_id" in keys else common
        rare, other = new.join(common, on=keys, how="anti"), _as_stored(stored)
        on_the_right = [f"stored_{key}" for key in keys]
        pairs.append(rare.join(other, left_on=keys, right_on=on_the_right, nulls_equal=True, coalesce=False))
        if common.is_empty():
            break
        new, stored = (side.join(common, on=keys, how="semi") for side in (new, stored))
    return pl.concat(pairs)


def _by_purchase(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """One customer, time and amount. Numbers of one series are different orders, however alike."""
    same = ["customer_id", "ordered_at", "amount"]
    pairs = new.filter("has_sales").join(
        _as_stored(stored.filter("has_sales")),
        left_on=same,
        right_on=[f"stored_{name}" for name in same],
        coalesce=False,
    )
    own, other = plain_number(pl.col("order_id")), plain_number(pl.col("stored_order_id"))
    lengths_differ = (own.str.len_chars().cast(pl.Int32) - other.str.len_chars().cast(pl.Int32)).abs() > 1
    other_series = (own.str.extract(r"^(\D*)") != other.str.extract(r"^(\D*)")) | lengths_differ
    return _ranked(pairs, (SAME, other_series & HAS_TIME_OF_DAY), (OTHER_NUMBER, other_series))


def _same_clock_time() -> pl.Expr:
    """As when day and month were swapped."""
    return HAS_TIME_OF_DAY & (_TIME.dt.time() == _STORED_TIME.dt.time())


def _ranked(pairs: pl.DataFrame, *rules: tuple[str, pl.Expr]) -> pl.DataFrame:
    """The pairs for which a rule holds, with the first such rule's `match` and `rank`."""
    rank = pl.coalesce(pl.when(holds).then(rank) for rank, (_, holds) in enumerate(rules))
    match = rank.replace_strict(dict(enumerate(name for name, _ in rules)), return_dtype=pl.String)
    ranked = pairs.select("order_key", "stored_order_key", match=match, same_amount=_SAME_AMOUNT, rank=rank)
    return ranked.drop_nulls("rank")


def _numbered(orders: pl.DataFrame) -> pl.DataFrame:
    """A row for each `number` of each order."""
    by_each = (
        orders.with_columns(DAY, number=plain_number(pl.col(name))) for name in ("order_id", "other_number")
    )
    return pl.concat(by_each).drop_nulls("number")


def _as_stored(orders: pl.DataFrame) -> pl.DataFrame:
    return orders.select(pl.all().name.prefix("stored_"))


def _share_an_alias(pairs: pl.DataFrame, aliases: Aliases | None) -> pl.Expr:
    """The key has changed, as from an email to an id, but the two share an email, a phone or a name."""
    keys = pairs.select(_CUSTOMER, _STORED_CUSTOMER)
    differing = keys.filter(_CUSTOMER != _STORED_CUSTOMER).unique()
    if aliases is None or differing.is_empty():
        return pl.lit(False)
    customers = pl.concat(differing.get_columns()).unique()
    known = pl.concat(
        [aliases(customers.cast(pl.String)), pl.DataFrame({"customer_id": customers, "alias": customers})]
    )
    shared = differing.join(known, on="customer_id").join(
        known.rename({"customer_id": "stored_customer_id"}), on=["stored_customer_id", "alias"], how="semi"
    )
    flagged = shared.select(_CUSTOMER, _STORED_CUSTOMER, shared=True).unique()
    return pl.lit(
        keys.join(flagged, on=keys.columns, how="left", maintain_order="left")["shared"].fill_null(False)
    )

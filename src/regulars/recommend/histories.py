"""Buyers' interactions (order lines and events), as flat arrays that can be memory-mapped."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.customers.rfmq import latest_countries
from regulars.engine.shards import pair_hash
from regulars.history.history import Shard
from regulars.recommend.arrays import Doubles, Floats, Ints, Products, flattened, restored
from regulars.schema import MONEY_UNIT
from regulars.store.files import Files

EVENTS = ["view", "cart", "favourite"]
NO_COUNTRY = 0
_DAY = 86_400_000_000


class Lines(NamedTuple):
    """One entry for each product of an order, by buyer and then by time."""

    product: Products
    order: NDArray[np.int32]  # counts up from one order to the next
    day: Doubles
    undone: Doubles  # when it was returned; infinite if it was kept
    quantity: Floats
    amount: Floats


class Events(NamedTuple):
    product: Products
    kind: NDArray[np.int32]  # a position in EVENTS
    day: Doubles


class Histories(NamedTuple):
    """A row for each buyer: customers in order of key, each guest order, and last `nobody`, with no history."""

    keys: Ints  # of the customers
    guest_keys: Ints
    countries: NDArray[np.int32]
    spans: Ints  # (buyers, 4): start and stop in the lines, start and stop in the events
    lines: Lines
    events: Events

    @property
    def nobody(self) -> int:
        return len(self.spans) - 1

    def find(self, keys: Ints) -> Ints:
        """The row of each customer key, or `nobody` where the key is unknown."""
        return find_keys(self.keys, keys, self.nobody)

    def row_of(self, key: int) -> int:
        """`find` for one key."""
        row = int(self.keys.searchsorted(key))
        return row if row < len(self.keys) and self.keys[row] == key else self.nobody

    def buyer_of_lines(self) -> Ints:
        return np.repeat(np.arange(len(self.spans)), self.spans[:, 1] - self.spans[:, 0])


class BuyerHistory(NamedTuple):
    """One row of `Histories`."""

    country: int
    lines: Lines
    events: Events


def history_in(histories: Histories, row: int) -> BuyerHistory:
    line_start, line_stop, event_start, event_stop = histories.spans[row].tolist()
    return BuyerHistory(
        int(histories.countries[row]),
        Lines._make(column[line_start:line_stop] for column in histories.lines),
        Events._make(column[event_start:event_stop] for column in histories.events),
    )


def stacked(keys: Sequence[int], buyers: Sequence[BuyerHistory]) -> Histories:
    """A row for each of these customers, in their order. `find` needs that to be the order of key."""
    countries, lines, events = zip(*buyers, strict=True)
    starts = (np.cumsum([0, *(len(part.day) for part in parts), 0]) for parts in (lines, events))
    return Histories(
        keys=np.array(keys, np.int64),
        guest_keys=np.zeros(0, np.int64),
        countries=np.array([*countries, NO_COUNTRY], np.int32),
        spans=spans_of(*starts),
        lines=Lines._make(map(np.concatenate, zip(*lines, strict=True))),
        events=Events._make(map(np.concatenate, zip(*events, strict=True))),
    )


def earlier_than(histories: Histories, day: float) -> Histories:
    """The histories as of `day`, without later orders, events and returns."""
    old_lines, old_events = histories.lines.day < day, histories.events.day < day
    lines = Lines._make(column[old_lines] for column in histories.lines)
    line_at, event_at = (np.append(0, kept.cumsum()) for kept in (old_lines, old_events))
    return histories._replace(
        spans=np.column_stack([line_at[histories.spans[:, :2]], event_at[histories.spans[:, 2:]]]),
        lines=lines._replace(undone=np.where(lines.undone < day, lines.undone, np.inf)),
        events=Events._make(column[old_events] for column in histories.events),
    )


def store_histories(files: Files, shard: int | str, histories: Histories) -> None:
    files.write_arrays(f"histories-{shard}", flattened(histories, "all"))


def stored_histories(files: Files, shard: int | str) -> Histories:
    return restored(Histories, files.arrays(f"histories-{shard}"), "all")


def customer_keys(ids: list[str]) -> Ints:
    """The 64-bit hash of each id. Keys stand for ids in arrays, and samples of customers are drawn by key."""
    return np.fromiter(map(customer_key, ids), np.int64, len(ids))


def keyed_rows(customers: pl.DataFrame, name: str) -> pl.DataFrame:
    """Adds the `key` of each `customer_id`, sorts by key, and numbers the rows in the column `name`."""
    keys = customer_keys(customers["customer_id"].to_list())
    return customers.with_columns(key=keys).sort("key").with_row_index(name)


def customer_key(id: str) -> int:
    return int.from_bytes(blake2b(id.encode(), digest_size=8).digest(), "little", signed=True)


def find_keys(in_order: Ints, keys: Ints, missing: int) -> Ints:
    """The position of each of `keys` in the sorted array `in_order`, or `missing`."""
    if not len(in_order):
        return np.full(len(keys), missing)
    at = np.minimum(in_order.searchsorted(keys), len(in_order) - 1)
    return np.where(in_order[at] == keys, at, missing)


def country_number(code: str | None) -> int:
    return ord(code[0]) * 256 + ord(code[1]) if code else NO_COUNTRY


def country_of(number: int) -> str | None:
    return chr(number // 256) + chr(number % 256) if number else None


def as_day(moment: datetime) -> float:
    return (moment - datetime(1970, 1, 1)).total_seconds() / 86_400


def histories_of(shard: Shard, now: datetime) -> Histories:
    sales, events = shard.sales.drop_nulls("product"), shard.events
    countries = latest_countries(shard)
    ids = pl.concat([table["customer_id"] for table in (sales, events, countries, shard.ratings)])
    customers = keyed_rows(ids.drop_nulls().unique().to_frame(), "buyer")
    customers = customers.join(countries, on="customer_id", how="left", maintain_order="left")

    orders = sales.group_by("order_key").agg(
        pl.first("customer_id", "country", "shard_hash"), pl.min("ordered_at")
    )
    orders = orders.join(customers.select("customer_id", "buyer"), on="customer_id", how="left")
    orders = orders.sort("buyer", "ordered_at", "shard_hash", "order_key", nulls_last=True)
    orders, is_guest = orders.with_row_index("order"), pl.col("buyer").is_null()
    guests = orders.filter(is_guest)
    orders = orders.with_columns(pl.col("buyer").fill_null(customers.height + is_guest.cum_sum() - 1))
    buyers = customers.height + guests.height + 1

    numbered = sales.join(orders.select("order_key", "order"), on="order_key")
    lines = numbered.group_by(entry=pl.col("order").cast(pl.Int64) * 2**32 + pl.col("product")).agg(
        pl.sum("quantity", "amount"), undone=_days(pl.col("undone_at")).fill_null(np.inf).max()
    )
    lines = lines.sort("entry")
    order = lines["entry"].to_numpy() >> 32
    events = events.join(customers.select("customer_id", "buyer"), on="customer_id").select(
        "buyer",
        "product",
        kind=pl.col("event").cast(pl.String).cast(pl.Enum(EVENTS)).to_physical(),
        day=_days(pl.col("occurred_at").fill_null(now)),
    )
    events = events.unique().sort("buyer", "day", "product", "kind")
    line_starts = np.searchsorted(orders["buyer"].to_numpy()[order], np.arange(buyers + 1))
    event_starts = np.searchsorted(events["buyer"].to_numpy(), np.arange(buyers + 1))
    codes = pl.concat([customers["country"], guests["country"].cast(pl.String)]).extend_constant(None, 1)
    numbers = {code: country_number(code) for code in codes.drop_nulls().unique()}
    guest_orders = guests.select(pl.col("shard_hash").cast(pl.Int64), pl.col("ordered_at").dt.epoch())
    return Histories(
        keys=_array(customers["key"], np.int64),
        guest_keys=pair_hash(*guest_orders.to_numpy().T),
        countries=_array(codes.replace_strict(numbers, default=NO_COUNTRY, return_dtype=pl.Int32), np.int32),
        spans=spans_of(line_starts, event_starts),
        lines=Lines(
            product=_array(lines["entry"] % 2**32, np.int32),
            order=order.astype(np.int32),
            day=orders.select(_days(pl.col("ordered_at"))).to_series().to_numpy()[order],
            undone=_array(lines["undone"], np.float64),
            quantity=_array(lines["quantity"], np.float32),
            amount=_array(lines["amount"] / MONEY_UNIT, np.float32),
        ),
        events=Events(
            _array(events["product"], np.int32),
            _array(events["kind"], np.int32),
            _array(events["day"], np.float64),
        ),
    )


def spans_of(line_starts: Ints, event_starts: Ints) -> Ints:
    return np.column_stack([line_starts[:-1], line_starts[1:], event_starts[:-1], event_starts[1:]])


def event_day(moment: datetime) -> float:
    """Exactly the `day` that `histories_of` gives an event. `as_day` can differ in the last bit."""
    return (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) * (1 / _DAY)


def _days(moment: pl.Expr) -> pl.Expr:
    return moment.dt.epoch("us") * (1 / _DAY)


def _array(column: pl.Series, dtype: Any) -> Any:
    """A copy, since Numba would compile again for Polars' read-only arrays."""
    return np.array(column.to_numpy(), dtype=dtype)

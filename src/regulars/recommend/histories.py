"""Buyers' interactions (order lines and events), as flat arrays that can be memory-mapped."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.customers.rfmq import latest_countries
from regulars.engine.shards import pair_hash
from regulars.history.history import Shard
from regulars.recommend.arrays import Doubles, Floats, Ints, Products
from regulars.schema import MONEY_UNIT
from regulars.store.files import Files, flattened, restored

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


class VariantLines(NamedTuple):
    """One entry for each variant of an order, by buyer and then by time. Products without variants have none."""

    variant: Products
    day: Doubles
    undone: Doubles


Table = TypeVar("Table", Lines, Events, VariantLines)


class Histories(NamedTuple):
    """A row for each buyer: customers in order of key, each guest order, and last `nobody`, with no history."""

    keys: Ints  # of the customers
    guest_keys: Ints
    countries: NDArray[np.int32]
    spans: Ints  # (buyers, 6): start and stop in each of the three tables below
    lines: Lines
    events: Events
    variants: VariantLines

    @property
    def tables(self) -> tuple[Lines, Events, VariantLines]:
        return self.lines, self.events, self.variants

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
    variants: VariantLines


def rows_of(table: Table, rows: Any) -> Table:
    return type(table)(*(column[rows] for column in table))


def joined(parts: Sequence[Table]) -> Table:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def history_in(histories: Histories, row: int) -> BuyerHistory:
    lines, events, variants = (slice(*span) for span in histories.spans[row].reshape(-1, 2).tolist())
    return BuyerHistory(
        int(histories.countries[row]),
        rows_of(histories.lines, lines),
        rows_of(histories.events, events),
        rows_of(histories.variants, variants),
    )


def stacked(keys: Sequence[int], buyers: Sequence[BuyerHistory]) -> Histories:
    """A row for each of these customers, in their order. `find` needs that to be the order of key."""
    countries, *tables = zip(*buyers, strict=True)
    starts = (np.cumsum([0, *(len(part.day) for part in parts), 0]) for parts in tables)
    return Histories(
        np.array(keys, np.int64),
        np.zeros(0, np.int64),
        np.array([*countries, NO_COUNTRY], np.int32),
        spans_of(*starts),
        *map(joined, tables),
    )


def earlier_than(histories: Histories, day: float) -> Histories:
    """The histories as of `day`, without later orders, events and returns."""
    are_old = [table.day < day for table in histories.tables]
    spans = (
        np.append(0, old.cumsum())[histories.spans[:, 2 * at : 2 * at + 2]] for at, old in enumerate(are_old)
    )
    lines, variants = rows_of(histories.lines, are_old[0]), rows_of(histories.variants, are_old[2])
    for table in (lines, variants):
        table.undone[table.undone >= day] = np.inf
    events = rows_of(histories.events, are_old[1])
    return histories._replace(spans=np.hstack(list(spans)), lines=lines, events=events, variants=variants)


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

    orders = (
        sales.lazy()
        .group_by("order_key")
        .agg(pl.first("customer_id", "country", "shard_hash"), pl.min("ordered_at"))
        .collect()
    )
    orders = orders.join(customers.select("customer_id", "buyer"), on="customer_id", how="left")
    # Sorting is several times faster if its first key seldom ties. Guests come last.
    second = (pl.col("ordered_at") - pl.min("ordered_at")).dt.total_seconds().clip(upper_bound=2**32 - 1)
    buyer_and_second = pl.col("buyer").cast(pl.Int64).fill_null(customers.height) * 2**32 + second
    orders = orders.sort(buyer_and_second, "ordered_at", "shard_hash", "order_key")
    orders, is_guest = orders.with_row_index("order"), pl.col("buyer").is_null()
    guests = orders.filter(is_guest)
    orders = orders.with_columns(pl.col("buyer").fill_null(customers.height + is_guest.cum_sum() - 1))
    buyers = customers.height + guests.height + 1

    numbered = sales.select("order_key", "product", "variant", "quantity", "amount", "undone_at")
    numbered = numbered.join(orders.select("order_key", "order"), on="order_key")
    lines, order = _by_order(numbered, "product", pl.sum("quantity", "amount"))
    variants, variant_order = _by_order(numbered.drop_nulls("variant"), "variant")
    events = events.join(customers.select("customer_id", "buyer"), on="customer_id").select(
        "buyer",
        "product",
        kind=pl.col("event").cast(pl.String).cast(pl.Enum(EVENTS)).to_physical(),
        day=_days(pl.col("occurred_at").fill_null(now)),
    )
    events = events.unique().sort("buyer", "day", "product", "kind")
    buyer, day = orders["buyer"].to_numpy(), orders.select(_days(pl.col("ordered_at"))).to_series().to_numpy()
    owners = buyer[order], events["buyer"].to_numpy(), buyer[variant_order]
    codes = pl.concat([customers["country"], guests["country"].cast(pl.String)]).extend_constant(None, 1)
    numbers = {code: country_number(code) for code in codes.drop_nulls().unique()}
    guest_orders = guests.select(pl.col("shard_hash").cast(pl.Int64), pl.col("ordered_at").dt.epoch())
    return Histories(
        keys=_array(customers["key"], np.int64),
        guest_keys=pair_hash(*guest_orders.to_numpy().T),
        countries=_array(codes.replace_strict(numbers, default=NO_COUNTRY, return_dtype=pl.Int32), np.int32),
        spans=spans_of(*(np.searchsorted(owner, np.arange(buyers + 1)) for owner in owners)),
        lines=Lines(
            product=_array(lines["entry"] % 2**32, np.int32),
            order=order.astype(np.int32),
            day=day[order],
            undone=_array(lines["undone"], np.float64),
            quantity=_array(lines["quantity"], np.float32),
            amount=_array(lines["amount"] / MONEY_UNIT, np.float32),
        ),
        events=Events(
            _array(events["product"], np.int32),
            _array(events["kind"], np.int32),
            _array(events["day"], np.float64),
        ),
        variants=VariantLines(
            _array(variants["entry"] % 2**32, np.int32),
            day[variant_order],
            _array(variants["undone"], np.float64),
        ),
    )


def _by_order(sales: pl.DataFrame, item: str, *sums: pl.Expr) -> tuple[pl.DataFrame, Ints]:
    """A row for each item of an order, whose `entry` holds both numbers; and the order of each row."""
    entry, undone = pl.col("order").cast(pl.Int64) * 2**32 + pl.col(item), _days(pl.col("undone_at"))
    lines = sales.with_columns(entry=entry, undone=undone.fill_null(np.inf)).sort(
        "entry", maintain_order=True
    )
    lines = lines.group_by("entry", maintain_order=True).agg(*sums, pl.max("undone"))
    return lines, lines["entry"].to_numpy() >> 32


def spans_of(*starts: Ints) -> Ints:
    """`Histories.spans`, from where each buyer begins in each table, and where the last one ends."""
    return np.column_stack([bounds for table in starts for bounds in (table[:-1], table[1:])])


def event_day(moment: datetime) -> float:
    """Exactly the `day` that `histories_of` gives an event. `as_day` can differ in the last bit."""
    return (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) * (1 / _DAY)


def _days(moment: pl.Expr) -> pl.Expr:
    return moment.dt.epoch("us") * (1 / _DAY)


def _array(column: pl.Series, dtype: Any) -> Any:
    """A copy, since Numba would compile again for Polars' read-only arrays."""
    return np.array(column.to_numpy(), dtype=dtype)

"""A shop's history as of a moment: everything that segments, recommenders and backtests may know."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache, partial
from typing import TypeVar

import polars as pl

from regulars.engine.running import LOCAL, Engine
from regulars.engine.shard_cache import ShardCache
from regulars.errors import RegularsError
from regulars.history.assortment import Assortment
from regulars.history.products import find_products
from regulars.history.records import DESCRIPTIONS, Records
from regulars.history.visits import VISITS, find_visits
from regulars.identity.coverage import Coverage, Strays, find_coverage, imported_days, order_days
from regulars.messages import Action, Hint, Setting
from regulars.reference.attributes import attribute_names
from regulars.schema import DAY
from regulars.store.files import Files
from regulars.store.imports import IS_POSTED, StoredImports
from regulars.store.settings import Settings
from regulars.threads import in_threads

Result = TypeVar("Result")
_MOST_QUIET_DAYS = 3
_PAIR = ["customer_id", "product"]


class Shard:
    """Some of the customers, with all that they did. Money is in `schema.MONEY_UNIT`s of the shop's currency."""

    def __init__(self, number: int, table: Callable[[str], pl.DataFrame]) -> None:
        self.number = number
        self.table = lru_cache(None)(table)

    @property
    def sales(self) -> pl.DataFrame:
        """Merchandise lines: `order_key, shard_hash, customer_id, ordered_at, product, variant, country,
        channel, attributes, quantity, amount, discount`; what returns left of them: `net_quantity, net_amount,
        net_cost`; and `undone_at` where they left nothing. A sale is `linked` if it is the customer's only through
        an email."""
        return self.table("sales")

    @cached_property
    def purchases(self) -> pl.DataFrame:
        """The sales that stand."""
        return self.sales.filter(pl.col("undone_at").is_null())

    @property
    def returns(self) -> pl.DataFrame:
        """Money that came back, by its own date: `customer_id, ordered_at, product, country, channel, attributes,
        amount`, and the `unmatched_amount` and `unmatched_quantity` for which no sale is known. A negative
        amount offsets the credit for a line that was cancelled at once."""
        return self.table("returns")

    @property
    def charges(self) -> pl.DataFrame:
        """`ordered_at, country, channel, attributes, product_id, charge, amount`."""
        return self.table("charges")

    @property
    def events(self) -> pl.DataFrame:
        """`customer_id, product, event, occurred_at`."""
        return self.table("events")

    @property
    def ratings(self) -> pl.DataFrame:
        """`customer_id, product, rating`: the latest stars that a customer gave a product."""
        return self.table("ratings")

    @property
    def people(self) -> pl.DataFrame:
        """`customer_id, email, customer_name, accepts_marketing, country`, as last stated."""
        return self.table("people")

    @property
    def attributes(self) -> pl.DataFrame:
        """`customer_id, attribute, value`, from lists of customers."""
        return self.table("attributes")


@dataclass(frozen=True)
class History:
    """The shop's products, and its netted sales in shards that are loaded on demand."""

    first: datetime
    now: datetime  # the end of the time that the data covers, or the moment at which the history was cut
    quiet_days: int  # that often pass without an order in this shop
    currency: str | None
    products: Assortment
    shards: int
    shard: Callable[[int], Shard]
    engine: Engine = LOCAL
    early: Strays | None = None  # the orders before `first`
    beyond: Strays | None = None  # the orders after `now`
    attributes: Sequence[str] = ()  # the names of those that its sales have
    visits: Callable[[], pl.DataFrame] = VISITS.to_frame
    sales: int = 0  # lines, in a history that has just been written

    @property
    def is_covered(self) -> pl.Expr | None:
        """True of the sales from `first` to `now`. None if there are no others."""
        return pl.col("ordered_at").is_between(self.first, self.now) if self.early or self.beyond else None

    def covered(self) -> "History":
        """The history without stray orders. Models of the shop as a whole are fitted on this."""
        if self.is_covered is None:
            return self
        return replace(self.with_sales(self.is_covered), early=None, beyond=None)

    def covered_days(self) -> tuple[date, date]:
        """The days that the exports cover: a quiet shop's may reach a little beyond its orders."""
        quiet = timedelta(days=self.quiet_days)
        return self.first.date() - quiet, self.now.date() + quiet

    def map(self, work: Callable[[Shard], Result], doing: str = "Reading the history") -> Iterator[Result]:
        shard = self.shard  # so that a worker is not sent the products too
        return self.engine.map(lambda number: work(shard(number)), self.shards, doing)

    def with_sales(self, keep: pl.Expr) -> "History":
        """The same history with only some of its sales, and no rating that would give the others away."""

        def shard(number: int) -> Shard:
            whole = self.shard(number)

            def table(name: str) -> pl.DataFrame:
                if name == "ratings":
                    return whole.ratings.join(whole.sales.remove(keep), on=_PAIR, how="anti")
                return whole.sales.filter(keep) if name == "sales" else whole.table(name)

            return Shard(number, table)

        return replace(self, shard=ShardCache(shard))


def write_history(
    stored: StoredImports,
    settings: Settings,
    before: datetime | None,
    files: Files,
    one_in: int = 1,
    engine: Engine = LOCAL,
) -> History:
    """Nets and stores every shard. With `one_in`, a power of two, only one in so many buyers is kept."""
    records = Records(stored, settings, before, files, engine, one_in)
    lines_of = ShardCache(records.lines)
    products = find_products(records, lines_of)
    codes = products.codes

    def write_shard(shard: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series, set[str], pl.DataFrame, int]:
        lines = lines_of(shard) if records.shards == 1 else records.lines(shard, without=DESCRIPTIONS)
        tables = _netted(lines, records, codes) | _people_tables(records, shard, codes)
        in_threads(lambda name: files.write_table(f"{name}-{shard}", tables[name]), tables)
        sold_on = tables["sales"]["ordered_at"].dt.date().unique()
        return (
            order_days(lines),
            order_days(lines.filter(IS_POSTED)),
            sold_on,
            attribute_names(tables["sales"]["attributes"]),
            _bought_when_browsing(tables["sales"], tables["events"]),
            tables["sales"].height,
        )

    days, posted, sold_on, names, bought, sales = zip(
        *engine.map(write_shard, records.shards, "Netting returns"), strict=True
    )
    purchases = pl.concat(bought)
    engine.on_a_worker(lambda: files.write_table("visits", find_visits(records, codes, purchases)))
    visits = partial(files.table, "visits")
    coverage = _coverage(pl.concat(days), pl.concat(posted), stored, engine) or _browsed(visits(), stored)
    if coverage is None and settings.customers.exclude and stored.line_count:
        raise RegularsError(
            "No sale is left without the customers whom you exclude. Exclude fewer",
            Hint(" under ", Setting("[customers]")),
            ".",
        )
    if coverage is None:
        hint = " Ratings alone are not enough." if records.stored.table("ratings").height else ""
        raise RegularsError(
            f"The shop has no sales yet.{hint} Import an order export",
            Hint(" with ", Action("import_", "FILE")),
            ".",
        )
    now, beyond = (before, None) if before else (coverage.now, coverage.beyond)
    covered = pl.concat(sold_on).unique().sort()
    covered = covered.filter(covered.is_between(coverage.first.date(), now.date()))
    pause = covered.diff().dt.total_days().quantile(0.95, "lower") or 1
    quiet_days = min(int(pause) - 1, _MOST_QUIET_DAYS)
    history = History(
        coverage.first,
        now,
        quiet_days,
        records.currency,
        products,
        records.shards,
        stored_shards(files),
        engine,
        coverage.early,
        beyond,
        sorted(name for name in set[str]().union(*names) if not settings.attributes.ignores(name)),
        visits,
        sum(sales),
    )
    if (is_covered := history.is_covered) is not None:
        # A product's mean price takes in stray orders only if it has no others.
        prices = find_products(records, lambda shard: lines_of(shard).filter(is_covered)).table
        table = products.table.update(prices.select("product_id", "price"), on="product_id")
        history = replace(history, products=replace(products, table=table))
    history.products.write(files)
    return history


def _bought_when_browsing(sales: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The sales of customers on the days on which they have events."""
    days = events.select("customer_id", day=pl.col("occurred_at").dt.date())
    sales = sales.select("customer_id", "product", "ordered_at").head(sales.height if days.height else 0)
    return sales.with_columns(DAY).join(days, on=["customer_id", "day"], how="semi").drop("day").drop_nulls()


def _browsed(visits: pl.DataFrame, stored: StoredImports) -> Coverage | None:
    """The time that a shop without sales covers. Events without times are taken to be of their import's."""
    if visits.is_empty():
        return None
    imported = datetime.fromtimestamp(max(entry.details.get("imported_at", 0) for entry in stored.imports))
    first, last = visits.select(first=pl.min("at"), last=pl.max("at")).row(0)
    return Coverage(first or imported, last or imported, None, None)


def _coverage(
    days: pl.DataFrame, posted: pl.DataFrame, stored: StoredImports, engine: Engine
) -> Coverage | None:
    if posted.is_empty():
        return find_coverage(days, days)
    # A posted copy may have replaced an imported one, so on the days with postings the imports are asked.
    span = posted.select(pl.min("first").dt.truncate("1d"), pl.max("last") + timedelta(days=1)).row(0)
    imports = stored.without_posted()
    imported = engine.on_a_worker(lambda: imported_days(imports, span)).drop("import")
    has_postings = pl.col("day").is_in(posted["day"].implode())
    return find_coverage(days, pl.concat([days.remove(has_postings), imported.filter(has_postings)]))


def history_before(
    moment: datetime, whole: History, stored: StoredImports, settings: Settings, scratch: Files
) -> History:
    """The customers as they stood then, with today's products."""
    records = Records(stored, settings, moment, scratch, whole.engine)
    return replace(_netted_on_reading(records, whole), now=moment, beyond=None)


def history_of(
    coverage: Coverage, whole: History, stored: StoredImports, settings: Settings, scratch: Files
) -> History:
    """The customers as some of the imports, with this coverage, show them. Later postings are left out."""
    history = _netted_on_reading(Records(stored, settings, None, scratch, whole.engine), whole)
    is_later = IS_POSTED & (pl.col("ordered_at") > coverage.now)
    return replace(history.with_sales(~is_later), **vars(coverage))


def _netted_on_reading(records: Records, whole: History) -> History:
    codes = whole.products.codes

    def shard(number: int) -> Shard:
        netted = _netted(records.lines(number, without=DESCRIPTIONS), records, codes)
        others = cache(lambda: _people_tables(records, number, codes))
        return Shard(number, lambda name: (netted if name in netted else others())[name])

    return replace(whole, shards=records.shards, shard=ShardCache(shard))


def _netted(lines: pl.DataFrame, records: Records, codes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    from regulars.history.netting import net  # loads Numba, which readers of a build do not need

    return net(lines, codes, records.listed_returns(), records.reported_refunds())


def _people_tables(records: Records, shard: int, codes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    tables = records.people_tables(shard)
    events, ratings = (
        tables[name].join(codes, on="product_id", maintain_order="left").drop_nulls("product")
        for name in ("events", "ratings")
    )
    return tables | {
        "events": events.select("customer_id", "product", "event", "occurred_at"),
        "ratings": ratings.group_by(_PAIR).agg(pl.last("rating")),
    }


def stored_shards(files: Files) -> Callable[[int], Shard]:
    return ShardCache(lambda number: Shard(number, lambda name: files.table(f"{name}-{number}")))

"""Events as visits: the products that one visitor looked at, in order."""

import logging
from datetime import timedelta

import polars as pl

from regulars.history.records import Records, excluded_ids
from regulars.identity.customers import merged
from regulars.schema import PURCHASE, TIME

log = logging.getLogger("regulars")

# A row for each step. Visits are numbered as they began, and visitors in no order that says who they are.
VISITS = pl.Schema(
    {
        "visit": pl.Int32(),
        "visitor": pl.Int32(),
        "product": pl.Int32(),
        "interest": pl.Int8(),  # the most that the visit did with the product; see INTEREST
        "at": TIME,  # null if the events have no times
        "has_session": pl.Boolean(),
    }
)
INTEREST = {"view": 1, "favourite": 2, "cart": 2, PURCHASE: 3}
PAUSE = timedelta(minutes=30)  # ends a visit
_PAUSE_IN_A_SESSION = timedelta(hours=6)  # some ids are a browser's, and last for months
_MOST_EVENTS = 3_000_000  # the latest; older ones would weigh next to nothing
_MOST_PRODUCTS, _FEWEST_OF_A_SWEEP = 100, 30

_SHOPIFY_VARIANT = "^shopify_[A-Z]{2}_[0-9]+_([0-9]+)$"  # as Shopify names it to Google

_CUSTOMER, _SESSION, _AT = pl.col("customer_id"), pl.col("session_id"), pl.col("occurred_at")


def sweep_size(products: int) -> int:
    """A visit to more different products than this is a crawler's."""
    return min(_MOST_PRODUCTS, max(_FEWEST_OF_A_SWEEP, products // 2))


def find_visits(records: Records, codes: pl.DataFrame, purchases: pl.DataFrame) -> pl.DataFrame:
    """`purchases` are the `customer_id, product, ordered_at` of the customers who have events."""
    if (events := _events(records)).height:
        events = _with_products(events, codes).sort(_AT, maintain_order=True).tail(_MOST_EVENTS)
    if events.is_empty():
        return VISITS.to_frame()
    events = _in_visits(events)
    events = pl.concat([events, _ordered_during(events, purchases)], how="diagonal")
    pair = pl.col("visit").cast(pl.Int64) * 2**32 + pl.col("product")
    interest = pl.col("event").cast(pl.String).replace_strict(INTEREST, return_dtype=pl.Int8)
    events = events.sort("visit", maintain_order=True).with_columns(
        interest=interest.max().over(pair), is_first=pair.is_first_distinct()
    )
    # Putting the product in view into the cart is no further step, and an order's lines have no order.
    is_a_step = (pl.col("is_first") | (pl.col("event") == "view")) & pl.col("position").is_not_null()
    is_a_sweep = pl.col("is_first").sum().over("visit") > sweep_size(codes["product"].drop_nulls().n_unique())
    steps = events.filter(is_a_step & ~is_a_sweep).with_columns(
        pl.col("visit").rle_id(), at=_AT, has_session=_SESSION.is_not_null()
    )
    return steps.select(VISITS.names()).cast(VISITS)


def _events(records: Records) -> pl.DataFrame:
    """Without those of excluded customers' sessions, and those that a later export repeats."""
    stored, settings = records.stored, records.settings.customers
    events = merged(stored.table("events"), settings.merge)
    if records.before:
        events = events.filter(records.before > _AT)
    if events["import"].n_unique() > 1 or events["occurred_at"].count():
        same = ["customer_id", "session_id", "product_id", "event", "occurred_at"]
        # Only without a time of day can a file's own repeats be real.
        repeat = pl.when(_AT.dt.truncate("1d").eq_missing(_AT)).then(
            pl.int_range(pl.len()).over(*same, "import")
        )
        events = events.filter(pl.struct(*same, repeat=repeat).is_first_distinct())
    if settings.exclude:
        contacts = stored.table("contacts").cast({"customer_id": events["customer_id"].dtype})
        excluded = excluded_ids(events["customer_id"].unique(), contacts, settings.exclude)
        is_theirs = _CUSTOMER.is_in(excluded.implode()).fill_null(False)
        events = events.remove(is_theirs | (_SESSION.is_not_null() & is_theirs.any().over(_SESSION)))
    return events


def _with_products(events: pl.DataFrame, codes: pl.DataFrame) -> pl.DataFrame:
    """The events of merchandise, with its number."""
    named = events.select(pl.col("product_id").unique(maintain_order=True))
    code, known = pl.col("product_id").cast(pl.String), codes["product_id"].cast(pl.String)
    spellings = code, code.str.to_uppercase(), code.str.extract(_SHOPIFY_VARIANT)
    numbers = codes["product"].fill_null(-1)
    found = (each.replace_strict(known, numbers, default=None, return_dtype=pl.Int32) for each in spellings)
    events = events.join(
        named.with_columns(product=pl.coalesce(found)), on="product_id", maintain_order="left"
    )
    if 2 * events["product"].null_count() > events.height:
        example = events.filter(pl.col("product").is_null())["product_id"][0]
        log.info(
            "Most events name products that the orders and the catalogue lack, such as %r. They are not used.",
            example,
        )
    return events.filter(pl.col("product") >= 0)


def _in_visits(events: pl.DataFrame) -> pl.DataFrame:
    """Numbers the `visit` and `visitor` of events that are in order of time."""
    has_session, first = _SESSION.is_not_null(), pl.col("position").min()
    events = events.with_row_index("position").with_columns(
        pl.when(has_session)
        .then(_CUSTOMER.first(ignore_nulls=True).over(_SESSION))
        .otherwise(_CUSTOMER)
        .alias("customer_id"),
        # Files without times may each count their sessions from one.
        source=pl.struct(
            pl.coalesce(_SESSION, _CUSTOMER),
            has_session=has_session,
            file=pl.when(_AT.is_null()).then("import"),
        ),
    )
    events = events.with_columns(source=first.over("source"))
    events = events.with_columns(
        visitor=pl.when(_CUSTOMER.is_null()).then("source").otherwise(first.over(_CUSTOMER))
    ).sort("source", maintain_order=True)
    pause = pl.when(has_session).then(_PAUSE_IN_A_SESSION).otherwise(PAUSE)
    begins = pl.col("source").is_first_distinct() | (_AT.diff() > pause).fill_null(False)
    return events.with_columns(visit=pl.when(begins).then("position").forward_fill())


def _ordered_during(events: pl.DataFrame, purchases: pl.DataFrame) -> pl.DataFrame:
    """A customer's order that follows an event of theirs closely shows what that visit led to."""
    named = events.select("customer_id", "occurred_at", "visit", "visitor").drop_nulls().sort(_AT, "visit")
    bought = purchases.rename({"ordered_at": "occurred_at"}).sort(_AT, "product")
    found = bought.join_asof(
        named, on="occurred_at", by="customer_id", tolerance=PAUSE, check_sortedness=False
    )
    return found.drop_nulls("visit").with_columns(event=pl.lit(PURCHASE, events["event"].dtype))

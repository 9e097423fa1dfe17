"""Today's answers on marketing. They come from the imports and the database, since a build may lag behind."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import polars as pl

from regulars.identity.consent import (
    ADDRESS,
    CUSTOMER_LIST,
    ORDER_FILE,
    POSTING,
    STATEMENTS,
    resolve_consent,
)
from regulars.schema import PERSONAL_DETAILS, TIME, conform
from regulars.store.database.answers import posted_answers
from regulars.store.database.connections import Connections, cursors_by_kind
from regulars.store.database.manifest import Entry, Manifest
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

_CUSTOMER, _ANSWER = pl.col("customer_id"), pl.col("accepts_marketing")
_QUARTER_HOUR = 900  # seconds; clocks are only ever changed on one


def current_answers(
    portraits: pl.DataFrame,
    statements: pl.DataFrame,
    merge: Mapping[str, str],
    ids_of: Callable[[pl.Series], pl.Series],
) -> pl.Series:
    """`accepts_marketing` for each portrait. `ids_of` finds the portraits of other ids and of emails."""
    if not statements["accepts_marketing"].count():
        return portraits["accepts_marketing"]
    consent, ids = resolve_consent(statements, merge), portraits["customer_id"]
    others = statements["customer_id"].filter(~statements["customer_id"].is_in(ids.implode()))
    others = others.filter(~others.str.contains("@", literal=True)).unique()
    linked = ids_of(others) if len(others) else others

    def among(keys: pl.Series) -> pl.Expr:
        found = linked.filter(others.is_in(keys.implode())) if len(others) else linked
        return _CUSTOMER.is_in(pl.concat([keys, found]).implode())

    def reached(keys: pl.Series) -> pl.Expr:
        return among(keys) | ADDRESS.is_in(keys.implode()).fill_null(False)

    answer = (
        pl.when(reached(consent.declined))
        .then(False)
        .when(_ANSWER | (_ANSWER.is_not_null() & ~reached(consent.lifted)))
        .then(_ANSWER)
        .when(among(consent.agreed))
        .then(True)
    )
    return portraits.select(accepts_marketing=answer).to_series()


def read_statements(manifest: Manifest, settings: Settings) -> pl.DataFrame:
    """Every email and answer that an import holds, and every answer that was posted."""
    imports = manifest.entries("imports")
    says = _ANSWER.is_not_null() | pl.col("email").is_not_null() | _CUSTOMER.str.contains("@", literal=True)
    contacts = StoredImports(imports).table("contacts", says, without=PERSONAL_DETAILS)
    times = {entry.number: _imported_at(entry) for entry in imports}
    is_listed = pl.col("listed").fill_null(False)
    # A list may have been saved before a store's no, and a sync sends that no only once.
    stores = Connections(manifest).all()
    is_synced = pl.col("import").is_in([e.number for e in imports if cursors_by_kind([e]).keys() & stores])
    declined_in_store = ADDRESS.is_in(ADDRESS.filter(is_synced & is_listed & ~_ANSWER).implode())
    is_overruled = (~is_synced & is_listed & _ANSWER & declined_in_store).fill_null(False)
    imported = contacts.with_columns(
        pl.when(~is_overruled).then(_ANSWER),
        received=pl.coalesce("imported_at", pl.col("import").replace_strict(times, return_dtype=pl.Float64)),
        origin=pl.when(is_listed).then(pl.lit(CUSTOMER_LIST)).otherwise(pl.lit(ORDER_FILE)),
    )
    imported = _on_the_shops_clock(imported, settings).with_columns(
        stated_at=pl.when(is_listed).then("received_at").otherwise("stated_at")
    )
    posted = _on_the_shops_clock(posted_answers(manifest), settings).with_columns(origin=pl.lit(POSTING))
    return pl.concat([conform(imported, STATEMENTS), conform(posted, STATEMENTS)])


def _imported_at(entry: Entry) -> float:
    listed_at = datetime.fromisoformat(entry.created_at).replace(tzinfo=UTC)  # all that format 1 has
    return float(entry.details.get("imported_at", listed_at.timestamp()))


def _on_the_shops_clock(table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Adds `received_at` for `received`, which is in Unix seconds."""
    received = pl.col("received")
    table = table.with_columns(quarter=(received // _QUARTER_HOUR).cast(pl.Int64) * _QUARTER_HOUR)
    starts = table["quarter"].unique().sort()
    clock = [settings.clock_at_utc(datetime.fromtimestamp(start, UTC)) for start in starts]
    since = pl.duration(microseconds=((received - pl.col("quarter")) * 1e6).cast(pl.Int64))
    start = pl.Series(clock, dtype=TIME).gather(starts.search_sorted(table["quarter"]))
    return table.with_columns(received_at=pl.lit(start) + since)

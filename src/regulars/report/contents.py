"""The figures that the report and the dashboard are made from."""

from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import Any

import polars as pl

from regulars.analytics.latest_week import LatestWeek, latest_week
from regulars.analytics.periods import Calendar, calendar_of
from regulars.analytics.sales import sales, whole_sales
from regulars.analytics.value.listing import customer_value, value_notes
from regulars.audiences.movement import MOVEMENT_DAYS, movement
from regulars.audiences.other_segments import SEGMENTS_BY_METHOD, segments_by_method
from regulars.audiences.selection import library_of
from regulars.customers.methods import segment_customers
from regulars.customers.quartile import cut_points
from regulars.customers.rfmq import INDICATORS, rfmq_sample, sample_customers
from regulars.customers.segmentation import Segmentation
from regulars.evaluate.comparisons import compare_recommenders, compare_rules
from regulars.identity.coverage import Strays
from regulars.ingest.import_log import accounts
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.summary.account import Account
from regulars.messages import Action, Hint, Message, counted
from regulars.pipeline.snapshot import Snapshot
from regulars.pipeline.stages import HistoryStage
from regulars.report.largest_orders import largest_orders
from regulars.report.revenue_forecast import RevenueForecast
from regulars.store.database.connections import Connections
from regulars.store.database.result_cache import ResultCache
from regulars.store.database.storefront.merchandising import RuleStore
from regulars.store.folder import ShopFolder

_SIMPLE_METHODS = ("most-bought", "trending", "best-sellers")


def cohorts(snapshot: Snapshot) -> pl.DataFrame:
    from regulars.customers.cohorts import cohort_retention

    return snapshot.stored(snapshot.info.history, "cohorts", lambda: cohort_retention(snapshot.history))


def status(snapshot: Snapshot) -> dict[str, Any]:
    info, imported = snapshot.info, accounts(snapshot.folder)
    beyond, has_orders = info.history.beyond, bool(snapshot.imports().line_count)
    trained = datetime.fromtimestamp(int(info.trained_at or 0), UTC).astimezone()
    return {
        "as_of": info.history.now,
        "trained_at": snapshot.settings.clock(trained) if info.trained_at else None,
        "orders_beyond": beyond.orders if beyond else 0,
        "beyond_from": beyond.first if beyond else None,
        "beyond_until": beyond.last if beyond else None,
        "first_order_at": info.history.first if has_orders else None,
        "first_event_at": None if has_orders else info.history.first,
        "currency": info.history.currency,
        "made_up": any(account.source == DEMO_SOURCE for account in imported),
        "imports": len(imported),
        "customers": info.segments.customers,
        "products": info.history.products,
        "shards": info.history.shards,
        "segments": snapshot.settings.segments.method,
        "recommender": snapshot.settings.recommend.method,
        "notes": [*info.segments.notes, *(info.recommender.notes if info.recommender else ())],
        "forecast_notes": [*info.portraits.forecast_notes, *info.portraits.revenue_notes],
        "coverage_notes": [*_partial_sync_notes(snapshot.folder), *_coverage_notes(info.history)],
    }


def _partial_sync_notes(folder: ShopFolder) -> list[Message]:
    note = Message("The first sync with your store has not finished, so these results may lack many orders.")
    return [note] if Connections(folder.manifest).is_history_partial(folder.imports()) else []


def _coverage_notes(history: HistoryStage) -> list[Message]:
    notes = []
    if history.beyond:
        notes.append(
            Message(
                f"The data covers the time up to {history.now:%Y-%m-%d}. After a gap, {_named(history.beyond)} "
                "beyond that, counting only for revenue and for whoever ordered. "
                "To close the gap, import an export that covers it",
                Hint(" with ", Action("import_", "FILE")),
                ". If a date is mistyped, import the corrected order.",
            )
        )
    if history.early:
        notes.append(
            Message(
                f"The data covers the time from {history.first:%Y-%m-%d}. {_named(history.early)} long before "
                "that, counting only for revenue and for whoever ordered."
            )
        )
    return notes


def _named(strays: Strays) -> str:
    first, last = strays.first.date(), strays.last.date()
    when = f"of {first}" if first == last else f"from {first} to {last}"
    return f"{counted(strays.orders, 'order')} {when} {'lies' if strays.orders == 1 else 'lie'}"


class Contents:
    """Each figure is worked out when it is first read. Most are what the `Shop` method of that name gives."""

    movement_days = MOVEMENT_DAYS

    def __init__(self, snapshot: Snapshot, *, wait: bool = True) -> None:
        self._snapshot, self._wait = snapshot, wait

    @property
    def name(self) -> str | None:
        return self._snapshot.folder.settings().name

    @cached_property
    def status(self) -> dict[str, Any]:
        return status(self._snapshot)

    @property
    def recommends(self) -> bool:
        return self._snapshot.recommends

    @cached_property
    def accounts(self) -> list[Account]:
        return accounts(self._snapshot.folder)

    @cached_property
    def months(self) -> pl.DataFrame:
        return sales(self._snapshot, "month")

    @cached_property
    def main_sales(self) -> list[pl.DataFrame]:
        """Works out `months`, `countries` and `products` together, for a caller who will read all three."""
        return whole_sales(self._snapshot, ("month", "country", "product"))

    @cached_property
    def covered_months(self) -> pl.DataFrame:
        """For charts, in which a stray order's month would pass for the latest."""
        history = self._snapshot.info.history
        first, last = (pl.lit(f"{at.year:04}-{at.month:02}") for at in (history.first, history.now))
        return self.months.filter(pl.col("month").is_between(first, last))

    @cached_property
    def countries(self) -> pl.DataFrame:
        return sales(self._snapshot, "country")

    @cached_property
    def products(self) -> pl.DataFrame:
        return sales(self._snapshot, "product")

    @property
    def attributes(self) -> list[str]:
        """The names of the orders' further columns."""
        return list(self._snapshot.info.history.attributes)

    @property
    def product_breakdowns(self) -> list[str]:
        """Those of `sales`, beside the category, for which the shop has data."""
        products = self._snapshot.history.products
        known = {"brand": products.table["brand"].count(), "product": products.table.height}
        return [name for name, found in (known | {"variant": products.has_variants}).items() if found]

    def values_of(self, breakdown: str) -> list[str]:
        return sales(self._snapshot, breakdown).to_series().drop_nulls().to_list()

    @property
    def calendar(self) -> Calendar:
        return calendar_of(self._snapshot)

    @property
    def latest_week(self) -> LatestWeek | None:
        return self._snapshot.cached("latest week", lambda: latest_week(self._snapshot))

    @cached_property
    def new_customer(self) -> dict[str, Any] | None:
        """The value of all new customers together. None without any, or without prices."""
        return next(
            iter(customer_value(self._snapshot, "total").filter(pl.col("first_order") > 0).to_dicts()), None
        )

    def value_notes(self, *, since: bool = False, margin: bool = False) -> list[Message]:
        return value_notes(self._snapshot, since=since, margin=margin)

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        return cohorts(self._snapshot)

    @cached_property
    def largest_orders(self) -> pl.DataFrame:
        snapshot = self._snapshot
        return snapshot.stored(
            snapshot.info.history, "largest orders", lambda: largest_orders(snapshot.history)
        )

    @property
    def portraits(self) -> pl.DataFrame:
        return self._snapshot.portraits

    @property
    def revenue_forecast(self) -> RevenueForecast:
        return RevenueForecast(self._snapshot)

    @property
    def forecast_notes(self) -> list[str]:
        """On the forecasts of single customers."""
        return self._snapshot.info.portraits.forecast_notes

    @property
    def forecast_backtest(self) -> dict[str, Any] | None:
        return self._snapshot.info.portraits.forecast_backtest

    @cached_property
    def audiences(self) -> pl.DataFrame:
        return library_of(self._snapshot).audience_table()

    @property
    def segmentation(self) -> Segmentation:
        return self._snapshot.segmentation()

    @property
    def lifecycle(self) -> Segmentation:
        """Findings speak of these stages, whichever segmentation the shop chose."""
        settings = self._snapshot.segment_settings("lifecycle", {})
        return self._snapshot.cached("lifecycle", lambda: self._snapshot.segmentation(settings))

    @property
    def cut_points(self) -> pl.DataFrame:
        return self._snapshot.cached("cut points", lambda: cut_points(self.segmentation.customers))

    @property
    def trials(self) -> pl.DataFrame | None:
        """The numbers of clusters that were tried: by the shop's own method, or else by k-means."""

        def of_kmeans() -> pl.DataFrame | None:
            kmeans = self._snapshot.settings.segments.changed(method="kmeans")
            # Clusters are fitted on a sample, so the other customers need not be assigned.
            some = (rfmq_sample if set(kmeans.columns) <= set(INDICATORS) else sample_customers)(
                self.segmentation.customers
            )
            return segment_customers(some, kmeans).trials

        own = self.segmentation.trials
        return self._snapshot.cached("trials", of_kmeans) if own is None else own

    @cached_property
    def bundles(self) -> pl.DataFrame:
        if not self.recommends:
            return pl.DataFrame()
        from regulars.serving.rules import offered_bundles
        from regulars.serving.service import service_of

        snapshot = self._snapshot
        return snapshot.cached(
            "bundles", lambda: offered_bundles(snapshot), version=service_of(snapshot).version()
        )

    @cached_property
    def samples(self) -> pl.DataFrame:
        """Lists for a few customers, with their `segment`. Empty without products."""
        if not self.recommends:
            return pl.DataFrame()
        from regulars.serving.service import service_of

        service = service_of(self._snapshot)
        return self._snapshot.cached(
            "samples", lambda: service.samples(self.segmentation), version=service.version()
        )

    @cached_property
    def methods(self) -> dict[str, str]:
        """The shop's recommender and the simple ones, each in plain words."""
        from regulars.recommend.methods import method_named

        names = (self._snapshot.settings.recommend.method, *_SIMPLE_METHODS) if self.recommends else ()
        return {name: method_named(name).summary for name in names}

    @cached_property
    def movement(self) -> pl.DataFrame | None:
        """Without `wait`, None until it has been worked out."""
        if self._wait:
            return movement(self._snapshot)
        stored = ResultCache(self._snapshot.folder.manifest).get(self._snapshot.info.segments.run, "movement")
        return stored if isinstance(stored, pl.DataFrame) else None

    @cached_property
    def segments_by_method(self) -> pl.DataFrame | None:
        """Without `wait`, None until it has been worked out."""
        if self._wait:
            return segments_by_method(self._snapshot)
        stage = self._snapshot.info.segments
        stored = ResultCache(self._snapshot.folder.manifest).get(stage.run, SEGMENTS_BY_METHOD)
        return stored if isinstance(stored, pl.DataFrame) else None

    @cached_property
    def backtest(self) -> pl.DataFrame | str | None:
        """The figures, or why there are none. Without `wait`, None until it has been run."""
        snapshot = self._snapshot
        if snapshot.info.recommender is None:
            return "This shop has no recommendations, so there is nothing to test."
        name = f"pooled backtest {sha256(repr(snapshot.folder.settings().restrictions).encode()).hexdigest()}"
        stage = snapshot.info.trees or snapshot.info.recommender  # so that it outlasts a refresh
        if self._wait:
            return snapshot.stored(stage, name, self._run_backtest)
        return ResultCache(snapshot.folder.manifest).get(stage.run, name)

    @cached_property
    def rule_costs(self) -> pl.DataFrame | str | None:
        """Like `backtest`, for today's merchandising rules."""
        from regulars.evaluate.backtest import TooLittleHistoryError

        def run() -> pl.DataFrame | str:
            try:
                return compare_rules(snapshot)
            except TooLittleHistoryError as error:
                return str(error)

        snapshot, folder = self._snapshot, self._snapshot.folder
        assert snapshot.info.recommender
        inputs = RuleStore(folder.manifest).rules(), folder.settings().restrictions
        name = f"rule costs {sha256(repr(inputs).encode()).hexdigest()}"
        if self._wait:
            return snapshot.stored(snapshot.info.recommender, name, run)
        return ResultCache(folder.manifest).get(snapshot.info.recommender.run, name)

    def _run_backtest(self) -> pl.DataFrame | str:
        from regulars.evaluate.backtest import TooLittleHistoryError

        try:
            return compare_recommenders(self._snapshot, list(self.methods))
        except TooLittleHistoryError as error:
            return str(error)

"""One published build, opened for reading, with all that has been worked out from it."""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, TypeVar, cast

import polars as pl

from regulars.customers.methods import CLUSTERINGS, METHODS, NO_SEGMENTS, segment_customers
from regulars.customers.portraits import PRICE_BANDS
from regulars.customers.segmentation import NO_CUSTOMER, Segmentation
from regulars.engine.running import Engine
from regulars.errors import RegularsError, StorageError
from regulars.history.assortment import Assortment
from regulars.history.history import History, history_before, stored_shards
from regulars.identity.customers import Customers, ExportedCustomers
from regulars.identity.exported_lines import ExportedLines, IndexedLines, ScannedLines
from regulars.identity.posted_orders import PostedOrders
from regulars.pipeline.consent import current_answers, read_statements
from regulars.pipeline.customers import open_segmentation
from regulars.pipeline.stages import BuildInfo, HistoryStage, Stage
from regulars.store.database.answers import answers_version
from regulars.store.database.manifest import Entry
from regulars.store.database.result_cache import ResultCache
from regulars.store.database.storefront.journal import Journal
from regulars.store.files import Files
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports, with_posted
from regulars.store.settings import SegmentSettings, Settings

if TYPE_CHECKING:
    from regulars.recommend.interface import Training

RECOMMENDER_STATE = "recommender/state"  # the folder of its arrays

Value = TypeVar("Value")
Figures = TypeVar("Figures", bound=pl.DataFrame | str)


class Snapshot:
    """Each part is loaded when it is first used. Only the answers on marketing follow later changes."""

    def __init__(self, folder: ShopFolder, entry: Entry, engine: Engine) -> None:
        self.folder, self.entry, self.engine = folder, entry, engine
        self.files = Files(entry.path, entry.details["checksums"])
        self.info = BuildInfo.model_validate(entry.details)
        # As they were; `folder.settings()` are today's.
        self.settings = self.info.settings.with_rates_from(folder.rates_path)
        self._cache: dict[Hashable, tuple[object, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker opens the build itself."""
        return Snapshot, (self.folder, self.entry, self.engine)

    def cached(self, key: Hashable, make: Callable[[], Value], version: object = None) -> Value:
        """Keeps a value in memory, until it is asked for with another `version`."""
        found = self._cache.get(key)
        if found is None or found[0] != version:
            found = self._cache[key] = version, make()
        return cast(Value, found[1])

    def stored(self, stage: Stage, name: str, make: Callable[[], Figures], version: str = "") -> Figures:
        """Keeps slow figures in the database, for as long as their stage, or until asked for with another `version`."""
        cache = ResultCache(self.folder.manifest)
        result = cast("Figures | None", cache.get(stage.run, name, version))
        if result is None:
            result = make()
            in_use = [found.run for _, found in self.info if isinstance(found, Stage)]
            with suppress(StorageError):  # a full disk is no reason to withhold the answer
                cache.put(stage.run, name, result, in_use, version)
        return result

    @property
    def recommends(self) -> bool:
        return self.info.recommender is not None

    @cached_property
    def history(self) -> History:
        return open_history(self.files, self.info.history, self.engine)

    def imports(self) -> StoredImports:
        """The imports and the postings that the build was made from."""
        history = self.info.history
        own = [entry for entry in self.folder.imports() if entry.path.name in history.imports]
        return with_posted(own, self.entry.path, history.posted)

    def list_settings(self) -> Settings:
        """The build's settings for making lists. Restrictions need no build, so they may have changed."""
        return self.settings.model_copy(update={"restrictions": self.folder.settings().restrictions})

    def segment_settings(self, method: str | None, options: dict[str, Any]) -> SegmentSettings:
        """The shop's segment settings, with a caller's changes. Options alone ask for a clustering."""
        own = self.settings.segments
        if any(value is not None for value in options.values()):
            if method not in (None, *CLUSTERINGS) and method in METHODS:
                raise RegularsError(
                    f"{method} segments take no options. They are for: {', '.join(CLUSTERINGS)}."
                )
            method = method or (own.method if own.method in CLUSTERINGS else "kmeans")
        return own.changed(method=method, **options)

    def segmentation(self, settings: SegmentSettings | None = None) -> Segmentation:
        """The shop's own segmentation or, given other settings, another one of the same customers."""
        own = self._with_todays_answers()
        if settings is None or settings == self.settings.segments:
            return own
        return segment_customers(own.customers, settings, self.info.history.currency)

    def profiles_before(self, moment: datetime, settings: SegmentSettings) -> pl.DataFrame:
        """The columns that this way of segmenting needs, as they stood at an earlier moment."""
        from regulars.customers.portrait_table import portraits_with

        with self.folder.scratch() as scratch:
            earlier = history_before(moment, self.history, self.imports(), self.settings, Files(scratch))
            return portraits_with(earlier, settings.columns)

    @property
    def portraits(self) -> pl.DataFrame:
        """One row for each customer, in order of id."""
        return self._with_todays_answers().portraits()

    def _with_todays_answers(self) -> Segmentation:
        """A no to marketing must not wait for a build."""
        manifest, built = self.folder.manifest, self._segmentation

        def update() -> Segmentation:
            statements = read_statements(manifest, self.settings)
            answers = current_answers(built.customers, statements, self.settings.customers.merge, self.ids_of)
            return replace(built, customers=built.customers.with_columns(answers))

        with manifest.kept_open():
            return self.cached("answers", update, answers_version(manifest))

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The columns and functions that have a closed set of values."""
        segments = [segment.name for segment in self._segmentation.segments]
        codes = [first + second for first in ascii_uppercase for second in ascii_uppercase]
        renamed = self.settings.segments.method in CLUSTERINGS  # an earlier day's clusters have other names
        return {
            "segment": segments,
            **({} if renamed else {"segment_on": [*segments, NO_CUSTOMER]}),
            "price_band": list(PRICE_BANDS),
            "country": [code for code in codes if code not in ("UK", "EL", "EU")],  # common, but not ISO
        }

    @cached_property
    def posted(self) -> PostedOrders:
        """The posted orders, up to the last call of `customers` or of a service's `catch_up`."""
        return open_posted(self.files, self.info.history, self.settings)

    @cached_property
    def exported_lines(self) -> ExportedLines:
        if self.recommends:
            return IndexedLines(self.files.folder("signals"), self.info.history.shards)
        return ScannedLines(StoredImports(self.imports().imports[:-1]))

    def customers(self) -> Customers:
        """Which ids and emails are one customer, with all that was posted up to now."""
        self.posted.catch_up(Journal(self.folder.manifest))
        return self.posted.customers

    def require_customers(self) -> None:
        if not self.info.segments.customers:
            raise RegularsError(NO_SEGMENTS)

    def row_of(self, customer: str) -> int | None:
        """The portrait of an id or an email as a user typed it."""
        ids, customers = self._segmentation.customers["customer_id"], self.customers()

        def row(id: str) -> int | None:
            # Until the next build, the portrait may be under a key that has since been linked.
            rows = ((bisect_left(ids, key), key) for key in customers.own_keys(id))
            return next((at for at, key in rows if at < len(ids) and ids[at] == key), None)

        return row(customers.find(customer, lambda id: row(id) is not None))

    def ids_of(self, customers: pl.Series) -> pl.Series:
        """The customers that a file's ids and emails stand for."""
        return self.customers().of_names(customers)

    @cached_property
    def _segmentation(self) -> Segmentation:
        return open_segmentation(self.files, self.info)


def open_history(build: Files, stage: HistoryStage, engine: Engine) -> History:
    files = build.folder("history")
    return History(
        stage.first,
        stage.now,
        stage.quiet_days,
        stage.currency,
        Assortment.read(files),
        stage.shards,
        stored_shards(files),
        engine,
        stage.early,
        stage.beyond,
        stage.attributes,
        partial(files.table, "visits"),
    )


def open_posted(build: Files, stage: HistoryStage, settings: Settings) -> PostedOrders:
    files = build.folder("history")
    exported = ExportedCustomers(stage.by_email, files.table("export-links"), files.mapped_table("holders"))
    return PostedOrders(
        files.mapped_table("posted-orders"), stage.journal_position, exported, settings.customers.merge
    )


def open_training(build: Files, history: History, settings: Settings) -> "Training":
    """The arrays of the signals stage."""
    from regulars.recommend.histories import as_day
    from regulars.recommend.interface import Training
    from regulars.recommend.popularity import ProductStats

    files = build.folder("signals")
    training = Training(history, settings, files)
    training.stats = ProductStats(history.products, as_day(history.now), files.arrays("product-stats"))
    return training

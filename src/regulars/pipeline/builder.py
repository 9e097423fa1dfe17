"""Runs the stages of a build, and publishes them together."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar, cast

from regulars.engine.running import Engine
from regulars.errors import StorageError
from regulars.history.history import write_history
from regulars.identity.customers import Customers, exported_customers
from regulars.identity.exported_lines import MAIN_INDEX
from regulars.identity.indexing import (
    can_index_apart,
    count_for_main_index,
    write_latest_index,
    write_main_index,
)
from regulars.identity.orders.reported_orders import match_reports, payment_answers
from regulars.identity.postings import posted_orders
from regulars.ingest.posted_tables import posted_import
from regulars.pipeline.customers import write_portraits, write_segments
from regulars.pipeline.retraining import data_counts, needs_retraining, trained_on
from regulars.pipeline.snapshot import RECOMMENDER_STATE, Snapshot, open_history, open_posted, open_training
from regulars.pipeline.stages import (
    BuildInfo,
    HistoryStage,
    ModelStage,
    PortraitStage,
    RecommenderStage,
    SignalStage,
    Stage,
    fingerprints,
    readable_build,
)
from regulars.store.currencies import shop_currency
from regulars.store.database.storefront.compaction import compact
from regulars.store.database.storefront.journal import TRAINING_KINDS, Journal
from regulars.store.files import Arrays, Files
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import (
    StoredImports,
    posted_folder,
    with_posted,
    write_import,
    write_matched_payments,
)
from regulars.store.money import record_money
from regulars.store.settings import NO_METHOD, Settings
from regulars.threads import run_together

log = logging.getLogger("regulars")
Info = TypeVar("Info", bound=Stage)
_FORECAST_MODELS, _TREES = "portraits/models", "recommender/trees"


def make_build(folder: ShopFolder, engine: Engine, *, full: bool, with_postings: bool = False) -> None:
    """Unless the build is `full`, it takes over the latest build's models, and its stages whose inputs are the same.

    With `with_postings`, a history that lacks something posted counts as outdated too.
    """
    with folder.publishing("builds") as draft:
        compact(folder.manifest, folder.settings().serve)
        entry = None if full else readable_build(folder)
        latest = Snapshot(folder, entry, engine) if entry else None
        try:
            info = _Builder(folder, engine, draft, latest, with_postings=with_postings).run()
        except _NotReusableError:
            draft.clear()
            info = _Builder(folder, engine, draft, None).run()
        draft.details.update(info.model_dump(mode="json"))
        record_money(folder.manifest, info.settings, folder.imports())


class _NotReusableError(Exception):
    """The latest build is damaged."""


@contextmanager
def _reusing() -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise _NotReusableError from None


def _load_libraries(settings: Settings) -> None:
    """This takes a small shop as long as reading its orders, which Polars does without Python's lock."""
    from regulars.jit import prepare_numba

    prepare_numba()
    if settings.recommend.method != NO_METHOD:
        from regulars.recommend.methods import method_named

        method_named(settings.recommend.method)


class _Builder:
    def __init__(
        self,
        folder: ShopFolder,
        engine: Engine,
        draft: Draft,
        latest: Snapshot | None,
        *,
        with_postings: bool = False,
    ) -> None:
        self._folder, self._engine, self._draft, self._latest = folder, engine, draft, latest
        self._files = Files(draft.path)
        self._settings, self._imports = folder.settings(), folder.require_imports()
        self._fingerprints = fingerprints(self._imports, self._settings)
        self._reuses_stages = latest is not None and not (
            with_postings
            and Journal(folder.manifest).latest(TRAINING_KINDS) > latest.info.history.journal_position
        )
        self._stages: dict[str, Stage | None] = dict.fromkeys(self._fingerprints)

    def run(self) -> BuildInfo:
        with ThreadPoolExecutor(1) as beside:
            if not (self._reuses_stages and self._unchanged("history")):
                beside.submit(_load_libraries, self._settings)
            history = self._stage("history", self._write_history)
        self._history = open_history(self._files, history, self._engine)

        recommends = self._settings.recommend.method != NO_METHOD and history.products > 0

        def describe_customers() -> None:
            self._stage("portraits", partial(self._write_portraits, history), "forecast_models")
            segments = partial(
                write_segments, history.shards, self._settings.segments, history.currency, self._files
            )
            self._stage("segments", segments)

        def learn_to_recommend() -> None:
            if recommends:
                self._stage("signals", partial(self._write_signals, history))
                self._stage("recommender", partial(self._write_recommender, history), "trees")

        run_together(describe_customers, learn_to_recommend, at_once=recommends)
        return BuildInfo.model_validate(
            {"settings": self._settings, "fingerprints": self._fingerprints, **self._stages}
        )

    def _stage(self, name: str, write: Callable[[], Info], models: str | None = None) -> Info:
        """Writes a stage, or links the latest build's along with the `models` in it."""
        latest = self._latest
        if latest and self._reuses_stages and (stage := self._unchanged(name)):
            with _reusing():
                latest.files.link_folder(name, self._draft.path)
            if models:
                self._stages[models] = getattr(latest.info, models)
        else:
            (self._draft.path / name).mkdir()
            stage = write().model_copy(update={"run": self._run_of(name)})
        self._stages[name] = stage
        return cast(Info, stage)

    def _unchanged(self, name: str) -> Stage | None:
        """The latest build's stage, if it has today's fingerprint."""
        if self._latest and self._latest.info.fingerprints[name] == self._fingerprints[name]:
            return cast(Stage | None, getattr(self._latest.info, name))
        return None

    def _run_of(self, name: str) -> str:
        return f"{self._draft.path.name}/{name}"

    def _keep_models(self, name: str, folder: str, history: HistoryStage) -> Arrays | None:
        """The latest build's models, which then are this one's too. None if new ones are to be trained."""
        models = self._unchanged(name)
        if not (self._latest and isinstance(models, ModelStage)) or needs_retraining(models, history):
            return None
        self._stages[name] = models
        with _reusing():
            return {key: array.copy() for key, array in self._latest.files.arrays(folder).items()}

    def _store_models(self, name: str, folder: str, arrays: Arrays, history: HistoryStage) -> None:
        """Without arrays nothing is kept, so a shop that was too small is tried again with its next orders."""
        self._files.write_arrays(folder, arrays)
        stage = self._stages[name] or trained_on(history, self._run_of(name))
        self._stages[name] = stage if arrays else None

    def _write_history(self) -> HistoryStage:
        """The build keeps its own copy of the journal, so that its backtests see the same orders."""
        log.info("Netting returns against sales.")
        settings, stored, files = self._settings, StoredImports(self._imports), self._files.folder("history")
        postings = Journal(self._folder.manifest).table(TRAINING_KINDS)
        currency = shop_currency(settings, self._imports)
        posted = Draft(
            posted_folder(self._draft.path), {"currency": currency, "rates": {}, "lines": 0, "tables": []}
        )
        orders, exported = posted_orders(postings), exported_customers(stored, settings.customers.merge)
        files.write_table("export-links", exported.links)
        files.write_mapped_table("holders", exported.holders)
        files.write_mapped_table("posted-orders", orders)
        customers = Customers(exported, settings.customers.merge)
        customers.add(orders)
        if postings.height or customers.links:
            posted.path.mkdir()
            write_import(
                posted,
                *posted_import(postings, orders, customers, stored, settings),
                settings.lines_per_shard,
            )
            stored = with_posted(self._imports, self._draft.path, posted.details)
            if orders.height and (matched := match_reports(stored, settings, payment_answers(stored))):
                write_matched_payments(posted, matched.table)
            posted.seal()
        stored = with_posted(self._imports, self._draft.path, posted.details)
        history = write_history(stored, settings, None, files, engine=self._engine)
        return HistoryStage(
            imports=[entry.path.name for entry in self._imports],
            posted=posted.details,
            journal_position=postings["number"][-1] if postings.height else 0,
            by_email=exported.by_email,
            made_at=time.time(),
            first=history.first,
            now=history.now,
            early=history.early,
            beyond=history.beyond,
            quiet_days=history.quiet_days,
            currency=history.currency,
            shards=history.shards,
            attributes=list(history.attributes),
            products=history.products.table.height,
            counts=data_counts(history, stored),
        )

    def _write_portraits(self, history: HistoryStage) -> PortraitStage:
        from regulars.customers.forecasts.forecaster import KeptModels, fit_forecaster

        log.info("Drawing portraits and segments.")
        forecaster = None
        if self._settings.forecasts.enabled:
            kept = None
            if (arrays := self._keep_models("forecast_models", _FORECAST_MODELS, history)) and self._latest:
                kept = KeptModels(arrays, self._latest.info.portraits.forecast_backtest)
            forecaster = fit_forecaster(self._history, kept)
            self._store_models("forecast_models", _FORECAST_MODELS, forecaster.trained_arrays(), history)
        return write_portraits(self._history, forecaster, self._files)

    def _write_signals(self, stage: HistoryStage) -> SignalStage:
        from regulars.pipeline.own_histories import write_own_histories
        from regulars.recommend.interface import Training

        log.info("Learning what to recommend.")
        files = self._files.folder("signals")
        files.write_arrays(
            "product-stats", Training.stored_in(files, self._history, self._settings).stats.state
        )
        indexed = self._write_index(files, stage)
        stored, posted = (
            with_posted(self._imports, self._draft.path, stage.posted),
            open_posted(self._files, stage, self._settings),
        )
        write_own_histories(files, self._history, stored, posted, self._settings)
        return SignalStage(indexed=indexed)

    def _write_index(self, files: Files, history: HistoryStage) -> list[str]:
        """Gives the folders of the imports that are in the main index."""
        latest, imports = self._latest, self._imports
        has_same_shards = latest and latest.info.history.shards == history.shards
        kept = latest.info.signals.indexed if latest and latest.info.signals and has_same_shards else []
        count = len(kept)
        if latest and kept and history.imports[:count] == kept and can_index_apart(imports, count):
            with _reusing():
                latest.files.link_folder(f"signals/{MAIN_INDEX}", self._draft.path)
        else:
            count = count_for_main_index(imports)
            write_main_index(files, imports[:count], history.shards, self._engine)
        write_latest_index(files, imports, count, self._engine)
        return history.imports[:count]

    def _write_recommender(self, history: HistoryStage) -> RecommenderStage:
        from regulars.recommend.methods import method_named

        method = method_named(self._settings.recommend.method)
        training = open_training(self._files, self._history, self._settings)
        training.trees = self._keep_models("trees", _TREES, history)
        recommender = method(training.fit(method), training.stats)
        self._files.write_arrays(RECOMMENDER_STATE, recommender.state)
        self._store_models("trees", _TREES, recommender.trees(), history)
        return RecommenderStage(notes=recommender.notes())

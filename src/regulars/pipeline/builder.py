"""Runs the stages of a build, and publishes them together."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from regulars.engine.running import Engine
from regulars.errors import StorageError
from regulars.history.history import write_history
from regulars.identity.customers import Customers, exported_customers
from regulars.identity.exported_lines import write_index
from regulars.identity.orders.reported_orders import match_reports, payment_answers
from regulars.identity.postings import posted_orders
from regulars.ingest.posted import posted_import
from regulars.pipeline.customers import write_portraits, write_segments
from regulars.pipeline.snapshot import open_history, open_posted, open_training
from regulars.pipeline.stages import (
    BUILD_LAYOUT,
    BuildInfo,
    HistoryStage,
    PortraitStage,
    RecommenderStage,
    SegmentStage,
    Stage,
    fingerprints,
)
from regulars.store.database.compaction import compact
from regulars.store.database.journal import TRAINING_KINDS, Journal
from regulars.store.files import Files
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import (
    StoredImports,
    posted_folder,
    shop_currency,
    with_posted,
    write_import,
    write_matched_payments,
)
from regulars.store.money import record_money
from regulars.store.settings import NO_METHOD
from regulars.threads import run_together

log = logging.getLogger("regulars")
Info = TypeVar("Info", bound=Stage)


def make_build(folder: ShopFolder, engine: Engine, *, full: bool) -> None:
    """Unless the build is `full`, it takes over the latest build's stages whose inputs are the same."""
    with folder.publishing("builds") as draft:
        compact(folder.manifest, folder.settings().serve)
        try:
            info = _Builder(folder, engine, draft, reuse=not full).run()
        except _NotReusableError:
            draft.clear()
            info = _Builder(folder, engine, draft, reuse=False).run()
        draft.details.update(info.model_dump(mode="json"))
        record_money(folder.manifest, info.settings, folder.imports())


class _NotReusableError(Exception):
    """The latest build is damaged."""


class _Builder:
    def __init__(self, folder: ShopFolder, engine: Engine, draft: Draft, *, reuse: bool) -> None:
        self._folder, self._engine, self._draft = folder, engine, draft
        self._files = Files(draft.path)
        self._settings, self._imports = folder.settings(), folder.require_imports()
        self._fingerprints = fingerprints(self._imports, self._settings)
        latest = folder.latest_build()
        self._latest = latest if reuse and latest and latest.details.get("layout") == BUILD_LAYOUT else None

    def run(self) -> BuildInfo:
        history = self._stage("history", HistoryStage, self._write_history)
        self._history = open_history(self._files, history, self._engine)
        stages: dict[str, Stage | None] = {"history": history, "signals": None, "recommender": None}

        def describe_customers() -> None:
            portraits = partial(write_portraits, self._history, self._settings, self._files)
            stages["portraits"] = self._stage("portraits", PortraitStage, portraits)
            segments = partial(write_segments, history.shards, self._settings.segments, self._files)
            stages["segments"] = self._stage("segments", SegmentStage, segments)

        def learn_to_recommend() -> None:
            if self._settings.recommend.method != NO_METHOD and history.products:
                stages["signals"] = self._stage("signals", Stage, partial(self._write_signals, history))
                stages["recommender"] = self._stage("recommender", RecommenderStage, self._write_recommender)

        run_together(describe_customers, learn_to_recommend, at_once=history.shards == 1)
        return BuildInfo.model_validate(
            {"settings": self._settings, "fingerprints": self._fingerprints, **stages}
        )

    def _stage(self, name: str, kind: type[Info], write: Callable[[], Info]) -> Info:
        latest = self._latest
        if latest and latest.details["fingerprints"][name] == self._fingerprints[name]:
            with suppress(StorageError):
                Files(latest.path, latest.details["checksums"]).link_folder(name, self._draft.path)
                return kind.model_validate(latest.details[name])
            raise _NotReusableError
        (self._draft.path / name).mkdir()
        return write().model_copy(update={"run": f"{self._draft.path.name}/{name}"})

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
        )

    def _write_signals(self, stage: HistoryStage) -> Stage:
        from regulars.pipeline.own_histories import write_own_histories
        from regulars.recommend.interface import Training

        log.info("Learning what to recommend.")
        files = self._files.folder("signals")
        files.write_arrays(
            "product-stats", Training.stored_in(files, self._history, self._settings).stats.state
        )
        write_index(files, StoredImports(self._imports), stage.shards, self._engine)
        stored, posted = (
            with_posted(self._imports, self._draft.path, stage.posted),
            open_posted(self._files, stage, self._settings),
        )
        write_own_histories(files, self._history, stored, posted, self._settings)
        return Stage()

    def _write_recommender(self) -> RecommenderStage:
        from regulars.recommend.methods import method_named

        method = method_named(self._settings.recommend.method)
        training = open_training(self._files, self._history, self._settings)
        recommender = method(training.fit(method), training.stats)
        self._files.write_arrays("recommender", recommender.state)
        return RecommenderStage(notes=recommender.notes())

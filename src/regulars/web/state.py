"""What one running server holds, and the thread that keeps that up to date."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from regulars.audiences.policy import utc_now
from regulars.campaigns.schedule import has_work
from regulars.errors import NotReadyError, RegularsError
from regulars.jobs.kinds import BuildJob, CampaignsJob, CompactionJob, SyncJob
from regulars.jobs.scheduler import Scheduler, log_error
from regulars.pipeline.freshness import Snapshots
from regulars.serving.storefront import Storefront
from regulars.shop import FilePath, Shop
from regulars.store.database.connections import Connections
from regulars.store.database.keys import Keys
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.database.storefront.compaction import is_compaction_due
from regulars.store.settings import Settings
from regulars.store.uploads import Uploads
from regulars.sync.schedule import next_runs
from regulars.web.analysis_process import AnalysisProcess
from regulars.web.api.limits import EventQuota
from regulars.web.api.traffic import TrafficFilter

_REFRESH_SECONDS = 0.2
_CAMPAIGN_CHECK_SECONDS = 2
_COMPACTION_CHECK_SECONDS = 3_600
_SMALL_SHOP = 100_000  # order lines and views; its pages are too quick to be worth a second process's memory

Result = TypeVar("Result")


class ServedShop(Shop):
    """The shop as a server holds it. Builds run in another process, and no caller waits for one."""

    def __init__(self, path: FilePath) -> None:
        super().__init__(path)
        self.folder = self._folder
        self.folder.create()
        self.folder.manifest.stay_open()
        self.snapshots = self._snapshots = Snapshots(self.folder, self._engine, may_build=False)
        self._valid_settings = self.folder.settings()

    def settings(self) -> Settings:
        """The last that were valid: a typo in regulars.toml must not turn orders away."""
        with suppress(RegularsError, OSError):
            self._valid_settings = self.folder.settings()
        return self._valid_settings


class ServerState:
    def __init__(self, path: str | os.PathLike[str], secret_key: str | None = None) -> None:
        self.shop = ServedShop(path)
        self.folder = self.shop.folder
        self.keys = Keys(self.folder.manifest)
        self.quota = EventQuota(self.keys)
        self.traffic = TrafficFilter()
        self.uploads = Uploads(self.folder)
        self.scheduler = Scheduler(self.folder)
        self.jobs = self.scheduler.queue
        self.secret_key = secret_key
        self.storefront = Storefront(self.folder, self.shop.snapshots)
        self.settings = self.shop.settings().serve
        self._analysis: AnalysisProcess | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="watcher", daemon=True)
        self._last_error = ""
        self._next_compaction_check = self._next_campaign_check = 0.0

    def start(self) -> None:
        self._refresh()
        self._watcher.start()
        self.scheduler.start()

    def stop(self) -> None:
        self._stopping.set()
        self.scheduler.stop()
        self._watcher.join()
        if self._analysis:
            self._analysis.stop()
        self.storefront.participants.write_exposures()

    @property
    def is_large(self) -> bool:
        return self._analysis is not None

    def analyse(self, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(state, *arguments)`: for a large shop in the second process, so all of it must pickle."""
        with self._starting:
            if self._analysis and self._analysis.has_ended and not self._stopping.is_set():
                self._analysis = AnalysisProcess(self.folder.path)
        if self._analysis is None:
            return function(self, *arguments)
        return cast(Result, self._analysis.call(function, *arguments))

    def _watch(self) -> None:
        while not self._stopping.wait(_REFRESH_SECONDS):
            self._refresh()

    def _refresh(self) -> None:
        """A step that fails is logged once, and the server goes on with what it has."""
        first_error, front = "", self.storefront
        for step in (
            front.participants.write_exposures,
            self.read_settings,
            self._maintain_if_idle,
            self._sync_if_due,
            self._run_campaigns_if_due,
            self._compact_if_due,
            front.load_latest_build,
            self._start_analysis_if_large,
        ):
            try:
                step()
            except NotReadyError:
                pass
            except Exception as error:
                if not first_error and str(error) != self._last_error:
                    log_error(error)
                first_error = first_error or str(error)
        self._last_error = first_error

    def read_settings(self) -> None:
        self.settings = self.folder.settings().serve

    def _start_analysis_if_large(self) -> None:
        counts = self.shop.snapshots.current().info.history.counts
        with self._starting:
            if self._analysis is None and counts["stored lines"] + counts["views"] > _SMALL_SHOP:
                self._analysis = AnalysisProcess(self.folder.path)

    def _maintain_if_idle(self) -> None:
        """An unfinished job may still need its upload, or be about to build."""
        if self.jobs.oldest_unfinished() is None:
            self.uploads.delete_expired()
            if wanted := self.shop.snapshots.wanted():
                self.scheduler.request_build(BuildJob(cause=str(wanted)))
            elif overdue := self.shop.snapshots.overdue(self.settings.rebuild_hours):
                self.scheduler.request_build(BuildJob(cause=overdue, with_postings=True))

    def _sync_if_due(self) -> None:
        """Only while no job waits, so that the build of one sync comes before the next sync."""
        due = [kind for kind, at in next_runs(self.folder).items() if at <= time.time()]
        if due and self.jobs.oldest_unfinished() is None and not self.folder.is_being_written():
            for kind in due:
                # Recorded first, so that a job that dies is not queued again at once.
                Connections(self.folder.manifest).record_start(kind)
                self.scheduler.submit(SyncJob(store=kind))

    def _run_campaigns_if_due(self) -> None:
        """Only while no job waits but a sync. A busy store's syncs follow each other without a pause."""
        job = self.jobs.oldest_unfinished()
        if time.monotonic() < self._next_campaign_check or (job and job.kind != SyncJob.kind):
            return
        self._next_campaign_check = time.monotonic() + _CAMPAIGN_CHECK_SECONDS
        if has_work(self.folder) and self.folder.latest_build():
            CampaignStates(self.folder.manifest).record_check(utc_now())  # first, as for a sync
            self.scheduler.submit(CampaignsJob())

    def _compact_if_due(self) -> None:
        """Posting compacts as it goes. This is for a quiet shop's expired events, and an upgraded shop's backlog."""
        if time.monotonic() >= self._next_compaction_check:
            self._next_compaction_check = time.monotonic() + _COMPACTION_CHECK_SECONDS
            if is_compaction_due(self.folder.manifest, self.settings):
                self.scheduler.submit(CompactionJob())

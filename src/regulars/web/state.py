"""All that one running server holds, and the thread that keeps it up to date."""

import logging
import os
import threading
import time

from regulars.errors import NotReadyError, RegularsError
from regulars.serving.storefront import Storefront
from regulars.store.database.keys import Keys
from regulars.web.jobs import Jobs
from regulars.web.served_shop import ServedShop

log = logging.getLogger("regulars")

_REFRESH_SECONDS = 0.2
_RETRY_BUILD_AFTER = 600


class ServerState:
    def __init__(self, path: str | os.PathLike[str], secret_key: str | None = None) -> None:
        self.shop = ServedShop(path)
        self.folder = self.shop.folder
        self.keys = Keys(self.folder.manifest)
        self.jobs = Jobs(self.folder.path)
        self.secret_key = secret_key
        self.storefront = Storefront(self.folder, self.shop.snapshots)
        self.settings = self.shop.settings().serve
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="watcher", daemon=True)
        self._build_tried: tuple[object, float] = (None, 0)
        self._last_error = ""

    def start(self) -> None:
        self._refresh()
        self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        self.jobs.close()
        self._watcher.join()
        self.storefront.write_exposures()

    def _watch(self) -> None:
        while not self._stopping.wait(_REFRESH_SECONDS):
            self._refresh()

    def _refresh(self) -> None:
        """Whatever goes wrong here, the server goes on with what it has."""
        complaint, front = "", self.storefront
        for step in (
            front.write_exposures,
            self._read_settings,
            self._build_if_due,
            front.take_up_latest_build,
        ):
            try:
                step()
            except NotReadyError:
                pass
            except Exception as error:
                if not complaint and str(error) != self._last_error:
                    log.error("%s", error, exc_info=not isinstance(error, RegularsError | OSError))
                complaint = complaint or str(error)
        self._last_error = complaint

    def _read_settings(self) -> None:
        self.settings = self.folder.settings().serve

    def _build_if_due(self) -> None:
        wanted = self.shop.snapshots.wanted() or self.shop.snapshots.overdue(self.settings.rebuild_hours)
        tried, when = self._build_tried
        if wanted is None:
            self._build_tried = (None, 0)
        elif wanted != tried or time.monotonic() - when > _RETRY_BUILD_AFTER:
            if self.jobs.are_idle() and not self.folder.is_being_written():
                self._build_tried = wanted, time.monotonic()
                self.jobs.start("Updating the results", [("build", [], {})])
        elif self.jobs.are_idle() and (job := self.jobs.latest()):
            if job.error:
                raise RegularsError(f"The results could not be updated. {job.error}")
            self._build_tried = (None, 0)

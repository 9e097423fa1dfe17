"""Runs the queued jobs one at a time, each in a new process, so that the server stays quick and small."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from regulars.errors import RegularsError
from regulars.jobs.kinds import BuildJob, Job
from regulars.jobs.worker import worker_lock
from regulars.messages import Message
from regulars.store.database.jobs import JobQueue, Links
from regulars.store.folder import ShopFolder

log = logging.getLogger("regulars")

MAX_ATTEMPTS = 3
BUILD_RETRY_SECONDS = 600
_POLL_SECONDS = 0.2
_GIVEN_UP = Message("The work kept stopping, perhaps for lack of memory. See the server's log.")


class Scheduler:
    """Each server of a shop has one. They take turns through a lock file, and only read while idle."""

    def __init__(self, folder: ShopFolder) -> None:
        self.queue = JobQueue(folder.manifest)
        self._folder = folder
        self._started_at = time.time()
        self._stopping, self._submitted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_until_stopped, name="scheduler", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A running job is ended, and waits for the next scheduler."""
        self._stopping.set()
        self._submitted.set()
        self._thread.join()

    def submit(self, job: Job, links: Links | None = None) -> str:
        """The id of the queued job, or of an equal one that is under way."""
        id = self.queue.add(job.spec(), links or Links())
        self._submitted.set()
        return id

    def request_build(self, job: BuildJob) -> None:
        """Queue a build, unless one for the same cause failed lately: then raise that build's error."""
        last = self.queue.latest_with_key(job.key())
        recently = max(self._started_at, time.time() - BUILD_RETRY_SECONDS)
        if last and last.error and (last.finished_at or 0) > recently:
            raise RegularsError("The results could not be updated. ", last.error)
        if not self._folder.is_being_written():
            self.submit(job)

    def run_next(self) -> bool:
        """Make one attempt at the oldest unfinished job. False if there is none, or another process has it."""
        if self.queue.oldest_unfinished() is None:
            return False
        turn = FileLock(self._folder.path / "scheduler.lock", mode=0o600)
        with suppress(Timeout), turn.acquire(blocking=False):
            with worker_lock(self._folder.path).acquire(blocking=False):
                # With both locks free, a job that is marked as running was interrupted.
                job = self.queue.oldest_unfinished()
                if job is None:
                    return False
                if job.attempts >= MAX_ATTEMPTS:
                    self.queue.finish(job.id, error=_GIVEN_UP)
                    return True
                self.queue.begin_attempt(job.id)  # counted first, since a job may take the server down too
            self._run_worker(job.id)
            return True
        return False

    def _run_worker(self, id: str) -> None:
        # -P keeps files in the working directory from standing in for modules.
        command = [sys.executable, "-P", "-m", "regulars.jobs.worker", str(self._folder.path), id]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as worker:
            while worker.poll() is None:
                if self._stopping.wait(_POLL_SECONDS / 4):
                    worker.kill()
                    worker.wait()
                    self.queue.cancel_attempt(id)
                    return
        if worker.returncode:
            log.error("The process of a job ended with status %d.", worker.returncode)

    def _run_until_stopped(self) -> None:
        last_error = ""
        while not self._stopping.is_set():
            self._submitted.clear()
            try:
                has_run, last_error = self.run_next(), ""
            except Exception as error:
                if str(error) != last_error:
                    log_error(error)
                has_run, last_error = False, str(error)
            if not has_run:
                self._submitted.wait(_POLL_SECONDS)


def log_error(error: Exception) -> None:
    """Log an error of a background thread, with a traceback only if it is a bug."""
    message = error.message if isinstance(error, RegularsError) else str(error)
    log.error(message, exc_info=not isinstance(error, RegularsError | OSError))

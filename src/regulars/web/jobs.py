"""Heavy work, one job at a time, in a process of its own: the server stays quick and its memory stays small."""

import json
import secrets
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Call = tuple[str, Sequence[Any], Mapping[str, Any]]  # a method of `Shop`, and its arguments

_JOBS_KEPT = 50


@dataclass
class Job:
    title: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    progress: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    error: str | None = None


class Jobs:
    def __init__(self, shop: Path) -> None:
        self._shop = shop
        self._jobs: list[Job] = []
        self._queue = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def start(self, title: str, calls: Sequence[Call]) -> Job:
        job = Job(title)
        with self._lock:
            self._jobs = [*self._jobs[-_JOBS_KEPT:], job]
            self._queue.submit(self._run, job, json.dumps([str(self._shop), calls]).encode())
        return job

    def get(self, id: str) -> Job | None:
        return next((job for job in self._jobs if job.id == id), None)

    def latest(self) -> Job | None:
        return self._jobs[-1] if self._jobs else None

    def are_idle(self) -> bool:
        return all(job.state in ("done", "failed") for job in self._jobs)

    def close(self) -> None:
        """A job that is stopped leaves the shop as it was."""
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
        self._queue.shutdown(cancel_futures=True)

    def _run(self, job: Job, order: bytes) -> None:
        job.state = "running"
        try:
            with self._lock:
                if self._closed:
                    return
                # -P keeps files in the working directory from standing in for modules.
                command = [sys.executable, "-P", "-m", "regulars.web.worker"]
                process = self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            with process:
                assert process.stdin and process.stdout
                process.stdin.write(order)
                process.stdin.close()
                for kind, text in map(json.loads, process.stdout):
                    if kind == "error":
                        job.error = text
                    else:
                        (job.results if kind == "result" else job.progress).append(text)
            if process.returncode and not job.error:
                job.error = "The work stopped unexpectedly, perhaps for lack of memory. See the server's log."
        except (OSError, ValueError) as error:
            job.error = f"The work could not be run: {error}"
        finally:
            job.state = "failed" if job.error else "done"

"""The jobs that pages start, where each leads afterwards, and the files that they work on."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.responses import Response

from regulars.store.uploads import Uploads
from regulars.web.dashboard.context import redirect
from regulars.web.jobs import Call

if TYPE_CHECKING:
    from regulars.web.state import ServerState

_REMEMBERED = 100
_SWEEP_SECONDS = 300


@dataclass(frozen=True)
class Errand:
    subject: Hashable
    then: str | None  # the page that follows success; without one, the job's result is shown
    back: str  # the page that it was started from
    back_explains: bool  # that page says by itself why the job failed


class Work:
    def __init__(self, state: "ServerState") -> None:
        self._state = state
        self._lock = threading.Lock()
        self.errands: dict[str, Errand] = {}  # by job
        self.uploads = Uploads(state.folder)
        self._sweep()

    def start(
        self,
        title: str,
        *calls: Call,
        then: str | None,
        back: str,
        back_explains: bool = False,
        subject: Hashable = None,
    ) -> Response:
        """Go to the job's page. A second click joins the job that is under way on the same `subject`."""
        subject = subject or repr(calls)
        with self._lock:
            for id, errand in self.errands.items():
                job = self._state.jobs.get(id) if errand.subject == subject else None
                if job and job.state in ("waiting", "running"):
                    return redirect("/job", id=id)
            job = self._state.jobs.start(title, list(calls))
            self.errands[job.id] = Errand(subject, then, back, back_explains)
            if len(self.errands) > _REMEMBERED:
                del self.errands[next(iter(self.errands))]
        return redirect("/job", id=job.id)

    def _sweep(self) -> None:
        self.uploads.sweep()
        timer = threading.Timer(_SWEEP_SECONDS, self._sweep)
        timer.daemon = True
        timer.start()

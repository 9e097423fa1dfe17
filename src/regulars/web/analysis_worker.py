"""What an `AnalysisProcess` runs: `python -m regulars.web.analysis_worker SHOP`."""

import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

from regulars.errors import RegularsError
from regulars.web.dashboard.middleware import prepare_pages
from regulars.web.dashboard.pages import ROUTES
from regulars.web.state import ServerState

log = logging.getLogger("regulars")

_CALLS_AT_ONCE = 8
_REFRESH_SECONDS = 0.5
_IN_USE_SECONDS = 3_600  # after the last call; later builds are not prepared for


class _Worker:
    def __init__(self, state: ServerState, replies: BinaryIO) -> None:
        self._state, self._replies, self._replying = state, replies, threading.Lock()
        self._last_call = time.monotonic()

    def answer(self, number: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._last_call = time.monotonic()
        try:
            reply = pickle.dumps((number, function(self._state, *arguments), None))
        except RegularsError as error:
            reply = pickle.dumps((number, None, error))
        except BaseException as error:  # Polars' panics are no `Exception`
            log.exception("%s failed.", function.__name__)
            reply = pickle.dumps((number, None, RuntimeError(repr(error))))
        with self._replying:
            self._replies.write(reply)
            self._replies.flush()

    def load(self) -> None:
        """The server itself logs what is wrong with the build or the settings."""
        with suppress(Exception):
            self._state.read_settings()
        with suppress(Exception):
            self._state.storefront.load_latest_build()

    def follow_builds(self) -> None:
        """Lets go of each build when the next comes, and works out what its first pages would wait for."""
        prepared = None
        while True:
            with suppress(Exception):  # the page that needs it shows the error
                if (entry := self._state.shop.snapshots.current().entry) != prepared:
                    prepared = entry
                    if time.monotonic() - self._last_call < _IN_USE_SECONDS:
                        prepare_pages(self._state, ROUTES)
                        self._state.shop.audiences()
            time.sleep(_REFRESH_SECONDS)
            self.load()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if hasattr(os, "nice"):
        os.nice(5)  # after shoppers, and before jobs
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed gets among the replies
    worker, threads = _Worker(ServerState(sys.argv[1]), replies), ThreadPoolExecutor(_CALLS_AT_ONCE)
    worker.load()
    threading.Thread(target=worker.follow_builds, daemon=True).start()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            threads.submit(worker.answer, *pickle.load(sys.stdin.buffer))
    os._exit(0)  # nobody is left to wait for the calls under way


if __name__ == "__main__":
    main()

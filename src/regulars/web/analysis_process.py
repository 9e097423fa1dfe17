"""A second process for the dashboard and the API's listings, so that their work holds up no shopper's list."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from regulars.errors import StorageError

_ENDED = "The work stopped, perhaps for lack of memory. Try again."


class AnalysisProcess:
    """It runs `analysis_worker.py`, and ends when its input does, so also if the server is killed."""

    def __init__(self, shop: Path) -> None:
        # -P keeps files in the working directory from standing in for modules.
        command = [sys.executable, "-P", "-m", "regulars.web.analysis_worker", str(shop)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._calls: dict[int, Future[Any]] = {}
        self._numbers, self._sending = count(), threading.Lock()
        self.has_ended = False
        self._receiver = threading.Thread(target=self._receive, name="analysis", daemon=True)
        self._receiver.start()

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Waits for `function(state, *arguments)`, with that process's own `ServerState`."""
        assert self._process.stdin
        number, outcome = next(self._numbers), Future[Any]()
        message = pickle.dumps((number, function, arguments))
        with self._sending, suppress(OSError):  # `_receive` then fails the call
            if self.has_ended:
                raise StorageError(_ENDED)
            self._calls[number] = outcome
            self._process.stdin.write(message)
            self._process.stdin.flush()
        return outcome.result()

    def stop(self) -> None:
        self._process.kill()
        self._receiver.join()

    def _receive(self) -> None:
        assert self._process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    number, result, error = pickle.load(self._process.stdout)
                    outcome = self._calls.pop(number)
                    outcome.set_exception(error) if error else outcome.set_result(result)
        finally:
            self._process.kill()
            with self._sending, suppress(OSError), self._process:  # which closes the pipes
                self.has_ended = True
            for outcome in self._calls.values():
                outcome.set_exception(StorageError(_ENDED))

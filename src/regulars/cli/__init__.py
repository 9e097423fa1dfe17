"""The command line. It only wraps `Shop`, and imports nothing heavy until a command runs."""

import atexit
import gc
import io
import logging
import os
import sys

from regulars import native
from regulars.cli import (  # noqa: F401 (they register their commands)
    audiences,
    backups,
    campaigns,
    connections,
    customers,
    experiments,
    importing,
    keys,
    listings,
    merchandising,
    recommending,
    sales,
    segments,
    serving,
)
from regulars.cli.app import app, log
from regulars.cli.output import printable
from regulars.errors import RegularsError
from regulars.threads import CORES

USER_MISTAKE = 2

# The help begins with the commands that a newcomer needs first.
app.registered_commands.sort(
    key=lambda command: getattr(command.callback, "__module__", "") != importing.__name__
)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage() if record.args else record.msg), file=sys.stderr)


def _tune_process() -> None:
    """Savings that only a process of our own may make."""
    native.hidden_from_lightgbm += ["sklearn", "pandas"]
    # Work is shared among threads already, and those of BLAS only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars' allocator would hand each large block back at once, and keep threads from using each other's.
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"oversize_threshold:0,narenas:{max(1, CORES // 4)}")
    # The libraries make a million objects that live to the end. The collector need not walk them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _restart_in_utf8() -> None:
    """Under an ASCII locale, Python cannot decode other letters in an argument or in the working folder."""
    if sys.getfilesystemencoding() == "ascii" and not "".join([*sys.argv, os.getcwd()]).isascii():  # noqa: PTH109
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONUTF8": "1"})


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _restart_in_utf8()
        _tune_process()
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # a locale may lack some letters; stderr escapes them already
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="regulars")
    except BrokenPipeError:  # as in `regulars customers | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RegularsError, OSError) as error:
        print("Error:", printable(error), file=sys.stderr)
        sys.exit(USER_MISTAKE)

"""The command line. It only wraps `Shop`, and imports nothing heavy until a command runs."""

import io
import logging
import os
import sys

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
from regulars.cli.precompiling import precompile_when_needed
from regulars.errors import RegularsError
from regulars.process import tune_process

USER_MISTAKE = 2

# The help begins with the commands that a newcomer needs first.
app.registered_commands.sort(
    key=lambda command: getattr(command.callback, "__module__", "") != importing.__name__
)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage() if record.args else record.msg), file=sys.stderr)


def _restart_in_utf8() -> None:
    """Under an ASCII locale, Python cannot decode other letters in an argument or in the working folder."""
    if sys.getfilesystemencoding() == "ascii" and not "".join([*sys.argv, os.getcwd()]).isascii():  # noqa: PTH109
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONUTF8": "1"})


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _restart_in_utf8()
        tune_process()
        if sys.argv[1:2] in (["analyze"], ["demo"]):
            precompile_when_needed()
    # A locale may lack some letters. Stderr escapes them already.
    if isinstance(sys.stdout, io.TextIOWrapper):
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

"""The command line. It only wraps `Shop`, and imports nothing heavy until a command runs."""

import logging
import os
import sys

from regulars.cli import (  # noqa: F401 (they register their commands)
    audiences,
    customers,
    experiments,
    importing,
    keys,
    listings,
    recommending,
    segments,
    serving,
    tags,
)
from regulars.cli.app import app, log
from regulars.cli.process import take_over_process
from regulars.cli.terminal import printable
from regulars.errors import RegularsError

USER_MISTAKE = 2

# The help begins with the commands that a newcomer needs first.
app.registered_commands.sort(
    key=lambda command: getattr(command.callback, "__module__", "") != importing.__name__
)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage() if record.args else record.msg), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        take_over_process()
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="regulars")
    except BrokenPipeError:  # as in `regulars customers | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RegularsError, OSError) as error:
        print("Error:", printable(error), file=sys.stderr)
        sys.exit(USER_MISTAKE)

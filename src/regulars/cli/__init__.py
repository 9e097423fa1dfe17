"""The command line. It only wraps `Shop`, and imports nothing heavy until a command runs."""

import logging
import os
import sys

from regulars.cli import (  # noqa: F401 (they register their commands)
    experiments,
    importing,
    listings,
    marketing,
    privacy,
    recommending,
    serving,
)
from regulars.cli.app import app
from regulars.cli.terminal import printable
from regulars.errors import RegularsError

USER_MISTAKE = 2


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("regulars")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="regulars")
    except BrokenPipeError:  # as in `regulars customers | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RegularsError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(USER_MISTAKE)

"""A job's process. It reads its calls from stdin, and writes a line of JSON for each thing that happens."""

import json
import logging
import os
import signal
import sys


def _tell(kind: str, text: str) -> None:
    print(json.dumps([kind, text]), flush=True)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell("progress", record.getMessage())


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if hasattr(os, "nice"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # ends quietly if the server is gone
        os.nice(10)  # shoppers come first
    from regulars import RegularsError, Shop

    log = logging.getLogger("regulars")
    log.addHandler(_Progress())
    log.setLevel(logging.INFO)
    path, calls = json.load(sys.stdin)
    shop = Shop(path)
    try:
        for name, arguments, options in calls:
            _tell("result", str(getattr(shop, name)(*arguments, **options)))
    except (RegularsError, OSError) as error:
        _tell("error", str(error))


if __name__ == "__main__":
    main()

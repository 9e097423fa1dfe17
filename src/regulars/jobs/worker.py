"""The process that runs one job: `python -m regulars.jobs.worker SHOP JOB_ID`."""

import logging
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from regulars.errors import RegularsError, StorageError
from regulars.jobs.kinds import KINDS, JobContext
from regulars.messages import Message
from regulars.process import tune_process
from regulars.shop import Shop
from regulars.store.database.jobs import JobQueue
from regulars.store.folder import ShopFolder

log = logging.getLogger("regulars")


class _ProgressHandler(logging.Handler):
    def __init__(self, queue: JobQueue, id: str) -> None:
        super().__init__()
        self._queue, self._id = queue, id

    def emit(self, record: logging.LogRecord) -> None:
        line = record.msg if isinstance(record.msg, Message) and not record.args else record.getMessage()
        with suppress(StorageError):
            self._queue.add_progress(self._id, Message(line))


def worker_lock(shop: Path) -> FileLock:
    """Held while a job runs. A worker outlives a server that is killed, and still finishes its job."""
    return FileLock(shop / "worker.lock", mode=0o600)


def run_job(shop: Path, id: str) -> None:
    """Run a job unless it is finished, and record its outcome."""
    folder = ShopFolder(shop, {})
    queue = JobQueue(folder.manifest)
    with worker_lock(shop):
        row = queue.get(id)
        if row is None or row.finished_at:
            return
        log.addHandler(progress := _ProgressHandler(queue, id))
        try:
            job = KINDS[row.kind].model_validate(row.arguments)
            result = job.run(JobContext(Shop(shop), folder, lambda: queue.save(id, job.spec())))
        except (RegularsError, OSError) as error:
            queue.finish(id, error=error.message if isinstance(error, RegularsError) else Message(str(error)))
        except Exception:
            traceback.print_exc()
            queue.finish(id, error=Message("The work stopped unexpectedly. See the server's log."))
        else:
            queue.finish(id, result=result)
        finally:
            log.removeHandler(progress)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if hasattr(os, "nice"):
        os.nice(10)  # shoppers come first
    tune_process()
    log.setLevel(logging.INFO)
    run_job(Path(sys.argv[1]), sys.argv[2])


if __name__ == "__main__":
    main()

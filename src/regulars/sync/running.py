"""Runs a sync of each connected store, and records how it went."""

import time
from collections import Counter
from dataclasses import dataclass, field

from filelock import FileLock

from regulars.connectors.connections import connected, credentials_of
from regulars.connectors.http import AccessError, ServiceError
from regulars.connectors.kinds import ConnectionKind, find_kind
from regulars.connectors.mirror import Mirror
from regulars.errors import RegularsError
from regulars.ingest.import_log import is_demo
from regulars.messages import Action, Hint, Message
from regulars.store.database.connections import PARTIAL, Connections
from regulars.store.folder import ShopFolder
from regulars.sync.importing import SyncImporter
from regulars.sync.missing_rates import missing_rate_notes, orders_with_new_rate


@dataclass(frozen=True)
class Synced:
    """What a sync of one store did."""

    store: str
    # Orders `added` and `replaced`, changed `products` and `customers`, and `forgotten` customers.
    counts: Counter[str]
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> Message:
        names = {
            "added": "new orders",
            "replaced": "changed orders",
            "forgotten": "customers erased there, and forgotten here",
        }
        done = [f"{names.get(name, name)}: {count:,}" for name, count in self.counts.items() if count]
        return Message.of_lines([f"{self.store}: {'; '.join(done) or 'nothing is new'}.", *self.notes])


def sync(folder: ShopFolder, kind: str | None = None, *, seconds: float = float("inf")) -> list[Synced]:
    """One store's failure does not keep the others back. After `seconds`, work that can wait is left."""
    kinds = [found for found in map(find_kind, [kind] if kind else connected(folder)) if found.sync]
    if not kinds:
        raise RegularsError(
            "No store is connected.", Hint(" Connect one with ", Action("connect", "KIND"), ".")
        )
    done, errors = [], []
    for found in kinds:
        try:
            done.append(_recorded(folder, found, seconds))
        except RegularsError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return done


def _recorded(folder: ShopFolder, kind: ConnectionKind, seconds: float) -> Synced:
    log = Connections(folder.database())
    with FileLock(folder.path / f"sync-{kind.name}.lock", mode=0o600), folder.manifest.kept_open():
        log.record_start(kind.name)
        announced, last_announced = log.announced(kind.name)
        try:
            synced, notes = _sync(folder, kind, announced, seconds)
        except AccessError as error:
            advice = Hint(" To go on, use ", Action("connect", kind.name), ".")
            stopped = AccessError(Message(error.message, " What was synced stays.", advice), error.status)
            log.record_failure(kind.name, stopped.message, is_refused=True)
            raise stopped from None
        except RegularsError as error:
            log.record_failure(kind.name, error.message, is_refused=False)
            raise
        except Exception:
            log.record_failure(
                kind.name, Message("The sync stopped unexpectedly. See the log."), is_refused=False
            )
            raise
        log.record_success(kind.name, notes)
        log.clear_announced(kind.name, last_announced)
    return synced


def _sync(
    folder: ShopFolder, kind: ConnectionKind, announced: set[str], seconds: float
) -> tuple[Synced, list[str]]:
    """Also gives the notes that hold until the next sync."""
    assert kind.sync
    credentials = credentials_of(folder, kind.name)
    if is_demo(folder):
        raise RegularsError("The shop holds the made-up demo. Remove it first with ", Action("undo"), ".")
    store = f"{kind.name} {connected(folder)[kind.name].account}"
    importer = SyncImporter(folder, kind, store, credentials.get("source"))
    mirror = Mirror(importer.known, importer.cursor, importer.commit, announced, time.monotonic() + seconds)
    mirror.wanted_orders = orders_with_new_rate(folder, mirror.cursor)
    try:
        notes = kind.sync(credentials, mirror)
    except ServiceError:
        mirror.commit()  # the cursor is never ahead of the changes, so the work so far can be kept
        raise
    mirror.cursor.pop(PARTIAL, None)
    mirror.commit()
    notes = [*notes, *missing_rate_notes(folder, mirror.cursor)]
    return Synced(kind.title, importer.counts, [*notes, *importer.notes]), notes

"""Consent on its way to and from the destinations. It is never widened."""

import time
from datetime import UTC, datetime

import polars as pl

from regulars.campaigns.delivery.opening import opened
from regulars.campaigns.delivery.staging import leaves_of
from regulars.connectors.connections import connected, credentials_of
from regulars.connectors.destination import Destination
from regulars.connectors.kinds import all_kinds
from regulars.engine.running import LOCAL
from regulars.errors import RegularsError
from regulars.identity.consent import DECLINED, resolve_consent
from regulars.pipeline.consent import read_statements
from regulars.pipeline.snapshot import Snapshot
from regulars.pipeline.stages import readable_build
from regulars.store.database.answers import answers_version, record_unsubscribes
from regulars.store.database.connections import Connections
from regulars.store.database.marketing.deliveries import SENT, Deliveries
from regulars.store.folder import ShopFolder

_OVERLAP_SECONDS = 86_400  # a change may show late, and two clocks may differ
_HAS_AGREED = pl.col("accepts_marketing").fill_null(False)
_STOPPED = "They declined marketing before this was sent."


def read_unsubscribes(folder: ShopFolder) -> dict[str, RegularsError]:
    """Records the unsubscribes of each connected mailer as noes. Gives the error of each that could not be read."""
    errors = {}
    for name in connected(folder):
        if all_kinds()[name].has_unsubscribes:
            Connections(folder.manifest).record_start(name)
            try:
                with opened(folder, name) as destination:
                    read_unsubscribes_of(folder, name, destination)
            except RegularsError as error:
                errors[name] = error
    return errors


def non_subscribers(folder: ShopFolder, name: str, people: pl.DataFrame) -> list[str]:
    """The emails among `people` that this destination may not mail. Nothing is recorded, here or there."""
    kind, people = all_kinds().get(name), people.drop_nulls("email")
    if not (kind and kind.destination and kind.has_unsubscribes and people.height):
        return []
    has_agreed = dict(people.select(pl.col("email").str.to_lowercase(), _HAS_AGREED).iter_rows())
    with kind.destination(credentials_of(folder, name), True) as destination:
        return list(destination.non_subscribers(has_agreed))


def read_unsubscribes_of(folder: ShopFolder, name: str, destination: Destination) -> None:
    log = Connections(folder.manifest)
    started, last, clock = time.time(), log.unsubscribes_read_at(name), folder.settings().clock
    for page in destination.unsubscribes(
        datetime.fromtimestamp(last - _OVERLAP_SECONDS, UTC) if last else None
    ):
        times = {email.lower(): min(clock(at.astimezone()), clock()) for email, at in page.items()}
        record_unsubscribes(folder.manifest, name, times)
    log.record_unsubscribes_read(name, started)


class ConsentCheck:
    """Stops the deliveries of those who have declined, and takes them off the lists that they are on."""

    def __init__(self, folder: ShopFolder) -> None:
        self._folder, self._store = folder, Deliveries(folder.manifest)
        self._version: object = None
        self.agreed: set[str] = set()  # ids
        self.stopped: set[int] = set()  # the numbers of the deliveries
        self.failed: set[int] = set()  # those of them that had not been sent

    def apply(self) -> None:
        """Costs one small query, unless an answer has come since."""
        if (version := answers_version(self._folder.manifest)) == self._version:
            return
        self._version = version
        declined, self.agreed = _answers(self._folder)
        theirs = self._store.wanted_among(declined)
        leaves = leaves_of(theirs)
        self._store.replace(leaves, leaves, _STOPPED)
        self._store.record_failed(dict.fromkeys(theirs["number"], _STOPPED), is_final=True)
        self.stopped.update(theirs["number"])
        self.failed.update(theirs.filter(pl.col("state") != SENT)["number"])


def _answers(folder: ShopFolder) -> tuple[set[str], set[str]]:
    """The ids and emails that declined, and that agreed. Only a build knows which ids are which customers."""
    settings, build = folder.settings(), readable_build(folder)
    consent = resolve_consent(read_statements(folder.manifest, settings), settings.customers.merge)
    declined, agreed = set(consent.declined), set(consent.agreed)
    if (declined or agreed) and build:
        portraits = Snapshot(folder, build, LOCAL).portraits
        declined.update(portraits.filter(DECLINED)["customer_id"])
        agreed.update(portraits.filter(_HAS_AGREED)["customer_id"])
    return declined, agreed - declined

"""Removes from the destinations what was written there on someone who is being forgotten."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from regulars.campaigns.delivery.files import FILE, write_file
from regulars.campaigns.delivery.opening import opened
from regulars.connectors.destination import key_of
from regulars.connectors.kinds import find_kind
from regulars.errors import RegularsError
from regulars.store.database.marketing.deliveries import Deliveries
from regulars.store.database.marketing.owed_removals import RETRY_DAYS, OwedRemovals
from regulars.store.folder import ShopFolder

_SETTLE_SECONDS = 15


@dataclass
class Removal:
    notes: list[str] = field(default_factory=list)  # what was done, and what is left to do
    unreached: list[str] = field(default_factory=list)  # the titles of those that still hold something


@contextmanager
def removing_from_destinations(folder: ShopFolder, keys: Collection[str]) -> Iterator[Removal]:
    """Nothing is sent until the block has erased them here.

    The destinations come first, since afterwards the shop knows neither their address nor where it went.
    """
    store, removal = Deliveries(folder.manifest), Removal()
    with store.lock():
        for name, group in groupby(store.reached(keys), itemgetter(0)):
            _, campaigns, emails, unfinished = (
                sorted(set(filter(None, part))) for part in zip(*group, strict=True)
            )
            if name == FILE:
                for campaign in campaigns:
                    write_file(folder, campaign, without=keys)
                continue
            try:
                removal.notes.append(_erase(folder, name, campaigns, emails, may_be_writing=bool(unfinished)))
            except RegularsError as error:
                OwedRemovals(folder.manifest).add(name, campaigns, emails)
                removal.unreached.append(title := find_kind(name).title)
                removal.notes.append(
                    f"Left to do: delete them in {title}, which still has what campaigns wrote "
                    f"under {', '.join(emails)}. {error} Regulars keeps the address only to try again, "
                    f"for up to {RETRY_DAYS} days."
                )
        yield removal


def retry_removals(folder: ShopFolder) -> None:
    """A destination that fails again is not asked for the others."""
    owed, failed = OwedRemovals(folder.manifest), set()
    for number, name, campaigns, emails in owed.begin_retry():
        if name not in failed:
            try:
                _erase(folder, name, campaigns, emails, may_be_writing=True)
                owed.remove(number)
            except RegularsError:
                failed.add(name)
    owed.remove_expired()


def _erase(
    folder: ShopFolder, name: str, campaigns: list[str], emails: list[str], *, may_be_writing: bool
) -> str:
    with opened(folder, name, patient=False) as destination:
        is_settled = not may_be_writing or destination.settle(_SETTLE_SECONDS)
        note = destination.erase(list(map(key_of, campaigns)), emails)
        if not is_settled:
            raise destination.client.failure("it is still working on an update that may hold them")
    return note

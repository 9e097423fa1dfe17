"""The destinations that can be chosen: opening one, and setting it up for a campaign."""

from collections.abc import Iterator
from contextlib import contextmanager

from regulars.audiences.names import plain_name
from regulars.campaigns.delivery.files import FILE
from regulars.connectors.connections import connected, credentials_of
from regulars.connectors.destination import Destination, Setup, key_of
from regulars.connectors.http import AccessError
from regulars.connectors.kinds import all_kinds, find_kind
from regulars.errors import RegularsError, require_choice
from regulars.ingest.import_log import is_demo
from regulars.messages import Action, Hint
from regulars.store.database.connections import Connections
from regulars.store.folder import ShopFolder


def destinations(folder: ShopFolder) -> dict[str, str]:
    """The label of each destination that can be chosen now."""
    kinds = [kind for name, kind in all_kinds().items() if kind.destination and name in connected(folder)]
    return {FILE: "A file", **{kind.name: kind.title for kind in kinds if not _is_barred(folder, kind.name)}}


def _is_barred(folder: ShopFolder, name: str) -> bool:
    return name != "webhook" and is_demo(folder)


def require_destination(folder: ShopFolder, name: str) -> None:
    if name in connected(folder) and _is_barred(folder, name):
        raise RegularsError(
            f"This shop is the made-up demo, so its customers are not sent to {find_kind(name).title}. Their "
            "addresses are invented, and mail that bounces would harm your real account. Choose a file or a webhook."
        )
    if name not in connected(folder) and name in all_kinds() and find_kind(name).destination:
        raise RegularsError(
            f"{find_kind(name).title} is not connected", Hint(". Use ", Action("connect", name)), "."
        )
    require_choice("connected destination", name, destinations(folder))


def mail_setup(folder: ShopFolder, campaign: str, mailer: str, *, create: bool = False) -> Setup:
    """What to do in the mailer, and the product block. `create` also makes the campaign's empty list or tag."""
    setups = {name: kind.setup for name, kind in all_kinds().items() if kind.setup}
    require_choice("mailer", mailer, setups)
    if not (campaign := plain_name(campaign)):
        raise RegularsError("Give the name of the campaign.")
    if create:
        with opened(folder, mailer, patient=False) as destination:
            destination.prepare(key_of(campaign))
    return setups[mailer](key_of(campaign))


@contextmanager
def opened(folder: ShopFolder, name: str, *, patient: bool = True) -> Iterator[Destination]:
    """How it went is recorded for the list of connections, where a store's entry is about its syncs."""
    kind, credentials, log = find_kind(name), credentials_of(folder, name), Connections(folder.manifest)
    assert kind.destination
    try:
        with kind.destination(credentials, patient) as destination:
            yield destination
    except RegularsError as error:
        if not kind.sync:
            log.record_failure(name, error.message, is_refused=isinstance(error, AccessError))
        raise
    if not kind.sync:
        log.record_success(name, [])

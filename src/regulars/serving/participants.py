"""Gives customers and consenting visitors their arm in the running experiment, and records that they joined."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from regulars.errors import StorageError
from regulars.identity.ids import id_spellings
from regulars.identity.visit_orders import sessions_of
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.storefront.experiments import Experiment, Experiments, visitor_key
from regulars.store.database.storefront.visit_links import VisitLink, VisitLinks
from regulars.store.folder import ShopFolder

_MOST_REMEMBERED = 200_000


class Participant:
    """A customer under all their ids and emails, the browser that they use, or both."""

    def __init__(self, snapshot: Snapshot, id: str | None, typed: str | None, session: str | None) -> None:
        customers = snapshot.posted.customers
        self.snapshot, self.session = snapshot, session
        self.customer = customers.of_name(id) if id else ""
        self.names = frozenset(
            [*customers.names_of(self.customer), id, id_spellings(typed)[-1]] if id and typed else ()
        )


class Participants:
    def __init__(self, folder: ShopFolder) -> None:
        self._experiments, self._links = Experiments(folder.manifest), VisitLinks(folder.manifest)
        self.settings = folder.settings()
        self._exposures: list[tuple[str, str, str, datetime]] = []
        self._sign_ins: list[VisitLink] = []
        self._recorded: dict[object, str] = {}
        self._writing = threading.Lock()

    def arm_of(self, experiment: Experiment, who: Participant) -> str:
        """That of their first exposure: as a customer, or else as the visitor who signed in or ordered."""
        if who.names and (arm := self._experiments.first_arm(experiment.name, who.names)):
            return arm
        sessions = {who.session} if who.session else set()
        if who.names and self._links.latest_order():
            orders = who.snapshot.exported_lines.find(who.names, ()), who.snapshot.posted.find(who.names, ())
            sessions |= sessions_of(self._links, who.names, *orders)
        keys = list(map(visitor_key, sessions))
        first = self._experiments.first_arm(experiment.name, keys) if keys else None
        return first or experiment.arm_of(who.customer or keys[0])

    async def join(self, experiment: Experiment, who: Participant, admits: Callable[[str], bool]) -> str:
        """Their arm, once their joining is on disk, so that a crash loses no participant.

        A session that is not admitted gets its arm too, but is not recorded.
        """
        if arm := self._recorded.get(key := (experiment, who.names, who.session)):
            return arm
        arm, now = await asyncio.to_thread(self.arm_of, experiment, who), self.settings.clock()
        if who.customer:
            self._exposures.append((experiment.name, who.customer, arm, now))
        if who.session and admits(who.session):
            self._exposures.append((experiment.name, visitor_key(who.session), arm, now))
            if who.customer:
                self._sign_ins.append(VisitLink(who.session, now, who.customer))
        with suppress(StorageError):  # lists go on, and the next refresh tries again and logs it
            await asyncio.to_thread(self.write_exposures)
            if len(self._recorded) >= _MOST_REMEMBERED:
                self._recorded.clear()
            self._recorded[key] = arm
        return arm

    def write_exposures(self) -> None:
        """Those that come while one thread writes are written together by the next."""
        with self._writing:
            waiting, sign_ins = self._exposures[:], self._sign_ins[:]
            megabytes = self.settings.serve.anonymous_megabytes
            if sign_ins:
                self._links.add(sign_ins, megabytes)
            for name in {exposure[0] for exposure in waiting}:
                self._experiments.expose(name, [row[1:] for row in waiting if row[0] == name], megabytes)
            del self._exposures[: len(waiting)], self._sign_ins[: len(sign_ins)]

"""Lists for shoppers: the build in use, and the experiment that runs."""

import asyncio
import gc
from datetime import datetime
from typing import Any

from regulars.errors import NotReadyError
from regulars.serving.loaded_build import LoadedBuild
from regulars.serving.service import Ask, RecommendationService
from regulars.shop.served import ServedShop
from regulars.store.database.blocklist import Blocklist, read_blocklist
from regulars.store.database.experiments import HOLD_OUT, Experiment, Experiments
from regulars.store.database.journal import Journal
from regulars.web.questions import Question


class Storefront:
    def __init__(self, shop: ServedShop) -> None:
        self._shop = shop
        self._manifest = shop.folder.manifest
        self._counter: LoadedBuild | None = None
        self._problem = "The server is starting."
        self._seen: tuple[int, LoadedBuild | None] | None = None
        self._forgotten = Blocklist()
        self._experiment: Experiment | None = None
        self._exposures: list[tuple[str, str, str, datetime]] = []

    @property
    def service(self) -> RecommendationService | None:
        return self._counter.service if self._counter else None

    def take_up_latest_build(self) -> None:
        """A build is used only when all of it is loaded. Until then the one before serves, even if deleted."""
        try:
            service = self._shop.service()
        except NotReadyError as error:
            self._problem = str(error)
            if not self._shop.folder.imports():
                self._counter = None
            raise
        if service is None:
            self._counter, self._problem = None, "This shop has no recommendations: see `regulars status`."
            return
        experiment = Experiments(self._manifest).running()
        try:
            for arm in experiment.arms.keys() - {HOLD_OUT} if experiment else ():
                service.pipeline(arm)
        finally:
            if service is not self.service:
                self._counter, self._seen = LoadedBuild(service), None
                # Frees the build before, and spares later requests the collector's walks over this one.
                gc.unfreeze()
                gc.collect()
                gc.freeze()

    def write_exposures(self) -> None:
        waiting = self._exposures[:]
        forgotten = read_blocklist(self._manifest) if waiting else Blocklist()
        for name in {exposure[0] for exposure in waiting}:
            rows = [row[1:] for row in waiting if row[0] == name and row[1] not in forgotten]
            Experiments(self._manifest).expose(name, rows)
        del self._exposures[: len(waiting)]

    async def recommend(self, question: Question, *, explain: bool) -> dict[str, Any]:
        counter = self._current()
        service, customer, method = counter.service, question.customer, question.method
        buyer = service.overlay.find(customer) if customer else service.ids.visitor
        if customer and self._forgotten.digests and buyer.id in self._forgotten:
            # The build in use may be from before they were forgotten.
            customer, buyer = None, service.ids.visitor
        request = counter.request(question, explain)
        cart = counter.products([question.product] if question.product else question.basket)
        trial = None
        if question.similar:
            method = "similar"
        elif customer and self._experiment and method is None:
            method = self._experiment.arm_of(buyer.id)
            trial = {"name": self._experiment.name, "arm": method}
            self._exposures.append((trial["name"], buyer.id, method, service.build.settings.clock()))
        items = []
        if request and not (trial and method == HOLD_OUT):
            if not service.is_fitted(method):
                await asyncio.to_thread(service.pipeline, method)
            items = counter.items(await counter.answer(Ask(buyer, cart, request, method)))
        known_as = (
            {"customer_id": buyer.id if buyer.is_known else None, "experiment": trial} if explain else {}
        )
        return {"items": items, **counter.about, **known_as}

    def _current(self) -> LoadedBuild:
        """Whatever any process has committed counts from the next request on."""
        counter = self._counter
        if counter is None:
            raise NotReadyError(self._problem)
        if (seen := (self._manifest.version(), counter)) != self._seen:
            self._forgotten = read_blocklist(self._manifest)
            self._experiment = Experiments(self._manifest).running()
            counter.service.overlay.catch_up(Journal(self._manifest))
            self._seen = seen
        return counter

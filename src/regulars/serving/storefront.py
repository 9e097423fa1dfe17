"""Lists for shoppers: the build in use, and the experiment that runs."""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from regulars.errors import NotReadyError
from regulars.messages import Action, Hint, Message
from regulars.pipeline.freshness import Snapshots
from regulars.serving.loaded_build import LoadedBuild
from regulars.serving.participants import Participant, Participants
from regulars.serving.requests import ListOptions
from regulars.serving.service import BuyerRequest, RecommendationService, service_of
from regulars.store.database.blocklist import Blocklist, read_blocklist
from regulars.store.database.storefront.experiments import HOLD_OUT, Experiment, Experiments
from regulars.store.folder import ShopFolder

TREND_SECONDS = 5  # between two counts of what was sold and viewed


class Storefront:
    def __init__(self, folder: ShopFolder, snapshots: Snapshots) -> None:
        self._folder, self._snapshots = folder, snapshots
        self._manifest = folder.manifest
        self.participants = Participants(folder)
        self._loaded: LoadedBuild | None = None
        self._problem = "The server is starting."
        self._seen: tuple[int, int, LoadedBuild] | None = None
        self._forgotten = Blocklist()
        self._experiment: Experiment | None = None
        self._trends_due = 0.0

    @property
    def service(self) -> RecommendationService | None:
        return self._loaded.service if self._loaded else None

    def load_latest_build(self) -> None:
        """A build is used only when all of it is loaded. Until then the one before serves, even if deleted."""
        try:
            snapshot = self._snapshots.current()
        except NotReadyError as error:
            self._problem = error.message
            if not self._folder.imports():
                self._loaded = None
            raise
        if not snapshot.recommends:
            self._loaded = None
            self._problem = Message("This shop has no recommendations.", Hint(" See ", Action("status"), "."))
            return
        self._problem = "The build or the settings could not be read. The server's log says why."
        self.participants.settings = self._folder.settings()
        is_due = time.monotonic() >= self._trends_due or not (
            self.service and self.service.snapshot is snapshot
        )
        service = service_of(snapshot, follow_trends=is_due)
        if is_due:
            self._trends_due = time.monotonic() + TREND_SECONDS
        experiment = Experiments(self._manifest).running()
        try:
            service.resolve_rules()
            if experiment:
                for arm in experiment.arms.keys() - {HOLD_OUT}:
                    service.pipeline(experiment.treatment(arm).method)
        finally:
            if service is not self.service:
                self._loaded, self._seen = LoadedBuild(service), None
                # Frees the build before, and spares later requests the collector's walks over this one.
                gc.unfreeze()
                gc.collect()
                gc.freeze()

    def arm_of(self, customer: str) -> tuple[Experiment, str] | None:
        """The running experiment, and the customer's arm in it. Asking does not make them join."""
        service, experiment = self._current().service, self._experiment
        if experiment is None:
            return None
        who = Participant(service.snapshot, service.overlay.view_of(customer).id, customer, None)
        return experiment, self.participants.arm_of(experiment, who)

    def is_held_out(self, customer: str) -> bool:
        """Whether the running experiment shows this customer nothing."""
        found = self.arm_of(customer)
        return found is not None and found[1] == HOLD_OUT

    def product_code(self, code: str) -> str:
        """See `LoadedBuild.known_code`."""
        return self._loaded.known_code(code) if self._loaded else code

    def recently_viewed(
        self, options: ListOptions, viewed: Sequence[str], besides: Sequence[str]
    ) -> dict[str, Any]:
        """No recommendation, and so no part of an experiment."""
        loaded = self._current()
        return {"items": loaded.recently_viewed(options, viewed, besides), **loaded.about}

    async def recommend(
        self,
        options: ListOptions,
        customer: str | None,
        cart: Sequence[str],
        method: str | None,
        *,
        signed: bool,
        viewed: Sequence[str] = (),
        session: str | None = None,
        admits: Callable[[str], bool] = bool,
    ) -> dict[str, Any]:
        """A customer or a `session` takes part in the running experiment, unless a `method` is named.

        A `signed` request sees only what came under the id or email that was signed. The reply is for `orjson`.
        """
        loaded = self._current()
        service, overlay = loaded.service, loaded.service.overlay
        buyer, experiment = service.id_map.visitor, self._experiment
        view = overlay.view_of(customer, signed=signed) if customer else None
        if view and self._forgotten.digests and view.id in self._forgotten:
            view = session = None  # the build in use may be from before they were forgotten
        if view:
            buyer = await loaded.buyer(view)
        request = loaded.request(options)
        cart, viewed = loaded.split(cart), loaded.split(viewed)
        products, trail = service.id_map.known_products(cart), service.id_map.trail(viewed)
        picked = service.id_map.picked(viewed + cart)
        assignment = None
        if (view or session) and experiment and method is None:
            who = Participant(service.snapshot, view.id if view else None, customer, session)
            arm = await self.participants.join(experiment, who, admits)
            assignment, (method, on, off) = {"name": experiment.name, "arm": arm}, experiment.treatment(arm)
            if on or off:
                rules = options._replace(rules_on=options.rules_on + on, rules_off=options.rules_off + off)
                request = loaded.request(rules)
        items = b"[]"
        if not (assignment and method == HOLD_OUT):
            wanted = BuyerRequest(buyer, products, request, method, trail, picked)
            items = await loaded.encoded_list(wanted, self.participants.settings.serve.list_megabytes)
        known_as = {"customer_id": buyer.id if buyer.is_known else None, "experiment": assignment}
        return {"items": orjson.Fragment(items), **loaded.about, **(known_as if options.explain else {})}

    def _current(self) -> LoadedBuild:
        """Whatever any process has committed counts from the next request on."""
        loaded = self._loaded
        if loaded is None:
            raise NotReadyError(self._problem)
        # Each thread has its own connection, and each connection counts versions by itself.
        if (seen := (threading.get_ident(), self._manifest.version(), loaded)) != self._seen:
            self._forgotten = read_blocklist(self._manifest)
            self._experiment = Experiments(self._manifest).running()
            loaded.service.catch_up()
            self._seen = seen
        return loaded

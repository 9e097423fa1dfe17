"""Lists for shoppers: the build in use, the experiment that runs, and scoring many requests at once."""

import asyncio
from collections import deque
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.errors import NotReadyError
from regulars.schema import from_money
from regulars.shop.served import ServedShop
from regulars.store.blocklist import Blocklist, read_blocklist
from regulars.store.experiments import HOLD_OUT, Experiment, Experiments
from regulars.store.journal import Journal
from regulars.web.questions import Question

if TYPE_CHECKING:
    from regulars.build.advice import Advisor, Answer, Ask
    from regulars.recommend.lists import Request

_SHOWN = ("product_id", "product_name", "price", "url", "image_url")


class Storefront:
    def __init__(self, shop: ServedShop) -> None:
        self._shop = shop
        self._manifest = shop.folder.manifest
        self._counter: _Counter | None = None
        self._problem = "The server is starting."
        self._seen: tuple[int, _Counter | None] | None = None
        self._forgotten = Blocklist()
        self._experiment: Experiment | None = None
        self._exposures: deque[tuple[str, str, str, datetime]] = deque()

    @property
    def advisor(self) -> "Advisor | None":
        return self._counter.advisor if self._counter else None

    def take_up_latest_build(self) -> None:
        """A build is used only when all of it is loaded. Until then the one before serves, even if deleted."""
        try:
            advisor = self._shop.advisor()
        except NotReadyError as error:
            self._problem = str(error)
            if not self._shop.folder.imports():
                self._counter = None
            raise
        if advisor is None:
            self._counter, self._problem = None, "This shop has no recommendations: see `regulars status`."
            return
        experiment = Experiments(self._manifest).running()
        for arm in experiment.arms if experiment else ():
            if arm != HOLD_OUT:
                advisor.lister(arm)
        if advisor is not self.advisor:
            self._counter = _Counter(advisor)

    def write_exposures(self) -> None:
        waiting = [self._exposures.popleft() for _ in range(len(self._exposures))]
        forgotten = read_blocklist(self._manifest) if waiting else Blocklist()
        for name in {exposure[0] for exposure in waiting}:
            rows = [row[1:] for row in waiting if row[0] == name and row[1] not in forgotten]
            Experiments(self._manifest).expose(name, rows)

    async def recommend(self, question: Question, *, explain: bool) -> dict[str, Any]:
        counter = self._current()
        advisor, customer, method = counter.advisor, question.customer, question.method
        if customer and self._forgotten.digests and advisor.news.find(customer).id in self._forgotten:
            customer = None  # the build in use may be from before they were forgotten
        buyer = advisor.news.find(customer) if customer else advisor.directory.visitor
        request = counter.request(question, explain)
        cart = counter.products([question.product] if question.product else question.basket)
        trial = None
        if question.similar:
            method = "similar"
        elif customer and self._experiment and method is None:
            method = self._experiment.arm_of(buyer.id)
            trial = {"name": self._experiment.name, "arm": method}
            self._exposures.append((trial["name"], buyer.id, method, advisor.build.settings.clock()))
        items = []
        if request and not (trial and method == HOLD_OUT):
            if not advisor.is_fitted(method):
                await asyncio.to_thread(advisor.lister, method)
            items = counter.items(await counter.answer(counter.ask(buyer, cart, request, method)))
        known_as = (
            {"customer_id": buyer.id if buyer.is_known else None, "experiment": trial} if explain else {}
        )
        return {"items": items, **counter.about, **known_as}

    def _current(self) -> "_Counter":
        """Whatever any process has committed counts from the next request on."""
        counter = self._counter
        if counter is None:
            raise NotReadyError(self._problem)
        if (seen := (self._manifest.version(), counter)) != self._seen:
            self._forgotten = read_blocklist(self._manifest)
            self._experiment = Experiments(self._manifest).running()
            counter.advisor.news.catch_up(Journal(self._manifest))
            self._seen = seen
        return counter


class _Counter:
    """One build, ready to answer."""

    def __init__(self, advisor: "Advisor") -> None:
        from regulars.build.advice import Ask

        self.advisor, self.ask = advisor, Ask
        history = advisor.build.history
        self.about = {"currency": history.currency, "as_of": history.now.isoformat()}
        shown = history.products.table.with_columns(
            from_money(pl.col("price")).round(2), pl.coalesce("product_name", "product_id")
        )
        self._shown = shown.select(_SHOWN).to_dicts()
        self._waiting: list[tuple[Ask, asyncio.Future[Answer]]] = []
        self._request = lru_cache(1024)(self._make_request)
        advisor.load()

    def products(self, codes: list[str] | tuple[str, ...]) -> tuple[int, ...]:
        """Commas separate ids, unless they are part of one."""
        if not codes:
            return ()
        directory = self.advisor.directory
        parts = ([code] if directory.number(code) is not None else code.split(",") for code in codes)
        return directory.known_products(code for part in parts for code in part)

    def request(self, question: Question, explain: bool) -> "Request | None":
        """None if no product can pass the filters."""
        filters = (
            question.category,
            question.exclude_category,
            question.include_product,
            question.exclude_product,
        )
        return self._request(
            question.n, question.goal, question.country, question.per_category, explain, *filters
        )

    def answer(self, ask: "Ask") -> "asyncio.Future[Answer]":
        """Requests that came in together are scored together. None waits for a later one."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        self._waiting.append((ask, loop.create_future()))
        return self._waiting[-1][1]

    def items(self, answer: "Answer") -> list[dict[str, Any]]:
        items = [{"rank": rank, **self._shown[product]} for rank, product in enumerate(answer.products, 1)]
        for item, score, reason in zip(items, answer.scores, answer.reasons, strict=False):
            item["score"], item["reason"] = score, reason
        return items

    def _answer_waiting(self) -> None:
        waiting, self._waiting = [pair for pair in self._waiting if not pair[1].done()], []
        try:
            for (_, future), answer in zip(
                waiting, self.advisor.answer([ask for ask, _ in waiting]), strict=True
            ):
                future.set_result(answer)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)

    def _make_request(
        self,
        n: int,
        goal: str,
        country: str | None,
        per_category: int | None,
        explain: bool,
        *lists: tuple[str, ...],
    ) -> "Request | None":
        from regulars.ingest.countries import country_code
        from regulars.recommend.eligibility import Filters
        from regulars.recommend.lists import Request

        categories, excluded_categories, only, excluded = lists
        filters = Filters(categories, excluded_categories, self.products(only), self.products(excluded))
        self.advisor.eligibility.allowed(None, filters)  # a mistake must not fail the others in its batch
        if only and not (filters.products or categories):
            return None
        country = country_code(country) if country else None
        return Request(
            n=n, goal=goal, country=country, filters=filters, per_category=per_category, explain=explain
        )

"""The verbs that make recommendations and measure them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.audiences.consent import declined
from regulars.audiences.periods import start_of
from regulars.engine.running import running_on
from regulars.errors import RegularsError, require_choice
from regulars.shop.base import Base, Id, texts
from regulars.store.files import Files

if TYPE_CHECKING:
    from regulars.recommend.lists import ListRequest

log = logging.getLogger("regulars")

BACKTEST_DAYS = 28


class Recommending(Base):
    def recommend(
        self,
        customer: Id | None = None,
        *,
        all: bool = False,
        basket: Iterable[Id] | None = None,
        baskets: Any = None,
        product: Id | None = None,
        similar: bool = False,
        buyers: bool = False,
        with_declined: bool = False,
        n: int = 10,
        goal: str = "any",
        country: str | None = None,
        method: str | None = None,
        categories: Iterable[str] = (),
        exclude_categories: Iterable[str] = (),
        products: Iterable[Id] = (),
        exclude_products: Iterable[Id] = (),
        per_category: int | None = None,
    ) -> pl.DataFrame:
        """Ranked products with reasons. With no customer, basket or product, the list for a new visitor.

        `product` asks what goes with it; with `similar`, for alternatives; with `buyers`, for the `n`
        customers who are likeliest to buy it, among those of `country` if it is given.
        """
        service = self._advice()
        request = self._request(
            n, goal, country, categories, exclude_categories, products, exclude_products, per_category
        )
        if sum([all, baskets is not None, customer is not None or basket is not None]) > 1:
            raise RegularsError(
                "Ask for one thing: all customers, a file of baskets, or one customer or basket."
            )
        if product is not None:
            if (
                all
                or baskets is not None
                or basket is not None
                or (buyers and (similar or customer is not None))
            ):
                raise RegularsError(
                    "Ask one thing of a product: what goes with it, what is similar, or who buys it."
                )
            number = service.ids.require_merchandise(str(product))
            if buyers:
                known = self._current().portraits.select("customer_id", "country")
                known = known if with_declined else known.filter(~declined(self._current()))
                living_there = known.filter(country=request.country) if country else known
                return service.likely_buyers(number, living_there["customer_id"], request, method)
            basket, method = [product], "similar" if similar else method
        elif similar or buyers:
            raise RegularsError("--similar and --buyers need a --product.")
        if all:
            return pl.concat(self._all_lists(request, method))
        if baskets is not None:
            from regulars.ingest.baskets import read_baskets

            return service.for_baskets(read_baskets(baskets), request, method)
        return service.for_one(
            None if customer is None else str(customer), texts(basket or ()), request, method
        )

    def recommend_all(self, *, method: str | None = None, **options: Any) -> Iterator[pl.DataFrame]:
        """What `recommend(all=True)` gives, in parts, for a shop whose lists do not all fit in memory."""
        return self._all_lists(self._request(**options), method)

    def _all_lists(self, request: "ListRequest", method: str | None) -> Iterator[pl.DataFrame]:
        from regulars.serving.all_lists import write_all_lists

        service = self._advice()
        with self._folder.scratch() as scratch:
            with running_on(self._engine):
                pieces = write_all_lists(service, request, method, Files(scratch))
            yield from map(pieces.range, range(len(pieces)))

    def _request(
        self,
        n: int = 10,
        goal: str = "any",
        country: str | None = None,
        categories: Iterable[str] = (),
        exclude_categories: Iterable[str] = (),
        products: Iterable[Id] = (),
        exclude_products: Iterable[Id] = (),
        per_category: int | None = None,
    ) -> "ListRequest":
        from regulars.recommend.eligibility import Filters
        from regulars.recommend.lists import ListRequest
        from regulars.reference.countries import country_code

        ids = self._advice().ids
        filters = Filters(
            texts(categories),
            texts(exclude_categories),
            tuple(map(ids.require_merchandise, texts(products))),
            ids.require_products(texts(exclude_products)),
        )
        country = country_code(country) if country else None
        return ListRequest(n=n, goal=goal, country=country, filters=filters, per_category=per_category)

    def rules(
        self,
        layer: str = "product",
        *,
        segment: str | None = None,
        country: str | None = None,
        per: str = "order",
        crisp: bool = False,
        support: float | None = None,
        confidence: float = 0.1,
        n: int = 1000,
    ) -> pl.DataFrame:
        """What is bought together, between products or between categories. `crisp` ignores quantities."""
        from regulars.serving.rules import Rulebook

        service = self._advice()
        with self._folder.scratch() as scratch:
            return Rulebook(service, Files(scratch)).rules(
                layer=layer,
                segment=segment,
                country=country,
                per=per,
                crisp=crisp,
                support=support,
                confidence=confidence,
                n=n,
            )

    def bundles(self, n: int = 8, *, segment: str | None = None, country: str | None = None) -> pl.DataFrame:
        """Pairs of available products that the last year's orders often had together."""
        from regulars.serving.rules import Rulebook

        service = self._advice()
        with self._folder.scratch() as scratch:
            return Rulebook(service, Files(scratch)).bundles(n, segment, country)

    def evaluate(
        self,
        methods: Sequence[str] | None = None,
        *,
        protocol: str = "backtest",
        goals: Sequence[str] | None = None,
        n: int = 10,
        days: int = BACKTEST_DAYS,
        cut: date | str | None = None,
    ) -> pl.DataFrame:
        """Measure recommenders by a `backtest` on the `days` after a `cut`, or by `five-fold` or `70-30`."""
        from regulars.evaluate.backtest import EVERY_GOAL, backtest
        from regulars.evaluate.protocols import LENGTHS, run_protocol
        from regulars.recommend.methods import NAMES

        require_choice("protocol", protocol, ("backtest", *LENGTHS))
        build = self._current()
        if protocol in LENGTHS:
            grouping = build.settings.segments.changed(method=build.settings.recommend.neighbours.segments)
            segments = build.segmentation(grouping).customers
            return run_protocol(
                protocol,
                build.history,
                build.settings,
                segments,
                texts(methods or ("binary-cf", "segment-cf")),
            )
        log.info("Backtesting the recommenders.")
        with self._folder.scratch() as scratch:
            return backtest(
                build.history,
                self._batches(),
                build.settings,
                Files(scratch),
                methods=texts(methods or NAMES),
                goals=texts(goals or EVERY_GOAL),
                n=n,
                days=days,
                cut=start_of(cut).date() if cut else None,
            )

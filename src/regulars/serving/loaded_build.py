"""One build, loaded and ready to answer the storefront."""

import asyncio
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import orjson
import polars as pl

from regulars.recommend.lists import ListRequest
from regulars.schema import OTHER_IDS, from_money
from regulars.serving.batching import SCORER, Batcher
from regulars.serving.id_map import Buyer
from regulars.serving.list_cache import ListCache
from regulars.serving.overlay import View
from regulars.serving.requests import ListOptions, build_request
from regulars.serving.service import BuyerRequest, RankedList, RecommendationService

_SHOWN = ("product_id", "product_name", "price", "url", "image_url", "parent_id", "parent_name")


class LoadedBuild:
    def __init__(self, service: RecommendationService) -> None:
        self.service = service
        self._score = Batcher(service.answer, SCORER).submit
        self._find_changed = Batcher(service.overlay.find_each, None).submit
        self._cache = ListCache(None)
        history = service.snapshot.history
        self.about = {"currency": history.currency, "as_of": history.now.isoformat()}
        shown = history.products.variants.with_columns(
            from_money(pl.col("price")).round(2),
            pl.coalesce("product_name", "product_id"),
            pl.coalesce("parent_name", "parent_id"),
        )
        self._shown = shown.select(_SHOWN).to_dicts()
        self._requests = lru_cache(1024)(self._request)
        self._products = history.products.variants["product"].to_numpy()  # in order
        self._offered = lru_cache(16)(
            lambda country, placement, _: service.offered_variants(country, placement)
        )
        service.load()

    async def buyer(self, view: View) -> Buyer:
        return self.service.overlay.find_if_ready(view) or await self._find_changed(view)

    async def encoded_list(self, wanted: BuyerRequest, cache_megabytes: float) -> bytes:
        """The list's items as JSON."""
        service, cache = self.service, self._cache
        if cache.version is not (version := service.scoring_version):
            cache = self._cache = ListCache(version)
        if (encoded := cache.get(wanted)) is None:
            if not service.is_fitted(wanted.method):
                await asyncio.to_thread(service.pipeline, wanted.method)
            encoded = orjson.dumps(self.items(await self._score(wanted)))
            # orjson's buffer is larger than its text.
            cache.put(wanted, bytes(memoryview(encoded)), cache_megabytes * 1e6)
        return encoded

    def request(self, options: ListOptions) -> ListRequest:
        service = self.service
        return self._requests(
            options, (service.merchandising, service.today() if service.merchandising.rules else None)
        )

    def split(self, codes: Iterable[str]) -> tuple[str, ...]:
        """Commas separate ids, unless they are part of one."""
        is_known, parts = self.service.id_map.number, []
        for code in map(self.known_code, codes):
            parts += code.split(",") if "," in code and is_known(code) is None else [code]
        return tuple(parts)

    def known_code(self, code: str) -> str:
        """A page that cannot tell by which id the shop knows a product gives several, as in `4711|mug|Mug`."""
        if OTHER_IDS not in code:
            return code
        ids = (code, *code.split(OTHER_IDS))
        return next((id for id in ids if self.service.id_map.number(id) is not None), ids[1] or code)

    def recently_viewed(
        self, options: ListOptions, viewed: Iterable[str], besides: Iterable[str]
    ) -> list[dict[str, Any]]:
        """Newest first: those that may be offered, each as the variant that was viewed or else as another."""
        id_map, country = self.service.id_map, self.request(options).country
        offered = self._offered(country, options.placement, self.service.version())
        listed, variants = set(id_map.known_products(self.split(besides))), []
        for code in reversed(self.split(viewed)):
            if (product := id_map.merchandise(code)) is not None and product not in listed:
                listed.add(product)
                choices = (id_map.variant(code), *range(*self._products.searchsorted([product, product + 1])))
                variants += [variant for variant in choices if variant is not None and offered[variant]][:1]
        return self.items(RankedList(variants[: options.n], [], []))

    def items(self, ranked: RankedList) -> list[dict[str, Any]]:
        items = [{"rank": rank, **self._shown[variant]} for rank, variant in enumerate(ranked.variants, 1)]
        for item, score, reason in zip(items, ranked.scores, ranked.reasons, strict=False):
            item["score"], item["reason"] = score, reason
        return items

    def _request(self, options: ListOptions, version: object) -> ListRequest:
        options = options._replace(
            products=self.split(options.products), exclude_products=self.split(options.exclude_products)
        )
        request = build_request(options, self.service, ignore_unknown=True)
        # Tried now, since a mistake must not fail the others in its batch.
        self.service.eligibility.allowed_variants(None, request.filters)
        return request

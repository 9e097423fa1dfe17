"""One build, loaded and ready to answer the storefront's questions."""

from functools import lru_cache
from typing import Any

import polars as pl

from regulars.recommend.eligibility import Filters
from regulars.recommend.lists import ListRequest
from regulars.reference.countries import country_code
from regulars.schema import from_money
from regulars.serving.batching import Batcher
from regulars.serving.service import Answer, RecommendationService
from regulars.web.questions import Question

_SHOWN = ("product_id", "product_name", "price", "url", "image_url")


class LoadedBuild:
    def __init__(self, service: RecommendationService) -> None:
        self.service = service
        self.answer = Batcher(service.answer).submit
        history = service.build.history
        self.about = {"currency": history.currency, "as_of": history.now.isoformat()}
        shown = history.products.table.with_columns(
            from_money(pl.col("price")).round(2), pl.coalesce("product_name", "product_id")
        )
        self._shown = shown.select(_SHOWN).to_dicts()
        self._request = lru_cache(1024)(self._make_request)
        service.load()

    def products(self, codes: list[str] | tuple[str, ...]) -> tuple[int, ...]:
        """Commas separate ids, unless they are part of one."""
        if not codes:
            return ()
        ids = self.service.ids
        parts = ([code] if ids.number(code) is not None else code.split(",") for code in codes)
        return ids.known_products(code for part in parts for code in part)

    def request(self, question: Question, explain: bool) -> ListRequest | None:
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

    def items(self, answer: Answer) -> list[dict[str, Any]]:
        items = [{"rank": rank, **self._shown[product]} for rank, product in enumerate(answer.products, 1)]
        for item, score, reason in zip(items, answer.scores, answer.reasons, strict=False):
            item["score"], item["reason"] = score, reason
        return items

    def _make_request(
        self,
        n: int,
        goal: str,
        country: str | None,
        per_category: int | None,
        explain: bool,
        *lists: tuple[str, ...],
    ) -> ListRequest | None:
        categories, excluded_categories, only, excluded = lists
        filters = Filters(categories, excluded_categories, self.products(only), self.products(excluded))
        self.service.eligibility.allowed(None, filters)  # a mistake must not fail the others in its batch
        if only and not (filters.products or categories):
            return None
        country = country_code(country) if country else None
        return ListRequest(
            n=n, goal=goal, country=country, filters=filters, per_category=per_category, explain=explain
        )

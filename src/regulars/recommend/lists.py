"""The one path from a request to finished lists, for a live cart, a batch or a backtest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.errors import RegularsError, require_choice
from regulars.recommend.eligibility import Eligibility, Filters
from regulars.recommend.histories import (
    NO_COUNTRY,
    Floats,
    Histories,
    Ints,
    Products,
    country_number,
    country_of,
)
from regulars.recommend.interface import GOALS, CsrRows, Picks, Query, Recommender
from regulars.recommend.market import Fallback
from regulars.recommend.top_n import FROM_THE_SHELF, cut_lists
from regulars.threads import in_threads

LONGEST_LIST = 1_000
_BUYERS_AT_ONCE = 128


@dataclass(frozen=True, kw_only=True)
class ListRequest:
    n: int = 10
    goal: str = "any"
    country: str | None = None  # by default each buyer's latest
    filters: Filters = Filters()  # noqa: RUF009 (frozen)
    per_category: int | None = None
    explain: bool = True

    def __post_init__(self) -> None:
        require_choice("goal", self.goal, GOALS)
        if self.n < 1:
            raise RegularsError(f"A list has at least 1 entry, not {self.n}.")
        if self.per_category is not None and self.per_category < 1:
            raise RegularsError("The cap per category is at least 1.")


class Lists(NamedTuple):
    """One entry for each item, by row and then by rank."""

    row: Ints
    rank: Ints
    product: Products
    score: Floats
    reason: list[str]  # empty unless asked for


class _Offer(NamedTuple):
    """What may be offered in a country under some filters."""

    allowed: NDArray[np.bool_]
    shelf: Fallback
    place: Ints  # of each product on the shelf, or -1
    reason: Callable[[int], str]


class ListPipeline:
    def __init__(self, method: Recommender, eligibility: Eligibility) -> None:
        self.method = method
        self.eligibility = eligibility
        self._offer = lru_cache(256)(self._make_offer)

    def lists(
        self, histories: Histories, buyers: Ints, request: ListRequest, carts: CsrRows | None = None
    ) -> Lists:
        if request.n > LONGEST_LIST:
            raise RegularsError(f"A list has at most {LONGEST_LIST:,} products.")
        carts = CsrRows.empty(len(buyers)) if carts is None else carts
        named = country_number(request.country)
        countries = np.full(len(buyers), named) if named else histories.countries[buyers]
        if len(buyers) <= _BUYERS_AT_ONCE and len(distinct := set(countries.tolist())) <= 1:
            return self._some(histories, buyers, carts, max(distinct, default=NO_COUNTRY), request)

        def work(rows: Ints) -> Lists:
            lists = self._some(histories, buyers[rows], carts.take(rows), int(countries[rows[0]]), request)
            return lists._replace(row=rows[lists.row])

        groups = [np.flatnonzero(countries == country) for country in np.unique(countries)]
        parts = in_threads(
            work, (g[at : at + _BUYERS_AT_ONCE] for g in groups for at in range(0, len(g), _BUYERS_AT_ONCE))
        )
        row, rank, product, score = (np.concatenate([part[field] for part in parts]) for field in range(4))
        order = np.argsort(row, kind="stable")
        reasons = [reason for part in parts for reason in part.reason]
        return Lists(
            row[order],
            rank[order],
            product[order],
            score[order],
            [reasons[at] for at in order.tolist()] if reasons else [],
        )

    def _some(
        self, histories: Histories, buyers: Ints, carts: CsrRows, country: int, request: ListRequest
    ) -> Lists:
        offer = self._offer(country, request.filters)
        query = Query(
            histories,
            buyers,
            carts,
            GOALS.index(request.goal),
            request.n,
            country,
            offer.allowed,
            offer.shelf,
        )
        scores, evidence = self.method.score(query)
        row, rank, product, score, entry = cut_lists(
            scores,
            histories.lines,
            query.spans,
            carts,
            offer.allowed,
            offer.shelf,
            offer.place,
            self.method.market.categories,
            query.goal,
            request.n,
            request.per_category or 0,
        )
        if not request.explain:
            return Lists(row, rank, product, score, [])
        scored = entry != FROM_THE_SHELF
        own = iter(self.method.explain(query, Picks(row[scored], product[scored], evidence[entry[scored]])))
        reasons = [
            (next(own) if is_scored else None) or offer.reason(item)
            for item, is_scored in zip(product.tolist(), scored.tolist(), strict=True)
        ]
        return Lists(row, rank, product, score, reasons)

    def _make_offer(self, country: int, filters: Filters) -> _Offer:
        allowed = self.eligibility.allowed(country_of(country), filters)
        whole = self.method.shelf(country)
        kept = allowed[whole.product]
        shelf = Fallback(whole.product[kept], whole.score[kept])
        place = np.full(len(allowed), -1)
        place[shelf.product] = np.arange(len(shelf.product))
        return _Offer(allowed, shelf, place, cache(self.method.shelf_reasons(country)))

"""The one path from a request to lists, for a live cart, a batch or a backtest.

request → candidates → scores → adjust → top N → pin → choose the variant → explain; see `ListPipeline._run`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.errors import RegularsError, require_choice
from regulars.messages import Option
from regulars.recommend.arrays import CsrRows, Floats, Ints, Products
from regulars.recommend.eligibility import Eligibility, Filters
from regulars.recommend.histories import NO_COUNTRY, Histories, country_number, country_of
from regulars.recommend.interface import GOALS, NO_TRAILS, Batch, ListedItems, Query, Recommender
from regulars.recommend.popularity import Fallback
from regulars.recommend.steering.boosts import adjust
from regulars.recommend.steering.rules import RuleSet, Steering
from regulars.recommend.suitability import suitable_first
from regulars.recommend.top_n import Constraints, Items, Ranking, top_n
from regulars.recommend.variants import NONE_PICKED, Choice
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
    rules: RuleSet | None = None  # the merchandising rules in force
    explain: bool = True
    with_viewed: bool = False  # whether a trail's own products may be offered
    other_sizes: bool = True  # whether what is sold out in the buyer's size may come last

    def __post_init__(self) -> None:
        require_choice("goal", self.goal, GOALS)
        if self.n < 1:
            raise RegularsError(f"A list has at least 1 entry, not {self.n}. Change ", Option("n"), ".")
        if self.per_category is not None and self.per_category < 1:
            raise RegularsError("Give ", Option("per_category"), " a number of at least 1.")


class Lists(NamedTuple):
    """The items of several lists, by row and then by rank. Each field has the shape (items,)."""

    row: Ints
    rank: Ints
    product: Products
    variant: Products
    score: Floats
    reason: list[str]  # empty unless asked for


class _Candidates(NamedTuple):
    """The products that may be offered in a country under some filters."""

    allowed: NDArray[np.bool_]  # (products,)
    allowed_variants: NDArray[np.bool_]
    fallback: Fallback  # of the allowed products
    fallback_reason: Callable[[int], str]
    steering: Steering | None


class ListPipeline:
    def __init__(self, method: Recommender, eligibility: Eligibility) -> None:
        self.method = method
        self.eligibility = eligibility
        self._variants = method.variants
        self._candidates = lru_cache(256)(self._find_candidates)

    def lists(
        self,
        histories: Histories,
        buyers: Ints,
        request: ListRequest,
        carts: CsrRows | None = None,
        trails: CsrRows = NO_TRAILS,
        picked: CsrRows = NONE_PICKED,
    ) -> Lists:
        """A list for each of `buyers`, which are rows of `histories`. Threads share chunks of one country.

        `picked` has the variants that the trails and carts named.
        """
        if request.n > LONGEST_LIST:
            raise RegularsError(f"A list has at most {LONGEST_LIST:,} products.")
        carts = CsrRows.empty(len(buyers)) if carts is None else carts
        named = country_number(request.country)
        countries = np.full(len(buyers), named) if named else histories.countries[buyers]
        if len(buyers) <= _BUYERS_AT_ONCE and len(distinct := set(countries.tolist())) <= 1:
            return self._run(
                histories, buyers, carts, trails, picked, max(distinct, default=NO_COUNTRY), request
            )

        def work(rows: Ints) -> Lists:
            trail, picks = (part.take(rows) if len(part.product) else part for part in (trails, picked))
            own = carts.take(rows), trail, picks
            lists = self._run(histories, buyers[rows], *own, int(countries[rows[0]]), request)
            return lists._replace(row=rows[lists.row])

        groups = [np.flatnonzero(countries == country) for country in np.unique(countries)]
        parts = in_threads(
            work, (g[at : at + _BUYERS_AT_ONCE] for g in groups for at in range(0, len(g), _BUYERS_AT_ONCE))
        )
        row, rank, product, variant, score = (np.concatenate([part[at] for part in parts]) for at in range(5))
        order = np.argsort(row, kind="stable")
        reasons = [reason for part in parts for reason in part.reason]
        reasons = [reasons[at] for at in order.tolist()] if reasons else []
        return Lists(row[order], rank[order], product[order], variant[order], score[order], reasons)

    def _run(
        self,
        histories: Histories,
        buyers: Ints,
        carts: CsrRows,
        trails: CsrRows,
        picked: CsrRows,
        country: int,
        request: ListRequest,
    ) -> Lists:
        candidates = self._candidates(country, request.filters, request.rules)
        allowed, allowed_variants, fallback, _, steering = candidates
        goal, n = GOALS.index(request.goal), request.n
        batch = Batch.of(histories, buyers, carts)
        query = Query(batch, histories.keys, buyers, goal, n, country, allowed, fallback, trails)
        constraints = Constraints(allowed, self.method.stats.categories, goal, n, request.per_category or 0)

        scores, evidence = self.method.score(query)
        ranking = Ranking(scores, np.arange(len(scores.value)), fallback, np.zeros(len(buyers), np.float32))
        boosts = steering and steering.boosts
        in_view = CsrRows.empty(len(buyers)) if self.method.offers_alternatives else carts
        left_out = carts if request.with_viewed or not len(trails.product) else carts.joined(trails)

        def best_without(left_out: CsrRows) -> tuple[Items, Choice]:
            rest = batch._replace(carts=left_out)
            items = top_n(adjust(scores, boosts, rest, constraints) if boosts else ranking, rest, constraints)
            items = steering.place(items, ranking, in_view, rest, constraints) if steering else items
            return items, self._variants.choose(
                items.row, items.product, histories.variants, batch.spans, allowed_variants, picked
            )

        items, variants = suitable_first(best_without, left_out, constraints, fills_up=request.other_sizes)
        reasons = self._explain(items, query, evidence, candidates) if request.explain else []

        rank = np.arange(1, len(items.row) + 1) - items.row.searchsorted(items.row)
        return Lists(items.row, rank, items.product, variants, items.score, reasons)

    def _find_candidates(self, country: int, filters: Filters, rules: RuleSet | None) -> _Candidates:
        variants = self.eligibility.allowed_variants(country_of(country), filters)
        allowed = self.eligibility.products_with(variants)
        allowed = rules.without_hidden(allowed, country) if rules else allowed
        fallback, reason = self.method.fallback(country).only(allowed), self.method.fallback_reasons(country)
        return _Candidates(
            allowed, variants, fallback, cache(reason), Steering(rules, country, fallback) if rules else None
        )

    def _explain(
        self, items: Items, query: Query, evidence: NDArray[Any], candidates: _Candidates
    ) -> list[str]:
        [scored] = (items.source >= 0).nonzero()
        evidence = evidence.take(items.source[scored], axis=0)
        listed = ListedItems(items.row[scored], items.product[scored], evidence)
        own, steering = iter(self.method.explain(query, listed)), candidates.steering
        entries = list(zip(items.product.tolist(), items.source.tolist(), strict=True))
        reasons = [
            (next(own) if source >= 0 else None) or candidates.fallback_reason(product)
            for product, source in entries
        ]
        return steering.reasons(entries, reasons) if steering else reasons

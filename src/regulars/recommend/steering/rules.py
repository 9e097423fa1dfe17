"""Rules by product number, and all that is worked out from them once for each country."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Ints, Products
from regulars.recommend.histories import country_of
from regulars.recommend.interface import AGAIN, Batch
from regulars.recommend.popularity import Fallback
from regulars.recommend.steering.boosts import BURIED, Boosts
from regulars.recommend.steering.placing import place
from regulars.recommend.steering.reserving import Reservation, Tastes
from regulars.recommend.top_n import PLACED, Constraints, Items, Ranking, top_n
from regulars.store.database.storefront.merchandising import BOOST, BURY, HIDE, PIN, RESERVE, Rule


@dataclass(frozen=True, eq=False)
class ResolvedRule:
    rule: Rule
    products: Products  # in the order in which they were picked, or else the newest first
    goes_with: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class RuleSet:
    """The rules in force for one placement and day. It is compared by identity, which takes no time."""

    rules: tuple[ResolvedRule, ...]
    tastes: Tastes | None = None  # if a rule reserves places

    def in_country(self, country: int) -> list[ResolvedRule]:
        code = country_of(country)
        return [found for found in self.rules if not found.rule.countries or code in found.rule.countries]

    def without_hidden(self, allowed: NDArray[np.bool_], country: int) -> NDArray[np.bool_]:
        allowed = allowed.copy()
        for found in self.in_country(country):
            if found.rule.action == HIDE:
                allowed[found.products] = False
        return allowed


class Steering:
    """`fallback` has just the products that may be offered. A rule's items have the source `PLACED - number`."""

    def __init__(self, rules: RuleSet, country: int, fallback: Fallback) -> None:
        self._rules, self._fallback = rules.in_country(country), fallback
        factors, is_buried = np.ones(len(fallback.position)), np.zeros(len(fallback.position), bool)
        self._notes: dict[int, str] = {}
        self._placed_by = [
            f"{'pinned' if found.rule.action == PIN else 'given a place'} by the rule “{found.rule.name}”"
            for found in self._rules
        ]
        self._pins: list[int] = []
        self._companions: defaultdict[int, list[int]] = defaultdict(list)
        for number, found in enumerate(self._rules):
            rule, products = found.rule, found.products
            if rule.action == BOOST:
                factors[products] *= rule.factor or 1
                self._note(products, "boosted" if (rule.factor or 1) >= 1 else "lowered", rule)
            elif rule.action == BURY:
                is_buried[products] = True
                self._note(products, "buried", rule)
            elif rule.action == PIN and not rule.goes_with:
                self._pins.append(number)
            for product in found.goes_with:
                self._companions[product].append(number)
        factors[is_buried] = BURIED
        self.boosts = Boosts.of(factors, fallback) if self._notes else None
        is_open = (fallback.position >= 0) & ~is_buried
        self._reservations = [
            Reservation(products, found.rule.share or 0, rules.tastes, PLACED - number)
            for number, found in enumerate(self._rules)
            if found.rule.action == RESERVE
            and rules.tastes
            and len(products := found.products[is_open[found.products]])
        ]
        self._pinnable = lru_cache(256)(self._find_pinnable)

    def place(
        self, items: Items, ranking: Ranking, carts: CsrRows, batch: Batch, constraints: Constraints
    ) -> Items:
        """`ranking` is the recommender's own. `carts` has the products whose companions are wanted."""
        rows_of: defaultdict[int, set[int]] = defaultdict(set)
        if self._companions and len(carts.product):
            for row, product in zip(carts.entry_rows().tolist(), carts.product.tolist(), strict=True):
                for number in self._companions.get(product, ()):
                    rows_of[number].add(row)
        pinned = [
            self._pinned(number, np.array(sorted(rows_of[number])), ranking, batch, constraints)
            for number in sorted(rows_of)
        ]
        pinned += [self._pinned(number, None, ranking, batch, constraints) for number in self._pins]
        reservations = () if constraints.goal == AGAIN else self._reservations
        return place(
            pinned, [one.items(batch, constraints.n) for one in reservations], items, batch, constraints
        )

    def reasons(self, entries: list[tuple[int, int]], usual: list[str]) -> list[str]:
        """For each product and source."""
        notes, placed = self._notes, self._placed_by
        return [
            reason + notes.get(product, "") if source > PLACED else placed[PLACED - source]
            for (product, source), reason in zip(entries, usual, strict=True)
        ]

    def _note(self, products: Products, done: str, rule: Rule) -> None:
        note = f"; {done} by the rule “{rule.name}”"
        for product in products.tolist():
            self._notes[product] = self._notes.get(product, "") + note

    def _pinned(
        self, number: int, rows: Ints | None, ranking: Ranking, batch: Batch, constraints: Constraints
    ) -> Items:
        """The top of each list among the rule's products: as they were picked, or else the best for the buyer."""
        rule, (allowed, fallback) = self._rules[number].rule, self._pinnable(number)
        scores, source, _, ceilings = ranking
        if rows is not None and len(rows) < len(batch.spans):
            batch = batch._replace(spans=batch.spans[rows], carts=batch.carts.take(rows))
            scores = scores.take(rows)
        if rule.products:
            scores = CsrRows.empty(len(batch.spans))
        among = Constraints(
            allowed, *constraints[1:3], rule.places or constraints.n, constraints.per_category
        )
        row, product, score, source = top_n(Ranking(scores, source, fallback, ceilings), batch, among)
        source[:] = PLACED - number
        return Items(row if rows is None else rows[row], product, score, source)

    def _find_pinnable(self, number: int) -> tuple[NDArray[np.bool_], Fallback]:
        found, position = self._rules[number], self._fallback.position
        order = np.zeros(len(position))
        order[found.products] = np.arange(len(found.products), 0, -1)
        allowed = (order > 0) & (position >= 0)
        return allowed, (Fallback.of(order) if found.rule.products else self._fallback).only(allowed)

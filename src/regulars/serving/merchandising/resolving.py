"""Finds the products that rules mean, and the rules that are in force."""

import logging
from collections.abc import Iterable
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from regulars.conditions.evaluation import ConditionInputs, matches
from regulars.conditions.parsing import parse
from regulars.conditions.tree import quoted
from regulars.errors import NotFoundError, RegularsError, did_you_mean
from regulars.identity.ids import find_product
from regulars.recommend.arrays import Products
from regulars.recommend.interface import Training
from regulars.recommend.steering.reserving import Tastes, sample_of
from regulars.recommend.steering.rules import ResolvedRule, RuleSet
from regulars.recommend.tfidf import tfidf_vectors
from regulars.serving.merchandising.product_table import product_table
from regulars.store.database.storefront.merchandising import RESERVE, Rule, rule_key

log = logging.getLogger("regulars")


class Resolver:
    """For the products of one build, or of a backtest's cut."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self.table = lru_cache(2)(self._table)
        self.meeting = lru_cache(1024)(self._meeting)

    def rule_set(self, rules: Iterable[Rule], today: date) -> RuleSet | None:
        """A rule whose condition cannot be worked out is left out, so that lists go on."""
        found = []
        for rule in rules:
            try:
                found.append(ResolvedRule(rule, self.products(rule, today), self._numbers(rule.goes_with)))
            except RegularsError as error:
                log.warning("The rule “%s” is left out. %s", rule.name, error)
        reserves = any(one.rule.action == RESERVE for one in found)
        return RuleSet(tuple(found), self._tastes if reserves else None) if found else None

    def products(self, rule: Rule, today: date) -> Products:
        return (
            self.meeting(rule.where, today)
            if rule.where
            else np.array(self._numbers(rule.products), np.int32)
        )

    def _table(self, today: date) -> pl.DataFrame:
        history = self._training.history
        return product_table(self._training.stats, history.first, history.now, today)

    def _meeting(self, where: str, today: date) -> Products:
        """The newest first."""
        table, tree = self.table(today), parse(where)
        for name in sorted(tree.columns() - set(table.columns)):
            advice = did_you_mean(name, table.columns) or " Text goes between single quotes."
            raise RegularsError(
                f"Products have no column {name[:60]!r}.{advice} They have: {', '.join(table.columns)}."
            )
        patterns = {node.operands[1].span for node in tree.walk() if node.kind in ("like", "ilike")}
        for text, subjects in sorted(tree.texts(), key=lambda found: found[0].span, reverse=True):
            start, stop = text.span
            if subjects == {"product_id"} and text.span not in patterns:
                for number in self._numbers([str(text.value)]):  # a variant's id stands for its product
                    where = where[: start - 1] + quoted(table["product_id"][number]) + where[stop + 1 :]
        [products] = matches(where, ConditionInputs(table)).to_numpy().nonzero()
        return products[table["days_on_sale"].to_numpy()[products].argsort(kind="stable")].astype(np.int32)

    def _numbers(self, codes: Iterable[str]) -> tuple[int, ...]:
        """A product that the shop no longer has is passed over."""
        found = (find_product(code, self._number_of) for code in codes)
        return tuple(dict.fromkeys(number for number in found if number is not None))

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return dict(self._training.stats.catalogue.codes.select("product_id", "product").drop_nulls().rows())

    @cached_property
    def _tastes(self) -> Tastes:
        training = self._training
        shards = map(training.histories, range(training.history.shards))
        return Tastes(tfidf_vectors(training.stats.products), sample_of(shards))


class Merchandising:
    """One version of the shop's rules."""

    def __init__(self, rules: tuple[Rule, ...], resolver: Resolver) -> None:
        self.rules, self._resolver = rules, resolver
        self._by_key = {rule_key(rule.name): rule for rule in rules}
        self.in_force = lru_cache(64)(self._in_force)

    def find(self, name: str) -> Rule | None:
        return self._by_key.get(rule_key(name))

    def require(self, name: str) -> Rule:
        if rule := self.find(name):
            return rule
        suggestion = did_you_mean(name, (rule.name for rule in self.rules))
        raise NotFoundError(f"There is no merchandising rule {name[:80]!r}.{suggestion}")

    def _in_force(
        self, placement: str | None, today: date, on: tuple[str, ...] = (), off: tuple[str, ...] = ()
    ) -> RuleSet | None:
        """`on` and `off` overrule the named rules' switches, but not their placements or days."""
        switches = dict.fromkeys(map(rule_key, on), True) | dict.fromkeys(map(rule_key, off), False)
        rules = (rule for key, rule in self._by_key.items() if switches.get(key, rule.on))
        return self._resolver.rule_set(
            (rule for rule in rules if rule.holds_for(placement) and rule.holds_on(today)), today
        )

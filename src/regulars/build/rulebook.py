"""The rules of a build, for the shop, a segment or a country."""

import logging
from functools import cached_property

import numpy as np
import polars as pl

from regulars.build.advice import Advisor
from regulars.errors import RegularsError, require_choice
from regulars.ingest.countries import country_code
from regulars.recommend.associations.groups import group_names, product_groups
from regulars.recommend.associations.layers import mine_layer
from regulars.recommend.associations.listing import bundles, rule_table
from regulars.recommend.eligibility import Filters
from regulars.recommend.histories import Histories, Ints
from regulars.recommend.interface import Training
from regulars.recommend.sample import sample_buyers
from regulars.schema import from_money

log = logging.getLogger("regulars")


class Rulebook:
    def __init__(self, advisor: Advisor) -> None:
        self._build = advisor.build
        self._training = advisor.training
        self._market = advisor.market
        self._eligibility = advisor.eligibility

    def rules(
        self,
        *,
        layer: str,
        segment: str | None,
        country: str | None,
        per: str,
        crisp: bool,
        support: float | None,
        confidence: float,
        n: int,
    ) -> pl.DataFrame:
        require_choice("layer", layer, ("product", "category"))
        require_choice("kind of transaction", per, ("order", "customer"))
        if not (0 < (1 if support is None else support) <= 1 and 0 <= confidence <= 1 and n > 0):
            raise RegularsError("Support and confidence are shares such as 0.01, and -n is at least 1.")
        histories, products = self._histories(segment, country), self._market.products
        names, ids = self._market.names, products["product_id"].to_list()
        things = np.arange(products.height, dtype=np.int32)
        if layer == "category":
            groups = product_groups(self._everyone, self._market)
            things, names = np.where(groups > 0, groups, -1), group_names(groups, self._market)
            ids = names
        mined = mine_layer(
            histories,
            _standing(histories),
            things,
            per_customer=per == "customer",
            crisp=crisp,
            support=support,
            confidence=confidence,
        )
        found, share = len(mined.rules.support), mined.support
        log.info(
            "%s rules from %s %ss, at a support of %.3g%%. %s",
            f"{found:,}",
            f"{mined.transactions:,}",
            per,
            100 * share,
            mined.note or "",
        )
        return rule_table(mined, names, ids, n)

    def bundles(self, n: int, segment: str | None, country: str | None) -> pl.DataFrame:
        market, histories = self._market, self._histories(segment, country)
        lines = _standing(histories)
        lines = lines[histories.lines.day[lines] > market.now - 365]
        mined = mine_layer(histories, lines, np.arange(market.products.height, dtype=np.int32), crisp=True)
        rules = rule_table(mined, market.names, market.products["product_id"].to_list(), 2_000)
        offered = market.products.select(
            "product_id", from_money(pl.col("price")), name=pl.Series(market.names)
        )
        eligibility = self._eligibility
        allowed = (
            eligibility.allowed(country_code(country), Filters()) if country else eligibility.available()
        )
        return bundles(rules, mined.transactions, offered.filter(allowed), n)

    @cached_property
    def _everyone(self) -> Histories:
        return sample_buyers(self._training.shards)

    def _histories(self, segment: str | None, country: str | None) -> Histories:
        keep = []
        if segment is not None:
            self._build.require_customers()
            require_choice("segment", segment, self._build.choices["segment"])
            members = self._build.segmentation().customers.filter(segment=segment)["customer_id"]
            keep.append(pl.col("customer_id").is_in(members.cast(pl.Categorical).implode()))
        if country is not None:
            keep.append(pl.col("country") == country_code(country))
        if not keep:
            return self._everyone
        return sample_buyers(
            Training(self._build.history.with_sales(pl.all_horizontal(keep)), self._build.settings).shards
        )


def _standing(histories: Histories) -> Ints:
    return np.flatnonzero(np.isinf(histories.lines.undone))

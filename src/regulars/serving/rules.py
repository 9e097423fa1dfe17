"""The rules of a build, for the shop, a segment or a country."""

import logging

import numpy as np
import polars as pl

from regulars.errors import RegularsError, require_choice
from regulars.recommend.associations.groups import group_names, shop_groups
from regulars.recommend.associations.layers import Buyers, mine_layer
from regulars.recommend.associations.listing import bundles, rule_table
from regulars.recommend.eligibility import Filters
from regulars.recommend.histories import customer_keys
from regulars.recommend.interface import Training
from regulars.reference.countries import country_code
from regulars.schema import from_money
from regulars.serving.service import RecommendationService
from regulars.store.files import Files

log = logging.getLogger("regulars")


class Rulebook:
    def __init__(self, service: RecommendationService, scratch: Files) -> None:
        self._scratch = scratch
        self._build = service.build
        self._training = service.training
        self._market = service.market
        self._eligibility = service.eligibility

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
        buyers, products = self._buyers(segment, country), self._market.products
        names, ids = self._market.names, products["product_id"].to_list()
        things = np.arange(products.height, dtype=np.int32)
        if layer == "category":
            groups = shop_groups(self._training)
            things, names = np.where(groups > 0, groups, -1), group_names(groups, self._market)
            ids = names
        mined = mine_layer(
            buyers,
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
        market = self._market
        products = np.arange(market.products.height, dtype=np.int32)
        mined = mine_layer(self._buyers(segment, country), products, after=market.now - 365, crisp=True)
        rules = rule_table(mined, market.names, market.products["product_id"].to_list(), 2_000)
        offered = market.products.select(
            "product_id", from_money(pl.col("price")), name=pl.Series(market.names)
        )
        eligibility = self._eligibility
        allowed = (
            eligibility.allowed(country_code(country), Filters()) if country else eligibility.available()
        )
        return bundles(rules, mined.transactions, offered.filter(allowed), n)

    def _buyers(self, segment: str | None, country: str | None) -> Buyers:
        build, training = self._build, self._training
        if country is not None:
            history = build.history.with_sales(pl.col("country") == country_code(country))
            training = Training.stored_in(self._scratch, history, build.settings)
        if segment is None:
            return Buyers.of(training)
        build.require_customers()
        require_choice("segment", segment, build.choices["segment"])
        members = (
            build.segmentation().customers.lazy().filter(segment=segment).select("customer_id").collect()
        )
        return Buyers.of(training).among(customer_keys(members.to_series().to_list()))

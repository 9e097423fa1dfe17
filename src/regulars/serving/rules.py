"""The rules of a build, for the shop, a segment or a country."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import polars as pl

from regulars.errors import RegularsError, require_choice
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.associations.groups import group_names, shop_groups
from regulars.recommend.associations.layers import BuyerShards, mine_layer
from regulars.recommend.associations.listing import bundles, rule_table
from regulars.recommend.histories import customer_keys
from regulars.recommend.interface import Training
from regulars.reference.countries import country_code
from regulars.schema import from_money
from regulars.serving.service import RecommendationService, service_of
from regulars.store.files import Files

log = logging.getLogger("regulars")


def rules(
    snapshot: Snapshot,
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
    service = service_of(snapshot)
    require_choice("layer", layer, ("product", "category"))
    require_choice("kind of transaction", per, ("order", "customer"))
    if support is not None and not 0 < support <= 1:
        raise RegularsError("Give ", Option("support"), " a share above 0 and up to 1, such as 0.01.")
    if not 0 <= confidence <= 1:
        raise RegularsError("Give ", Option("confidence"), " a share from 0 to 1, such as 0.1.")
    if n < 1:
        raise RegularsError("Give ", Option("n"), " a number of at least 1.")
    stats = service.stats
    names, ids = stats.names, stats.products["product_id"].to_list()
    items = np.arange(stats.products.height, dtype=np.int32)
    if layer == "category":
        groups = shop_groups(service.training)
        items, names = np.where(groups > 0, groups, -1), group_names(groups, stats)
        ids = names
    with _buyers(service, segment, country) as buyers:
        mined = mine_layer(
            buyers, items, per_customer=per == "customer", crisp=crisp, support=support, confidence=confidence
        )
    found = f"{len(mined.rules.support):,} rules from {mined.transactions:,} {per}s"
    log.info("%s, at a support of %.3g%%. %s", found, 100 * mined.support, mined.note or "")
    return rule_table(mined, names, ids, n)


def offered_bundles(
    snapshot: Snapshot, n: int = 8, segment: str | None = None, country: str | None = None
) -> pl.DataFrame:
    service = service_of(snapshot)
    stats = service.stats
    with _buyers(service, segment, country) as buyers:
        products = np.arange(stats.products.height, dtype=np.int32)
        mined = mine_layer(buyers, products, after=stats.now - 365, crisp=True, max_length=2)
    found = rule_table(mined, stats.names, stats.products["product_id"].to_list(), 2_000)
    allowed = service.offered_variants(country_code(country) if country else None, None)
    variants = stats.catalogue.variants.with_columns(orders=stats.state["variant_orders"]).filter(allowed)
    best_sellers = variants.sort("orders", descending=True, maintain_order=True).unique(
        "product", keep="first"
    )
    offered = best_sellers.select(
        from_money(pl.col("price")), product_id="parent_id", name=pl.coalesce("parent_name", "parent_id")
    )
    return bundles(found, mined.transactions, offered, n)


@contextmanager
def _buyers(
    service: RecommendationService, segment: str | None, country: str | None
) -> Iterator[BuyerShards]:
    snapshot, training = service.snapshot, service.training
    with ExitStack() as stack:
        if country is not None:
            history = snapshot.history.with_sales(pl.col("country") == country_code(country))
            scratch = Files(stack.enter_context(snapshot.folder.scratch()))
            training = Training.stored_in(scratch, history, snapshot.settings)
        buyers = BuyerShards.of(training)
        if segment is not None:
            snapshot.require_customers()
            require_choice("segment", segment, snapshot.choices["segment"])
            members = snapshot.portraits.select(pl.col("customer_id").filter(segment=segment)).to_series()
            buyers = buyers.among(customer_keys(members.to_list()))
        yield buyers

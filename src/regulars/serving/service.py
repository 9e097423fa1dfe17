"""Lists from a snapshot and newer postings, in the shop's own ids."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.customers.rfmq import rfmq_sample
from regulars.customers.segmentation import Segmentation
from regulars.engine.shards import shard_hash
from regulars.errors import RegularsError
from regulars.messages import Setting, some_of
from regulars.pipeline.snapshot import RECOMMENDER_STATE, Snapshot, open_training
from regulars.recommend.arrays import CsrRows, Doubles, Floats, Ints
from regulars.recommend.eligibility import Eligibility, Filters
from regulars.recommend.histories import Histories, country_number, customer_keys, history_in, stacked
from regulars.recommend.interest import interest
from regulars.recommend.interface import NO_TRAILS
from regulars.recommend.lists import ListPipeline, ListRequest, Lists
from regulars.recommend.methods import method_named
from regulars.recommend.popularity import Fresh
from regulars.recommend.variants import NONE_PICKED
from regulars.serving.id_map import Buyer, IdMap
from regulars.serving.merchandising.resolving import Merchandising, Resolver
from regulars.serving.overlay import LiveOverlay, View
from regulars.serving.trends import LiveTrends
from regulars.store.database.storefront.journal import Journal
from regulars.store.database.storefront.merchandising import (
    BOOST,
    HOME,
    PIN,
    PLACEMENTS,
    RESERVE,
    Rule,
    RuleStore,
)
from regulars.store.imports import StoredImports
from regulars.store.settings import Restriction

log = logging.getLogger("regulars")


class BuyerRequest(NamedTuple):
    buyer: Buyer
    cart: tuple[int, ...]
    request: ListRequest
    method: str | None
    trail: tuple[int, ...] = ()
    picked: tuple[int, ...] = ()  # the variants that the trail and the cart named


class RankedList(NamedTuple):
    variants: list[int]
    scores: list[float]
    reasons: list[str]


def service_of(snapshot: Snapshot, *, follow_trends: bool = True) -> "RecommendationService":
    """The snapshot's service, with today's postings, restrictions and merchandising rules."""
    service = snapshot.cached("service", lambda: RecommendationService(snapshot))
    snapshot.cached("service refreshed", service.refresh, version=snapshot.folder.stamp())
    if follow_trends:
        snapshot.cached("trends followed", service.follow_trends, version=snapshot.folder.stamp())
    return service


class RecommendationService:
    def __init__(self, snapshot: Snapshot, stored: StoredImports | None = None) -> None:
        if not snapshot.info.history.products:
            raise RegularsError("The orders name no products, so there is nothing to recommend.")
        if not snapshot.recommends:
            raise RegularsError(
                "Recommendations are off. Turn them on under ", Setting("[recommend]", 'method = "auto"'), "."
            )
        self.snapshot = snapshot
        self.training = open_training(snapshot.files, snapshot.history, snapshot.settings)
        self.stats = self.training.stats
        self.id_map = IdMap(snapshot)
        self._stored = stored or snapshot.imports()
        self.overlay = LiveOverlay(snapshot, self.id_map, self._stored)
        self._trends = LiveTrends(snapshot, self.id_map, self.overlay.excluded_keys)
        self._fresh: Fresh | None = None
        self._newest_stats = self.stats
        self.eligibility = Eligibility(self.stats, [])
        self._eligibility_from: tuple[list[Restriction], dict[int, bool]] = [], {}
        self.scoring_version = object()  # a new one after each change of stock, borders or trends
        self.resolver = Resolver(self.training)
        self.merchandising = Merchandising((), self.resolver)
        self._rule_store, self._clock = RuleStore(snapshot.folder.manifest), snapshot.settings.clock
        self._pipelines: dict[str, ListPipeline] = {}
        self._fitting, self._restricting, self._counting = (threading.Lock() for _ in range(3))

    def __getstate__(self) -> tuple[Any, ...]:
        """A cluster's worker is sent only what the build lacks."""
        own = self.snapshot.settings.recommend.method
        fitted = {name: pipeline.method.state for name, pipeline in self._pipelines.items() if name != own}
        live = self.overlay.postings(), self._eligibility_from[0], self.merchandising.rules, self._clock
        return self.snapshot, self._stored, live, fitted, self._fresh

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        snapshot, stored, (postings, restrictions, rules, clock), fitted, fresh = state
        RecommendationService.__init__(self, snapshot, stored)
        self.overlay.restore(postings)
        self._restrict(restrictions)
        self._follow(fresh)
        self.merchandising, self._clock = Merchandising(rules, self.resolver), clock
        for name, arrays in fitted.items():
            self._pipelines[name] = ListPipeline(method_named(name)(arrays, self.stats), self.eligibility)

    def refresh(self) -> None:
        self.catch_up()
        settings = self.snapshot.folder.settings()
        self._clock = settings.clock
        self._restrict(settings.restrictions)

    def follow_trends(self) -> None:
        """Counts what was sold and viewed since the build. Each change costs the next lists their caches."""
        with self._counting:
            self._follow(self._trends.count(Journal(self.snapshot.folder.manifest)))

    def _follow(self, fresh: Fresh | None) -> None:
        if fresh is not self._fresh:
            self._fresh, self._newest_stats = fresh, self.stats.with_fresh(fresh) if fresh else self.stats
            self.scoring_version = object()

    def today(self) -> date:
        return self._clock().date()

    def version(self) -> object:
        """Changes with what may be offered, and with the rules in force."""
        return self.eligibility, self.merchandising, self.today()

    def offered_variants(self, country: str | None, placement: str | None) -> NDArray[np.bool_]:
        """Those that are eligible and not hidden. Without a placement, only rules for all placements count."""
        allowed = self.eligibility.allowed_variants(country, Filters())
        if rules := self.merchandising.in_force(placement, self.today()):
            shown = rules.without_hidden(self.eligibility.products_with(allowed), country_number(country))
            allowed &= shown[self.stats.catalogue.variants["product"].to_numpy()]
        return allowed

    def resolve_rules(self) -> None:
        """Does now what the first list after a change of rules, or after midnight, would have to."""
        for placement in PLACEMENTS:
            self.merchandising.in_force(placement, self.today(), (), ())

    def catch_up(self) -> None:
        """Takes in what was posted since the last call, and changes to the rules."""
        self.overlay.catch_up(Journal(self.snapshot.folder.manifest))
        self._restrict(None)
        with self._restricting:
            if (rules := self._rule_store.rules()) is not self.merchandising.rules:
                self.merchandising = Merchandising(rules, self.resolver)

    def _restrict(self, restrictions: list[Restriction] | None) -> None:
        """None keeps the restrictions. Faulty ones raise an error, and leave the earlier ones in force."""
        with self._restricting:
            inputs = self._eligibility_from[0] if restrictions is None else restrictions, self.overlay.stock
            if inputs != self._eligibility_from:
                self.eligibility, self._eligibility_from = Eligibility(self.stats, *inputs), inputs
                self.scoring_version = object()

    def for_one(
        self,
        customer: str | None,
        basket: Sequence[str],
        request: ListRequest,
        method: str | None,
        viewed: Sequence[str] = (),
    ) -> pl.DataFrame:
        """One list: for a customer, for a basket, for both, or for a visitor of whom nothing is known."""
        buyer = self.id_map.visitor if customer is None else self.overlay.find(self.overlay.view_of(customer))
        if customer is not None and not buyer.is_known:
            log.info("Customer %r is not known, so the list is the one for a new visitor.", customer)
        self._note_unknown([code for code in basket if self.id_map.number(code) is None], "in the basket")
        self._note_unknown([code for code in viewed if self.id_map.number(code) is None], "among the viewed")
        cart, trail = self.id_map.known_products(basket), self.id_map.trail(viewed)
        picked = self.id_map.picked([*viewed, *basket])
        [answer] = self.answer([BuyerRequest(buyer, cart, request, method, trail, picked)])
        shown = [self._shown_rows[variant] for variant in answer.variants]
        ids, names, parents = zip(*shown, strict=True) if shown else ((), (), ())
        columns = [
            pl.Series("customer_id", [buyer.id if buyer.is_known else customer] * len(shown), pl.String),
            pl.Series("rank", np.arange(1, len(shown) + 1)),
            pl.Series("product_id", ids, pl.String),
            pl.Series("product_name", names, pl.String),
            pl.Series("score", answer.scores, pl.Float64),
            pl.Series("reason", answer.reasons, pl.String),
            pl.Series("parent_id", parents, pl.String),
        ]
        return pl.DataFrame(columns)

    def answer(self, wanted: Sequence[BuyerRequest]) -> list[RankedList]:
        """Requests that differ only in the buyer, cart and trail are scored together, which is much faster."""
        groups: defaultdict[object, list[int]] = defaultdict(list)
        for position, (buyer, _, request, method, _, _) in enumerate(wanted):
            country = request.country or buyer.histories.countries[buyer.row]
            groups[buyer.revision > 0 or id(buyer.histories), country, request, method].append(position)
        answers = {}
        for positions in groups.values():
            alike = [wanted[position] for position in positions]
            request, method = alike[0].request, alike[0].method
            histories, rows = _together([one.buyer for one in alike])
            carts, viewed = CsrRows.listing([one.cart for one in alike]), [one.trail for one in alike]
            trails = CsrRows.listing(viewed) if any(viewed) else NO_TRAILS
            picks = [one.picked for one in alike]
            picked = CsrRows.listing(picks) if any(picks) else NONE_PICKED
            lists = self.pipeline(method).lists(histories, rows, request, carts, trails, picked)
            variants, scores = lists.variant.tolist(), _rounded(lists.score).tolist()
            starts = lists.row.searchsorted(np.arange(len(alike) + 1)).tolist()
            for position, (start, stop) in zip(positions, pairwise(starts), strict=True):
                answers[position] = RankedList(
                    variants[start:stop], scores[start:stop], lists.reason[start:stop]
                )
        return [answers[position] for position in range(len(wanted))]

    def load(self) -> None:
        """Open and compile all that a list needs. Lists can then be made even if the build is deleted."""
        for shard in range(self.snapshot.info.history.shards):
            self.id_map.histories(shard)
        self.overlay.load()
        for method in (None, "similar"):
            self.answer([BuyerRequest(self.id_map.visitor, (0,), ListRequest(), method, (0,))])
        first = (self.stats.products["product_id"][0],)
        rules = [Rule(action, action, products=first, factor=2, share=1) for action in (PIN, BOOST, RESERVE)]
        steered = ListRequest(rules=self.resolver.rule_set(rules, self.today()))
        self.answer([BuyerRequest(self.id_map.visitor, (), steered, None)])

    def is_fitted(self, method: str | None) -> bool:
        return (method or self.snapshot.settings.recommend.method) in self._pipelines

    def pipeline(self, method: str | None) -> ListPipeline:
        """The build holds the shop's own method. Another is fitted when it is first asked for."""
        own = self.snapshot.settings.recommend.method
        name = method or own
        if name not in self._pipelines:
            kind = method_named(name)
            with self._fitting:
                if name not in self._pipelines:
                    state = (
                        self.snapshot.files.arrays(RECOMMENDER_STATE)
                        if name == own
                        else self.training.fit(kind)
                    )
                    self._pipelines[name] = ListPipeline(kind(state, self.stats), self.eligibility)
        found, stats = self._pipelines[name], self._newest_stats
        if found.eligibility is not self.eligibility or found.method.stats is not stats:
            newest = found.method if found.method.stats is stats else found.method.following(stats)
            found = self._pipelines[name] = ListPipeline(newest, self.eligibility)
        return found

    def for_customers(self, ids: pl.Series, request: ListRequest, method: str | None) -> pl.DataFrame:
        customers = self.snapshot.posted.customers.of_keys(ids)
        return self._many(ids.alias("customer_id"), customers, request, method)

    def for_baskets(self, lines: pl.DataFrame, request: ListRequest, method: str | None) -> pl.DataFrame:
        """`lines` has `basket_id, product_id` and `customer_id`, which may be null."""
        labels, customers, carts, picked = self._grouped(lines, "basket_id", "in the basket", repeats=False)
        return self._many(labels, customers, request, method, carts=carts, picked=picked)

    def for_sessions(self, lines: pl.DataFrame, request: ListRequest, method: str | None) -> pl.DataFrame:
        """Likewise with `session_id`, and each session's products oldest first."""
        labels, customers, trails, picked = self._grouped(
            lines, "session_id", "among the viewed", repeats=True
        )
        return self._many(labels, customers, request, method, trails=trails, picked=picked)

    def _grouped(
        self, lines: pl.DataFrame, by: str, where: str, *, repeats: bool
    ) -> tuple[pl.Series, pl.Series, CsrRows, CsrRows]:
        """Each group's label, customer, known products and variants."""
        codes = lines["product_id"].drop_nulls().unique(maintain_order=True).to_list()
        self._note_unknown([code for code in codes if self.id_map.number(code) is None], where)
        product, variant = (
            pl.col("product_id").replace_strict(
                codes, pl.Series(map(find, codes), dtype=pl.Int32), default=None
            )
            for find in (self.id_map.merchandise, self.id_map.variant)
        )
        known = pl.col("product").drop_nulls()
        groups = (
            lines.with_columns(product=product, variant=variant)
            .group_by(by, maintain_order=True)
            .agg(
                pl.col("customer_id").first(ignore_nulls=True),
                known if repeats else known.unique(maintain_order=True),
                pl.col("variant").drop_nulls(),
            )
        )
        customers = self.snapshot.posted.customers.of_names(groups["customer_id"])
        return groups[by], customers, _as_rows(groups["product"]), _as_rows(groups["variant"])

    def samples(self, segmentation: Segmentation) -> pl.DataFrame:
        """Short lists for the middle spender of each segment, or a visitor's list if there are no customers."""
        request = ListRequest(n=5, rules=self.merchandising.in_force(HOME, self.today()))
        if not segmentation.segments:
            return self.for_one(None, (), request, None).with_columns(segment=pl.lit(None, pl.String))
        some = rfmq_sample(segmentation.customers).select("segment", "monetary", "customer_id")
        by_spend = some.sort("monetary", "customer_id").group_by("segment")
        typical = by_spend.agg(pl.col("customer_id").get(pl.len() // 2))
        typical = segmentation.summary().select("segment").join(typical, on="segment", maintain_order="left")
        lists = self.for_customers(typical["customer_id"], request, None)
        lists = lists.join(
            self.stats.catalogue.variants.select("product_id", "category"),
            on="product_id",
            maintain_order="left",
        )
        return lists.join(typical, on="customer_id", maintain_order="left")

    def likely_buyers(self, ids: pl.Series, request: ListRequest, method: str | None) -> pl.DataFrame:
        """The best `request.n` of these customers, among those to whom a product of the request may be offered."""
        offers = self.for_customers(ids, replace(request, n=1, rules=None, other_sizes=False), method)
        return self.likeliest_first(offers).head(request.n).with_columns(rank=pl.int_range(1, pl.len() + 1))

    def likeliest_first(self, offers: pl.DataFrame) -> pl.DataFrame:
        """Each customer's best offer, by score. A product that has not sold yet may score alike for everyone."""
        best = offers.sort("score", descending=True, maintain_order=True).unique("customer_id", keep="first")
        numbers = self.stats.catalogue.variants.select(pl.col("product_id").cast(pl.String), "product")
        products = best.join(numbers, on="product_id", how="left", maintain_order="left")[
            "product"
        ].to_numpy()
        interests = np.zeros(best.height)
        for histories, buyers, rows in self.histories_of(best["customer_id"]):
            interests[rows] = interest(histories, buyers, products[rows], self.stats)
        return best.sort("score", pl.lit(interests), "customer_id", descending=[True, True, False])

    def histories_of(self, customers: pl.Series) -> Iterator[tuple[Histories, Ints, Ints]]:
        """Today's histories in groups, each with some customers' rows in it and their positions in `customers`."""
        ids = customers.cast(pl.String).fill_null("")
        keys = customer_keys(ids.to_list())
        shards = (shard_hash(ids) % self.snapshot.info.history.shards).to_numpy()
        is_live = ids.is_in(self.overlay.changed_customers()).to_numpy()
        for shard in np.unique(shards).tolist() or [0]:
            histories = self.id_map.histories(shard, keep=False)
            rows = np.flatnonzero((shards == shard) & ~is_live)
            yield histories, histories.find(keys[rows]), rows
            if len(rows := np.flatnonzero((shards == shard) & is_live)):
                yield *_together(self.overlay.find_all([View(id) for id in ids.gather(rows)])), rows

    def _many(
        self,
        labels: pl.Series,
        customers: pl.Series,
        request: ListRequest,
        method: str | None,
        **by_label: CsrRows,
    ) -> pl.DataFrame:
        """`by_label` are arguments of `ListPipeline.lists`, with a row for each of `labels`."""
        parts = []
        for histories, buyers, rows in self.histories_of(customers):
            own = {name: table.take(rows) for name, table in by_label.items()}
            lists = self.pipeline(method).lists(histories, buyers, request, **own)
            parts.append(self._table(lists._replace(row=rows[lists.row])))
        table = pl.concat(parts).sort("row", "rank")
        return table.select(labels.gather(table["row"]), pl.exclude("row"))

    def _table(self, lists: Lists) -> pl.DataFrame:
        ids, names, parents = self.shown[lists.variant]
        reasons = pl.Series("reason", lists.reason, pl.String)
        columns = [ids, names, pl.Series("score", _rounded(lists.score)), reasons, parents]
        return pl.DataFrame({"row": lists.row, "rank": lists.rank}).hstack(columns)

    @staticmethod
    def _note_unknown(codes: list[str], where: str) -> None:
        if codes:
            log.info("Unknown products %s were ignored: %s.", where, some_of(codes))

    @cached_property
    def shown(self) -> pl.DataFrame:
        """`product_id, product_name, parent_id`, by variant."""
        variants = self.stats.catalogue.variants
        return variants.select("product_id", pl.coalesce("product_name", "product_id"), "parent_id")

    @cached_property
    def _shown_rows(self) -> list[tuple[str, str, str]]:
        """For single lists, where Polars' fixed costs would be most of the time."""
        return self.shown.rows()


def _together(buyers: list[Buyer]) -> tuple[Histories, Ints]:
    """One `Histories` that has all these buyers, and their rows in it."""
    histories = buyers[0].histories
    if all(buyer.histories is histories for buyer in buyers):
        return histories, np.array([buyer.row for buyer in buyers])
    histories = stacked(
        [buyer.key for buyer in buyers], [history_in(buyer.histories, buyer.row) for buyer in buyers]
    )
    return histories, np.where([buyer.is_known for buyer in buyers], np.arange(len(buyers)), histories.nobody)


def _as_rows(lists: pl.Series) -> CsrRows:
    numbers = np.array(lists.explode(empty_as_null=False), np.int32)
    starts = np.concatenate([[0], lists.list.len().cum_sum()]).astype(np.int64)
    return CsrRows(starts, numbers, np.ones(len(numbers), np.float32))


def _rounded(scores: Floats) -> Doubles:
    return scores.astype(np.float64).round(6)

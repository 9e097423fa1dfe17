"""Recommendations from a build, in the shop's own ids."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regulars.customers.rfmq import rfmq_sample
from regulars.customers.segmentation import Segmentation
from regulars.engine.shards import shard_hash
from regulars.errors import RegularsError
from regulars.messages import some_of
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.eligibility import Eligibility
from regulars.recommend.histories import Days, Floats, Histories, Ints, as_day, customer_keys
from regulars.recommend.interface import CsrRows, Training
from regulars.recommend.lists import ListPipeline, ListRequest, Lists
from regulars.recommend.market import Market
from regulars.recommend.methods import method_named
from regulars.serving.id_map import Buyer, IdMap
from regulars.serving.overlay import LiveOverlay

log = logging.getLogger("regulars")


class Ask(NamedTuple):
    buyer: Buyer
    cart: tuple[int, ...]
    request: ListRequest
    method: str | None


class Answer(NamedTuple):
    """One list, best first."""

    products: list[int]
    scores: list[float]
    reasons: list[str]


class RecommendationService:
    def __init__(self, build: Snapshot) -> None:
        self.build = build
        self._history = history = build.history
        if history.products.table.is_empty():
            raise RegularsError("The orders name no products, so there is nothing to recommend.")
        if not build.entry.details["recommends"]:
            raise RegularsError(
                'Recommendations are off: regulars.toml has method = "none" under [recommend].'
            )
        self.market = Market(history.products.table, as_day(history.now), build.files.arrays("market"))
        self.ids = IdMap(build)
        self.overlay = LiveOverlay(self.ids, build.entry.details["posted"]["position"])
        self.training = Training(history, build.settings, build.files)
        self.training.market = self.market
        self._listers: dict[str, ListPipeline] = {}
        self._fitting = threading.Lock()
        self._stocked: tuple[object, Eligibility] | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        """A cluster's worker opens the build itself, and is sent only what the build lacks."""
        own = self.build.settings.recommend.method
        fitted = {name: pipeline.method.state for name, pipeline in self._listers.items() if name != own}
        return self.build.entry, self.overlay.heard(), fitted

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        entry, heard, fitted = state
        RecommendationService.__init__(self, Snapshot(entry))
        vars(self.overlay).update(heard)
        for name, arrays in fitted.items():
            self._listers[name] = ListPipeline(method_named(name)(arrays, self.market), self.eligibility)

    def for_one(
        self, customer: str | None, basket: Sequence[str], request: ListRequest, method: str | None
    ) -> pl.DataFrame:
        """One list: for a customer, for a basket, for both, or for a visitor of whom nothing is known."""
        buyer = self.ids.visitor if customer is None else self.overlay.find(customer)
        if customer is not None and not buyer.is_known:
            log.info("Customer %r is not known, so the list is the one for a new visitor.", customer)
        self._note_unknown([code for code in basket if self.ids.number(code) is None])
        [answer] = self.answer([Ask(buyer, self.ids.known_products(basket), request, method)])
        products, ids, names = answer.products, self._ids, self.market.names
        columns = [
            pl.Series("customer_id", [buyer.id if buyer.is_known else customer] * len(products), pl.String),
            pl.Series("rank", np.arange(1, len(products) + 1)),
            pl.Series("product_id", [ids[product] for product in products], pl.String),
            pl.Series("product_name", [names[product] for product in products], pl.String),
            pl.Series("score", answer.scores, pl.Float64),
            pl.Series("reason", answer.reasons, pl.String),
        ]
        return pl.DataFrame(columns)

    def answer(self, asks: Sequence[Ask]) -> list[Answer]:
        """Asks that differ only in the buyer and the cart are scored together, which is much faster."""
        groups: defaultdict[object, list[int]] = defaultdict(list)
        for position, (buyer, _, request, method) in enumerate(asks):
            country = request.country or buyer.histories.countries[buyer.row]
            groups[id(buyer.histories), country, request, method].append(position)
        answers = {}
        for positions in groups.values():
            alike = [asks[position] for position in positions]
            buyer, _, request, method = alike[0]
            rows, carts = (
                np.array([ask.buyer.row for ask in alike]),
                CsrRows.listing([ask.cart for ask in alike]),
            )
            lists = self.pipeline(method).lists(buyer.histories, rows, request, carts)
            products, scores = lists.product.tolist(), _rounded(lists.score).tolist()
            starts = lists.row.searchsorted(np.arange(len(alike) + 1)).tolist()
            for position, (start, stop) in zip(positions, pairwise(starts), strict=True):
                answers[position] = Answer(products[start:stop], scores[start:stop], lists.reason[start:stop])
        return [answers[position] for position in range(len(asks))]

    def load(self) -> None:
        """Open and compile all that a list needs. Lists can then be made even if the build is deleted."""
        for shard in range(self._history.shards):
            self.ids.histories(shard)
        self.ids.find("someone@")
        for method in (None, "similar"):
            self.answer([Ask(self.ids.visitor, (0,), ListRequest(), method)])

    def is_fitted(self, method: str | None) -> bool:
        return (method or self.build.settings.recommend.method) in self._listers

    def pipeline(self, method: str | None) -> ListPipeline:
        """The build holds the shop's own method. Another is fitted when it is first asked for."""
        own = self.build.settings.recommend.method
        name = method or own
        if name not in self._listers:
            kind = method_named(name)
            with self._fitting:
                if name not in self._listers:
                    state = self.build.files.arrays("recommender") if name == own else self.training.fit(kind)
                    self._listers[name] = ListPipeline(kind(state, self.market), self.eligibility)
        if self._listers[name].eligibility is not self.eligibility:
            self._listers[name] = ListPipeline(self._listers[name].method, self.eligibility)
        return self._listers[name]

    @property
    def eligibility(self) -> Eligibility:
        stock = self.overlay.stock
        if self._stocked is None or self._stocked[0] is not stock:
            self._stocked = stock, Eligibility(self.market, self.build.settings.restrictions, stock)
        return self._stocked[1]

    def for_customers(self, ids: pl.Series, request: ListRequest, method: str | None) -> pl.DataFrame:
        return self._many(ids.alias("customer_id"), ids, None, request, method)

    def for_baskets(self, lines: pl.DataFrame, request: ListRequest, method: str | None) -> pl.DataFrame:
        """`lines` has `basket_id, product_id` and `customer_id`, which may be null."""
        numbers = {
            code: self.ids.number(code)
            for code in lines["product_id"].drop_nulls().unique(maintain_order=True)
        }
        self._note_unknown([code for code, number in numbers.items() if number is None])
        product = pl.col("product_id").replace_strict(numbers, default=None, return_dtype=pl.Int32)
        baskets = (
            lines.with_columns(product=product)
            .group_by("basket_id", maintain_order=True)
            .agg(
                pl.col("customer_id").first(ignore_nulls=True),
                pl.col("product").filter(pl.col("product") >= 0).unique(maintain_order=True),
            )
        )
        products = np.array(baskets["product"].explode(empty_as_null=False), np.int32)
        starts = np.concatenate([[0], baskets["product"].list.len().cum_sum()]).astype(np.int64)
        carts = CsrRows(starts, products, np.ones(len(products), np.float32))
        customers = self.build.ids_of(baskets["customer_id"])
        return self._many(baskets["basket_id"], customers, carts, request, method)

    def samples(self, segmentation: Segmentation) -> pl.DataFrame:
        """Short lists for the middle spender of each segment, or a visitor's list if there are no customers."""
        request = ListRequest(n=5)
        if not segmentation.segments:
            return self.for_one(None, (), request, None).with_columns(segment=pl.lit(None, pl.String))
        some = rfmq_sample(segmentation.customers).select("segment", "monetary", "customer_id")
        by_spend = some.sort("monetary", "customer_id").group_by("segment")
        typical = by_spend.agg(pl.col("customer_id").get(pl.len() // 2))
        typical = segmentation.summary().select("segment").join(typical, on="segment", maintain_order="left")
        lists = self.for_customers(typical["customer_id"], request, None)
        lists = lists.join(
            self.market.products.select("product_id", "category"), on="product_id", maintain_order="left"
        )
        return lists.join(typical, on="customer_id", maintain_order="left")

    def likely_buyers(
        self, product: int, ids: pl.Series, request: ListRequest, method: str | None
    ) -> pl.DataFrame:
        """The best `request.n` of these customers, among those to whom the product may be offered."""
        only_this = replace(
            request, n=1, filters=replace(request.filters, products=(product,), categories=())
        )
        offers = self.for_customers(ids, only_this, method)
        best = offers.sort("score", "customer_id", descending=[True, False]).head(request.n)
        return best.with_columns(rank=pl.int_range(1, pl.len() + 1))

    def _many(
        self,
        labels: pl.Series,
        customers: pl.Series,
        carts: CsrRows | None,
        request: ListRequest,
        method: str | None,
    ) -> pl.DataFrame:
        ids = customers.cast(pl.String).fill_null("")
        keys, shards = customer_keys(ids.to_list()), (shard_hash(ids) % self._history.shards).to_numpy()
        has_news = ids.is_in(self.overlay.customers()).to_numpy()

        def table_of(histories: Histories, rows: Ints) -> pl.DataFrame:
            lists = self.pipeline(method).lists(
                histories, histories.find(keys[rows]), request, carts and carts.take(rows)
            )
            return self._table(lists._replace(row=rows[lists.row]))

        parts = [
            table_of(self.ids.histories(shard), np.flatnonzero((shards == shard) & ~has_news))
            for shard in np.unique(shards).tolist() or [0]
        ]
        parts += [table_of(self.overlay.find(ids[int(at[0])]).histories, at) for at in np.argwhere(has_news)]
        table = pl.concat(parts).sort("row", "rank")
        return table.select(labels.gather(table["row"]), pl.exclude("row"))

    def _table(self, lists: Lists) -> pl.DataFrame:
        products = self.market.products.select("product_id", pl.coalesce("product_name", "product_id"))
        named = products[lists.product].with_columns(
            score=_rounded(lists.score), reason=pl.Series(lists.reason, dtype=pl.String)
        )
        return pl.DataFrame({"row": lists.row, "rank": lists.rank}).hstack(named)

    @staticmethod
    def _note_unknown(codes: list[str]) -> None:
        if codes:
            log.info("Unknown products in the basket were ignored: %s.", some_of(codes))

    @cached_property
    def _ids(self) -> list[str]:
        return self.market.products["product_id"].to_list()


def _rounded(scores: Floats) -> Days:
    return scores.astype(np.float64).round(6)

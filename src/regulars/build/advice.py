"""Recommendations from a build, in the shop's own ids."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from zlib import crc32

import numpy as np
import polars as pl

from regulars.build.published import Build
from regulars.customers.segmentation import Segmentation
from regulars.engine.shards import shard_hash
from regulars.errors import RegularsError
from regulars.ingest.texts import id_spellings, some_of
from regulars.recommend.histories import Days, Floats, Histories, as_day, customer_keys, stored_histories
from regulars.recommend.interface import Rows, Training
from regulars.recommend.lists import Lister, Lists, Request
from regulars.recommend.market import Market
from regulars.recommend.methods import method_named

log = logging.getLogger("regulars")

_NO_CART = Rows.empty(1)


class Advisor:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._history = history = build.history
        if history.products.table.is_empty():
            raise RegularsError("The orders name no products, so there is nothing to recommend.")
        if not build.entry.details["recommends"]:
            raise RegularsError(
                'Recommendations are off: regulars.toml has method = "none" under [recommend].'
            )
        self._market = Market(history.products.table, as_day(history.now), build.files.arrays("market"))
        self._histories = cache(lambda shard: stored_histories(build.files, shard))
        self.training = Training(history, build.settings, self._histories)
        self.training.market = self._market
        self._lister = cache(self._make_lister)

    def for_one(
        self, customer: str | None, basket: Sequence[str], request: Request, method: str | None
    ) -> pl.DataFrame:
        """One list: for a customer, for a basket, for both, or for a visitor of whom nothing is known."""
        customer, histories, buyer = self._find(customer)
        carts = _NO_CART
        if basket:
            cart = np.array(self._cart(basket), np.int32)
            carts = Rows(np.array([0, len(cart)]), cart, np.ones(len(cart), np.float32))
        lists = self._lister(method).lists(histories, np.array([buyer]), request, carts)
        products, ids, names = lists.product.tolist(), self._ids, self._market.names
        columns = [
            pl.Series("customer_id", [customer] * len(products), pl.String),
            pl.Series("rank", lists.rank),
            pl.Series("product_id", [ids[product] for product in products], pl.String),
            pl.Series("product_name", [names[product] for product in products], pl.String),
            pl.Series("score", _rounded(lists.score)),
            pl.Series("reason", lists.reason, pl.String),
        ]
        return pl.DataFrame(columns)

    def for_customers(self, ids: pl.Series, request: Request, method: str | None) -> pl.DataFrame:
        return self._many(ids.alias("customer_id"), ids, None, request, method)

    def for_baskets(self, lines: pl.DataFrame, request: Request, method: str | None) -> pl.DataFrame:
        """`lines` has `basket_id, product_id` and `customer_id`, which may be null."""
        numbers = {
            code: self._number(code) for code in lines["product_id"].drop_nulls().unique(maintain_order=True)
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
        carts = Rows(starts, products, np.ones(len(products), np.float32))
        customers = self._build.ids_of(baskets["customer_id"])
        return self._many(baskets["basket_id"], customers, carts, request, method)

    def samples(self, segmentation: Segmentation) -> pl.DataFrame:
        """Short lists for the middle spender of each segment, or a visitor's list if there are no customers."""
        request = Request(n=5)
        if not segmentation.segments:
            return self.for_one(None, (), request, None).with_columns(segment=pl.lit(None, pl.String))
        by_spend = segmentation.customers.sort("monetary", "customer_id").group_by("segment")
        typical = by_spend.agg(pl.col("customer_id").get(pl.len() // 2))
        typical = segmentation.summary().select("segment").join(typical, on="segment", maintain_order="left")
        lists = self.for_customers(typical["customer_id"], request, None)
        lists = lists.join(
            self._market.products.select("product_id", "category"), on="product_id", maintain_order="left"
        )
        return lists.join(typical, on="customer_id", maintain_order="left")

    def likely_buyers(
        self, product: int, ids: pl.Series, request: Request, method: str | None
    ) -> pl.DataFrame:
        """The best `request.n` of these customers, among those to whom the product may be offered."""
        only_this = replace(
            request, n=1, filters=replace(request.filters, products=(product,), categories=())
        )
        offers = self.for_customers(ids, only_this, method)
        best = offers.sort("score", "customer_id", descending=[True, False]).head(request.n)
        return best.with_columns(rank=pl.int_range(1, pl.len() + 1))

    def merchandise_number(self, code: str) -> int:
        numbers = self.product_numbers([code])
        if not numbers:
            raise RegularsError(f"{code!r} is a charge, not merchandise.")
        return numbers[0]

    def product_numbers(self, codes: Iterable[str]) -> tuple[int, ...]:
        numbers = {code: self._number(code) for code in codes}
        for code, number in numbers.items():
            if number is None:
                raise RegularsError(
                    f"There is no product {code!r}. `regulars sales --by product` lists them."
                )
        return tuple(number for number in numbers.values() if number is not None and number >= 0)

    def _many(
        self,
        labels: pl.Series,
        customers: pl.Series,
        carts: Rows | None,
        request: Request,
        method: str | None,
    ) -> pl.DataFrame:
        keys = customer_keys(customers.fill_null("").to_list())
        shards = (shard_hash(customers.fill_null("")) % self._history.shards).to_numpy()
        parts = []
        for shard in range(self._history.shards):
            histories, rows = self._histories(shard), np.flatnonzero(shards == shard)
            lists = self._lister(method).lists(
                histories, histories.find(keys[rows]), request, carts and carts.take(rows)
            )
            parts.append(self._table(lists._replace(row=rows[lists.row])))
        table = pl.concat(parts).sort("row", "rank")
        return table.select(labels.gather(table["row"]), pl.exclude("row"))

    def _table(self, lists: Lists) -> pl.DataFrame:
        products = self._market.products.select("product_id", pl.coalesce("product_name", "product_id"))
        named = products[lists.product].with_columns(
            score=_rounded(lists.score), reason=pl.Series(lists.reason, dtype=pl.String)
        )
        return pl.DataFrame({"row": lists.row, "rank": lists.rank}).hstack(named)

    def _find(self, customer: str | None) -> tuple[str | None, Histories, int]:
        if customer is None:
            return None, self._histories(0), self._histories(0).nobody
        for spelling in id_spellings(customer):
            spelling = self._build.settings.customers.merge.get(spelling, spelling)
            histories = self._histories(crc32(spelling.encode()) % self._history.shards)
            buyer = int(histories.find(customer_keys([spelling]))[0])
            if buyer != histories.nobody:
                return spelling, histories, buyer
        if "@" in customer and (known_as := self._build.id_of_email(customer)) not in (None, customer):
            return self._find(known_as)
        log.info("Customer %r is not known, so the list is the one for a new visitor.", customer)
        return customer, histories, buyer

    def _cart(self, basket: Sequence[str]) -> list[int]:
        numbers = {code: self._number(code) for code in basket}
        self._note_unknown([code for code, number in numbers.items() if number is None])
        return list(
            dict.fromkeys(number for number in numbers.values() if number is not None and number >= 0)
        )

    @staticmethod
    def _note_unknown(codes: list[str]) -> None:
        if codes:
            log.info("Unknown products in the basket were ignored: %s.", some_of(codes))

    def _number(self, code: str) -> int | None:
        """A product's number, -1 for a charge, and None for a code that the shop does not know."""
        found = (self._numbers.get(spelling) for spelling in (*id_spellings(code), code.upper()))
        return next((number for number in found if number is not None), None)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(self._history.products.codes.select("product_id", pl.col("product").fill_null(-1)).rows())

    @cached_property
    def _ids(self) -> list[str]:
        return self._market.products["product_id"].to_list()

    def _make_lister(self, name: str | None) -> Lister:
        settings = self._build.settings
        method = method_named(name or settings.recommend.method)
        if name in (None, settings.recommend.method):
            state = self._build.files.arrays("recommender")
        else:
            state = method.fit(self.training)
        return Lister(method(state, self._market), settings.restrictions)


def _rounded(scores: Floats) -> Days:
    return scores.astype(np.float64).round(6)

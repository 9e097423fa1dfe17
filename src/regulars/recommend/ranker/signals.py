"""Fits the retrieval signals and product features as of a day. Nothing here is kept per customer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Floats, Products
from regulars.recommend.interactions import InteractionsAsOf
from regulars.recommend.pruning import as_matrix, co_occurrence, top_k_by_row, transposed
from regulars.recommend.ranker.columns import Product
from regulars.recommend.ranker.ease import ease
from regulars.recommend.ranker.item_features import item_features_of
from regulars.recommend.ranker.profile import Catalogue
from regulars.sorting import stable_order

_HEAD = 1000
_NEIGHBOURS = 40
_TAIL = 30
_PER_COUNTRY = 300
_PER_WORD = 20
_OFTEN = 3
# Pairs grow with the square of these, and the largest are stock transfers or resellers, not preferences.
_LARGEST_ORDER = 150
_LARGEST_CUSTOMER = 3_000


class Signals(NamedTuple):
    item_features: Floats  # (products, len(Product))
    co_purchase: CsrRows  # product to those bought in the same orders
    often: NDArray[np.bool_]  # for each entry of `co_purchase`: whether a reason may say "often"
    head: Products  # the products that sell most
    head_place: Products  # (products,): the position in `head`, or -1
    ease: Floats  # (head, head): from what buyers have to what they bought lately
    tail: CsrRows  # the same from products outside the head, by co-occurrence
    by_word: CsrRows  # word to the products with it that sell best
    by_country: CsrRows  # country to each product's share of its recent sales
    countries: Products  # the rows of `by_country`
    repeat_share: Floats  # one number: of returning customers' lines, those of a product they had before


def fit_signals(past: InteractionsAsOf, catalogue: Catalogue) -> Signals:
    data, words = past.data, catalogue.words
    item_features = item_features_of(past, catalogue.category)
    trend = item_features[:, Product.TREND]
    head = np.sort(np.argsort(-(trend + item_features[:, Product.TREND_SLOW]), kind="stable")[:_HEAD]).astype(
        np.int32
    )
    head_place = np.full(data.products, -1, np.int32)
    head_place[head] = np.arange(len(head))
    by_word = transposed(words, int(words.product.max(initial=0)) + 1)
    popularity = np.sqrt(trend + np.float32(0.1 / data.products))
    by_word = by_word._replace(value=by_word.value * popularity[by_word.product])
    came_back = data.is_return_visit[past.at]
    repeats = np.count_nonzero(came_back & ~data.is_first[past.at])
    return Signals(
        item_features,
        *_co_purchase(past),
        head,
        head_place,
        *_long_term_to_recent(past, head_place, len(head)),
        top_k_by_row(by_word, data.products, _PER_WORD),
        _by_country(past),
        data.countries.astype(np.int32),
        np.array([(repeats + 1) / (np.count_nonzero(came_back) + 20)], np.float32),
    )


def _co_purchase(past: InteractionsAsOf) -> tuple[CsrRows, NDArray[np.bool_]]:
    """Item kNN by cosine over orders, weighted down by age and size; and which pairs count as frequent."""
    size, products = past.order_size, past.data.products
    weight = past.decay(120) / np.sqrt(size)
    lengths = np.sqrt(past.by_product(weight) + 1)
    used = np.flatnonzero((size > 1) & (size <= _LARGEST_ORDER) & (past.age < 365 * past.pace))
    order, product = past.data.lines.order[past.at[used]].astype(np.int64), past.product[used]
    values = np.sqrt(weight[used]) / lengths[product]
    orders = CsrRows.of(int(order.max(initial=0)) + 1, order, product, values)
    co_purchase, shared = co_occurrence(orders, orders, products, _NEIGHBOURS)
    counted = size <= _LARGEST_ORDER
    sold, all_orders = past.by_product(counted), max(1.0, float((counted / size).sum(dtype=np.float64)))
    by_chance = sold[co_purchase.entry_rows()] * sold[co_purchase.product] / all_orders
    return co_purchase, (shared >= _OFTEN) & (shared >= by_chance * 0.999)


def _long_term_to_recent(
    past: InteractionsAsOf, head_place: Products, head_size: int
) -> tuple[Floats, CsrRows]:
    """From buyers' long-term purchases to their recent ones: EASE for the head, co-occurrence for the tail."""
    data = past.data
    pair, buyer, product = data.pair[past.at], data.pair_buyer, data.pair_product
    long_term, recent = (
        np.sqrt(np.bincount(pair, weights, len(buyer)), dtype=np.float32)
        for weights in (past.decay(60), past.decay(12) * (past.age < 80 * past.pace))
    )
    buyers = len(data.histories.spans)
    breadth = np.bincount(buyer, long_term > 0, buyers)
    usable = (breadth > 1) & (breadth <= _LARGEST_CUSTOMER) & (np.bincount(buyer, recent, buyers) > 0)
    at = np.flatnonzero(usable[buyer] & (long_term > 0))
    row, product, long_term, recent = (usable.cumsum() - 1)[buyer[at]], product[at], long_term[at], recent[at]
    damping = ((np.bincount(row, long_term**2) + 1) ** -0.25)[row]
    place = head_place[product]

    def rows(kept: NDArray[np.bool_], columns: Products, values: NDArray[np.floating]) -> CsrRows:
        return CsrRows.of(int(np.count_nonzero(usable)), row[kept], columns[kept], values[kept])

    inputs, targets = (
        as_matrix(rows((place >= 0) & (side > 0), place, side * damping), head_size)
        for side in (long_term, recent)
    )
    sources = rows((place < 0) & (long_term > 0.7), product, long_term * damping**2)
    taken = rows(recent > 0.6, product, recent * damping)
    return ease(inputs, targets, 8), co_occurrence(sources, taken, data.products, _TAIL)[0]


def _by_country(past: InteractionsAsOf) -> CsrRows:
    country, weight = past.data.country[past.at], past.decay(20) * past.damping
    weight = weight / (np.bincount(country, weight) + 5)[country]
    order = stable_order(country)
    entries = country[order].astype(np.int64), past.product[order], weight[order]
    rows = CsrRows.of(len(past.data.countries), *entries)
    return top_k_by_row(rows, past.data.products, _PER_COUNTRY)

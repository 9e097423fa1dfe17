"""Everything on the products' side, as it stood on a given day. Nothing here is kept per customer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.histories import Floats, Products
from regulars.recommend.interface import CsrRows
from regulars.recommend.pruning import as_matrix, best_of_rows, related, transposed
from regulars.recommend.ranker.columns import Fact
from regulars.recommend.ranker.facts import product_facts
from regulars.recommend.ranker.observations import Past
from regulars.recommend.ranker.ridge import ridge

_HEAD = 1000
_NEIGHBOURS = 40
_LATELY = 30
_PER_COUNTRY = 300
_PER_WORD = 20
_OFTEN = 3
# Pairs grow with the square of these, and the largest are stock transfers or resellers, not taste.
_LARGEST_ORDER = 150
_LARGEST_CUSTOMER = 3_000


class Signals(NamedTuple):
    facts: Floats
    together: CsrRows  # product to those bought in the same orders
    often: NDArray[np.bool_]  # for each entry of `together`: whether it is enough to call it "often"
    head: Products  # the products that sell most
    head_place: Products  # each product's position among them, or -1
    ridge: Floats  # within the head: from what buyers have to what they took lately
    lately: CsrRows  # the same for products outside the head, by counting
    by_word: CsrRows  # word to the products with it that sell best
    by_country: CsrRows
    countries: Products  # the rows of `by_country`
    repeat_share: Floats  # one number: of returning customers' lines, those of a product they had before


def signals_of(past: Past, words: CsrRows) -> Signals:
    seen, facts = past.seen, product_facts(past)
    trend = facts[:, Fact.TREND]
    head = np.sort(np.argsort(-(trend + facts[:, Fact.TREND_SLOW]), kind="stable")[:_HEAD]).astype(np.int32)
    head_place = np.full(seen.products, -1, np.int32)
    head_place[head] = np.arange(len(head))
    by_word = transposed(words, int(words.product.max(initial=0)) + 1)
    by_word = by_word._replace(
        value=by_word.value * (np.sqrt(trend + np.float32(0.1 / seen.products)))[by_word.product]
    )
    came_back = seen.is_return_visit[past.at]
    repeats = np.count_nonzero(came_back & ~seen.is_first[past.at])
    return Signals(
        facts,
        *_together(past),
        head,
        head_place,
        *_over_time(past, head_place, len(head)),
        best_of_rows(by_word, seen.products, _PER_WORD),
        _by_country(past),
        seen.countries.astype(np.int32),
        np.array([(repeats + 1) / (np.count_nonzero(came_back) + 20)], np.float32),
    )


def _together(past: Past) -> tuple[CsrRows, NDArray[np.bool_]]:
    """Cosines over orders, each weighted down by its age and size."""
    size, products = past.order_size, past.seen.products
    weight = past.halved_every(120) / np.sqrt(size)
    lengths = np.sqrt(past.by_product(weight) + 1)
    used = np.flatnonzero((size > 1) & (size <= _LARGEST_ORDER) & (past.age < 365 * past.pace))
    order, product = past.seen.lines.order[past.at[used]].astype(np.int64), past.product[used]
    orders = CsrRows.of(
        int(order.max(initial=0)) + 1, order, product, np.sqrt(weight[used]) / lengths[product]
    )
    together, shared = related(orders, orders, products, _NEIGHBOURS)
    counted = size <= _LARGEST_ORDER
    sold, source = past.by_product(counted), np.repeat(np.arange(products), np.diff(together.starts))
    by_chance = (
        sold[source] * sold[together.product] / max(1.0, float((counted / size).sum(dtype=np.float64)))
    )
    return together, (shared >= _OFTEN) & (shared >= by_chance * 0.999)


def _over_time(past: Past, head_place: Products, head_size: int) -> tuple[Floats, CsrRows]:
    seen = past.seen
    pair, buyer, product = seen.pair[past.at], seen.pair_buyer, seen.pair_product
    taste, recent = (
        np.sqrt(np.bincount(pair, weights, len(buyer)), dtype=np.float32)
        for weights in (past.halved_every(60), past.halved_every(12) * (past.age < 80 * past.pace))
    )
    buyers = len(seen.histories.spans)
    breadth = np.bincount(buyer, taste > 0, buyers)
    usable = (breadth > 1) & (breadth <= _LARGEST_CUSTOMER) & (np.bincount(buyer, recent, buyers) > 0)
    at = np.flatnonzero(usable[buyer] & (taste > 0))
    row, product, taste, recent = (usable.cumsum() - 1)[buyer[at]], product[at], taste[at], recent[at]
    damping = ((np.bincount(row, taste**2) + 1) ** -0.25)[row]
    place = head_place[product]

    def rows(kept: NDArray[np.bool_], columns: Products, values: NDArray[np.floating]) -> CsrRows:
        return CsrRows.of(int(np.count_nonzero(usable)), row[kept], columns[kept], values[kept])

    inputs, targets = (
        as_matrix(rows(place >= 0, place, side * damping), head_size) for side in (taste, recent)
    )
    sources = rows((place < 0) & (taste > 0.7), product, taste * damping**2)
    taken = rows(recent > 0.6, product, recent * damping)
    return ridge(inputs, targets, 8), related(sources, taken, seen.products, _LATELY)[0]


def _by_country(past: Past) -> CsrRows:
    country, weight = past.seen.country[past.at], past.halved_every(20) * past.damping
    weight = weight / (np.bincount(country, weight) + 5)[country]
    order = np.argsort(country, kind="stable")
    rows = CsrRows.of(
        len(past.seen.countries), country[order].astype(np.int64), past.product[order], weight[order]
    )
    return best_of_rows(rows, past.seen.products, _PER_COUNTRY)

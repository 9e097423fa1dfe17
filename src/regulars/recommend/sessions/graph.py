"""What leads from one product to another: visits, orders and the catalogue. Nothing is kept per visitor.

Products of one visit weigh their shared visitors, over the square root of the product's visitors and the
fourth root of the neighbour's. The next product weighs 1 / distance. Two and three steps are powers of a
symmetric mix of those two.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Doubles, Floats, Products
from regulars.recommend.pruning import as_matrix, pruned_product, top_k_by_row, transposed
from regulars.recommend.ranker.columns import Product
from regulars.recommend.ranker.profile import Catalogue
from regulars.recommend.ranker.signals import Signals


class Link(IntEnum):
    """The kinds of neighbour. A reason can name the direct ones, which come first."""

    NEXT = 0  # viewed soon after
    TOGETHER = 1  # viewed in the same visit
    BOUGHT_WITH = 2
    ALIKE = 3  # by name, category and brand
    TWO_STEPS = 4
    THREE_STEPS = 5


class Trait(IntEnum):
    """What is known of a product alone. The shares are of all visitors' views, at four speeds."""

    SHARE = 0
    SHARE_SLOW = 1
    SHARE_FAST = 2
    SHARE_FASTEST = 3
    VISITORS = 4
    RETURN_RATE = 5  # how often a visit comes back to it
    RELOAD_RATE = 6  # how often it does so at once
    INTEREST = 7
    RISING = 8
    AGE = 9  # the share of all visits that came after its first
    SALES = 10
    PRICE = 11
    CATEGORY = 12


class Graph(NamedTuple):
    links: CsrRows  # the row `link * products + product` has that product's neighbours, with shares up to 1
    often: NDArray[np.bool_]  # for each entry: whether a reason may say "often"
    vectors: Floats  # (products, smoothings, dimensions), of length 1 or 0
    traits: Floats  # (products, len(Trait))


class Prior(NamedTuple):
    """What orders and the catalogue say, before any visit."""

    bought_with: CsrRows
    often: NDArray[np.bool_]
    alike: CsrRows
    traits: Floats  # the columns from SALES on


_NEIGHBOURS, _ALIKE, _PER_WORD = (25, 100), 30, 40  # the first grows with the catalogue
_STEPS_AHEAD, _STEPS_APART = 5, 25
_USUAL_VISIT = 10  # steps; longer visits count for less
_SMOOTHINGS, _DIMENSIONS = (3, 6), 64
# Ages go by the number of later visits, since that is what makes earlier ones dispensable.
_HALF_LIVES, _LINK_HALF_LIFE, _SHORTEST_LINK_HALF_LIFE = (1, 0.15, 0.04, 0.01), 1, 20_000
# Below this many visitors who saw two products, a link needs two of them.
_VISITORS_FOR_SINGLE_LINKS = 1_000
_OFTEN = 3
_VISITORS_TO_TRUST = 10  # with this many, a product's visits weigh as much as its orders and its name


def prior_of(signals: Signals, catalogue: Catalogue) -> Prior:
    words, products = catalogue.words, len(catalogue.category)
    sales = signals.item_features[:, Product.TREND]
    by_word = transposed(words, int(words.product.max(initial=0)) + 1)
    selling = (0.5 + sales * products / (1 + sales * products))[by_word.product] ** 0.5
    by_word = top_k_by_row(
        by_word._replace(value=by_word.value * selling.astype(np.float32)), products, _PER_WORD
    )
    alike = _without_loops(pruned_product(words, by_word, products, _ALIKE + 1))
    # A brand's name in common makes little of a likeness.
    shares_category = catalogue.category[alike.entry_rows()] == catalogue.category[alike.product]
    likeness = alike.value**2 * np.where(shares_category, 1, 0.25)
    traits = np.column_stack([sales, signals.item_features[:, Product.PRICE], catalogue.category])
    return Prior(
        _as_shares(signals.co_purchase, 0.3),
        signals.often,
        _as_shares(alike._replace(value=likeness.astype(np.float32)), 0.3),
        traits.astype(np.float32),
    )


def fit_graph(visits: pl.DataFrame, prior: Prior) -> Graph:
    """`visits` are as `history.visits` gives them, and may be none."""
    products = len(prior.traits)
    most = int(np.clip(products // 20, *_NEIGHBOURS))
    traits = np.hstack([_traits(visits, products), prior.traits], dtype=np.float32)
    source, target, ahead, together, followers, visitors = _pairs(visits)
    viewers = traits[:, Trait.VISITORS]
    # Like a cosine, but it holds less against a popular product.
    cosine = together / ((viewers[source] + 1) ** 0.5 * (viewers[target] + 1) ** 0.25)

    def strongest(values: Doubles, counts: Products, shrinkage: float) -> tuple[CsrRows, NDArray[np.bool_]]:
        [kept] = values.nonzero()
        rows = top_k_by_row(CsrRows.of(products, source[kept], target[kept], values[kept]), products, most)
        at = ((source << 32) + target).searchsorted((rows.entry_rows() << 32) + rows.product)
        return _as_shares(rows, shrinkage), counts[at] >= _OFTEN

    following, often_next = strongest(ahead, followers, 1)
    beside, often_beside = strongest(cosine, visitors, 0.2)
    near = as_matrix(following, products) + as_matrix(beside, products)
    near = (near + near.T * 0.5).tocsr()
    one_step = _as_shares(top_k_by_row(CsrRows.of_matrix(near), products, most), 1e-9)
    two_steps = pruned_product(one_step, one_step, products, most)
    three_steps = pruned_product(one_step, two_steps, products, most)

    linked = np.bincount(source, minlength=products) > 0
    trust = (linked * viewers / (viewers + _VISITORS_TO_TRUST)).astype(np.float32)
    bought_with, alike = (_scaled(rows, 1 - 0.9 * trust) for rows in (prior.bought_with, prior.alike))
    links = CsrRows.stacked([following, beside, bought_with, alike, two_steps, three_steps])
    often = np.concatenate([often_next, often_beside, prior.often])
    return Graph(links, np.pad(often, (0, len(links.value) - len(often))), _vectors(one_step), traits)


def _pairs(
    visits: pl.DataFrame,
) -> tuple[NDArray[np.int64], NDArray[np.int64], Doubles, Doubles, Products, Products]:
    """Each `source, target` in order, with the weights and the visitors of the two direct links.

    A visitor counts once for a pair, however often they repeat it.
    """
    visit, product = visits["visit"].to_numpy(), visits["product"].to_numpy().astype(np.int64)
    visitor, interest = visits["visitor"].to_numpy(), np.sqrt(visits["interest"].to_numpy(), dtype=np.float32)
    count = int(visit.max(initial=0)) + 1
    weight = 0.5 ** ((count - 1 - visit) / max(_LINK_HALF_LIFE * count, _SHORTEST_LINK_HALF_LIFE))
    weight = (weight * np.minimum(1, _USUAL_VISIT / np.bincount(visit)[visit]) ** 0.5).astype(np.float32)
    parts, earlier = [], np.arange(len(visit))
    for distance in range(1, _STEPS_APART + 1):
        earlier = earlier[earlier + distance < len(visit)]
        earlier = earlier[visit[earlier + distance] == visit[earlier]]
        at = earlier[product[earlier + distance] != product[earlier]]
        first, second = product[at], product[at + distance]
        ahead = weight[at] * interest[at + distance] * np.float32((distance <= _STEPS_AHEAD) / distance)
        columns = {
            "pair": (np.minimum(first, second) << 32) + np.maximum(first, second),
            "visitor": visitor[at],
            "up": ahead * (first < second),
            "down": ahead * (first > second),
            "together": weight[at],
        }
        parts.append(pl.DataFrame(columns))
    by_visitor = pl.concat(parts).group_by("pair", "visitor").max()
    fewest = 1 if by_visitor["visitor"].n_unique() >= _VISITORS_FOR_SINGLE_LINKS else 2
    # Whole numbers add up alike in any order.
    weights, pair = (pl.col("up", "down", "together") * 2**20).cast(pl.Int64), pl.col("pair")
    pairs = by_visitor.group_by("pair").agg(
        weights.sum(), (pl.col("up", "down") > 0).sum().name.suffix("s"), pl.len()
    )
    pairs = pairs.filter(pl.col("len") >= fewest)
    low, high = pair // 2**32, pair % 2**32
    both_ways = pl.concat(
        pairs.select(
            pair=a * 2**32 + b,
            ahead=pl.col(way) / 2**20,
            together=pl.col("together") / 2**20,
            followers=f"{way}s",
            visitors="len",
        )
        for a, b, way in ((low, high, "up"), (high, low, "down"))
    ).sort("pair")
    key, ahead, together, followers, visitors = (column.to_numpy() for column in both_ways)
    return key >> 32, key % 2**32, ahead, together, followers, visitors


def _traits(visits: pl.DataFrame, products: int) -> Doubles:
    """The columns before SALES. A visitor counts once for a product, by their latest visit to it."""
    visit, product = pl.col("visit"), pl.col("product")
    steps = visits.with_columns(
        again=~(visit.cast(pl.Int64) * 2**32 + product).is_first_distinct(),
        at_once=((product == product.shift()) & (visit == visit.shift())).fill_null(False),
    )
    seen = (
        steps.group_by("visitor", "product")
        .agg(pl.max("visit", "again", "at_once", "interest"))
        .sort("visit")
    )
    number, latest = seen["product"].to_numpy(), seen["visit"].to_numpy()
    count, viewers = int(latest.max(initial=0)) + 1, np.bincount(number, minlength=products)

    def share(half_life: float) -> Doubles:
        sums = np.bincount(number, 0.5 ** ((count - 1 - latest) / (half_life * count)), products)
        return sums / max(float(sums.sum()), 1e-9)

    def rate(name: str) -> Doubles:
        sums = np.bincount(number, seen[name].to_numpy(), products)
        return (sums + 5 * float(sums.sum()) / max(len(number), 1)) / (viewers + 5)

    shares, rates = list(map(share, _HALF_LIVES)), map(rate, ("again", "at_once", "interest"))
    rising = (shares[Trait.SHARE_FASTEST] + 0.05 / products) / (shares[Trait.SHARE_SLOW] + 0.05 / products)
    age = np.zeros(products)
    np.maximum.at(age, number, 1 - latest / count)
    return np.column_stack([*shares, viewers, *rates, rising, age])


def _vectors(one_step: CsrRows) -> Floats:
    """Random vectors, smoothed over the graph: products that are a few steps apart end up alike.

    Chen et al. (2019), "Fast and accurate network embeddings via very sparse random projection".
    """
    products, found = len(one_step.starts) - 1, []
    dimensions = _DIMENSIONS if len(one_step.value) else 0
    vectors = np.random.default_rng(0).standard_normal((products, dimensions), np.float32)
    matrix = as_matrix(one_step, products)
    for rounds in range(1, max(_SMOOTHINGS) + 1):
        vectors = matrix @ vectors
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-20)
        if rounds in _SMOOTHINGS:
            found.append(vectors)
    return np.stack(found, axis=1)


def _as_shares(rows: CsrRows, shrinkage: float) -> CsrRows:
    """Each row sums to less than 1, and to far less if it had little weight."""
    return _scaled(rows, 1 / (np.bincount(rows.entry_rows(), rows.value, len(rows.starts) - 1) + shrinkage))


def _scaled(rows: CsrRows, factors: NDArray[np.floating]) -> CsrRows:
    return rows._replace(value=(rows.value * factors[rows.entry_rows()]).astype(np.float32))


def _without_loops(rows: CsrRows) -> CsrRows:
    row = rows.entry_rows()
    other = row != rows.product
    return CsrRows.of(len(rows.starts) - 1, row[other], rows.product[other], rows.value[other])

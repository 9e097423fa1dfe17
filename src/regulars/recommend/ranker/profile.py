"""Reads one buyer's history, views and cart into working memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.jit import subkernel
from regulars.recommend.histories import Events, Floats, Ints, Lines, Products
from regulars.recommend.interface import CsrRows
from regulars.recommend.ranker.columns import OWN_WIDTH, REACH_WIDTH, Buyer, Fact, Own

HELD, REACHED = 1, 2
WARM_TOTAL, SEEN_TOTAL, WEIGHT, FRESH_WEIGHT, PRICE_SUM, CART_PRICE_SUM, SPENT, TOTALS = range(8)


class Catalogue(NamedTuple):
    words: CsrRows
    category: Products  # 0 for none
    brand: Products


class Scratch(NamedTuple):
    """One thread's working memory. The tables are all zeros between buyers."""

    own: Floats  # by product
    reach: Floats
    words: Floats  # by word: lasting, fresh, in the cart
    groups: Floats  # by category: weight, freshness, in the cart; by brand: weight
    marks: NDArray[np.int8]  # HELD and REACHED: whether a product is in these lists
    partner: Products  # plus one
    held: Products
    reached: Products
    worded: Products
    items: Products
    values: Floats

    @classmethod
    def for_catalogue(cls, catalogue: Catalogue) -> "Scratch":
        size = max(len(catalogue.category), int(catalogue.words.product.max(initial=0))) + 2
        own, reach, words, groups = (
            np.zeros((size, width), np.float32) for width in (OWN_WIDTH, REACH_WIDTH, 3, 4)
        )
        partner, held, reached, worded, items = (np.zeros(size, np.int32) for _ in range(5))
        marks, values = np.zeros(size, np.int8), np.zeros(size, np.float32)
        return cls(own, reach, words, groups, marks, partner, held, reached, worded, items, values)


@subkernel
def read_history(
    lines: Lines,
    events: Events,
    span: Ints,
    cart: Products,
    now: float,
    until: float,
    scratch: Scratch,
    buyer: Floats,
) -> int:
    """Fills `own` and `buyer` from what happened before `until`, and gives the length of `held`."""
    own, marks, listed = scratch.own, scratch.marks, scratch.held
    held = orders = count = products = 0
    order = -1
    latest = age = fresh = warm = lasting = activity = 0.0
    by_order = 1.0
    for line in range(span[1] - 1, span[0] - 1, -1):  # the latest first
        if lines.day[line] >= until:
            continue
        product = lines.product[line]
        listed[held] = product
        held += marks[product] == 0
        marks[product] = HELD
        if lines.undone[line] < until:
            own[product, Own.RETURNED] += 1
            continue
        if lines.order[line] != order:
            order, age = lines.order[line], max(now - lines.day[line], 0.0)
            latest = latest if orders else age
            orders += 1
            # From the latest order, so that a lapsed buyer's tastes do not fade to nothing.
            fresh, warm, lasting = (
                np.exp2((latest - age) / 14),
                np.exp2((latest - age) / 60),
                np.exp2((latest - age) / 180),
            )
            by_order *= 0.8
        if own[product, Own.ORDERS] == 0:
            own[product, Own.DAYS_SINCE], own[product, Own.ORDERS_SINCE] = age, orders - 1
            own[product, Own.LAST_UNITS], own[product, Own.SPELLS] = lines.quantity[line], warm
            products += 1
        else:
            own[product, Own.SPELLS] += warm * min(1.0, (age - own[product, Own.FIRST_DAYS]) / 21)
        own[product, Own.ORDERS] += 1
        own[product, Own.FRESH] += fresh
        own[product, Own.WARM] += warm
        own[product, Own.LASTING] += lasting
        own[product, Own.BY_ORDER] += by_order
        own[product, Own.SPEND] += lines.amount[line]
        own[product, Own.FIRST_DAYS], own[product, Own.FIRST_ORDERS] = age, orders
        count += 1
        activity += warm
    for event in range(span[2], span[3]):
        product, age = events.product[event], max(now - events.day[event], 0.0)
        # Looking at a product and then buying it says nothing about the next order.
        if events.day[event] < until and (
            own[product, Own.ORDERS] == 0 or age < own[product, Own.DAYS_SINCE]
        ):
            listed[held] = product
            held += marks[product] == 0
            marks[product] = HELD
            own[product, Own.SAVED if events.kind[event] else Own.VIEWED] += np.exp2(-age / 7) + 0.02
    for product in cart:
        listed[held] = product
        held += marks[product] == 0
        marks[product] = HELD
        own[product, Own.IN_CART] = 1
    buyer[Buyer.ORDER_COUNT], buyer[Buyer.RECENCY], buyer[Buyer.BREADTH] = orders, latest, products
    buyer[Buyer.ORDER_SIZE], buyer[Buyer.REPEAT_SHARE] = (
        count / max(orders, 1),
        (count - products) / max(count, 1),
    )
    buyer[Buyer.CART_SIZE], buyer[Buyer.ACTIVITY] = len(cart), activity * np.exp2(-latest / 60)
    return held


@subkernel
def attention(own: Floats, product: int) -> float:
    return float(own[product, Own.VIEWED] + 3 * own[product, Own.SAVED])


@subkernel
def interest(own: Floats, product: int) -> float:
    return float(np.sqrt(own[product, Own.LASTING] + own[product, Own.WARM] + attention(own, product)))


@subkernel
def read_tastes(held: int, facts: Floats, catalogue: Catalogue, scratch: Scratch, totals: Floats) -> int:
    """Fills `words`, `groups` and `totals`, and gives the length of `worded`."""
    own, words, groups = scratch.own, scratch.words, scratch.groups
    for at in range(TOTALS):
        totals[at] = 1e-9
    totals[SEEN_TOTAL] = 5  # so that one glance does not take over a list
    worded = 0
    for at in range(held):
        product = scratch.held[at]
        weight, seen, in_cart = interest(own, product), attention(own, product), own[product, Own.IN_CART]
        if weight + in_cart == 0:
            continue
        fresh = own[product, Own.FRESH] + seen
        totals[WARM_TOTAL] += own[product, Own.WARM]
        totals[SEEN_TOTAL] += seen
        totals[WEIGHT] += weight
        totals[FRESH_WEIGHT] += fresh
        totals[PRICE_SUM] += weight * facts[product, Fact.PRICE]
        totals[CART_PRICE_SUM] += in_cart * facts[product, Fact.PRICE]
        totals[SPENT] += own[product, Own.SPEND]
        category = catalogue.category[product]
        groups[category, 0] += own[product, Own.WARM] + seen
        if own[product, Own.ORDERS]:
            groups[category, 1] = max(groups[category, 1], 1 / (1 + own[product, Own.DAYS_SINCE]))
        groups[category, 2] += in_cart
        groups[catalogue.brand[product], 3] += weight
        for entry in range(catalogue.words.starts[product], catalogue.words.starts[product + 1]):
            word, value = catalogue.words.product[entry], catalogue.words.value[entry]
            scratch.worded[worded] = word
            worded += words[word, 0] == 0
            words[word, 0] += value * weight + 1e-20
            words[word, 1] += value * fresh
            words[word, 2] += value * in_cart
    return worded


@subkernel
def clear(held: int, reached: int, worded: int, catalogue: Catalogue, scratch: Scratch) -> None:
    for at in range(held):
        product = scratch.held[at]
        scratch.marks[product] = 0
        for column in range(OWN_WIDTH):
            scratch.own[product, column] = 0
        for column in range(3):
            scratch.groups[catalogue.category[product], column] = 0
        scratch.groups[catalogue.brand[product], 3] = 0
    for at in range(reached):
        product = scratch.reached[at]
        scratch.marks[product] = scratch.partner[product] = 0
        for column in range(REACH_WIDTH):
            scratch.reach[product, column] = 0
    for at in range(worded):
        for column in range(3):
            scratch.words[scratch.worded[at], column] = 0

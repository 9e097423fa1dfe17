"""Finds a buyer's candidates and describes each by numbers. Any history will do, as of any day."""

import numpy as np
from numpy.typing import NDArray

from regulars.jit import kernel, subkernel
from regulars.recommend.histories import Events, Floats, Ints, Lines, Products
from regulars.recommend.interface import AGAIN, NEW, CsrRows
from regulars.recommend.ranker import profile
from regulars.recommend.ranker.columns import (
    BUYER_AT,
    BUYER_WIDTH,
    FACTS_AT,
    OWN_AT,
    OWN_WIDTH,
    REACH_AT,
    REACH_WIDTH,
    WIDTH,
    Buyer,
    Fact,
    Own,
    Pair,
    Reach,
)
from regulars.recommend.ranker.profile import (
    HELD,
    Catalogue,
    Scratch,
    attention,
    clear,
    read_history,
    read_tastes,
)
from regulars.recommend.ranker.retrieval import follow_signals
from regulars.recommend.ranker.signals import Signals
from regulars.recommend.selection import keep_largest

OWN_CANDIDATES = 100
NEW_CANDIDATES = 120

# Each signal's part in the first guess. The trend takes the rest.
_PARTS = {
    Reach.RIDGE: 0.35,
    Reach.FRESH_RIDGE: 0.2,
    Reach.LATELY: 0.05,
    Reach.TOGETHER: 0.15,
    Reach.WORDED: 0.05,
    Reach.LOCAL: 0.1,
    Reach.CART_RIDGE: 0.5,
    Reach.WITH_CART: 2,
    Reach.CART_WORDED: 0.3,
}
_MIX = np.array([_PARTS.get(signal, 0) for signal in Reach], np.float32)
_TREND_PART = 0.1


@kernel
def candidate_features(
    lines: Lines,
    events: Events,
    spans: Ints,
    carts: CsrRows,
    countries: Products,
    now: float,
    until: float,
    goal: int,
    allowed: NDArray[np.bool_],
    shelf: Products,
    signals: Signals,
    catalogue: Catalogue,
    scratch: Scratch,
) -> tuple[Ints, Products, Floats]:
    """By row: the allowed candidates and their features. A buyer of whom nothing is known has none."""
    most = len(spans) * (OWN_CANDIDATES + NEW_CANDIDATES)
    starts, products = np.zeros(len(spans) + 1, np.int64), np.empty(most, np.int32)
    features = np.empty((most, WIDTH), np.float32)
    buyer, totals = np.zeros(BUYER_WIDTH, np.float32), np.zeros(profile.TOTALS, np.float32)
    size = starts[0]
    for row in range(len(spans)):
        cart = carts.product[carts.starts[row] : carts.starts[row + 1]]
        held = read_history(lines, events, spans[row], cart, now, until, scratch, buyer)
        if held:
            worded = read_tastes(held, signals.facts, catalogue, scratch, totals)
            reached = follow_signals(held, worded, countries[row], shelf[:NEW_CANDIDATES], signals, scratch)
            breadth = buyer[Buyer.BREADTH]
            repeat = (buyer[Buyer.REPEAT_SHARE] * breadth + 10 * signals.repeat_share[0]) / (breadth + 10)
            for is_own in range(1 if goal == AGAIN else 0, 1 if goal == NEW else 2):
                found = _guess(
                    held if is_own else reached, is_own, goal, repeat, allowed, signals.facts, totals, scratch
                )
                wanted = OWN_CANDIDATES if is_own else NEW_CANDIDATES
                for at in range(keep_largest(scratch.items, scratch.values, found, wanted)):
                    products[size] = scratch.items[at]
                    features[size, Pair.GUESS] = np.log(scratch.values[at])
                    size += 1
            _fill(products, features, starts[row], size, buyer, totals, signals.facts, catalogue, scratch)
            clear(held, reached, worded, catalogue, scratch)
        starts[row + 1] = size
    return starts, products[:size], features[:size]


@subkernel
def _guess(
    count: int,
    is_own: int,
    goal: int,
    repeat: float,
    allowed: NDArray[np.bool_],
    facts: Floats,
    totals: Floats,
    scratch: Scratch,
) -> int:
    """Lists in `items` the buyer's own products or the others, with a first guess of their share in `values`."""
    own, reach, listed = scratch.own, scratch.reach, scratch.held if is_own else scratch.reached
    found = 0
    for at in range(count):
        product = listed[at]
        is_held = scratch.marks[product] & HELD
        if not allowed[product] or (is_held and (own[product, Own.ORDERS] > 0) != is_own):
            continue
        if is_held and (own[product, Own.IN_CART] or (goal == NEW and own[product, Own.RETURNED])):
            continue
        guess = np.float32(_TREND_PART) * facts[product, Fact.TREND] + np.float32(1e-7)
        for signal in range(REACH_WIDTH):
            guess += _MIX[signal] * max(reach[product, signal], np.float32(0))
        share = (1 - repeat) * guess
        if is_held:
            still_sells = np.sqrt(min(facts[product, Fact.RISING], 1.5))
            share += repeat * still_sells * own[product, Own.WARM] / totals[profile.WARM_TOTAL]
            share += attention(own, product) / totals[profile.SEEN_TOTAL]
        scratch.items[found], scratch.values[found] = product, share
        found += 1
    return found


@subkernel
def _fill(
    products: Products,
    features: Floats,
    start: int,
    stop: int,
    buyer: Floats,
    totals: Floats,
    facts: Floats,
    catalogue: Catalogue,
    scratch: Scratch,
) -> None:
    own, words, groups = scratch.own, scratch.words, scratch.groups
    cart_size, weight = max(buyer[Buyer.CART_SIZE], 1.0), totals[profile.WEIGHT]
    log_size = np.log(max(buyer[Buyer.ORDER_SIZE], cart_size))
    for at in range(start, stop):
        product, out = products[at], features[at]
        for column in range(OWN_WIDTH):
            out[OWN_AT + column] = own[product, column]
        for column in range(REACH_WIDTH):
            out[REACH_AT + column] = scratch.reach[product, column]
        for column in range(BUYER_WIDTH):
            out[BUYER_AT + column] = buyer[column]
        for column in range(WIDTH - FACTS_AT):
            out[FACTS_AT + column] = facts[product, column]
        out[OWN_AT + Own.SPEND] /= totals[profile.SPENT]
        out[Pair.PARTNER] = scratch.partner[product] - 1

        orders, days = own[product, Own.ORDERS], own[product, Own.DAYS_SINCE]
        gap = (own[product, Own.FIRST_DAYS] - days) / (orders - 1) if orders > 1 else 0.0
        out[Pair.ORDER_SHARE] = orders / (own[product, Own.FIRST_ORDERS] + 1)
        # Dueness looks to the middle of the coming four weeks.
        out[Pair.OWN_GAP], out[Pair.DUENESS] = gap, (days + 14) / (gap + 1) if orders > 1 else 0.0
        out[Pair.USUAL_DUENESS] = (days + 14) / (facts[product, Fact.USUAL_GAP] + 1)
        out[Pair.RIDGE_LIFT] = scratch.reach[product, Reach.RIDGE] / (facts[product, Fact.TREND] + 1e-6)

        lasting = fresh = in_cart = 0.0
        for entry in range(catalogue.words.starts[product], catalogue.words.starts[product + 1]):
            word, value = catalogue.words.product[entry], catalogue.words.value[entry]
            lasting += value * words[word, 0]
            fresh += value * words[word, 1]
            in_cart += value * words[word, 2]
        out[Pair.WORDS], out[Pair.FRESH_WORDS] = lasting / weight, fresh / totals[profile.FRESH_WEIGHT]
        out[Pair.CART_WORDS] = in_cart / np.sqrt(cart_size)

        category, brand = catalogue.category[product], catalogue.brand[product]
        has_category, in_category = category > 0, groups[category, 0]
        out[Pair.CATEGORY] = (
            has_category * in_category / (totals[profile.WARM_TOTAL] + totals[profile.SEEN_TOTAL])
        )
        out[Pair.CATEGORY_LOYALTY] = has_category * own[product, Own.WARM] / (in_category + 1)
        out[Pair.CATEGORY_FRESHNESS] = has_category * groups[category, 1]
        out[Pair.CART_CATEGORY] = has_category * groups[category, 2]
        out[Pair.BRAND] = (brand > 0) * groups[brand, 3] / weight
        price = facts[product, Fact.PRICE]
        out[Pair.PRICE_DISTANCE] = price - totals[profile.PRICE_SUM] / weight if weight > 1e-6 else 0.0
        out[Pair.CART_PRICE_DISTANCE] = price - totals[profile.CART_PRICE_SUM] / cart_size
        out[Pair.SIZE_DISTANCE] = facts[product, Fact.BASKET_SIZE] - log_size

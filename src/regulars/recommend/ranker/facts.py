"""What is known of each product alone."""

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.histories import Floats
from regulars.recommend.ranker.columns import Fact
from regulars.recommend.ranker.observations import Past

NEVER_SOLD = 9999


def product_facts(past: Past) -> Floats:
    seen, at, age, total = past.seen, past.at, past.age, past.by_product

    def share(weights: NDArray[np.floating]) -> NDArray[np.float64]:
        sums = total(weights)
        return sums / max(float(sums.sum()), 1e-30)

    def rate(successes: NDArray[np.float64], chances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Drawn towards the shop's own rate where the chances are few."""
        return (successes + 3 * float(successes.sum()) / max(float(chances.sum()), 1)) / (chances + 3)

    is_repeat, is_guest, price, gap = ~seen.is_first[at], seen.is_guest[at], seen.log_price[at], seen.gap[at]
    fast, medium, slow = (past.halved_every(days) * past.damping for days in (3, 10, 45))
    trend, trend_fast, trend_slow = share(medium + 0.01 * slow), share(fast), share(slow)
    floor = 0.05 / seen.products
    newest, oldest = np.full(seen.products, NEVER_SOLD, np.float32), np.zeros(seen.products, np.float32)
    np.minimum.at(newest, past.product, age)
    np.maximum.at(oldest, past.product, age)
    repeats = total(is_repeat)
    usual_price = total(price) / np.maximum(total(), 1)
    had_time = ~is_guest * (1 - past.halved_every(30))  # a recent buyer has not had the chance to come back
    facts: dict[Fact, NDArray[np.floating]] = {
        Fact.TREND: trend,
        Fact.TREND_FAST: trend_fast,
        Fact.TREND_SLOW: trend_slow,
        Fact.RISING: (trend + floor) / (trend_slow + floor),
        Fact.RISING_FAST: (trend_fast + floor) / (trend + floor),
        Fact.ADOPTION: share(medium * ~(is_repeat | is_guest)),
        Fact.GUEST_TREND: share(medium * is_guest),
        Fact.YEAR_AGO: (share(past.damping * ((age > 330) & (age < 372))) + floor) / (trend_slow + floor),
        Fact.DAYS_UNSOLD: newest,
        Fact.AGE: np.minimum(oldest, 120),  # beyond that it would only tell the cuts apart
        Fact.REPURCHASE: rate(repeats, total(had_time)),
        Fact.STICKINESS: rate(total(slow * is_repeat * (gap < 42)) * 4, total(slow * ~is_guest) * 4),
        Fact.USUAL_GAP: np.expm1(total(np.log1p(gap)) / np.maximum(repeats, 1)),
        Fact.PRICE: usual_price,
        Fact.PRICE_CHANGE: (total(price * fast) + 0.01 * usual_price) / (total(fast) + 0.01) - usual_price,
        Fact.BASKET_SIZE: total(np.log(past.order_size) * slow) / np.maximum(total(slow), 1e-30),
    }
    return np.column_stack([facts[fact] for fact in Fact]).astype(np.float32)

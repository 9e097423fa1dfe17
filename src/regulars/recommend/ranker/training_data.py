"""What the ranker learns from: buyers as they stood at earlier cuts, and what they went on to buy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.histories import Floats, Ints
from regulars.recommend.interface import ANY, CsrRows
from regulars.recommend.market import Fallback
from regulars.recommend.ranker.columns import OWN_AT, Fact, Own
from regulars.recommend.ranker.facts import NEVER_SOLD
from regulars.recommend.ranker.features import candidate_features
from regulars.recommend.ranker.observations import Observations, Past
from regulars.recommend.ranker.profile import Catalogue, Scratch
from regulars.recommend.ranker.signals import signals_of

HORIZON = 28
CUSTOMERS_PER_CUT = 1_500
BASKETS_PER_CUT = 400
_FEWEST_CUTS, _MOST_CUTS = 4, 16
_ENOUGH_CASES = 3_000
_AT_ONCE = 100


class Cut(NamedTuple):
    day: float
    lines: Ints  # of the sample, in the horizon after the cut
    customers: Ints  # who had bought before it, and bought in the horizon


@dataclass(frozen=True)
class Cases:
    """Some buyers' candidates, with the answers."""

    row: Ints
    features: Floats
    bought: NDArray[np.bool_]
    truth_sizes: Ints  # (rows, goals), counting products that were no candidates too

    @property
    def is_own(self) -> NDArray[np.bool_]:
        return self.features[:, OWN_AT + Own.ORDERS] > 0


def choose_cuts(seen: Observations, now: float) -> list[Cut]:
    """The latest first. A busy shop needs few, and a quiet one goes further back."""
    day = seen.lines.day
    first = float(day.min(initial=now))
    horizon = min(HORIZON, (now - first) / 4)
    cuts: list[Cut] = []
    for back in range(1, _MOST_CUTS + 1):
        cut = now - back * horizon
        enough = len(cuts) >= _FEWEST_CUTS and sum(len(c.customers) for c in cuts) >= _ENOUGH_CASES
        if enough or horizon < 1 or cut < first + 0.99 * horizon:
            break
        lines = np.flatnonzero((day >= cut) & (day <= cut + horizon))
        customers = np.unique(seen.buyer[lines][seen.customer_since[lines] < cut])
        cuts.append(Cut(cut, lines, customers))
    return cuts


class ExampleBuilder:
    """Sets the cases of one cut."""

    def __init__(self, seen: Observations, catalogue: Catalogue, cut: Cut, seed: int) -> None:
        self._seen, self._histories, self._catalogue, self._cut = seen, seen.histories, catalogue, cut
        past = Past(seen, cut.day)
        self._signals = signals_of(past, catalogue.words)
        self._is_new = np.bincount(seen.pair[past.at], minlength=len(seen.pair_buyer)) == 0
        self._scratch = Scratch.for_catalogue(catalogue)
        self.random = np.random.default_rng(seed)
        # That an unsold product is in the table at all would give away that it sells later.
        self._sold = self._signals.facts[:, Fact.DAYS_UNSOLD] < NEVER_SOLD
        trend = self._signals.facts[:, Fact.TREND]
        self._shelf = Fallback.of(trend).product

    def customers(self) -> Iterator[Cases]:
        seen, later = self._seen, self._cut.lines
        chosen = np.sort(self.random.permutation(self._cut.customers)[:CUSTOMERS_PER_CUT])
        later = later[np.isin(seen.buyer[later], chosen)]
        later = later[np.unique(seen.pair[later], return_index=True)[1]]
        rows = chosen.searchsorted(seen.buyer[later])
        truth = CsrRows.of(len(chosen), rows, seen.lines.product[later], self._is_new[seen.pair[later]])
        return self._cases(chosen, CsrRows.empty(len(chosen)), truth)

    def baskets(self) -> Iterator[Cases]:
        """Later orders, each split into a cart and what completed it. Some lose their customer."""
        seen, later = self._seen, self._cut.lines
        later = later[seen.order_size[later] > 1]
        orders = np.unique(seen.lines.order[later])
        chosen = np.sort(self.random.permutation(orders)[:BASKETS_PER_CUT])
        later = later[np.isin(seen.lines.order[later], chosen)]
        row = chosen.searchsorted(seen.lines.order[later])
        later = later[np.lexsort((self.random.random(len(later)), row))]
        starts = row.searchsorted(np.arange(len(chosen)))
        size = seen.order_size[later[starts]].astype(np.int64)
        is_started = self.random.random(len(chosen)) < 0.2
        cart_size = np.where(is_started, 1, size - np.clip(size // 3, 1, 8))
        in_cart = np.arange(len(row)) - starts[row] < cart_size[row]
        buyers = np.where(
            self.random.random(len(chosen)) < 0.3, self._histories.nobody, seen.buyer[later[starts]]
        )
        product, ones = seen.lines.product[later], np.ones(len(later))
        carts, truth = (
            CsrRows.of(len(chosen), row[part], product[part], ones[part]) for part in (in_cart, ~in_cart)
        )
        return self._cases(buyers, carts, truth)

    def _cases(self, buyers: Ints, carts: CsrRows, truth: CsrRows) -> Iterator[Cases]:
        """The `value` of the truth says whether the product is new to the buyer."""
        histories, products = self._histories, self._seen.products
        for first in range(0, len(buyers), _AT_ONCE):
            some = np.arange(first, min(first + _AT_ONCE, len(buyers)))
            starts, product, features = candidate_features(
                histories.lines,
                histories.events,
                histories.spans[buyers[some]],
                carts.take(some),
                *(
                    histories.countries[buyers[some]],
                    self._cut.day,
                    self._cut.day,
                    ANY,
                    self._sold,
                    self._shelf,
                ),
                self._signals,
                self._catalogue,
                self._scratch,
            )
            answers = truth.take(some)
            row, answer_row = (
                np.repeat(np.arange(len(some)), np.diff(edges)) for edges in (starts, answers.starts)
            )
            bought = np.isin(row * products + product, answer_row * products + answers.product)
            sizes, new = (
                np.diff(answers.starts),
                np.bincount(answer_row, answers.value, len(some)).astype(np.int64),
            )
            yield Cases(row, features, bought, np.column_stack([sizes, new, sizes - new]))

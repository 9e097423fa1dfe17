"""The ranker's training data: buyers' candidates as of past days (cuts), labelled by what they then bought."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Doubles, Floats, Ints, expand
from regulars.recommend.interactions import LONGEST_PAUSE, Interactions, InteractionsAsOf, trading_days
from regulars.recommend.interface import ANY, Batch
from regulars.recommend.popularity import Fallback
from regulars.recommend.ranker.columns import OWN_AT, Own, Product
from regulars.recommend.ranker.features import Context, candidate_features
from regulars.recommend.ranker.item_features import NEVER_SOLD
from regulars.recommend.ranker.profile import Catalogue, Workspace
from regulars.recommend.ranker.signals import fit_signals
from regulars.recommend.repeats.rates import SAME_VISIT
from regulars.sorting import is_among

HORIZON = 28
CUSTOMERS_PER_CUT = 1_500
BASKETS_PER_CUT = 400
_FEWEST_CUTS, _MOST_CUTS = 4, 16
_ENOUGH_CASES = 2_250  # beside the latest cut, on which nothing may depend that a backtest uses
_ENOUGH_TO_VALIDATE = 100
_FEW_CUSTOMERS = 100  # with fewer, a cut also has the step from first to second orders within its horizon
_MANY_CUSTOMERS = 400
_AT_ONCE = 100


class Cut(NamedTuple):
    day: float
    lines: Ints  # of the sample, in the horizon after the cut
    later_lines: Ints  # those of them whose buyer had ordered before
    customers: Ints  # the buyers of `later_lines`


@dataclass(frozen=True)
class Cases:
    """Some buyers' candidates, with their labels."""

    row: Ints  # (candidates,)
    features: Floats  # (candidates, WIDTH)
    bought: NDArray[np.bool_]  # (candidates,)
    truth_sizes: Ints  # (rows, goals), counting products that were no candidates too

    @property
    def is_own(self) -> NDArray[np.bool_]:
        return self.features[:, OWN_AT + Own.ORDERS] > 0


def choose_cuts(data: Interactions, now: float) -> list[Cut]:
    """The cuts, latest first. A busy shop needs few, and a quiet one goes further back."""
    day = data.lines.day
    horizon = min(HORIZON, trading_days(day) / 4)
    first, end = float(day.min(initial=now)), now
    cuts: list[Cut] = []
    while len(cuts) < _MOST_CUTS and horizon >= 1 and (cut := end - horizon) >= first + 0.9 * horizon:
        if len(cuts) >= _FEWEST_CUTS and sum(len(c.customers) for c in cuts[1:]) >= _ENOUGH_CASES:
            break
        # Orders with only a date lie right on a cut, and belong to the later one.
        lines = np.flatnonzero((day >= cut) & (day < cuts[-1].day if cuts else day <= now))
        since = data.customer_since[lines]
        is_tested = since < cut
        if len(np.unique(data.buyer[lines[is_tested]])) < _FEW_CUSTOMERS:
            is_tested |= day[lines] >= since + SAME_VISIT
        tested = lines[is_tested]
        cuts.append(Cut(cut, lines, tested, np.unique(data.buyer[tested])))
        latest = float(day.max(where=day < cut, initial=first))
        end = cut if cut - latest < LONGEST_PAUSE else latest  # steps over a gap
    return cuts


def count_validation_cuts(cuts: list[Cut]) -> int:
    """How many of the latest cuts it takes to compare methods; at most half of them."""
    customers = np.cumsum([len(cut.customers) for cut in cuts[: (len(cuts) + 1) // 2]])
    return int(customers.searchsorted(min(_ENOUGH_TO_VALIDATE, customers[-1]))) + 1 if cuts else 0


def is_busy(cuts: list[Cut]) -> bool:
    """Whether the latest cut can be spared: there are enough others, and each of the latest two can validate."""
    return len(cuts) >= _FEWEST_CUTS and min(len(cut.customers) for cut in cuts[:2]) >= _MANY_CUSTOMERS


class ExampleBuilder:
    """Builds the labelled cases of one cut, with signals fitted on what came before the cut."""

    def __init__(self, data: Interactions, catalogue: Catalogue, cut: Cut, seed: int) -> None:
        self._seen, self._histories, self._catalogue, self._cut = data, data.histories, catalogue, cut
        self._signals = fit_signals(InteractionsAsOf(data, cut.day), catalogue)
        self._workspace = Workspace.for_catalogue(catalogue)
        self.random = np.random.default_rng(seed)
        # That an unsold product is in the table at all would give away that it sells later.
        self._sold = self._signals.item_features[:, Product.DAYS_UNSOLD] < NEVER_SOLD
        self._popular = Fallback.of(self._signals.item_features[:, Product.TREND]).product

    def customers(self) -> Iterator[Cases]:
        data, later = self._seen, self._cut.later_lines
        chosen = np.sort(self.random.permutation(self._cut.customers)[:CUSTOMERS_PER_CUT])
        later = later[np.isin(data.buyer[later], chosen)]
        later = later[np.unique(data.pair[later], return_index=True)[1]]
        rows = chosen.searchsorted(data.buyer[later])
        since = data.customer_since[self._histories.spans[chosen, 0]]
        until = np.where(since < self._cut.day, self._cut.day, since + SAME_VISIT)
        # As in a profile, a product is the buyer's own if they had bought it by then, and not returned it.
        starts, line = expand(*self._histories.spans[chosen, :2].T)
        then = np.repeat(until, np.diff(starts))
        owned = data.pair[line[(data.lines.day[line] < then) & (data.lines.undone[line] >= then)]]
        is_new = ~is_among(data.pair[later], owned)
        truth = CsrRows.of(len(chosen), rows, data.lines.product[later], is_new.astype(np.float32))
        return self._cases(chosen, until, CsrRows.empty(len(chosen)), truth)

    def baskets(self) -> Iterator[Cases]:
        """Cases from later orders, each split into a cart and the rest. Some are made anonymous."""
        data, later = self._seen, self._cut.lines
        later = later[data.order_size[later] > 1]
        orders = np.unique(data.lines.order[later])
        chosen = np.sort(self.random.permutation(orders)[:BASKETS_PER_CUT])
        later = later[np.isin(data.lines.order[later], chosen)]
        row = chosen.searchsorted(data.lines.order[later])
        later = later[np.lexsort((self.random.random(len(later)), row))]
        starts = row.searchsorted(np.arange(len(chosen)))
        size = data.order_size[later[starts]].astype(np.int64)
        is_started = self.random.random(len(chosen)) < 0.2
        cart_size = np.where(is_started, 1, size - np.clip(size // 3, 1, 8))
        in_cart = np.arange(len(row)) - starts[row] < cart_size[row]
        is_anonymous = self.random.random(len(chosen)) < 0.3
        buyers = np.where(is_anonymous, self._histories.nobody, data.buyer[later[starts]])
        product, ones = data.lines.product[later], np.ones(len(later))
        carts, truth = (
            CsrRows.of(len(chosen), row[part], product[part], ones[part]) for part in (in_cart, ~in_cart)
        )
        return self._cases(buyers, np.full(len(buyers), self._cut.day), carts, truth)

    def _cases(self, buyers: Ints, until: Doubles, carts: CsrRows, truth: CsrRows) -> Iterator[Cases]:
        """Labelled candidates in chunks. A value of 1 in `truth` marks a product that is new to the buyer."""
        histories, products, day = self._histories, self._seen.products, self._cut.day
        for first in range(0, len(buyers), _AT_ONCE):
            some = np.arange(first, min(first + _AT_ONCE, len(buyers)))
            batch, answers = Batch.of(histories, buyers[some], carts.take(some)), truth.take(some)
            context = Context(
                day, until[some], ANY, histories.countries[buyers[some]], self._sold, self._popular
            )
            starts, product, features = candidate_features(
                batch, context, self._signals, self._catalogue, self._workspace
            )
            row, answer_row = np.repeat(np.arange(len(some)), np.diff(starts)), answers.entry_rows()
            bought = is_among(row * products + product, answer_row * products + answers.product)
            sizes = np.diff(answers.starts)
            new = np.bincount(answer_row, answers.value, len(some)).astype(np.int64)
            yield Cases(row, features, bought, np.column_stack([sizes, new, sizes - new]))

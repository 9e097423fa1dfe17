"""Who buys what on which day: visits, complements and refills."""

from dataclasses import dataclass

import numpy as np

from regulars.demo.assortment import ACTIVITY_OF_CATEGORY, REFILL_DAYS
from regulars.demo.buyers import Buyers
from regulars.demo.catalogue import NO_COMPLEMENT, Catalogue
from regulars.demo.choice_model import ChoiceModel
from regulars.demo.markets import Calendar
from regulars.demo.sampling import Flags, Ints, count_within_runs, repeat_positions

EXTRA_PICKS_A_VISIT = 1.1
SAME_CATEGORY_AGAIN_CHANCE = 0.5
SAME_PRODUCT_AGAIN_CHANCE = 0.1
COMPLEMENT_CHANCE = 0.5
REFILL_CHANCE = 0.55


@dataclass(frozen=True)
class Purchases:
    """Arrays with one entry for each order line. The lines of one buyer on one day form an order."""

    buyer: Ints
    day: Ints
    product: Ints

    def __getitem__(self, rows: Ints | Flags) -> "Purchases":
        return Purchases(self.buyer[rows], self.day[rows], self.product[rows])

    def __add__(self, other: "Purchases") -> "Purchases":
        return Purchases(
            np.concatenate([self.buyer, other.buyer]),
            np.concatenate([self.day, other.day]),
            np.concatenate([self.product, other.product]),
        )

    def __len__(self) -> int:
        return len(self.buyer)


def make_purchases(
    rng: np.random.Generator, catalogue: Catalogue, buyers: Buyers, calendar: Calendar, choices: ChoiceModel
) -> Purchases:
    """Distinct lines, sorted by buyer and day. Every buyer has at least one."""
    buyer, day = _visits(rng, buyers, calendar)
    visit = repeat_positions(1 + rng.poisson(EXTRA_PICKS_A_VISIT, len(buyer)))
    lines = Purchases(buyer[visit], day[visit], choices.choose(rng, buyer[visit], day[visit]))
    lines = _thin_repeats(rng, lines, catalogue)
    lines += _complements(rng, lines, catalogue)
    lines += _refills(rng, lines, catalogue, buyers, calendar)
    lines = lines[catalogue.can_sell(lines.product, lines.day, buyers.country[lines.buyer])]
    key = (lines.buyer.astype(np.int64) * calendar.days + lines.day) * len(catalogue.price) + lines.product
    return lines[np.unique(key, return_index=True)[1]]


def _visits(rng: np.random.Generator, buyers: Buyers, calendar: Calendar) -> tuple[Ints, Ints]:
    """The day of joining, and later days at each buyer's own rate, which follows their season."""
    demand = calendar.season * calendar.traffic
    busiest = demand.max(axis=2)[buyers.hemisphere, buyers.main_activity]
    # Draw at the rate of the busiest day, then thin to the rate of the day drawn.
    buyer = repeat_positions(rng.poisson(buyers.visits_a_day * buyers.days_stayed * busiest))
    day = buyers.joined_on[buyer] + 1 + rng.integers(buyers.days_stayed[buyer], dtype=np.int32)
    kept = rng.uniform(0, busiest[buyer]) < demand[buyers.hemisphere[buyer], buyers.main_activity[buyer], day]
    everyone = np.arange(len(buyers.country), dtype=np.int32)
    return np.concatenate([everyone, buyer[kept]]), np.concatenate([buyers.joined_on, day[kept]])


def _is_first(lines: Purchases, item: Ints) -> Flags:
    """Marks each buyer's earliest line of each item."""
    key = lines.buyer.astype(np.int64) * (item.max() + 1) + item
    by_key_and_day = np.argsort(key * (lines.day.max() + 1) + lines.day, kind="stable")
    first = np.empty(len(lines), dtype=bool)
    first[by_key_and_day] = np.diff(key[by_key_and_day], prepend=-1) != 0
    return first


def _thin_repeats(rng: np.random.Generator, lines: Purchases, catalogue: Catalogue) -> Purchases:
    """Drop at random some repeat purchases in a category, and most repeats of the same product."""
    chance = np.select(
        [_is_first(lines, catalogue.category[lines.product]), _is_first(lines, lines.product)],
        [1, SAME_CATEGORY_AGAIN_CHANCE],
        SAME_PRODUCT_AGAIN_CHANCE,
    )
    return lines[rng.random(len(lines)) < chance]


def _complements(rng: np.random.Generator, lines: Purchases, catalogue: Catalogue) -> Purchases:
    paired = catalogue.complement[lines.product] != NO_COMPLEMENT
    leads = lines[paired & (rng.random(len(lines)) < COMPLEMENT_CHANCE)]
    return Purchases(leads.buyer, leads.day, catalogue.complement[leads.product])


def _refills(
    rng: np.random.Generator, lines: Purchases, catalogue: Catalogue, buyers: Buyers, calendar: Calendar
) -> Purchases:
    """Periodic repurchases of consumables, which follow some first purchases until the buyer churns."""
    category = catalogue.category[lines.product]
    may_start = (REFILL_DAYS[category] > 0) & _is_first(lines, category)
    starts = lines[may_start & (rng.random(len(lines)) < REFILL_CHANCE)]
    period = REFILL_DAYS[catalogue.category[starts.product]] * buyers.refill_pace[starts.buyer]
    last_day = (buyers.joined_on + buyers.days_stayed)[starts.buyer]
    # One more than fits, since a refill that comes early may still fall before the last day.
    counts = ((last_day - starts.day) / period).astype(np.int32) + 1
    start = repeat_positions(counts)
    periods_passed = count_within_runs(counts) + rng.uniform(0.85, 1.15, len(start))
    day = starts.day[start] + (periods_passed * period[start]).astype(np.int32)
    refills = Purchases(starts.buyer[start], day, starts.product[start])[day <= last_day[start]]

    # Nobody waxes skis in summer.
    activity = ACTIVITY_OF_CATEGORY[catalogue.category[refills.product]]
    season = calendar.season[buyers.hemisphere[refills.buyer], activity, refills.day]
    return refills[rng.random(len(refills)) < 1.5 * season]

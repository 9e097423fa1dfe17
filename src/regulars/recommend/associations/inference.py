"""Fuzzy inference: how strongly the rules that match a buyer's products support each outcome."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Doubles, Floats, Ints, Products
from regulars.recommend.associations.layers import Layer
from regulars.rules.memberships import TERMS, apply_peaks

_MOST_RULES = 20_000


class RuleBase(NamedTuple):
    """Rules in order of their outcome."""

    peaks: Floats
    items: Ints  # all that conditions mention, in order
    conditions: Ints  # (rules, 2): positions in `items`; a single condition stands twice
    confidence: Floats
    outcomes: Products  # the distinct products or groups that rules lead to
    firsts: Ints  # the first rule of each

    @classmethod
    def of(cls, layer: Layer, things: int) -> "RuleBase":
        rules = layer.rules
        best = rules.strongest(_MOST_RULES)
        best = best[np.argsort(rules.consequent[best] // TERMS, kind="stable")]
        ends = np.column_stack([rules.starts[best], rules.starts[best + 1] - 1])
        items, conditions = np.unique(rules.antecedents[ends], return_inverse=True)
        outcomes, firsts = np.unique(rules.consequent[best] // TERMS, return_index=True)
        peaks = np.full((things, TERMS), np.nan, np.float32)
        if layer.peaks is not None:
            peaks[: len(layer.peaks)] = layer.peaks
        confidence = rules.confidence[best].astype(np.float32)
        items, outcomes = items.astype(np.int64), outcomes.astype(np.int32)
        return cls(peaks, items, conditions.reshape(-1, 2), confidence, outcomes, firsts)

    def infer(
        self, rows: int, row: Ints, thing: Products, units: Floats, weight: Doubles
    ) -> tuple[Doubles, Ints]:
        """Two (rows, outcomes) arrays: the sum of confidence times match, and the strongest rule or -1.

        `row`, `thing`, `units` and `weight` describe interactions. NaN units, as in a cart, match every term.
        """
        if not len(self.items):
            return np.zeros((rows, 0)), np.zeros((rows, 0), np.int64)
        unknown = np.isnan(units)
        terms = apply_peaks(self.peaks, thing, np.where(units > 0, units, np.float32(1)))
        degrees = np.where(unknown[:, None], 1, terms) * weight[:, None]
        item = thing[:, None] * TERMS + np.arange(TERMS)
        place = np.minimum(self.items.searchsorted(item), len(self.items) - 1)
        line, term = np.nonzero((self.items[place] == item) & (degrees > 0))
        held = np.zeros((len(self.items), rows), np.float32)
        np.maximum.at(held, (place[line, term], row[line]), degrees[line, term].astype(np.float32))
        match = np.minimum(held[self.conditions[:, 0]], held[self.conditions[:, 1]])
        strengths = match * self.confidence[:, None]
        # A strength's bits order as it does, so the rule's number can ride below them.
        ranked = strengths.view(np.int32).astype(np.int64) << 32 | np.arange(len(strengths))[:, None]
        strongest = np.maximum.reduceat(ranked, self.firsts).T
        totals = np.add.reduceat(strengths, self.firsts, dtype=np.float64).T
        return totals, np.where(strongest >> 32, strongest % 2**32, -1)

    def condition_of(self, rule: int) -> list[int]:
        """The products or groups in a rule's antecedent."""
        things: NDArray[np.int64] = np.unique(self.items[self.conditions[rule]] // TERMS)
        return list(things.tolist())

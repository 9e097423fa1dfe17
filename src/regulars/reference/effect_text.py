"""An effect and its range as people read them: with a word for the direction, never a minus sign."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from regulars.reference.money_text import Money, roughly


@dataclass(frozen=True)
class EffectText:
    size: Callable[[float], str]  # formats what is never negative
    more: str = "more"
    less: str = "less"

    @classmethod
    def of_counts(cls) -> Self:
        return cls("{:,.0f}".format, less="fewer")

    @classmethod
    def of_totals(cls, money: Money) -> Self:
        return cls(lambda amount: money(roughly(amount), 0))

    @classmethod
    def of_rates(cls) -> Self:
        return cls(lambda share: f"{100 * share:.1f} points", "higher", "lower")

    def __call__(self, effect: float) -> str:
        """Such as "35 fewer"."""
        return f"{self.size(abs(effect))} {self._direction(effect)}"

    def between(self, low: float, high: float) -> str:
        """Such as "202 fewer to 69 more", or "10 to 50 fewer"."""
        if self._direction(low) != self._direction(high):
            return f"{self(low)} to {self(high)}"
        least, most = sorted((low, high), key=abs)
        return f"{self.size(abs(least))} to {self(most)}"

    def _direction(self, effect: float) -> str:
        return self.less if effect < 0 and self.size(-effect) != self.size(0) else self.more

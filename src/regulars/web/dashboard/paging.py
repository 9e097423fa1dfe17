"""Which part of a long listing a request asks for."""

from dataclasses import dataclass
from typing import Self

from regulars.web.dashboard.context import RequestContext


@dataclass(frozen=True)
class Page:
    number: int  # from 1
    size: int

    @classmethod
    def of(cls, context: RequestContext, size: int) -> Self:
        return cls(context.integer("page", "The page", 1, 1, 10_000_000), size)

    @property
    def rows(self) -> slice:
        return slice((self.number - 1) * self.size, self.number * self.size)

    def last(self, total: int) -> int:
        """The number of the last page of `total` rows."""
        return max(-(-total // self.size), 1)

    def within(self, total: int) -> Self:
        return type(self)(min(self.number, self.last(total)), self.size)

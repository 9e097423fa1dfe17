"""The products that most people have ever bought."""

from collections.abc import Callable

from regulars.recommend.interface import Recommender
from regulars.recommend.market import Fallback, counted


class BestSellers(Recommender):
    summary = "all-time best sellers"

    def fallback(self, country: int) -> Fallback:
        buyers = self.market.state["buyers"]
        return Fallback.of(buyers / max(buyers.sum(), 1))

    def fallback_reasons(self, country: int) -> Callable[[int], str]:
        buyers, unsold = self.market.state["buyers"], self.market.fallback_reasons(country)
        return lambda product: (
            f"bought by {counted(buyers[product], 'shopper')}" if buyers[product] else unsold(product)
        )


METHOD = BestSellers

"""The products that most people have ever bought."""

from collections.abc import Callable

from regulars.messages import counted
from regulars.recommend.interface import Recommender
from regulars.recommend.popularity import Fallback


class BestSellers(Recommender):
    summary = "all-time best sellers"

    def fallback(self, country: int) -> Fallback:
        buyers = self.stats.state["buyers"]
        return Fallback.of(buyers / max(buyers.sum(), 1))

    def fallback_reasons(self, country: int) -> Callable[[int], str]:
        buyers, unsold = self.stats.state["buyers"], self.stats.fallback_reasons(country)
        return lambda product: (
            f"bought by {counted(buyers[product], 'shopper')}" if buyers[product] else unsold(product)
        )


METHOD = BestSellers

"""The customer's own products, by the number of orders and then by the latest."""

import numpy as np

from regulars.recommend.interface import CsrRows, Picks, Query, Recommender, Scores, expand
from regulars.recommend.own import own_reasons


class MostBought(Recommender):
    summary = "the customer's own most-bought products"

    def score(self, query: Query) -> Scores:
        lines, products = query.histories.lines, len(query.allowed)
        starts, line = expand(query.spans[:, 0], query.spans[:, 1])
        row = np.repeat(np.arange(len(query.buyers)), np.diff(starts))
        stands = np.isinf(lines.undone[line])
        # Backwards, so that the first of each pair is its latest line.
        row, line = row[stands][::-1], line[stands][::-1]
        pairs, latest, orders = np.unique(
            row * products + lines.product[line], return_index=True, return_counts=True
        )
        age = (self.market.now - lines.day[line[latest]]).clip(0)
        scores = orders + 0.9 / (1 + age / 30)
        return Scores(CsrRows.of(len(query.buyers), pairs // products, pairs % products, scores), orders)

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        return own_reasons(query, picks, self.market.now)


METHOD = MostBought

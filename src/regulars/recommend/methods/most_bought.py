"""The customer's own products, by the number of orders and then by the latest."""

import numpy as np

from regulars.recommend.arrays import CsrRows
from regulars.recommend.interface import ListedItems, Query, Recommender, Scores
from regulars.recommend.reasons import repurchase_reasons


class MostBought(Recommender):
    summary = "the customer's own most-bought products"

    def score(self, query: Query) -> Scores:
        lines, products = query.batch.lines, len(query.allowed)
        # Backwards, so that the first of each pair is its latest line.
        row, line = (column[::-1] for column in query.batch.kept_lines())
        pairs, latest, orders = np.unique(
            row * products + lines.product[line], return_index=True, return_counts=True
        )
        age = (self.stats.now - lines.day[line[latest]]).clip(0)
        scores = orders + 0.9 / (1 + age / 30)
        return Scores(CsrRows.of(len(query.buyers), pairs // products, pairs % products, scores), orders)

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        return repurchase_reasons(query.batch, listed, self.stats.now)


METHOD = MostBought

"""The default: a ranker trained on the shop's own past, or a simpler method where that does better."""

import threading

import numpy as np

from regulars.recommend.interface import CsrRows, Picks, Query, Recommender, Scores, Training
from regulars.recommend.market import Market
from regulars.recommend.own import own_reasons
from regulars.recommend.ranker.columns import FEATURES
from regulars.recommend.ranker.features import candidate_features
from regulars.recommend.ranker.model import Ranker, final_scores
from regulars.recommend.ranker.model_selection import BASKET, verdicts_in_words
from regulars.recommend.ranker.profile import Catalogue, Scratch
from regulars.recommend.state import flattened, restored
from regulars.store.files import Arrays

_TELLING = np.array(
    [FEATURES.index(name) for name in ("PARTNER", "SAVED", "VIEWED", "RIDGE_LIFT", "CATEGORY_FRESHNESS")]
)


class Auto(Recommender):
    summary = "a model trained on this shop's own history"

    def __init__(self, state: Arrays, market: Market) -> None:
        super().__init__(state, market)
        self._ranker = restored(Ranker, state, "ranker")
        self._policies = self._ranker.verdicts[:, 0].astype(int).tolist()
        self._thread = threading.local()

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        from regulars.recommend.ranker.training import train
        from regulars.recommend.sample import sample_buyers
        from regulars.recommend.words import product_words

        market = training.market
        brands = np.array(market.products["brand"].rank("dense").fill_null(0), np.int32)
        catalogue = Catalogue(product_words(market.products), market.categories, brands)
        return flattened(train(sample_buyers(training.shards), catalogue, training.now), "ranker")

    def score(self, query: Query) -> Scores:
        ranker, histories = self._ranker, query.histories
        if not hasattr(self._thread, "scratch"):
            self._thread.scratch = Scratch.for_catalogue(ranker.catalogue)
        starts, product, features = candidate_features(
            histories.lines,
            histories.events,
            query.spans,
            query.carts,
            np.full(len(query.buyers), query.country, np.int32),
            self.market.now,
            np.inf,
            query.goal,
            query.allowed,
            query.shelf.product,
            ranker.signals,
            ranker.catalogue,
            self._thread.scratch,
        )
        scores = final_scores(ranker.forests, self._policies[query.goal], self._policies[BASKET], features)
        return Scores(CsrRows(starts, product, scores), features)

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        reasons = own_reasons(query, picks, self.market.now)
        names, carts = self.market.names, query.carts
        evidence = zip(picks.row.tolist(), picks.evidence.take(_TELLING, axis=1).tolist(), strict=True)
        for item, (row, (partner, saved, viewed, lift, category)) in enumerate(evidence):
            in_cart = (
                len(carts.product) and partner in carts.product[carts.starts[row] : carts.starts[row + 1]]
            )
            if reasons[item] and not in_cart:
                continue
            if (saved or viewed) and not in_cart:
                reasons[item] = (
                    "put in a cart or saved, and not bought" if saved else "viewed, and not bought"
                )
            elif partner >= 0:
                reasons[item] = f"often bought with {names[int(partner)]}"
            elif lift > 2:
                reasons[item] = "customers with similar purchases bought it lately"
            elif category:
                reasons[item] = f"has bought from {self.market.category_names[picks.product[item]]} before"
        return reasons

    def notes(self) -> list[str]:
        return verdicts_in_words(self._ranker.verdicts)


METHOD = Auto

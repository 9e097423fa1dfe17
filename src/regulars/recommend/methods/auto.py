"""The default: a two-stage ranker trained on the shop's own past, or a simpler method if that does better."""

import threading
from typing import NamedTuple, Self

import numpy as np

from regulars.recommend.arrays import CsrRows, Doubles, expand
from regulars.recommend.interactions import Interactions
from regulars.recommend.interface import ListedItems, Query, Recommender, Scores, Training
from regulars.recommend.popularity import ProductStats
from regulars.recommend.ranker.columns import FEATURES, Product
from regulars.recommend.ranker.features import NEW_CANDIDATES, Context, candidate_features
from regulars.recommend.ranker.forest import Forest, compile_forest
from regulars.recommend.ranker.model import EarlierModel, Forests, Ranker, score_candidates
from regulars.recommend.ranker.model_selection import BASKET, selection_notes
from regulars.recommend.ranker.profile import Catalogue, Workspace
from regulars.recommend.reasons import repurchase_reasons
from regulars.recommend.sessions.features import LONGEST_TRAIL
from regulars.recommend.sessions.graph import prior_of
from regulars.recommend.sessions.model import NOT_THE_TRAIL, TrailModel, blend, trail_reasons
from regulars.recommend.sessions.training import refresh
from regulars.recommend.sessions.training import selection_notes as trail_notes
from regulars.recommend.sessions.training import train as train_on_visits
from regulars.store.files import Arrays, flattened, restored

_REASON_FEATURES = ("PARTNER", "SAVED", "VIEWED", "EASE_LIFT", "CATEGORY_FRESHNESS")
_REASON_COLUMNS = np.array([FEATURES.index(name) for name in _REASON_FEATURES])
_BESIDE_A_TRAIL = 20  # candidates from purchases alone, of which few then reach a list
_MOST_DAYS_MISSED = 2  # by earlier trees that stand in for those of a later day
_FEW_LINES = 1_000  # too few to say what goes with a cart, where there are more visits than lines


class _Trees(NamedTuple):
    forests: Forests
    selection: Doubles
    trail_forest: Forest
    trail_selection: Doubles


class Auto(Recommender):
    summary = "a model trained on this shop's own history"

    def __init__(self, state: Arrays, stats: ProductStats) -> None:
        super().__init__(state, stats)
        self._ranker = restored(Ranker, state, "ranker")
        self._trail_model = restored(TrailModel, state, "trails")
        lines, visits = stats.state["orders"].sum(), self._trail_model.selection[1]
        self._has_orders, self._has_few_orders = bool(lines), bool(lines <= min(visits, _FEW_LINES))
        self._trust_in_orders = float(lines + 1) / (_FEW_LINES + 1) if self._has_few_orders else 1.0
        self._policies = self._ranker.selection[:, 0].astype(int).tolist()
        self._thread = threading.local()

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        from regulars.recommend.ranker.training import present_signals, train
        from regulars.recommend.sample import sample_buyers
        from regulars.recommend.tfidf import tfidf_vectors

        stats, visits, kept = training.stats, training.history.visits(), training.trees
        brands = np.array(stats.products["brand"].rank("dense").fill_null(0), np.int32)
        catalogue = Catalogue(tfidf_vectors(stats.products), stats.categories, brands)
        data = Interactions(sample_buyers(training.shards), len(brands))
        earlier = None
        if kept:
            trees = restored(_Trees, kept, "trees")
            signals = present_signals(data, catalogue, training.now)
            ranker = Ranker(signals, catalogue, trees.forests, trees.selection)
            trails = refresh(visits, prior_of(signals, catalogue), trees.trail_forest, trees.trail_selection)
        else:
            ranker, earlier = train(data, catalogue, training.now)
            trails = train_on_visits(visits, prior_of(ranker.signals, catalogue))
        state = {**flattened(ranker, "ranker"), **flattened(trails, "trails")}
        if earlier:
            state.update(flattened(earlier, "earlier"))
        return state

    @classmethod
    def trees_before(cls, state: Arrays, day: float) -> Arrays:
        # Orders with only a date lie at midnight, so the earlier trees may have seen all of their last day.
        if not 0 < day - state.get("earlier-day", np.inf) < _MOST_DAYS_MISSED:
            return {}
        _, forests, selection = restored(EarlierModel, state, "earlier")
        # Those of trails have seen the latest visits, and a backtest of orders has no trails.
        no_trails = compile_forest([]), restored(TrailModel, state, "trails").selection
        return flattened(_Trees(forests, selection, *no_trails), "trees")

    def trees(self) -> Arrays:
        ranker, trails = self._ranker, self._trail_model
        trees = _Trees(ranker.forests, ranker.selection, trails.forest, trails.selection)
        is_trained = any(len(forest.leaves) for forest in (*ranker.forests, trails.forest))
        return flattened(trees, "trees") if is_trained else {}

    def following(self, stats: ProductStats) -> Self:
        newer, fresh = super().following(stats), stats.state["fresh"]
        built = restored(Ranker, self.state, "ranker")
        features, earlier = built.signals.item_features.copy(), stats.state["trend"].sum()
        if fresh.any():
            features[:, Product.TREND] = (features[:, Product.TREND] * earlier + fresh) / (
                earlier + fresh.sum()
            )
        newer._ranker = built._replace(signals=built.signals._replace(item_features=features))
        return newer

    def score(self, query: Query) -> Scores:
        scores, trails = self._by_purchases(query), self._trails(query)
        if not len(trails.product):
            return scores
        return blend(self._trail_model, query, trails, scores, _REASON_COLUMNS, self._trust_in_orders)

    def _trails(self, query: Query) -> CsrRows:
        """With few orders a cart is a trail too, and with none so are a customer's own events."""
        if not self._has_few_orders:
            return query.trails
        _, events, spans, earlier = query.batch
        if not self._has_orders:
            starts, at = expand(np.maximum(spans[:, 2], spans[:, 3] - LONGEST_TRAIL), spans[:, 3])
            earlier = CsrRows(starts, events.product[at], np.ones(len(at), np.float32)).joined(earlier)
        return earlier.joined(query.trails) if len(query.trails.product) else earlier

    def _by_purchases(self, query: Query) -> Scores:
        ranker, thread = self._ranker, self._thread
        if not hasattr(thread, "workspace"):
            thread.workspace = Workspace.for_catalogue(ranker.catalogue)
        countries = np.full(len(query.buyers), query.country, np.int32)
        until = np.full(len(query.buyers), np.inf)
        context = Context(self.stats.now, until, query.goal, countries, query.allowed, query.fallback.product)
        if len(query.trails.product):
            is_second = (query.trails.lengths() > 0) & (query.batch.carts.lengths() == 0)
            context = context._replace(
                most=np.where(is_second, max(query.n, _BESIDE_A_TRAIL), NEW_CANDIDATES)
            )
        starts, product, features = candidate_features(
            query.batch, context, ranker.signals, ranker.catalogue, thread.workspace
        )
        scores = score_candidates(
            ranker.forests, query.goal, self._policies[query.goal], self._policies[BASKET], features
        )
        return Scores(CsrRows(starts, product, scores), features)

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        row, product, evidence = listed
        if not len(self._trails(query).product):
            return self._purchase_reasons(
                query, ListedItems(row, product, evidence.take(_REASON_COLUMNS, axis=1))
            )
        codes = evidence[:, 0].astype(np.int64)
        reasons = trail_reasons(self._trail_model.graph, codes, self.stats.names)
        if len(others := (codes == NOT_THE_TRAIL).nonzero()[0]):
            found = self._purchase_reasons(
                query, ListedItems(row[others], product[others], evidence[others, 1:])
            )
            for item, reason in zip(others.tolist(), found, strict=True):
                reasons[item] = reason
        return reasons

    def _purchase_reasons(self, query: Query, listed: ListedItems) -> list[str | None]:
        reasons = repurchase_reasons(query.batch, listed, self.stats.now)
        names, carts, has_carts = self.stats.names, query.batch.carts, len(query.batch.carts.product) > 0
        evidence = zip(listed.row.tolist(), listed.evidence.tolist(), strict=True)
        for item, (row, (partner, saved, viewed, lift, category)) in enumerate(evidence):
            in_cart = has_carts and partner in carts.product[carts.starts[row] : carts.starts[row + 1]]
            if reasons[item] and not in_cart:
                continue
            if (saved or viewed) and not in_cart:
                reasons[item] = f"{'put in a cart or saved' if saved else 'viewed'}, and not bought"
            elif partner >= 0:
                reasons[item] = f"often bought with {names[int(partner)]}"
            elif lift > 2:
                reasons[item] = "customers with similar purchases bought it lately"
            elif category:
                reasons[item] = f"has bought from {self.stats.category_names[listed.product[item]]} before"
        return reasons

    def notes(self) -> list[str]:
        on_orders = selection_notes(self._ranker.selection) if self._has_orders else []
        return on_orders + trail_notes(self._trail_model.selection)


METHOD = Auto

"""Trains the trees on the latest visits, with a graph of the earlier ones, and tests them on the very latest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Doubles, Floats, Ints, expand
from regulars.recommend.ranker.forest import Booster, Forest, compile_forest
from regulars.recommend.ranker.model_selection import FEWEST_CASES
from regulars.recommend.sessions.features import LONGEST_TRAIL, POPULAR, WIDTH, Feature, trail_features
from regulars.recommend.sessions.graph import Graph, Prior, Trait, fit_graph
from regulars.recommend.sessions.model import MIX, POLICIES, RANKER, TrailModel, trail_shares
from regulars.threads import run_together

_MOST_CASES, _MOST_TESTED = 96_000, 5_000
_MOST_HELD_OUT, _TESTED = 0.3, 0.25  # of all cases, and of those held out
_CASES_OF_A_VISITOR = 20
_CASES_AT_ONCE = 2_000
_NEGATIVES_KEPT = 0.2
_FEWEST_POSITIVES = 300
_TREES, _POSITIVES_FOR_A_TREE = (20, 130), 400
_LEARNING_RATE = 0.15
_BOOSTING: dict[str, Any] = {"feature_fraction": 0.4, "extra_trees": False}
_K = 10
_POLICIES_IN_WORDS = (
    "the trained model",
    "a fixed mix of what is viewed together, bought together and alike",
    "what is bought together and alike",
    "what is viewed most",
)


class _Candidates(NamedTuple):
    starts: Ints
    row: Ints
    features: Floats
    is_next: NDArray[np.bool_]


def train(visits: pl.DataFrame, prior: Prior) -> TrailModel:
    visits = _continued(visits)

    def learn() -> tuple[Forest, list[float]]:
        cases = next_steps(visits)
        cases = cases[len(cases) - min(int(len(cases) * _MOST_HELD_OUT), _MOST_CASES) :]
        if len(cases) < FEWEST_CASES:
            return compile_forest([]), _selected(np.zeros((0, len(POLICIES))), has_trees=False)
        graph = fit_graph(visits.filter(pl.col("visit") < visits["visit"][int(cases[0])]), prior)
        trained = len(cases) - min(int(len(cases) * _TESTED), _MOST_TESTED)
        forest = _grow(visits, cases[:trained], graph)
        has_trees = len(forest.leaves) > 0
        tested = _candidates(visits, cases[trained if has_trees else 0 :], graph)
        return forest, _selected(_ndcg(tested, forest), has_trees=has_trees)

    jobs: list[Callable[[], Any]] = [learn, lambda: fit_graph(visits, prior)]
    (forest, (policy, *figures)), graph = run_together(*jobs, at_once=visits.height > 0)
    return TrailModel(graph, forest, np.array([policy, visits["visit"].n_unique(), *figures]))


def refresh(visits: pl.DataFrame, prior: Prior, forest: Forest, selection: Doubles) -> TrailModel:
    """A new graph under earlier trees, unless the visits have since grown by half."""
    visits = _continued(visits)
    if visits["visit"].n_unique() > 1.5 * selection[1]:
        return train(visits, prior)
    return TrailModel(fit_graph(visits, prior), forest, selection)


def _continued(visits: pl.DataFrame) -> pl.DataFrame:
    """Those of several steps. A crawler that keeps no session makes countless visits of one."""
    return visits.filter(pl.col("visit").is_duplicated()).with_columns(
        pl.col("visit").rle_id().cast(pl.Int32)
    )


def next_steps(visits: pl.DataFrame) -> Ints:
    """The rows that can be predicted from those before them. No visitor gives more than a few, their latest."""
    steps = visits.with_row_index().filter(pl.col("visit") == pl.col("visit").shift())
    steps = steps.filter(pl.int_range(pl.len()).reverse().over("visitor") < _CASES_OF_A_VISITOR)
    return np.array(steps["index"], np.int64)


def trails_before(visits: pl.DataFrame, steps: Ints) -> CsrRows:
    visit = visits["visit"].to_numpy()
    starts, rows = expand(np.maximum(visit.searchsorted(visit[steps]), steps - LONGEST_TRAIL), steps)
    return CsrRows(starts, visits["product"].to_numpy()[rows], np.ones(len(rows), np.float32))


def _candidates(visits: pl.DataFrame, steps: Ints, graph: Graph) -> _Candidates:
    popularity = graph.traits[:, Trait.SHARE_SLOW] + graph.traits[:, Trait.SALES]
    popular = np.argsort(-popularity, kind="stable")[:POPULAR].astype(np.int32)
    allowed = np.ones(len(popularity), bool)
    starts, product, features, _ = trail_features(trails_before(visits, steps), allowed, popular, graph)
    row = np.repeat(np.arange(len(steps)), np.diff(starts))
    return _Candidates(starts, row, features, product == visits["product"].to_numpy()[steps][row])


def _grow(visits: pl.DataFrame, steps: Ints, graph: Graph) -> Forest:
    random, parts = np.random.default_rng(0), []
    for first in range(0, len(steps), _CASES_AT_ONCE):
        starts, row, features, is_next = _candidates(visits, steps[first : first + _CASES_AT_ONCE], graph)
        shares = trail_shares(compile_forest([]), MIX, starts, features)
        # The likelier a wrong candidate, the more it teaches. Its chance of being kept goes into the base score.
        chance = np.minimum(1, _NEGATIVES_KEPT * np.sqrt(shares * np.diff(starts)[row]))
        kept = (np.bincount(row, is_next)[row] > 0) & (is_next | (random.random(len(row)) < chance))
        parts.append((features[kept], is_next[kept], np.log(shares / chance)[kept].astype(np.float32)))
    features, is_next, base = map(np.concatenate, zip(*parts, strict=True))
    if (positives := int(is_next.sum())) < _FEWEST_POSITIVES:
        return compile_forest([])
    trees = int(np.clip(positives // _POSITIVES_FOR_A_TREE, *_TREES))
    booster = Booster(features, is_next, base, list(range(WIDTH)), **_BOOSTING)
    booster.grow(trees, _LEARNING_RATE, np.ones(len(base), np.float32))
    return booster.forest


def _ndcg(tested: _Candidates, forest: Forest) -> Doubles:
    """(cases, policies), of lists without the viewed products, where a product that is not among those came next."""
    starts, row, features, is_next = tested
    is_new, cases = features[:, Feature.TIMES] == 0, len(starts) - 1
    gains = np.zeros((cases, len(POLICIES)))
    for policy in POLICIES:
        shares = trail_shares(forest, policy, starts, features)
        wanted = np.bincount(row, shares * is_next, cases)
        rank = np.bincount(row, is_new & (shares >= wanted[row]), cases).clip(1)
        gains[:, policy] = (wanted > 0) * (rank <= _K) / np.log2(rank + 1)
    return gains.compress(np.bincount(row, is_next & ~is_new, cases) == 0, axis=0)


def _selected(ndcg: Doubles, *, has_trees: bool) -> list[float]:
    """The mix gives way to the trees if they are ahead, and to a simpler way only if that is clearly ahead."""
    if len(ndcg) < FEWEST_CASES:
        return [MIX, len(ndcg), *np.zeros(len(POLICIES))]
    means = ndcg.mean(axis=0)
    usual = RANKER if has_trees and means[RANKER] > means[MIX] else MIX
    rival = MIX + int(means[MIX:].argmax())
    lead = ndcg[:, rival] - ndcg[:, usual]
    return [rival if lead.mean() > 2 * lead.std() / np.sqrt(len(lead)) else usual, len(ndcg), *means]


def selection_notes(selection: Doubles) -> list[str]:
    policy, visits, cases, *means = selection.tolist()
    if not visits:
        return []
    chosen = f"For what a visitor has just viewed, lists come from {_POLICIES_IN_WORDS[int(policy)]}"
    if cases < FEWEST_CASES:
        return [f"{chosen}: there are too few visits to test a trained model on."]
    rival = max((other for other in POLICIES[MIX:] if other != policy), key=means.__getitem__)
    return [
        f"{chosen}. On {cases:,.0f} recent views that it had not learned from, it scored "
        f"{means[int(policy)]:.3f} (NDCG@10); {_POLICIES_IN_WORDS[rival]}, {means[rival]:.3f}."
    ]

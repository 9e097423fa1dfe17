"""Chooses between the ranker and simpler methods, on validation cuts that the trees have not learned from.

The model is used if it does best, and a simple method if that leads the blend by more than its standard
error. Otherwise the blend is used: the fixed mix with half of the model's correction. With too few cases, the
fixed mix is.
"""

import numpy as np
from numpy.typing import NDArray

from regulars.metrics.ranking import ranking_metrics
from regulars.recommend.arrays import Floats
from regulars.recommend.interface import AGAIN, ANY, GOALS, NEW
from regulars.recommend.ranker.model import BLEND, MIX, POLICIES, RANKER, Forests, corrections, log_shares
from regulars.recommend.ranker.training_data import Cases
from regulars.threads import in_threads

TASKS = (*GOALS, "basket")
BASKET = TASKS.index("basket")
FEWEST_CASES = 30
_K = 10
_TASKS_IN_WORDS = ("any product", "products new to the customer", "buying again", "completing a cart")
_POLICIES_IN_WORDS = (
    "the trained model",
    "the trained model blended with a fixed mix of signals",
    "a fixed mix of own purchases, related products and trends",
    "what sells now",
    "the customer's own most-bought",
)


def select_policies(forests: Forests, customers: list[Cases], baskets: list[Cases]) -> NDArray[np.float64]:
    """(tasks, 2 + policies): the policy chosen, the number of cases, and each policy's mean NDCG@10."""
    policies = range(len(POLICIES))

    def measure(work: tuple[Cases, tuple[int, ...]]) -> dict[int, NDArray[np.float64]]:
        cases, tasks = work
        corrected, ndcg = corrections(forests, cases.features), {}
        for task in tasks:
            scores = (log_shares(task, policy, policy, cases.features, corrected) for policy in policies)
            ndcg[task] = np.column_stack([_ndcg(cases, score, task) for score in scores])
        return ndcg

    chunks = [
        *((cases, (ANY, NEW, AGAIN)) for cases in customers),
        *((cases, (BASKET,)) for cases in baskets),
    ]
    results: list[list[NDArray[np.float64]]] = [[np.zeros((0, len(POLICIES)))] for _ in TASKS]
    for measured in in_threads(measure, chunks):
        for task, ndcg in measured.items():
            results[task].append(ndcg)
    new, again, basket = (len(forest.leaves) > 0 for forest in forests)
    has_trees = (new or again, new, again, basket)
    return np.array(
        [_selected(np.concatenate(ndcg), trees) for ndcg, trees in zip(results, has_trees, strict=True)]
    )


def _ndcg(cases: Cases, scores: Floats, task: int) -> NDArray[np.float64]:
    listed = (
        np.flatnonzero(cases.is_own == (task == AGAIN)) if task in (NEW, AGAIN) else np.arange(len(scores))
    )
    order = listed[np.argsort(cases.row[listed] * 1000.0 - scores[listed])]
    sizes = cases.truth_sizes[:, ANY if task == BASKET else task]
    row = cases.row[order]
    rank = np.arange(len(row)) - row.searchsorted(np.arange(len(sizes)))[row]
    hits = np.zeros((len(sizes), _K), bool)
    hits[row[rank < _K], rank[rank < _K]] = cases.bought[order[rank < _K]]
    return ranking_metrics(hits[sizes > 0], sizes[sizes > 0], _K)["ndcg"] if sizes.any() else np.zeros(0)


def _selected(ndcg: NDArray[np.float64], has_trees: bool) -> list[float]:
    if len(ndcg) < FEWEST_CASES:
        return [MIX, len(ndcg), *np.zeros(len(POLICIES))]
    means = ndcg.mean(axis=0)
    rival = MIX + int(means[MIX:].argmax())
    if has_trees and means[RANKER] > means[rival]:
        return [RANKER, len(ndcg), *means]
    # The cautious choice gives way only to a lead that is more than noise.
    cautious = BLEND if has_trees else MIX
    lead = ndcg[:, rival] - ndcg[:, cautious]
    return [rival if lead.mean() > lead.std() / np.sqrt(len(lead)) else cautious, len(ndcg), *means]


def selection_notes(selection: NDArray[np.float64]) -> list[str]:
    notes = []
    for task, (policy, cases, *means) in zip(_TASKS_IN_WORDS, selection.tolist(), strict=True):
        chosen = f"For {task}, lists come from {_POLICIES_IN_WORDS[int(policy)]}"
        if cases < FEWEST_CASES:
            notes.append(f"{chosen}: {cases:.0f} recent cases are too few to test a trained model on.")
            continue
        rival = MIX + int(np.argmax(means[MIX:]))
        notes.append(
            f"{chosen}. On {cases:,.0f} recent cases that it had not learned from, the model scored "
            f"{means[RANKER]:.3f} (NDCG@10); the best simple method, {_POLICIES_IN_WORDS[rival]}, {means[rival]:.3f}."
        )
    return notes

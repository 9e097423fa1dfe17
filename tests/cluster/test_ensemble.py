from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from regulars.cluster.ensemble import selective_ensemble

WINE = minmax_scale(load_wine().data)


def ballot(member, points):
    return member.clusters[cdist(points, member.centres).argmin(axis=1)]


def test_the_fit_is_the_vote_on_its_own_points():
    ensemble = selective_ensemble(WINE, 4)
    assert_array_equal(ensemble.vote(WINE), (ensemble.labels, ensemble.confidence))
    assert_allclose(ensemble.centres, [WINE[ensemble.labels == label].mean(axis=0) for label in range(4)])
    assert 1 < len(ensemble.members) < 30


def test_the_vote_agrees_with_a_count_by_hand():
    ensemble, points = selective_ensemble(WINE, 3), np.random.default_rng(0).random((200, 13))
    ballots = np.transpose([ballot(member, points) for member in ensemble.members])
    for label, confidence, cast in zip(*ensemble.vote(points), ballots, strict=True):
        counts = Counter(cast)
        assert counts[label] == max(counts.values()) == pytest.approx(confidence * len(cast))
    assert ensemble.vote(np.empty((0, 13)))[0].shape == (0,)


def test_is_more_stable_than_its_members():
    rng = np.random.default_rng(0)
    ensembles = [selective_ensemble(rng.choice(WINE, 140, replace=False), 3, seed=seed) for seed in range(6)]
    pairs = list(combinations(ensembles, 2))
    together = [adjusted_rand_score(a.vote(WINE)[0], b.vote(WINE)[0]) for a, b in pairs]
    alone = [
        adjusted_rand_score(ballot(one, WINE), ballot(other, WINE))
        for a, b in pairs
        for one, other in zip(a.members, b.members, strict=False)
    ]
    assert np.mean(together) > np.mean(alone)

from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import load_iris

from regulars.cluster.genetic import _POPULATION, _breed, genetic_kmeans


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_known_optimum_of_iris(seed):
    assert genetic_kmeans(load_iris().data, 3, seed=seed).sse == pytest.approx(78.8514, rel=0.005)


def test_finds_the_optimum_of_a_line():
    values = np.sort(np.random.default_rng(0).lognormal(size=20))
    splits = (np.split(values, cuts) for cuts in combinations(range(1, 20), 3))
    best = min(sum(len(part) * part.var() for part in parts) for parts in splits)
    assert genetic_kmeans(values[:, None], 4).sse == pytest.approx(best)


def test_breeding_improves_and_never_loses_the_fittest():
    rng = np.random.default_rng(0)
    genes, least = rng.integers(256, size=(_POPULATION, 12), dtype=np.uint8), []
    for _ in range(60):
        costs = np.unpackbits(genes, axis=1).sum(axis=1).astype(float)
        least.append(costs.min())
        genes = _breed(genes, costs, rng)
    assert least == sorted(least, reverse=True)
    assert least[-1] == 0

"""K-means, seeded by a genetic algorithm.

Chen and Wang (2024), doi:10.31449/inf.v48i11.5996.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.cluster.arrays import Floats, as_points, check_count, spawn_rng, subsample, to_columns
from regulars.cluster.lloyd import Clustering, lloyd, lloyd_from_seeds, squared_distances
from regulars.jit import kernel

# A row per chromosome, and a byte per coordinate of its centres.
Genes = NDArray[np.uint8]

_POPULATION = 158
_GENERATIONS = 300
_CROSSOVER = 0.7
_MUTATION = 0.05
_BITS = 8
_SAMPLE_SIZE = 2_000


def genetic_kmeans(points: ArrayLike, k: int, *, seed: int = 0) -> Clustering:
    """K-means of points (n, d) from the best centres that 300 generations find on at most 2,000 of them."""
    check_count("k", k)
    points, rng = as_points(points), spawn_rng(seed)
    columns = to_columns(subsample(points, _SAMPLE_SIZE, rng))
    features, n = columns.shape
    low, step = columns.min(axis=1), np.ptp(columns, axis=1) / (2**_BITS - 1)

    def decode(genes: Genes) -> Floats:
        centres: Floats = low + step * genes.reshape(_POPULATION, -1, features)
        return centres

    genes = first = rng.integers(2**_BITS, size=(_POPULATION, min(k, n) * features), dtype=np.uint8)
    sses = np.empty(_POPULATION)
    for _ in range(_GENERATIONS):
        _score(columns, decode(genes), sses, np.empty(n), np.empty(n))
        genes = _breed(genes, sses, rng)
    # The paper finishes the fittest alone, but a population can settle around the wrong local optimum.
    runs = (lloyd(columns, centres) for generation in (genes, first) for centres in decode(generation))
    return lloyd_from_seeds(points, min(runs, key=lambda run: run.sse).centres, k)


def _breed(genes: Genes, sses: Floats, rng: np.random.Generator) -> Genes:
    """The next generation, by tournaments of two, one-point crossover and bit flips. The fittest stays."""
    # Fitness is the worst SSE less one's own, so the lower SSE wins a tournament.
    one, other = rng.integers(_POPULATION, size=(2, _POPULATION))
    parents = np.unpackbits(genes[np.where(sses[one] <= sses[other], one, other)], axis=1)
    mothers, fathers = np.split(parents, 2)
    pairs, length = mothers.shape
    crossed = rng.random((pairs, 1)) < _CROSSOVER
    swapped = crossed & (np.arange(length) >= rng.integers(1, length, size=(pairs, 1)))
    bits = np.vstack([np.where(swapped, fathers, mothers), np.where(swapped, mothers, fathers)])
    children = np.packbits(bits, axis=1)
    mutated = rng.random(children.shape) < _MUTATION
    children[mutated] ^= (1 << rng.integers(_BITS, size=mutated.sum())).astype(np.uint8)
    children[0] = genes[sses.argmin()]
    return children


@kernel
def _score(columns: Floats, population: Floats, sses: Floats, errors: Floats, distances: Floats) -> None:
    """Fill `sses` (p,) with the SSE of each set of centres (p, k, d). The last two (n,) are scratch."""
    for member in range(len(population)):
        for i in range(len(errors)):
            errors[i] = np.inf
        for cluster in range(population.shape[1]):
            squared_distances(columns, 0, population[member, cluster], distances)
            for i in range(len(errors)):
                distance, least = distances[i], errors[i]
                errors[i] = distance if distance < least else least
        total = 0.0
        for i in range(len(errors)):
            total += errors[i]
        sses[member] = total

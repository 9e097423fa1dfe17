"""The clustering methods against each other, and against scikit-learn, faiss and scikit-fuzzy.

Run every part, or name some: python benchmarks/clustering.py quality speed
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations
from multiprocessing import get_context

import numpy as np
from common import DATA, show, side_by_side

from regulars.cluster.agreement import adjusted_rand, match_labels
from regulars.cluster.arrays import as_points, to_columns
from regulars.cluster.density import density_kmeans
from regulars.cluster.ensemble import selective_ensemble
from regulars.cluster.fuzzy import fuzzy_cmeans, memberships
from regulars.cluster.genetic import genetic_kmeans
from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import lloyd, nearest_centre
from regulars.cluster.preprocessing import Scaler

# The peers are imported where they are used, so that they do not count towards the memory in `scale`.

METHODS = {
    "k-means++": kmeans,
    "OLD-means": partial(density_kmeans, tie_break="distance"),
    "density": density_kmeans,
    "genetic": genetic_kmeans,
    "ensemble": selective_ensemble,
    "fuzzy": fuzzy_cmeans,
    "density-weighted fuzzy": partial(fuzzy_cmeans, density_weighted=True),
}
ROUNDS = 20


def labelled_sets():
    """Each set's name, min-max scaled points, classes, and number of classes."""
    from sklearn.datasets import load_iris, load_wine

    seeds = np.loadtxt(DATA / "uci-seeds.txt", skiprows=1)
    wholesale = np.loadtxt(DATA / "uci-wholesale.csv", skiprows=1, delimiter=",")
    sets = {
        "Iris": load_iris(return_X_y=True),
        "Wine": load_wine(return_X_y=True),
        "seeds": (seeds[:, :-1], seeds[:, -1]),
        "wholesale": (wholesale[:, 3:], wholesale[:, 1]),
    }
    for name, (points, classes) in sets.items():
        kinds, classes = np.unique(classes, return_inverse=True)
        yield name, Scaler.fit(points, "minmax").transform(points), classes, len(kinds)


def cloud(n, features):
    """Overlapping groups, on which no method converges within a few rounds."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, features)) + rng.normal(size=(20, features))[rng.integers(20, size=n)]


def from_start(points, start, **options):
    return lloyd(to_columns(as_points(points)), start, **options)


def random_start(points, k, rng):
    return from_start(points, rng.choice(points, k, replace=False))


def measure(method, points, classes, k):
    start = time.perf_counter()
    result = method(points, k)
    elapsed = time.perf_counter() - start
    accuracy = np.mean(match_labels(result.labels, classes)[result.labels] == classes)
    return accuracy, np.square(points - result.centres[result.labels]).sum(), 1000 * elapsed


def quality():
    rows = []
    for method in METHODS.values():
        method(cloud(20, 2), 2)
    for name, points, classes, k in labelled_sets():
        at_random = partial(random_start, rng=np.random.default_rng(0))
        accuracies, sses, times = np.transpose([measure(at_random, points, classes, k) for _ in range(200)])
        results = {
            "random start, worst": (accuracies.min(), sses.max(), times.max()),
            "random start, mean": (accuracies.mean(), sses.mean(), times.mean()),
            "random start, best": (accuracies.max(), sses.min(), times.min()),
        } | {label: measure(method, points, classes, k) for label, method in METHODS.items()}
        for label, (accuracy, sse, elapsed) in results.items():
            rows.append({"data": name, "method": label, "accuracy": accuracy, "SSE": sse, "ms": elapsed})
    show("Labelled data, min-max scaled; worst and best are of each column over 200 starts", rows)


def genetic():
    rows = []
    for name, points, _, k in labelled_sets():
        rng = np.random.default_rng(0)
        bred = np.array([genetic_kmeans(points, k, seed=seed).sse for seed in range(10)])
        starts = np.array([random_start(points, k, rng).sse for _ in range(1000)])
        best = min(bred.min(), starts.min())
        rows.append(
            {
                "data": name,
                "best known SSE": best,
                "genetic, worst %": 100 * (bred.max() / best - 1),
                "random start, mean %": 100 * (starts.mean() / best - 1),
                "random start, worst %": 100 * (starts.max() / best - 1),
            }
        )
    show("Gap to the best known SSE, over 10 genetic seeds and 1,000 random starts (target: 0.5%)", rows)


def mean_agreement(labelings):
    return np.mean([adjusted_rand(a, b) for a, b in combinations(labelings, 2)])


def stability():
    rows = []
    for name, points, _, k in labelled_sets():
        rng = np.random.default_rng(0)
        resamples = [rng.choice(points, len(points) * 4 // 5, replace=False) for _ in range(12)]
        ensembles = [selective_ensemble(resample, k, seed=seed) for seed, resample in enumerate(resamples)]
        members = [[nearest_centre(points, member.centres) for member in each.members] for each in ensembles]
        alone = [nearest_centre(points, density_kmeans(resample, k).centres) for resample in resamples]
        orders = (rng.permutation(len(points)) for _ in range(10))
        shuffled = [tuple(density_kmeans(points[order], k).labels[order.argsort()]) for order in orders]
        rows.append(
            {
                "data": name,
                "ensemble": mean_agreement([each.vote(points)[0] for each in ensembles]),
                "its members": np.mean([mean_agreement(peers) for peers in zip(*members, strict=False)]),
                "one density k-means": mean_agreement(alone),
                "density answers in 10 shuffles": len(set(shuffled)),
            }
        )
    show("Mean adjusted Rand index between fits on 12 resamples of 80%", rows)


def agreement():
    from skfuzzy import cmeans
    from sklearn.cluster import KMeans

    rows = []
    for name, points, _, k in labelled_sets():
        start = np.random.default_rng(0).choice(points, k, replace=False)
        hard, hard_peer = from_start(points, start), KMeans(k, init=start, n_init=1, tol=0).fit(points)
        soft = fuzzy_cmeans(points, k, centres=start, tolerance=1e-12)
        soft_peer = cmeans(points.T, k, 2, 1e-12, 300, init=memberships(points, start).T)[1].T
        rows.append(
            {
                "data": name,
                "labels unlike scikit-learn's": int((hard.labels != hard_peer.labels_).sum()),
                "centres": f"{np.abs(hard.centres - hard_peer.cluster_centers_).max():.0e}",
                "memberships, scikit-fuzzy": f"{np.abs(memberships(points, soft.centres) - soft_peer).max():.0e}",
            }
        )
    show("Greatest differences from equal starts", rows)


def kmeans_times(n, features, k):
    import faiss
    from sklearn.cluster import KMeans

    points = cloud(n, features)
    start, single = points[:k].copy(), points.astype(np.float32)
    peer = KMeans(k, init=start, n_init=1, tol=0, max_iter=ROUNDS)
    rounds = peer.fit(points).n_iter_

    def with_faiss():
        # By default it would train on a sample, and label nothing.
        model = faiss.Kmeans(features, k, niter=rounds, max_points_per_centroid=n)
        model.train(single, init_centroids=single[:k])
        model.assign(single)

    jobs = {
        "Regulars": lambda: from_start(points, start, rounds=rounds),
        "scikit-learn": lambda: peer.fit(points),
        "faiss": with_faiss,
    }
    times = {name: 1000 * elapsed for name, elapsed in side_by_side(jobs, 3 if n > 10_000 else 15).items()}
    speedup = min(times["scikit-learn"], times["faiss"]) / times["Regulars"]
    return {"points": f"{n:,} x {features}", "k": k, "rounds": rounds, **times, "times as fast": speedup}


def speed():
    rows = [kmeans_times(*case) for case in [(2_000_000, 4, 8), (4_000, 4, 8), (200_000, 32, 8)]]
    show("K-means from equal starts, ms; faiss in single precision (targets: 2, 1, 1)", rows, 2)


def fuzzy():
    from skfuzzy import cmeans

    points, k = cloud(100_000, 4), 8
    shares = memberships(points, points[:k]).T
    jobs = {
        "Regulars": lambda: fuzzy_cmeans(points, k, centres=points[:k], tolerance=0, rounds=ROUNDS),
        "scikit-fuzzy": lambda: cmeans(points.T, k, 2, 0, ROUNDS, init=shares),
    }
    times = side_by_side(jobs, 3)
    row = times | {"times as fast": times["scikit-fuzzy"] / times["Regulars"]}
    show(f"Fuzzy c-means, 100,000 x 4, k = 8, {ROUNDS} rounds from equal starts, seconds (target: 10)", [row])


def on_a_million(name):
    points = cloud(1_000_000, 4)
    start = time.perf_counter()
    METHODS[name](points, 8)
    elapsed = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"method": name, "seconds": elapsed, "peak MB": round(peak / 1e6)}


def scale():
    # A spawned process would inherit this one's peak memory; a fork server's children do not.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(on_a_million, METHODS))
    show("A million points x 4, k = 8, each in a new process (targets: 20 s, 1,000 MB)", rows, 1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, genetic, stability, agreement, speed, fuzzy, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in chosen:
        parts[name]()

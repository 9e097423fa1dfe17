import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

from regulars.cluster.k_selection import (
    choose_k,
    elbow,
    hartigan,
    hartigan_k,
    has_clusters,
    silhouette_k,
    sweep_k,
)
from regulars.cluster.kmeans import kmeans
from regulars.cluster.silhouette import mean_silhouette


@pytest.mark.parametrize("clusters", [2, 7, 300])
def test_silhouette_agrees_with_scikit_learn(clusters):
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(600, 3)), 5 * rng.integers(clusters, size=600) - 9
    assert mean_silhouette(points, labels) == pytest.approx(silhouette_score(points, labels))


@pytest.mark.parametrize(
    ("points", "labels"), [([[0], [1]], [0, 0]), ([[0], [1]], [0, 1]), ([[1]] * 4, [0, 0, 1, 1])]
)
def test_silhouette_is_zero_when_it_can_say_nothing(points, labels):
    assert mean_silhouette(points, labels) == 0


def test_sampled_silhouette_is_close_and_repeatable():
    points, labels = make_blobs([6500, 1000, 20], centers=[[0, 0], [4, 0], [0, 5]], random_state=0)
    estimate = mean_silhouette(points, labels)
    assert estimate == pytest.approx(silhouette_score(points, labels), abs=0.01)
    assert estimate == mean_silhouette(points, labels)


def test_sampled_silhouette_sees_a_tiny_cluster():
    # Uniform points lie 1/3 apart on average, and 9.5 from the outliers.
    points = np.append(np.random.default_rng(0).random(200_000), [10, 10])[:, None]
    assert mean_silhouette(points, points[:, 0] > 1) == pytest.approx(1 - 1 / 3 / 9.5, abs=0.005)


def test_sweep_agrees_with_each_k_alone_and_finds_the_blobs():
    points, _ = make_blobs(600, centers=10 * np.eye(4), random_state=0)
    trials = sweep_k(points, range(2, 9), seed=3)
    for trial in trials:
        assert trial.clustering.sse == kmeans(points, trial.k, seed=3).sse
        assert trial.silhouette == pytest.approx(silhouette_score(points, trial.clustering.labels))
    assert max(trials, key=lambda trial: trial.silhouette).k == 4
    assert elbow([trial.k for trial in trials], [trial.clustering.sse for trial in trials]) == 4


def test_sweep_of_three_points():
    trials = sweep_k([[0], [1], [10]], [1, 2, 3, 4])
    assert [trial.silhouette for trial in trials] == pytest.approx([0, (9 / 10 + 8 / 9) / 3, 0, 0])


@pytest.mark.parametrize(
    ("ks", "sses", "expected"),
    [
        ([1, 2, 3, 4, 5], [100, 55, 10, 9, 8], 3),
        ([1, 2, 3, 4, 5], [100e-9, 55e-9, 10e-9, 9e-9, 8e-9], 3),
        ([1, 2, 6, 8], [70, 60, 20, 19], 6),
        ([2, 3, 4, 5], [0.4, 0.3, 0.2, 0.1], 2),
        ([2, 3, 4], [0, 0, 0], 2),
        ([2, 3], [5, 1], 2),
    ],
)
def test_elbow(ks, sses, expected):
    assert elbow(ks, sses) == expected


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [
        (mean_silhouette, [[0], [1]], [0]),
        (sweep_k, [[0], [1]], []),
        (elbow, [], []),
        (elbow, [1, 2], [1]),
        (elbow, [2, 1], [1, 2]),
        (elbow, [1, 2], [1, np.nan]),
    ],
)
def test_rejects_bad_arguments(function, first, second):
    with pytest.raises(ValueError, match="must"):
        function(first, second)


def test_hartigan_worked_example():
    assert hartigan([1, 2, 3, 5, 6], [100, 50, 40, 10, 0], 23) == [21, 5, None, None, None]


@pytest.mark.parametrize(("sses", "expected"), [([100, 50, 40], 2), ([100, 50, 20], 3), ([100, 0, 0], 2)])
def test_hartigan_stops_at_the_first_small_gain(sses, expected):
    assert hartigan_k([1, 2, 3], sses, 23) == expected


@pytest.mark.parametrize(("patience", "expected"), [(1, 3), (2, 5), (3, 8)])
def test_silhouette_patience_counts_falls_in_a_row(patience, expected):
    assert silhouette_k(range(2, 9), [0.4, 0.5, 0.3, 0.6, 0.5, 0.4, 0.9], patience=patience) == expected


@pytest.mark.parametrize("rule", ["elbow", "silhouette", "hartigan"])
def test_identical_points_make_one_cluster(rule):
    assert choose_k([[0.1]] * 30, rule) == 1


@pytest.mark.parametrize("features", [1, 2, 6])
def test_one_cloud_has_no_structure(features):
    rng = np.random.default_rng(0)
    assert not has_clusters(rng.normal(size=(50_000, features)) @ rng.normal(size=(features, features)))
    assert not has_clusters(rng.random((300, features)))


@pytest.mark.parametrize("centres", [[[0], [6]], 8 * np.eye(5), [[0, 0], [0, 9], [9, 0], [9, 9]]])
def test_blobs_have_structure(centres):
    assert has_clusters(make_blobs(600, centers=centres, random_state=0)[0])


def test_structure_of_few_distinct_points():
    assert not has_clusters([[0], [1]])
    assert not has_clusters([[0.1]] * 50)
    assert has_clusters([[0], [1]] * 50)

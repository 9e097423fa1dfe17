import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_estimator

from regulars.cluster import FuzzyCMeans, KMeans, SelectiveEnsemble

BLOBS, _ = make_blobs(200, centers=20 * np.eye(4), random_state=0)


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(),
        KMeans(init="density", exclude_outliers=True),
        KMeans(init="genetic"),
        SelectiveEnsemble(n_members=4),
        FuzzyCMeans(),
        FuzzyCMeans(density_weighted=True),
    ],
    ids=repr,
)
def test_passes_the_estimator_checks(estimator, monkeypatch):
    # The checks fit some hundred times.
    monkeypatch.setattr("regulars.cluster.genetic._GENERATIONS", 3)
    monkeypatch.setattr("regulars.cluster.genetic._POPULATION", 6)
    check_estimator(estimator, on_skip=None)


def test_agrees_with_scikit_learn_from_equal_starts():
    ours, peer = KMeans(6, init=BLOBS[:6]).fit(BLOBS), cluster.KMeans(6, init=BLOBS[:6], tol=0).fit(BLOBS)
    assert_array_equal(ours.labels_, peer.labels_)
    assert ours.inertia_ == pytest.approx(peer.inertia_)


@pytest.mark.parametrize("rule", ["elbow", "silhouette", "hartigan"])
def test_chooses_the_number_of_clusters(rule):
    # Few points, since Hartigan's index grows with their number.
    assert KMeans(rule).fit(BLOBS[:60]).n_clusters_ == 4


def test_outliers_are_labelled_but_move_no_centre():
    model = KMeans(2, exclude_outliers=True).fit([[0]] * 10 + [[10]] * 10 + [[500]])
    assert_allclose(model.cluster_centers_[model.labels_, 0], [0] * 10 + [10] * 11)
    assert model.inertia_ == pytest.approx(490**2)


@pytest.mark.parametrize("estimator", [KMeans, SelectiveEnsemble, FuzzyCMeans])
def test_missing_values_take_the_median_of_the_fit(estimator):
    model = estimator(2).fit([[0], [0], [9], [9], [9], [np.nan]])
    assert model.labels_[-1] == model.labels_[2] == model.predict([[np.nan], [0], [0]])[0]


def test_confidence_and_memberships():
    assert_array_equal(SelectiveEnsemble(4).fit(BLOBS).confidence_, np.ones(200))
    model = FuzzyCMeans(4).fit(BLOBS)
    assert_array_equal(model.predict_proba(BLOBS).argmax(axis=1), model.labels_)


@pytest.mark.parametrize(
    "options", [{"n_clusters": 0}, {"n_clusters": 2.5}, {"n_clusters": "gap"}, {"init": "x"}, {"init": BLOBS}]
)
def test_rejects_bad_options(options):
    with pytest.raises(ValueError, match="must"):
        KMeans(**options).fit(BLOBS)


def test_the_functions_do_not_load_scikit_learn():
    code = "import sys; from regulars.cluster import ensemble, fuzzy, k_selection; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score

from regulars.metrics.ranking import ranking_metrics


def test_worked_example():
    # Some hits, with one beyond k; a perfect list for a large truth; one for a small truth; no hits.
    hits = np.array([[1, 0, 1, 1], [1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]], dtype=bool)
    expected = {
        "ndcg": [1.5 / (1.5 + 1 / np.log2(3)), 1, 1, 0],
        "precision": [2 / 3, 1, 1 / 3, 0],
        "recall": [1 / 2, 1 / 3, 1, 0],
        "f1": [4 / 7, 1 / 2, 1 / 2, 0],
        "map": [(1 + 2 / 3) / 3, 1, 1, 0],
        "hit_rate": [1, 1, 1, 0],
    }
    measures = ranking_metrics(hits, [4, 9, 1, 2], 3)
    assert list(measures) == list(expected)
    for name, values in expected.items():
        assert_allclose(measures[name], values, err_msg=name)


@pytest.mark.parametrize("k", [1, 10, 30])
def test_ndcg_agrees_with_scikit_learn(k):
    hits = np.random.default_rng(0).random((40, 30)) < 0.3
    expected = [ndcg_score([row], [-np.arange(30)], k=k) for row in hits]
    assert_allclose(ranking_metrics(hits, hits.sum(axis=1), k)["ndcg"], expected)


def test_no_customers():
    measures = ranking_metrics(np.empty((0, 5), dtype=bool), np.empty(0, dtype=np.uint32), 5)
    assert {values.shape for values in measures.values()} == {(0,)}


@pytest.mark.parametrize(
    ("hits", "sizes", "k"),
    [
        ([[True]], [1], 0),
        ([[True]], [1], 2),
        ([[0.5]], [1], 1),
        ([[True]], [1, 1], 1),
        ([[True]], [1.5], 1),
        ([[False]], [0], 1),
        ([[True, True]], [1], 2),
    ],
)
def test_rejects_bad_arguments(hits, sizes, k):
    with pytest.raises(ValueError, match="must"):
        ranking_metrics(hits, sizes, k)

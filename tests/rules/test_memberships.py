import numpy as np
import pytest
from scipy.sparse import csr_array

from regulars.cluster.fuzzy import fuzzy_cmeans
from regulars.rules.memberships import apply_peaks, fuzzify

NAN = np.nan


def test_few_distinct_amounts_are_their_own_peaks():
    found = fuzzify(np.arange(9), [0, 0, 1, 1, 1, 3, 3, 3], [4, 4, 6, 1, 1, 12, 1, 2])
    np.testing.assert_equal(found.peaks, [[NAN, 4, NAN], [1, NAN, 6], [NAN] * 3, [1, 2, 12]])
    assert found.transactions.items.tolist() == [1, 1, 5, 3, 3, 11, 9, 10]
    assert found.transactions.degrees.tolist() == [1] * 8


def test_peaks_are_fuzzy_centres_of_the_logs():
    rng = np.random.default_rng(0)
    products = rng.integers(0, 4, 2000)
    amounts = np.ceil(rng.choice([2, 12, 100], 2000) * rng.lognormal(products, 0.3))
    for product, peaks in enumerate(fuzzify([0, 2000], products, amounts).peaks):
        centres = fuzzy_cmeans(np.log(amounts[products == product])[:, None], 3).centres
        np.testing.assert_allclose(peaks, np.exp(np.sort(centres.ravel())), rtol=1e-3)


def test_triangles_have_shoulders():
    peaks = [[2, 8, 32], [2, NAN, 8], [NAN, 5, NAN], [NAN] * 3]
    degrees = apply_peaks(peaks, [0, 0, 0, 0, 0, 1, 1, 2, 3], [1, 4, 8, 16, 999, 4, 9, 70, 1])
    halves = [
        [2, 0, 0],
        [1, 1, 0],
        [0, 2, 0],
        [0, 1, 1],
        [0, 0, 2],
        [1, 0, 1],
        [0, 0, 2],
        [0, 2, 0],
        [0, 0, 0],
    ]
    np.testing.assert_allclose(2 * degrees, halves, atol=1e-6)


def test_transactions_hold_the_degrees_of_their_lines():
    rng = np.random.default_rng(1)
    lines = csr_array((rng.random((200, 30)) < 0.06) * rng.lognormal(0, 2, (200, 30)))
    (starts, items, degrees), peaks = fuzzify(lines.indptr, lines.indices, lines.data)
    expected = np.zeros((200, 30, 3))
    expected[lines.nonzero()] = apply_peaks(peaks, lines.indices, lines.data)
    np.testing.assert_allclose(
        csr_array((degrees, items, starts), (200, 90)).toarray(), expected.reshape(200, 90), 0, 2**-24
    )
    np.testing.assert_allclose(expected.sum(axis=2), lines.toarray() > 0, atol=1e-6)


def test_no_lines():
    found = fuzzify([0, 0], [], [])
    assert found.transactions.starts.tolist() == [0, 0]
    assert found.peaks.shape == apply_peaks(found.peaks, [], []).shape == (0, 3)


@pytest.mark.parametrize("amounts", [[0], [-1], [NAN], [np.inf], [1, 2]])
def test_bad_amounts_are_refused(amounts):
    with pytest.raises(ValueError, match="amounts"):
        fuzzify([0, 1], [0], amounts)


def test_a_product_beyond_the_peaks_is_refused():
    with pytest.raises(ValueError, match="peaks"):
        apply_peaks([[1, 2, 3]], [1], [1])

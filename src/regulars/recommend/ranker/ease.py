"""EASE, a linear item-to-item model (Steck, 2019, doi:10.1145/3308558.3313710).

Unlike in the paper, the targets may be weighted otherwise than the inputs, so that long-term preferences
predict recent purchases.
"""

import numpy as np
from scipy import linalg, sparse

from regulars.recommend.arrays import Floats

_ROWS_AT_ONCE = 4_000


def ease(inputs: sparse.csr_array, targets: sparse.csr_array, strength: float) -> Floats:
    """Ridge weights, (products, products) with a zero diagonal, from two (buyers, products) matrices.

    The penalty is `strength` times the mean squared length of a column, so it suits a shop of any size.
    """
    size = inputs.shape[1]
    gram, cross = np.zeros((size, size), np.float32), np.zeros((size, size), np.float32)
    for first in range(0, inputs.shape[0], _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        dense = inputs[rows].toarray()
        gram += inputs[rows].T.tocsr() @ dense
        cross += targets[rows].T.tocsr() @ dense
    if not gram.any():
        return cross
    gram[np.diag_indices(size)] += strength * gram.diagonal().mean()
    # LAPACK wants its matrix by columns, and this one is symmetric.
    inverse = linalg.inv(gram.T, overwrite_a=True, assume_a="pos", check_finite=False).T
    weights = inverse @ cross.T
    inverse *= weights.diagonal() / inverse.diagonal()
    weights -= inverse
    return np.asarray(weights, np.float32)

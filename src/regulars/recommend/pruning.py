"""Sparse matrix products that keep only the largest entries of each row."""

import numpy as np
from scipy import sparse

from regulars.jit import kernel
from regulars.recommend.histories import Floats, Ints, Products
from regulars.recommend.interface import CsrRows
from regulars.recommend.selection import keep_largest


def as_matrix(rows: CsrRows, columns: int) -> sparse.csr_array:
    return sparse.csr_array((rows.value, rows.product, rows.starts), (len(rows.starts) - 1, columns))


def transposed(rows: CsrRows, columns: int) -> CsrRows:
    matrix = as_matrix(rows, columns).T.tocsr()
    return CsrRows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


def best_of_rows(rows: CsrRows, products: int, most: int) -> CsrRows:
    """Entries for the same product are added up first."""
    count = len(rows.starts) - 1
    each_row = CsrRows(np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count, np.float32))
    return CsrRows(*_product_of(each_row, rows, products, most, 1)[:3])


def related(sources: CsrRows, targets: CsrRows, products: int, most: int) -> tuple[CsrRows, Products]:
    """From each product to the others that share at least two groups with it, and how many they share.

    A row of `sources` and of `targets` is one group, such as an order.
    """
    starts, product, value, shared = _product_of(transposed(sources, products), targets, products, most, 2)
    return CsrRows(starts, product, value), shared


@kernel
def _product_of(
    groups_of: CsrRows, members_of: CsrRows, products: int, most: int, least_groups: int
) -> tuple[Ints, Products, Floats, Products]:
    """The matrix product, keeping each row's largest entries and counting the groups behind each."""
    sources = len(groups_of.starts) - 1
    starts = np.zeros(sources + 1, np.int64)
    related, values = np.empty(sources * most, np.int32), np.empty(sources * most, np.float32)
    shared = np.empty(sources * most, np.int32)
    sums, counts = np.zeros(products, np.float32), np.zeros(products, np.int32)
    met = np.empty(products + 1, np.int32)
    best, best_values = np.empty(products + 1, np.int32), np.empty(products + 1, np.float32)
    for source in range(sources):
        found = 0
        if groups_of.starts[source + 1] - groups_of.starts[source] >= least_groups:
            for entry in range(groups_of.starts[source], groups_of.starts[source + 1]):
                group, weight = groups_of.product[entry], groups_of.value[entry]
                for member in range(
                    np.uint64(members_of.starts[group]), np.uint64(members_of.starts[group + 1])
                ):
                    other = np.uint32(
                        members_of.product[member]
                    )  # unsigned spares a check for negative indices
                    met[np.uint32(found)] = other
                    found += counts[other] == 0
                    counts[other] += 1
                    sums[other] += weight * members_of.value[member]
        size = 0
        for other in met[:found]:
            best[size], best_values[size] = other, sums[other]
            size += counts[other] >= least_groups and (other != source or least_groups == 1)
        size = keep_largest(best, best_values, size, most)
        for at in range(size):
            entry = starts[source] + at
            related[entry], values[entry], shared[entry] = best[at], best_values[at], counts[best[at]]
        starts[source + 1] = starts[source] + size
        for other in met[:found]:
            sums[other], counts[other] = 0, 0
    return starts, related[: starts[-1]].copy(), values[: starts[-1]].copy(), shared[: starts[-1]].copy()
